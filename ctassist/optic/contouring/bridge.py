"""A nerve behind its canal, where the chiasm is withheld or is not at its usual place."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ctassist.optic.contouring.estimate import Estimate
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.voxels import box_of, in_box, largest_piece, start_of, voxels_along
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask

TIP_MM = 2.0
STATIONS = 12
STEP_MM, MAX_STEPS = 0.5, 30
IN_MASS = 0.4


def cut_short(nerve: Estimate, end_mm: np.ndarray, backwards: np.ndarray, mass: Field | None, grid: Grid) -> Estimate:
    """Returns the part of a nerve that lies in front of `end_mm`, and outside the mass."""
    points_mm = grid.to_ras(nerve.mask.indices)
    is_kept = (points_mm - end_mm) @ backwards < 0
    if mass is not None:
        is_kept &= in_box(mass, grid, nerve.mask.box)[nerve.mask.voxels] < IN_MASS
    kept = Mask.at(nerve.mask.indices[is_kept])
    mask = Mask.of(largest_piece(kept.voxels), kept.start) if kept.count else kept
    # The network's guesses beyond the cut must not count against what is kept.
    places_mm = grid.crop(nerve.box).to_ras(np.moveaxis(np.indices(nerve.probability.shape), 0, -1))
    probability = nerve.probability * ((places_mm - end_mm) @ backwards < 0)
    modelled = nerve.modelled - (nerve.modelled - mask)
    gaps_mm = nerve.gaps_mm if modelled.count else ()
    return replace(nerve, mask=mask, probability=probability, modelled=modelled, gaps_mm=gaps_mm)


def bridged(
    nerve: Estimate, chiasm: Mask, taken: Mask, backwards: np.ndarray, area_mm2: float, mass: Field | None, grid: Grid
) -> Estimate:
    """Leads a nerve on to the chiasm, over the mass's surface. The new stretch is modelled, and spares `taken`."""
    if not nerve.mask.count:
        return nerve
    nerve_mm, chiasm_mm = grid.to_ras(nerve.mask.indices), grid.to_ras(chiasm.indices)
    depths_mm = nerve_mm @ backwards
    start_mm = _nearest(nerve_mm, nerve_mm[depths_mm > depths_mm.max() - TIP_MM].mean(0))
    end_mm = _nearest(chiasm_mm, (3 * _nearest(chiasm_mm, start_mm) + chiasm_mm.mean(0)) / 4)
    course_mm = np.linspace(start_mm, end_mm, STATIONS)
    if mass is not None:
        course_mm[1:-1] = _out_of(mass, course_mm[1:-1])

    radius_mm = float(np.sqrt(area_mm2 / np.pi))
    box = box_of(course_mm, grid, radius_mm + 1)
    points_mm = grid.crop(box).to_ras(np.argwhere(np.ones(grid.crop(box).shape)))
    tube = (cdist(points_mm, course_mm).min(1) < radius_mm).reshape(grid.crop(box).shape)
    if mass is not None:
        tube &= in_box(mass, grid, box) < IN_MASS
    joined = (nerve.mask | Mask.of(tube, start_of(box)) | Mask.at(voxels_along(course_mm, grid))) - chiasm - taken
    mask = Mask.of(largest_piece(joined.voxels), joined.start)
    length_mm = round(float(np.linalg.norm(np.diff(course_mm, axis=0), axis=1).sum()), 1)
    whole = nerve.reaching(mask)
    return replace(whole, modelled=nerve.modelled | (mask - nerve.mask), gaps_mm=(*nerve.gaps_mm, length_mm))


def _nearest(points_mm: np.ndarray, to_mm: np.ndarray) -> np.ndarray:
    return points_mm[np.linalg.norm(points_mm - to_mm, axis=1).argmin()]


def _out_of(mass: Field, points_mm: np.ndarray) -> np.ndarray:
    """Moves points away from the mass's centre until they have left it."""
    if mass.values.max() < IN_MASS:
        return points_mm
    outwards = points_mm - mass.grid.to_ras(np.array(ndimage.center_of_mass(mass.values >= IN_MASS)))
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True) + 1e-6
    for _ in range(MAX_STEPS):
        points_mm = points_mm + STEP_MM * outwards * (mass.at(points_mm) > IN_MASS / 2)[:, None]
    return points_mm
