"""Parting lesions that touch, and that the network has outlined as one, at the neck between them."""

import numpy as np
from scipy import ndimage

from ctassist.scan.mask import Mask

# A neck is at most this share as thick as the thinner of the two parts. One in 270 of the readers' masks has one.
NECK = 0.6
MIN_RADIUS_MM = 2.0
LEVEL_RATIO = 1.15


def parted(inside: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray | None:
    """Numbers the parts of a mask, from 1. None if it has no neck."""
    mask = Mask.of(inside)
    if mask.count * spacing_mm.prod() < 2 * (4 / 3 * np.pi * MIN_RADIUS_MM**3):
        return None
    padded = np.zeros(np.add(mask.voxels.shape, 2), bool)
    padded[1:-1, 1:-1, 1:-1] = mask.voxels
    depth_mm = ndimage.distance_transform_edt(padded, spacing_mm)[1:-1, 1:-1, 1:-1]
    radius_mm = MIN_RADIUS_MM
    while radius_mm <= depth_mm.max():
        cores = ndimage.label(depth_mm > NECK * radius_mm, np.ones((3, 3, 3)))[0]
        thick = np.unique(cores[depth_mm >= radius_mm])
        if len(thick) > 1:
            nearest = ndimage.distance_transform_edt(~np.isin(cores, thick), spacing_mm, False, True)
            parts = np.zeros(inside.shape, int)
            parts[mask.box] = cores[tuple(nearest)] * mask.voxels
            return parts
        radius_mm *= LEVEL_RATIO
    return None
