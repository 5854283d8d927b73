"""Scans generated from simple shapes. They show no patient."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import PATIENT_AXES, Box, Grid, Point
from ctassist.scan.scan import Scan

Shape = Callable[[np.ndarray], np.ndarray]
"""Maps RAS points (..., 3) to roughly their signed distance from a surface in mm, negative inside."""

LUNG_HU = -850.0
# A shape is first looked for at every so many voxels.
SEARCH_STEP = 4


def ellipsoid(centre_mm: Point, radii_mm: Point) -> Shape:
    def distance(points: np.ndarray) -> np.ndarray:
        scaled = (points - centre_mm) / radii_mm + 1e-9
        radius = np.linalg.norm(scaled, axis=-1)
        return (radius - 1) * radius / np.linalg.norm(scaled / radii_mm, axis=-1)

    return distance


def ball(centre_mm: Point, diameter_mm: float) -> Shape:
    return lambda points: np.linalg.norm(points - centre_mm, axis=-1) - diameter_mm / 2


def tube(through_mm: Point, direction: Point, diameter_mm: float) -> Shape:
    unit = np.array(direction) / np.linalg.norm(direction)
    return lambda points: np.linalg.norm(np.cross(points - through_mm, unit), axis=-1) - diameter_mm / 2


def centred_grid(
    centre_mm: Point, size_mm: Point, spacing_mm: Point = (1.25, 0.7, 0.7), axes: np.ndarray = PATIENT_AXES
) -> Grid:
    """`size_mm` and `spacing_mm` are in array order, slices first."""
    shape = np.rint(np.divide(size_mm, spacing_mm)).astype(int)
    steps = axes * np.array(spacing_mm)[:, None]
    return Grid(tuple(shape.tolist()), centre_mm - (shape - 1) / 2 @ steps, steps)


@dataclass(frozen=True)
class Phantom:
    grid: Grid

    def points(self) -> np.ndarray:
        """Gives (..., 3). Each coordinate lies in one block of memory, on which shapes work several times faster."""
        indices = np.indices(self.grid.shape, float)
        return self.grid.origin_mm + np.moveaxis(np.tensordot(self.grid.steps_mm.T, indices, 1), 0, -1)

    def mask(self, shape: Shape) -> np.ndarray:
        return shape(self.points()) < 0

    def scan(self, *layers: tuple[Shape, float], noise_hu: float = 20.0, blur_mm: float = 0.5, seed: int = 0) -> Scan:
        """Paints each shape with its HU over plain lung, in order, then blurs and adds noise."""
        points, spacing_mm = self.points(), self.grid.spacing_mm
        hu = np.full(self.grid.shape, LUNG_HU)
        for shape, value in layers:
            for box in self._boxes_round(shape, points):
                distance = shape(points[box])
                # How far the distance changes across a voxel gives the share of the voxel that is inside.
                across = np.maximum(np.linalg.norm(np.gradient(distance), axis=0), spacing_mm.min())
                hu[box] += (value - hu[box]) * np.clip(0.5 - distance / across, 0, 1)
        hu = ndimage.gaussian_filter(hu, blur_mm / spacing_mm)
        hu += np.random.default_rng(seed).normal(0, noise_hu, hu.shape)
        return Scan(hu.round().astype(np.int16), self.grid)

    def _boxes_round(self, shape: Shape, points: np.ndarray) -> list[Box]:
        """Gives the box that holds a shape and the voxels next to it, or none if the shape lies beyond the grid."""
        step = SEARCH_STEP
        is_near = shape(points[::step, ::step, ::step]) < step * np.linalg.norm(self.grid.spacing_mm)
        boxes = ndimage.find_objects(is_near.astype(np.uint8))
        return [tuple(slice(max(step * (part.start - 1), 0), step * part.stop + 1) for part in box) for box in boxes]
