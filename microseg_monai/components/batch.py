"""Segment many scans into one output folder. A bad scan does not stop the others."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from monai.data import Dataset
from monai.utils import ensure_tuple
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from microseg_monai.components.pipeline import Pipeline
from microseg_monai.core.errors import InputError, MicrosegError, OutputError, WeightsError
from microseg_monai.core.files import PathLike
from microseg_monai.io.psa import PsaOption
from microseg_monai.io.scans import find_all
from microseg_monai.io.search import ScanSource
from microseg_monai.reports.batch_folder import BatchFolder
from microseg_monai.reports.case_folder import refuse_if_edited, write_case
from microseg_monai.reports.terminal import case_line

logger = logging.getLogger(__name__)


class ScanDataset(Dataset):
    """`{"image": source}` for each scan under one path or several."""

    def __init__(self, data: PathLike | Sequence[PathLike] | None) -> None:
        if not data:
            raise InputError("No scans were given: add --dataset_dir PATH")
        found = find_all(ensure_tuple(data))
        if found.skipped:
            logger.info("Files skipped, as they are not scans: %d", found.skipped)
        super().__init__([{"image": source} for source in found.scans])


class BatchSegmenter:
    def __init__(
        self,
        dataset: ScanDataset,
        pipeline: Pipeline,
        output_dir: PathLike,
        overwrite: bool = False,
        psa: float | PathLike | None = None,
        geometry: Mapping[str, Any] | None = None,
    ) -> None:
        self.sources: list[ScanSource] = [item["image"] for item in dataset.data]
        self.pipeline, self.output, self.overwrite = pipeline, Path(output_dir), overwrite
        self.psa = PsaOption(psa)
        if len(self.sources) > 1 and self.psa.value is not None:
            raise InputError(f"--psa gives one value for {len(self.sources)} scans; give a CSV with one per case")
        if len(self.sources) > 1 and (geometry or {}).get("angles") is not None:
            raise InputError(f"--angles fits one sweep, not {len(self.sources)}; give each a sidecar instead")
        self.psa.refuse_shared_rows(self.sources)

    def run(self) -> list[Path]:
        """Returns the cases' folders. If any scan failed, raises after the rest are done."""
        batch, folders, failures = BatchFolder(self.output), [], []
        if notice := self.pipeline.model.summary["notice"]:
            logger.warning(notice)
        try:
            for source in tqdm(self.sources, "Segmenting", unit="scan", disable=len(self.sources) < 2 or None):
                name = batch.claim(source)
                try:
                    batch.add(name, self._segment(source, name))
                    folders.append(self.output / name)
                except (WeightsError, OSError):
                    raise  # these would fail every other scan too
                except Exception as error:
                    known = isinstance(error, MicrosegError)
                    failures.append(str(error) if known else f"{source}: unexpected {error!r}; please report this")
                    if not isinstance(error, OutputError) or name not in batch.rows:
                        batch.fail(name, source, failures[-1])
        finally:
            batch.write_tables()
        if failures:
            done = f"{len(failures)} of {len(self.sources)} scans failed" + "; the others are done" * bool(folders)
            raise InputError("\n  ".join([f"{done}:", *failures]))
        return folders

    def _segment(self, source: ScanSource, name: str) -> dict[str, Any]:
        folder = self.output / name
        if source.path.resolve().parent == folder.resolve():
            raise OutputError(f"{source}: lies in {folder}, where its results would go; choose another --output")
        if not self.overwrite:
            refuse_if_edited(folder)
        source = replace(source, name=name)
        psa = self.psa.of(source)
        result = self.pipeline(source, psa)
        summary = write_case(folder, result, source.identity, self.overwrite)
        with logging_redirect_tqdm():
            logger.info("%s%s", case_line(summary), " (not in the PSA table)" * bool(self.psa.table and psa is None))
        return summary
