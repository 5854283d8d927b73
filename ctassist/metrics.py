"""How well two masks, or two images, agree."""

import numpy as np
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


def psnr(found: np.ndarray, truth: np.ndarray, peak: float) -> float:
    return float(10 * np.log10(peak**2 / np.square(found - truth).mean(dtype=float)))


def ssim(found: np.ndarray, truth: np.ndarray, peak: float) -> float:
    """Within slices, with the usual 11-pixel Gaussian window, on values counted from -1024 HU."""
    x, y = found.astype(float) + 1024, truth.astype(float) + 1024
    mx, my, squares, xy = ndimage.gaussian_filter([x, y, x * x + y * y, x * y], 1.5, radius=5, axes=(2, 3))
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    level = (2 * mx * my + c1) / (mx**2 + my**2 + c1)
    return float((level * (2 * (xy - mx * my) + c2) / (squares - mx**2 - my**2 + c2))[:, 5:-5, 5:-5].mean())
