"""The networks' configurations, as earlier releases stored them in weights. Their hashes name shipped graphs."""

from typing import Any

NEIGHBOURS = 2
"""Between slices, the paper's network sees this many on either side."""

UNFACTORISED_X2: dict[str, Any] = {
    "scale": 2,
    "in_channels": 2,
    "out_channels": 1,
    "small_width": 32,
    "large_width": 8,
    "blocks": 2,
    "iterations": 1,
    "fusion_kernel": 1,
    "up_margin": 0,
    "error_fusion": True,
    "error_reconstruction": True,
}
"""Of 0.2.0."""

_BETWEEN_SLICES = UNFACTORISED_X2 | {"scale": 1, "in_channels": 2 * NEIGHBOURS + 2, "large_width": 32}
THROUGH_PLANE = [
    _BETWEEN_SLICES | {"out_channels": 2},
    _BETWEEN_SLICES | {"out_channels": 4},
    _BETWEEN_SLICES | {"out_channels": 2, "inner_width": 16},
    _BETWEEN_SLICES | {"out_channels": 4, "inner_width": 16},
]
"""Two of 0.2.0, and two of 0.3.0, which factorised them."""

SLICE_UNET = {
    "in_channels": 10,
    "out_channels": 6,
    "widths": [32, 48, 64],
    "blocks_down": [1, 1, 1],
    "blocks_up": [2, 1, 1],
}
"""Of 0.3.0."""
