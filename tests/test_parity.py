"""Full-size networks against the outputs of the authors' programs."""

import numpy as np
import pytest
import torch

from microseg_monai import MicrosegError, Segmenter, evaluate, load_network, train
from microseg_monai.networks import MicroSegNet
from microseg_monai.networks.encoder import HybridEncoder
from microseg_monai.networks.folding import fold
from microseg_monai.runtimes.hardware import has_bf16, pick_device
from microseg_monai.weights.pretrained import load_pretrained
from tests.helpers import real_data, write_json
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


@pytest.mark.parametrize("runtime", ["auto", "openvino"])
def test_exact_paper_gives_the_authors_mask(runtime, authors_checkpoint):
    segmenter = Segmenter(authors_checkpoint("hefflpnet"), exact_paper=True, runtime=runtime)
    result = segmenter.segment(standin.standin_native_frame())
    expected = np.load(standin.HERE / "hefflpnet.mask.npz")["mask"]
    assert expected.any()
    assert np.mean(result.mask[0] != expected) <= 0.0002


def test_the_authors_checkpoints_get_their_sampling_by_default(authors_checkpoint):
    result = Segmenter(authors_checkpoint("microsegnet"), precision="fp32").segment(standin.standin_native_frame())
    assert result.settings["sampling"] == "nearest"


@pytest.mark.parametrize("fault", ["missing", "unexpected", "another shape", "not finite"])
def test_a_faulty_checkpoint_of_the_authors_is_refused(fault, authors_checkpoint, tmp_path):
    state = torch.load(authors_checkpoint("microsegnet"))
    key = "transformer.encoder.layer.3.ffn.fc1.bias"
    bias = state.pop(key)
    faults = {"unexpected": {key: bias, "extra": bias}, "another shape": {key: bias[1:]}, "not finite": {key: bias / 0}}
    torch.save(state | faults.get(fault, {}), tmp_path / "faulty.pth")
    with pytest.raises(MicrosegError, match=f"faulty.pth.*{fault}"):
        load_network(tmp_path / "faulty.pth")


@pytest.mark.parametrize("name", PARAMETERS)
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_full_size_network_fits_real_images(name, precision, tmp_path):
    if precision == "bf16" and not has_bf16(pick_device()):
        pytest.skip("this machine has no bf16")
    images = sorted((real_data("hc18") / "train" / "images").iterdir())[130::40]
    cases = [
        {"image": str(path), "label": str(path.parents[1] / "masks" / f"{path.stem}_Annotation.png")} for path in images
    ]
    data = write_json(tmp_path / "two.json", {"training": cases})
    recipe = {"epochs": 50, "learning_rate": 2e-3, "validation_fraction": 0, "augmentation": {"_target_": "Compose"}}
    train(data, tmp_path / "model", name, "tuned", pretrained="none", precision=precision, **recipe)
    scores = evaluate(data, tmp_path / "scores", tmp_path / "model", precision=precision, runtime="torch")
    assert scores["strict"]["dice"] > 0.93
