"""The part of a scan round the skull base, and how much of the head it shows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ctassist.optic.contouring.inputs import Field, as_trained
from ctassist.optic.contouring.voxels import box_of, start_of
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.windows import in_scan
from ctassist.scan import Box, Grid, Mask, Scan
from ctassist.scan.grid import Reorientation

REGION_MM = ((-53, 47), (-24, 45), (-60, 60))
"""Holds every window, in the head's frame."""
SMALL_HEAD = 0.85
PADDING_HU = -950.0


@dataclass(frozen=True, eq=False)
class SkullBaseRegion:
    hu: np.ndarray
    grid: Grid
    start: tuple[int, ...]
    """The scan's array index of `hu[0, 0, 0]`."""
    frame: Frame

    @classmethod
    def around(cls, scan: Scan, frame: Frame) -> "SkullBaseRegion":
        box = region_box(scan.grid, frame)
        return cls(scan.hu[box], scan.grid.crop(box), start_of(box), frame)

    @property
    def head_size(self) -> float:
        """Against an adult's. It is 1 for any head within the adults' range."""
        return self.frame.size if self.frame.size < SMALL_HEAD else 1.0

    @cached_property
    def image(self) -> Field:
        """HU, as sharp as the training scans'. A small head is blurred less, since the windows magnify it."""
        turn = Reorientation.towards(self.grid)
        image = as_trained(turn.array(self.hu), _scaled(turn.grid(self.grid), 1 / self.head_size))
        return Field(image.values, _scaled(image.grid, self.head_size))

    @cached_property
    def _padding(self) -> Field:
        """1 in air that reaches the top or the bottom. A tilted scan's corners are filled so, and are no anatomy."""
        air = self.image.values < PADDING_HU
        padding = np.logical_and.accumulate(air) | np.logical_and.accumulate(air[::-1])[::-1]
        return Field(padding.astype(np.float32), self.image.grid)

    def held_in(self, window: Grid) -> np.ndarray:
        """Tells for each voxel of a window whether it was scanned."""
        held = in_scan(window, self.grid)
        return held & (self._padding.on(window) < 0.2) if self._padding.values.any() else held

    def holds(self, points_mm: np.ndarray) -> np.ndarray:
        """Tells for each point (n, 3) whether it was scanned."""
        indices = self.grid.to_index(points_mm)
        is_inside = ((indices >= -0.5) & (indices <= np.array(self.grid.shape) - 0.5)).all(1)
        return is_inside & (self._padding.at(points_mm) < 0.5)

    def ends_near(self, mask: Mask, reach_mm: float) -> bool:
        """Tells whether the scan ends within a voxel of a mask's tips, or within `reach_mm`."""
        voxels, beyond = mask.indices, []
        for along, step in zip(voxels.T, np.diag(np.maximum(reach_mm / self.grid.spacing_mm, 1)), strict=True):
            beyond += [voxels[along == along.min()] - step, voxels[along == along.max()] + step]
        # The region ends near an organ only where the scan does.
        return not self.holds(self.grid.to_ras(np.concatenate(beyond))).all()


def region_box(grid: Grid, frame: Frame) -> Box:
    return within(box_of(frame.to_ras(np.array(list(product(*REGION_MM)))), grid, 0), grid)


def within(box: Box, grid: Grid) -> Box:
    """Returns the part of a box that lies in the grid, or else the nearest voxels."""
    starts = np.clip(start_of(box), 0, np.array(grid.shape) - 1)
    stops = np.clip([part.stop for part in box], starts + 1, grid.shape)
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _scaled(grid: Grid, factor: float) -> Grid:
    return Grid(grid.shape, grid.origin_mm * factor, grid.steps_mm * factor)
