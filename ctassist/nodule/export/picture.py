"""Pictures of nodules: three planes each, in the lung window, with outline and axes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ctassist.io.picture import NOTICE, REFERENCE, TILE, WARNING, caption, plane_tile, write_picture
from ctassist.nodule.export import style
from ctassist.nodule.segmentation.doubts import DOUBTS
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.mask import Mask
from ctassist.scan.section import PLANES

OUTLINE = (255, 194, 8)


def summary(nodule: Nodule) -> str:
    other = nodule.off_axial_long_axis
    return (
        f"{nodule.side or 'side undetermined'}, {nodule.long_axis_mm:.1f} x {nodule.short_axis_mm:.1f} mm "
        f"(mean {nodule.mean_diameter_mm:.1f}{f'; {other.plane} {other.length_mm:.1f}' if other else ''}), "
        f"{nodule.volume_mm3:.0f} mm3, {nodule.mean_hu:.0f} HU ({nodule.min_hu:.0f} to {nodule.max_hu:.0f})"
    )


def write_overlay(path: Path, nodules: Mapping[int, Nodule], heading: str = NOTICE) -> None:
    parts = [caption([heading], len(PLANES) * TILE)]
    for number, nodule in nodules.items():
        parts.append(caption([f"Nodule {number}: {summary(nodule)}"], len(PLANES) * TILE))
        parts.append(caption([f"Doubtful: {DOUBTS[key]}" for key in nodule.doubts], len(PLANES) * TILE, WARNING))
        parts.append(np.hstack([tile(nodule, plane) for plane in PLANES]))
    write_picture(path, np.vstack(parts))


def width_for(nodule: Nodule) -> float:
    return max(40.0, 2 * (nodule.off_axial_long_axis_mm or nodule.long_axis_mm))


def tile(nodule: Nodule, plane: str, reference: Mask | None = None, width_mm: float | None = None) -> np.ndarray:
    """The plane that was measured, or the one through the centre. `reference` is outlined in green."""
    axes = [a for a in (nodule.long_axis, nodule.short_axis, nodule.off_axial_long_axis) if a and a.plane == plane]
    centre_mm = np.array(nodule.centre_mm)
    if axes:
        normal = PLANES[plane][0]
        centre_mm = centre_mm + normal * ((axes[0].middle_mm - centre_mm) @ normal)
    width_mm = width_mm or width_for(nodule)
    outlines = [*([(reference, REFERENCE)] if reference else []), (nodule.mask, OUTLINE)]
    lines_mm = [np.array([axis.start_mm, axis.end_mm]) for axis in axes if reference is None]
    return plane_tile(nodule.scan, plane, centre_mm, width_mm, style.LUNG_WINDOW_HU, outlines, lines_mm)
