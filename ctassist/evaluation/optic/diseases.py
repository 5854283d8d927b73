"""A contoured head as it would be with a disease, at a child's size, or on a faulty scan.

It shares no code with the generators that training uses, so that a network cannot pass by knowing their habits.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ctassist.datasets.heads import Head
from ctassist.optic.structures import CHIASM, LEFT, LEFT_EYE, LEFT_LENS
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import Box

MASS_HU = {"dense": 45, "slightly dense": 15, "isodense": 0, "cystic": -25}
"""Above the brain's."""
BONE_HU = 200
CHIASM_ABOVE_MASS_MM = 2.5
FOSSA_DEPTH_MM = 13.0


@dataclass(frozen=True)
class Diseased:
    head: Head
    """With the contours moved as the tissue has."""
    mass: Mask


def _offsets_mm(grid: Grid, box: Box, centre_mm: np.ndarray) -> np.ndarray:
    part = grid.crop(box)
    return part.to_ras(np.moveaxis(np.indices(part.shape), 0, -1)) - centre_mm


def _changed(head: Head, box: Box, hu: np.ndarray, labels: np.ndarray) -> Head:
    all_hu, all_labels = head.scan.hu.astype(np.float32), head.labels.copy()
    all_hu[box], all_labels[box] = hu, labels
    return replace(head, scan=Scan(all_hu, head.scan.grid), labels=all_labels)


def with_adenoma(head: Head, lift_mm: float, kind: str, rng: np.random.Generator) -> Diseased:
    """An ellipsoid rises from the pituitary fossa, and pushes all soft tissue away from its floor."""
    grid, chiasm = head.scan.grid, head.mask(CHIASM).indices.mean(0)
    box = grid.box_around(chiasm, 50)
    hu, labels = head.scan.hu[box].astype(np.float32), head.labels[box]
    from_floor_mm = _offsets_mm(grid, box, grid.to_ras(chiasm)) + np.array([0, 0, FOSSA_DEPTH_MM])
    half_height_mm = (FOSSA_DEPTH_MM + lift_mm - CHIASM_ABOVE_MASS_MM) / 2
    radii_mm = np.r_[half_height_mm * rng.uniform(0.85, 1.15, 2), half_height_mm]
    radius = np.linalg.norm((from_floor_mm - np.array([0, 0, half_height_mm])) / radii_mm, axis=-1)

    distance_mm = np.linalg.norm(from_floor_mm, axis=-1).clip(1e-3)
    top_mm = FOSSA_DEPTH_MM + lift_mm
    rising = (distance_mm / (top_mm - 4)).clip(0, 1) * np.exp(-(distance_mm - top_mm).clip(0) / 18)
    outwards = from_floor_mm / distance_mm[..., None]
    push_mm = lift_mm * rising * outwards[..., 2].clip(0)
    is_skull = ndimage.maximum_filter((hu > BONE_HU) | (hu < -150), (1, 3, 3))
    is_skull &= (from_floor_mm[..., 2] < FOSSA_DEPTH_MM - 3) | (distance_mm > 22)  # Arteries are as bright, and move.
    moves = (outwards * (0.35, 0.35, 1) * push_mm[..., None]) @ np.linalg.inv(grid.steps_mm)
    sources = np.indices(hu.shape) - np.moveaxis(moves, -1, 0)
    is_still = is_skull | ndimage.map_coordinates(is_skull, sources, order=0, mode="nearest")
    moved_hu = np.where(is_still, hu, ndimage.map_coordinates(hu, sources, order=1, mode="nearest"))
    moved = ndimage.map_coordinates(labels, sources, order=0, mode="nearest")

    brain = (radius > 1.2) & (radius < 2) & (hu > 0) & (hu < 80)
    noise_hu = np.std((hu - ndimage.uniform_filter(hu, (1, 3, 3)))[ndimage.binary_erosion(brain)])
    texture = ndimage.gaussian_filter(rng.standard_normal(hu.shape), (0, 0.6, 0.6))
    inside_hu = np.median(hu[brain]) + MASS_HU[kind] + 1.3 * noise_hu * texture / texture.std()
    is_mass = (radius < 1) & (moved != CHIASM.label)
    if rng.random() < 0.5:  # It leaves the skull as it is.
        is_mass &= (hu < BONE_HU) & (hu > -150)
    share = ndimage.gaussian_filter(is_mass.astype(np.float32), (0.35, 0.6, 0.6))
    changed = _changed(head, box, moved_hu + share * (inside_hu - moved_hu), np.where(is_mass, 0, moved))
    return Diseased(changed, Mask.of(is_mass, tuple(part.start for part in box)))


