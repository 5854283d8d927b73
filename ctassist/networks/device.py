"""Where the networks run."""

import torch
from torch import Tensor, nn


def choose_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def for_inference(network: nn.Module, tensors: dict[str, Tensor]) -> nn.Module:
    network.load_state_dict(tensors)
    return network.eval().to(choose_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def describe_device(device: torch.device) -> str:
    return f"GPU ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "CPU"


def has_fast_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
