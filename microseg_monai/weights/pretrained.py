"""ImageNet weights for the encoders: Google's R50+ViT-B/16, and timm's ResNet-18."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from microseg_monai.core.errors import MicrosegError, WeightsError, reading
from microseg_monai.core.files import PathLike
from microseg_monai.networks.encoder import HybridEncoder
from microseg_monai.resizing import bilinear
from microseg_monai.weights.sources import local_file
from microseg_monai.weights.state import State, load_strictly


def load_pretrained(encoder: nn.Module, source: PathLike) -> None:
    try:
        path = local_file(source)
    except MicrosegError as error:
        raise WeightsError(
            f"The encoder's pretrained weights cannot be had. {error}\n"
            "Fetch the file on another machine and give its path with --pretrained FILE, "
            "or train from scratch with --pretrained none, which needs far more data and epochs."
        ) from error
    if isinstance(encoder, HybridEncoder):
        with reading(path, "Google's R50+ViT-B_16.npz", WeightsError), np.load(path) as arrays:
            state = _convert_google(arrays, encoder)
    else:
        with reading(path, "timm's ResNet-18 in safetensors format", WeightsError):
            state = {key: tensor for key, tensor in load_file(path).items() if not key.startswith("fc.")}
    load_strictly(encoder, state, path)


def _convert_google(arrays: Mapping[str, np.ndarray], encoder: HybridEncoder) -> State:
    state: dict[str, Tensor] = {}

    def array(name: str) -> Tensor:
        return torch.from_numpy(arrays[name])

    def conv(ours: str, theirs: str) -> None:
        state[f"{ours}.weight"] = array(f"{theirs}/kernel").permute(3, 2, 0, 1)

    def norm(ours: str, theirs: str) -> None:
        state[f"{ours}.weight"] = array(f"{theirs}/scale").flatten()
        state[f"{ours}.bias"] = array(f"{theirs}/bias").flatten()

    def dense(ours: str, *theirs: str) -> None:
        # Heads are an axis of their own, on either side; the bias gives the output's width.
        biases = [array(f"{name}/bias").flatten() for name in theirs]
        kernels = [array(f"{name}/kernel").reshape(-1, len(biases[0])).T for name in theirs]
        state[f"{ours}.weight"], state[f"{ours}.bias"] = torch.cat(kernels), torch.cat(biases)

    conv("root.0", "conv_root")
    norm("root.1", "gn_root")
    for stage_index, stage in enumerate(encoder.stages):
        for unit, _ in enumerate(stage.children()):
            ours, theirs = f"stages.{stage_index}.{unit}", f"block{stage_index + 1}/unit{unit + 1}"
            for part in ["1", "2", "3"] + ["_proj"] * (unit == 0):
                conv(f"{ours}.conv{part}", f"{theirs}/conv{part}")
                norm(f"{ours}.gn{part}", f"{theirs}/gn{part}")
    conv("embedding", "embedding")
    state["embedding.bias"] = array("embedding/bias")
    without_class_token = array("Transformer/posembed_input/pos_embedding")[:, 1:]
    state["positions"] = _resize_positions(without_class_token, encoder.positions.shape[1])
    for layer in range(len(encoder.layers)):
        ours, theirs = f"layers.{layer}", f"Transformer/encoderblock_{layer}"
        attention = f"{theirs}/MultiHeadDotProductAttention_1"
        norm(f"{ours}.norm1", f"{theirs}/LayerNorm_0")
        norm(f"{ours}.norm2", f"{theirs}/LayerNorm_2")
        dense(f"{ours}.attn.qkv", f"{attention}/query", f"{attention}/key", f"{attention}/value")
        dense(f"{ours}.attn.out_proj", f"{attention}/out")
        dense(f"{ours}.mlp.linear1", f"{theirs}/MlpBlock_3/Dense_0")
        dense(f"{ours}.mlp.linear2", f"{theirs}/MlpBlock_3/Dense_1")
    norm("norm", "Transformer/encoder_norm")
    return state


def _resize_positions(positions: Tensor, count: int) -> Tensor:
    old, new = math.isqrt(positions.shape[1]), math.isqrt(count)
    grid = positions.transpose(1, 2).unflatten(2, (old, old))
    return bilinear(grid, (new, new)).flatten(2).transpose(1, 2)
