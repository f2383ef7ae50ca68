"""A ResNet-18 with a light decoder, for training and live use on a laptop."""

from collections.abc import Sequence

import torch
from monai.networks.nets import ResNet
from torch import Tensor, nn
from torch.nn import functional as F

from microseg_monai.networks.heads import PlainHeads
from microseg_monai.networks.layers import conv_unit

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def _double(features: Tensor) -> Tensor:
    with torch.autocast(features.device.type, enabled=False):
        return F.interpolate(features, scale_factor=2, mode="bilinear")


class ResNet18Encoder(ResNet):
    """Returns the features at 1/32, 1/16, 1/8, 1/4 and 1/2. Its keys are timm's, less the classifier."""

    def __init__(self, width: int) -> None:
        self.channels = [8 * width, 4 * width, 2 * width, width, width]
        super().__init__(
            "basic",
            [2, 2, 2, 2],
            [width, 2 * width, 4 * width, 8 * width],
            spatial_dims=2,
            conv1_t_stride=2,
            bias_downsample=False,
            feed_forward=False,
        )

    def forward(self, frames: Tensor) -> list[Tensor]:  # type: ignore[override]
        colours = [(frames - mean) / std for mean, std in zip(IMAGENET_MEAN, IMAGENET_STD, strict=True)]
        half = self.act(self.bn1(self.conv1(torch.cat(colours, dim=1))))
        features, outputs = self.maxpool(half), [half]
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            features = layer(features)
            outputs.append(features)
        return outputs[::-1]


class LightDecoder(nn.Module):
    """Narrows, upsamples, adds the skip and smooths, once per scale. Returns features finest first."""

    def __init__(self, encoded: Sequence[int], channels: Sequence[int]) -> None:
        super().__init__()
        incoming = [encoded[0], *channels[:-1]]
        self.narrow = nn.ModuleList(conv_unit(*pair, 1) for pair in zip(incoming, channels, strict=True))
        self.lateral = nn.ModuleList(conv_unit(*pair, 1) for pair in zip(encoded[1:], channels, strict=False))
        self.smooth = nn.ModuleList(conv_unit(count, count) for count in channels)

    def forward(self, encoded: list[Tensor]) -> list[Tensor]:
        features, outputs = encoded[0], []
        for narrow, lateral, smooth, skip in zip(self.narrow, self.lateral, self.smooth, encoded[1:], strict=False):
            features = smooth(_double(narrow(features)) + lateral(skip))
            outputs.append(features)
        return outputs[::-1]


class LiteNet(nn.Module):
    """Takes any size that is a multiple of 32.

    The decoder stops at 1/4 and the two finer scales are its logits, upsampled: an outline is smooth,
    so the zero crossing is placed to a fraction of a pixel, at a fraction of the cost.
    """

    def __init__(self, deep_supervision: bool = True, width: int = 64) -> None:
        super().__init__()
        channels = [2 * width, width, width // 2]
        self.encoder = ResNet18Encoder(width)
        self.decoder = LightDecoder(self.encoder.channels, channels)
        self.heads = PlainHeads([channels[2], channels[1]], deep_supervision)
        self.deep_supervision = deep_supervision

    def forward(self, frames: Tensor) -> Tensor | list[Tensor]:
        logits = self.heads(self.decoder(self.encoder(frames)))
        quarter = logits[0] if self.training else logits
        full = F.interpolate(quarter, scale_factor=4, mode="bilinear")
        if not self.training:
            return full
        return [full, _double(quarter), *logits] if self.deep_supervision else [full]
