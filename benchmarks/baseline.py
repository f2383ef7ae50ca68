"""The plain baseline: how the authors' programs do the same work, written from their description.

Float32 eager PyTorch; weights standardised on every call; attention written out; all four heads; one frame
at a time, with a copy to and from the device for each. Training reads and resizes each frame on every
visit and builds hard regions on the CPU inside the loss. Scoring is MedPy's.
"""

import copy
from pathlib import Path
from types import MethodType

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from microseg_monai.metrics.protocols import PAPER_SPACING_MM
from microseg_monai.networks.attention import TriCAFE
from microseg_monai.networks.layers import StandardizedConv
from microseg_monai.networks.mspma import PolyKernel


def _standardised_conv(self: StandardizedConv, features: Tensor) -> Tensor:
    variance, mean = torch.var_mean(self.weight, dim=(1, 2, 3), keepdim=True, unbiased=False)
    features = features.repeat(1, 3, 1, 1) if features.shape[1] == 1 else features
    return F.conv2d(features, (self.weight - mean) / torch.sqrt(variance + 1e-5), None, self.stride, self.padding)


def _three_branches(self: TriCAFE, decoded: Tensor, encoded: Tensor) -> Tensor:
    both = decoded + encoded
    c, s, k = self.channel(both), self.spatial(both), self.spatial(torch.cat([decoded, encoded], dim=1))
    return 1.5 * sum(both + gate * decoded + (1 - gate) * encoded for gate in (c + s + k, c + s, c + k))


def _four_kernels(self: PolyKernel, features: Tensor) -> Tensor:
    return features + sum(conv(features) for conv in self)


def plain_network(network: nn.Module, device: torch.device) -> nn.Module:
    """The same weights, with our algebraic shortcuts undone."""
    plain = copy.deepcopy(network).to(device)
    for module in plain.modules():
        for kind, forward in (
            (StandardizedConv, _standardised_conv),
            (TriCAFE, _three_branches),
            (PolyKernel, _four_kernels),
        ):
            if isinstance(module, kind):
                module.forward = MethodType(forward, module)
        if hasattr(module, "use_flash_attention"):
            module.use_flash_attention = False
    return plain


@torch.no_grad()
def segment(plain: nn.Module, frames: np.ndarray, device: torch.device) -> np.ndarray:
    plain.eval().heads.training = True
    mask = np.zeros_like(frames)
    for index, frame in enumerate(frames):
        small = cv2.resize(frame / 254, (224, 224), interpolation=cv2.INTER_NEAREST)
        logits = plain(torch.from_numpy(small)[None, None].float().to(device))[0]
        found = (torch.sigmoid(logits)[0, 0].cpu().numpy() > 0.5).astype(np.uint8)
        mask[index] = cv2.resize(found, frame.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return mask


def score(truth: np.ndarray, prediction: np.ndarray) -> tuple[float, float]:
    from medpy.metric import binary

    pairs = [(ours, theirs) for ours, theirs in zip(prediction, truth, strict=True) if ours.any() and theirs.any()]
    return np.mean([binary.dc(*pair) for pair in pairs]), np.mean(
        [binary.hd95(*pair) for pair in pairs]
    ) * PAPER_SPACING_MM


class HalvedPictures(Dataset):
    """The halved frames are written to disk once, outside the timing."""

    def __init__(self, folder: Path, volumes: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> None:
        self.paths = []
        for layers in (frame for volume in volumes for frame in zip(*volume, strict=True)):
            self.paths.append([str(folder / f"{len(self.paths)}_{role}.png") for role in range(3)])
            for path, layer in zip(self.paths[-1], layers, strict=True):
                cv2.imwrite(path, cv2.resize(layer, (layer.shape[1] // 2, layer.shape[0] // 2)))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple:
        image, *masks = (cv2.imread(path, cv2.IMREAD_GRAYSCALE).astype(np.float32) for path in self.paths[index])
        masks = [np.floor(cv2.resize(mask, (224, 224))) for mask in masks]
        scales = [[np.floor(cv2.resize(mask, (side, side))) for side in (224, 112, 56, 28)] for mask in masks]
        return cv2.resize(image / 254, (224, 224))[None], *scales


def train_epoch(plain: nn.Module, optimizer: torch.optim.Optimizer, loader: DataLoader, device: torch.device) -> None:
    plain.train()
    for image, labels, seconds in loader:
        loss = 0
        for logits, label, second, side in zip(plain(image.to(device)), labels, seconds, (4, 3, 2, 1), strict=True):
            label, second = label.to(device), second.to(device)
            differs = (label != second).cpu().numpy().astype(np.uint8)
            hard = np.stack([cv2.dilate(frame, np.ones((side, side), np.uint8)) for frame in differs])
            weight = 1 + 3 * torch.from_numpy(hard).to(device)
            loss = (
                loss + 0.1 * (weight * F.binary_cross_entropy(logits[:, 0].sigmoid(), label, reduction="none")).mean()
            )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
