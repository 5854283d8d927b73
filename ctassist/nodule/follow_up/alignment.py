"""The outcome of registering two chest CTs: where each point of one lies in the other. Points are RAS mm."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import Grid

PIN_REACH_MM = 30.0


@dataclass(frozen=True, eq=False)
class Alignment:
    field: np.ndarray
    """The shifts from the current scan to the prior, as (3, ...) on `grid`."""
    grid: Grid

    def to_prior(self, points_mm: np.ndarray) -> np.ndarray:
        """Takes points as (..., 3), with at least one leading axis."""
        index = np.moveaxis(self.grid.to_index(points_mm), -1, 0)
        shifts = [ndimage.map_coordinates(part, index, order=1, mode="nearest") for part in self.field]
        return points_mm + np.stack(shifts, -1)

    def to_current(self, points_mm: np.ndarray) -> np.ndarray:
        guess = points_mm - self.field.mean((1, 2, 3))
        for _ in range(12):
            guess = guess + 0.7 * (points_mm - self.to_prior(guess))
        return guess

    def pinned(self, current_mm: np.ndarray, prior_mm: np.ndarray) -> "Alignment":
        """Bends it smoothly, so that a nodule lies exactly on its counterpart. Far from there it stays as it is."""
        miss_mm = prior_mm - self.to_prior(current_mm[None])[0]
        # A reach of under twice the miss would fold the lung over.
        reach_mm = max(PIN_REACH_MM, 2 * float(np.linalg.norm(miss_mm)))
        centre, weights = self.grid.to_index(current_mm), np.ones(())
        for size, middle, step_mm in zip(self.grid.shape, centre, self.grid.spacing_mm, strict=True):
            away_mm = (np.arange(size) - np.clip(middle, 0, size - 1)) * step_mm
            weights = np.multiply.outer(weights, np.exp(-0.5 * (away_mm / reach_mm) ** 2))
        return Alignment(self.field + np.multiply.outer(miss_mm, weights), self.grid)
