"""MicroSegNet (Jiang et al., Computerized Medical Imaging and Graphics, 2024)."""

from typing import Any

from torch import Tensor, nn

from microseg_monai.networks.decoder import Decoder
from microseg_monai.networks.encoder import HybridEncoder
from microseg_monai.networks.heads import PlainHeads


class MicroSegNet(nn.Module):
    """Without deep supervision this is TransUNet. `size` takes `HybridEncoder`'s arguments."""

    def __init__(self, deep_supervision: bool = True, **size: Any) -> None:
        super().__init__()
        self.encoder = HybridEncoder(**size)
        self.decoder = Decoder(self.encoder.hidden_size, self.encoder.width)
        self.heads: nn.Module = PlainHeads(self.decoder.channels, deep_supervision)

    def forward(self, frames: Tensor) -> Tensor | list[Tensor]:
        return self.heads(self.decoder(*self.encoder(frames)))
