"""Precompute, for inference, everything that does not depend on the input."""

import copy

import torch
from monai.networks.nets import ResNet, ResNetBlock
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

# Containers that call their children in the order in which they list them.
_IN_ORDER = (nn.Sequential, ResNet, ResNetBlock)


@torch.no_grad()
def fold(network: nn.Module) -> nn.Module:
    """An eval-mode copy with weight standardisation and BatchNorm folded into the convolutions.

    Unchanged weights share their memory with `network`.
    """
    shared = {id(weight): nn.Parameter(weight.data, requires_grad=False) for weight in network.parameters()}
    folded = copy.deepcopy(network, shared).eval()
    _fold_children(folded)
    return folded.eval().requires_grad_(False)


def _fold_children(parent: nn.Module) -> None:
    previous_name, previous = "", None
    for name, child in list(parent.named_children()):
        if callable(folded := getattr(child, "folded", None)):
            setattr(parent, name, folded())
        elif isinstance(child, nn.BatchNorm2d) and type(previous) is nn.Conv2d and isinstance(parent, _IN_ORDER):
            setattr(parent, previous_name, fuse_conv_bn_eval(previous, child))
            setattr(parent, name, nn.Identity())
        else:
            _fold_children(child)
        previous_name, previous = name, child
