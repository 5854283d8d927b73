"""The first stage: finding both orbits in a scan of any length."""

from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.optic.inputs import COARSE, Field, coarse_field
from ctassist.optic.model import OpticModel, load_model
from ctassist.optic.pose import Orbits, slice_axes
from ctassist.scan.grid import PATIENT_AXES, Grid, Reorientation
from ctassist.scan.scan import Scan

SLAB = 32
MIN_ORBIT_MM3 = 1200.0
CANDIDATES = 8
SEPARATION_MM = (28.0, 70.0)
MAX_TURN_DEGREES = 40.0


def find_orbits(scan: Scan, weights: Path | None = None) -> Orbits:
    probability, grid = orbit_map(scan, load_model(weights))
    labels, count = ndimage.label(probability > 0.5)
    voxels = np.argwhere(labels)
    own, weight = labels[tuple(voxels.T)], probability[tuple(voxels.T)]
    sizes_mm3 = np.bincount(own, weight, count + 1) * grid.voxel_mm3
    blobs = [
        (sizes_mm3[label], grid.to_ras(np.average(voxels[own == label], 0, weight[own == label])))
        for label in np.argsort(-sizes_mm3)[:CANDIDATES]
        if sizes_mm3[label] >= MIN_ORBIT_MM3
    ]
    # The patient's left is the lower R, wherever the origin lies.
    pairs = [(a * b, Orbits(*sorted((p, q), key=lambda point: point[0]))) for (a, p), (b, q) in combinations(blobs, 2)]
    pairs = [(size, orbits) for size, orbits in pairs if _is_plausible(orbits)]
    if not pairs:
        raise InputError("no_orbits")
    return max(pairs, key=lambda pair: pair[0])[1]


def _is_plausible(orbits: Orbits) -> bool:
    level = orbits.leftwards @ PATIENT_AXES[2] > np.cos(np.radians(MAX_TURN_DEGREES))
    return bool(level and SEPARATION_MM[0] < np.linalg.norm(orbits.left_mm - orbits.right_mm) < SEPARATION_MM[1])


def orbit_map(scan: Scan, model: OpticModel) -> tuple[np.ndarray, Grid]:
    """The probability of orbit on a coarse grid. Each slice is seen through a window round its tissue."""
    turn = Reorientation.towards(scan.grid)
    field = coarse_field(turn.array(scan.hu), turn.grid(scan.grid))
    axes = slice_axes(field.grid, PATIENT_AXES[2])
    origin_mm = field.grid.origin_mm
    corners = _window_corners(field, axes)
    low = corners.min(0)
    probability = np.zeros((len(corners), *(corners.max(0) - low + COARSE.pixels)), np.float32)
    steps_mm = np.array([axes[0] * (field.grid.steps_mm[0] @ axes[0]), *(axes[1:] * COARSE.pixel_mm)])
    grid = Grid(probability.shape, origin_mm + low @ steps_mm[1:], steps_mm)
    for start in range(0, len(corners), SLAB):
        places = [(k, *(corners[k] - low)) for k in range(start, min(start + SLAB, len(corners)))]
        centres_mm = grid.to_ras(np.array(places) + np.array([0, 1, 1]) * (COARSE.pixels - 1) / 2)
        channels = np.stack([field.at(COARSE.points_mm(centre, axes))[0] for centre in centres_mm])
        for (k, y, x), found in zip(places, model.orbits(channels), strict=True):
            probability[k, y : y + COARSE.pixels, x : x + COARSE.pixels] = found
    return probability, grid


def _window_corners(field: Field, axes: np.ndarray) -> np.ndarray:
    """Per slice, in window pixels posterior and left of the field's origin."""
    tissue = field.values[0] > -0.5
    # Erosion leaves out couch and head rest.
    solid = ndimage.minimum_filter(tissue, (1, 5, 5)) + 1e-6
    centres = np.array([(k, *ndimage.center_of_mass(section)) for k, section in enumerate(solid)])
    return np.rint(centres @ field.grid.steps_mm @ axes[1:].T / COARSE.pixel_mm - COARSE.pixels / 2).astype(int)
