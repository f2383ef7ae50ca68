"""Go on training on the expert's labels."""

from typing import Any

from filelock import FileLock
from monailabel.interfaces.tasks.train import TrainTask

from microseg_monai.components.monitoring import read_progress
from microseg_monai.core.errors import InputError
from microseg_monai.label.datastore import SweepDatastore
from microseg_monai.label.labels import EXPERT
from microseg_monai.label.models import Models
from microseg_monai.workflows.recipes import finetuning_config, run_training

_RATE_IS_LOWERED = "rate_is_lowered"  # in a round's train config, since the app may be started from a round


class Retrain(TrainTask):
    def __init__(self, models: Models) -> None:
        super().__init__("Fine-tunes on the expert's labels, with the trainee's mistakes as the hard region")
        self.models = models
        # A tenth of the rate that it was trained at, since a few new cases should not undo what it has learned.
        recipe = finetuning_config(models.options.model, ".", ".", {})
        self.rate = recipe.get_parsed_content("learning_rate") / (1 if _RATE_IS_LOWERED in recipe else 10)

    def config(self) -> dict[str, Any]:
        return {"max_epochs": 20, "learning_rate": self.rate, "proposal_as_trainee": True}

    def stats(self) -> dict[str, Any]:
        """Under the names that 3D Slicer's progress bar reads."""
        progress = read_progress(self.models.next_round / "logs")
        return {"epoch": progress.get("epoch", 0), "total_epochs": progress.get("epochs", 1)}

    def __call__(self, request: dict[str, Any], datastore: SweepDatastore) -> dict[str, Any]:
        asked, options = self.config() | request, self.models.options
        settings = {"epochs": int(asked["max_epochs"]), "learning_rate": float(asked["learning_rate"])}
        if min(settings.values()) <= 0:
            raise InputError("max_epochs and learning_rate must be above zero")
        # The next round has no weights yet, so `overwrite` can only discard one that was stopped.
        fixed = {"geometry": options.geometry, "device": options.inference.get("device"), "overwrite": True}
        with FileLock(options.output / ".training.lock"):  # two servers may share a workspace
            datastore.refresh()
            datalist, folder = datastore.labels.write_datalist(asked["proposal_as_trainee"]), self.models.next_round
            try:
                recipe = finetuning_config(self.models.latest, datalist, folder, settings | fixed)
                recipe[_RATE_IS_LOWERED] = True
                run_training(recipe)
            except InputError as error:
                remedy = f"To annotate a case again, move its label out of {options.output / EXPERT}."
                raise InputError(f"{error}\nNothing was trained. {remedy}") from None
        return {"model": str(folder), "cases": len(datastore.datalist())}
