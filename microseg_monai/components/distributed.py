"""Training on several processes under `torchrun`."""

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel


def join_ranks(device: torch.device | str) -> None:
    on_gpu = torch.device(device).type == "cuda"
    if on_gpu:
        torch.cuda.set_device(device)
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if on_gpu else "gloo")


def leave_ranks() -> None:
    distributed.barrier()
    distributed.destroy_process_group()


def rank_and_count() -> tuple[int, int]:
    joined = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)


def is_first_rank() -> bool:
    return rank_and_count()[0] == 0


def replicate(network: nn.Module) -> nn.Module:
    return DistributedDataParallel(network)
