"""The last steps of a slice, after the network. Tensors are (n, slices, rows, columns) of HU."""

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from ctassist.superres.running.extremes import FLOOR_HU, METAL_HU, PADDING_HU
from ctassist.superres.running.tiles import REGION_PIXELS
from ctassist.superres.with_torch.features import local_mean

MAX_SHIFT_HU = 3.0
SOFT_TISSUE_HU = 35.0
# Ramps: from lung to fat, and from what noise reaches to bone.
FAT_HU, BONE_HU = (-300.0, -150.0), (150.0, 300.0)


def floor(hu: Tensor) -> Tensor:
    """Returns the lowest value near each pixel, or that of air if it is lower."""
    return -max_pool2d(-hu, 5, 1, 2).clamp(min=-FLOOR_HU)


def without_shift(series: Tensor) -> Tensor:
    """Takes a small regional shift out of the series that a network adds. Edges, where it is large, keep the rest.

    A network that is taught to avoid dips brightens noisy tissue by about 1 HU.
    """
    level, others = series[:, :1], series[:, 1:]
    return torch.cat([level - local_mean(level, REGION_PIXELS).clamp(-MAX_SHIFT_HU, MAX_SHIFT_HU), others], 1)


def not_below_air(thin: Tensor, thick: Tensor) -> Tensor:
    raised = torch.maximum(thin, floor(thick.amin(1, keepdim=True)))
    # Raising only the dips would brighten noisy air.
    return thin + without_region_mean(raised - thin)


def without_dips_beside_bone(thin: Tensor, thick: Tensor) -> Tensor:
    """Keeps soft tissue beside bone from getting darker than any thick voxel near it.

    Sharpening a step of 1500 HU rings by over 100, and a network cancels that only to within some tens of HU.
    A brain window shows the rest as a dark line under the skull.
    """
    middle = thick.shape[1] // 2
    lowest = -max_pool2d(-thick[:, middle - 1 : middle + 2].amin(1, keepdim=True), 3, 1, 1)
    is_beside_bone = _ramp(lowest, *FAT_HU) * _ramp(max_pool2d(thick.amax(1, keepdim=True), 3, 1, 1), *BONE_HU)
    above = thin - lowest.clamp(max=SOFT_TISSUE_HU)
    dips, peaks = (-above).relu() * is_beside_bone, above.relu()
    # The bone gives up what the dips get, so that the thick voxel keeps its mean.
    share = dips.sum(1, keepdim=True) / (peaks.sum(1, keepdim=True) + 1)
    return thin + dips - peaks * share.clamp(max=1)


def _ramp(hu: Tensor, low: float, high: float) -> Tensor:
    return ((hu - low) / (high - low)).clamp(0, 1)


def without_region_mean(change: Tensor) -> Tensor:
    """Lets a change move attenuation between thin slices, but not alter a region's mean."""
    return change - local_mean(change.mean(1, keepdim=True), REGION_PIXELS)


def with_extremes(result: Tensor, divided: Tensor) -> Tensor:
    """Rounds to HU. Padding and metal are not predicted: each such voxel is only divided."""
    extreme = (divided <= PADDING_HU) | (divided > METAL_HU)
    return torch.where(extreme, divided, result.clamp(PADDING_HU + 1, METAL_HU)).round().to(torch.int16)
