"""How the head lies in an MR, and how large it is."""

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
LOOKS, SETTLED_MM = 8, 0.7
"""The last look is one that moves the brain less than this."""
MAX_MISFIT_MM = 5.5
"""How far the cells then still lie from their places in the atlas. In a brain it is about half of this."""
MIN_BRAIN_CELLS = 150
NEAR_MM = 45.0
"""The cells count less the farther they lie from the organs."""


def locate(mr: Scan, model: Model) -> np.ndarray:
    """Returns the pose. Each look at the head corrects the pose from the last, until it settles."""
    coarse = averaged(mr.hu, mr.grid, VOXEL_MM)
    pose = affine(FIRST_SIZE * np.eye(3), middle_of_head_mm(coarse))
    for _ in range(LOOKS):
        pose, step_mm, misfit_mm = _look(coarse, pose, model)
        if step_mm < SETTLED_MM:
            break
    if misfit_mm > MAX_MISFIT_MM or not SIZES[0] <= size_of(pose) <= SIZES[1]:
        raise InputError("mr_no_brain")
    return pose


def size_of(pose: np.ndarray) -> float:
    """Returns the head's size against the atlas's."""
    return float(np.cbrt(np.linalg.det(pose)))


def _look(coarse: Field, pose: np.ndarray, model: Model) -> tuple[np.ndarray, float, float]:
    """Returns the better pose, how far it moves the brain, and the misfit before that."""
    window = normalised(seen_on(coarse, moved_grid(HEAD, pose)))
    # The mirror image gives a second opinion, and the same answer for left and right.
    shifts_mm, brain = model.locator.run(np.stack([window, window[..., ::-1]])[:, None])
    shifts_mm[1, 0] *= -1
    distances_mm = np.linalg.norm(shifts_mm, axis=1)
    shifts_mm, brain, distances_mm = ((pair[0] + pair[1][..., ::-1]) / 2 for pair in (shifts_mm, brain, distances_mm))
    is_brain = brain > 0.5
    if is_brain.sum() < MIN_BRAIN_CELLS:
        raise InputError("mr_no_brain")
    cells_mm = points_of(HEAD_CELLS)[is_brain]
    atlas_mm = cells_mm + shifts_mm[:, is_brain].T
    weights = brain[is_brain] * np.exp(-np.square(atlas_mm / NEAR_MM).sum(1) / 2)
    change = similarity(atlas_mm, cells_mm, weights)
    step_mm = np.average(np.linalg.norm(moved(atlas_mm, change) - atlas_mm, axis=1), weights=weights)
    return pose @ change, float(step_mm), float(distances_mm[is_brain].mean())
