"""Quantise an export on the user's own frames, and refuse it if it changes their masks."""

import logging
import re
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from microseg_monai.core.errors import WeightsError
from microseg_monai.networks.attention import TriCAFE
from microseg_monai.networks.decoder import Decoder
from microseg_monai.runtimes.openvino import OpenVinoRunner, export, import_openvino

LEAST_DICE, LARGEST_SIZE_ERROR = 0.99, 0.01
# Rounding moves an outline only where logits are near zero. Beyond this share of the gland, it can move it far.
_NEAR_ZERO, _MOST_UNSURE, _SMALLEST_AREA = 0.5, 0.04, 500


class CarefulRunner:
    """Runs a frame again in floating point if the quantised network is unsure of much of it."""

    def __init__(self, quantised: Callable[[Tensor], Tensor], exact: Callable[[Tensor], Tensor]) -> None:
        self.quantised, self.exact = quantised, exact

    def __call__(self, frames: Tensor) -> Tensor:
        logits = self.quantised(frames)
        unsure, area = ((pixels.sum(dim=(1, 2, 3))) for pixels in (logits.abs() < _NEAR_ZERO, logits > 0))
        if (again := unsure > _MOST_UNSURE * area.clamp(min=_SMALLEST_AREA)).any():
            logits[again] = self.exact(frames[again])
        return logits


def quantised(network: nn.Module, frames: Tensor, float_type: str) -> Any:
    """`frames` are the network's inputs."""
    import_openvino()
    import nncf

    nncf.set_log_level(logging.ERROR)
    exact = export(network, frames.shape[-1])
    reference = OpenVinoRunner(exact, "f32")
    expected = reference(frames) > 0
    if not expected.any():
        raise WeightsError("int8 cannot be calibrated on frames that show no gland; give others with --calibration")
    model = nncf.quantize(
        exact,
        nncf.Dataset([frame[None].numpy() for frame in frames]),
        subset_size=len(frames),
        model_type=nncf.ModelType.TRANSFORMER,
        ignored_scope=nncf.Scope(patterns=kept_in_float(network), validate=False),
        # With it, the decoder moves the outline several times as far from float32's.
        advanced_parameters=nncf.AdvancedQuantizationParameters(disable_bias_correction=True),
    )
    refuse_if_different(CarefulRunner(OpenVinoRunner(model, float_type), reference)(frames) > 0, expected)
    return model


def kept_in_float(network: nn.Module) -> list[str]:
    """Patterns for the convolutions after a TriCAFE. Its gates are unbounded, and in eight bits the gland shrinks."""
    return [
        ".*" + re.escape(f"{name}.blocks.{level}.0.0/") + ".*"
        for name, decoder in network.named_modules()
        if isinstance(decoder, Decoder)
        for level, skip in enumerate(decoder.skips)
        if isinstance(skip, TriCAFE)
    ]


def refuse_if_different(found: Tensor, expected: Tensor) -> None:
    dice = float(2 * (found & expected).sum() / (found.sum() + expected.sum()))
    size_error = float(found.sum() / expected.sum()) - 1
    if dice < LEAST_DICE or abs(size_error) > LARGEST_SIZE_ERROR:
        raise WeightsError(
            f"In int8 this model's masks of the calibration frames agree with float32 at Dice {dice:.4f}, and differ "
            f"in size by {size_error:+.1%}. The limits are {LEAST_DICE} and {LARGEST_SIZE_ERROR:.0%}. "
            "Use the default precision."
        )
