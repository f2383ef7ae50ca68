"""Several processes under `torchrun`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from microseg_monai.core.ranks import ALONE, Item, Ranks

_PATIENCE = timedelta(days=7)  # one rank's cases may take far longer than another's
_made_the_group: list[bool] = []  # for each `join_ranks` that has not been left


def is_launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def join_ranks(device: torch.device | str) -> None:
    """Calls may nest, as when a job of many runs trains: the group lasts until its maker leaves."""
    on_gpu = torch.device(device).type == "cuda"
    if on_gpu:
        torch.cuda.set_device(device)
    _made_the_group.append(not distributed.is_initialized())
    if _made_the_group[-1]:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)


def leave_ranks() -> None:
    """Waits for the others."""
    distributed.barrier()
    if _made_the_group.pop():
        distributed.destroy_process_group()


def rank_and_count() -> tuple[int, int]:
    joined = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)


def is_first_rank() -> bool:
    return rank_and_count()[0] == 0


def replicate(network: nn.Module) -> nn.Module:
    return DistributedDataParallel(network)


class _JoinedRanks(Ranks):
    def __init__(self) -> None:
        self.index, self.count = rank_and_count()

    def collect(self, items: Sequence[Item]) -> list[Item]:
        shares: list[Any] = [None] * self.count
        distributed.all_gather_object(shares, list(items))
        return [share[turn] for turn in range(max(map(len, shares))) for share in shares if turn < len(share)]


@contextmanager
def joined_ranks(device: torch.device | str = "cpu") -> Iterator[Ranks]:
    """The processes that `torchrun` started, or this one alone."""
    if not is_launched():
        yield ALONE
        return
    join_ranks(device)
    yield _JoinedRanks()
    leave_ranks()
