"""Values on a grid, read quickly at many points."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import grid_sample

from ctassist.scan.grid import Grid


@dataclass(frozen=True)
class Volume:
    values: torch.Tensor
    """(channels, slices, rows, columns)."""
    grid: Grid

    def at(self, points_mm: np.ndarray) -> np.ndarray:
        """Returns the values at points (planes, rows, columns, 3), channels first. The grid's edges repeat."""
        shape = np.array(self.grid.shape)
        to_places = (2 * np.linalg.inv(self.grid.steps_mm) / shape)[:, ::-1]
        first = (1 / shape - 1)[::-1] - self.grid.origin_mm @ to_places
        places = points_mm.reshape(-1, 3) @ to_places.astype(np.float32) + first.astype(np.float32)
        where = torch.from_numpy(places).float().reshape(1, *points_mm.shape)
        return grid_sample(self.values[None], where, padding_mode="border", align_corners=False)[0].numpy()
