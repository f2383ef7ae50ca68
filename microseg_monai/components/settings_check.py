"""Refuse a train config whose plain settings could not mean what they say."""

from collections.abc import Mapping
from typing import Any

from microseg_monai.core.errors import InputError

_COUNTS = ("epochs", "batch_size", "validation_interval", "resolution")
_AMOUNTS = ("learning_rate", "tuned_learning_rate", "validation_fraction", "hard_weight", "dice_weight", "warmup")
_SET_BY_THE_TUNED_RECIPE = ("optimizer", "augmentation", "sampling_method")


def check_settings(config: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    for key in (*_COUNTS, *_AMOUNTS):
        value = config.get(key, 1)
        if isinstance(value, str) and value.startswith(("@", "$", "%")):
            continue
        if key in _COUNTS and not (isinstance(value, int) and value > 0):
            raise InputError(f"The setting {key} must be a whole number above 0, not {value!r}")
        if not (isinstance(value, int | float) and value >= 0):
            raise InputError(f"The setting {key} must be a number such as 0.001 or 1.0e-3, not {value!r}")
    if config["recipe"] == "tuned" and all(config[key] == defaults[key] for key in _SET_BY_THE_TUNED_RECIPE):
        raise InputError(
            "The setting `recipe` only names what was run. For the tuned recipe, "
            "use `microseg train --recipe tuned`, or add tuned.yaml to --config_file."
        )
