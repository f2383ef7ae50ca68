"""Small networks, files and commands that several tests use."""

import csv
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner

from microseg_monai.cli import main
from microseg_monai.core.geometry import Geometry
from microseg_monai.core.scan import Scan

ROOT = Path(__file__).resolve().parents[1]
SMALL = {"width": 32, "units": [1, 1, 1], "hidden_size": 32, "layers": 1, "heads": 2}
SMALL_LITE = {"network_def#width": 16, "pretrained": "none"}
PROFILE = {"positive_angles_towards": "right", "columns_towards": "head"}


def real_data(name):
    """Real files belong to others and stay outside the repository; CONTRIBUTING.md lists them."""
    path = Path(os.environ.get("MICROSEG_TEST_DATA", ROOT.parent / "shared" / "data"), name)
    if not path.exists():
        pytest.skip(f"{name} is not in MICROSEG_TEST_DATA")
    return path


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def microseg(*arguments, status=0):
    """Runs the command line in this process, and returns what it printed."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def only_case(output):
    (result,) = output.glob("[!.]*/result.json")
    return result.parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def command(*arguments):
    """The command line, for a process of its own."""
    return [sys.executable, "-m", "microseg_monai", *map(str, arguments)]


def code_block(page, containing):
    """The one fenced block of a page that has this text, and its language."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if containing in block[1])
    return block


def documented(page, containing, folder, **placeholders):
    """Runs a block of the manual in `folder`, in a process of its own. Returns what it printed."""
    language, code = code_block(page, containing)
    for text, value in placeholders.items():
        code = code.replace(text, str(value))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run = ["bash", "-ec", code] if language == "bash" else [sys.executable, "-c", code]
    done = subprocess.run(run, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def kill_when(arguments, ready):
    with subprocess.Popen(arguments) as process:
        while not ready() and process.poll() is None:
            time.sleep(0.005)
        assert process.poll() is None, "it ended before it could be killed"
        process.kill()


def read_json(path):
    return json.loads(Path(path).read_text())


def write_json(path, content):
    Path(path).write_text(json.dumps(content))
    return path


def save_nifti(path, frames, affine=None):
    """Through nibabel, so that our reader is not tested against our writer alone."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(frames.T, np.diag([1, 1, 4, 1]) if affine is None else affine), path)
    return path


def load_nifti(path):
    return np.asarray(nibabel.load(path).dataobj).T


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def noise(shape=(5, 24, 36), seed=0):
    return np.random.default_rng(seed).integers(10, 255, shape, dtype=np.uint8)


def fan(frames, angles, spacing=(0.2, 0.2), **geometry):
    return Scan(frames, Geometry("fan", spacing, np.asarray(angles, float), **geometry))


def save_series(folder, datasets, name="{:04}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, dataset in enumerate(datasets):
        dataset.save_as(folder / name.format(index), enforce_file_format=True)
    return folder
