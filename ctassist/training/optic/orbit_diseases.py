"""Thickened nerves and removed eyes, drawn into a training window and its targets. Values run from -1 to 1."""

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import normalise
from ctassist.optic.contouring.window import ORGANS
from ctassist.training.optic.appearance import VOXEL_MM, streaks

THICKENED_SHARE, REMOVED_SHARE = 0.35, 0.27
NERVE, EYE, LENS = map(ORGANS.index, ("nerve", "eye", "lens"))
BONE = 0.75


def with_diseases(image: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    chance = rng.random()
    if chance < THICKENED_SHARE and (target[NERVE] > 0.5).any():
        _thicken_nerve(image, target, rng)
    elif chance > 1 - REMOVED_SHARE and (target[EYE] > 0.5).any():
        _remove_eye(image, target, rng)
    if rng.random() < 0.2:  # Streaks must pass for neither.
        image += streaks(image.shape, rng)
    return image, target


def _blend(image: np.ndarray, share: np.ndarray, hu: float | np.ndarray) -> None:
    image += share * (normalise(np.asarray(hu)) - image)


def _thicken_nerve(image: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> None:
    """A glioma or a sheath meningioma, as a tube or a spindle along the nerve in the orbit."""
    nerve = target[NERVE] > 0.5
    first = np.flatnonzero(nerve.any((0, 2)))[0]
    along = (np.arange(nerve.shape[1])[:, None] - first - rng.uniform(6, 20)) / rng.uniform(7, 18)
    extra_mm = rng.uniform(1.4, 4.5) * np.exp(-(np.abs(along) ** rng.uniform(2, 6)))
    outside_mm = ndimage.distance_transform_edt(~nerve, VOXEL_MM * (rng.uniform(0.6, 1), 1, 1))
    room = (1 - target[EYE]) * ~ndimage.maximum_filter(image > BONE, (1, 1, 3))
    share = (extra_mm - outside_mm + 0.5).clip(0, 1) * extra_mm.clip(0, 1) * room
    share = ndimage.gaussian_filter(share.astype(np.float32), (0.35, 0.5, 0.5), radius=1)
    keeps_core = rng.random() < 0.4
    _blend(
        image,
        share * (1 - keeps_core * target[NERVE]),
        rng.uniform(25, 60) if rng.random() < 0.6 else rng.uniform(60, 160),
    )
    np.maximum(target[NERVE], share, out=target[NERVE])


def _remove_eye(image: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> None:
    """Fat, scar or air takes the globe's place, often round a dense implant. The nerve's stump stays."""
    globe = ndimage.gaussian_filter(target[EYE], (0.5, 1.2, 1.2), radius=2)
    gone = (globe * rng.uniform(1.5, 4)).clip(0, 1) * (1 - target[NERVE])
    patches = ndimage.gaussian_filter(rng.standard_normal(image.shape, np.float32), (0.7, 2, 2), radius=3)
    filling_hu = rng.choice((rng.uniform(-110, -30), rng.uniform(45, 100), -1000), p=(0.35, 0.55, 0.1))
    _blend(image, gone, filling_hu + patches / patches.std() * rng.uniform(0, 30))
    if rng.random() < 0.4:
        offsets_mm = (np.moveaxis(np.indices(image.shape), 0, -1) - ndimage.center_of_mass(globe)) * VOXEL_MM
        ball = (rng.uniform(7, 13) - np.linalg.norm(offsets_mm, axis=-1)).clip(0, 1).astype(np.float32)
        _blend(image, ball * gone, rng.uniform(130, 500))
    target[[EYE, LENS]] = 0
