"""Whether a lesion lies on the pleura. Fissures are not seen."""

import numpy as np
from scipy import ndimage

from ctassist.nodule.lungs.model import Coverage, Lungs
from ctassist.nodule.lungs.morphology import dilated, grown_box
from ctassist.scan import Mask, Scan

SOLID_HU = -300
REACH_MM = 3.5
"""The lungs' mask is coarse, so the wall may seem to start this far from where it does."""
MIN_CONTACT_MM3 = 8.0


def is_on_pleura(scan: Scan, mask: Mask, lungs: Lungs) -> bool | None:
    """Tells whether unbroken tissue joins a mask to the chest wall, the diaphragm or the mediastinum.

    None if the scan shows no lungs, or ends beside the mask.
    """
    if lungs.coverage is Coverage.NONE:
        return None
    spacing_mm = scan.grid.spacing_mm
    margin = np.ceil(REACH_MM / spacing_mm).astype(int)
    box = grown_box(mask.box, margin, scan.grid.shape)
    lesion = mask.within(box)
    near = ndimage.distance_transform_edt(~lesion, spacing_mm) <= REACH_MM
    # Smoothing keeps low-dose noise from bridging a thin layer of lung.
    solid = ndimage.gaussian_filter(scan.hu[box].astype(np.float32), 0.5 / spacing_mm) > SOLID_HU
    joined = dilated(lesion, int(margin.max()), within=solid & near) & ~lesion
    # The coarse grid stops short of the scan's last slices, and what lies there is no wall for that reason.
    index = lungs.grid.to_index(scan.grid.crop(box).to_ras(np.argwhere(joined)))
    wall = ~lungs.holds(lungs.grid.to_ras(index.clip(0, np.subtract(lungs.grid.shape, 1))))
    if wall.sum() * scan.grid.voxel_mm3 >= MIN_CONTACT_MM3:
        return True
    is_cut = any(part.start == 0 or part.stop == size for part, size in zip(mask.box, scan.grid.shape, strict=True))
    return None if is_cut else False
