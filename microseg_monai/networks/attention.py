"""HEFFLPNet's attention. As in the authors' program, no gate has a sigmoid."""

import torch
from torch import Tensor, nn


class SpatialAttention(nn.Conv2d):
    def __init__(self) -> None:
        super().__init__(2, 1, 7, padding=3, padding_mode="reflect")

    def forward(self, *parts: Tensor) -> Tensor:
        """Attend over equally wide `parts` as if they were concatenated, without copying them."""
        mean = torch.stack([part.mean(dim=1) for part in parts]).mean(dim=0)
        peak = torch.stack([part.amax(dim=1) for part in parts]).amax(dim=0)
        return super().forward(torch.stack([mean, peak], dim=1))


class ChannelAttention(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.Conv2d(channels, channels // 8, 1), nn.ReLU(inplace=True), nn.Conv2d(channels // 8, channels, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.mean(dim=(2, 3), keepdim=True))


class TriCAFE(nn.Module):
    """Fuses a skip with the decoder's feature through three gated branches."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.spatial = SpatialAttention()
        self.channel = ChannelAttention(channels)

    def forward(self, decoded: Tensor, encoded: Tensor) -> Tensor:
        encoded = encoded.to(decoded.dtype)
        both = decoded + encoded
        # Each branch is (d+e) + g*d + (1-g)*e, for g in c+s+k, c+s and c+k. Being linear in g,
        # their sum is three times the branch of the mean gate.
        gate = self.channel(both) + (self.spatial(both) + self.spatial(decoded, encoded)) * (2 / 3)
        return 4.5 * (both + encoded + gate * (decoded - encoded))
