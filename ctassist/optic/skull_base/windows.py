"""What the networks of the skull base are shown. Training and contouring share this."""

from dataclasses import dataclass, replace

import numpy as np

from ctassist.optic.contouring.inputs import HU_RANGE, Field
from ctassist.optic.skull_base.frame import EAR_MM, Frame
from ctassist.optic.structures import LEFT_COCHLEA, Structure
from ctassist.scan import Grid

BRAIN_HU = (-40.0, 120.0)
"""Holds the brain on a scanner that is far off its calibration."""
BRAIN_CONTRAST_HU = 40.0
BONE_HU = (-1000.0, 2500.0)
# A child is born with an adult's cochlea, so its window shrinks only with a head that is smaller than any adult's.
SMALL_ADULT = 0.9


@dataclass(frozen=True)
class SkullBaseWindow:
    """A box that turns and shrinks with the head."""

    shape: tuple[int, int, int]
    voxel_mm: tuple[float, float, float]
    centre: tuple[float, float, float]
    """A place in the head's frame."""

    def grid(self, frame: Frame) -> Grid:
        steps_mm = frame.size * frame.axes * np.array(self.voxel_mm)[:, None]
        return Grid(
            self.shape, frame.to_ras(np.array(self.centre)) - (np.array(self.shape) - 1) / 2 @ steps_mm, steps_mm
        )


FINDER = SkullBaseWindow((24, 32, 32), (6.0, 5.0, 5.0), (-10.0, 0.0, 0.0))
FINDER_REACH_MM = 60.0
"""The finder names the place of each cell that is this near to its window's centre in the head."""
STEM = SkullBaseWindow((48, 40, 40), (2.0, 1.6, 1.6), (-3.0, 11.0, 0.0))
EAR = SkullBaseWindow((16, 32, 32), (1.25, 1.0, 1.0), (0.0, 0.0, 0.0))


def mirrored(frame: Frame) -> Frame:
    return replace(frame, axes=frame.axes * [[1], [1], [-1]])


def ear_frame(frame: Frame, cochlea: Structure) -> Frame:
    """Returns a frame round the usual place of a cochlea. Its last axis leads outwards, so both ears look alike."""
    side = frame if cochlea is LEFT_COCHLEA else mirrored(frame)
    return Frame(side.to_ras(np.array([0, 0, EAR_MM])), side.axes, min(frame.size / SMALL_ADULT, 1))


def finder_cells(window: Grid) -> Grid:
    """Returns the cells for which the finder answers."""
    return Grid(tuple(n // 2 for n in window.shape), window.to_ras(np.full(3, 0.5)), 2 * window.steps_mm)


def finder_field(overview: Field) -> Field:
    """Averages an overview's pixels two by two, which gives the finder's."""
    values, grid = overview.values, overview.grid
    values = np.pad(values, [(0, 0), *((0, n % 2) for n in values.shape[1:])], "edge")
    values = (values[:, ::2, ::2] + values[:, 1::2, ::2] + values[:, ::2, 1::2] + values[:, 1::2, 1::2]) / 4
    return Field(values, Grid(values.shape, grid.to_ras(np.array([0, 0.5, 0.5])), grid.steps_mm * [[1], [2], [2]]))


def in_scan(window: Grid, scan: Grid) -> np.ndarray:
    """Tells for each voxel of a window whether the scan holds it."""
    corner, steps = scan.to_index(window.origin_mm), window.steps_mm @ np.linalg.inv(scan.steps_mm)
    planes, rows, columns = np.ogrid[window.box]
    held = np.ones(window.shape, bool)
    for axis, length in enumerate(scan.shape):
        index = corner[axis] + planes * steps[0, axis] + rows * steps[1, axis] + columns * steps[2, axis]
        held &= (index >= -0.5) & (index <= length - 0.5)
    return held


def finder_channels(values: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Takes an overview's values. Like the other networks, the finder is told where the scan ends."""
    return np.stack([values * held, held], dtype=np.float32)


def soft_tissue(hu: np.ndarray) -> np.ndarray:
    """Clips HU before they are interpolated, so that a scan which was stored clipped gives the same brainstem."""
    return hu.clip(*HU_RANGE)


def stem_channels(hu: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Shows the contrast against the window's own brain, so that neither calibration nor contrast agent moves it."""
    brain = hu[held & (hu > BRAIN_HU[0]) & (hu < BRAIN_HU[1])][::5]
    contrast = hu - (np.median(brain) if brain.size else np.mean(BRAIN_HU))
    return np.stack([2 * contrast / (np.abs(contrast) + BRAIN_CONTRAST_HU) * held, held], dtype=np.float32)


def ear_channels(hu: np.ndarray, held: np.ndarray) -> np.ndarray:
    return np.stack([(hu.clip(*BONE_HU) - 500) / 700 * held, held], dtype=np.float32)
