"""Changes to a normalised training window, for what the crops hold too little of."""

import numpy as np
import torch
from scipy import ndimage

from ctassist.nodule.segmentation.denoising import denoised
from ctassist.nodule.segmentation.inputs import HU_RANGE
from ctassist.training.nodule.noise import any_noise

LOW_DOSE_SHARE = 0.35
MAX_NOISE_HU = 165.0


def turned_window(stack: np.ndarray, corner: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """Returns a square window of every slice: its pixel (y, x) is the stack's at `corner + steps @ (y, x)`.

    Beyond its edges the stack is mirrored, as it is for inference.
    """
    points = np.indices((size, size)).transpose(1, 2, 0) @ steps.T + corner
    grid = (2 * points + 1) / stack.shape[1:] - 1
    return torch.nn.functional.grid_sample(
        torch.from_numpy(np.ascontiguousarray(stack, np.float32))[None],
        torch.from_numpy(grid[None, ..., ::-1].astype(np.float32)),
        padding_mode="reflection",
        align_corners=False,
    )[0].numpy()


def vary_nodule(window: np.ndarray, mask: np.ndarray, spacing_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gives some nodules a cavity or a ground-glass rim."""
    is_large = mask.sum() * spacing_mm.prod() > np.pi / 6 * 8**3
    if is_large and rng.random() < 0.1:
        return add_cavity(window, mask, spacing_mm, rng)
    if is_large and rng.random() < 0.07:
        return add_haze(window, mask, spacing_mm, rng)
    return window


def vary_reconstruction(window: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """Another kernel, dose and calibration, smoothed as the click would smooth it."""
    if rng.random() < 0.35:
        blurred = ndimage.gaussian_filter(window, rng.uniform(0.6, 1.2), axes=(1, 2))
        window = window + np.float32(rng.uniform(-1, 1.7 if zoom < 1.5 else 1)) * (window - blurred)
    if rng.random() < LOW_DOSE_SHARE:
        noise = any_noise(window.shape, rng) * np.float32(rng.uniform(0, MAX_NOISE_HU) * 2 / np.ptp(HU_RANGE))
        # A coarse window averages the scan's voxels after they are clipped: the noise falls, and air gets denser.
        window = window + ((window + noise).clip(-1, 1) - window) / np.float32(zoom)
    if rng.random() < 0.5:
        window = (window + 1) * np.float32(rng.uniform(0.92, 1.08)) - 1 + np.float32(rng.normal(0, 0.03))
    return denoised(window.clip(-1, 1))


def thicken(window: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merges pairs of slices. Readers outline most of what shows through a thick slice."""
    pairs = (len(window) // 2, 2, *window.shape[1:])
    images, targets = (array[: 2 * pairs[0]].reshape(pairs) for array in (window, target))
    return images.mean(1), (targets.mean(1) + targets.max(1)) / 2


def add_cavity(window: np.ndarray, mask: np.ndarray, spacing_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fills the lesion's core with gas."""
    depth = ndimage.distance_transform_edt(mask, spacing_mm)
    wall_mm = rng.uniform(1.8, max(2.0, 0.7 * depth.max()))
    unevenness = ndimage.gaussian_filter(rng.standard_normal(mask.shape), 3 / spacing_mm)
    cavity = depth > np.maximum(wall_mm + 0.8 * unevenness / unevenness.std(), 1.5)
    share = ndimage.gaussian_filter(cavity.astype(np.float32), 0.6 / spacing_mm)
    gas = rng.uniform(-1, -0.85) + rng.uniform(0, 0.05) * rng.standard_normal(mask.shape)
    return (window * (1 - share) + gas * share).astype(np.float32)


def add_haze(window: np.ndarray, mask: np.ndarray, spacing_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Makes the lesion part-solid: ground glass round a dense core."""
    offsets_mm = (np.moveaxis(np.indices(mask.shape, np.float32), 0, -1) - np.argwhere(mask).mean(0)) * spacing_mm
    radius_mm = np.cbrt(mask.sum() * spacing_mm.prod() * 3 / (4 * np.pi))
    unevenness = ndimage.gaussian_filter(rng.standard_normal(mask.shape), 2 / spacing_mm)
    distance_mm = np.linalg.norm(offsets_mm - rng.normal(0, 0.15 * radius_mm, 3), axis=-1)
    inside = distance_mm + rng.uniform(0, 0.8) * unevenness / unevenness.std() < rng.uniform(0.2, 0.7) * radius_mm
    core, lesion = (
        ndimage.gaussian_filter(part.astype(np.float32), 0.5 / spacing_mm)
        for part in (inside & mask, ndimage.binary_dilation(mask, np.ones((1, 3, 3))))
    )
    lung = float(np.quantile(window[mask.any((1, 2))], 0.2))
    contrast = max(float(np.quantile(window[mask], 0.7)) - lung, 0.1)
    haze = lung + (window - lung) * min(rng.uniform(0.25, 0.7) / contrast, 1)
    haze = haze + rng.uniform(0, 0.05) * rng.standard_normal(mask.shape)
    faded = window + lesion * (haze - window)
    return (faded + core * (np.maximum(window, rng.uniform(0.3, 0.6)) - faded)).astype(np.float32)


def add_neighbour(
    window: np.ndarray,
    mask: np.ndarray,
    spacing_mm: np.ndarray,
    neighbour: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Pastes another lesion, an image and its mask, beside this one. A third of them touch it."""
    image, other = neighbour
    own, pasted = np.argwhere(mask), np.argwhere(other)
    direction = rng.standard_normal(3) * (0.7, 1, 1)
    direction /= np.linalg.norm(direction)
    # The two lie on either side of a plane, with their outermost points facing each other.
    tip, other_tip = (_tip(voxels, spacing_mm, sign * direction) for voxels, sign in ((own, 1), (pasted, -1)))
    gap_mm = np.linalg.norm(direction * spacing_mm) + max(rng.uniform(-2.5, 5), 0)
    shift = np.rint(tip + gap_mm * direction / spacing_mm - other_tip)
    share = ndimage.gaussian_filter(ndimage.binary_dilation(other).astype(np.float32), 0.6, axes=(1, 2))
    moved = ndimage.affine_transform((image + 1) * share, np.ones(3), -shift, window.shape, order=0)
    # Where both partly fill a voxel, their tissue adds up.
    lung = np.quantile(window, 0.2)
    return np.minimum(window + np.maximum(moved - 1 - lung, 0), np.maximum(np.maximum(window, moved - 1), 0.55))


def _tip(voxels: np.ndarray, spacing_mm: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The middle of the voxels that lie furthest in a direction."""
    heights_mm = voxels * spacing_mm @ direction
    return voxels[heights_mm > heights_mm.max() - 0.5].mean(0)
