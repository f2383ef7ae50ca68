"""Which device and precision suit this machine."""

import os

import torch

from microseg_monai.core.errors import InputError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """`cuda` is this process's GPU. `auto` is that if there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"--device {name}: expected auto, cpu, cuda or cuda:N") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {name}: PyTorch sees {torch.cuda.device_count()} GPUs here")
    return device


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def pick_precision(precision: str, device: torch.device, choices: tuple[str, ...] = ("fp32", "bf16")) -> str:
    if precision == "auto":
        return "bf16" if has_bf16(device) else "fp32"
    if precision not in choices:
        raise InputError(f"--precision {precision}: expected auto, {', '.join(choices)}")
    return precision
