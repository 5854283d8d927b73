"""How well two masks, or two images, agree."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    """0 if both are empty: two refusals do not agree on a nodule."""
    return float(2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1))


def overlap(found: np.ndarray, truth: np.ndarray) -> tuple[float, float, float, float]:
    """Dice, IoU, precision and recall. `truth` must not be empty."""
    both = (found & truth).sum()
    return dice(found, truth), both / (found | truth).sum(), both / max(found.sum(), 1), both / truth.sum()


def surface_distances_mm(found: np.ndarray, truth: np.ndarray, spacing_mm: np.ndarray) -> tuple[float, float]:
    """ASSD and HD95, over the surface voxels of both masks together. Infinite if `found` is empty."""
    if not found.any():
        return np.inf, np.inf
    a, b = (mask & ~ndimage.binary_erosion(mask) for mask in (found, truth))
    distances = np.concatenate([ndimage.distance_transform_edt(~to, spacing_mm)[of] for of, to in ((a, b), (b, a))])
    return float(distances.mean()), float(np.quantile(distances, 0.95))


def surface_dice(
    found: np.ndarray, truth: np.ndarray, spacing_mm: np.ndarray, tolerance_mm: float, *, is_cut: bool = False
) -> float:
    """The share of both surfaces' area that lies within `tolerance_mm` of the other surface. 0 if a mask is empty.

    A surface is the faces of a mask's voxels, and distances are taken between their corners. With `is_cut`, the organ
    goes on beyond the arrays, so that the faces on their border are no surface.
    """
    if not (found.any() and truth.any()):
        return 0.0
    masks = [np.pad(mask.astype(bool), 1, "edge" if is_cut else "constant") for mask in (found, truth)]
    tight = ndimage.find_objects((masks[0] | masks[1]).view(np.uint8))[0]
    box = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in tight)
    a, b = (_corner_areas_mm2(mask[box], spacing_mm) for mask in masks)
    near_mm2 = 0.0
    for own, other in ((a, b), (b, a)):
        # A header's last digit must not decide whether a step of 1 mm is within 1 mm.
        near_mm2 += own[ndimage.distance_transform_edt(other == 0, spacing_mm) <= tolerance_mm + 1e-4].sum()
    return float(near_mm2 / (a.sum() + b.sum()))


def _corner_areas_mm2(mask: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Returns the area of surface round each point where eight voxels meet: a quarter of each face that it has."""
    cubes = sliding_window_view(mask, (2, 2, 2))
    areas_mm2 = np.zeros(cubes.shape[:3])
    for axis, face_mm2 in enumerate(np.prod(spacing_mm) / np.asarray(spacing_mm), 3):
        areas_mm2 += np.diff(cubes, axis=axis).sum((3, 4, 5)) * face_mm2 / 4
    return areas_mm2


def psnr(found: np.ndarray, truth: np.ndarray, peak: float) -> float:
    return float(10 * np.log10(peak**2 / np.square(found - truth).mean(dtype=float)))


def ssim(found: np.ndarray, truth: np.ndarray, peak: float) -> float:
    """Within slices, with the usual 11-pixel Gaussian window, on values counted from -1024 HU."""
    x, y = found.astype(float) + 1024, truth.astype(float) + 1024
    mx, my, squares, xy = ndimage.gaussian_filter([x, y, x * x + y * y, x * y], 1.5, radius=5, axes=(2, 3))
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    level = (2 * mx * my + c1) / (mx**2 + my**2 + c1)
    return float((level * (2 * (xy - mx * my) + c2) / (squares - mx**2 - my**2 + c2))[:, 5:-5, 5:-5].mean())
