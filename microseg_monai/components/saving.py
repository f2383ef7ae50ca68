"""Write a complete bundle, which every host loads as it is."""

import json
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from ignite.engine import Engine, Events
from monai.bundle import ConfigParser

from microseg_monai.bundle_files import shipped_configs_for
from microseg_monai.components.bundle_output import TRAINED_KEY, BundleOutput
from microseg_monai.components.distributed import is_first_rank
from microseg_monai.components.frames import FrameStore
from microseg_monai.components.stepping import StartingPoint
from microseg_monai.core.files import atomic, file_sha256, remove_partials, write_json, write_text
from microseg_monai.core.version import __version__
from microseg_monai.reports.model_card import model_card
from microseg_monai.resizing import Sampling
from microseg_monai.weights.model import FORMAT_VERSION, WEIGHTS_IN_BUNDLE, Description, save_model

logger = logging.getLogger(__name__)


class SaveBundle:
    """Writes the bundle when training completes."""

    def __init__(
        self,
        output: BundleOutput,
        start: StartingPoint,
        sampling: Sampling,
        frames: FrameStore,
        settings: dict[str, Any],
    ) -> None:
        self.output, self.start, self.sampling, self.frames = output, start, sampling, frames
        self.settings = {key: value for key, value in settings.items() if value is not None}
        parser, definition = ConfigParser(output.config), output.config["network_def"]
        arguments = {key: parser.get_parsed_content(f"network_def::{key}") for key in definition if key[0] != "_"}
        self.network_def = {"_target_": definition["_target_"]} | arguments

    def attach(self, engine: Engine) -> None:
        if is_first_rank():
            engine.add_event_handler(Events.COMPLETED, self)

    def __call__(self, engine: Engine) -> None:
        output = self.output
        training = self.settings | {
            "epochs": engine.state.max_epochs,
            "started_from": self.start.origin,
            "training_cases": len(self.frames.training_scans),
            **engine.state.metrics,
        }
        on_phantoms = self.frames.synthetic or self.start.trained_on_phantoms
        seen = sorted({*self.frames.training_scans, *self.start.training_scans})
        if leaked := len(self.frames.validation_scans.intersection(seen)):
            logger.warning("The model was trained on %d of the validation scans, so their score is no test", leaked)
            training["validation_scans_seen_in_training"] = leaked
        description = Description(self.network_def, self.sampling, on_phantoms, training, seen)
        if output.hosts_checkpoint:
            _keep_a_copy(output.weights_file)
        if output.keeps_configs:
            save_model(output.weights_file, self.start.network, description)
        else:
            # A host retrains from the bundle's own configs, which its user may have edited.
            configs = {} if output.hosts_checkpoint else merged_configs(self.network_def, output.config)
            write_bundle(output.folder, self.start.network, description, configs)
        output.resume_file.unlink(missing_ok=True)
        logger.info("Wrote the trained bundle to %s", output.folder)


def _keep_a_copy(weights: Path) -> None:
    if weights.is_file():
        with atomic(weights.with_name(f"previous-{file_sha256(weights)[:12]}.pt"), durable=True) as partial:
            shutil.copy2(weights, partial)


def write_bundle(folder: Path, network: Any, description: Description, configs: Mapping[str, str | None]) -> None:
    """The weights get their name last, so their presence means whole. A config that is None is removed."""
    weights, name = folder / WEIGHTS_IN_BUNDLE, description.network["_target_"].rpartition(".")[2]
    remove_partials(weights.parent)
    with atomic(weights) as partial:
        save_model(partial, network, description)
        write_json(folder / "configs" / "metadata.json", _metadata(name, description, file_sha256(partial)))
        for file, text in configs.items():
            if text:
                write_text(folder / "configs" / file, text)
            else:
                (folder / "configs" / file).unlink(missing_ok=True)
        write_text(folder / "docs" / "README.md", model_card(name, description))


def merged_configs(network_def: dict[str, Any], recipe: dict[str, Any] | None) -> dict[str, str | None]:
    """By file name. `recipe` is the train config, which an ensemble lacks."""
    source = shipped_configs_for(network_def)
    configs = {
        "train.yaml": recipe,
        "inference.yaml": ConfigParser.load_config_file(source / "inference.yaml") | {"network_def": network_def},
        "evaluate.yaml": ConfigParser.load_config_file(source / "evaluate.yaml"),
    }
    copied = {name: (source / name).read_text(encoding="utf-8") for name in ("multi_gpu_train.yaml", "logging.conf")}
    return copied | {
        name: yaml.safe_dump(config | {"bundle_root": "."}, sort_keys=False) if config else None
        for name, config in configs.items()
    }


def _metadata(name: str, description: Description, weights_sha256: str) -> dict[str, Any]:
    metadata = json.loads((shipped_configs_for(description.network) / "metadata.json").read_bytes())
    data = "synthetic phantoms" if description.trained_on_phantoms else "its user's own data"
    metadata |= {"name": name, "description": f"{name}, trained on {data}", "data_source": data}
    for side in metadata["network_data_format"].values():
        for tensor in side.values():
            tensor["spatial_shape"] = [description.sampling.window] * 2
    record = {"format_version": FORMAT_VERSION, "package_version": __version__, "weights_sha256": weights_sha256}
    record |= {"trained_on_phantoms": description.trained_on_phantoms, "training": description.training}
    return metadata | {TRAINED_KEY: record}
