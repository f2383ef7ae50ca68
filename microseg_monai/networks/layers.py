"""Small layers that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def upsample(features: Tensor, factor: int = 2) -> Tensor:
    # CUDA autocast would widen this to float32 and double the decoder's memory traffic.
    with torch.autocast(features.device.type, enabled=False):
        return F.interpolate(features, scale_factor=factor, mode="bilinear", align_corners=True)


def conv_unit(in_channels: int, out_channels: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def logit_head(in_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, 1, 3, padding=1)


def depthwise(channels: int, rows: int, columns: int) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, (rows, columns), padding=(rows // 2, columns // 2), groups=channels)


class StandardizedConv(nn.Conv2d):
    """A convolution without bias whose filters are standardised before use."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int, stride: int = 1) -> None:
        super().__init__(in_channels, out_channels, kernel, stride, padding=kernel // 2, bias=False)

    def effective_weight(self) -> Tensor:
        filters = self.weight.flatten(1)
        return F.layer_norm(filters, filters.shape[1:], eps=1e-5).view_as(self.weight)

    def forward(self, features: Tensor) -> Tensor:
        return F.conv2d(features, self.effective_weight(), None, self.stride, self.padding)

    def folded(self) -> nn.Conv2d:
        weight = self.effective_weight()
        plain = nn.Conv2d(weight.shape[1], weight.shape[0], weight.shape[2], bias=False, device="meta")
        plain.stride, plain.padding, plain.weight = self.stride, self.padding, nn.Parameter(weight)
        return plain


class GreyStem(StandardizedConv):
    """Holds RGB filters and takes one channel: summing the filters equals repeating the frame."""

    def __init__(self, out_channels: int) -> None:
        super().__init__(3, out_channels, kernel=7, stride=2)

    def effective_weight(self) -> Tensor:
        return super().effective_weight().sum(dim=1, keepdim=True)


class Bottleneck(nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, inner: int, stride: int = 1, final_relu: bool = True
    ) -> None:
        super().__init__()
        self.conv1 = StandardizedConv(in_channels, inner, 1)
        self.gn1 = nn.GroupNorm(32, inner, eps=1e-6)
        self.conv2 = StandardizedConv(inner, inner, 3, stride)
        self.gn2 = nn.GroupNorm(32, inner, eps=1e-6)
        self.conv3 = StandardizedConv(inner, out_channels, 1)
        self.gn3 = nn.GroupNorm(32, out_channels, eps=1e-6)
        reshapes = stride != 1 or in_channels != out_channels
        self.conv_proj = StandardizedConv(in_channels, out_channels, 1, stride) if reshapes else nn.Identity()
        self.gn_proj = nn.GroupNorm(out_channels, out_channels) if reshapes else nn.Identity()
        self.final_relu = final_relu

    def forward(self, features: Tensor) -> Tensor:
        branch = F.relu(self.gn1(self.conv1(features)), inplace=True)
        branch = F.relu(self.gn2(self.conv2(branch)), inplace=True)
        total = self.gn3(self.conv3(branch)) + self.gn_proj(self.conv_proj(features))
        return F.relu(total, inplace=True) if self.final_relu else total
