"""The PSA option: one value, or a table with one per case."""

import math
from pathlib import Path

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike
from microseg_monai.io.case_tables import read_psa_table
from microseg_monai.io.source import ScanSource


class PsaOption:
    """In ng/ml."""

    def __init__(self, psa: float | PathLike | None) -> None:
        self.value, self.table = None, None
        if isinstance(psa, str | Path) and Path(psa).is_file():
            self.table = read_psa_table(Path(psa))
        elif psa is not None:
            try:
                self.value = float(str(psa))
            except ValueError:
                raise InputError(f"--psa {psa}: is neither a number such as 6.5 nor an existing CSV file") from None
            if not 0 <= self.value < math.inf:
                raise InputError(f"--psa {psa}: must be zero or more")

    def of(self, source: ScanSource) -> float | None:
        return self.table.of(source) if self.table else self.value
