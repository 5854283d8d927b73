"""Reading an MR. It is held as a `Scan`, with its signal in `hu`."""

from dataclasses import replace

import numpy as np

from ctassist.errors import InputError
from ctassist.io.read import ScanLike, read_volume
from ctassist.scan import Scan

BELOW_ANY_MR, SOFT_TISSUE_HU = -100, 150


def read_mr(source: ScanLike, series: str | int | None = None) -> Scan:
    """Reads an MR from whatever `read_scan` takes, and checks its geometry.

    Raises:
        InputError: The input is a CT or not one MR, or its geometry is missing or contradicts itself.
    """
    mr = read_volume(source, series, "MR")
    if mr.resampled and mr.read_own_slices:
        # Resampling has put a CT's air round it.
        mr = replace(mr, hu=np.maximum(mr.hu, np.nanmin(mr.read_own_slices().hu)))
    require_mr(mr)
    return mr


def require_mr(mr: Scan) -> None:
    """Refuses a CT, which has air or fat far below zero, and soft tissue near it."""
    sample = mr.hu[::3, ::3, ::3]
    below = sample < BELOW_ANY_MR
    is_soft = ~below & (sample < SOFT_TISSUE_HU)
    if below.mean() > 0.02 and is_soft.sum() > 0.3 * (~below).sum():
        raise InputError("mr_is_ct")
