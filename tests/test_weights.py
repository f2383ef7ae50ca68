"""Fetching and loading weights and data. The server is this test's own, on the loopback address."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from safetensors.torch import save_file

from microseg_monai import MicrosegError, Segmenter, load_network
from microseg_monai.core.files import file_sha256
from microseg_monai.datasets.public import FOLDER, download_public_dataset
from microseg_monai.networks import LiteNet
from microseg_monai.resizing import Sampling
from microseg_monai.weights.model import Description, load_model, save_model
from microseg_monai.weights.pretrained import load_pretrained
from tests.helpers import ROOT, microseg


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield tmp_path / "served", f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_pretrained_weights_from_a_url_are_fetched_once(server):
    folder, address = server
    source, target = LiteNet(width=16).encoder, LiteNet(width=16).encoder
    save_file(source.state_dict(), folder / "encoder.safetensors")
    load_pretrained(target, f"{address}/encoder.safetensors")
    assert torch.equal(source.conv1.weight, target.conv1.weight)
    (folder / "encoder.safetensors").unlink()
    load_pretrained(target, f"{address}/encoder.safetensors")


def test_training_stops_if_pretrained_weights_cannot_be_had(server, tiny_data, tmp_path):
    printed = microseg(
        "train", tiny_data, "--output", tmp_path / "m", "--pretrained", f"{server[1]}/gone.npz", status=1
    )
    assert "HTTP 404" in printed and "--pretrained FILE" in printed and "--pretrained none" in printed
    assert not (tmp_path / "m").exists()


def test_timms_resnet18_loads_from_the_hub():
    encoder = LiteNet().encoder
    load_pretrained(encoder, "hf://timm/resnet18.a1_in1k/model.safetensors")
    assert encoder.bn1.num_batches_tracked > 0 and encoder.conv1.stride == (2, 2)


def test_the_dataset_is_unpacked_only_if_its_checksum_is_right(server, tmp_path):
    folder, address = server
    (folder / FOLDER / "train").mkdir(parents=True)
    archive = tmp_path / shutil.make_archive(folder / "data", "zip", folder, FOLDER)
    with pytest.raises(MicrosegError, match="SHA-256"):
        download_public_dataset(tmp_path / "out", f"{address}/data.zip", "0" * 64)
    assert not list((tmp_path / "out").iterdir())
    assert (download_public_dataset(tmp_path / "out", f"{address}/data.zip", file_sha256(archive)) / "train").is_dir()


def test_download_refuses_a_wrong_zip_that_was_fetched_by_hand(tmp_path):
    (tmp_path / f"{FOLDER}.zip").write_text("a login page")
    assert "SHA-256" in microseg("download", "--output", tmp_path, status=1)


def test_a_bare_checkpoint_of_ours_keeps_its_network_and_sampling(model, tmp_path):
    loaded = load_model(shutil.copy(model / "models" / "model.pt", tmp_path / "moved.pt"))
    assert (
        loaded.description.sampling == Sampling("antialiased", second_view=True)
        and loaded.description.trained_on_phantoms
    )
    assert not loaded.network.training
    assert loaded.network(torch.rand(2, 1, 224, 224)).shape == (2, 1, 224, 224)
    LiteNet(width=16).load_state_dict(torch.load(tmp_path / "moved.pt"))  # as a host loads it


def test_an_untrained_bundle_never_segments():
    with pytest.raises(MicrosegError, match="holds no trained weights"):
        Segmenter(ROOT / "bundles" / "microsegnet")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"conv.weight": torch.ones(1)}, "neither the keys"),
        ([1], "not a plain state dict"),
        (LiteNet(width=2), "plain weights"),
    ],
)
def test_a_foreign_checkpoint_is_refused(content, cause, tmp_path):
    torch.save(content, tmp_path / "other.pt")
    with pytest.raises(MicrosegError, match=f"other.pt.*{cause}"):
        load_network(tmp_path / "other.pt")


def test_a_checkpoint_can_name_only_a_network(tmp_path):
    save_model(tmp_path / "odd.pt", LiteNet(width=2), Description({"_target_": "builtins.dict"}, Sampling()))
    with pytest.raises(MicrosegError, match="names a network outside"):
        load_network(tmp_path / "odd.pt")
