"""The ResNet and transformer encoder of both published networks."""

from collections.abc import Sequence

import torch
from monai.networks.blocks import TransformerBlock
from torch import Tensor, nn
from torch.nn import functional as F

from microseg_monai.networks.layers import Bottleneck, GreyStem

TOKEN_STRIDE = 16
DROPOUT = 0.1


def _stage(in_channels: int, out_channels: int, units: int, stride: int) -> nn.Sequential:
    inner = out_channels // 4
    first = Bottleneck(in_channels, out_channels, inner, stride)
    return nn.Sequential(first, *(Bottleneck(out_channels, out_channels, inner) for _ in range(units - 1)))


def _transformer_layer(hidden_size: int, heads: int) -> TransformerBlock:
    # Built without dropout, because MONAI's fused attention would keep it on in eval mode.
    layer = TransformerBlock(hidden_size, 4 * hidden_size, heads, qkv_bias=True, use_flash_attention=True)
    layer.mlp.drop1, layer.mlp.drop2 = nn.Dropout(DROPOUT), nn.Dropout(DROPOUT)
    layer.norm1.eps = layer.norm2.eps = 1e-6
    del layer.norm_cross_attn  # never called, and a parameter without a gradient stalls DDP
    for linear in (layer.mlp.linear1, layer.mlp.linear2):
        nn.init.xavier_uniform_(linear.weight)
        nn.init.normal_(linear.bias, std=1e-6)
    return layer


class HybridEncoder(nn.Module):
    """Returns the tokens as a feature map at 1/16, and the skips at 1/8, 1/4 and 1/2.

    The defaults are R50+ViT-B/16. `width` must be a multiple of 32, for the group norms.
    """

    def __init__(
        self,
        image_size: int = 224,
        width: int = 64,
        units: Sequence[int] = (3, 4, 9),
        hidden_size: int = 768,
        layers: int = 12,
        heads: int = 12,
    ) -> None:
        super().__init__()
        if image_size % TOKEN_STRIDE:
            raise ValueError(f"image_size must be a multiple of {TOKEN_STRIDE}, not {image_size}")
        self.width, self.hidden_size = width, hidden_size
        self.root = nn.Sequential(GreyStem(width), nn.GroupNorm(32, width, eps=1e-6), nn.ReLU(inplace=True))
        self.stages = nn.ModuleList(
            [
                _stage(width, 4 * width, units[0], stride=1),
                _stage(4 * width, 8 * width, units[1], stride=2),
                _stage(8 * width, 16 * width, units[2], stride=2),
            ]
        )
        self.embedding = nn.Conv2d(16 * width, hidden_size, 1)
        self.positions = nn.Parameter(torch.zeros(1, (image_size // TOKEN_STRIDE) ** 2, hidden_size))
        self.dropout = nn.Dropout(DROPOUT)
        self.layers = nn.Sequential(*(_transformer_layer(hidden_size, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(hidden_size, eps=1e-6)

    def forward(self, frames: Tensor) -> tuple[Tensor, list[Tensor]]:
        half = self.root(frames)
        quarter = self.stages[0](F.max_pool2d(half, 3, stride=2))  # unpadded, so one pixel short
        eighth = self.stages[1](quarter)
        grid = self.embedding(self.stages[2](eighth))
        tokens = self.dropout(grid.flatten(2).transpose(1, 2) + self.positions)
        tokens = self.norm(self.layers(tokens))
        features = tokens.transpose(1, 2).reshape(-1, self.hidden_size, grid.shape[2], grid.shape[3])
        return features, [eighth, F.pad(quarter, (0, 1, 0, 1)), half]
