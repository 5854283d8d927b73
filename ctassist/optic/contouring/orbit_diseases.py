"""What a network that knows thickened nerves and removed eyes adds to the networks that know healthy orbits."""

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.model import Contourer
from ctassist.optic.contouring.predict import VIEWS, Pose, Sides, predict_sides
from ctassist.optic.structures import Structure

# A nerve is thickened if this much is seen round the healthy one, leaving out a rim of one pixel.
MIN_SHEATH_MM3 = 120.0
MIN_EYE_SHARE = 0.5


def with_orbit_diseases(sides: Sides, network: Contourer, image: Field, pose: Pose) -> tuple[Sides, set[Structure]]:
    """Returns `sides` with thickened nerves and without removed eyes, and the nerves that are thickened.

    A healthy orbit comes back as it is.
    """
    glance = predict_sides(network, image, pose, VIEWS[:1])
    thickened = {
        nerve for nerve in sides if _sheath_mm3(glance[nerve]["nerve"], sides[nerve]["nerve"]) > MIN_SHEATH_MM3
    }
    closer = predict_sides(network, image, pose) if thickened else {}
    changed = {nerve: dict(organs) for nerve, organs in sides.items()}
    for nerve, organs in changed.items():
        grid = organs["nerve"].grid
        if nerve in thickened:
            organs["nerve"] = Field(np.maximum(organs["nerve"].values, closer[nerve]["nerve"].values), grid)
        if _seen_mm3(glance[nerve]["eye"]) < MIN_EYE_SHARE * _seen_mm3(organs["eye"]):
            organs["eye"] = organs["lens"] = Field(np.zeros(grid.shape, np.float32), grid)
    return changed, thickened


def _sheath_mm3(diseased: Field, healthy: Field) -> float:
    near = ndimage.maximum_filter(healthy.on(diseased.grid) > 0.3, (1, 3, 3))
    return float(((diseased.values > 0.5) & ~near).sum() * diseased.grid.voxel_mm3)


def _seen_mm3(probability: Field) -> float:
    return float((probability.values > 0.5).sum() * probability.grid.voxel_mm3)
