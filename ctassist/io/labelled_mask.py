"""A structure as someone drew and named it."""

from dataclasses import dataclass

from ctassist.scan import Mask


@dataclass(frozen=True)
class LabelledMask:
    id: str
    name: str
    """For a plain label map, the label's value."""
    mask: Mask
    """On the grid that it was read for."""
    colour: tuple[float, float, float] | None = None
    """From Slicer's segmentation file, as `terminology` is."""
    terminology: str = ""
    """The text of its TerminologyEntry tag."""
