"""One contract for every network and every switch."""

import pytest
import torch
from torch import nn

from microseg_monai.networks import HEFFLPNet, LiteNet, MicroSegNet
from microseg_monai.networks.folding import fold
from microseg_monai.networks.layers import StandardizedConv
from tests.helpers import SMALL

SIZE = SMALL | {"image_size": 64}
VARIANTS = {
    "microsegnet": (MicroSegNet, SIZE),
    "transunet": (MicroSegNet, SIZE | {"deep_supervision": False}),
    "hefflpnet": (HEFFLPNet, SIZE),
    **{f"no {part}": (HEFFLPNet, SIZE | {part: False}) for part in ("tricafe", "mspma", "upfa", "deep_supervision")},
    "lite": (LiteNet, {"width": 16}),
    "lite, one head": (LiteNet, {"width": 16, "deep_supervision": False}),
}


@pytest.fixture(params=VARIANTS)
def variant(request):
    torch.manual_seed(0)
    network_class, arguments = VARIANTS[request.param]
    return network_class(**arguments), arguments


def test_training_returns_each_scale_and_uses_every_parameter(variant):
    network, arguments = variant
    outputs = network(torch.rand(2, 1, 64, 64))
    sides = [64, 32, 16, 8] if arguments.get("deep_supervision", True) else [64]
    assert [tuple(output.shape) for output in outputs] == [(2, 1, side, side) for side in sides]
    sum(output.mean() for output in outputs).backward()
    assert [name for name, weight in network.named_parameters() if weight.grad is None] == []


@torch.no_grad()
def test_eval_returns_one_repeatable_tensor_that_folding_keeps(variant):
    network, frames = variant[0], torch.rand(2, 1, 64, 64)
    network(frames)  # moves the BatchNorm statistics off their defaults
    before = {key: value.clone() for key, value in network.state_dict().items()}
    logits, folded = network.eval()(frames), fold(network)
    assert logits.shape == frames.shape
    assert torch.equal(logits, network(frames))
    assert torch.allclose(folded(frames), logits, atol=1e-4)
    assert not any(isinstance(module, nn.BatchNorm2d | StandardizedConv) for module in folded.modules())
    folded.bfloat16()
    assert all(torch.equal(value, before[key]) for key, value in network.state_dict().items())


def test_hefflpnet_with_everything_off_is_microsegnet():
    plain, stripped = MicroSegNet(**SIZE).eval(), HEFFLPNet(tricafe=False, mspma=False, **SIZE).eval()
    stripped.load_state_dict(plain.state_dict())
    frames = torch.rand(1, 1, 64, 64)
    assert torch.equal(plain(frames), stripped(frames))


def test_the_transformer_has_the_authors_epsilon_and_dropout():
    encoder = MicroSegNet(**SIZE).encoder
    assert {module.eps for module in encoder.modules() if isinstance(module, nn.LayerNorm)} == {1e-6}
    layer = encoder.layers[0]
    assert (layer.attn.dropout_rate, layer.mlp.drop1.p, layer.mlp.drop2.p) == (0, 0.1, 0.1)
