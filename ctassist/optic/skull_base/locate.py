"""Finding the skull base in a scan of any length.

The finder tells for each 10 mm cell where in a head it would lie. In a head these answers fit one frame, also if the
scan holds only a part of it. Elsewhere there are none, or they contradict each other.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.model import FINDER_JOB, SkullBaseNetwork, load_network
from ctassist.optic.skull_base.windows import (
    FINDER,
    FINDER_REACH_MM,
    finder_cells,
    finder_channels,
    finder_field,
    in_scan,
    mirrored,
)
from ctassist.scan.grid import PATIENT_AXES

SEARCH_STEP_MM = 54.0
CANDIDATES = 2
REFINEMENTS = 3
AIR = -0.99
MIN_CELLS = 12
AGREEING_MM = 8.0
MIN_SUPPORT = 0.5
MAX_TURN_DEGREES = 70.0


@dataclass(frozen=True, eq=False)
class Sighting:
    frame: Frame
    cells: float
    """How many cells agree with the frame."""
    support: float
    """Their share of those in the scan that should."""

    @property
    def is_credible(self) -> bool:
        is_upright = self.frame.axes[0] @ PATIENT_AXES[0] > np.cos(np.radians(MAX_TURN_DEGREES))
        return bool(is_upright and self.support >= MIN_SUPPORT)


def find_skull_base(overview: Field, weights: Path | None = None) -> Frame:
    """Returns how the skull base lies, and refuses a scan that shows none."""
    credible = [each for each in sightings(overview, load_network(weights, FINDER_JOB)) if each.is_credible]
    if not credible:
        raise InputError("no_skull_base")
    return max(credible, key=lambda sighting: sighting.cells).frame


def sightings(overview: Field, finder: SkullBaseNetwork) -> list[Sighting]:
    """Looks along the body, and then closely at the likeliest places, each time in the frame that was last found."""
    field = finder_field(overview)
    first = [_look(field, [frame], finder) for frame in _along_body(field)]
    refined: list[Sighting] = []
    for sighting in sorted(filter(None, first), key=lambda sighting: -sighting.cells)[:CANDIDATES]:
        if any(
            np.linalg.norm(other.frame.to_place(sighting.frame.origin_mm)) < SEARCH_STEP_MM / 2 for other in refined
        ):
            continue
        closer: Sighting | None = sighting
        for _ in range(REFINEMENTS):
            closer = closer and _look(field, [closer.frame, mirrored(closer.frame)], finder)
        if closer:
            refined.append(closer)
    return refined


def _along_body(field: Field) -> list[Frame]:
    """Returns upright frames from one end of the scan to the other, each in the middle of the tissue there."""
    # Erosion leaves out couch and head rest.
    solid = ndimage.minimum_filter(field.values[:, ::2, ::2] > -0.5, (1, 3, 3))
    points_mm = field.grid.to_ras(np.argwhere(solid) * [1, 2, 2])
    if not len(points_mm):
        return []
    heights_mm = points_mm[:, 2]
    count = int(np.ptp(heights_mm) // SEARCH_STEP_MM) + 1
    slabs = np.minimum((heights_mm - heights_mm.min()) * count // max(np.ptp(heights_mm), 1), count - 1)
    return [
        Frame(points_mm[slabs == slab].mean(0) - FINDER.centre @ PATIENT_AXES, PATIENT_AXES)
        for slab in np.unique(slabs)
    ]


def _look(field: Field, views: list[Frame], finder: SkullBaseNetwork) -> Sighting | None:
    """Fits one frame to the finder's answers in windows that lie as `views` say. None if there are too few."""
    windows = [FINDER.grid(view) for view in views]
    shown = [finder_channels(field.on(window), in_scan(window, field.grid)) for window in windows]
    places, points_mm, chances = [], [], []
    for view, window, channels, answer in zip(views, windows, shown, finder(shown), strict=True):
        cells = finder_cells(window)
        # Air may be the padding of a tilted scan, which says nothing either way.
        held = in_scan(cells, field.grid) & (channels[0, ::2, ::2, ::2] > AIR)
        # In a mirrored view, what looks left is right.
        places.append(answer[1:, held].T * [1, 1, -np.sign(np.linalg.det(view.axes))] + FINDER.centre)
        points_mm.append(cells.to_ras(np.argwhere(held)))
        chances.append(answer[0, held] / len(views))
    return _fit(np.concatenate(places), np.concatenate(points_mm), np.concatenate(chances), len(views))


def _fit(places: np.ndarray, points_mm: np.ndarray, chances: np.ndarray, views: int) -> Sighting | None:
    votes = np.where(chances > 0.3 / views, chances, 0)
    if votes.sum() < MIN_CELLS:
        return None
    weights = votes
    for _ in range(3):
        frame = Frame.fitted(places, points_mm, weights)
        errors_mm = np.linalg.norm(frame.to_place(points_mm) - places, axis=1)
        weights = votes / (1 + np.square(2 * errors_mm / AGREEING_MM))
    cells = float(votes[errors_mm < AGREEING_MM].sum())
    expected = np.linalg.norm(frame.to_place(points_mm) - FINDER.centre, axis=1) < FINDER_REACH_MM
    return Sighting(frame, cells, cells / max(expected.sum() / views, MIN_CELLS))
