"""What a mask's shape and surroundings say about whether it can be a lung lesion."""

import numpy as np
from scipy import ndimage

from ctassist.scan.mask import Mask

LUNG_HU = -500
SHELL_MM = 3.0
TUBE_LENGTH_MM = 15.0
TUBE_ELONGATION = 3.0


def lung_contact(mask: Mask, hu: np.ndarray, spacing_mm: np.ndarray) -> float:
    """The share of the mask's surroundings that is lung. What lies beyond the slices' edges is not."""
    margin = np.ceil(SHELL_MM / spacing_mm).astype(int)
    box = [slice(part.start - m, part.stop + m) for part, m in zip(mask.box, margin, strict=True)]
    box[0] = slice(max(box[0].start, 0), min(box[0].stop, len(hu)))
    inside = mask.within(tuple(box))
    shell = np.argwhere(ndimage.maximum_filter(inside, 2 * margin + 1) & ~inside) + [part.start for part in box]
    in_scan = shell[((shell >= 0) & (shell < hu.shape)).all(1)]
    return float((hu[tuple(in_scan.T)] < LUNG_HU).sum() / len(shell))


def is_tube(mask: Mask, spacing_mm: np.ndarray) -> bool:
    """Long and thin, as a vessel is."""
    offsets_mm = (mask.indices - mask.indices.mean(0)) * spacing_mm
    spread = offsets_mm.T @ offsets_mm / len(offsets_mm) + np.eye(3) * spacing_mm.min() ** 2 / 12
    # An ellipsoid's axes are this many of its standard deviations.
    _, width_mm, length_mm = np.sqrt(20 * np.linalg.eigvalsh(spread))
    return bool(length_mm > max(TUBE_LENGTH_MM, TUBE_ELONGATION * width_mm))
