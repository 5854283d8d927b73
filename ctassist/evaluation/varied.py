"""Changed copies of a head's CT, on which the optic pathway and the skull base are tested."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import Grid, Reorientation
from ctassist.scan.scan import Scan
from ctassist.scan.section import resample


class Varied(NamedTuple):
    scan: Scan
    in_source: Grid
    """Where the scan's voxels lie in the head that it was made from."""

    def labels_from(self, labels: np.ndarray, grid: Grid) -> np.ndarray:
        """The head's own labels, on `scan`."""
        return _resampled(labels, grid, self.in_source)

    def labels_on(self, labels: np.ndarray, grid: Grid) -> np.ndarray:
        """Labels found on `scan`, brought back onto the head's own grid."""
        return _resampled(labels, self.in_source, grid)


def _resampled(labels: np.ndarray, grid: Grid, target: Grid) -> np.ndarray:
    result = np.zeros(target.shape, np.uint8)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box:
            source = grid.crop(box)
            near = target.box_around(target.to_index(source.to_ras(np.array(source.shape) / 2)), 40)
            share = resample((labels[box] == label).astype(np.float32), source, target.crop(near), 0)
            result[near][share > 0.5] = label
    return result


def with_hu(scan: Scan, hu: np.ndarray) -> Varied:
    return Varied(Scan(hu, scan.grid), scan.grid)


def noisy(scan: Scan, noise_hu: float, sharpening: float = 0) -> Varied:
    hu = scan.hu.astype(np.float32)
    if sharpening:
        hu += sharpening * (hu - ndimage.uniform_filter(hu, (1, 3, 3)))
    return with_hu(scan, hu + noise_hu * np.random.default_rng(0).standard_normal(hu.shape, np.float32))


def with_ball(scan: Scan, centre_mm: np.ndarray, diameter_mm: float, ball_hu: float) -> Varied:
    grid, hu = scan.grid, scan.hu.copy()
    box = grid.box_around(grid.to_index(centre_mm), diameter_mm)
    points_mm = grid.crop(box).to_ras(np.moveaxis(np.indices(hu[box].shape), 0, -1))
    hu[box][np.linalg.norm(points_mm - centre_mm, axis=-1) < diameter_mm / 2] = ball_hu
    return with_hu(scan, hu)


def reordered(scan: Scan, turn: Reorientation, shift_mm: tuple[float, float, float]) -> Varied:
    """The same voxels in another order, and at another origin."""
    grid = turn.grid(scan.grid)
    return Varied(Scan(turn.array(scan.hu), replace(grid, origin_mm=grid.origin_mm + shift_mm)), grid)
