"""How well two masks, two images or two lists of measurements agree."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

ROUNDING_MM = 1e-4
"""A header's last digit must not decide whether a step of 1 mm is within 1 mm."""
MIN_FOR_INTERVAL = 5


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    """0 if both are empty: two refusals do not agree on a nodule."""
    return float(2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1))


def overlap(found: np.ndarray, truth: np.ndarray) -> tuple[float, float, float, float]:
    """Dice, IoU, precision and recall. `truth` must not be empty."""
    both = (found & truth).sum()
    return dice(found, truth), both / (found | truth).sum(), both / max(found.sum(), 1), both / truth.sum()


def surface_distances_mm(
    found: np.ndarray, truth: np.ndarray, spacing_mm: np.ndarray, *, is_cut: bool = False
) -> tuple[float, float]:
    """ASSD and HD95, over the surface voxels of both masks together. Infinite if a mask has no surface.

    `is_cut` is as for `surface_dice`.
    """
    a, b = (mask & ~ndimage.binary_erosion(mask, border_value=is_cut) for mask in (found, truth))
    if not (a.any() and b.any()):
        return np.inf, np.inf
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
        near_mm2 += own[ndimage.distance_transform_edt(other == 0, spacing_mm) <= tolerance_mm + ROUNDING_MM].sum()
    return float(near_mm2 / (a.sum() + b.sum()))


def _corner_areas_mm2(mask: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Returns the area of surface round each point where eight voxels meet: a quarter of each face that it has."""
    cubes = sliding_window_view(mask, (2, 2, 2))
    areas_mm2 = np.zeros(cubes.shape[:3])
    for axis, face_mm2 in enumerate(np.prod(spacing_mm) / np.asarray(spacing_mm), 3):
        areas_mm2 += np.diff(cubes, axis=axis).sum((3, 4, 5)) * face_mm2 / 4
    return areas_mm2


def added_path_mm(
    found: np.ndarray, truth: np.ndarray, spacing_mm: np.ndarray, tolerance_mm: float, *, is_cut: bool = False
) -> float:
    """The length of the true outlines that is not within `tolerance_mm` of the found outline on the same slice.

    That is what someone would have to draw to correct `found`. Erasing costs nothing. Slices lie along the first axis.
    `is_cut` is as for `surface_dice`.
    """
    border, pixel_mm = [(0, 0), (1, 1), (1, 1)], np.asarray(spacing_mm)[1:]
    masks = (np.pad(mask.astype(bool), border, "edge" if is_cut else "constant") for mask in (found, truth))
    added_mm = 0.0
    for ours, theirs in zip(*(_corner_lengths_mm(mask, pixel_mm) for mask in masks), strict=True):
        if ours.any():
            theirs = theirs[ndimage.distance_transform_edt(ours == 0, pixel_mm) > tolerance_mm + ROUNDING_MM]
        added_mm += theirs.sum()
    return float(added_mm)


def _corner_lengths_mm(mask: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    """Returns the length of outline round each point where four pixels meet. It joins the middles of their edges."""
    squares = sliding_window_view(mask, (2, 2), axis=(1, 2))
    between_rows, between_columns = (np.diff(squares, axis=axis).sum((3, 4)) for axis in (3, 4))
    return np.hypot(between_rows * pixel_mm[1], between_columns * pixel_mm[0]) / 2


def is_hit(point_mm: np.ndarray, centre_mm: np.ndarray, diameter_mm: float) -> bool:
    """Tells whether a candidate has found a nodule: it lies within the nodule's radius of its centre, as in LUNA16."""
    return bool(np.linalg.norm(np.subtract(point_mm, centre_mm)) <= diameter_mm / 2)


def percent_difference(found: float, truth: float) -> float:
    """The difference as a percentage of the mean of the two."""
    return 200 * (found - truth) / (found + truth)


def limits_of_agreement(differences: Sequence[float] | np.ndarray) -> tuple[float, float, float]:
    """Bland and Altman's bias, and the limits within which 95% of the differences lie."""
    bias, spread = float(np.mean(differences)), 1.96 * float(np.std(differences, ddof=1))
    return bias, bias - spread, bias + spread


def mean_interval(values: Sequence[float] | np.ndarray) -> tuple[float, float] | None:
    """The bootstrap's 95% interval of a mean. None for too few values."""
    if len(values) < MIN_FOR_INTERVAL:
        return None
    from scipy import stats  # It takes long to import.

    low, high = stats.bootstrap(
        [values], np.mean, method="percentile", rng=np.random.default_rng(0)
    ).confidence_interval
    return float(low), float(high)


def psnr(found: np.ndarray, truth: np.ndarray, peak: float) -> float:
    return float(10 * np.log10(peak**2 / np.square(found - truth).mean(dtype=float)))


def ssim(found: np.ndarray, truth: np.ndarray, peak: float) -> float:
    """Within slices, with the usual 11-pixel Gaussian window, on values counted from -1024 HU."""
    x, y = found.astype(float) + 1024, truth.astype(float) + 1024
    mx, my, squares, xy = ndimage.gaussian_filter([x, y, x * x + y * y, x * y], 1.5, radius=5, axes=(2, 3))
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    level = (2 * mx * my + c1) / (mx**2 + my**2 + c1)
    return float((level * (2 * (xy - mx * my) + c2) / (squares - mx**2 - my**2 + c2))[:, 5:-5, 5:-5].mean())
