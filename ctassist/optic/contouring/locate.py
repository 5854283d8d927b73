"""Finding both orbits in a scan of any length."""

from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.optic.contouring.inputs import COARSE, Field, nearest_whole
from ctassist.optic.contouring.model import OpticModel, load_model
from ctassist.optic.contouring.pose import Orbits
from ctassist.scan import Mask
from ctassist.scan.grid import PATIENT_AXES, Grid

TRACE = 0.1
SLAB = 32
MIN_ORBIT_MM3 = 1200.0
CANDIDATES = 8
SEPARATION_MM = (28.0, 70.0)
MAX_TURN_DEGREES = 40.0


def find_orbits(overview: Field, weights: Path | None = None) -> Orbits:
    """Returns the largest pair of marks that lie as orbits do, and refuses a scan that has none."""
    best, best_size = None, 0.0
    marks = _largest_marks(orbit_map(overview, load_model(weights)), overview.grid)
    for (one_mm3, one_mm), (other_mm3, other_mm) in combinations(marks, 2):
        # The patient's left is the lower R, wherever the origin lies.
        orbits = Orbits(one_mm, other_mm) if one_mm[0] < other_mm[0] else Orbits(other_mm, one_mm)
        if _is_plausible(orbits) and one_mm3 * other_mm3 > best_size:
            best, best_size = orbits, one_mm3 * other_mm3
    if best is None:
        raise InputError("no_orbits")
    return best


def _largest_marks(probability: np.ndarray, grid: Grid) -> list[tuple[float, np.ndarray]]:
    """Returns the volume and the centre of each connected mark that is large enough for an orbit."""
    marked = Mask.of(probability > 0.5)
    if not marked.count:
        return []
    labels, count = ndimage.label(marked.voxels)
    voxels, own, weights = marked.indices, labels[marked.voxels], probability[marked.box][marked.voxels]
    sizes_mm3 = np.bincount(own, weights, count + 1) * grid.voxel_mm3
    marks = []
    for label in np.argsort(-sizes_mm3)[:CANDIDATES]:
        if sizes_mm3[label] >= MIN_ORBIT_MM3:
            marks.append((sizes_mm3[label], grid.to_ras(np.average(voxels[own == label], 0, weights[own == label]))))
    return marks


def _is_plausible(orbits: Orbits) -> bool:
    level = orbits.leftwards @ PATIENT_AXES[2] > np.cos(np.radians(MAX_TURN_DEGREES))
    return bool(level and SEPARATION_MM[0] < np.linalg.norm(orbits.left_mm - orbits.right_mm) < SEPARATION_MM[1])


def orbit_map(field: Field, model: OpticModel) -> np.ndarray:
    """Returns the probability of orbit in each voxel. Each slice is seen through a window round its tissue."""
    probability = np.zeros(field.grid.shape, np.float32)
    # An orbit spans at least four slices. So every second is looked at first, and the others only beside a trace.
    slices = np.arange(len(probability))[::-1]
    _look_at(slices[::2], field, model, probability)
    beside_trace = ndimage.maximum_filter1d(probability.max((1, 2)), 3) > TRACE
    _look_at(slices[1::2][beside_trace[slices[1::2]]], field, model, probability)
    return probability


def _look_at(slices: np.ndarray, field: Field, model: OpticModel, probability: np.ndarray) -> None:
    """Fills these slices of `probability`."""
    count, rows, columns = field.grid.shape
    context = np.sign(COARSE.context_mm) * [
        nearest_whole(abs(mm) / field.grid.spacing_mm[0]) for mm in COARSE.context_mm
    ]
    for start in range(0, len(slices), SLAB):
        places, channels = [], []
        for index in slices[start : start + SLAB]:
            top, left = _tissue_centre(field.values[index]) - COARSE.pixels // 2
            ys = np.arange(top, top + COARSE.pixels).clip(0, rows - 1)
            xs = np.arange(left, left + COARSE.pixels).clip(0, columns - 1)
            places.append((index, ys[:, None], xs))
            channels.append(field.values[(index + context).clip(0, count - 1)][:, ys][:, :, xs])
        for place, probabilities in zip(places, model.orbits(np.stack(channels)), strict=True):
            probability[place] = probabilities


def _tissue_centre(section: np.ndarray) -> np.ndarray:
    # Erosion leaves out couch and head rest.
    solid = ndimage.minimum_filter(section[::2, ::2] > -0.5, 3)
    if not solid.any():
        return np.array(section.shape) // 2
    return np.rint(2 * np.argwhere(solid).mean(0)).astype(int)
