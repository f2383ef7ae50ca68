"""Segment many scans into one output folder. A bad scan does not stop the others."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai.data import Dataset
from monai.utils import ensure_tuple
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from microseg_monai.components.distributed import joined_ranks
from microseg_monai.components.loading import SCAN_KEY
from microseg_monai.components.pipeline import Pipeline
from microseg_monai.core.errors import InputError, MicrosegError, OutputError, WeightsError
from microseg_monai.core.files import PathLike, short_hash
from microseg_monai.io.options import GeometryOptions
from microseg_monai.io.psa import PsaOption
from microseg_monai.io.scans import find_all
from microseg_monai.io.source import ScanSource
from microseg_monai.reports.batch_folder import BatchFolder
from microseg_monai.reports.case_folder import CaseFolder, mask_was_edited
from microseg_monai.reports.terminal import case_line

logger = logging.getLogger(__name__)

_EDITED = " (its mask has since been edited; `microseg measure` gives the new volume)"


class ScanDataset(Dataset):
    """`{"image": source}` for each scan under one path or several."""

    def __init__(self, data: PathLike | Sequence[PathLike] | None) -> None:
        if not data:
            raise InputError("No scans were given: add --dataset_dir PATH")
        found = find_all(ensure_tuple(data))
        if found.skipped:
            logger.info("Files skipped, as they are not scans: %d", found.skipped)
        super().__init__([{"image": source} for source in found.scans])


@dataclass(frozen=True)
class _Outcome:
    summary: dict[str, Any] | None = None
    error: str = ""
    left_alone: bool = False  # the folder was refused, so what it holds still stands


class BatchSegmenter:
    """A case that an earlier run finished is kept, if its scan, the weights and the settings are the same."""

    def __init__(
        self,
        dataset: Dataset,
        pipeline: Pipeline,
        output_dir: PathLike,
        overwrite: bool = False,
        psa: float | PathLike | None = None,
        geometry: Mapping[str, Any] | None = None,
    ) -> None:
        self.pipeline, self.output, self.overwrite = pipeline, Path(output_dir), overwrite
        self.sources: list[ScanSource] = [item["image"] for item in dataset.data]
        self.psa, count = PsaOption(psa), len(self.sources)
        if count > 1 and self.psa.value is not None:
            raise InputError(f"--psa gives one value for {count} scans; give a CSV with one per case")
        if count > 1 and (geometry or {}).get("angles") is not None:
            raise InputError(f"--angles fits one sweep, not {count}; give each a sidecar instead")
        self.geometry = GeometryOptions(**geometry or {})

    def run(self) -> list[Path]:
        """Returns the cases' folders. If any scan failed, raises after the rest are done."""
        with joined_ranks() as ranks:
            batch, outcomes = BatchFolder(self.output), []
            sources = batch.claim(self.sources)
            self.geometry.refuse_shared_rows(sources)
            if self.psa.table:
                self.psa.table.refuse_shared_rows(sources)
            ranks.collect([])  # all must have named the cases before any writes one
            if ranks.is_first and (notice := self.pipeline.model.summary["notice"]):
                logger.warning(notice)
            mine = ranks.share(sources)
            try:
                for source in tqdm(
                    mine, "Segmenting", unit="scan", disable=len(mine) < 2 or not ranks.is_first or None
                ):
                    outcomes.append(self._attempt(source))
                outcomes, mine = ranks.collect(outcomes), sources
            finally:
                if ranks.is_first:
                    _tabulate(batch, mine, outcomes)
        if failures := [outcome.error for outcome in outcomes if outcome.error]:
            done = f"{len(failures)} of {len(sources)} scans failed"
            raise InputError(
                "\n  ".join([f"{done}{'; the others are done' * (len(failures) < len(sources))}:", *failures])
            )
        return [self.output / source.name for source in sources]

    def _attempt(self, source: ScanSource) -> _Outcome:
        try:
            return _Outcome(self._segment(source))
        except (WeightsError, OSError):
            raise  # these would fail every other scan too
        except MicrosegError as error:
            message = str(error) if str(source) in str(error) else f"{source}: {error}"
            return _Outcome(error=message, left_alone=isinstance(error, OutputError))
        except MemoryError:
            return _Outcome(error=f"{source}: does not fit in this machine's memory")
        except Exception as error:
            return _Outcome(error=f"{source}: unexpected {error!r}; please report this")

    def _segment(self, source: ScanSource) -> dict[str, Any]:
        folder = CaseFolder(self.output / source.name, self.overwrite)
        if source.path.resolve().parent == folder.path.resolve():
            raise OutputError(f"{source}: lies in {folder.path}, where its results would go; choose another --output")
        psa, data = self.psa.of(source), self.pipeline.prepare(source)
        run_id = short_hash(repr((self.pipeline.identity, data[SCAN_KEY].digest(), psa)), 32)
        identifiers = {"source_id": source.identity, "content_id": source.content_id(), "run_id": run_id}
        if summary := folder.finished(run_id):
            summary = folder.update(summary, identifiers)
            remarks = " (done before)" + _EDITED * mask_was_edited(folder.path, summary)
        else:
            folder.refuse_if_edited()
            summary, remarks = folder.write(self.pipeline.finish(data, psa), identifiers), ""
        if self.psa.table and psa is None:
            remarks += f" (not in the PSA table, under {self.psa.table.searched})"
        with logging_redirect_tqdm():
            logger.info("%s%s", case_line(summary), remarks)
        return summary


def _tabulate(batch: BatchFolder, sources: Sequence[ScanSource], outcomes: Sequence[_Outcome]) -> None:
    for source, outcome in zip(sources, outcomes, strict=False):
        if outcome.summary:
            batch.add(source.name, outcome.summary)
        elif not (outcome.left_alone and source.name in batch.rows):
            batch.fail(source.name, source, outcome.error)
    batch.write_tables()
