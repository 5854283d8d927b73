"""Runs the networks of the brainstem and the cochlea, and averages their views."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.voxels import largest_piece
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.model import SkullBaseNetwork
from ctassist.optic.skull_base.region import SkullBaseRegion
from ctassist.optic.skull_base.windows import EAR, STEM, ear_channels, soft_tissue, stem_channels
from ctassist.scan.grid import Box, Grid

# Shifts in planes, rows and columns. Whole steps let the views be averaged without interpolation.
STEM_VIEWS = ((0, 0, 0), (1, 1, 1))
EAR_VIEWS = ((0, 0, 0), (1, 1, 1), (0, 3, 2), (1, 2, 3))
# Up, back and outwards from a cochlea's usual place. The others are looked at only if it is not at the first.
EAR_SEARCH_MM = ((0, 0, 0), (6, 0, 0), (-6, 0, 0), (0, 0, 7), (0, 0, -7))
MIN_COCHLEA_MM3 = 12.0


@dataclass(frozen=True, eq=False)
class Seen:
    """An organ's probability in a window."""

    probability: Field
    """0 beyond the scan."""
    hu: np.ndarray
    held: np.ndarray
    """The window's voxels that the scan holds."""

    @cached_property
    def points_mm(self) -> np.ndarray:
        """The voxels of its largest likely piece."""
        return self.probability.grid.to_ras(np.argwhere(largest_piece(self.probability.values > 0.5)))

    @property
    def volume_mm3(self) -> float:
        return len(self.points_mm) * self.probability.grid.voxel_mm3


def see_brainstem(network: SkullBaseNetwork, region: SkullBaseRegion) -> Seen:
    """Averages a view and a mirrored one."""
    grid, boxes = _views(STEM.grid(region.frame), STEM_VIEWS)
    held = region.held_in(grid)
    hu = Field(soft_tissue(region.image.values), region.image.grid).on(grid)
    channels = stem_channels(hu, held)
    plain, mirrored = network([_cut(channels, boxes[0]), _cut(channels, boxes[1])[..., ::-1]])
    return Seen(_averaged([plain, mirrored[..., ::-1]], boxes, grid, held), hu, held)


def see_cochlea(network: SkullBaseNetwork, region: SkullBaseRegion, ear: Frame) -> Seen:
    """Looks for the cochlea round its usual place, then draws it in the middle of the window."""
    for place in EAR_SEARCH_MM:
        first = _see_ear(network, region, replace(ear, origin_mm=ear.to_ras(np.array(place))), EAR_VIEWS[:1])
        if shows_cochlea(first, ear):
            ear = replace(ear, origin_mm=first.points_mm.mean(0))
            break
    return _see_ear(network, region, ear, EAR_VIEWS)


def shows_cochlea(seen: Seen, ear: Frame) -> bool:
    return seen.volume_mm3 >= MIN_COCHLEA_MM3 * ear.size**3


def _see_ear(
    network: SkullBaseNetwork, region: SkullBaseRegion, ear: Frame, views: tuple[tuple[int, int, int], ...]
) -> Seen:
    grid, boxes = _views(EAR.grid(ear), views)
    hu, held = region.image.on(grid), region.held_in(grid)
    channels = ear_channels(hu, held)
    answers = list(network([_cut(channels, box) for box in boxes]))
    return Seen(_averaged(answers, boxes, grid, held), hu, held)


def _views(window: Grid, shifts: tuple[tuple[int, int, int], ...]) -> tuple[Grid, list[Box]]:
    """Returns a grid round the window that holds all views, and the box of each."""
    most = np.max(shifts, 0)
    grid = Grid(tuple((most + window.shape).tolist()), window.to_ras(-most / 2), window.steps_mm)
    return grid, [tuple(map(slice, shift, np.add(shift, window.shape))) for shift in shifts]


def _cut(channels: np.ndarray, box: Box) -> np.ndarray:
    return channels[(slice(None), *box)]


def _averaged(answers: list[np.ndarray], boxes: list[Box], grid: Grid, held: np.ndarray) -> Field:
    total, count = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.float32)
    for box, answer in zip(boxes, answers, strict=True):
        total[box] += answer
        count[box] += 1
    return Field(total * held / np.maximum(count, 1), grid)
