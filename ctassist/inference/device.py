"""Where the networks run."""

import logging
import os

import torch

from ctassist.errors.networks import CPU_BECAUSE

_left_because = ""


def choose_device() -> torch.device:
    """CUDA, else Apple's MPS, else the CPU. The environment variable CTASSIST_DEVICE=cpu rules out the first two."""
    if _left_because or os.environ.get("CTASSIST_DEVICE", "").lower() == "cpu":
        return torch.device("cpu")
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")


def leave_gpu(reason: str) -> None:
    """For the rest of this process."""
    global _left_because
    _left_because = CPU_BECAUSE[reason]
    logging.getLogger("ctassist").warning("CTAssist now runs on the %s.", _left_because)


def describe_device() -> str:
    device = choose_device()
    if device.type == "cpu":
        return _left_because or "CPU"
    return f"GPU ({torch.cuda.get_device_name(device) if device.type == 'cuda' else 'Apple'})"


def spare_cores() -> None:
    """Slicer asks its worker to leave it a core."""
    if (spare := int(os.environ.pop("CTASSIST_SPARE_CORES", 0))) and torch.get_num_threads() > 2:
        torch.set_num_threads(torch.get_num_threads() - spare)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Older releases of torch cannot say.
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
