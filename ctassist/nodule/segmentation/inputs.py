"""What the nodule network is shown. Training and inference share this."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

# Most training crops are clipped at 300 HU, so the network has never seen anything denser.
HU_RANGE = (-1000, 300)
CONTEXT_MM = (-5.0, -2.5, -1.25, 0.0, 1.25, 2.5, 5.0)
WINDOW_SIZES = (32, 48)
CLICK_SIGMA_MM = 2.5
CORRECTION_REACH_MM = 3.0
LINE_WIDTH_MM = 1.5

# The channels that follow the context slices. New ones go at the end, where earlier weights are padded with zeros.
(
    CLICKED_SLICE,
    HALFWAY_SLICE,
    CLICK_BLOB,
    IN_PLANE_DISTANCE,
    SLICE_DISTANCE,
    SLICE_SPACING,
    PIXEL_SPACING,
    INCLUDE_PEAKS,
    EXCLUDE_PEAKS,
    ZOOM,
    DIAMETER_BALL,
    DIAMETER_LINE,
    CHANNELS,
) = range(len(CONTEXT_MM), len(CONTEXT_MM) + 13)


def _no_points() -> np.ndarray:
    return np.empty((0, 3))


@dataclass(frozen=True, eq=False)
class Prompt:
    """What the user pointed at. Points are rows of fractional array indices."""

    click: np.ndarray
    include: np.ndarray = field(default_factory=_no_points)
    exclude: np.ndarray = field(default_factory=_no_points)
    diameter: np.ndarray = field(default_factory=_no_points)
    """The two ends of the lesion's longest diameter, or no point."""

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Prompt":
        """The same prompt in another array. `move` maps points (n, 3)."""
        others = (move(points) if len(points) else points for points in (self.include, self.exclude, self.diameter))
        return Prompt(move(self.click[None])[0], *others)


def normalise(hu: np.ndarray) -> np.ndarray:
    """Maps HU to -1..1."""
    low, high = HU_RANGE
    return (np.clip(hu, low, high).astype(np.float32) - low) * (2 / (high - low)) - 1


def network_input(
    window: np.ndarray, spacing_mm: np.ndarray, zoom: float, prompt: Prompt, slices: np.ndarray
) -> np.ndarray:
    """Returns the channels (len(slices), CHANNELS, y, x) for some slices of a normalised window.

    A lesion is shown as if it were `zoom` times smaller, and `spacing_mm` is the window's at that apparent size.
    """
    slice_mm, pixel_mm = float(spacing_mm[0]), float(spacing_mm[1:].mean())
    channels = np.zeros((len(slices), CHANNELS, *window.shape[1:]), np.float32)
    context = slices[:, None] + np.array(CONTEXT_MM) / slice_mm
    heights = np.column_stack([context, np.full(len(slices), prompt.click[0]), (slices + prompt.click[0]) / 2])
    channels[:, : HALFWAY_SLICE + 1] = _sections(window, heights)

    y, x = np.meshgrid(*(np.arange(size, dtype=np.float32) for size in window.shape[1:]), indexing="ij")

    def offsets_mm(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a point: along the slices' axis, and the distance within a slice."""
        along = ((slices - point[0]) * slice_mm).astype(np.float32)[:, None, None]
        return along, np.hypot(y - float(point[1]), x - float(point[2])) * pixel_mm

    along_mm, across_mm = offsets_mm(prompt.click)
    channels[:, CLICK_BLOB] = 2 * _bell(across_mm, CLICK_SIGMA_MM) * _bell(along_mm, CLICK_SIGMA_MM)
    channels[:, IN_PLANE_DISTANCE] = across_mm / 10
    channels[:, SLICE_DISTANCE] = np.tanh(along_mm / 12) * 2
    channels[:, SLICE_SPACING] = min(slice_mm, 5.0) / 2 - 1
    channels[:, PIXEL_SPACING] = (pixel_mm - 0.7) * 4
    channels[:, ZOOM] = np.log2(zoom)
    for channel, points in ((INCLUDE_PEAKS, prompt.include), (EXCLUDE_PEAKS, prompt.exclude)):
        for point in points:
            peak = 4 * np.exp(-np.hypot(*offsets_mm(point)) / CORRECTION_REACH_MM)
            channels[:, channel] = np.maximum(channels[:, channel], peak)
    if len(prompt.diameter):
        start, end = prompt.diameter
        radius_mm = np.linalg.norm((end - start) * (slice_mm, pixel_mm, pixel_mm)) / 2
        inside_mm = radius_mm - np.hypot(*offsets_mm((start + end) / 2))
        channels[:, DIAMETER_BALL] = 2 * np.tanh(inside_mm / 2)
        channels[:, DIAMETER_LINE] = 2 * _bell(_distance_to_line(y, x, start[1:], end[1:]) * pixel_mm, LINE_WIDTH_MM)
    return channels


def _sections(window: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The window at fractional slice indices."""
    heights = heights.clip(0, len(window) - 1)
    below = heights.astype(int)
    share = (heights - below).astype(np.float32)[..., None, None]
    return window[below] * (1 - share) + window[np.minimum(below + 1, len(window) - 1)] * share


def _bell(distance: np.ndarray, sigma: float) -> np.ndarray:
    # The limit keeps out denormal numbers, which are slow.
    return np.exp(-np.minimum((distance / sigma) ** 2 / 2, 20))


def _distance_to_line(y: np.ndarray, x: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    rows, columns = end - start
    share = (((y - start[0]) * rows + (x - start[1]) * columns) / (rows**2 + columns**2 + 1e-6)).clip(0, 1)
    return np.hypot(y - start[0] - share * rows, x - start[1] - share * columns)
