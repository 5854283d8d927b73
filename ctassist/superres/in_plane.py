"""Upscaling within slices, as training and inference both do it. Tensors are (n, 1, rows, columns) of HU."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

Network = Callable[[Tensor, Tensor], Tensor]

CHANNELS = 2
FLOOR_HU = -1024.0
# The network sees differences in this unit, and the level above FLOOR_HU in the coarser one.
DETAIL_HU = 100.0
LEVEL_HU = 1000.0


def resize(hu: Tensor, size: tuple[int, int]) -> Tensor:
    """Antialiased bicubic. Both sizes cover the same extent."""
    return interpolate(hu, size, mode="bicubic", antialias=True)


def reduce(hu: Tensor, scale: int) -> Tensor:
    return resize(hu, (hu.shape[-2] // scale, hu.shape[-1] // scale))


def enlarge(hu: Tensor, scale: int) -> Tensor:
    return resize(hu, (hu.shape[-2] * scale, hu.shape[-1] * scale))


def make_faithful(large: Tensor, small: Tensor) -> Tensor:
    """The image nearest to `large` that reduces to `small`: back-projection, solved in one step."""
    scale = large.shape[-1] // small.shape[-1]
    rows, columns = (_round_trip_inverse(size, scale).to(small.device) for size in small.shape[-2:])
    with torch.autocast(small.device.type, enabled=False):
        return large + enlarge(rows @ (small - reduce(large, scale)) @ columns.T, scale)


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _round_trip_inverse(size: int, scale: int) -> Tensor:
    enlarged = resize(torch.eye(size, dtype=torch.float64)[None, None], (size * scale, size))
    inverse = torch.linalg.inv(resize(enlarged, (size, size))[0, 0])
    # Far from the diagonal it underflows, and denormal numbers are slow.
    return inverse.where(inverse.abs() > 1e-10, 0).float()


def local_mean(hu: Tensor, width: int) -> Tensor:
    return avg_pool2d(hu, width, 1, width // 2, count_include_pad=False)


def predict(network: Network, small: Tensor, scale: int) -> Tensor:
    """The network adds detail to an interpolation. It sees differences, which low precision keeps."""
    mean = local_mean(small, 3)
    detail = (small - mean) / DETAIL_HU
    added = network(torch.cat([detail, (mean - FLOOR_HU) / LEVEL_HU], 1), enlarge(detail, scale))
    return make_faithful(enlarge(small, scale) + added.float() * DETAIL_HU, small)
