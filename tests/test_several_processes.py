"""Two gloo processes on the loopback interface, as one node and as two."""

import os
import shutil
import subprocess
import sys

import pytest
import torch

from microseg_monai.components import frame_loader, frames
from microseg_monai.weights.model import load_model
from tests.helpers import ROOT, SMALL_LITE, free_port, microseg, read_json, rows, write_json

CONFIGS = ROOT / "bundles" / "microsegnet" / "configs"


def torchrun(*arguments, nodes=1):
    """Returns what the processes printed, and whether all succeeded."""
    launch = [sys.executable, "-m", "torch.distributed.run", f"--nnodes={nodes}", f"--nproc_per_node={2 // nodes}"]
    launch += ["--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    options = {"env": os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}, "stderr": subprocess.PIPE}
    agents = [
        subprocess.Popen([*launch, f"--node_rank={node}", "-m", *map(str, arguments)], text=True, **options)
        for node in range(nodes)
    ]
    printed = "".join(agent.communicate(timeout=300)[1] for agent in agents)
    return printed, all(agent.returncode == 0 for agent in agents)


def test_the_multi_gpu_config_keeps_the_ranks_weights_equal(tiny_data, tmp_path):
    keep = f"$torch.save(dict(@network.named_parameters()), f'{tmp_path}/{{torch.distributed.get_rank()}}.pt')"
    overlay = write_json(tmp_path / "o.json", SMALL_LITE | {"epochs": 2, "device": "cpu", "+training": [keep]})
    files = [*(str(CONFIGS / f"{name}.yaml") for name in ("train", "tuned", "lite", "multi_gpu_train")), str(overlay)]
    places = "--dataset_dir", tiny_data, "--bundle_root", tmp_path / "m"
    printed, succeeded = torchrun("monai.bundle", "run", "training", "--config_file", files, *places)
    assert succeeded, printed
    saved = load_model(tmp_path / "m").network.state_dict()
    for rank in (0, 1):
        assert all(torch.equal(weight, saved[name]) for name, weight in torch.load(tmp_path / f"{rank}.pt").items())
    assert "replicate" not in (tmp_path / "m" / "configs" / "train.yaml").read_text()


def test_the_ranks_see_every_training_frame_once(monkeypatch):
    seen = []
    for rank in (0, 1):
        monkeypatch.setattr(frames, "rank_and_count", lambda rank=rank: (rank, 2))
        seen += torch.cat(list(frame_loader(list(range(22)), 8, seed=0))).tolist()
    assert sorted(seen) == list(range(22))


def test_cross_validation_on_two_nodes(tiny_data, tmp_path):
    overlay = write_json(tmp_path / "o.json", SMALL_LITE | {"epochs": 1})
    options = "--network", "lite", "--config", overlay, "--folds", 2, "--device", "cpu", "--output", tmp_path / "m"
    printed, succeeded = torchrun("microseg_monai", "train", tiny_data, *options, nodes=2)
    assert succeeded, printed
    assert len(load_model(tmp_path / "m").network.members) == 2
    assert len({row["case"] for row in rows(tmp_path / "m" / "cross_validation" / "cases.csv")}) == 3


@pytest.fixture
def odd_data(phantom_data, tmp_path):
    folder = shutil.copytree(phantom_data / "train", tmp_path / "data")
    for path in folder.glob("*/phantom_0[567]*"):
        path.unlink()
    return folder


def test_scores_equal_those_of_one_process(model, odd_data, tmp_path):
    run = "evaluate", odd_data, "--model", model, "--precision", "fp32", "--device", "cpu", "--output"
    printed, succeeded = torchrun("microseg_monai", *run, tmp_path / "two")
    assert succeeded, printed
    microseg(*run, tmp_path / "one")
    one, two = (rows(tmp_path / name / "cases.csv") for name in ("one", "two"))
    assert len(one) == 5 and one == two
    assert read_json(tmp_path / "one" / "summary.json") == read_json(tmp_path / "two" / "summary.json")


def test_a_batch_is_shared_out_with_its_namesakes_and_failures(model, odd_data, tmp_path):
    scans = odd_data / "images"
    (scans / "more").mkdir()
    shutil.copy(scans / "phantom_01.nii.gz", scans / "more" / "phantom_00.nii.gz")
    (scans / "broken.nii").write_bytes(b"nothing")
    run = "segment", scans, "--model", model, "--precision", "fp32", "--device", "cpu", "--output"
    printed, succeeded = torchrun("microseg_monai", *run, tmp_path / "two")
    assert not succeeded and "1 of 7 scans failed" in printed and printed.count("phantom_03: ") == 1
    microseg(*run, tmp_path / "one", status=1)
    for table in ("cases.csv", "sources.csv"):
        assert rows(tmp_path / "one" / table) == rows(tmp_path / "two" / table)
