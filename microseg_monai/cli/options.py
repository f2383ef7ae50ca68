"""Options that several commands share. An option that is not given leaves the config's value alone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
MODEL_HELP = "A trained bundle, a checkpoint (ours or the authors') or hf://owner/repo/file."


def _choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


def _all_of(*options: Callable) -> Callable:
    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_GEOMETRY: dict[str, tuple[str, dict[str, Any]]] = {
    "profile": ("--profile", {"type": PATH, "help": "A site profile.  [default: $MICROSEG_PROFILE]"}),
    "geometry": ("--geometry", {"type": _choice("fan", "stack"), "help": "How the frames lie."}),
    "spacing": ("--spacing", {"metavar": "MM|CSV", "help": "Pixel size: MM, ROWxCOLUMN, or a table per case."}),
    "angles": ("--angles", {"type": PATH, "metavar": "CSV", "help": "Degrees, one per frame, in stored order."}),
    "angle_tag": ("--angle-tag", {"metavar": "TAG", "help": "SliceLocation or ImagePositionPatient."}),
    "slice_spacing_mm": ("--slice-spacing", {"type": float, "metavar": "MM", "help": "A stack's step."}),
    "probe_radius_mm": ("--probe-radius", {"type": float, "metavar": "MM", "help": "[default: 12.5]"}),
    "probe_side": ("--probe-side", {"type": _choice("bottom", "top"), "help": "[default: bottom]"}),
}

geometry_options = _all_of(*(click.option(flag, name, **details) for name, (flag, details) in _GEOMETRY.items()))
label_option = click.option("--label", help="The gland's value or segment name, if masks hold several.")
psa_option = click.option("--psa", metavar="NG_ML|CSV", help="PSA, or a table per case, for PSA density.")
device_option = click.option("--device", help="auto, cpu, cuda or cuda:N.  [default: auto]")

inference_options = _all_of(
    click.option(
        "--precision", type=_choice("auto", "fp32", "bf16", "int8"), help="auto is bf16 where hardware has it."
    ),
    click.option("--calibration", type=PATH, help="Your own scans, for int8.  [default: the first one segmented]"),
    click.option("--runtime", type=_choice("auto", "torch", "openvino"), help="[default: auto]"),
    device_option,
    click.option("--batch-size", type=COUNT, help="Frames at a time."),
    click.option("--fast", is_flag=True, default=None, help="Infer some frames of a dense sweep, and interpolate."),
    click.option("--exact-paper", is_flag=True, default=None, help="The authors' masks: nearest, fp32, no clean-up."),
    click.option("--tta/--no-tta", default=None, help="Average with a mirrored view.  [default: as the recipe says]"),
    click.option("--cleanup/--no-cleanup", default=None, help="Fill holes and remove islands.  [default: on]"),
    click.option("--resolution", type=COUNT, metavar="PIXELS", help="Slide windows over frames resized to this side."),
)


def take_geometry(settings: dict[str, Any]) -> dict[str, Any]:
    """Removes the geometry options from `settings`, and returns those that were given."""
    return {name: value for name in _GEOMETRY if (value := settings.pop(name)) is not None}
