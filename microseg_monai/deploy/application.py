"""Load, select, segment."""

import json
import logging
from pathlib import Path
from typing import Any

from monai.data import Dataset
from monai.deploy.conditions import CountCondition
from monai.deploy.core import Application

from microseg_monai.components.batch import BatchSegmenter
from microseg_monai.components.pipeline import inference_config
from microseg_monai.core.errors import InputError, reading, unwrapped
from microseg_monai.core.files import PathLike
from microseg_monai.deploy.operators import RuleCheckingSelector, SweepLoaderOperator, SweepSegmenterOperator
from microseg_monai.io.scans import find_all
from microseg_monai.io.source import ScanSource

logger = logging.getLogger(__name__)

ULTRASOUND = {"selections": [{"name": "Ultrasound", "conditions": {"Modality": "(?i)^US$"}}]}


class MicrosegApplication(Application):
    """`settings` are ids of `inference.yaml`."""

    def __init__(self, study: Path, output: Path, model: PathLike, rules: dict[str, Any], **settings: Any) -> None:
        self.study, self.output, self.model, self.rules, self.settings = study, output, model, rules, settings
        self.found = find_all([study]).scans
        super().__init__([__name__])  # else Holoscan would parse our command line

    def compose(self) -> None:
        series = [source for source in self.found if source.files]
        loader = SweepLoaderOperator(self, CountCondition(self, 1), sources=series, name="loader")
        self.selector = selector = RuleCheckingSelector(
            self, rules=json.dumps(self.rules), all_matched=True, name="selector"
        )
        self.segmenter = SweepSegmenterOperator(self, self._segment, name="segmenter")
        self.add_flow(loader, selector, {("dicom_study_list", "dicom_study_list")})
        self.add_flow(selector, self.segmenter, {("study_selected_series_list", "study_selected_series_list")})

    def _segment(self, selected: list[ScanSource]) -> None:
        damaged = [source for source in self.found if not source.files and source.problem]
        if not selected + damaged:
            modalities = ", ".join(sorted({source.modality or "none" for source in self.found}))
            raise InputError(f"{self.study}: has no DICOM series that the rules select. Modalities found: {modalities}")
        if left_out := sum(bool(source.files) for source in self.found) - len(selected):
            logger.info("Series that the rules do not select: %d", left_out)
        config, scans = inference_config(self.model, **self.settings), [{"image": each} for each in selected + damaged]
        with unwrapped():
            parts = {name: config.get_parsed_content(name) for name in ("pipeline", "overwrite", "psa", "geometry")}
        BatchSegmenter(Dataset(scans), output_dir=self.output, **parts).run()


def run_application(study: Path, output: Path, model: PathLike, rules: Path | None = None, **settings: Any) -> None:
    with reading(rules, "series selection rules"):
        selections = json.loads(rules.read_bytes())["selections"] if rules else ULTRASOUND["selections"]
        if not selections or not all(isinstance(selection["conditions"], dict) for selection in selections):
            raise InputError(f"{rules}: needs `selections`, each with `conditions`")
    application = MicrosegApplication(study, output, model, {"selections": selections}, **settings)
    application.run()
    if application.selector.error:
        raise InputError(f"{rules}: has a rule that the SDK cannot apply: {application.selector.error}")
    if application.segmenter.error:
        raise application.segmenter.error
