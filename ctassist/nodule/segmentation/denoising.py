"""Smoothing a window of a low-dose scan. Training and inference share this."""

import numpy as np
from scipy import ndimage

from ctassist.nodule.segmentation.inputs import HU_RANGE

# Smoothing sets in gradually over this range of noise, so that two like scans are treated alike.
NOISE_HU = (35.0, 65.0)
SIGMA_PIXELS = 0.55
MEDIAN_PER_SIGMA = 0.6745


def denoised(window: np.ndarray) -> np.ndarray:
    """Smooths each slice of a normalised window as far as its noise calls for. At a normal dose it stays as it is."""
    share = np.float32(np.interp(noise_hu(window), NOISE_HU, (0, 1)))
    if not share:
        return window
    return window + share * (ndimage.gaussian_filter(window, SIGMA_PIXELS, axes=(1, 2)) - window)


def noise_hu(window: np.ndarray) -> float:
    """Estimates the noise of single pixels from the diagonal detail of the middle slices, which edges hardly have."""
    middle = window[max(len(window) // 2 - 2, 0) : len(window) // 2 + 3]
    detail = np.diff(np.diff(middle, axis=1), axis=2) / 2
    return float(np.median(np.abs(detail)) / MEDIAN_PER_SIGMA * np.ptp(HU_RANGE) / 2)
