"""How a skull base lies in a scan. A place is (up, back, left) from between the cochleae, in mm of an adult's head."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ctassist.scan.grid import Grid

EAR_MM = 34.5
"""From the midline to an adult's cochlea."""
# The line from between the cochleae to the medulla, this far away, leans back by this much in a usual planning CT.
MEDULLA_MM = (24.0, 32.0)
MEDULLA_DEGREES = 25.0
SIZES = (0.5, 1.35)


@dataclass(frozen=True, eq=False)
class Frame:
    origin_mm: np.ndarray
    axes: np.ndarray
    """The head's superior, posterior and left, in RAS."""
    size: float = 1.0
    """As a share of an adult's."""

    @classmethod
    def of_contours(cls, left_mm: np.ndarray, right_mm: np.ndarray, brainstem_mm: np.ndarray) -> "Frame":
        """Takes the centres of an adult's cochleae, and the brainstem's voxels (n, 3).

        Adults' cochleae lie 60 to 80 mm apart whatever the size of the brainstem, so all adults count as one size.
        """
        origin_mm, left = (left_mm + right_mm) / 2, (left_mm - right_mm) / np.linalg.norm(left_mm - right_mm)
        offsets = brainstem_mm - origin_mm
        distances = np.linalg.norm(offsets, axis=1)
        is_medulla = (distances > MEDULLA_MM[0]) & (distances < MEDULLA_MM[1]) & (offsets[:, 2] < -MEDULLA_MM[0] / 2)
        up = -offsets[is_medulla].mean(0)
        up -= left * (up @ left)
        up = Rotation.from_rotvec(-MEDULLA_DEGREES * left, degrees=True).apply(up / np.linalg.norm(up))
        return cls(origin_mm, np.array([up, np.cross(up, left), left]))

    @classmethod
    def fitted(cls, places: np.ndarray, points_mm: np.ndarray, weights: np.ndarray) -> "Frame":
        """Returns the frame that best puts places (n, 3) at points (n, 3), by least squares."""
        place, point_mm = np.average(places, 0, weights), np.average(points_mm, 0, weights)
        u, _, vt = np.linalg.svd((weights[:, None] * (places - place)).T @ (points_mm - point_mm))
        # Superior, posterior and left are a left-handed set. The other hand would be a mirror image.
        axes = u * [1, 1, -np.sign(np.linalg.det(u @ vt))] @ vt
        offsets = (points_mm - point_mm) @ axes.T
        # The places hold the error, so it is they that are regressed on the points.
        size = weights @ np.square(offsets).sum(1) / max(weights @ (offsets * (places - place)).sum(1), 1e-6)
        size = float(np.clip(size, *SIZES))
        return cls(point_mm - size * place @ axes, axes, size)

    def to_ras(self, places: np.ndarray) -> np.ndarray:
        return self.origin_mm + self.size * places @ self.axes

    def to_place(self, points_mm: np.ndarray) -> np.ndarray:
        return (points_mm - self.origin_mm) @ np.linalg.inv(self.axes) / self.size

    def moved(self, source: Grid, target: Grid) -> "Frame":
        """Returns the frame at the same voxels, as `target` places them."""
        places = EAR_MM * np.vstack([np.eye(3), -np.eye(3)])
        return Frame.fitted(places, target.to_ras(source.to_index(self.to_ras(places))), np.ones(len(places)))
