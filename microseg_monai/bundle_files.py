"""The bundles that ship with the package, and their configs."""

import inspect
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.shipped import bundles_folder

_BUNDLE_OF = {"microsegnet": "microsegnet", "hefflpnet": "hefflpnet", "lite": "microsegnet"}
_PATH_IDS = {
    "bundle_root",
    "checkpoint",
    "pretrained",
    "finetune",
    "calibration",
    "psa",
    "spacing",
    "angles",
    "profile",
}


def shipped_configs(network: str) -> Path:
    if network not in _BUNDLE_OF:
        raise InputError(f"--network {network}: expected {', '.join(_BUNDLE_OF)}")
    return bundles_folder() / _BUNDLE_OF[network] / "configs"


def shipped_configs_for(network_def: Mapping[str, Any]) -> Path:
    return shipped_configs("hefflpnet" if network_def["_target_"].endswith("HEFFLPNet") else "microsegnet")


def parse_config(files: Sequence[Path], overrides: Mapping[str, Any]) -> ConfigParser:
    """Overrides that are None keep the config's value, and `geometry` is merged with the config's."""
    parser = ConfigParser()
    with reading(" + ".join(map(str, files)), "a bundle config"):
        parser.read_config(list(files))
    for key, value in overrides.items():
        if value is not None:
            if key not in parser and "#" not in key:
                raise InputError(f"{files[0]}: has no setting named {key}")
            merged = (parser[key] or {}) | dict(value) if key == "geometry" else value
            parser[key] = _as_data(key, merged)
    parser.set(_with_numbers(parser.get()))
    return parser


def _with_numbers(config: Any) -> Any:
    """YAML reads a rate such as 1e-3 as text."""
    if isinstance(config, dict):
        return {key: _with_numbers(value) for key, value in config.items()}
    return float(config) if isinstance(config, str) and re.fullmatch(r"\d+e-\d+", config, re.IGNORECASE) else config


def _as_data(key: str, value: Any) -> Any:
    """Users' paths become `Path`s, because the parser would run or rewrite a string with $, @, % or # in it."""
    if key == "geometry" and isinstance(value, Mapping):
        return {name: _as_data(name, setting) for name, setting in value.items()}
    return Path(value) if key in _PATH_IDS and isinstance(value, str) and "://" not in value else value


def running_config() -> dict[str, Any]:
    """The merged config, with its overrides, whose parser is building the caller.

    MONAI gives a component no handle on it, and a trained bundle must record exactly what was run.
    """
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), ConfigParser):
        frame = frame.f_back
    if frame is None:
        raise RuntimeError("this component can only be built from a bundle config")
    return deepcopy(frame.f_locals["self"].get())
