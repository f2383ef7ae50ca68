"""An export of the network, compiled by OpenVINO for this CPU and cached by the weights' hash."""

import contextlib
import importlib.util
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from microseg_monai.core.files import cache_folder, short_hash, wait_for_disk
from microseg_monai.core.version import __version__
from microseg_monai.networks.digest import tensors_digest
from microseg_monai.networks.folding import fold

logger = logging.getLogger(__name__)

_KEPT_EXPORTS = 8  # a full-size one takes 400 MB
# OpenVINO takes every core whatever this variable says, though torchrun and Slurm jobs rely on it. 0 is no limit.
_THREADS = torch.get_num_threads() if "OMP_NUM_THREADS" in os.environ else 0


def is_installed() -> bool:
    return importlib.util.find_spec("openvino") is not None


def import_openvino() -> Any:
    # OpenVINO and NNCF report their use over the network, and use a silent stub if this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def _spell_out_group_norms(model: Any) -> Any:
    """OpenVINO 2026.5 crashes as it compiles its own GroupNormalization in float32. This is the same arithmetic."""
    ops = import_openvino().opset13
    for node in model.get_ordered_ops():
        if node.get_type_name() == "GroupNormalization":
            features, scale, bias = node.input_values()
            shape, settings = list(features.get_shape()), node.get_attributes()
            groups = ops.reshape(features, [1, settings["num_groups"], -1, shape[3]], False)
            normal = ops.reshape(ops.mvn(groups, [2, 3], True, settings["epsilon"], "inside_sqrt"), shape, False)
            scale, bias = (ops.constant(part.get_node().get_data().reshape(1, -1, 1, 1)) for part in (scale, bias))
            node.output(0).replace(ops.add(ops.multiply(normal, scale), bias).output(0))
    return model


def export(network: nn.Module, window: int) -> Any:
    """For one frame at a time, which keeps a CPU's cache warm and makes a mask independent of its batch."""
    example = torch.rand(1, 1, window, window)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(fold(network), example, check_trace=False)
        model = import_openvino().convert_model(traced, example_input=example, input=list(example.shape))
    return _spell_out_group_norms(model)


def cached_export(network: nn.Module, window: int, variant: str, build: Callable[[], Any]) -> Any:
    """`build` runs only if nothing is cached for these exact weights, this code and this `variant`."""
    openvino = import_openvino()
    weights = tensors_digest(network.state_dict().values())
    key = short_hash(repr((network, weights, window, variant, __version__, openvino.__version__)), 32)
    folder = cache_folder() / "openvino" / key
    with contextlib.suppress(RuntimeError, OSError):  # absent or damaged, so it is built again
        model = openvino.Core().read_model(folder / "model.xml")
        folder.touch()
        return model
    logger.info("Preparing %s for this CPU; the next run skips this", type(network).__name__)
    model = build()
    try:
        _store(model, folder)
    except (OSError, RuntimeError) as error:
        logger.warning("The prepared model cannot be cached in %s: %s", folder.parent, error)
    return model


def _store(model: Any, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    by_last_use = sorted(folder.parent.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True)
    for stale in [folder, *by_last_use[_KEPT_EXPORTS - 1 :]]:
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as temporary:
        import_openvino().save_model(model, Path(temporary, "export", "model.xml"), compress_to_fp16=False)
        for file in Path(temporary, "export").iterdir():
            wait_for_disk(file)  # weights that a power cut had left as zeros would still load
        Path(temporary, "export").rename(folder)


class OpenVinoRunner:
    def __init__(self, model: Any, float_type: str) -> None:
        self.model, self.float_type = model, float_type
        self._queues: dict[str, Any] = {}

    def _queue(self, goal: str) -> Any:
        if goal not in self._queues:
            openvino = import_openvino()
            options = {
                "PERFORMANCE_HINT": goal,
                "INFERENCE_PRECISION_HINT": self.float_type,
                "INFERENCE_NUM_THREADS": _THREADS,
            }
            self._queues[goal] = openvino.AsyncInferQueue(openvino.Core().compile_model(self.model, "CPU", options))
        return self._queues[goal]

    def __call__(self, frames: Tensor) -> Tensor:
        queue = self._queue("LATENCY" if len(frames) == 1 else "THROUGHPUT")  # one frame per core is a quarter faster
        logits = np.empty(frames.shape, np.float32)
        queue.wait_all()  # for what an interrupted call left in it
        queue.set_callback(lambda request, index: np.copyto(logits[index], request.get_output_tensor().data[0]))
        for index, frame in enumerate(frames.contiguous().numpy()):
            queue.start_async(frame[None], index)
        queue.wait_all()
        return torch.from_numpy(logits)
