"""Upscaling between slices, as training and inference both do it.

A thick slice and its neighbours are the network's input channels, and the thin slices within it
its output channels. So a scan can be processed one slice at a time.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from ctassist.superres.in_plane import DETAIL_HU, FLOOR_HU, LEVEL_HU, Network, local_mean, resize
from ctassist.superres.mode import NEIGHBOURS

CHANNELS = 2 * NEIGHBOURS + 2
PROFILE_BLUR = 0.25
"""A slice's sensitivity is a box as wide as its spacing, blurred by a Gaussian of this share of that."""
REGION_PIXELS = 7


def slice_profile(thick_slices: int, scale: int, blur: float = PROFILE_BLUR) -> Tensor:
    """The matrix that averages thin slices into thick ones."""
    offsets = (np.arange(thick_slices * scale) + 0.5) / scale - (np.arange(thick_slices)[:, None] + 0.5)
    weights = ndtr((offsets + 0.5) / blur) - ndtr((offsets - 0.5) / blur)
    weights[weights < 1e-6] = 0
    return torch.from_numpy(weights / weights.sum(1, keepdims=True)).float()


@lru_cache
@torch.inference_mode(False)
def _interpolation(scale: int) -> Tensor:
    """(scale, context): the cubic interpolation whose slice profile gives back the thick slices."""
    count = 2 * NEIGHBOURS + 1
    cubic = resize(torch.eye(count)[None, None], (count * scale, count))[0, 0]
    return (cubic @ torch.linalg.inv(slice_profile(count, scale) @ cubic))[NEIGHBOURS * scale :][:scale]


def predict(network: Network, thick: Tensor, scale: int) -> Tensor:
    """Maps (n, context, rows, columns) of HU to (n, scale, rows, columns)."""
    own = thick[:, NEIGHBOURS : NEIGHBOURS + 1]
    steps, mean = (thick - own) / DETAIL_HU, local_mean(own, 3)
    with torch.autocast(thick.device.type, enabled=False):
        interpolated = torch.einsum("sc,ncyx->nsyx", _interpolation(scale).to(thick.device), steps)
    channels = [
        steps[:, :NEIGHBOURS],
        steps[:, NEIGHBOURS + 1 :],
        (own - mean) / DETAIL_HU,
        (mean - FLOOR_HU) / LEVEL_HU,
    ]
    added = network(torch.cat(channels, 1), interpolated).float()
    # The network may move attenuation between thin slices, but not change a region's mean.
    added = added - local_mean(added.mean(1, keepdim=True), REGION_PIXELS)
    return own + (interpolated + added) * DETAIL_HU
