"""Whole processes, from a DICOM sweep to every output, through each interface. Then reading and reconstruction."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pydicom

from benchmarks.common import native_phantom, print_row, side_by_side
from microseg_monai import read_scan
from microseg_monai.core.files import write_json
from microseg_monai.fan.reconstruct import reconstruct
from microseg_monai.io.dicom.phantom_series import write_phantom_series
from microseg_monai.phantom import Phantom

PYTHON_JOB = "import sys, microseg_monai as m; m.segment_all(*sys.argv[1:4], geometry={'profile': sys.argv[4]})"


def write_sweep(folder: Path, phantom: Phantom, count: int) -> Path:
    """Frames of the phantom are dropped or repeated to reach `count`."""
    scan = phantom.scan
    chosen = ((np.arange(count) + 0.5) * len(scan.frames) / count).astype(int)
    geometry = replace(scan.geometry, positions=scan.angles[chosen] + np.arange(count) * 1e-4)
    write_phantom_series(folder, replace(scan, frames=scan.frames[chosen], geometry=geometry, name=folder.name))
    return folder


def job(interface: str, scans: Path, model: Path, scratch: Path) -> str:
    with tempfile.TemporaryDirectory(dir=scratch) as output:
        profile = scratch / "profile.json"
        bundle = ["--config_file", model / "configs/inference.yaml", "--bundle_root", model, "--dataset_dir", scans]
        arguments = {
            "CLI": [
                "-m",
                "microseg_monai",
                "segment",
                scans,
                "--model",
                model,
                "--output",
                output,
                "--profile",
                profile,
            ],
            "Python": ["-c", PYTHON_JOB, scans, model, output, profile],
            "monai.bundle": [
                "-m",
                "monai.bundle",
                "run",
                *bundle,
                "--output_dir",
                output,
                "--geometry#profile",
                profile,
            ],
        }[interface]
        # Through a small launcher, because a child's peak memory starts from that of the process it is forked from.
        launcher = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True); "
        launcher += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        os.sync()
        start = time.perf_counter()
        peak_kb = int(subprocess.check_output([sys.executable, "-c", launcher, sys.executable, *arguments]))
        return f"{time.perf_counter() - start:.1f} s, {peak_kb * 1024 / 1e9:.2f} GB"


def reading_and_reconstruction(folder: Path, phantom: Phantom) -> None:
    def bare_loop() -> None:
        for path in folder.glob("*.dcm"):
            _ = pydicom.dcmread(path).pixel_array

    bare, ours = side_by_side(bare_loop, lambda: read_scan(folder), rounds=5)
    print(f"Reading 300 frames: {ours:.2f} s, {ours / bare:.2f}× a bare pydicom loop")
    print(f"Reconstructing them: {side_by_side(lambda: reconstruct(phantom.scan, phantom.truth))[0]:.2f} s")


@click.command(help=__doc__)
@click.argument("model", type=Path)
@click.option("--frames", multiple=True, type=int, default=[1, 40, 300], show_default=True)
@click.option("--sweeps", type=int, default=0, help="Also a batch of this many 300-frame sweeps.")
@click.option("--interface", "interfaces", multiple=True, default=["CLI", "Python", "monai.bundle"])
def main(model: Path, frames: tuple[int, ...], sweeps: int, interfaces: tuple[str, ...]) -> None:
    phantom = native_phantom(300)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        write_json(scratch / "profile.json", {"positive_angles_towards": "right", "columns_towards": "head"})
        job("CLI", write_sweep(scratch / "warm-up", phantom, 1), model, scratch)
        print_row("Input", *interfaces)
        for count in frames:
            folder = write_sweep(scratch / f"frames-{count}", phantom, count)
            print_row(f"{count} frames", *(job(interface, folder, model, scratch) for interface in interfaces))
        for index in range(sweeps):
            write_sweep(scratch / "batch" / f"sweep-{index}", phantom, 300)
        if sweeps:
            print_row(
                f"{sweeps} sweeps", *(job(interface, scratch / "batch", model, scratch) for interface in interfaces)
            )
        if 300 in frames:
            reading_and_reconstruction(scratch / "frames-300", phantom)


if __name__ == "__main__":
    main()
