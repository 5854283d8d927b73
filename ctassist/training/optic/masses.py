"""Generated sellar and suprasellar masses, which push the chiasm aside and stretch it.

Places are mm from the healthy chiasm's centre: superior, posterior and left, along the first axis.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

BONE_HU, AIR_HU = 200, -120
ENGULFING_SHARE, FROM_ANY_SIDE_SHARE = 0.05, 0.1


@dataclass(frozen=True, eq=False)
class GrownMass:
    depth_mm: np.ndarray
    """How far each voxel lies inside the mass. It is negative outside."""
    sources_mm: np.ndarray
    """Where each voxel's tissue lay before the mass grew."""


def grow_mass(places_mm: np.ndarray, rng: np.random.Generator) -> GrownMass:
    kind = rng.random()
    if kind < ENGULFING_SHARE:
        centre_mm = rng.normal(0, 2, 3) + np.array([3, 0, 0])
        return GrownMass(
            _depth_mm(places_mm, centre_mm, rng.uniform(8, 14) * rng.uniform(0.85, 1.2, 3), rng), places_mm
        )

    # Most masses rise from the sella. A meningioma may press from the front, and a craniopharyngioma from behind.
    from_any_side = kind < ENGULFING_SHARE + FROM_ANY_SIDE_SHARE
    degrees = rng.uniform(-60, 130) if from_any_side else rng.normal(0, 13), rng.normal(0, 7)
    turn = Rotation.from_euler("ZY", np.multiply(degrees, -1), True).as_matrix().astype(np.float32)
    along = np.tensordot(turn.T, places_mm, 1)
    push_mm = rng.uniform(2, 9) if from_any_side else rng.uniform(3, 18)
    top_mm = push_mm - rng.uniform(1, 4.5)
    half_height_mm = max(top_mm + rng.uniform(4, 23), 11) / 2
    radii_mm = np.r_[half_height_mm, (half_height_mm * rng.uniform(0.7, 1.25) * rng.uniform(0.8, 1.2, 2)).clip(7, 22)]
    centre_mm = np.r_[top_mm - half_height_mm, rng.standard_normal(2).clip(-2, 2) * radii_mm[1:] * (0.17, 0.11)]
    depth_mm = _depth_mm(along, centre_mm, radii_mm, rng)
    return GrownMass(depth_mm, np.tensordot(turn, _before_push(along, push_mm, radii_mm, depth_mm, rng), 1))


