"""Dividing a slice into the tiles that the network runs on."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

# The network's inputs are local means and bicubic interpolations, which look this many pixels further.
INPUT_REACH = 1

Box = tuple[slice, slice]


def reach(config: dict[str, Any]) -> int:
    """Returns how far from an output pixel the input pixels that it depends on can lie."""
    fusion = config["fusion_kernel"] // 2
    per_block = 2 + 2 * fusion + math.ceil((config["up_margin"] + 2 * fusion + 1) / config["scale"])
    network = 2 + config["iterations"] * (config["blocks"] * per_block + fusion) + 1 + config["up_margin"]
    return network + INPUT_REACH


def tiles(shape: tuple[int, ...], size: int) -> list[Box]:
    """Covers a slice with equal tiles of at most `size` pixels a side."""
    return [(rows, columns) for rows in _spans(0, shape[0], size) for columns in _spans(0, shape[1], size)]


def _spans(start: int, stop: int, size: int) -> list[slice]:
    ends = np.linspace(start, stop, math.ceil((stop - start) / size) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(ends)]
