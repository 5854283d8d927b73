"""Finding a scan's padding: the corners beyond a round field of view, or the rest of a larger grid."""

import numpy as np
from scipy import ndimage

from ctassist.nodule.lungs.aerated import NOISY_AIR_HU
from ctassist.nodule.lungs.morphology import dilated, eroded, grown_box
from ctassist.scan import Mask

_CORNERS = np.ix_(*[[0, -1]] * 3)


def blank_part(hu: np.ndarray) -> np.ndarray:
    """Marks what is filled with one value, from the corners on."""
    blank = np.zeros(hu.shape, bool)
    for value in _fillings(hu):
        pieces = ndimage.label(hu == value)[0]
        blank |= np.isin(pieces, pieces[_CORNERS][hu[_CORNERS] == value], kind="table")
    return blank


def meets_blank_part(hu: np.ndarray, mask: Mask) -> bool:
    """Whether a mask reaches a blank part, or the half-filled voxels next to one."""
    box = grown_box(mask.box, 4, hu.shape)
    slices, own = hu[box[0]], mask.within(box)
    # Few masks have any filling near them, and that is far quicker to see.
    if not any((eroded(hu[box] == value) & dilated(own, 3)).any() for value in _fillings(slices)):
        return False
    return bool((blank_part(slices)[:, box[1], box[2]] & dilated(own, 2)).any())


def _fillings(hu: np.ndarray) -> np.ndarray:
    """Lists the values of the corners that are flat. Programs fill with air, less than that, or zero."""
    corners, inwards = hu[_CORNERS], hu[np.ix_([0, -1], *([1 % n, -2 % n] for n in hu.shape[1:]))]
    return np.unique(corners[(corners == inwards) & ((corners < NOISY_AIR_HU) | (corners == 0))])
