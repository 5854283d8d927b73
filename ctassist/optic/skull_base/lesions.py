"""Noticing a mass in or against the brainstem. The network has seen no brainstem that one had displaced."""

import numpy as np
from scipy import ndimage

from ctassist.optic.skull_base.predict import Seen

DENSER_HU, DARKER_HU, BONE_HU = 23.0, 18.0, 150.0
MIN_LESION_MM3 = 2000.0
"""Streaks from teeth and from the petrous bones stay below this."""


def lesion_mm3(seen: Seen) -> float:
    """Returns the volume of what is clearly denser than the brainstem and touches it, or is darker and lies within.

    Fluid lies against every brainstem, so a cyst beside it goes unnoticed, as does a mass as dense as brain.
    """
    brainstem = seen.probability.values > 0.5
    own_hu = np.median(seen.hu[brainstem])
    contrast = ndimage.gaussian_filter(seen.hu, 1.0) - own_hu
    beside_bone = ndimage.maximum_filter(seen.hu > own_hu + BONE_HU, 5)
    dense = _solid((contrast > DENSER_HU) & ~beside_bone & seen.held)
    pieces, _ = ndimage.label(dense)
    touching = np.isin(pieces, pieces[dense & ndimage.maximum_filter(brainstem, 3)])
    dark = _solid((contrast < -DARKER_HU) & brainstem)
    return float((touching | dark).sum() * seen.probability.grid.voxel_mm3)


def _solid(voxels: np.ndarray) -> np.ndarray:
    """Leaves out what is as thin as a vessel or a streak."""
    return ndimage.maximum_filter(ndimage.minimum_filter(voxels, 3), 3)
