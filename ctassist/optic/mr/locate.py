"""How the head lies in an MR, how large it is, and whether the MR is a T1."""

from dataclasses import dataclass

import numpy as np

from ctassist.errors import InputError
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.mr.model import Model
from ctassist.optic.mr.volume import averaged, middle_of_head_mm, seen_on
from ctassist.optic.mr.windows import HEAD, HEAD_CELLS, affine, moved, moved_grid, normalised, points_of, similarity
from ctassist.scan import Scan

VOXEL_MM = 3.5
FIRST_SIZE, SIZES = 0.9, (0.55, 1.35)
"""Against the atlas."""
LOOKS, SETTLED_MM, UNSETTLED_MM = 8, 0.7, 3.0
"""How far the last look moves the brain, on average."""
MIN_BRAIN_CELLS = 150
NEAR_MM = 45.0
"""The cells count less the farther they lie from the organs."""
MIN_T1 = 0.5


@dataclass(frozen=True, eq=False)
class Location:
    pose: np.ndarray
    t1: float
    """The probability that the MR is a T1."""

    @property
    def size(self) -> float:
        return float(np.cbrt(np.linalg.det(self.pose)))


def locate(mr: Scan, model: Model) -> Location:
    """Looks at the head again and again, each time as the last look found it to lie."""
    coarse = averaged(mr.hu, mr.grid, VOXEL_MM)
    pose = affine(FIRST_SIZE * np.eye(3), middle_of_head_mm(coarse))
    for _ in range(LOOKS):
        location, step_mm = _look(coarse, pose, model)
        pose = location.pose
        if step_mm < SETTLED_MM:
            break
    if step_mm > UNSETTLED_MM or not SIZES[0] <= location.size <= SIZES[1]:
        raise InputError("mr_no_brain")
    return location


def _look(coarse: Field, pose: np.ndarray, model: Model) -> tuple[Location, float]:
    window = normalised(seen_on(coarse, moved_grid(HEAD, pose)))
    # The mirror image gives a second opinion, and the same answer for left and right.
    shifts_mm, brain, t1 = model.locator.run(np.stack([window, window[..., ::-1]])[:, None])
    shifts_mm[1, 0] *= -1
    shifts_mm, brain, t1 = ((pair[0] + pair[1][..., ::-1]) / 2 for pair in (shifts_mm, brain, t1))
    is_brain = brain > 0.5
    if is_brain.sum() < MIN_BRAIN_CELLS:
        raise InputError("mr_no_brain")
    cells_mm = points_of(HEAD_CELLS)[is_brain]
    atlas_mm = cells_mm + shifts_mm[:, is_brain].T
    weights = brain[is_brain] * np.exp(-np.square(atlas_mm / NEAR_MM).sum(1) / 2)
    change = similarity(atlas_mm, cells_mm, weights)
    step_mm = np.average(np.linalg.norm(moved(atlas_mm, change) - atlas_mm, axis=1), weights=weights)
    return Location(pose @ change, float(t1[is_brain].mean())), float(step_mm)
