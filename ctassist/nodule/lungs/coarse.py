"""The coarse copy of a scan in which the lungs are found."""

import numpy as np

from ctassist.scan import Grid, Scan
from ctassist.scan.grid import Reorientation

COARSE_MM = 3.0
HU_RANGE = (-1024, 600)


def coarse_scan(scan: Scan) -> Scan:
    """Returns a scan with the axes of an axial CT, and voxels of about `COARSE_MM`. A coarse scan stays as it is.

    It averages squares of pixels, and skips slices. Padding stays below air, which noise never does once averaged.
    """
    upright = Reorientation.towards(scan.grid)
    fine, grid = upright.array(scan.hu), upright.grid(scan.grid)
    step = max(int(COARSE_MM / grid.spacing_mm[0] + 0.25), 1)
    sides = np.clip(np.rint(COARSE_MM / grid.spacing_mm[1:]), 1, fine.shape[1:]).astype(int)
    rows, columns = np.array(fine.shape[1:]) // sides
    hu = np.empty((len(fine[::step]), rows, columns), np.int16)
    for section, coarse in zip(fine[::step], hu, strict=True):
        clipped = section[: rows * sides[0], : columns * sides[1]].astype(np.float32).clip(*HU_RANGE)
        strips = clipped.reshape(rows, sides[0], -1).sum(1)
        coarse[:] = np.rint(strips.reshape(-1, sides[1]) @ np.full(sides[1], 1 / sides.prod(), np.float32)).reshape(
            rows, columns
        )
    origin_mm = grid.to_ras(np.array([0, *(sides - 1) / 2]))
    return Scan(hu, Grid(hu.shape, origin_mm, grid.steps_mm * np.array([step, *sides])[:, None]))
