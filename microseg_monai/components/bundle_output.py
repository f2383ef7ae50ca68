"""The folder that a training run fills."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from microseg_monai.bundle_files import running_config, shipped_configs_for
from microseg_monai.components.settings_check import check_settings
from microseg_monai.core.errors import OutputError
from microseg_monai.core.files import PathLike
from microseg_monai.weights.model import WEIGHTS_IN_BUNDLE

TRAINED_KEY = "microseg_monai"  # in the metadata of a bundle whose configs we wrote
CROSS_VALIDATION = "cross_validation"  # the folder of an ensemble's held-out scores

# Ids that belong to one run on one machine, and may hold patients' paths. A saved config gets the defaults.
_RUN_SPECIFIC = (
    "dataset_dir",
    "overwrite",
    "device",
    "geometry",
    "finetune",
    "run_digest",
    "train::dataset::data",
    "validate::dataset::data",
    "train::trainer::network",
    "initialize",
    "finalize",
)


class BundleOutput:
    """Refuses, before any work is done, a folder in which training would destroy something.

    Attributes:
        hosts_checkpoint: the weights that MONAI Label's stock app asks training to go on from. It retrains a
            bundle in place, so the weights that it replaces are kept under another name.
    """

    def __init__(self, folder: PathLike, overwrite: bool = False) -> None:
        self.folder, self.overwrite = Path(folder), overwrite
        self.weights_file = self.folder / WEIGHTS_IN_BUNDLE
        self.resume_file = self.folder / "logs" / "resume.pt"
        refuse_if_cross_validated(self.folder)
        config = running_config()
        check_settings(config, _shipped_recipe(config))
        loaders = [handler for handler in config["train"]["handlers"] if _is_hosts_loader(handler)]
        self.hosts_checkpoint = Path(loaders[0]["load_path"]) if loaders else None
        self.overwrite |= bool(loaders)
        self.config = portable(config)
        self.keeps_configs = check_bundle_folder(self.folder, self.config["network_def"], self.overwrite)

    @property
    def recipe(self) -> str:
        return json.dumps(self.config, sort_keys=True)


def refuse_if_cross_validated(folder: Path) -> None:
    if (folder / CROSS_VALIDATION).is_dir():
        raise OutputError(f"{folder}: holds folds and their scores, which other weights would belie. Choose another.")


def check_bundle_folder(folder: Path, network_def: dict[str, Any], overwrite: bool) -> bool:
    """Returns whether the folder has hand-written configs. They are never replaced, so the weights must fit them."""
    metadata, inference = (folder / "configs" / name for name in ("metadata.json", "inference.yaml"))
    is_source = metadata.is_file() and inference.is_file() and TRAINED_KEY not in json.loads(metadata.read_bytes())
    if is_source and ConfigParser.load_config_file(inference).get("network_def") != network_def:
        raise OutputError(f"{folder}: is the source of another network's bundle. Choose a new folder.")
    if (folder / WEIGHTS_IN_BUNDLE).exists() and not overwrite:
        raise OutputError(f"{folder}: already holds a trained model. Choose another folder, or add --overwrite.")
    taken = [*folder.glob("docs/README.md"), *folder.glob("configs/[!.]*")]
    if taken and not metadata.is_file():
        raise OutputError(f"{folder}: is no bundle, and has its own {taken[0].name}. Choose a new folder.")
    return is_source


def portable(config: dict[str, Any]) -> dict[str, Any]:
    """A train config without what ties it to this machine or host."""
    config = deepcopy({key: value for key, value in config.items() if key != "_meta_"})
    config["train"]["handlers"] = [handler for handler in config["train"]["handlers"] if not _is_hosts_loader(handler)]
    if isinstance(epochs := config["train"]["trainer"]["max_epochs"], int):
        config["epochs"], config["train"]["trainer"]["max_epochs"] = epochs, "@epochs"
    defaults = ConfigParser(_shipped_recipe(config))
    merged = ConfigParser(config)
    merged.update({key: defaults[key] for key in _RUN_SPECIFIC if key in merged} | {"bundle_root": "."})
    return json.loads(json.dumps(merged.get(), default=str))


def _shipped_recipe(config: dict[str, Any]) -> dict[str, Any]:
    return ConfigParser.load_config_file(shipped_configs_for(config["network_def"]) / "train.yaml")


def _is_hosts_loader(handler: object) -> bool:
    return isinstance(handler, dict) and handler.get("_target_") == "CheckpointLoader"
