"""Inference, training and scoring against the plain baseline, on this machine's CPU or GPU."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from ignite.engine import Events
from torch.utils.data import DataLoader

from benchmarks import baseline
from benchmarks.common import dice, model_for, native_phantom, print_row, side_by_side
from microseg_monai import Segmenter, load_network
from microseg_monai.bundle_files import parse_config, shipped_configs
from microseg_monai.core.errors import WeightsError
from microseg_monai.metrics.protocols import score_case
from microseg_monai.runtimes.hardware import has_bf16, pick_device
from microseg_monai.workflows.demo import write_phantom_case

DEVICE = pick_device()
ON_GPU = DEVICE.type == "cuda"
PUBLISHED = ("microsegnet", "hefflpnet")
MULTIPLY_ADDS = {"microsegnet": 29.2e9, "hefflpnet": 29.5e9, "lite": 1.9e9}  # per frame, without auxiliary heads


def floor_ms(name: str) -> float:
    """The network's multiply-adds at the rate of one large matrix product here."""
    side = 8192 if ON_GPU else 2048
    matrix = torch.randn(side, side, device=DEVICE).to(torch.bfloat16 if has_bf16(DEVICE) else torch.float32)
    return 1e3 * MULTIPLY_ADDS[name] * side_by_side(lambda: matrix @ matrix, rounds=7)[0] / side**3


def report(work: str, plain_ms: float, ours_ms: float, floor: float | None = None) -> None:
    print_row(work, f"{plain_ms:.1f}", f"{ours_ms:.2f}", f"{plain_ms / ours_ms:.1f}×", f"{floor:.2f}" if floor else "")


