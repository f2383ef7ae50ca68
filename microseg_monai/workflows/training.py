"""Training one model, or one per fold."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from microseg_monai.components.bundle_output import CROSS_VALIDATION, check_bundle_folder
from microseg_monai.components.distributed import joined_ranks
from microseg_monai.components.pipeline import open_pipeline
from microseg_monai.components.scoring import ModelPredictions
from microseg_monai.core.errors import InputError, reading, unwrapped
from microseg_monai.core.files import PathLike
from microseg_monai.datasets.cases import digest_of
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.reports.scores import refuse_foreign_scores
from microseg_monai.runtimes.hardware import pick_device
from microseg_monai.scoring import Scoring
from microseg_monai.workflows.ensembling import ensemble, is_ensemble_of
from microseg_monai.workflows.recipes import recipe_files, run_training, train_config, train_unless_done

logger = logging.getLogger(__name__)


def train(
    data: PathLike,
    output: PathLike,
    network: str = "microsegnet",
    recipe: str | None = None,
    overlays: Sequence[PathLike] = (),
    **settings: Any,
) -> Path:
    """Write a trained bundle to `output`, resuming a run that was interrupted there.

    Args:
        network: `microsegnet`, `hefflpnet` or `lite`.
        recipe: `paper`, the default for the published networks, or `tuned`, the default for `lite`.
        overlays: further config files, merged last.
        settings: any id of `train.yaml`, such as `epochs`, `batch_size` or `pretrained`. With `folds` and
            no `fold`, every fold is trained and scored, and the bundle is their ensemble.
    """
    files, output = [*recipe_files(network, recipe), *map(Path, overlays)], Path(output)
    with reading(" + ".join(map(str, overlays)), "a bundle config"):
        stated = {key: value for file in overlays for key, value in ConfigParser.load_config_file(file).items()}
    if stated.get("fold", 0) is not None:  # a whole recipe has `fold: null` beside an idle `folds`
        settings |= {key: stated[key] for key in ("fold", "folds") if key in stated and settings.get(key) is None}
    if settings.get("fold") is not None:
        train_unless_done(train_config(files, data, output, settings), digest_of(open_dataset(data).train))
    elif settings.get("folds"):
        _cross_validate(
            lambda fold: train_config(files, data, _fold_folder(output, fold), settings | {"fold": fold}), output
        )
    else:
        run_training(train_config(files, data, output, settings))
    return output


def _fold_folder(output: Path, fold: int) -> Path:
    return output / "folds" / str(fold)


def _cross_validate(config_of: Callable[[int], ConfigParser], output: Path) -> None:
    first = config_of(0)
    dataset, folds = open_dataset(first["dataset_dir"]), range(first["folds"])
    members, scores = [_fold_folder(output, fold) for fold in folds], output / CROSS_VALIDATION
    with unwrapped():
        held_out = [config_of(fold).get_parsed_content("split").validation for fold in folds]
    if sum(map(len, held_out)) != len(dataset.train):
        raise InputError(f"{dataset.path}: has folds beyond the {len(folds)} of --folds")
    check_bundle_folder(output, {}, first["overwrite"] or is_ensemble_of(output, members))
    refuse_foreign_scores(scores)
    digest, scored = digest_of(dataset.train), []
    device = pick_device(first.get_parsed_content("device"))
    with joined_ranks(device) as ranks:
        scoring = Scoring(first["geometry"], first["label"], ranks)
        for fold, member, cases in zip(folds, members, held_out, strict=True):
            logger.info("Fold %d of %d", fold + 1, len(folds))
            train_unless_done(config_of(fold), digest)
            predictions = ModelPredictions(open_pipeline(member, device=str(device)))
            scored += scoring.cases(cases, predictions, dataset.path)
        scoring.report(scores, scored, predictions.describe() | {"model": None, "part": "held-out"})
        if ranks.is_first:
            ensemble(members, output, overwrite=True)
