"""Score a model on a dataset."""

from collections.abc import Mapping
from typing import Any

from microseg_monai.components.distributed import joined_ranks
from microseg_monai.components.pipeline import Pipeline
from microseg_monai.core.files import PathLike
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case
from microseg_monai.scoring import Scoring


class ModelPredictions:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline

    def mask(self, case: Case, scan: Scan) -> Mask:
        return self.pipeline(scan).mask

    def was_trained_on(self, scan: Scan) -> bool:
        return scan.content_hash() in self.pipeline.model.description.training_scans

    def describe(self) -> dict[str, Any]:
        model = self.pipeline.model.summary
        return {"model": model, **self.pipeline.inferer.settings, "notices": [model["notice"]] * bool(model["notice"])}


class Scorer:
    def __init__(
        self,
        dataset_dir: PathLike | None,
        output_dir: PathLike,
        pipeline: Pipeline,
        geometry: Mapping[str, Any] | None = None,
        label: int | str | None = None,
    ) -> None:
        self.dataset_dir, self.output_dir, self.predictions = dataset_dir, output_dir, ModelPredictions(pipeline)
        self.geometry, self.label = geometry, label

    def run(self) -> dict[str, Any]:
        with joined_ranks() as ranks:
            return Scoring(self.geometry, self.label, ranks).dataset(
                self.dataset_dir, self.predictions, self.output_dir
            )
