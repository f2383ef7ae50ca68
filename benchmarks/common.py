"""Inputs, models and clocks that the benchmarks share."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from microseg_monai import networks
from microseg_monai.phantom import Phantom, make_phantom
from microseg_monai.resizing import Sampling
from microseg_monai.weights.model import Description, save_model

NATIVE = (962, 1372)
CLASSES = {"microsegnet": "MicroSegNet", "hefflpnet": "HEFFLPNet", "lite": "LiteNet"}


def native_phantom(frames: int, seed: int = 200) -> Phantom:
    return make_phantom(seed, frames, NATIVE)


def model_for(name: str, trained: Path | None, scratch: Path) -> Path:
    """A trained bundle if `trained` has one. Random weights take as long, but their masks are noise."""
    if trained and (trained / name).is_dir():
        return trained / name
    torch.manual_seed(0)
    definition = {"_target_": f"microseg_monai.networks.{CLASSES[name]}"}
    save_model(scratch / f"{name}.pt", getattr(networks, CLASSES[name])(), Description(definition, Sampling("nearest")))
    return scratch / f"{name}.pt"


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def side_by_side(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """Median seconds of each, after a warm-up. They take turns, so that a noisy neighbour hits all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
