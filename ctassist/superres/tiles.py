"""Dividing a slice into the tiles that the network runs on. The air round the patient is only interpolated."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

# The network's inputs are local means, which look this many pixels further.
INPUT_REACH = 1
# Low enough to count a couch's foam and a blanket as part of the patient.
AIR_HU = -950
SMOOTHING_PIXELS = 5
MARGIN_PIXELS = 4
MIN_HALF_PIXELS = 48

Box = tuple[slice, slice]


def reach(config: dict[str, Any]) -> int:
    """Returns how far from an output pixel the input pixels that it depends on can lie."""
    fusion = config["fusion_kernel"] // 2
    per_block = 2 + 2 * fusion + math.ceil((config["up_margin"] + 2 * fusion + 1) / config["scale"])
    network = 2 + config["iterations"] * (config["blocks"] * per_block + fusion) + 1 + config["up_margin"]
    return network + INPUT_REACH


def tiles(context: np.ndarray, size: int) -> list[Box]:
    """Covers the patient in (slices, rows, columns) of HU with tiles of at most `size` pixels a side.

    Each band of rows runs from its first to its last place that is not air, so lungs and bowel are covered.
    """
    occupied = ndimage.uniform_filter(context.max(0), SMOOTHING_PIXELS) > AIR_HU
    found = []
    for rows in _spans(*_extent(occupied.any(1)), size):
        found += [(rows, columns) for columns in _spans(*_extent(occupied[rows].any(0)), size)]
    if len(found) == 1:
        # A second core needs a tile of its own.
        ((rows, columns),) = found
        half = max(math.ceil((rows.stop - rows.start) / 2), MIN_HALF_PIXELS)
        return [(part, columns) for part in _spans(rows.start, rows.stop, half)]
    return found


def _extent(occupied: np.ndarray) -> tuple[int, int]:
    places = np.flatnonzero(occupied)
    if not len(places):
        return 0, 0
    return max(places[0] - MARGIN_PIXELS, 0), min(places[-1] + 1 + MARGIN_PIXELS, len(occupied))


def _spans(start: int, stop: int, size: int) -> list[slice]:
    ends = np.linspace(start, stop, math.ceil((stop - start) / size) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(ends)]
