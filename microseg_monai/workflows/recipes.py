"""Assembling a train config, and running it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from microseg_monai.bundle_files import parse_config, shipped_configs
from microseg_monai.components.bundle_output import portable
from microseg_monai.components.distributed import is_launched
from microseg_monai.components.stepping import refuse_ensemble
from microseg_monai.core.errors import InputError, OutputError, unwrapped
from microseg_monai.core.files import PathLike, file_sha256, short_hash
from microseg_monai.core.shipped import bundles_folder
from microseg_monai.io.options import GeometryOptions
from microseg_monai.runtimes.hardware import pick_device
from microseg_monai.weights.model import WEIGHTS_IN_BUNDLE, read_checkpoint, weights_file


def recipe_files(network: str, recipe: str | None = None) -> list[Path]:
    configs = shipped_configs(network)
    recipe = recipe or ("tuned" if network == "lite" else "paper")
    if recipe not in ("paper", "tuned"):
        raise InputError(f"--recipe {recipe}: expected paper or tuned")
    names = ["train", *["tuned"] * (recipe == "tuned"), *["lite"] * (network == "lite")]
    return [configs / f"{name}.yaml" for name in names]


def train_config(files: Sequence[Path], data: PathLike, output: PathLike, settings: Mapping[str, Any]) -> ConfigParser:
    """Under `torchrun`, it is the config for several processes."""
    places = {"dataset_dir": Path(data), "bundle_root": Path(output)}
    several = [shipped_configs("microsegnet") / "multi_gpu_train.yaml"] * is_launched()
    parser = parse_config([*files, *several], {**settings, **places})
    if settings.get("device"):
        parser["device"] = pick_device(settings["device"])
    _refuse_unused_ids(files, parser)
    return parser


def _refuse_unused_ids(files: Sequence[Path], parser: ConfigParser) -> None:
    """A misspelt setting in an overlay would otherwise train the unchanged recipe."""
    known, text = {"imports", "_meta_"}, repr(parser.get())
    for file in files:
        ids = ConfigParser.load_config_file(file)
        if file == files[0] or file.is_relative_to(bundles_folder()):
            known.update(ids)
        for name in ids:
            if name.isidentifier() and name not in known and not re.search(rf"[@%]{name}\b", text):
                raise InputError(f"{file}: there is no setting named {name}, and nothing refers to it")


def finetuning_config(model: PathLike, data: PathLike, output: PathLike, settings: Mapping[str, Any]) -> ConfigParser:
    """Goes on from `model`: with its own recipe if it is a bundle, and else with the tuned one."""
    description = read_checkpoint(weights_file(model))[1]
    name = description.network["_target_"].rpartition(".")[2]
    refuse_ensemble(model, name)
    own = Path(model, "configs", "train.yaml")
    files = [own] if own.is_file() else recipe_files({"LiteNet": "lite"}.get(name, "microsegnet"), "tuned")
    fixed = {"network_def": description.network, "finetune": str(model), "validation_fraction": 0}
    parser = train_config(files, data, output, {**fixed, **settings})
    parser["fold"] = None
    if description.sampling.method != "nearest":  # the authors' test-time sampling, on which nothing is trained
        parser.update({f"sampling#{key}": value for key, value in asdict(description.sampling).items()})
    return parser


def run_training(parser: ConfigParser) -> None:
    with unwrapped():
        for stage in ("initialize", "training", "finalize"):
            parser.get_parsed_content(stage)


def train_unless_done(parser: ConfigParser, data_digest: str) -> None:
    """For a job of many runs, which is repeated after a kill: a finished run of this recipe on this data is kept."""
    folder = Path(parser["bundle_root"])
    parser["run_digest"] = short_hash(json.dumps([_recipe(parser), data_digest], sort_keys=True, default=str), 32)
    if (folder / WEIGHTS_IN_BUNDLE).is_file():
        if read_checkpoint(folder / WEIGHTS_IN_BUNDLE)[1].training.get("run_digest") == parser["run_digest"]:
            return
        if not parser["overwrite"]:
            raise OutputError(
                f"{folder}: holds a model that was trained with other settings or data. "
                "Choose another --output, or add --overwrite."
            )
    run_training(parser)


def _recipe(parser: ConfigParser) -> object:
    start = weights_file(parser["finetune"]) if parser["finetune"] else Path(str(parser["pretrained"])).expanduser()
    options = GeometryOptions(**parser["geometry"])
    # These turn the frames over, or put them in the order in which a mask without a sidecar is taken.
    keys = "probe_side", "kind", "angles_deg", "angle_tag"
    geometry = [[getattr(layer, key, None) for key in keys] for layer in (options.settings, options.profile)]
    return portable(parser.get()), geometry, start.is_file() and file_sha256(start)
