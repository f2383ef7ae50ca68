"""Heads turn the decoder's features, finest first, into logits."""

from collections.abc import Sequence

from torch import Tensor, nn

from microseg_monai.networks.layers import logit_head


class PlainHeads(nn.Module):
    """One convolution per scale."""

    def __init__(self, channels: Sequence[int], deep_supervision: bool) -> None:
        super().__init__()
        self.main = logit_head(channels[0])
        self.auxiliary = nn.ModuleList(logit_head(count) for count in channels[1:] if deep_supervision)

    def forward(self, features: list[Tensor]) -> Tensor | list[Tensor]:
        logits = self.main(features[0])
        if not self.training:
            return logits
        return [logits, *(head(scale) for head, scale in zip(self.auxiliary, features[1:], strict=False))]
