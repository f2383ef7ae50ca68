"""Join trained models into one bundle."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from microseg_monai.components.bundle_output import check_bundle_folder, refuse_if_cross_validated
from microseg_monai.components.saving import merged_configs, write_bundle
from microseg_monai.core.errors import OutputError, WeightsError
from microseg_monai.core.files import PathLike, file_sha256
from microseg_monai.networks import Ensemble
from microseg_monai.weights.model import WEIGHTS_IN_BUNDLE, Description, load_model, read_checkpoint

logger = logging.getLogger(__name__)


def ensemble(models: Sequence[PathLike], output: PathLike, overwrite: bool = False) -> Path:
    """Write a bundle whose network is the mean of the models' logits. They may be different networks."""
    folder, members = Path(output), [load_model(model) for model in models]
    if len(members) < 2:
        raise WeightsError("An ensemble needs at least two models")
    first = members[0].description
    for model, member in zip(models, members, strict=True):
        if member.path.resolve() == (folder / WEIGHTS_IN_BUNDLE).resolve():
            raise OutputError(f"{folder}: is one of the models. Choose another --output.")
        if replace(member.description.sampling, second_view=False) != replace(first.sampling, second_view=False):
            raise WeightsError(
                f"{model}: takes its frames as {member.description.sampling}, but {models[0]} as {first.sampling}. "
                "Train the members with one recipe and resolution."
            )
    parts = [member.description for member in members]
    description = Description(
        {"_target_": "microseg_monai.networks.Ensemble", "members": [part.network for part in parts]},
        replace(first.sampling, second_view=all(part.sampling.second_view for part in parts)),
        any(part.trained_on_phantoms for part in parts),
        {"members": [member.summary["weights_sha256"] for member in members]},
        sorted({scan for part in parts for scan in part.training_scans}),
    )
    if not all(member.path.resolve().is_relative_to((folder / "folds").resolve()) for member in members):
        refuse_if_cross_validated(folder)
    check_bundle_folder(folder, description.network, overwrite)
    write_bundle(
        folder, Ensemble(member.network for member in members), description, merged_configs(description.network, None)
    )
    logger.info("Wrote the ensemble of %d models to %s", len(members), folder)
    return folder


def is_ensemble_of(bundle: Path, members: Sequence[Path]) -> bool:
    """If so, it can be made again, and replacing it loses nothing."""
    own, *theirs = (folder / WEIGHTS_IN_BUNDLE for folder in (bundle, *members))
    if not all(path.is_file() for path in (own, *theirs)):
        return False
    return read_checkpoint(own)[1].training.get("members") == list(map(file_sha256, theirs))
