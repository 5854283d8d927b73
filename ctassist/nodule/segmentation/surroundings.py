"""Whether an outline lies in the lungs. To the network, a lump in bowel gas or on the skin looks like a nodule."""

import numpy as np

from ctassist.nodule.lungs import coarse_scan
from ctassist.nodule.lungs.model import find_lungs
from ctassist.nodule.segmentation.ct import Ct
from ctassist.scan import Mask
from ctassist.worker.job import Job, in_worker

AROUND_MM = 5.0
AIR_HU = -500
# Lung is denser than this, except in emphysema.
GAS_HU = -950
MAX_OUTSIDE_MM = 6.0
SAMPLED_VOXELS = 200


def is_outside_lungs(ct: Ct, mask: Mask) -> Job[bool]:
    """Finding the lungs takes longer than a click, so it is done only for an outline that has mere gas round it."""
    margin = np.ceil(AROUND_MM / ct.grid.spacing_mm).astype(int)
    box = tuple(slice(max(part.start - more, 0), part.stop + more) for part, more in zip(mask.box, margin, strict=True))
    around = ct.scan_near(mask.box).hu[box]
    air = around[around < AIR_HU]
    if len(air) and np.median(air) > GAS_HU:
        return False
    scan = ct.whole_scan()
    points_mm = scan.grid.to_ras(mask.indices[:: 1 + mask.count // SAMPLED_VOXELS])
    lungs = yield from in_worker(find_lungs, coarse_scan(scan))
    return not lungs.mask.any() or bool(lungs.distance_at(points_mm).min() > MAX_OUTSIDE_MM)
