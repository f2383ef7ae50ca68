"""Kill training, a study and a batch at random points, or fill their disk, and check that a rerun ends right."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from microseg_monai.core.files import file_sha256
from microseg_monai.io.dicom.phantom_series import write_phantom_series
from microseg_monai.phantom import make_phantom
from microseg_monai.weights.model import load_model
from microseg_monai.workflows.demo import write_phantom_case

SMALL = {"network_def#width": 16, "pretrained": "none", "train#handlers#0#min_seconds": 0, "batch_size": 4}


def jobs(scratch: Path) -> dict[str, tuple[list, list[str]]]:
    """Each job's arguments, and the files that must equal those of an unbroken run."""
    for seed in range(6):
        write_phantom_case(scratch / "data" / ("train" if seed < 4 else "test"), make_phantom(seed, 8))
        write_phantom_series(scratch / "sweeps" / str(seed), make_phantom(10 + seed, 24).scan)
    (scratch / "small.json").write_text(json.dumps(SMALL))
    variants = {recipe: {"network": "lite", "recipe": recipe, "settings": SMALL} for recipe in ("paper", "tuned")}
    (scratch / "plan.yaml").write_text(json.dumps({"variants": variants}))
    train = ["train", scratch / "data", "--network", "lite", "--config", scratch / "small.json", "--epochs", 20]
    study = ["study", scratch / "data", "--plan", scratch / "plan.yaml", "--seeds", 2, "--epochs", 3]
    batch = ["segment", scratch / "sweeps", "--model", scratch / "train", "--precision", "fp32"]
    return {
        "train": (train, ["models/model.pt", "configs/*"]),
        "study": (study, ["summary.csv", "cases.csv", "comparisons.csv", "runs/*/*/model/models/model.pt"]),
        "batch": (batch, ["cases.csv", "[!.]*/mask.nii.gz", "[!.]*/gland.stl"]),
    }


def start(arguments: list, output: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "microseg_monai", *map(str, arguments), "--device", "cpu", "--output", output]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(arguments: list, output: Path) -> None:
    printed = (process := start(arguments, output)).communicate()[1]
    assert process.returncode == 0 or "already holds a trained model" in printed, printed


def hashes(folder: Path, patterns: list[str]) -> dict[Path, str]:
    return {path.relative_to(folder): file_sha256(path) for pattern in patterns for path in folder.glob(pattern)}


def finished_work(folder: Path) -> dict[Path, int]:
    """What looks whole, which must be whole, with the time that it was written."""
    models, results = list(folder.rglob("model.pt")), list(folder.glob("[!.]*/result.json"))
    for model in models:
        load_model(model.parents[1])
    for result in results:
        assert all((result.parent / name).is_file() for name in json.loads(result.read_bytes())["files"])
    return {path: path.stat().st_mtime_ns for path in models + results}


def kill(arguments: list, output: Path, seconds: float) -> str:
    with start(arguments, output) as process:
        time.sleep(seconds)
        process.kill()
    return f"killed after {seconds:.1f} s"


def starve(arguments: list, output: Path, room: int) -> str:
    ballast = output.with_name("ballast")
    with ballast.open("wb") as file:
        file.write(bytes(max(shutil.disk_usage(output.parent).free - room, 0)))
    printed = (process := start(arguments, output)).communicate(timeout=600)[1]
    ballast.unlink()
    assert "Traceback" not in printed and (process.returncode == 0 or "No space left" in printed), printed
    return f"had {room / 1e6:.1f} MB: {printed.splitlines()[-1][-70:]}"


def check(interrupt: Callable[[], str], arguments: list, output: Path, patterns: list[str], expected: dict) -> None:
    what = interrupt()
    kept = finished_work(output)
    finish(arguments, output)
    assert kept.items() <= finished_work(output).items(), "finished work was done again"
    assert hashes(output, patterns) == expected, f"the result differs after it {what}"
    print(f"OK: {arguments[0]} {what}; {len(kept)} finished parts kept", flush=True)
    shutil.rmtree(output)


@click.command(help=__doc__)
@click.option("--rounds", default=3, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--small-disk", type=Path, help="An empty file system of about 100 MB, which will be filled.")
def main(rounds: int, seed: int, small_disk: Path | None) -> None:
    if small_disk and shutil.disk_usage(small_disk).total > 1e9:
        raise click.BadParameter("is larger than 1 GB, and would be filled", param_hint="--small-disk")
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for name, (arguments, patterns) in jobs(scratch).items():
            began = time.monotonic()
            finish(arguments, scratch / name)
            seconds, expected = time.monotonic() - began, hashes(scratch / name, patterns)
            size = sum(path.stat().st_size for path in (scratch / name).rglob("*"))
            for _ in range(rounds):
                output = scratch / "killed"
                check(
                    partial(kill, arguments, output, chance.uniform(0.4, 1) * seconds),
                    arguments,
                    output,
                    patterns,
                    expected,
                )
                if small_disk:
                    output = small_disk / "starved"
                    check(
                        partial(starve, arguments, output, chance.randrange(size)),
                        arguments,
                        output,
                        patterns,
                        expected,
                    )


if __name__ == "__main__":
    main()
