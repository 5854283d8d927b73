"""A suggested nodule type, and the solid part. Both come from the HU under the mask, so they follow edits."""

import json
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.wording import mark as _


class NoduleType(StrEnum):
    SOLID = "solid"
    PART_SOLID = "part-solid"
    GROUND_GLASS = "ground-glass"


TYPES: dict[str, str] = {
    NoduleType.SOLID: _("Solid"),
    NoduleType.PART_SOLID: _("Part-solid"),
    NoduleType.GROUND_GLASS: _("Ground glass"),
}
SOLID_HU = -300
CORE_MM = 4.0
# Cuts on the predicted texture rating, which runs from 1, ground glass, to 5, solid.
SOLID_FROM, GROUND_GLASS_BELOW = 4.15, 2.7
# The regression learnt from nodules of up to this size.
LARGEST_MM = 30.0
COEFFICIENTS = Path(__file__).parents[2] / "weights" / "nodule-type.json"


@dataclass(frozen=True)
class Appearance:
    suggested_type: NoduleType
    solid: Mask
    """The largest connected part above SOLID_HU. It may be empty."""


def appearance(scan: Scan, mask: Mask) -> Appearance:
    labels = ndimage.label(mask.voxels & (scan.hu[mask.box] > SOLID_HU))[0]
    solid = Mask.of(labels == np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1, mask.start)
    texture = np.append(features(scan, mask), 1) @ _coefficients()
    if texture >= SOLID_FROM:
        return Appearance(NoduleType.SOLID, solid)
    # Few large ground-glass nodules were rated, and the regression overlooks a small core in one.
    if texture >= GROUND_GLASS_BELOW or _has_core(solid, scan):
        return Appearance(NoduleType.PART_SOLID, solid)
    return Appearance(NoduleType.GROUND_GLASS, solid)


def features(scan: Scan, mask: Mask) -> np.ndarray:
    """Gives the attenuation of the whole, the largest section and its core, and what tells partial volume from haze."""
    upright = Reorientation.towards(scan.grid)
    hu, inside = upright.array(scan.hu[mask.box]).clip(-1000, 300), upright.array(mask.voxels)
    largest = inside.sum((1, 2)).argmax()
    depth = ndimage.distance_transform_edt(np.pad(inside[largest], 1))[1:-1, 1:-1]
    core = hu[largest][depth >= depth.max() / 2]
    diameter_mm = np.cbrt(6 / np.pi * mask.count * scan.grid.voxel_mm3)
    return np.array(
        [
            *np.quantile(hu[inside], (0.1, 0.5, 0.9)),
            *np.quantile(core, (0.1, 0.5)),
            np.median(hu[largest][inside[largest]]),
            np.log(min(diameter_mm, LARGEST_MM)),
            min(scan.grid.spacing_mm.max() / diameter_mm, 1),
            (hu[inside] > SOLID_HU).mean(),
        ]
    )


def _has_core(solid: Mask, scan: Scan) -> bool:
    """A vessel that runs through ground glass is thinner than a core."""
    depth_mm = ndimage.distance_transform_edt(np.pad(solid.voxels, 1), scan.grid.spacing_mm)
    return bool(2 * depth_mm.max() > CORE_MM)


@cache
def _coefficients() -> np.ndarray:
    """Reads the linear regression that `ctassist train nodule-type` fitted."""
    return np.array(json.loads(COEFFICIENTS.read_text(encoding="utf-8"))["coefficients"])
