"""Finer pixels on native scans, as training and inference both make them.

The network adds detail to a Lanczos interpolation of twice the size. Any other size is interpolated from that, since a
scanner's kernel leaves nothing finer to recover.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from ctassist.superres.running.stages import PIXEL_SCALE
from ctassist.superres.with_torch.features import added_hu, local_mean

CHANNELS = 4


def added_detail(network: nn.Module, small: Tensor) -> Tensor:
    """Maps (n, 1, rows, columns) of HU to what is added at twice the size."""
    mean = local_mean(small, 3)
    differences = torch.cat([small - mean, mean - local_mean(mean, 3)], 1)
    return pixel_shuffle(added_hu(network, differences, mean, torch.ones_like(small[:, :, 0, 0])), PIXEL_SCALE)
