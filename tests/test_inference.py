"""Runtimes and options against float32 in torch, on a trained model."""

import os
import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from microseg_monai import MicrosegError, Segmenter
from microseg_monai.networks import Ensemble, HEFFLPNet, MicroSegNet
from microseg_monai.phantom import make_phantom
from microseg_monai.runtimes.batching import Batcher
from microseg_monai.runtimes.hardware import has_bf16
from microseg_monai.runtimes.int8 import CarefulRunner, kept_in_float, refuse_if_different
from microseg_monai.runtimes.keyframes import Keyframes
from microseg_monai.runtimes.openvino import export
from tests.helpers import SMALL, dice, noise, save_nifti

CPU = torch.device("cpu")
needs_bf16 = pytest.mark.skipif(not has_bf16(CPU), reason="this CPU has no bf16")


@pytest.fixture(scope="module")
def reference(model, phantom):
    return Segmenter(model, precision="fp32", device="cpu").segment(phantom.scan)


def test_an_unseen_phantom_is_found(reference, phantom):
    assert dice(reference.mask, phantom.truth) > 0.9
    assert reference.volume_ml == pytest.approx(phantom.gland.volume_ml, rel=0.12)
    assert not reference.mask[[0, -1]].any()


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"runtime": "openvino", "precision": "fp32"}, 0.9999),
        pytest.param({"runtime": "openvino", "precision": "bf16"}, 0.998, marks=needs_bf16),
        pytest.param({"runtime": "torch", "precision": "bf16", "device": "cpu"}, 0.998, marks=needs_bf16),
        ({"precision": "int8"}, 0.99),
        pytest.param({"device": "cuda", "precision": "fp32"}, 0.9999, marks=pytest.mark.cuda),
        pytest.param({"device": "cuda", "batch_size": 7}, 0.998, marks=pytest.mark.cuda),
        pytest.param({"device": "cuda", "fast": True}, 0.98, marks=pytest.mark.cuda),
    ],
)
def test_faster_paths_agree_with_float32(settings, least, model, phantom, reference):
    result = Segmenter(model, **settings).segment(phantom.scan)
    assert dice(result.mask, reference.mask) >= least
    assert result.volume_ml == pytest.approx(reference.volume_ml, rel=0.01)


def test_threads_may_share_a_segmenter(model, phantom):
    segmenter = Segmenter(model, runtime="openvino", precision="fp32")
    sweeps = [phantom.scan.frames[start : start + 9] for start in range(8, 32, 3)]
    alone = [segmenter.segment(frames).mask for frames in sweeps]
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal([result.mask for result in pool.map(segmenter.segment, sweeps)], alone)


