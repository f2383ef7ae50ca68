"""Training data: every volume is decoded once, and its frames are kept at the network's size."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from monai.transforms import Transform
from monai.utils import ensure_tuple
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from microseg_monai.components.axes import to_frames
from microseg_monai.components.distributed import rank_and_count
from microseg_monai.components.loading import SCAN_KEY
from microseg_monai.core.errors import InputError, raise_if_any
from microseg_monai.datasets.cases import Case
from microseg_monai.datasets.check import try_each
from microseg_monai.networks.digest import tensors_digest
from microseg_monai.resizing import Sampling

_KEYS = ("image", "label", "non_expert")


class SampleFramesd(Transform):
    """Cuts `image`, `label` and `non_expert` into (frames, 1, size, size).

    Kept as float16, which is finer than the 8-bit source and halves the dataset's memory.
    """

    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        def sampled(key: str, resize: Callable[[Tensor], Tensor]) -> Tensor:
            return resize(to_frames(data[key])[:, None]).half()

        label = sampled("label", self.sampling.masks)
        second = label if data["non_expert"] is data["label"] else sampled("non_expert", self.sampling.masks)
        return {**data, "image": sampled("image", self.sampling.frames), "label": label, "non_expert": second}


class FrameStore:
    """Loads the training and validation cases together, so that one error lists every bad case."""

    def __init__(self, train: Sequence[Case], validation: Sequence[Case], transform: Callable) -> None:
        if not train:
            raise InputError("No dataset was given: add --dataset_dir DATA")
        self.frames: dict[str, dict[str, Tensor]] = {}
        self.content_hashes: dict[str, str] = {}
        self.synthetic = False
        _, problems = try_each([*train, *validation], lambda case: self._load(case, transform), "Reading")
        raise_if_any(problems, "The dataset cannot be trained on")
        if not any(self.frames[_key(case)]["label"].any() for case in train):
            raise InputError("The dataset cannot be trained on: every training mask is empty")
        self.training_scans = sorted({self.content_hashes[_key(case)] for case in train})
        self.validation_scans = {self.content_hashes[_key(case)] for case in validation}

    def _load(self, case: Case, transform: Callable) -> None:
        loaded = transform(case)
        self.frames[_key(case)] = {key: loaded[key] for key in _KEYS}
        self.content_hashes[_key(case)] = loaded[SCAN_KEY].content_hash()
        self.synthetic |= loaded[SCAN_KEY].synthetic

    def digest(self) -> str:
        """Changes if any frame or label does."""
        return tensors_digest(tensor for tensors in self.frames.values() for tensor in tensors.values())


def _key(case: Case) -> str:
    return repr([ensure_tuple(case.get(key)) for key in _KEYS])


class FrameDataset(Dataset):
    """The frames of the cases in `data`, which lists whole volumes as hosts expect."""

    def __init__(self, data: Sequence[Case], store: FrameStore) -> None:
        volumes = [store.frames[_key(case)] for case in data]
        self.frames = [(volume, index) for volume in volumes for index in range(len(volume["image"]))]

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        volume, frame = self.frames[index]
        return {key: tensor[frame] for key, tensor in volume.items()}


def frame_loader(dataset: FrameDataset, batch_size: int, seed: int | None = None) -> DataLoader:
    """With a seed, frames are shuffled by epoch and shared among the ranks, as is the batch."""
    sampler: DistributedSampler | None = None
    if seed is not None:
        rank, ranks = rank_and_count()
        sampler = DistributedSampler(dataset, ranks, rank, seed=seed)
        batch_size = max(batch_size // ranks, 1)
    return DataLoader(dataset, batch_size, sampler=sampler, pin_memory=torch.cuda.is_available())
