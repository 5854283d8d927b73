"""From the network's probabilities and the user's corrections to a mask. It needs no torch, so it is instant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ctassist.errors import ClickError
from ctassist.scan.grid import Grid, Point
from ctassist.scan.mask import Mask

MAX_INCLUDE_MM = 25.0
# Below this the network's probabilities no longer rank voxels in any useful order.
FAINTEST = 1e-4


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """How likely each voxel in and round a lesion is to belong to it."""

    values: np.ndarray
    start: tuple[int, ...]

    @cached_property
    def mask(self) -> Mask:
        return Mask.of(self.values > 0.5, self.start)

    def loosened(self, looseness: float) -> Mask:
        """Takes the likeliest voxels, 2 ** looseness times as many. Each mask holds all tighter ones."""
        if not looseness or not self.mask.count:
            return self.mask
        ranked = np.sort(self.values, None)[::-1]
        wanted = min(max(round(self.mask.count * 2**looseness), 1), len(ranked))
        inside = self.values >= max(ranked[wanted - 1], FAINTEST)
        return Mask.of(ndimage.binary_propagation(inside & (self.values > 0.5), mask=inside), self.start)


@dataclass(frozen=True)
class Click:
    """A voxel that the user included or excluded."""

    voxel: tuple[int, ...]
    include: bool


@dataclass(frozen=True)
class Loosening:
    """A position of the slider: -1 halves the volume, and 1 doubles it."""

    looseness: float

    def __post_init__(self) -> None:
        if not -1 <= self.looseness <= 1:
            raise ClickError("bad_looseness")


@dataclass(frozen=True)
class Painting:
    """What was changed by hand."""

    added: Mask
    removed: Mask


Step = Click | Loosening | Painting
Correction = Callable[[list[Step]], list[Step]]
"""Turns the steps so far into the steps after it."""


def adding(step: Step) -> Correction:
    """Makes the correction that adds a step. One drag of the slider is one step to undo."""

    def add(steps: list[Step]) -> list[Step]:
        if steps and isinstance(steps[-1], Loosening) and isinstance(step, Loosening):
            return [*steps[:-1], step]
        return [*steps, step]

    return add


def undoing(steps: list[Step]) -> list[Step]:
    """Takes back the last step."""
    return steps[:-1]


def clicks_of(steps: Sequence[Step]) -> tuple[Click, ...]:
    """Lists the clicks. Of several on one voxel, the last counts."""
    return tuple({step.voxel: step for step in steps if isinstance(step, Click)}.values())


def looseness_of(steps: Sequence[Step]) -> float:
    """Gives the slider's last position."""
    for step in reversed(steps):
        if isinstance(step, Loosening):
            return step.looseness
    return 0.0


def corrected(
    likelihood: ProbabilityMap,
    steps: Sequence[Step],
    grid: Grid,
    others: Sequence[Mask] = (),
    diameter: tuple[Point, Point] | None = None,
) -> Mask:
    """Makes the mask from the network's probabilities and the user's steps.

    A voxel that the user included or excluded stays so until the user says otherwise, and so do the ends of a drawn
    `diameter`. `others` are the masks of neighbouring nodules, which are left out.
    """
    mask = likelihood.loosened(looseness_of(steps))
    if diameter:
        mask |= _along(diameter, likelihood.mask, grid)
    for other in others:
        mask -= other
    for step in steps:
        if isinstance(step, Painting):
            mask = (mask | step.added) - step.removed
        elif isinstance(step, Click) and step.include:
            _require_near(step, mask | likelihood.mask, grid)
            mask |= Mask.at(np.array([step.voxel]))
        elif isinstance(step, Click):
            mask -= Mask.at(np.array([step.voxel]))
    if not mask.count:
        raise ClickError("nothing_left")
    return mask


def _along(diameter: tuple[Point, Point], lesion: Mask, grid: Grid) -> Mask:
    """Takes the diameter's two ends, and as much of the line between them as lies in the lesion."""
    start, end = np.array(diameter)
    points = np.linspace(start, end, 2 * int(np.abs(end - start).max()) + 3)
    voxels = np.rint(points).astype(int).clip(0, np.subtract(grid.shape, 1))
    line = Mask.at(voxels)
    return Mask.of(line.voxels & lesion.within(line.box), line.start) | Mask.at(voxels[[0, -1]])


def _require_near(click: Click, mask: Mask, grid: Grid) -> None:
    away_mm = np.linalg.norm((mask.indices - click.voxel) * grid.spacing_mm, axis=1)
    if away_mm.min(initial=np.inf) > MAX_INCLUDE_MM:
        raise ClickError("correction_too_far", limit=f"{MAX_INCLUDE_MM:g}")
