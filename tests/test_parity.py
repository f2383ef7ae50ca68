"""Full-size networks against the outputs of the authors' programs."""

import numpy as np
import pytest
import torch

from microseg_monai import load_network
from microseg_monai.networks import MicroSegNet
from microseg_monai.networks.encoder import HybridEncoder
from microseg_monai.networks.folding import fold
from microseg_monai.weights.pretrained import load_pretrained
from tests.reference import standin

pytestmark = pytest.mark.parity
PARAMETERS = {"microsegnet": 105_279_956, "hefflpnet": 106_725_197}


def relative_error(ours, theirs):
    return np.linalg.norm(ours.numpy() - theirs) / np.linalg.norm(theirs)


@pytest.fixture(scope="session")
def authors_checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authors")

    def checkpoint(name):
        path = folder / f"{name}.pth"
        if not path.exists():
            prefix = "module." if name == "hefflpnet" else ""
            torch.save({prefix + key: value for key, value in standin.standin_state(name).items()}, path)
        return path

    return checkpoint


@pytest.mark.parametrize("name", PARAMETERS)
@torch.no_grad()
def test_every_head_matches_the_authors(name, authors_checkpoint):
    network = load_network(authors_checkpoint(name))
    expected = np.load(standin.HERE / f"{name}.outputs.npz")
    frames = standin.standin_frames()
    assert sum(weight.numel() for weight in network.parameters()) == PARAMETERS[name]
    assert relative_error(network(frames), expected["logits_224"]) < 1e-4
    assert relative_error(fold(network)(frames), expected["logits_224"]) < 1e-4

    network.heads.training = True  # the auxiliary heads, with every norm and dropout still in eval mode
    for logits, side in zip(network(frames), (224, 112, 56, 28), strict=True):
        assert relative_error(logits, expected[f"logits_{side}"]) < 1e-4


@torch.no_grad()
def test_googles_weights_give_the_authors_tokens(tmp_path):
    path = tmp_path / "R50+ViT-B_16.npz"
    np.savez(path, **standin.standin_pretrained())
    encoder = MicroSegNet().encoder.eval()
    load_pretrained(encoder, path)
    tokens = encoder(standin.standin_frames()[:1])[0].flatten(2)[0].T[:, :32]
    assert relative_error(tokens, np.load(standin.HERE / "pretrained.outputs.npz")["tokens"]) < 1e-3

    larger = HybridEncoder(image_size=448)
    load_pretrained(larger, path)
    assert torch.allclose(larger.positions[0, [0, -1]], encoder.positions[0, [0, -1]])
