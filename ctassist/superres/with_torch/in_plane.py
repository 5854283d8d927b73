"""Undoing a bicubic reduction, as training and inference both do. Tensors are (n, 1, rows, columns) of HU."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ctassist.superres.running.back_projection import round_trip_inverse
from ctassist.superres.running.extremes import FLOOR_HU
from ctassist.superres.with_torch.features import DETAIL_HU, local_mean

Network = Callable[[Tensor, Tensor], Tensor]

CHANNELS = 2
# The unit in which the network sees the level above FLOOR_HU.
LEVEL_HU = 1000.0


def resize(hu: Tensor, size: tuple[int, int]) -> Tensor:
    """Resizes by antialiased bicubic. Both sizes cover the same extent."""
    return interpolate(hu, size, mode="bicubic", antialias=True)


def reduce(hu: Tensor, scale: int) -> Tensor:
    return resize(hu, (hu.shape[-2] // scale, hu.shape[-1] // scale))


def enlarge(hu: Tensor, scale: int) -> Tensor:
    return resize(hu, (hu.shape[-2] * scale, hu.shape[-1] * scale))


def back_project(large: Tensor, small: Tensor, scale: int, inverses: Sequence[Tensor] = ()) -> Tensor:
    """Returns the image nearest to `large` that reduces to `small`.

    `inverses` are `round_trip_inverse` for the rows and the columns. An exported graph must be given them.
    """
    rows, columns = inverses or [_inverse_on(small.device, size, scale) for size in small.shape[-2:]]
    error = small - reduce(large, scale)
    with torch.autocast(small.device.type, enabled=False):
        return large + enlarge(rows @ error @ columns.T, scale)


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _inverse_on(device: torch.device, size: int, scale: int) -> Tensor:
    return torch.tensor(round_trip_inverse(size, scale), device=device)


def added_detail(network: Network, small: Tensor, scale: int) -> Tensor:
    """Returns what the network adds to an interpolation. It sees differences, which low precision keeps."""
    mean = local_mean(small, 3)
    detail = (small - mean) / DETAIL_HU
    channels = torch.cat([detail, (mean - FLOOR_HU) / LEVEL_HU], 1)
    return network(channels, enlarge(detail, scale)).float() * DETAIL_HU


def predict(network: Network, small: Tensor, scale: int) -> Tensor:
    """Back-projection supplies the interpolation that the detail is added to."""
    return back_project(added_detail(network, small, scale), small, scale)
