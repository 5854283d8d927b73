"""Makes a training window look as other patients, protocols and scanners would. Values run from -1 to 1."""

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import normalise
from ctassist.optic.contouring.window import PIXEL_MM, PLANE_MM

VOXEL_MM = np.array([PLANE_MM, PIXEL_MM, PIXEL_MM])
FIRST_ROW_BEHIND_ORBIT = 52
SATURATED = 0.95


def vary_appearance(image: np.ndarray, organs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`organs` is each voxel's share of any structure. What is drawn stays out of it."""
    if rng.random() < 0.35:
        for _ in range(rng.integers(1, 4)):
            _draw_blob(image, organs, rng)
    if rng.random() < 0.1:
        _fill_sinuses(image, rng)
    if rng.random() < 0.35:
        _draw_vessels(image, organs, rng)
    if rng.random() < 0.4:
        _spread_bone(image, rng)
    return _vary_scanner(image, rng)


def streaks(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Rays from metal, which lies in the planes or beside them."""
    rows, columns = np.ogrid[: shape[1], : shape[2]]
    down, across = rows - rng.uniform(-0.3, 1) * shape[1], columns - rng.uniform(-0.5, 1.5) * shape[2]
    rays = ndimage.gaussian_filter(rng.standard_normal((shape[0], 360)), (1, rng.uniform(0.6, 3)), mode="wrap")
    degrees = np.degrees(np.arctan2(down, across)).astype(int)
    fading = 1 + np.hypot(down, across) / rng.uniform(15, 60)
    return (rays[:, degrees] / rays.std() * rng.uniform(0.1, 1) ** 2 / fading).astype(np.float32)


def _draw_blob(image: np.ndarray, organs: np.ndarray, rng: np.random.Generator) -> None:
    """A tumour, or what surgery leaves: soft tissue, fluid, fat or air, in place of whatever was there."""
    radii = rng.uniform(3, 11) * rng.uniform(0.7, 1.3, 3) / VOXEL_MM
    centre = rng.uniform((0.15, 0.25, 0), (0.85, 1, 1)) * image.shape
    box = tuple(
        slice(max(int(c - r - 1), 0), min(int(c + r + 2), n))
        for c, r, n in zip(centre, radii, image.shape, strict=True)
    )
    squared = sum(((index - c) / r) ** 2 for index, c, r in zip(np.ogrid[box], centre, radii, strict=True))
    share = np.clip((1 - np.sqrt(squared)) * radii[1] / 1.5 + 0.5, 0, 1) * (1 - organs[box])
    hu = rng.uniform(10, 130) if rng.random() < 0.8 else rng.choice((-1000, -90, 500))
    image[box] += share * (normalise(np.array(hu)) - image[box])


def _fill_sinuses(image: np.ndarray, rng: np.random.Generator) -> None:
    behind = image[:, rng.integers(25, FIRST_ROW_BEHIND_ORBIT) :]
    air = ndimage.maximum_filter(behind < -SATURATED, (1, 3, 3))
    behind[air] = np.maximum(behind[air], normalise(np.array(rng.uniform(10, 90))))


def _draw_vessels(image: np.ndarray, organs: np.ndarray, rng: np.random.Generator) -> None:
    """Curves round the chiasm, as bright as arteries with contrast."""
    behind = image[:, FIRST_ROW_BEHIND_ORBIT:]
    along = np.linspace(0, 1, 60)[:, None]
    drawn = np.zeros(behind.shape, np.float32)
    for _ in range(rng.integers(3, 9)):
        start, middle, end = rng.uniform(0.2, 0.9, 3) * behind.shape + rng.normal(0, 11, (3, 3)) / VOXEL_MM
        points = np.rint((1 - along) ** 2 * start + 2 * along * (1 - along) * middle + along**2 * end).astype(int)
        inside = ((points >= 0) & (points < behind.shape)).all(1)
        drawn[tuple(points[inside].T)] = rng.uniform(0.5, 2.5)
    width = rng.uniform(0.6, 1.1)
    drawn = ndimage.gaussian_filter(drawn, (0.4, width, width), truncate=2)
    behind += drawn * width * (1 - 0.8 * organs[:, FIRST_ROW_BEHIND_ORBIT:])


def _spread_bone(image: np.ndarray, rng: np.random.Generator) -> None:
    """Thick slices mix bone into its neighbours before the clip, which hides the canal."""
    bone = (image > SATURATED).astype(np.float32)
    spread = ndimage.gaussian_filter(bone, rng.uniform(0.4, 0.6, 3), radius=1)
    image += spread * np.float32(rng.uniform(0.3, 2.2))


def _vary_scanner(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Smoothness and noise vary by plane, as they do across the seam in the lossy training scans."""
    image = image.clip(-1, 1)
    by_plane = (len(image), 1, 1)
    if rng.random() < 0.6:
        blurred = ndimage.gaussian_filter(image, rng.uniform(0.6, 1.1), axes=(1, 2), truncate=2)
        image += (rng.uniform(-0.9, 1) + rng.uniform(-0.3, 0.3, by_plane)).astype(np.float32) * (blurred - image)
    if rng.random() < 0.5:
        blurred = ndimage.correlate1d(image, [0.25, 0.5, 0.25], axis=0, mode="nearest")
        image += np.float32(rng.uniform(-0.7, 0.6)) * (blurred - image)
    soft = 1 - image.clip(-1, 1) ** 2
    if rng.random() < 0.6:
        strength = (rng.uniform(0, 0.33) ** 2 * rng.uniform(0.7, 1.3, by_plane)).astype(np.float32)
        image += strength * soft * rng.standard_normal(image.shape, np.float32)
    return (image * rng.uniform(0.92, 1.15) + soft * rng.normal(0, 0.05)).clip(-1, 1)
