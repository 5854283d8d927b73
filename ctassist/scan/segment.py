"""A mask with its name, colour, codes and origin, as every writer takes it."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from ctassist.scan.codes import Terminology
from ctassist.scan.mask import Mask

UNREVIEWED = "CTAssist.Unreviewed"
"""Exports put this before the `shape_key` of a mask that nobody has edited or reviewed."""


class Algorithm(StrEnum):
    """How a mask was made, in DICOM's terms."""

    AUTOMATIC = "AUTOMATIC"
    SEMIAUTOMATIC = "SEMIAUTOMATIC"
    MANUAL = "MANUAL"


class RoiType(StrEnum):
    """What a planning system takes a structure for."""

    ORGAN = "ORGAN"
    AVOIDANCE = "AVOIDANCE"
    UNSTATED = ""


@dataclass(frozen=True, eq=False)
class Segment:
    name: str
    colour: tuple[float, float, float]
    terminology: Terminology
    mask: Mask
    algorithm: Algorithm
    weights: str = ""
    """The name and hash of the weights that made it. Every export states them."""
    description: str = ""
    roi_type: RoiType = RoiType.ORGAN
    unreviewed: bool = False
    """It is the network's output as it came, and so is no truth to train on."""
    doubts: tuple[str, ...] = ()
    """Their keys, for files that hold no description."""
    tracking_uid: str | None = None
    depth: np.ndarray | None = field(default=None, repr=False)
    """Places an RTSTRUCT's contours between pixels, where it crosses 0. It is positive exactly inside the mask, and
    covers the mask's box and one more row and column on each side."""

    def overlaps(self, other: Mask) -> bool:
        boxes_meet = all(a.start < b.stop and b.start < a.stop for a, b in zip(self.mask.box, other.box, strict=True))
        return boxes_meet and self.mask.shared_with(other) > 0

    @property
    def provenance(self) -> dict[str, str]:
        """Which weights made it, and whether it is still their own output."""
        facts = {}
        if self.weights:
            facts["CTAssist.Weights"] = self.weights
        if self.unreviewed:
            facts[UNREVIEWED] = self.mask.shape_key
        return facts

    @property
    def tags(self) -> dict[str, str]:
        """Slicer's segment tags. Without the algorithm, its DICOM export declares a segment to be drawn by hand."""
        tags = {"TerminologyEntry": self.terminology.entry, "DICOM.SegmentAlgorithmType": str(self.algorithm)}
        if self.algorithm != Algorithm.MANUAL:
            tags["DICOM.SegmentAlgorithmName"] = "CTAssist"
        if self.doubts:
            tags["CTAssist.Doubts"] = " ".join(self.doubts)
        return tags | self.provenance
