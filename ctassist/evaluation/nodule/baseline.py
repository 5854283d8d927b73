"""Region growing from the click: what the network has to beat. Its settings were tuned on val."""

import numpy as np
from scipy import ndimage

LUNG_HU = -850.0


def grow_region(
    hu: np.ndarray, spacing_mm: np.ndarray, click: np.ndarray, share: float = 0.42, opening: float = 0.85
) -> np.ndarray:
    """Thresholds at `share` of the click's contrast, then opens the region to shed vessels and wall."""
    distance_mm = np.linalg.norm((np.moveaxis(np.indices(hu.shape), 0, -1) - click) * spacing_mm, axis=-1)
    peak = min(hu[distance_mm <= 1.5].max(), 100)
    dense = hu > LUNG_HU + share * (peak - LUNG_HU)
    dense[tuple(click)] = True
    depth_mm = ndimage.distance_transform_edt(dense, spacing_mm)
    radius_mm = depth_mm[distance_mm <= 1.5].max()
    region = _piece_at(dense & (distance_mm <= 3.5 * radius_mm + 1), distance_mm)
    core = _piece_at(region & (depth_mm >= opening * radius_mm), distance_mm)
    return region & (ndimage.distance_transform_edt(~core, spacing_mm) <= opening * radius_mm + 1)


def _piece_at(mask: np.ndarray, distance_mm: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    return mask & (labels == labels.flat[np.where(mask, distance_mm, np.inf).argmin()])
