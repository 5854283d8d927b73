"""Weighs a candidate by where it lies. The networks see only a patch, in which an aorta or a chin looks like a mass."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import expit, logit

from ctassist.nodule.detection.candidate import Candidate
from ctassist.nodule.lungs import Lungs
from ctassist.scan import Scan

AROUND_MM, MIN_LUNG_AROUND = 2.0, 0.15
BONE_HU = 200
"""Or blood with contrast agent. No tumour is as dense."""
FREE_MM, MM_A_LOGIT, MIN_LOGITS, MAX_LOGITS = 3.0, 2.5, 0.5, 3.5
"""Beyond `FREE_MM`, the mask's own coarseness, a candidate loses these logits."""
_STEPS = np.array([step for step in product(range(-2, 3), repeat=3) if any(step)])
DIRECTIONS = _STEPS / np.linalg.norm(_STEPS, axis=1, keepdims=True)


def placed(candidate: Candidate, scan: Scan, lungs: Lungs) -> Candidate | None:
    """Drops a candidate that is not of the lungs, and lowers the score of one that only borders on them.

    A tumour at the hilum or the apex has its centre outside the lungs, so that alone must not drop it.
    """
    centre_mm, radius_mm = candidate.centre_mm, candidate.diameter_mm / 2
    outside_mm = float(lungs.distance_at(centre_mm[None])[0])
    if not outside_mm:
        return candidate
    around_mm = centre_mm + (radius_mm + AROUND_MM) * DIRECTIONS
    in_scan = [scan.grid.contains(index) for index in scan.grid.to_index(around_mm)]
    if lungs.holds(around_mm).sum() < MIN_LUNG_AROUND * sum(in_scan):
        return None
    core = scan.grid.box_around(np.rint(scan.grid.to_index(centre_mm)), radius_mm / 2)
    if np.median(scan.hu[core]) > BONE_HU:
        return None
    if outside_mm <= FREE_MM:
        return candidate
    penalty = min(MIN_LOGITS + (outside_mm - FREE_MM) / MM_A_LOGIT, MAX_LOGITS)
    return replace(candidate, score=float(expit(logit(candidate.score) - penalty)))
