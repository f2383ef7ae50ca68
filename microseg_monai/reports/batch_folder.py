"""An output folder of many cases: their names, and the tables that list them."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError, OutputError, reading
from microseg_monai.core.files import refuse_unless_ours, write_text
from microseg_monai.io.formats import without_case_suffix
from microseg_monai.io.result_files import RESULT_FILE, stored_summary
from microseg_monai.io.search import search
from microseg_monai.io.source import ScanSource
from microseg_monai.io.tables import inert, write_table
from microseg_monai.reports.case_folder import mask_was_edited
from microseg_monai.reports.pages import index_page

_COPIED = (
    "frames",
    "volume_ml",
    "volume_is_lower_bound",
    "width_mm",
    "height_mm",
    "length_mm",
    "psa_ng_ml",
    "psa_density",
    "psa_density_is_upper_bound",
    "no_volume_reason",
)
_CASE_COLUMNS = ("case", "status", *_COPIED, "geometry", "flags", "weights_sha256", "notice")
_SOURCE_COLUMNS = ("case", "source", "source_id", "error")


class BatchFolder:
    """Cases that earlier runs wrote here keep their names, and stay in the tables."""

    def __init__(self, path: Path) -> None:
        self.path = path
        refuse_unless_ours(path / "cases.csv", ",".join(_CASE_COLUMNS) + "\r\n")
        refuse_unless_ours(path / "sources.csv", ",".join(_SOURCE_COLUMNS) + "\r\n")
        refuse_unless_ours(path / "index.html", "(?s).*<footer>microseg-monai")
        self.rows: dict[str, dict[str, Any]] = {}
        self.owners: dict[str, str] = {}
        self._namesakes: dict[str, dict[str | None, list[str]]] = defaultdict(dict)  # by source_id, and by content_id
        for file in sorted(path.glob(f"[!.]*/{RESULT_FILE}")):
            if "source_id" in (summary := stored_summary(file.parent)):
                name = file.parent.name
                self.owners[name.casefold()] = summary["source_id"]
                for plain, key in product({name, without_case_suffix(name)}, ("source_id", "content_id")):
                    self._namesakes[plain.casefold()].setdefault(summary.get(key), []).append(name)
                self.add(name, summary)
        failed = {row["case"] for row in _read_rows(path / "cases.csv") if row["status"] == "failed"}
        for name in self.rows:
            if inert(name) in failed:  # what its folder holds is of the scan as it once was
                self.rows[name] = {"case": name, "status": "failed", "notice": None}
        self.sources = {row["source_id"]: row for row in _read_rows(path / "sources.csv")}

    def claim(self, sources: Sequence[ScanSource]) -> list[ScanSource]:
        """The sources under their cases' names, which have a suffix if another scan has the same in any letter case."""
        plain = [replace(source, name=source.name.strip(". ") or "scan") for source in sources]
        earlier = [self._own_case(source) or self._case_before_a_move(source) for source in plain]
        return [self._claim(source, case) for source, case in zip(plain, earlier, strict=True)]

    def _own_case(self, source: ScanSource) -> str | None:
        return next(iter(self._namesakes.get(source.name.casefold(), {}).get(source.identity, ())), None)

    def _case_before_a_move(self, source: ScanSource) -> str | None:
        """A second case would count the gland twice. A copy, whose original is still there, gets one."""
        namesakes = self._namesakes.get(source.name.casefold())
        with suppress(InputError):  # reading the scan will say why
            for case in namesakes.get(content := source.content_id(), ()) if namesakes else ():
                row = self.sources.get(self.owners[case.casefold()])
                if row and not _still_holds(Path(row["source"]), content):
                    del self.sources[row["source_id"]]
                    self.owners[case.casefold()] = source.identity
                    return case
        return None

    def _claim(self, source: ScanSource, earlier_case: str | None) -> ScanSource:
        name = earlier_case or source.name
        if self.owners.setdefault(name.casefold(), source.identity) != source.identity:
            name = source.suffixed_name
        self.sources[source.identity] = {
            "case": name,
            "source": str(source.path.absolute()),
            "source_id": source.identity,
        }
        return source.as_case(name)

    def add(self, name: str, summary: dict[str, Any]) -> None:
        flags = [flag["code"] for flag in summary["flags"]]
        flags += ["mask_edited_since"] * mask_was_edited(self.path / name, summary)
        self.rows[name] = {
            "case": name,
            "status": "done",
            **{key: summary[key] for key in _COPIED},
            "geometry": summary["geometry"]["kind"],
            "flags": " ".join(flags),
            **{key: summary["model"][key] for key in ("weights_sha256", "notice")},
        }

    def fail(self, name: str, source: ScanSource, error: str) -> None:
        # An error names paths, so it goes only into the one table that may.
        self.rows[name] = {"case": name, "status": "failed", "notice": None}
        self.sources[source.identity]["error"] = error

    def write_tables(self) -> None:
        rows = [self.rows[name] for name in sorted(self.rows)]
        write_table(self.path / "sources.csv", self.sources.values(), _SOURCE_COLUMNS)
        write_table(self.path / "cases.csv", rows, _CASE_COLUMNS)
        write_text(self.path / "index.html", index_page(rows))


def _still_holds(path: Path, content: str) -> bool:
    return path.exists() and any(scan.content_id() == content for scan in search(path).scans)


def _read_rows(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        return []
    with reading(path, "a table", OutputError), path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
