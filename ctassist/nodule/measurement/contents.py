"""Whether a nodule seems to hold calcium or fat, by the unclipped HU under its mask.

Single voxels mislead: noise gives both, a sharp kernel rings brightly inside an edge, and lung mixed with soft tissue
has the attenuation of fat. So the image is smoothed, and a figure must clear its limit by more than the noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan

MARGIN_MM = 6.0
CALCIUM_HU, CALCIUM_BLUR_MM, CALCIUM_DEVIATIONS = 160, 0.7, 1.5
CALCIUM_PEAK_HU = 280
FAT_HU, FAT_BLUR_MM, FAT_DEVIATIONS = (-150, -40), 1.0, 3.0
TISSUE_HU = 30
HALO_MM = 3.0
# The rim of a small ball is several times as strong as its halo, which spreads outwards.
RINGING = 3.0
MIN_FAT_MM2 = 5.0
# Noise is correlated between neighbouring pixels, and hardly at this distance.
NOISE_LAG_MM = 1.5


@dataclass(frozen=True)
class Contents:
    calcium: bool = False
    fat: bool = False


def contents(scan: Scan, mask: Mask) -> Contents:
    margins = np.ceil(MARGIN_MM / scan.grid.spacing_mm).astype(int) + 1
    box = tuple(
        slice(max(part.start - margin, 0), min(part.stop + margin, size))
        for part, margin, size in zip(mask.box, margins, scan.grid.shape, strict=True)
    )
    upright = Reorientation.towards(scan.grid)
    hu, inside = upright.array(scan.hu[box]).astype(np.float32), upright.array(mask.within(box))
    spacing_mm = upright.grid(scan.grid).spacing_mm
    return Contents(_has_calcium(hu, inside, spacing_mm), _has_fat(hu, inside, spacing_mm))


def _has_calcium(hu: np.ndarray, inside: np.ndarray, spacing_mm: np.ndarray) -> bool:
    smooth, noise_hu = _smoothed(hu, spacing_mm, CALCIUM_BLUR_MM)
    dense = smooth > CALCIUM_HU + CALCIUM_DEVIATIONS * noise_hu + RINGING * _undershoot_hu(smooth, inside, spacing_mm)
    # A rib or a vertebra that the outline touches lies mostly outside it.
    labels, count = ndimage.label(dense)
    within, peaks = (np.bincount(labels[part], minlength=count + 1)[1:] for part in (inside, hu >= CALCIUM_PEAK_HU))
    return bool(((2 * within > np.bincount(labels.ravel())[1:]) & (peaks > 0)).any())


def _has_fat(hu: np.ndarray, inside: np.ndarray, spacing_mm: np.ndarray) -> bool:
    smooth, noise_hu = _smoothed(hu, spacing_mm, FAT_BLUR_MM)
    low = smooth < min(FAT_HU[1], TISSUE_HU - FAT_DEVIATIONS * noise_hu)
    # Fat is a pocket within soft tissue. What leads on to lung, or to a bubble of air, is partial volume.
    open_to_air = ndimage.binary_propagation(low & (~inside | (smooth < FAT_HU[0])), np.ones((3, 3, 3)), low)
    pockets = ndimage.label(low & ~open_to_air, np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0))))[0]
    return bool(np.bincount(pockets.ravel())[1:].max(initial=0) * spacing_mm[1:].prod() >= MIN_FAT_MM2)


def _undershoot_hu(smooth: np.ndarray, inside: np.ndarray, spacing_mm: np.ndarray) -> float:
    """Measures the dark halo that a sharp kernel draws round a nodule. It comes with a bright rim within."""
    section = inside.sum((1, 2)).argmax()
    away_mm, hu = ndimage.distance_transform_edt(~inside[section], spacing_mm[1:]), smooth[section]
    halo, beyond = hu[(away_mm > 0) & (away_mm <= HALO_MM)], hu[(away_mm > HALO_MM) & (away_mm <= MARGIN_MM)]
    if not (halo.size and beyond.size):
        return 0.0
    return max(float(np.quantile(beyond, 0.1) - np.quantile(halo, 0.1)), 0.0)


def _smoothed(hu: np.ndarray, spacing_mm: np.ndarray, blur_mm: float) -> tuple[np.ndarray, float]:
    """Gives the image blurred within its slices, and the standard deviation of the noise that is left."""
    smooth = ndimage.gaussian_filter(hu, (0, *(blur_mm / spacing_mm[1:])))
    lag = max(round((NOISE_LAG_MM + blur_mm) / spacing_mm[2]), 1)
    differences = np.abs(smooth[..., lag:] - smooth[..., :-lag])
    # Edges and vessels give the large differences. A quarter of those of pure noise are under 0.45 deviations.
    return smooth, float(np.quantile(differences, 0.25) / 0.45) if differences.size else 0.0
