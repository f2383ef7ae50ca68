"""MONAI's own export commands, as docs/bundles.md gives them."""

import os

import numpy as np
import pytest
import torch

from microseg_monai import load_network, train
from tests.helpers import SMALL, documented

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before it loads, here and in the commands


@pytest.mark.parametrize("name", ["microsegnet", "hefflpnet"])
def test_torchscript_and_onnx_match_torch_at_any_batch_size(name, tiny_data, tmp_path):
    import onnxruntime

    small = {f"network_def#{key}": value for key, value in SMALL.items()}
    network = load_network(train(tiny_data, tmp_path / "model", name, epochs=2, pretrained="none", **small))
    documented("docs/bundles.md", "onnx_export", tmp_path)
    script, session = torch.jit.load(tmp_path / "model.ts"), onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for size in (1, 3):
        frames = torch.rand(size, 1, 224, 224)
        expected = network(frames).detach().numpy()
        assert np.allclose(script(frames).detach(), expected, atol=1e-4)
        assert np.allclose(session.run(["pred"], {"image": frames.numpy()})[0], expected, atol=1e-3)
