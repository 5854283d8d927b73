"""Whether a small structure looks as it did in the prior scan. In doubt, it does not."""

import numpy as np
from scipy import ndimage

from ctassist.scan import Point, Scan

AIR_HU = -1000
CEILINGS_HU = (200, -550)
"""Under the second, ground glass counts about as much as the vessels and the chest wall beside it."""
STEP_MM, SMOOTHING_MM = 1.0, 1.5
MARGIN_MM, SURROUND_MM = 2.0, 7.0
MAX_DIAMETER_MM = 20.0
MAX_SHIFT_MM = 3.0
MIN_CONTRAST_HU = 100.0
MAX_MASS_SHARE = 0.08
"""Growth counts from a quarter of the volume. The diameter is a rough one, and half of it may lie in the wall."""
MAX_PEAK_SHARE = 0.15


def looks_the_same(scan: Scan, centre_mm: Point, prior: Scan, prior_mm: Point, diameter_mm: float) -> bool:
    """Lays the two places over each other, and tells whether neither the mass nor any part of it has changed."""
    if diameter_mm > MAX_DIAMETER_MM:
        return False
    radius_mm = diameter_mm / 2
    half = int(np.ceil((radius_mm + SURROUND_MM + MAX_SHIFT_MM) / STEP_MM))
    offsets_mm = (np.moveaxis(np.indices((2 * half + 1,) * 3), 0, -1) - half) * STEP_MM
    away_mm = np.linalg.norm(offsets_mm, axis=-1)
    near = away_mm <= radius_mm + SURROUND_MM
    now, then = _cubes(scan, centre_mm + offsets_mm), _cubes(prior, prior_mm + offsets_mm)
    index = _laid_over(then[0], now[0][near], offsets_mm[near] / STEP_MM)
    return index is not None and all(
        _agree(ours[near], ndimage.map_coordinates(theirs, index, order=1, mode="nearest"), away_mm[near], diameter_mm)
        for ours, theirs in zip(now, then, strict=True)
    )


def _agree(now: np.ndarray, then: np.ndarray, away_mm: np.ndarray, diameter_mm: float) -> bool:
    """A change counts against the structure's own contrast and size, so that a faint one is judged as strictly."""
    own = away_mm <= diameter_mm / 2 + MARGIN_MM
    # A deeper breath darkens all of the lung.
    change = (now - then - np.median((now - then)[~own]))[own]
    contrast_hu = then[away_mm <= max(diameter_mm / 4, STEP_MM)].mean() - np.percentile(then, 10)
    mass = contrast_hu * np.pi / 6 * diameter_mm**3
    return bool(
        contrast_hu >= MIN_CONTRAST_HU
        and abs(change.sum()) * STEP_MM**3 <= MAX_MASS_SHARE * mass
        and np.abs(change).max() <= MAX_PEAK_SHARE * contrast_hu
    )


def _cubes(scan: Scan, points_mm: np.ndarray) -> list[np.ndarray]:
    """Gives one for each ceiling. Smoothing takes away most of what the kernel and the noise add."""
    index = np.moveaxis(scan.grid.to_index(points_mm), -1, 0)
    hu = ndimage.map_coordinates(scan.hu, index, np.float64, order=1, mode="nearest")
    return [ndimage.gaussian_filter(hu.clip(AIR_HU, most), SMOOTHING_MM / STEP_MM) for most in CEILINGS_HU]


def _laid_over(cube: np.ndarray, target: np.ndarray, offsets: np.ndarray) -> np.ndarray | None:
    """Gives the indices at which a cube fits `target`, shifted and turned. A rigid move cannot hide growth."""
    images, middle = [cube, *np.gradient(cube)], len(cube) // 2
    move = np.zeros(6)
    for _ in range(8):
        index = (middle + offsets + move[:3] + np.cross(move[3:], offsets)).T
        values, *slopes = (ndimage.map_coordinates(image, index, order=1, mode="nearest") for image in images)
        gradient = np.stack(slopes, -1)
        design = np.hstack([gradient, np.cross(offsets, gradient)])
        misfit = target - values
        move += np.linalg.lstsq(design, misfit - np.median(misfit), rcond=1e-3)[0]
    return np.asarray(index) if np.linalg.norm(move[:3]) * STEP_MM <= MAX_SHIFT_MM else None
