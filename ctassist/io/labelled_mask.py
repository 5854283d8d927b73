"""A structure as someone drew and named it."""

from dataclasses import dataclass

from ctassist.scan.mask import Mask


@dataclass(frozen=True)
class LabelledMask:
    id: str
    name: str
    """For a plain label map, the label's value."""
    mask: Mask
    """On the grid of the scan that it was read for."""
