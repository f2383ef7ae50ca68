"""The app's parts, put together."""

from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.utils.async_tasks.utils import processes

from microseg_monai.core.errors import InputError
from microseg_monai.core.version import __version__
from microseg_monai.io.options import GeometryOptions
from microseg_monai.label.cases import Cases
from microseg_monai.label.datastore import SweepDatastore
from microseg_monai.label.labels import EXPERT, TRAINEE, Labels
from microseg_monai.label.models import Models
from microseg_monai.label.options import LabelOptions
from microseg_monai.label.proposing import LABEL_NAMES, Propose, ShowTrainee
from microseg_monai.label.ranking import MostUncertain, ScoreUncertainty
from microseg_monai.label.retraining import Retrain
from microseg_monai.networks import Ensemble

MODEL_NAME = "microseg"


class MicrosegApp(MONAILabelApp):
    """`conf["options"]` is `LabelOptions` as JSON."""

    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.options = options = LabelOptions.model_validate_json(conf["options"])
        if options.geometry.get("angles"):
            raise InputError("--angles fits one sweep; give each sweep a sidecar instead")
        self.models = Models(options)
        model = self.models.pipeline.model  # wrong weights stop the app here
        self.can_train = not isinstance(model.network, Ensemble)
        cases = Cases(options.studies, options.output, GeometryOptions(**options.geometry))
        self.store = Labels(options.output, cases, TRAINEE if options.trainee else EXPERT)
        self.scorer = ScoreUncertainty(self.store, self.models)
        name = "microseg-monai, for the " + ("trainee" if options.trainee else "expert")
        description = " ".join(filter(None, ["For research only.", model.summary["notice"]]))
        super().__init__(app_dir, studies, conf, name, description, __version__, list(LABEL_NAMES))

    def init_datastore(self) -> SweepDatastore:
        return SweepDatastore(self.store)

    def init_infers(self) -> dict[str, Any]:
        return {MODEL_NAME: Propose(self.store, self.models), TRAINEE: ShowTrainee(self.store)}

    def init_trainers(self) -> dict[str, Any]:
        return {MODEL_NAME: Retrain(self.models)} if self.can_train else {}

    def init_strategies(self) -> dict[str, Any]:
        return {"uncertainty": MostUncertain(self.scorer), **super().init_strategies()}

    def init_scoring_methods(self) -> dict[str, Any]:
        return {"uncertainty": self.scorer}

    def infer(self, request: dict[str, Any], datastore: Any = None) -> dict[str, Any]:
        """The stock method would first write the scan out as a file, and lose its angles."""
        if request["model"] not in self._infers:
            raise InputError(f"There is no model {request['model']!r}, only {' and '.join(self._infers)}")
        file, about = self._infers[request["model"]](request)
        return {"file": file, "params": about}

    def next_sample(self, request: dict[str, Any]) -> dict[str, Any]:
        sample = super().next_sample(request)
        if sample.get("cases_not_yet_scored") and not processes("scoring"):
            self.async_scoring("uncertainty")
        return sample

    def on_save_label(self, image_id: str, label_id: str) -> dict[str, Any]:
        return self.datastore().last_saved
