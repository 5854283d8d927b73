"""Left or right, relative to the patient's own midline.

It looks at one section, and not for the whole lungs, so that a click costs the same on a scan of any length.
"""

from itertools import product

import numpy as np
from scipy import ndimage

from ctassist.nodule.lungs.aerated import AERATED_HU
from ctassist.nodule.lungs.morphology import dilated, eroded
from ctassist.nodule.lungs.names import Side
from ctassist.scan.grid import Grid
from ctassist.scan.scan import Scan
from ctassist.scan.section import plane_grid

PIXEL_MM = 3.0
PIXELS = 271
BOTH_AXES = (0, 1)
OUTSIDE_SCAN = -1e5
MIDLINE_MARGIN_MM = 10.0
MIN_LUNG_MM2 = 500.0
# A narrower field that cuts the body may be a reconstruction of one lung.
WHOLE_CHEST_MM = 250.0


def find_side(scan: Scan, point_mm: np.ndarray) -> Side | None:
    """Finds a point's side. None if the scan does not show the midline, or the point is too close to it."""
    index = scan.grid.to_index(point_mm)
    centre_mm = scan.grid.to_ras(np.clip(index, 0, np.array(scan.grid.shape) - 1))
    corners_mm = scan.grid.to_ras(np.array(list(product(*((0, n) for n in scan.grid.shape)))))
    # Only as much of the plane as the scan can fill.
    half = min(round(np.abs(corners_mm - centre_mm)[:, :2].max() / PIXEL_MM) + 2, PIXELS // 2)
    section = _nearest_section(scan, plane_grid("axial", centre_mm, 2 * half + 1, PIXEL_MM))
    # Opening parts the body from the couch.
    tissue = _opened(section > AERATED_HU)
    labels, count = ndimage.label(tissue)
    if count == 0:
        return None
    walls = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    # Labelling what is round the body is much faster than filling its holes.
    around = ndimage.label(np.pad(~walls, 1, constant_values=True))[0]
    body = (around != around[0, 0])[1:-1, 1:-1]
    midlines = [_between_lungs(body & ~walls), _middle_of_body(body, section > OUTSIDE_SCAN / 10)]
    leftwards_mm = [(half - column) * PIXEL_MM for column in midlines if column is not None]
    if leftwards_mm and min(leftwards_mm) > MIDLINE_MARGIN_MM:
        return Side.LEFT
    if leftwards_mm and max(leftwards_mm) < -MIDLINE_MARGIN_MM:
        return Side.RIGHT
    return None


def _nearest_section(scan: Scan, plane: Grid) -> np.ndarray:
    """Takes the voxel nearest to each pixel of a plane."""
    corner, steps = scan.grid.to_index(plane.origin_mm), plane.steps_mm @ np.linalg.inv(scan.grid.steps_mm)
    rows, columns = np.arange(plane.shape[1])[:, None], np.arange(plane.shape[2])
    indices, inside = [], np.ones(plane.shape[1:], bool)
    for axis, size in enumerate(scan.grid.shape):
        index = np.rint(corner[axis] + rows * steps[1, axis] + columns * steps[2, axis]).astype(int)
        inside &= (index >= 0) & (index < size)
        indices.append(index.clip(0, size - 1))
    return np.where(inside, scan.hu[tuple(indices)], OUTSIDE_SCAN)


def _opened(image: np.ndarray) -> np.ndarray:
    return dilated(eroded(image, axes=BOTH_AXES), axes=BOTH_AXES)


def _between_lungs(enclosed: np.ndarray) -> float | None:
    """Finds the column between two enclosed air spaces that are of like size and lie side by side."""
    labels, count = ndimage.label(_opened(enclosed))
    if count < 2:
        return None
    largest = np.argsort(np.bincount(labels.ravel())[1:])[-2:] + 1
    smaller, larger = (np.nonzero(labels == label)[1] for label in largest)
    if len(smaller) < max(0.3 * len(larger), MIN_LUNG_MM2 / PIXEL_MM**2):
        return None
    right, left = sorted((smaller, larger), key=np.mean)
    if np.quantile(right, 0.95) > np.quantile(left, 0.05):
        return None
    return float(right.min() + left.max()) / 2


def _middle_of_body(body: np.ndarray, in_scan: np.ndarray) -> float | None:
    """Finds the column of the body's centre, if the scan shows enough of the body."""
    is_cut = (dilated(body, axes=BOTH_AXES) & ~in_scan).any()
    width_mm = body.any(0).sum() * PIXEL_MM
    if width_mm < (WHOLE_CHEST_MM if is_cut else WHOLE_CHEST_MM / 2):
        return None
    return float(np.nonzero(body)[1].mean())
