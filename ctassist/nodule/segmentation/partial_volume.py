"""Keeping a small mask's volume from depending on where the voxels happen to fall."""

import numpy as np
from scipy.special import expit, logit

from ctassist.nodule.segmentation.correction import ProbabilityMap

# A voxel counts from nothing to whole over this range of logits round 0.
EDGE_LOGITS = 5.0
MAX_SHIFT = 1.0


def with_partial_volume(found: ProbabilityMap) -> ProbabilityMap:
    """Shifts the logits until the mask has as many whole voxels as its partly filled ones add up to."""
    logits = logit(found.values.clip(0, 1))
    ranked = np.sort(logits[logits > -EDGE_LOGITS], None)[::-1].clip(max=EDGE_LOGITS)
    count = round(float((0.5 + ranked / EDGE_LOGITS).clip(0, 1).sum()))
    if not 0 < count < len(ranked):
        return found
    shift = ranked[count - 1 : count + 1].mean().clip(-MAX_SHIFT, MAX_SHIFT)
    return ProbabilityMap(expit(logits - shift), found.start)
