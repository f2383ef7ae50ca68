"""HEFFLPNet (Huang et al., PeerJ Computer Science, 2025)."""

from typing import Any

from torch import nn

from microseg_monai.networks.attention import TriCAFE
from microseg_monai.networks.decoder import PlainSkip
from microseg_monai.networks.microsegnet import MicroSegNet
from microseg_monai.networks.mspma import MSPMAHeads


class HEFFLPNet(MicroSegNet):
    """MicroSegNet with attention on its skips and richer heads. UpFA is a part of MSPMA."""

    def __init__(
        self,
        deep_supervision: bool = True,
        tricafe: bool = True,
        mspma: bool = True,
        upfa: bool = True,
        **size: Any,
    ) -> None:
        super().__init__(deep_supervision, **size)
        width = self.encoder.width
        if tricafe:
            self.decoder.skips = nn.ModuleList([TriCAFE(8 * width), TriCAFE(4 * width), PlainSkip(gain=3)])
        if mspma:
            self.heads = MSPMAHeads(self.decoder.channels, deep_supervision, upfa)
