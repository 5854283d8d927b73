"""Rough poses to start a registration from, found by trying many on a few coarse voxels."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import xlogy

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.mr.volume import middle_of_head_mm, seen_on
from ctassist.optic.mr.windows import affine, centred_grid, moved, moved_grid

VOXEL_MM, SIDE = 6.0, 96
SYMMETRY_POINTS, BINS = 1000, 6
TURNS_DEGREES = (range(-45, 46, 15), (-20, 0, 20), range(-40, 41, 20))
"""About R, A and S."""
SHIFTS_VOXELS = (range(-2, 3, 2), range(-8, 9, 2), range(-12, 13, 2))
"""Along R, A and S."""
PLANE_TURNS_DEGREES = (range(-32, 33, 8), range(-48, 49, 8))
PLANE_SHIFTS_MM = np.arange(-24, 25, 4)


def rough_poses(ct: Field, mr: Field, count: int, points: int) -> list[np.ndarray]:
    """Returns the matrices from CT to MR with the most mutual information, each with another turn."""
    points_mm, ct_bins = _sample(ct, points)
    ct_middle_mm, mr_middle_mm = middle_of_head_mm(ct), middle_of_head_mm(mr)
    cube = centred_grid((SIDE,) * 3, tuple(mr_middle_mm), np.eye(3) * VOXEL_MM)
    mr_bins = _binned(seen_on(mr, cube)).ravel()
    shifts, strides = np.array(list(product(*SHIFTS_VOXELS))), np.array([SIDE**2, SIDE, 1])
    cells = (np.arange(len(shifts))[:, None] * BINS + ct_bins) * (BINS + 1)
    scored = []
    for angles in product(*TURNS_DEGREES):
        rotation = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
        pose = affine(rotation, mr_middle_mm - rotation @ ct_middle_mm)
        voxels = np.rint(cube.to_index(moved(points_mm, pose))).astype(int) @ strides
        pairs = cells + mr_bins.take((shifts @ strides)[:, None] + voxels, mode="clip")
        counts = np.bincount(pairs.ravel(), minlength=len(shifts) * BINS * (BINS + 1))
        scores = _information(counts.reshape(-1, BINS, BINS + 1)[..., :BINS])
        pose[:3, 3] += VOXEL_MM * shifts[scores.argmax()]
        scored.append((scores.max(), pose))
    return [pose for _, pose in sorted(scored, key=lambda pair: -pair[0])[:count]]


def information(ct: Field, mr: Field, ct_to_mr: np.ndarray) -> float:
    """Scores one pose as `rough_poses` does, on all voxels."""
    on_ct = seen_on(mr, moved_grid(ct.grid, ct_to_mr))
    counts = np.bincount((_binned(ct.values) * (BINS + 1) + _binned(on_ct)).ravel(), minlength=BINS * (BINS + 1))
    return float(_information(counts.reshape(1, BINS, BINS + 1)[..., :BINS])[0])


def symmetry(ct: Field) -> np.ndarray:
    """Returns the reflection that exchanges the head's left and right."""
    points_mm, ct_bins = _sample(ct, SYMMETRY_POINTS)
    middle_mm, bins = middle_of_head_mm(ct), np.pad(_binned(ct.values), 1, constant_values=BINS)
    cells = (np.arange(len(PLANE_SHIFTS_MM))[:, None] * BINS + ct_bins) * (BINS + 1)
    # Padding adds one voxel, and the half turns truncating into rounding.
    indices, to_steps = ct.grid.to_index(points_mm).T[:, None] + 1.5, np.linalg.inv(ct.grid.steps_mm)
    scored = []
    for angles in product(*PLANE_TURNS_DEGREES):
        normal = Rotation.from_euler("yz", angles, degrees=True).apply((1, 0, 0))
        offsets_mm = normal @ middle_mm + PLANE_SHIFTS_MM
        moves = np.multiply.outer(2 * normal @ to_steps, offsets_mm[:, None] - points_mm @ normal)
        pairs = cells + bins.take(np.ravel_multi_index(tuple((indices + moves).astype(int)), bins.shape, mode="clip"))
        counts = np.bincount(pairs.ravel(), minlength=len(cells) * BINS * (BINS + 1))
        scores = _information(counts.reshape(-1, BINS, BINS + 1)[..., :BINS])
        reflection = affine(np.eye(3) - 2 * np.outer(normal, normal), 2 * offsets_mm[scores.argmax()] * normal)
        scored.append((scores.max(), reflection))
    return max(scored, key=lambda pair: pair[0])[1]


def _sample(ct: Field, points: int) -> tuple[np.ndarray, np.ndarray]:
    voxels = np.random.default_rng(0).integers(0, ct.grid.shape, (points, 3))
    return ct.grid.to_ras(voxels), _binned(ct.values[tuple(voxels.T)])


def _binned(values: np.ndarray) -> np.ndarray:
    """Takes values from 0 to 1. NaN gets a bin of its own, after the others."""
    return np.nan_to_num(np.minimum(values * BINS, BINS - 1), nan=BINS).astype(np.uint8)


def _information(counts: np.ndarray) -> np.ndarray:
    """Takes joint histograms (n, bins, bins). They are weighted by their overlap: a few points agree with anything."""
    total = counts.sum((1, 2))
    joint, rows, columns = (
        xlogy(part, part).sum(1) for part in (counts.reshape(len(counts), -1), counts.sum(1), counts.sum(2))
    )
    by_chance = (BINS - 1) ** 2 / 2
    return (joint - rows - columns + xlogy(total, total) - by_chance) / np.sqrt(total + 1)
