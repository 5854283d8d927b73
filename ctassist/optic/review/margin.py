"""Expanding a mask by a margin in millimetres, on slices that may be tilted or unevenly spaced."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ctassist.errors import InputError
from ctassist.scan.grid import Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.slices import SliceLayout

MAX_MARGIN_MM = 15.0
SHORTFALL = 0.05
"""Whole pixels may fall short of the margin by this share, so that 3 mm is three pixels of 0.977 mm and not four."""
SLICE_TOLERANCE_MM = 0.02
NO_MARGIN_MM = 1e-3
"""Stands in for a margin of 0 along one axis, so that distances can be measured in margins."""

Margin = float | tuple[float, float, float]
"""In mm: the same all round, or left-right, front-back and up-down."""
MarginLike = float | Sequence[float]


class Rounding(StrEnum):
    """How a margin becomes whole slices and pixels."""

    OUTWARD = "outward"
    """It takes in each slice that it reaches at all, so 2 mm is not nothing on 5 mm slices."""
    NEAREST = "nearest"
    """It takes in each slice whose middle it reaches, so 3 mm is not 5 mm on 2.5 mm slices."""


@dataclass(frozen=True, eq=False)
class Expansion:
    mask: Mask
    depth_mm: np.ndarray
    """How far inside the true outline each pixel's centre lies, on the mask's box and one more pixel round it."""


def checked_margin(margin_mm: MarginLike) -> Margin:
    """Returns the margin, as one number if it is the same all round, or refuses it."""
    try:
        by_axis = _by_patient_axis(margin_mm)
    except (TypeError, ValueError):
        by_axis = np.zeros(3)
    if not (by_axis.min() >= 0 and 0 < by_axis.max() <= MAX_MARGIN_MM):
        raise InputError("bad_margin", limit=f"{MAX_MARGIN_MM:g}")
    left_right, front_back, up_down = by_axis.tolist()
    return left_right if left_right == front_back == up_down else (left_right, front_back, up_down)


def checked_rounding(rounding: str) -> Rounding:
    try:
        return Rounding(rounding)
    except ValueError:
        raise InputError("bad_choice", value=rounding, choices=", ".join(Rounding)) from None


def margin_text(margin_mm: Margin) -> str:
    """As in "3" or "2 x 2 x 1.5"."""
    return " x ".join(f"{mm:g}" for mm in np.atleast_1d(margin_mm))


def expand(organ: Mask, layout: SliceLayout, margin_mm: Margin, rounding: Rounding = Rounding.OUTWARD) -> Expansion:
    """Returns what lies within a margin of an organ's voxels. Margins by axis are the radii of an ellipsoid."""
    margins_mm = _by_array_axis(checked_margin(margin_mm), layout)
    widest_mm = float(margins_mm.max())
    pixel_mm = np.linalg.norm(layout.pixel_steps_mm, axis=1)
    # On a tilted series, the pixel straight above another has another row and column.
    origins = layout.positions_mm @ np.linalg.pinv(layout.pixel_steps_mm)
    radii_mm = {k: _radii_mm(layout, k, margins_mm, rounding) for k in np.unique(organ.indices[:, 0]).tolist()}
    reached = sorted(set().union(*radii_mm.values()))
    border = np.ceil(margins_mm[1:] / pixel_mm + np.ptp(origins[reached], axis=0)).astype(int) + 2
    sections = np.pad(organ.voxels, [(0, 0), (border[0], border[0]), (border[1], border[1])])

    depth_mm = np.full((reached[-1] - reached[0] + 1, *sections.shape[1:]), -MAX_MARGIN_MM)
    for k, radii in radii_mm.items():
        distance_mm = _distance_mm(sections[k - organ.start[0]], pixel_mm, margins_mm, rounding)
        for target, radius_mm in radii.items():
            shift = np.round(origins[k] - origins[target], 2)
            seen_mm = ndimage.shift(distance_mm, shift, order=1, mode="nearest") if shift.any() else distance_mm
            np.maximum(depth_mm[target - reached[0]], radius_mm - seen_mm, out=depth_mm[target - reached[0]])
    # Along an axis with no margin the depth falls so steeply that the outline would cut into the organ's pixels.
    np.maximum(depth_mm, -max(widest_mm + pixel_mm.min() / 2, pixel_mm.max()), out=depth_mm)

    top, left = np.subtract(organ.start[1:], border).tolist()
    rows, columns = np.ogrid[top : top + depth_mm.shape[1], left : left + depth_mm.shape[2]]
    depth_mm[:, (rows < 0) | (rows >= layout.size[0]) | (columns < 0) | (columns >= layout.size[1])] = -widest_mm
    mask = Mask.of(depth_mm > 0, (reached[0], top, left))
    first = np.subtract(mask.start, (reached[0], top + 1, left + 1))
    return Expansion(mask, depth_mm[tuple(map(slice, first, first + mask.voxels.shape + (0, 2, 2)))])


