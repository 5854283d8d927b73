"""Where voxels lie. The engine works in RAS mm; SimpleITK's LPS is converted here and nowhere else."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.optimize import linear_sum_assignment

Box = tuple[slice, ...]
Point = tuple[float, float, float]

LPS_RAS = np.array([-1.0, -1.0, 1.0])
"""Multiplying by this converts either way."""
PATIENT_AXES = np.array([[0.0, 0.0, 1.0], [0.0, -1.0, 0.0], [-1.0, 0.0, 0.0]])
"""Superior, posterior and left in RAS: the array axes of an ordinary axial CT."""


def as_point(values: np.ndarray) -> Point:
    return float(values[0]), float(values[1]), float(values[2])


@dataclass(frozen=True, eq=False)
class Grid:
    """Array index n (in array order, slices first) lies at `origin_mm + n @ steps_mm`, in RAS."""

    shape: tuple[int, ...]
    origin_mm: np.ndarray
    steps_mm: np.ndarray

    @classmethod
    def of(cls, image: sitk.Image) -> "Grid":
        steps = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()).T[::-1]
        return cls(image.GetSize()[::-1], np.array(image.GetOrigin()) * LPS_RAS, steps * LPS_RAS)

    def to_sitk(self, array: np.ndarray) -> sitk.Image:
        image = sitk.GetImageFromArray(array)
        image.SetOrigin((self.origin_mm * LPS_RAS).tolist())
        image.SetSpacing(self.spacing_mm[::-1].tolist())
        image.SetDirection((self.directions * LPS_RAS)[::-1].T.ravel().tolist())
        return image

    @property
    def box(self) -> Box:
        return tuple(slice(0, n) for n in self.shape)

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.steps_mm, axis=1)

    @property
    def directions(self) -> np.ndarray:
        return self.steps_mm / self.spacing_mm[:, None]

    @property
    def is_orthogonal(self) -> bool:
        return np.allclose(self.directions @ self.directions.T, np.eye(3), atol=1e-3)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.steps_mm)))

    def to_ras(self, index: np.ndarray) -> np.ndarray:
        return self.origin_mm + index @ self.steps_mm

    def to_index(self, ras_mm: np.ndarray) -> np.ndarray:
        return (ras_mm - self.origin_mm) @ np.linalg.inv(self.steps_mm)

    def contains(self, index: np.ndarray) -> bool:
        return bool(np.all((index >= -0.5) & (index <= np.array(self.shape) - 0.5)))

    def box_around(self, index: np.ndarray, reach_mm: float) -> Box:
        # Rounding first keeps float noise from deciding which voxels are in.
        reach = reach_mm / self.spacing_mm
        low = np.maximum(np.ceil(np.round(index - reach, 3)), 0).astype(int)
        high = np.minimum(np.floor(np.round(index + reach, 3)) + 1, self.shape).astype(int)
        return tuple(map(slice, low.tolist(), high.tolist()))

    def crop(self, box: Box) -> "Grid":
        start = np.array([part.start for part in box])
        return Grid(tuple(part.stop - part.start for part in box), self.to_ras(start), self.steps_mm)


@dataclass(frozen=True)
class Reorientation:
    """A reordering and flipping of array axes. It copies nothing and interpolates nothing."""

    order: tuple[int, ...]
    flipped: tuple[int, ...]

    @classmethod
    def towards(cls, grid: Grid, axes: np.ndarray = PATIENT_AXES) -> "Reorientation":
        cosines = axes @ grid.directions.T
        rows, order = linear_sum_assignment(np.abs(cosines), maximize=True)
        return cls(tuple(order.tolist()), tuple(np.flatnonzero(cosines[rows, order] < 0).tolist()))

    def array(self, array: np.ndarray) -> np.ndarray:
        return np.flip(array.transpose(self.order), self.flipped)

    def undo(self, array: np.ndarray) -> np.ndarray:
        return np.flip(array, self.flipped).transpose(np.argsort(self.order))

    def grid(self, grid: Grid) -> Grid:
        shape = tuple(grid.shape[axis] for axis in self.order)
        steps, origin = grid.steps_mm[list(self.order)], grid.origin_mm
        for axis in self.flipped:
            origin = origin + steps[axis] * (shape[axis] - 1)
            steps[axis] *= -1
        return Grid(shape, origin, steps)