def compare(work: str, plain_model: Path, ours, frames: np.ndarray, floor: float | None) -> None:
    """The baseline's time per frame is constant, so it gets a sample of the frames."""
    plain = baseline.plain_network(load_network(plain_model), DEVICE)
    some = frames[:: max(len(frames) // (50 if ON_GPU else 8), 1)]
    theirs, mine = side_by_side(partial(baseline.segment, plain, some, DEVICE), ours)
    report(work, 1e3 * theirs / len(some), 1e3 * mine / len(frames), floor)


def inference(model, scratch: Path, precision: str = "auto") -> None:
    frames = native_phantom(300 if ON_GPU else 24).scan.frames
    for name in PUBLISHED:
        if precision == "int8" and not model(name).is_dir():
            continue  # random weights fail the calibration's own check
        segmenter = Segmenter(model(name), precision=precision)
        floor = floor_ms(name) / (2 if precision == "int8" else 1)
        try:
            compare(f"{name}, {precision}", model(name), partial(segmenter.segment, frames), frames, floor)
        except WeightsError as refusal:
            print_row(f"{name}, {precision}", refusal)


def fast(model, scratch: Path) -> None:
    """Also how far the masks move from those of every frame in bf16, and how much those vary between frames."""
    scan = native_phantom(300).scan
    for name, precision in (("microsegnet", "auto"), ("microsegnet", "int8"), ("lite", "auto")):
        if precision == "auto":
            every = Segmenter(model(name)).segment(scan)
            print(f"  Dice between {name}'s neighbouring frames: {dice(every.mask[1:], every.mask[:-1]):.3f}")
        segment = partial(Segmenter(model(name), fast=True, precision=precision).segment, scan)
        compare(f"{name}, --fast, {precision}", model("microsegnet"), segment, scan.frames, None)
        result = segment()
        print(
            f"  {result.settings['frames_inferred']} of 300 frames inferred, Dice {dice(result.mask, every.mask):.4f}, "
            f"volume {result.volume_ml / every.volume_ml - 1:+.2%}"
        )


def live(model, scratch: Path) -> None:
    frames, segmenter = native_phantom(64).scan.frames, Segmenter(model("lite"))
    stream = lambda: [segmenter.segment_frame(frame) for frame in frames]  # noqa: E731
    compare("lite, frame by frame", model("microsegnet"), stream, frames, floor_ms("lite"))


def training(model, scratch: Path) -> None:
    """Epochs take turns. Our one decoding of the dataset is spread over the recipe's epochs."""
    phantoms = [native_phantom(40 if ON_GPU else 16, seed) for seed in range(6 if ON_GPU else 1)]
    for phantom in phantoms:
        write_phantom_case(scratch / "data", phantom)
    pictures = baseline.HalvedPictures(scratch, [(p.scan.frames, p.truth, p.second_reader) for p in phantoms])
    for name in PUBLISHED:
        _train_both(name, scratch, pictures)


def _train_both(name: str, scratch: Path, pictures: baseline.HalvedPictures) -> None:
    places = {"dataset_dir": scratch / "data", "bundle_root": scratch / f"trained-{name}"}
    settings = {
        "pretrained": "none",
        "cuda_graphs": True,
        "train#trainer#max_epochs": 4,
        "train#handlers#0#min_seconds": np.inf,
    }
    parser = parse_config([shipped_configs(name) / "train.yaml"], places | settings)
    plain = baseline.plain_network(parser.get_parsed_content("network"), DEVICE).to(
        memory_format=torch.contiguous_format
    )
    optimizer = torch.optim.SGD(plain.parameters(), 0.01, 0.9, weight_decay=1e-4)
    workers = {"num_workers": 8, "persistent_workers": True, "pin_memory": True} if ON_GPU else {}
    loader = DataLoader(pictures, parser["batch_size"], shuffle=True, **workers)
    start = time.perf_counter()
    parser.get_parsed_content("frames")
    decoding = (time.perf_counter() - start) / parser["epochs"]

    trainer, clock = parser.get_parsed_content("train#trainer"), []
    trainer.add_event_handler(Events.EPOCH_STARTED, lambda: clock.append(time.perf_counter()))

    @trainer.on(Events.EPOCH_COMPLETED)
    def baselines_turn() -> None:
        clock.append(time.perf_counter())
        baseline.train_epoch(plain, optimizer, loader, DEVICE)
        clock.append(time.perf_counter())

    trainer.run()
    ours, theirs = np.median(np.diff(np.reshape(clock, (-1, 3)))[1:], axis=0)
    report(
        f"{name}, training", 1e3 * theirs / len(pictures), 1e3 * (ours + decoding) / len(pictures), 3 * floor_ms(name)
    )


def scoring(model, scratch: Path) -> None:
    phantom = native_phantom(40)
    masks = phantom.truth, phantom.second_reader
    paper = score_case(*masks, None).paper
    np.testing.assert_allclose([paper["dice"], paper["hd95_mm"]], baseline.score(*masks))
    theirs, ours = side_by_side(partial(baseline.score, *masks), partial(score_case, *masks, phantom.scan.spacing))
    report("scoring", 1e3 * theirs / 40, 1e3 * ours / 40)


def start_up(model, scratch: Path) -> None:
    command = [sys.executable, "-m", "microseg_monai", "--help"]
    print_row(
        "--help, whole process", "", f"{1e3 * side_by_side(lambda: subprocess.check_output(command))[0]:.0f}", "", ""
    )


WORKS = {
    "inference": inference,
    "int8": partial(inference, precision="int8"),
    "fast": fast,
    "live": live,
    "training": training,
    "scoring": scoring,
    "help": start_up,
}


@click.command(help=__doc__)
@click.argument("works", nargs=-1, type=click.Choice(list(WORKS)))
@click.option(
    "--trained", type=Path, help="A folder of bundles named microsegnet, hefflpnet and lite; int8 and fast need it."
)
def main(works: tuple[str, ...], trained: Path | None) -> None:
    print_row(
        f"Work, on {torch.cuda.get_device_name() if ON_GPU else 'the CPU'}",
        "Baseline, ms/frame",
        "Ours",
        "Ratio",
        "Floor",
    )
    with tempfile.TemporaryDirectory() as scratch:
        for work in works or [name for name in WORKS if trained or name not in ("int8", "fast")]:
            WORKS[work](partial(model_for, trained=trained, scratch=Path(scratch)), Path(scratch))


if __name__ == "__main__":
    main()