def achieved_mm(organ: Mask, prv: Mask, layout: SliceLayout) -> tuple[float, ...]:
    """Measures how far a PRV's voxels reach beyond its organ's: left-right, front-back and up-down.

    Each is the smaller of the two ends, so it shows where the scan cuts the margin short.
    """
    directions = np.vstack([layout.normal, layout.grid.directions[1:]])
    pixel_mm, faces_mm = np.linalg.norm(layout.pixel_steps_mm, axis=1), _faces_mm(layout)
    ends_mm = []
    for mask in (organ, prv):
        voxels = mask.indices
        in_plane_mm = layout.positions_mm[voxels[:, 0]] @ directions[1:].T + voxels[:, 1:] * pixel_mm
        low = [faces_mm[mask.box[0].start], *in_plane_mm.min(0)]
        high = [faces_mm[mask.box[0].stop], *in_plane_mm.max(0)]
        ends_mm.append(np.array([np.negative(low), high]))
    by_array_axis = (ends_mm[1] - ends_mm[0]).min(0)
    return tuple(by_array_axis[list(Reorientation.towards(layout.grid).order[::-1])].tolist())


def reaches(organ: Mask, voxels: Mask, layout: SliceLayout, margin_mm: Margin) -> bool:
    """Tells whether the centre of any of these voxels lies clearly within the margin of an organ's voxel's centre."""
    if not voxels.count:
        return False
    directions = np.vstack([layout.normal, layout.grid.directions[1:]]).T / _by_array_axis(margin_mm, layout)
    own, others = (
        (layout.positions_mm[each[:, 0]] + each[:, 1:] @ layout.pixel_steps_mm) @ directions
        for each in (organ.indices, voxels.indices)
    )
    return bool(KDTree(own).query(others)[0].min() <= 1 - 0.01 / np.max(margin_mm))


def _by_patient_axis(margin_mm: MarginLike) -> np.ndarray:
    by_axis = np.asarray(margin_mm, float)
    return by_axis.reshape(3) if by_axis.ndim else by_axis.repeat(3)


def _by_array_axis(margin_mm: Margin, layout: SliceLayout) -> np.ndarray:
    """Each of the scan's axes takes the margin of the patient's axis that it is nearest to."""
    margins_mm = np.empty(3)
    margins_mm[list(Reorientation.towards(layout.grid).order[::-1])] = _by_patient_axis(margin_mm)
    return margins_mm.clip(NO_MARGIN_MM)


def _faces_mm(layout: SliceLayout) -> np.ndarray:
    """The heights at which one slice ends and the next begins, and the scan's two ends."""
    heights = layout.heights_mm
    if len(heights) == 1:
        return np.array([-0.5, 0.5]) * layout.thickness_mm
    beyond = np.pad(heights, 1, "reflect", reflect_type="odd")
    return (beyond[:-1] + beyond[1:]) / 2


def _radii_mm(layout: SliceLayout, k: int, margins_mm: np.ndarray, rounding: Rounding) -> dict[int, float]:
    """How wide the margin round slice `k` is in each slice that it reaches, in the measure of `_distance_mm`."""
    heights, faces = layout.heights_mm, _faces_mm(layout)
    to_centres = np.maximum(np.maximum(faces[k] - heights, heights - faces[k + 1]), 0)
    to_faces = np.maximum(faces[k] - faces[1:], faces[:-1] - faces[k + 1])
    if rounding is Rounding.OUTWARD:
        reached = np.flatnonzero(to_faces < margins_mm[0] - SLICE_TOLERANCE_MM)
    else:
        reached = np.flatnonzero(to_centres < margins_mm[0] + SLICE_TOLERANCE_MM)
    radii = margins_mm.max() * np.sqrt(np.maximum(1 - (to_centres[reached] / margins_mm[0]) ** 2, 0))
    return dict(zip(reached.tolist(), radii.tolist(), strict=True))


def _distance_mm(section: np.ndarray, pixel_mm: np.ndarray, margins_mm: np.ndarray, rounding: Rounding) -> np.ndarray:
    """From each pixel's centre to the nearest edge of a pixel in `section`; negative inside.

    Each axis is stretched until its margin is as wide as the widest.
    """
    squares = np.where(section, 0.0, (4 * MAX_MARGIN_MM) ** 2)
    for axis, (step_mm, margin_mm) in enumerate(zip(pixel_mm, margins_mm[1:], strict=True)):
        pixels, scale = int(np.ceil(margin_mm * (1 - SHORTFALL) / step_mm)), 1.0
        if rounding is Rounding.OUTWARD and margin_mm > NO_MARGIN_MM:
            # Where the last whole pixel's centre would lie outside the margin, the outline moves out just past it.
            scale = min(1.0, margin_mm / ((pixels - 0.4) * step_mm))
        apart = np.abs(np.arange(-pixels - 3, pixels + 4))
        costs = (np.maximum(apart - 0.5, 0) * step_mm * scale * (margins_mm.max() / margin_mm)) ** 2
        squares = ndimage.grey_erosion(squares, structure=-np.expand_dims(costs, 1 - axis), mode="nearest")
    return np.where(section, -pixel_mm.min() / 2, np.sqrt(squares))
