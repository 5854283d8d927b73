"""Notices lung without any air, which is as dense as the chest wall and so cannot be searched.

It knows three signs: one side has far less lung than the other, one apex is missing, or a lung stands off from the
ribs behind it, where fluid and collapse collect. A smaller consolidation gives none.
"""

import numpy as np

from ctassist.nodule.lungs.aerated import BONE_HU

MIN_SIDE_SHARE = 0.25
"""Of the other side's lung."""
BOTH_SIDES_MM = 240.0
"""A narrower field of view may be meant for one lung."""
MAX_APEX_STEP_MM = 25.0
AT_RIB_MM, OFF_RIB_MM = 12.0, 20.0
MIN_AT_RIB_SHARE = 0.25
MIN_SEEN_MM2 = 1000.0


def has_airless_part(hu: np.ndarray, lung: np.ndarray, spacing_mm: np.ndarray, middle: int) -> bool:
    """The arrays have the axes of an axial CT: slices, rows towards the back, and columns towards the left."""
    sides = np.s_[..., :middle], np.s_[..., middle:]
    smaller, larger = sorted(int(lung[side].sum()) for side in sides)
    has_both_sides = hu.shape[2] * spacing_mm[2] >= BOTH_SIDES_MM
    if has_both_sides and smaller < MIN_SIDE_SHARE * larger:
        return True
    tops = [np.flatnonzero(lung[side].any((1, 2))).max(initial=0) for side in sides]
    if has_both_sides and np.ptp(tops) * spacing_mm[0] > MAX_APEX_STEP_MM:
        return True
    return any(_stands_off_ribs(hu[side] > BONE_HU, lung[side], spacing_mm) for side in sides)


def _stands_off_ribs(bone: np.ndarray, lung: np.ndarray, spacing_mm: np.ndarray) -> bool:
    """Looks backwards from the lung, and counts the places where the next bone is near and where it is far."""
    rows = np.arange(lung.shape[1])[:, None]
    back = np.where(lung, rows, -1).max(1, initial=-1)
    behind = bone & (rows > back[:, None])
    gaps_mm = (behind.argmax(1) - back)[(back >= 0) & behind.any(1)] * spacing_mm[1]
    near, far = (gaps_mm <= AT_RIB_MM).sum(), (gaps_mm >= OFF_RIB_MM).sum()
    return bool(far * spacing_mm[0] * spacing_mm[2] >= MIN_SEEN_MM2 and near < MIN_AT_RIB_SHARE * (near + far))
