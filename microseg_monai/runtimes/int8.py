"""Quantise an export on the user's own frames, and refuse it if it changes their masks."""

import logging
from typing import Any

from torch import Tensor, nn

from microseg_monai.core.errors import WeightsError
from microseg_monai.runtimes.openvino import OpenVinoRunner, export, import_openvino

LEAST_DICE = 0.99


def quantised(network: nn.Module, frames: Tensor, float_type: str) -> Any:
    """`frames` are the network's inputs."""
    import_openvino()
    import nncf

    nncf.set_log_level(logging.ERROR)
    exact = export(network, frames.shape[-1])
    expected = OpenVinoRunner(exact, "f32")(frames) > 0
    if not expected.any():
        raise WeightsError("int8 cannot be calibrated on frames that show no gland; give others with --calibration")
    model = nncf.quantize(
        exact,
        nncf.Dataset([frame[None].numpy() for frame in frames]),
        subset_size=len(frames),
        model_type=nncf.ModelType.TRANSFORMER,
        # With it, the decoder moves the outline several times as far from float32's.
        advanced_parameters=nncf.AdvancedQuantizationParameters(disable_bias_correction=True),
    )
    found = OpenVinoRunner(model, float_type)(frames) > 0
    dice = float(2 * (found & expected).sum() / (found.sum() + expected.sum()))
    if dice < LEAST_DICE:
        raise WeightsError(
            f"In int8 this model's masks agree with float32 at Dice {dice:.3f} on the calibration frames, "
            f"which is below {LEAST_DICE}. Use the default precision."
        )
    return model