def test_openvino_keeps_to_the_threads_that_it_is_given():
    code = (
        "import torch; from microseg_monai.runtimes.openvino import OpenVinoRunner, export;"
        "runner = OpenVinoRunner(export(torch.nn.Conv2d(1, 1, 1), 8), 'f32');"
        "print(runner._queue('THROUGHPUT')[0].get_compiled_model().get_property('INFERENCE_NUM_THREADS'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert int(printed) == 1


def test_fast_infers_fewer_frames_of_a_dense_sweep(model):
    scan = make_phantom(51, frames=240).scan
    full, fast = (Segmenter(model, fast=fast).segment(scan) for fast in (False, True))
    assert fast.settings["frames_inferred"] < full.settings["frames_inferred"] == 240
    assert dice(fast.mask, full.mask) >= 0.99 and fast.volume_ml == pytest.approx(full.volume_ml, rel=0.01)


def test_keyframes_follow_a_smooth_gland_cheaply_and_a_jump_exactly():
    angles = np.linspace(-70, 70, 300).round(0)  # with repeats
    rows, columns = np.mgrid[:112, :112]
    radius = 40 * np.sqrt(np.clip(1 - (angles / 50) ** 2, 0, 1)) - 1
    centre = np.where(angles > 13, 66, 50)
    logits = np.tanh(radius[:, None, None] - np.hypot(rows - 56, columns - centre[:, None, None])).astype(np.float32)
    keys = Keyframes(lambda indices: logits[list(indices)], angles)
    assert len(keys.logits) < 75
    assert dice(np.stack([keys[index] for index in range(300)]) > 0, logits > 0) > 0.995


def test_a_probe_on_top_gives_the_mirrored_mask(model, phantom, reference):
    scan = phantom.scan
    flipped = replace(scan, frames=scan.frames[:, ::-1].copy(), geometry=replace(scan.geometry, probe_side="top"))
    mask = Segmenter(model, precision="fp32", device="cpu").segment(flipped).mask
    assert np.array_equal(mask[:, ::-1], reference.mask)


def test_a_live_frame_and_its_float_twin(model, phantom, reference):
    segmenter, frame = Segmenter(model), phantom.scan.frames[24]
    assert dice(segmenter.segment_frame(frame), reference.mask[24]) > 0.95
    assert np.array_equal(segmenter.segment_frame(frame / 255), segmenter.segment_frame(frame))


def test_windows_slide_over_a_higher_resolution(model, phantom, reference):
    result = Segmenter(model, resolution=256).segment(phantom.scan)
    assert result.settings["resolution"] == 256 and 0.85 < dice(result.mask, reference.mask) < 1


@pytest.mark.parametrize("runtime", ["torch", "openvino"])
def test_changed_weights_never_run_stale(runtime, model, phantom):
    segmenter, frames = Segmenter(model, runtime=runtime), phantom.scan.frames[20:22]
    assert segmenter.segment(frames).mask.any()
    with torch.no_grad():
        segmenter.pipeline.model.network.heads.main.bias -= 1000
    assert not segmenter.segment(frames).mask.any()


def test_a_damaged_cache_is_rebuilt(model, phantom, tmp_path, monkeypatch):
    monkeypatch.setenv("MICROSEG_CACHE", str(tmp_path))
    before = Segmenter(model, runtime="openvino").segment(phantom.scan.frames[20:22]).mask
    os.truncate(next(tmp_path.rglob("model.bin")), 1000)
    assert np.array_equal(Segmenter(model, runtime="openvino").segment(phantom.scan.frames[20:22]).mask, before)


def test_no_copy_of_the_sweep_is_made(model):
    frames, segmenter = noise((200, 400, 600)), Segmenter(model)
    segmenter.segment(frames[:1])
    tracemalloc.start()
    segmenter.segment(frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * frames.nbytes


def test_a_batch_that_does_not_fit_is_halved():
    def work(part):
        if part.stop - part.start > 3:
            raise torch.OutOfMemoryError
        return torch.arange(20)[part]

    batcher = Batcher(16, CPU)
    assert batcher.fill(np.zeros(20, np.int64), work).tolist() == list(range(20)) and batcher.size == 2


@pytest.mark.cuda
def test_a_full_gpu_gets_smaller_batches(model, phantom, reference):
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 60e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
    try:
        result = Segmenter(model, device="cuda", batch_size=48).segment(phantom.scan)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert result.settings["batch_size"] < 48 and dice(result.mask, reference.mask) >= 0.998


def test_exact_paper_refuses_options_that_would_change_it(model):
    with pytest.raises(MicrosegError, match="cannot be combined"):
        Segmenter(model, exact_paper=True, precision="bf16")


_WATCHED = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "os.fork"):
        os.write(2, f"{event} {arguments}".encode())
        os._exit(9)
sys.addaudithook(refuse)
from microseg_monai.cli import main
main()
"""


@pytest.mark.parametrize("precision", ["auto", "int8"])
def test_segmenting_opens_no_connection(precision, model, sweep, tmp_path):
    # A new user's home, and no CI variable: under either of those, the libraries would keep quiet anyway.
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    command = [sys.executable, "-c", _WATCHED, "segment", sweep, "--model", model, "--output", tmp_path / "out"]
    subprocess.run([*command, "--runtime", "openvino", "--precision", precision], check=True, env=environment)
    assert not (tmp_path / "intel").exists()


def test_keyframes_follow_a_gland_that_appears_abruptly():
    rows, columns = np.mgrid[:112, :112]
    radius = np.where(np.arange(25) < 12, -5, 1 + 30 * (np.arange(-12, 13).clip(0) / 12) ** 0.3)
    logits = np.tanh(radius[:, None, None] - np.hypot(rows - 56, columns - 56)).astype(np.float32)
    keys = Keyframes(lambda indices: logits[list(indices)], np.linspace(0, 10, 25))
    assert np.count_nonzero([keys[index] > 0 for index in range(25)]) == pytest.approx((logits > 0).sum(), rel=0.01)


@pytest.mark.parametrize(("jitter", "most_frames"), [(0.2, 70), (0.5, 190), (1.5, 280)])
def test_keyframes_spend_frames_on_jitter_until_the_masks_agree(jitter, most_frames):
    rows, columns = np.mgrid[:112, :112]
    centres = 56 + np.random.default_rng(0).normal(0, jitter, (2, 300, 1, 1))
    logits = np.tanh(30 - np.hypot(rows - centres[0], columns - centres[1])).astype(np.float32)
    keys = Keyframes(lambda indices: logits[list(indices)], np.linspace(-60, 60, 300))
    assert len(keys.logits) < most_frames
    assert dice(np.stack([keys[index] for index in range(300)]) > 0, logits > 0) > 0.99


def test_calibration_scans_are_turned_like_those_to_segment(model, phantom, tmp_path):
    frames = phantom.scan.frames[20:24]
    upright, turned = (
        Segmenter(model, calibration=save_nifti(tmp_path / f"{side}.nii", pixels), geometry={"probe_side": side})
        for side, pixels in (("bottom", frames), ("top", frames[:, ::-1]))
    )
    assert torch.equal(*(each.pipeline.inferer.calibration.frames(None) for each in (upright, turned)))


def test_int8_finds_the_two_convolutions_after_attention_in_an_export():
    network = Ensemble([MicroSegNet(**SMALL), HEFFLPNet(**SMALL)]).eval()
    names = [op.get_friendly_name() for op in export(network, 224).get_ops() if op.get_type_name() == "Convolution"]
    assert [sum(bool(re.fullmatch(pattern, name)) for name in names) for pattern in kept_in_float(network)] == [1, 1]


def test_int8_is_refused_for_its_size_even_at_a_good_dice():
    pixels = torch.arange(2000)
    refuse_if_different(pixels < 1005, pixels < 1000)
    with pytest.raises(MicrosegError, match=r"Dice 0\.992.*\+1\.5%"):
        refuse_if_different(pixels < 1015, pixels < 1000)


def test_int8_leaves_frames_of_which_it_is_unsure_to_floating_point():
    frames = torch.full((3, 1, 40, 40), -5.0)
    frames[1, 0, :30], frames[2, 0, :30], frames[2, 0, 30:] = 5, 5, 0.1
    logits = CarefulRunner(torch.clone, lambda unsure: unsure + 100)(frames)
    assert (logits - frames).amax(dim=(1, 2, 3)).round().tolist() == [0, 0, 100]
