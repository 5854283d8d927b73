"""Planning organ-at-risk volumes: an organ and a margin round it."""

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.optic.structures import Structure
from ctassist.scan.grid import Grid, Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.segment import Segment

MAX_MARGIN_MM = 15.0
TG263_LENGTH = 16


def checked_margin(margin_mm: float) -> float:
    if not 0 < margin_mm <= MAX_MARGIN_MM:
        raise InputError("bad_margin", limit=f"{MAX_MARGIN_MM:g}")
    return margin_mm


def _margin_voxels(grid: Grid, margin_mm: float) -> np.ndarray:
    """Rounded outward, so that 2 mm is not nothing on 3 mm slices."""
    return np.maximum(np.ceil(checked_margin(margin_mm) / grid.spacing_mm - 1e-3), 1).astype(int)


def achieved_margin(grid: Grid, margin_mm: float) -> str:
    """Left-right, front-back and up-down."""
    upright = Reorientation.towards(grid).grid(grid)
    return " x ".join(f"{mm:.1f}" for mm in (_margin_voxels(upright, margin_mm) * upright.spacing_mm)[::-1]) + " mm"


def grow(mask: Mask, grid: Grid, margin_mm: float) -> Mask:
    reach = _margin_voxels(grid, margin_mm)
    padded = np.pad(mask.voxels, np.column_stack([reach, reach]))
    grown = Mask.of(ndimage.distance_transform_edt(~padded, 1 / reach) <= 1 + 1e-6, tuple(mask.start - reach))
    box = tuple(slice(max(part.start, 0), min(part.stop, n)) for part, n in zip(grown.box, grid.shape, strict=True))
    return Mask.of(grown.within(box), tuple(part.start for part in box))


def prv_name(organ: str, margin_mm: float) -> str:
    """Returns TG-263's name for an organ's PRV, with the margin where that is whole and fits in 16 characters."""
    root, side = organ, ""
    if organ.endswith(("_L", "_R")):
        root, side = organ[:-2], organ[-2:]
    if margin_mm == round(margin_mm):
        for digits in (f"{round(margin_mm):02}", f"{round(margin_mm)}"):
            name = f"{root}_PRV{digits}{side}"
            if len(name) <= TG263_LENGTH:
                return name
    return f"{root}_PRV{side}"


def planning_risk_volume(structure: Structure, organ: Mask, grid: Grid, margin_mm: float) -> Segment:
    return Segment(
        name=prv_name(structure.name, checked_margin(margin_mm)),
        colour=structure.colour,
        terminology=structure.terminology,
        mask=grow(organ, grid, margin_mm),
        algorithm="AUTOMATIC",
        margin=f"{structure.name} plus {margin_mm:g} mm, achieved {achieved_margin(grid, margin_mm)}",
    )