def with_thick_nerve(head: Head, extra_mm: float, hu_of_sheath: float) -> Head:
    """A sheath meningioma: the left nerve's part in the orbit is thicker by `extra_mm` on every side."""
    grid, (front_mm, middle_mm, _) = head.scan.grid, head.landmarks_mm[0]
    box = grid.box_around(grid.to_index(middle_mm), 40)
    hu, labels = head.scan.hu[box].astype(np.float32), head.labels[box]
    in_orbit = np.linalg.norm(_offsets_mm(grid, box, (2 * front_mm + middle_mm) / 3), axis=-1) < 13
    nerve = labels == LEFT.label
    # A slice counts as thinner than it is, or no margin would reach the next one.
    near = ndimage.distance_transform_edt(~(nerve & in_orbit), grid.spacing_mm * (0.75, 1, 1)) <= extra_mm
    sheath = near & (labels == 0) & (hu < 100) & (hu > -150)
    share = ndimage.gaussian_filter((sheath | nerve & in_orbit).astype(np.float32), (0.3, 0.6, 0.6))
    return _changed(head, box, hu + share * (hu_of_sheath - hu), np.where(sheath, LEFT.label, labels))


def without_eye(head: Head, eye: Mask, filling_hu: float, rng: np.random.Generator) -> Head:
    """Fat, scar or an implant lies where the left `eye` was."""
    box = head.scan.grid.box_around(eye.indices.mean(0), 25)
    hu, labels = head.scan.hu[box].astype(np.float32), head.labels[box]
    gone = ndimage.binary_dilation(eye.within(box), np.ones((1, 3, 3), bool)) & (hu < BONE_HU) & (hu > -150)
    share = ndimage.gaussian_filter(gone.astype(np.float32), (0.3, 0.6, 0.6))
    filled = hu + share * (rng.normal(filling_hu, 8, hu.shape) - hu)
    return _changed(head, box, filled, np.where(np.isin(labels, (LEFT_EYE.label, LEFT_LENS.label)), 0, labels))


def resized(head: Head, size: float) -> Head:
    """The same voxels, closer together or further apart."""
    grid = head.scan.grid
    scan = Scan(head.scan.hu, Grid(grid.shape, size * grid.origin_mm, size * grid.steps_mm))
    return replace(head, scan=scan, landmarks_mm=size * head.landmarks_mm)


def with_offset(head: Head, offset_hu: float) -> Head:
    return replace(head, scan=Scan(head.scan.hu + np.float32(offset_hu), head.scan.grid))


def with_streaks(head: Head, strength_hu: float, rng: np.random.Generator) -> Head:
    """Bright and dark rays from a piece of metal in the nose, on every slice through the orbits."""
    grid = head.scan.grid
    own = grid.to_index(head.orbits.middle_mm + np.array([0, 20, 0]))
    box = (grid.box_around(own, 15)[0], *grid.box[1:])
    right, front, _ = np.moveaxis(_offsets_mm(grid, box, grid.to_ras(own)), -1, 0)
    angle = np.arctan2(front, right)
    rays = sum(np.sin(2 * count * angle + rng.uniform(0, 7)) for count in (5, 9, 14, 23)) / np.sqrt(2)
    streaks = strength_hu * rays / (1 + np.hypot(right, front) / 50)
    return _changed(head, box, head.scan.hu[box] + streaks, head.labels[box])
