"""HEFFLPNet's multi-scale prediction heads (MSPMA) and the blocks that feed them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from microseg_monai.networks.attention import ChannelAttention, SpatialAttention
from microseg_monai.networks.layers import Bottleneck, depthwise, logit_head, upsample


def _pointwise_unit(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, channels, 1, bias=False),
        nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03),
        nn.SiLU(),
    )


class PolyKernel(nn.ModuleList):
    """The input plus its depthwise convolutions of four sizes."""

    def __init__(self, channels: int) -> None:
        super().__init__(depthwise(channels, size, size) for size in (5, 7, 9, 11))

    def _merged(self) -> tuple[Tensor, Tensor]:
        # One 11x11 kernel gives the same sum and the same gradients in a single pass.
        parameters: list[Tensor] = list(self.parameters())
        kernels = [F.pad(weight, [(11 - weight.shape[-1]) // 2] * 4) for weight in parameters[::2]]
        identity = F.pad(torch.ones_like(kernels[0][..., :1, :1]), [5] * 4)
        return identity + sum(kernels), torch.stack(parameters[1::2]).sum(dim=0)

    def forward(self, features: Tensor) -> Tensor:
        weight, bias = self._merged()
        return F.conv2d(features, weight, bias, padding=5, groups=len(weight))

    def folded(self) -> nn.Conv2d:
        weight, bias = self._merged()
        plain = depthwise(len(weight), 11, 11)
        plain.weight, plain.bias = nn.Parameter(weight), nn.Parameter(bias)
        return plain


class PKI(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.pre = _pointwise_unit(channels)
        self.local = depthwise(channels, 3, 3)
        self.kernels = PolyKernel(channels)
        self.mix = _pointwise_unit(channels)
        self.context = nn.Sequential(
            nn.Conv2d(channels, channels, 1),
            depthwise(channels, 1, 11),
            depthwise(channels, 11, 1),
            nn.Conv2d(channels, channels, 1),
            nn.Sigmoid(),
        )
        self.post = _pointwise_unit(channels)
        self.channels = channels

    def forward(self, features: Tensor) -> Tensor:
        entry = self.pre(features)
        mixed = self.mix(self.kernels(self.local(entry)))
        # A 7x7 average that counts its padding. Convolution kernels do this far faster than pooling ones.
        box = entry.new_ones(self.channels, 1, 7, 7)
        pooled = F.conv2d(entry, box, padding=3, groups=self.channels) / 49
        return self.post(mixed + mixed * self.context(pooled))


class ChannelAggregation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 4 * channels
        self.fc1 = nn.Conv2d(channels, wide, 1)
        self.dwconv = depthwise(wide, 3, 3)
        self.decompose = nn.Conv2d(wide, 1, 1)
        self.sigma = nn.Parameter(torch.full((1, wide, 1, 1), 1e-5))
        self.fc2 = nn.Conv2d(wide, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        hidden = F.gelu(self.dwconv(self.fc1(features)))
        return self.fc2(hidden + self.sigma * (hidden - F.gelu(self.decompose(hidden))))


class UpFA(nn.Module):
    """Aggregates the features at 1/8, 1/4 and 1/2 into one at 1/2, as wide as the one at 1/4."""

    def __init__(self, half: int, quarter: int, eighth: int) -> None:
        super().__init__()
        self.from_eighth = nn.Conv2d(eighth, quarter, 1)
        self.from_half = nn.Conv2d(half, quarter, 1)
        self.deepen = nn.Sequential(
            Bottleneck(quarter, 2 * quarter, quarter, final_relu=False),
            Bottleneck(2 * quarter, 2 * quarter, quarter, final_relu=False),
        )
        self.narrow = nn.Sequential(nn.Conv2d(2 * quarter, quarter, 3, padding=1, bias=False), nn.BatchNorm2d(quarter))
        self.spatial = SpatialAttention()
        self.channel = ChannelAttention(quarter)
        self.merge = nn.Conv2d(2 * quarter, quarter, 1)

    def forward(self, half: Tensor, quarter: Tensor, eighth: Tensor) -> Tensor:
        coarse, fine = self.from_eighth(eighth), self.from_half(half)
        fused = upsample((upsample(coarse) + quarter) * quarter)
        deep = self.narrow(upsample(self.deepen(coarse).to(coarse.dtype), 4))
        attention = self.channel(fine) + self.spatial(fine)
        return fine + deep + self.merge(torch.cat([fused, attention], dim=1))


class MSPMAHeads(nn.Module):
    """With UpFA, the 1/2 scale shares the 1/4 scale's head. Without, it has a plain head of its own."""

    def __init__(self, channels: Sequence[int], deep_supervision: bool, upfa: bool) -> None:
        super().__init__()
        full, half, quarter, eighth = channels
        self.pki = PKI(full)
        self.main = logit_head(full)
        self.deep_supervision, self.uses_upfa = deep_supervision, upfa
        if deep_supervision:
            self.aggregation = ChannelAggregation(eighth)
            self.at_eighth = logit_head(eighth)
            self.at_quarter = logit_head(quarter)
            if upfa:
                self.upfa = UpFA(half, quarter, eighth)
            else:
                self.at_half = logit_head(half)

    def forward(self, features: list[Tensor]) -> Tensor | list[Tensor]:
        full, half, quarter, eighth = features
        logits = self.main(full + self.pki(full))
        if not self.training:
            return logits
        if not self.deep_supervision:
            return [logits]
        return [
            logits,
            self.at_quarter(2 * self.upfa(half, quarter, eighth)) if self.uses_upfa else self.at_half(half),
            self.at_quarter(quarter),
            self.at_eighth(eighth + self.aggregation(eighth)),
        ]