def _depth_mm(
    places_mm: np.ndarray, centre_mm: np.ndarray, radii_mm: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A rounded body with lumps, and sometimes a waist where it passes the sella's diaphragm."""
    height, back, left = (
        (part - c) / r for part, c, r in zip(places_mm, centre_mm.tolist(), radii_mm.tolist(), strict=True)
    )
    across = np.hypot(back, left)
    if rng.random() < 0.3:
        across /= 1 - rng.uniform(0.1, 0.4) * np.exp(-np.square((places_mm[0] + rng.uniform(4, 9)) / 4))
    power = rng.choice((2, rng.uniform(2, 3))).item()
    radius = (np.abs(height) ** power + across**power) ** (1 / power)
    waves = np.tensordot(rng.normal(0, 0.2, (3, 3)).astype(np.float32), places_mm, 1)
    lumps_mm = np.sin(waves + rng.uniform(0, 7, (3, 1, 1, 1)).astype(np.float32)).sum(0) * max(
        rng.uniform(-0.3, 0.7), 0
    )
    return (1 - radius) * float(radii_mm.mean()) + lumps_mm


def _before_push(
    places_mm: np.ndarray, push_mm: float, radii_mm: np.ndarray, depth_mm: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The chiasm moves by `push_mm` along the first axis, thins and widens. Tissue further off moves less."""
    height, back, left = places_mm
    beyond = height - push_mm
    reach_back, reach_left = (radii_mm[1:] * rng.uniform(0.75, 1.7)).tolist()
    near = np.exp(-(np.square(back / reach_back) + np.square(left / reach_left)) / 2)
    below = (1 + (beyond + 3) / (push_mm + rng.uniform(2, 16))).clip(0, 1)
    above = np.exp(-np.square(beyond.clip(0) / rng.uniform(10, 35)) / 2)
    thinning = rng.uniform(0, 0.5) * beyond * np.exp(-np.square(beyond / 5))
    spread = 1 - max(rng.uniform(-0.15, 0.4), 0) * np.exp(-np.square(depth_mm.clip(max=0) / 8) / 2) * below
    return np.stack([height - near * (push_mm * below * above - thinning), back * spread, left * spread])


def paint_mass(
    moved_hu: np.ndarray, still_hu: np.ndarray, mass: GrownMass, brain_hu: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the image with the mass in it, and the mass's share of each voxel.

    `moved_hu` is the image at the mass's `sources_mm`, and `still_hu` the healthy one.
    """
    hu = moved_hu
    if rng.random() < 0.7:  # The skull stays where it is.
        is_skull, was_skull = _near_skull(still_hu), _near_skull(moved_hu)
        hu = np.where(is_skull | was_skull, still_hu, moved_hu)
    share = _slices_blurred((mass.depth_mm / rng.uniform(1, 3) + 0.5).clip(0, 1), rng)
    if rng.random() < 0.4:  # It has not eaten into the bone.
        share = share * ((hu < BONE_HU) & (hu > AIR_HU))
    inside_hu = brain_hu + _inside_hu(mass.depth_mm, rng) + _noise_like(still_hu, brain_hu, rng)
    return hu + share * (inside_hu - hu), share


def _noise_like(hu: np.ndarray, brain_hu: float, rng: np.random.Generator) -> np.ndarray:
    """Mostly as strong as the brain's in each plane, so that its noise does not give a mass away."""
    steps, is_brain = np.abs(np.diff(hu, axis=2)).clip(max=20), np.abs(hu[..., 1:] - brain_hu) < 30
    by_plane = (steps * is_brain).sum((1, 2), keepdims=True) / (is_brain.sum((1, 2), keepdims=True) + 1)
    noise = ndimage.gaussian_filter(rng.standard_normal(hu.shape, np.float32), rng.uniform(0.3, 0.7), radius=1)
    return noise / noise.std() * by_plane * (rng.uniform(0.7, 1.3) if rng.random() < 0.7 else rng.uniform(0, 2))


def _near_skull(hu: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter((hu > BONE_HU) | (hu < AIR_HU), (1, 3, 3))


def _slices_blurred(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = rng.uniform(0, 0.25)
    return ndimage.correlate1d(values, [side, 1 - 2 * side, side], axis=0, mode="nearest")


def _inside_hu(depth_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns the mass's HU above the brain's: dense, isodense or cystic, with patches."""
    kind = rng.choice(("dense", "isodense", "cystic"), p=(0.42, 0.28, 0.3))
    level = {"dense": 12 * 9 ** rng.random(), "isodense": rng.uniform(-8, 12), "cystic": rng.uniform(-45, -10)}[kind]
    coarse = rng.standard_normal(np.array(depth_mm.shape) // 4, np.float32)
    patches = ndimage.uniform_filter(coarse.repeat(4, 0).repeat(4, 1).repeat(4, 2), 3)
    hu = np.full(depth_mm.shape, level, np.float32)
    if rng.random() < (0.55 if kind == "cystic" else 0.12):  # A wall that enhances, or is calcified in places.
        wall = _slices_blurred((rng.uniform(1.3, 3) - depth_mm).clip(0, 1), rng)
        hu += wall * (max(-level, 0) + 10 * 30 ** rng.random() * (1 + rng.uniform(0, 1.5) * patches).clip(0))
    if rng.random() < 0.3:
        hu += patches * rng.uniform(0.1, 0.5) * (abs(level) + 8)
    return hu
