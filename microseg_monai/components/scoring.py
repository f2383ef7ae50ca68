"""Score a model on a dataset."""

from collections.abc import Mapping
from typing import Any

from microseg_monai.components.pipeline import Pipeline
from microseg_monai.core.files import PathLike
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case
from microseg_monai.scoring import score_dataset


class Scorer:
    def __init__(
        self,
        dataset_dir: PathLike | None,
        output_dir: PathLike,
        pipeline: Pipeline,
        geometry: Mapping[str, Any] | None = None,
        label: int | str | None = None,
    ) -> None:
        self.dataset_dir, self.output_dir, self.pipeline = dataset_dir, output_dir, pipeline
        self.geometry, self.label = geometry, label

    def run(self) -> dict[str, Any]:
        return score_dataset(self.dataset_dir, self, self.output_dir, self.geometry, self.label)

    def mask(self, case: Case, scan: Scan) -> Mask:
        return self.pipeline(scan).mask

    def was_trained_on(self, scan: Scan) -> bool:
        return scan.fingerprint() in self.pipeline.model.description.training_scans

    def describe(self) -> dict[str, Any]:
        model = self.pipeline.model.summary
        settings = {key: value for key, value in self.pipeline.inferer.last_run.items() if key != "frames_inferred"}
        return {"model": model, **settings, "notices": [model["notice"]] if model["notice"] else []}
