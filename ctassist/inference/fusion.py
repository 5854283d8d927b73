"""Making a trained network quick to run, without a compiler. Its results change only by rounding."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_norms(module: nn.Module) -> nn.Module:
    """Merges each batch norm into the convolution before it."""
    for child in module.children():
        fold_norms(child)
    if isinstance(module, nn.Sequential):
        for index in reversed(range(1, len(module))):
            if isinstance(conv := module[index - 1], nn.Conv2d) and isinstance(norm := module[index], nn.BatchNorm2d):
                module[index - 1] = fuse_conv_bn_eval(conv, norm)
                del module[index]
    return module


def fuse_for_cpu(module: nn.Module) -> nn.Module:
    """Gives each convolution and its activation to oneDNN as one step, where this build of torch can."""
    if not _can_fuse():
        return module
    if isinstance(module, nn.Sequential):
        for index in reversed(range(1, len(module))):
            if isinstance(conv := module[index - 1], nn.Conv2d) and isinstance(
                after := module[index], nn.ReLU | nn.PReLU
            ):
                module[index - 1] = _Fused(conv, 0.0 if isinstance(after, nn.ReLU) else after.weight.item())
                del module[index]
    for child in module.children():
        fuse_for_cpu(child)
    return module


class _Fused(nn.Module):
    """`slope` is the activation's below zero."""

    def __init__(self, conv: nn.Conv2d, slope: float) -> None:
        super().__init__()
        shape = list(conv.padding), list(conv.stride), list(conv.dilation), conv.groups
        weight = conv.weight.detach().contiguous(memory_format=torch.channels_last)
        activation = ("leaky_relu", [slope]) if slope else ("relu", [])
        self._arguments = weight, None if conv.bias is None else conv.bias.detach(), *shape, *activation, ""

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._convolution_pointwise.default(x, *self._arguments)


@cache
def _can_fuse() -> bool:
    """These operators serve torch's own compiler and may change, so they must first give the plain answer."""
    if not torch.backends.mkldnn.is_available() or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    with torch.no_grad(), torch.random.fork_rng([]):
        conv, x = nn.Conv2d(4, 8, 3, padding=1), torch.randn(2, 4, 8, 8).contiguous(memory_format=torch.channels_last)
        try:
            return torch.allclose(_Fused(conv, 0.2)(x), nn.functional.leaky_relu(conv(x), 0.2), atol=1e-4)
        except (AttributeError, RuntimeError, TypeError):
            return False
