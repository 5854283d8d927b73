"""What a network that knows thickened nerves and removed eyes adds to the networks that know healthy orbits."""

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.model import Contourer
from ctassist.optic.contouring.predict import VIEWS, Pose, Sides, predict_sides
from ctassist.optic.structures import Structure

# A nerve is thickened if it is this thick along such a stretch. Healthy ones reach 15 to 30 mm2.
THICKENED_MM2, STRETCH_ROWS = 40.0, 7
MIN_EYE_SHARE = 0.5


def with_orbit_diseases(sides: Sides, network: Contourer, image: Field, pose: Pose) -> tuple[Sides, set[Structure]]:
    """Returns `sides` with thickened nerves and without removed eyes, and the nerves that are thickened.

    A healthy orbit comes back as it is.
    """
    glance = predict_sides(network, image, pose, VIEWS[:1])
    thickened = {nerve for nerve in sides if _section_mm2(glance[nerve]["nerve"]) > THICKENED_MM2}
    closer = predict_sides(network, image, pose) if thickened else {}
    changed = {nerve: dict(organs) for nerve, organs in sides.items()}
    for nerve, organs in changed.items():
        grid = organs["nerve"].grid
        if nerve in thickened:
            organs["nerve"] = Field(np.maximum(organs["nerve"].values, closer[nerve]["nerve"].values), grid)
        if _seen_mm3(glance[nerve]["eye"]) < MIN_EYE_SHARE * _seen_mm3(organs["eye"]):
            organs["eye"] = organs["lens"] = Field(np.zeros(grid.shape, np.float32), grid)
    return changed, thickened


def _section_mm2(nerve: Field) -> float:
    """Returns the largest cross-section that the nerve keeps up along a stretch."""
    areas_mm2 = (nerve.values * (nerve.values > 0.2)).sum((0, 2)) * nerve.grid.spacing_mm[::2].prod()
    return float(ndimage.minimum_filter1d(areas_mm2, STRETCH_ROWS).max())


def _seen_mm3(probability: Field) -> float:
    return float((probability.values > 0.5).sum() * probability.grid.voxel_mm3)
