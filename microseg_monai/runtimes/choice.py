"""Pick the fastest runtime that gives the right result here."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from microseg_monai.core.errors import InputError, require_extra
from microseg_monai.runtimes import int8, openvino
from microseg_monai.runtimes.eager import TorchRunner
from microseg_monai.runtimes.hardware import has_bf16, pick_device, pick_precision

_ONE_AT_A_TIME = threading.RLock()  # threads that shared OpenVINO's queue would get each other's logits


class Runner(Protocol):
    def __call__(self, frames: Tensor) -> Tensor:
        """Float32 (N, 1, side, side) on the device, in and out."""


@dataclass(frozen=True)
class Runtime:
    name: str
    device: torch.device
    precision: str

    @classmethod
    def choose(cls, name: str = "auto", device: torch.device | str = "auto", precision: str = "auto") -> "Runtime":
        """Float32 is the reference, so it runs in torch unless OpenVINO is asked for."""
        if name not in ("auto", "torch", "openvino"):
            raise InputError(f"--runtime {name}: expected auto, torch or openvino")
        if precision == "int8":
            require_extra("int8", "--precision int8", "nncf", "openvino")
            if name == "torch":
                raise InputError("--precision int8 runs only in OpenVINO; leave out --runtime torch")
            name = "openvino"
        place = torch.device("cpu") if name == "openvino" else pick_device(device)
        precision = pick_precision(precision, place, ("fp32", "bf16", "int8"))
        if name == "auto":
            suits = place.type == "cpu" and precision == "bf16" and has_bf16(place) and openvino.is_installed()
            name = "openvino" if suits else "torch"
        elif name == "openvino" and not openvino.is_installed():
            raise InputError("--runtime openvino: it is not installed; run: pip install openvino")
        elif name == "openvino" and precision == "bf16" and not has_bf16(place):
            raise InputError("--precision bf16: this CPU has none")
        return cls(name, place, precision)

    @property
    def batch_size(self) -> int:
        return 32 if self.device.type == "cuda" else 8

    @contextmanager
    def own_the_cores(self) -> Iterator[None]:
        """torch's threads spin after each resize, which would halve the speed of OpenVINO's."""
        with _ONE_AT_A_TIME if self.name == "openvino" else nullcontext():
            threads = torch.get_num_threads()
            torch.set_num_threads(1 if self.name == "openvino" else threads)
            try:
                yield
            finally:
                torch.set_num_threads(threads)

    def runner(self, network: nn.Module, window: int, calibration: Callable[[], Tensor], calibration_id: str) -> Runner:
        """`calibration` gives int8 its frames, and is called only if none is cached under `calibration_id`."""
        if self.name == "torch":
            return TorchRunner(network, self.device, self.precision)
        float_type = "bf16" if self.precision != "fp32" and has_bf16(self.device) else "f32"

        def compiled(variant: str, build: Callable[[], object]) -> Runner:
            return openvino.OpenVinoRunner(openvino.cached_export(network, window, variant, build), float_type)

        exact = compiled("float", lambda: openvino.export(network, window))
        if self.precision != "int8":
            return exact
        quantised = compiled(f"int8 {calibration_id}", lambda: int8.quantised(network, calibration(), float_type))
        return int8.CarefulRunner(quantised, exact)
