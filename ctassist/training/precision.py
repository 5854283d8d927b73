"""Training in bfloat16 where that is fast, and in float32 where it is slow or wrong."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """Goes round a network's forward pass."""
    with ExitStack() as stack:
        if _has_fast_bfloat16(device):
            stack.enter_context(torch.autocast(device.type, torch.bfloat16, cache_enabled=False))
            if device.type == "cpu":
                stack.enter_context(register_module_forward_hook(_two_planes_in_float32))  # type: ignore[arg-type]
        yield


@cache
def _has_fast_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Older releases of torch cannot say.
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _two_planes_in_float32(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """Repeats a 3D convolution of two planes, such as the cochlea's coarsest level has.

    On the CPU and in bfloat16, torch 2.13 gives its kernel a gradient of random values, up to infinity.
    """
    if not isinstance(layer, nn.Conv3d) or inputs[0].shape[2] != 2:
        return output
    with torch.autocast("cpu", enabled=False):
        return layer.forward(inputs[0].float()).to(output.dtype)
