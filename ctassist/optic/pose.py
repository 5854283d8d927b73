"""Where the orbits are, and how the head lies on its slices. Points are RAS mm."""

from dataclasses import dataclass

import numpy as np

from ctassist.scan.grid import Grid


def nerve_landmarks(points_mm: np.ndarray) -> np.ndarray:
    """The centres of a nerve's front, middle and back thirds."""
    along = points_mm[:, 1]
    position = (along.max() - along) / (np.ptp(along) + 1e-6)
    weights = np.exp(-(((position - np.array([[1 / 6], [1 / 2], [5 / 6]])) * 6) ** 2))
    return weights @ points_mm / weights.sum(1, keepdims=True)


def orbit_centre(landmarks_mm: np.ndarray) -> np.ndarray:
    return landmarks_mm[..., :2, :].mean(-2)


def slice_axes(grid: Grid, leftwards: np.ndarray) -> np.ndarray:
    """Superior, posterior and left, with the last two in the plane of the grid's roughly axial slices."""
    up = np.cross(grid.steps_mm[1], grid.steps_mm[2])
    up *= np.sign(up[2]) / np.linalg.norm(up)
    left = leftwards - up * (leftwards @ up)
    left /= np.linalg.norm(left)
    return np.array([up, np.cross(up, left), left])


def head_axes(orbits: "Orbits", chiasm_mm: np.ndarray) -> np.ndarray:
    """Superior, posterior and left of the head itself. In the training scans the pathway lies level, on average."""
    backwards = chiasm_mm - orbits.middle_mm
    up = np.cross(orbits.leftwards, backwards)
    up /= np.linalg.norm(up)
    return np.array([up, np.cross(up, orbits.leftwards), orbits.leftwards])


@dataclass(frozen=True, eq=False)
class Orbits:
    left_mm: np.ndarray
    right_mm: np.ndarray

    def moved(self, source: Grid, target: Grid) -> "Orbits":
        """At the same voxels, as `target` places them."""
        return Orbits(*target.to_ras(source.to_index(np.array([self.left_mm, self.right_mm]))))

    @property
    def middle_mm(self) -> np.ndarray:
        return (self.left_mm + self.right_mm) / 2

    @property
    def leftwards(self) -> np.ndarray:
        return (self.left_mm - self.right_mm) / np.linalg.norm(self.left_mm - self.right_mm)
