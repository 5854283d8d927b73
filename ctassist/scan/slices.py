"""A CT as its own slices, each at its own position, read one at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ctassist.scan.grid import Box, Grid
from ctassist.scan.upscaling_mark import Upscaling

# Scanners round positions, often to 0.1 mm.
POSITION_TOLERANCE_MM = 0.11


@dataclass(frozen=True, eq=False)
class SliceLayout:
    """Where parallel slices lie, in RAS mm. They may be tilted or unevenly spaced."""

    size: tuple[int, ...]
    """Rows and columns."""
    positions_mm: np.ndarray
    """Each slice's first pixel, in order."""
    pixel_steps_mm: np.ndarray
    """The steps to the next row and to the next column."""
    thickness_mm: float

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.positions_mm), *self.size)

    @cached_property
    def normal(self) -> np.ndarray:
        """The unit vector across the slices, towards the last one."""
        normal = np.cross(self.pixel_steps_mm[1], self.pixel_steps_mm[0])
        if (self.positions_mm[-1] - self.positions_mm[0]) @ normal < 0:
            normal = -normal
        return normal / np.linalg.norm(normal)

    @property
    def heights_mm(self) -> np.ndarray:
        """Each slice's distance from the first, along the normal."""
        return (self.positions_mm - self.positions_mm[0]) @ self.normal

    @property
    def step_mm(self) -> np.ndarray:
        """The mean step to the next slice."""
        steps = np.diff(self.positions_mm, axis=0)
        return steps.mean(0) if len(steps) else self.normal * self.thickness_mm

    @property
    def grid(self) -> Grid:
        """The grid of the slices, if they are regular."""
        step_mm = self.normal * (self.step_mm @ self.normal)
        return Grid(self.shape, self.positions_mm[0], np.vstack([step_mm, self.pixel_steps_mm]))

    @property
    def is_even(self) -> bool:
        """Whether the slices are evenly spaced."""
        return self._follows(self.step_mm)

    @property
    def is_regular(self) -> bool:
        """Whether the slices are evenly spaced and not tilted."""
        return self._follows(self.grid.steps_mm[0])

    def _follows(self, step_mm: np.ndarray) -> bool:
        expected = self.positions_mm[0] + np.outer(np.arange(len(self.positions_mm)), step_mm)
        return bool(np.abs(expected - self.positions_mm).max() <= POSITION_TOLERANCE_MM)


@dataclass(frozen=True, eq=False)
class Slices(SliceLayout):
    """A CT whose slices are read on demand."""

    read: Callable[[int], np.ndarray] = field(repr=False)
    """Returns the HU of the slice with this index."""
    files: tuple[Path, ...] = field(default=(), repr=False)
    """Each slice's DICOM file, if it has one."""
    frames: tuple[int, ...] = field(default=(), repr=False)
    """With `files`: its number within a multi-frame file, else 0."""
    upscaling: Upscaling | None = None
    series_uid: str = ""
    """With `files`: their Series Instance UID."""
    compressed: bool = False
    """Reading a slice means decoding it, which is worth several threads."""

    @classmethod
    def of(cls, hu: np.ndarray, grid: Grid, upscaling: Upscaling | None = None) -> "Slices":
        """Splits a volume in memory along its first axis."""
        return cls(
            size=hu.shape[1:],
            positions_mm=grid.origin_mm + np.outer(np.arange(len(hu)), grid.steps_mm[0]),
            pixel_steps_mm=grid.steps_mm[1:],
            thickness_mm=float(grid.spacing_mm[0]),
            read=hu.__getitem__,
            upscaling=upscaling,
        )

    def crop(self, box: Box) -> "Slices":
        return replace(
            self,
            size=tuple(part.stop - part.start for part in box[1:]),
            positions_mm=self.positions_mm[box[0]] + np.array([box[1].start, box[2].start]) @ self.pixel_steps_mm,
            read=lambda k: self.read(box[0].start + k)[box[1:]],
            files=self.files[box[0]],
            frames=self.frames[box[0]],
        )
