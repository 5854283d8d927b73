"""How a scan differs from those that the networks know: in the size of the head, and in the level of its HU."""

from collections.abc import Mapping
from statistics import geometric_mean

import numpy as np

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.pose import Orbits, slice_axes
from ctassist.optic.contouring.predict import Sides, likely_points_mm
from ctassist.scan.grid import Grid

# The means of the adults in the training data, as the networks measure them.
ORBITS_APART_MM, EYES_APART_MM, EYE_MM3 = 46.1, 64.0, 8800.0
ADULT_SIZES = (0.91, 1.1)
CHILD_SIZE = 0.87
"""A head under this size is smaller than any adult's in the training data."""
BRAIN_HU, USUAL_BRAIN_HU, TISSUE_HU = 38.0, (5, 70), (-300, 400)


def head_size(sides: Sides, orbits: Orbits) -> float:
    """Returns the head's size against an adult's, and exactly 1 if adults differ by as much."""
    sizes = [float(np.linalg.norm(orbits.left_mm - orbits.right_mm)) / ORBITS_APART_MM]
    left_mm, right_mm = (likely_points_mm(organs["eye"]) for organs in sides.values())
    smaller, larger = sorted((len(left_mm), len(right_mm)))
    if 1.4 * smaller > larger:  # Both eyes are there, and whole.
        voxel_mm3 = next(iter(sides.values()))["eye"].grid.voxel_mm3
        sizes.append(float(np.linalg.norm(left_mm.mean(0) - right_mm.mean(0))) / EYES_APART_MM)
        # A scan that ends in the eyes shrinks them, which must not pass for a small head.
        by_volume = ((smaller + larger) / 2 * voxel_mm3 / EYE_MM3) ** (1 / 3)
        sizes.append(max(by_volume, 0.93 * sizes[-1]))
    size = geometric_mean(sizes)
    return 1.0 if ADULT_SIZES[0] < size < ADULT_SIZES[1] else size


def at_adult_size(grid: Grid, size: float) -> Grid:
    """Returns the same voxels, spread so that a head of this size has an adult's. A point moves to `point / size`."""
    return Grid(grid.shape, grid.origin_mm / size, grid.steps_mm / size)


def usual_at(size: float, usual: Mapping[str, list[float]]) -> dict[str, list[float]]:
    """Scales the ranges of volumes to a head's size."""
    return {key: [each * size**3 if key.endswith("_mm3") else each for each in ends] for key, ends in usual.items()}


def hu_offset(hu: np.ndarray, grid: Grid, orbits: Orbits) -> float:
    """Returns how much too high the HU are, judged by the brain behind the orbits. It is 0 if they are plausible."""
    heights, depths, sides = np.meshgrid(np.arange(0, 31, 5), np.arange(35, 71, 5), np.arange(-40, 41, 5))
    points_mm = orbits.middle_mm + np.stack([heights, depths, sides], -1) @ slice_axes(grid, orbits.leftwards)
    return brain_offset_hu(Field(hu, grid).at(points_mm))


def brain_offset_hu(values: np.ndarray) -> float:
    """Returns how much too high these HU of the brain are, and 0 if they are plausible."""
    tissue = values[(values > TISSUE_HU[0]) & (values < TISSUE_HU[1])]
    level_hu = float(np.median(tissue)) if tissue.size else BRAIN_HU
    return 0.0 if USUAL_BRAIN_HU[0] < level_hu < USUAL_BRAIN_HU[1] else level_hu - BRAIN_HU
