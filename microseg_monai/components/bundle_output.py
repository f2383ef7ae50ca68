"""The folder that a training run fills, and the complete bundle that it ends with."""

import json
import logging
from pathlib import Path
from typing import Any

import yaml
from ignite.engine import Engine, Events
from monai.bundle import ConfigParser

from microseg_monai.bundle_files import running_config, shipped_configs_for
from microseg_monai.components.distributed import is_first_rank
from microseg_monai.components.frames import FrameStore
from microseg_monai.components.stepping import StartingPoint
from microseg_monai.core.errors import OutputError
from microseg_monai.core.files import PathLike, write_json, write_text
from microseg_monai.core.version import __version__
from microseg_monai.reports.model_card import model_card
from microseg_monai.resizing import Sampling
from microseg_monai.weights.model import FORMAT_VERSION, WEIGHTS_IN_BUNDLE, Description, save_model

logger = logging.getLogger(__name__)

# Ids that belong to one run on one machine, and may hold patients' paths. A saved config gets the defaults.
_RUN_SPECIFIC = (
    "dataset_dir",
    "overwrite",
    "device",
    "geometry",
    "train::dataset::data",
    "validate::dataset::data",
    "train::trainer::network",
    "initialize",
    "finalize",
)
_TRAINED_KEY = "microseg_monai"


class BundleOutput:
    """Refuses, before any work is done, a folder in which training would destroy something."""

    def __init__(self, folder: PathLike, overwrite: bool = False) -> None:
        self.folder, self.overwrite = Path(folder), overwrite
        self.weights_file = self.folder / WEIGHTS_IN_BUNDLE
        self.resume_file = self.folder / "logs" / "resume.pt"
        self.config = _portable(running_config())
        self.keeps_configs = self._has_source_configs()
        if self.weights_file.exists() and not overwrite:
            raise OutputError(f"{folder}: already holds a trained model. Choose another folder, or add --overwrite.")
        is_bundle = (self.folder / "configs" / "metadata.json").is_file()
        taken = [*self.folder.glob("docs/README.md"), *self.folder.glob("configs/[!.]*")]
        if taken and not is_bundle:
            raise OutputError(f"{folder}: is no bundle, and has its own {taken[0].name}. Choose a new folder.")

    @property
    def recipe(self) -> str:
        return json.dumps(self.config, sort_keys=True)

    def _has_source_configs(self) -> bool:
        """A bundle's hand-written configs are never replaced, so the weights must fit them."""
        metadata, inference = (self.folder / "configs" / name for name in ("metadata.json", "inference.yaml"))
        if not (metadata.is_file() and inference.is_file()) or _TRAINED_KEY in json.loads(metadata.read_bytes()):
            return False
        if ConfigParser.load_config_file(inference).get("network_def") != self.config["network_def"]:
            raise OutputError(f"{self.folder}: is the source of another network's bundle. Choose a new folder.")
        return True


def _portable(config: dict[str, Any]) -> dict[str, Any]:
    config.pop("_meta_", None)
    defaults = ConfigParser(ConfigParser.load_config_file(shipped_configs_for(config["network_def"]) / "train.yaml"))
    merged = ConfigParser(config)
    merged.update({key: defaults[key] for key in _RUN_SPECIFIC if key in merged} | {"bundle_root": "."})
    return json.loads(json.dumps(merged.get(), default=str))


class SaveBundle:
    """Writes the bundle when training completes. The weights come last, so their presence means whole."""

    def __init__(
        self,
        output: BundleOutput,
        start: StartingPoint,
        sampling: Sampling,
        frames: FrameStore,
        settings: dict[str, Any],
    ) -> None:
        self.output, self.start, self.sampling, self.frames = output, start, sampling, frames
        self.settings = settings
        parser = ConfigParser(output.config)
        arguments = {key: key for key in output.config["network_def"] if not key.startswith("_")}
        self.network_def = {"_target_": output.config["network_def"]["_target_"]} | {
            key: parser.get_parsed_content(f"network_def::{key}") for key in arguments
        }

    def attach(self, engine: Engine) -> None:
        if is_first_rank():
            engine.add_event_handler(Events.COMPLETED, self)

    def __call__(self, engine: Engine) -> None:
        training = self.settings | {
            "epochs": engine.state.max_epochs,
            "started_from": self.start.origin,
            "training_cases": len(self.frames.training_scans),
            **engine.state.metrics,
        }
        on_phantoms = self.frames.synthetic or self.start.trained_on_phantoms
        seen = sorted({*self.frames.training_scans, *self.start.training_scans})
        description = Description(self.network_def, self.sampling, on_phantoms, training, seen)
        if not self.output.keeps_configs:
            self._write_configs(description)
        save_model(self.output.weights_file, self.start.network, description)
        self.output.resume_file.unlink(missing_ok=True)
        logger.info("Wrote the trained bundle to %s", self.output.folder)

    def _write_configs(self, description: Description) -> None:
        source, configs = shipped_configs_for(self.network_def), self.output.folder / "configs"
        inference = ConfigParser.load_config_file(source / "inference.yaml") | {"network_def": self.network_def}
        evaluation = ConfigParser.load_config_file(source / "evaluate.yaml")
        for name, config in (("train", self.output.config), ("inference", inference), ("evaluate", evaluation)):
            write_text(configs / f"{name}.yaml", yaml.safe_dump(config | {"bundle_root": "."}, sort_keys=False))
        for name in ("multi_gpu_train.yaml", "logging.conf"):
            write_text(configs / name, (source / name).read_text(encoding="utf-8"))

        metadata = json.loads((source / "metadata.json").read_bytes())
        network = self.network_def["_target_"].rpartition(".")[2]
        data = "synthetic phantoms" if description.trained_on_phantoms else "its user's own data"
        metadata |= {"name": network, "description": f"{network}, trained on {data}", "data_source": data}
        for side in metadata["network_data_format"].values():
            for tensor in side.values():
                tensor["spatial_shape"] = [self.sampling.window] * 2
        record = {"format_version": FORMAT_VERSION, "package_version": __version__}
        record |= {"trained_on_phantoms": description.trained_on_phantoms, "training": description.training}
        write_json(configs / "metadata.json", metadata | {_TRAINED_KEY: record})
        write_text(self.output.folder / "docs" / "README.md", model_card(network, description))
