"""The upsampling decoder of both published networks."""

import torch
from torch import Tensor, nn

from microseg_monai.networks.layers import conv_unit, upsample


class PlainSkip(nn.Module):
    """Passes the encoder's feature on, times a constant."""

    def __init__(self, gain: float = 1.0) -> None:
        super().__init__()
        self.gain = gain

    def forward(self, decoded: Tensor, encoded: Tensor) -> Tensor:
        return encoded if self.gain == 1 else self.gain * encoded


class Decoder(nn.Module):
    """Returns its four blocks' outputs, finest first. `skips` may be replaced by attention modules."""

    def __init__(self, hidden_size: int, width: int) -> None:
        super().__init__()
        self.channels = [width // 4, width, 2 * width, 4 * width]
        self.bridge = conv_unit(hidden_size, 8 * width)
        self.skips = nn.ModuleList(PlainSkip() for _ in range(3))
        with_skips = [16 * width, 8 * width, 3 * width, width]
        self.blocks = nn.ModuleList(
            nn.Sequential(conv_unit(in_channels, channels), conv_unit(channels, channels))
            for in_channels, channels in zip(with_skips, reversed(self.channels), strict=True)
        )

    def forward(self, tokens: Tensor, encoded: list[Tensor]) -> list[Tensor]:
        features, outputs = self.bridge(tokens), []
        for level, block in enumerate(self.blocks):
            features = upsample(features)
            if level < len(encoded):
                skip = self.skips[level](features, encoded[level])
                features = torch.cat([features, skip.to(features.dtype)], dim=1)
            features = block(features)
            outputs.append(features)
        return outputs[::-1]
