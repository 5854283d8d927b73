"""Turns parallel slices, each at its own position, into a scan on an orthogonal grid."""

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.scan.grid import Grid
from ctassist.scan.scan import DicomSource, Scan, find_gaps, require_size

AIR_HU = -1024
# Scanners round positions, often to 0.1 mm.
POSITION_TOLERANCE_MM = 0.11


def stack_slices(
    hu: np.ndarray,
    positions_mm: np.ndarray,
    pixel_steps_mm: np.ndarray,
    thickness_mm: float,
    dicom: DicomSource | None = None,
) -> Scan:
    """`positions_mm` are in order; `pixel_steps_mm` lead to the next row and the next column (RAS)."""
    normal = np.cross(pixel_steps_mm[1], pixel_steps_mm[0])
    normal /= np.linalg.norm(normal)
    if (positions_mm[-1] - positions_mm[0]) @ normal < 0:
        normal = -normal
    heights = (positions_mm - positions_mm[0]) @ normal
    if np.any(np.diff(heights) < 0.01):
        raise InputError("repeated_slices")

    step = heights[-1] / (len(hu) - 1) if len(hu) > 1 else thickness_mm
    regular = positions_mm[0] + np.arange(len(hu))[:, None] * step * normal
    if np.abs(regular - positions_mm).max() <= POSITION_TOLERANCE_MM:
        return Scan(hu, Grid(hu.shape, positions_mm[0], np.vstack([step * normal, pixel_steps_mm])), dicom=dicom)

    # The finer spacing of a series that has two is kept, so that no detail is averaged away.
    step = float(np.quantile(np.diff(heights), 0.1, method="higher"))
    steps = np.vstack([step * normal, pixel_steps_mm])
    offsets = np.round((positions_mm - positions_mm[0]) @ np.linalg.inv(steps), 3)
    low = np.floor(offsets.min(0))
    shape = tuple((np.ceil(offsets.max(0) - 0.01) - low + (1, *hu.shape[1:])).astype(int).tolist())
    require_size(shape)
    grid = Grid(shape, positions_mm[0] + low @ steps, steps)
    return Scan(_resample(hu, offsets - low, shape), grid, True, find_gaps(heights, offsets[:, 0]), dicom)


def _resample(hu: np.ndarray, offsets: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linear between slices, after moving each to its own place within the plane."""

    def placed(k: int) -> np.ndarray:
        return ndimage.affine_transform(
            hu[k], np.eye(2), -offsets[k, 1:], shape[1:], np.float32, order=1, mode="grid-constant", cval=AIR_HU
        )

    result = np.empty(shape, np.float32)
    source = np.interp(np.arange(shape[0]), offsets[:, 0], np.arange(len(hu)))
    above = placed(0)
    for k in range(len(hu) - 1):
        below, above = above, placed(k + 1)
        for target in np.flatnonzero((source >= k) & (source <= k + 1)):
            result[target] = below + (source[target] - k) * (above - below)
    return result
