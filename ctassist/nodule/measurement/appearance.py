"""A suggested nodule type, and the solid part. Both come from the HU under the mask, so they follow edits."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.wording import mark as _

TYPES = {"solid": _("Solid"), "part-solid": _("Part-solid"), "ground-glass": _("Ground glass")}
SOLID_HU = -300
CORE_MM = 4.0
COEFFICIENTS = Path(__file__).parents[2] / "weights" / "nodule-type.json"


@dataclass(frozen=True)
class Appearance:
    suggested_type: str
    solid: Mask
    """The largest connected part above SOLID_HU. It may be empty."""


def appearance(scan: Scan, mask: Mask) -> Appearance:
    suggested = list(TYPES)[int((np.append(features(scan, mask), 1) @ _coefficients()).argmax())]
    labels = ndimage.label(mask.voxels & (scan.hu[mask.box] > SOLID_HU))[0]
    solid = Mask.of(labels == np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1, mask.start)
    # The regression learnt from few large hazy nodules, and overlooks a small core in one.
    if suggested == "ground-glass" and _has_core(solid, scan):
        suggested = "part-solid"
    return Appearance(suggested, solid)


def _has_core(solid: Mask, scan: Scan) -> bool:
    """A vessel that runs through the haze is thinner."""
    depth_mm = ndimage.distance_transform_edt(np.pad(solid.voxels, 1), scan.grid.spacing_mm)
    return bool(2 * depth_mm.max() > CORE_MM)


def features(scan: Scan, mask: Mask) -> np.ndarray:
    """Attenuation of the whole, of the largest section and of its core; and what tells partial volume from haze."""
    turn = Reorientation.towards(scan.grid)
    hu, inside = turn.array(scan.hu[mask.box]).clip(-1000, 300), turn.array(mask.voxels)
    k = inside.sum((1, 2)).argmax()
    depth = ndimage.distance_transform_edt(np.pad(inside[k], 1))[1:-1, 1:-1]
    core = hu[k][depth >= depth.max() / 2]
    diameter_mm = np.cbrt(6 / np.pi * mask.count * scan.grid.voxel_mm3)
    levels = [*np.quantile(hu[inside], (0.1, 0.5, 0.9)), *np.quantile(core, (0.1, 0.5)), np.median(hu[k][inside[k]])]
    coarseness = min(scan.grid.spacing_mm.max() / diameter_mm, 1)
    return np.array([*levels, np.log(min(diameter_mm, 30)), coarseness, (hu[inside] > SOLID_HU).mean()])


@cache
def _coefficients() -> np.ndarray:
    """Of a logistic regression, from `ctassist train nodule-type`."""
    return np.array(json.loads(COEFFICIENTS.read_text(encoding="utf-8"))["coefficients"])
