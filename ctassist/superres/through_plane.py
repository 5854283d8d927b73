"""The error-feedback network between slices, at one scale, as training and inference both run it.

A thick slice and its neighbours are the network's input channels, and the thin slices within it
its output channels. So a scan can be processed one slice at a time.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor
from torch.nn.functional import conv2d

from ctassist.superres.extremes import FLOOR_HU
from ctassist.superres.in_plane import DETAIL_HU, LEVEL_HU, Network, local_mean, resize
from ctassist.superres.paper_model import NEIGHBOURS

CHANNELS = 2 * NEIGHBOURS + 2
PROFILE_BLUR = 0.25
"""A slice's sensitivity is a box as wide as its spacing, blurred by a Gaussian of this share of that."""
REGION_PIXELS = 7


def slice_profile(thick_slices: int, scale: int, blur: float = PROFILE_BLUR) -> Tensor:
    """Returns the matrix that averages thin slices into thick ones."""
    offsets = (np.arange(thick_slices * scale) + 0.5) / scale - (np.arange(thick_slices)[:, None] + 0.5)
    weights = ndtr((offsets + 0.5) / blur) - ndtr((offsets - 0.5) / blur)
    weights[weights < 1e-6] = 0
    return torch.from_numpy(weights / weights.sum(1, keepdims=True)).float()


@lru_cache
@torch.inference_mode(False)
def interpolation(scale: int, device: torch.device | None = None) -> Tensor:
    """Returns (scale, context): the cubic interpolation whose slice profile gives back the thick slices."""
    count = 2 * NEIGHBOURS + 1
    cubic = resize(torch.eye(count)[None, None], (count * scale, count))[0, 0]
    whole = cubic @ torch.linalg.inv(slice_profile(count, scale) @ cubic)
    return whole[NEIGHBOURS * scale : (NEIGHBOURS + 1) * scale].to(device)


def _interpolate(steps: Tensor, matrix: Tensor) -> Tensor:
    with torch.autocast(steps.device.type, enabled=False):
        return conv2d(steps, matrix[..., None, None])


def added_detail(network: Network, thick: Tensor, matrix: Tensor) -> Tensor:
    """Returns what the network adds to the interpolation by `matrix`."""
    own = thick[:, NEIGHBOURS : NEIGHBOURS + 1]
    steps, mean = (thick - own) / DETAIL_HU, local_mean(own, 3)
    channels = [
        steps[:, :NEIGHBOURS],
        steps[:, NEIGHBOURS + 1 :],
        (own - mean) / DETAIL_HU,
        (mean - FLOOR_HU) / LEVEL_HU,
    ]
    return network(torch.cat(channels, 1), _interpolate(steps, matrix)).float() * DETAIL_HU


def thin_slices(thick: Tensor, added: Tensor, matrix: Tensor) -> Tensor:
    """Returns the interpolation by `matrix`, with the network's detail."""
    own = thick[:, NEIGHBOURS : NEIGHBOURS + 1]
    return own + _interpolate(thick - own, matrix) + without_region_mean(added)


def without_region_mean(change: Tensor) -> Tensor:
    """Lets a change move attenuation between thin slices, but not alter a region's mean."""
    return change - local_mean(change.mean(1, keepdim=True), REGION_PIXELS)


def predict(network: Network, thick: Tensor, scale: int) -> Tensor:
    """Maps (n, context, rows, columns) of HU to (n, scale, rows, columns)."""
    matrix = interpolation(scale, thick.device)
    return thin_slices(thick, added_detail(network, thick, matrix), matrix)
