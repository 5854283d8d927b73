"""Dividing a slice into the tiles that the network runs on. The air round the patient is only interpolated."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

# The network's inputs are local means, which look this many pixels further.
INPUT_REACH = 1
# The side of a region whose mean is kept.
REGION_PIXELS = 7
# Low enough to count a couch's foam and a blanket as part of the patient.
AIR_HU = -950
SMOOTHING_PIXELS = 5
MARGIN_PIXELS = 4
MIN_HALF_PIXELS = 48
# The lean network's smallest features are this many times smaller than its input.
STRIDE = 4

Box = tuple[slice, slice]


def reach(config: dict[str, Any]) -> int:
    """Returns how far from an output pixel the error-feedback network looks, in input pixels."""
    fusion = config["fusion_kernel"] // 2
    per_block = 2 + 2 * fusion + math.ceil((config["up_margin"] + 2 * fusion + 1) / config["scale"])
    network = 2 + config["iterations"] * (config["blocks"] * per_block + fusion) + 1 + config["up_margin"]
    return network + INPUT_REACH


def lean_reach(config: dict[str, Any]) -> int:
    """As `reach`, for the lean network with the local means that it is shown."""
    pixels = 2
    for iterations in reversed(config["iterations"]):
        pixels = (iterations if config["global_feedback"] else 1) * (2 * pixels + 2)
    return 1 + pixels + 2 * INPUT_REACH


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


def tiled_detail(
    run: Callable[[list[np.ndarray]], list[np.ndarray]],
    context: np.ndarray,
    size: int,
    reach: int,
    shape: Sequence[int],
) -> np.ndarray:
    """Returns a network's output of `shape`. Tiles overlap by its whole `reach`, so they leave no seam.

    `run` maps tiles (1, slices, rows, columns) to their outputs. They start at multiples of `STRIDE`.
    """
    added, scale = np.zeros(shape, np.float32), shape[1] // context.shape[1]
    boxes = tiles(context, size)
    seen = [[_widened(span, reach) for span in box] for box in boxes]
    details = run([context[None, :, y, x] for y, x in seen])
    for (y, x), (seen_y, seen_x), detail in zip(boxes, seen, details, strict=True):
        kept = detail[0, :, _enlarged(y, scale, seen_y.start), _enlarged(x, scale, seen_x.start)]
        added[:, _enlarged(y, scale), _enlarged(x, scale)] = kept
    return added


def _widened(span: slice, reach: int) -> slice:
    return slice(max(span.start - reach, 0) // STRIDE * STRIDE, math.ceil((span.stop + reach) / STRIDE) * STRIDE)


def _enlarged(span: slice, scale: int, origin: int = 0) -> slice:
    return slice((span.start - origin) * scale, (span.stop - origin) * scale)


def _extent(occupied: np.ndarray) -> tuple[int, int]:
    places = np.flatnonzero(occupied)
    if not len(places):
        return 0, 0
    return max(places[0] - MARGIN_PIXELS, 0), min(places[-1] + 1 + MARGIN_PIXELS, len(occupied))


def _spans(start: int, stop: int, size: int) -> list[slice]:
    ends = np.linspace(start, stop, math.ceil((stop - start) / size) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(ends)]
