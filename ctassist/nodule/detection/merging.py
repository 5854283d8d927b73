"""Merging the candidates of one lesion, which several levels see, and whose lobules look like nodules."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ctassist.nodule.detection.candidate import Candidate
from ctassist.scan import Scan

TOUCHING_MM = 2.0
CORE_SHARE = 0.7
MIN_SIZE_RATIO = 0.4
MAX_RIM_SHARE = 1.6
"""Of a lesion's rough radius: how far from its centre a part of it may lie."""
MIN_MASS_MM, MIN_MASS_SCORE = 20.0, 0.97
"""Only a sure mass has parts. Anything less may be a vessel or the wall, with a nodule on it."""
MIN_PART_MM = 10.0
"""A smaller bump looks just like a nodule on the pleura, and is listed."""
SOLID_HU, NECK_SHARE = -200, 0.6
NECK = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])


def merged(candidates: Sequence[Candidate], scan: Scan) -> list[Candidate]:
    """Sorts candidates, best first, and drops those that repeat a better one, or are a part of it."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: -each.score):
        if not any(_repeats(candidate, better) or _is_part(candidate, better, scan) for better in kept):
            kept.append(candidate)
    return kept


def _repeats(one: Candidate, other: Candidate) -> bool:
    """Tells whether two candidates are one lesion.

    A much smaller one, or one at the other's rim, may be a nodule beside a vessel or a mass, and so is not.
    """
    smaller_mm, larger_mm = sorted((one.diameter_mm, other.diameter_mm))
    distance_mm = math.dist(one.centre_mm, other.centre_mm)
    core_mm = CORE_SHARE * larger_mm / 2 if smaller_mm >= MIN_SIZE_RATIO * larger_mm else 0
    return bool(distance_mm <= max(smaller_mm / 2 + TOUCHING_MM, core_mm))


def _is_part(part: Candidate, whole: Candidate, scan: Scan) -> bool:
    """Whether solid tissue, most of the part's width, joins it to a mass. Two that only touch stay two."""
    if whole.diameter_mm < MIN_MASS_MM or whole.score < MIN_MASS_SCORE or part.diameter_mm < MIN_PART_MM:
        return False
    distance_mm = math.dist(part.centre_mm, whole.centre_mm)
    if part.diameter_mm > whole.diameter_mm or distance_mm > MAX_RIM_SHARE * whole.diameter_mm / 2:
        return False
    line_mm = np.linspace(part.centre_mm, whole.centre_mm, math.ceil(distance_mm) + 1)
    index = scan.grid.to_index(line_mm[:, None] + NECK * NECK_SHARE * part.diameter_mm / 2)
    hu = ndimage.map_coordinates(scan.hu, np.moveaxis(index, -1, 0), np.float32, order=1, mode="nearest")
    return bool(np.median(hu, axis=1).min() > SOLID_HU)
