"""A nodule's doubts: the named reasons to distrust its outline."""

import math
from enum import StrEnum

from ctassist.nodule.lungs.blank import meets_blank_part
from ctassist.nodule.measurement.measure import Measurements
from ctassist.nodule.segmentation.history import History
from ctassist.scan.mask import Mask
from ctassist.scan.scan import THICK_SLICE_MM, Scan
from ctassist.wording import mark as _

MASS_MM = 30.0
TINY_MM = 3.0
SAME_SPAN = 0.05


class Doubt(StrEnum):
    FORCED = "forced"
    MAY_BE_NORMAL = "may_be_normal"
    UNSURE_OUTLINE = "unsure_outline"
    CUT_OFF = "cut_off"
    MASS = "mass"
    TINY = "tiny"
    THICK_SLICES = "thick_slices"
    UPSCALED = "upscaled"

    def __repr__(self) -> str:
        return repr(self.value)


NODULE_DOUBTS: dict[str, str] = {
    Doubt.FORCED: _("The network saw no nodule here; it was segmented on request."),
    Doubt.MAY_BE_NORMAL: _("This may be a vessel or another normal structure."),
    Doubt.UNSURE_OUTLINE: _("The outline may well be wrong. Check it on every slice."),
    Doubt.CUT_OFF: _("The lesion reaches the edge of the scan or of the widest view, and may be larger."),
    Doubt.MASS: _("Larger than 30 mm: a mass. Check its border with the chest wall and the mediastinum."),
    Doubt.TINY: _("Smaller than 3 mm: too small to measure reliably."),
    Doubt.THICK_SLICES: _("The slices are more than 3 mm thick or apart, so size and volume are imprecise."),
    Doubt.UPSCALED: _("This volume is AI-upscaled and not for measurement. Use the original CT."),
}

# A correction makes the network surer of itself, whether or not the mask has become right.
LASTING = {Doubt.FORCED, Doubt.MAY_BE_NORMAL, Doubt.UNSURE_OUTLINE}
LIMITATIONS = {Doubt.CUT_OFF, Doubt.TINY, Doubt.THICK_SLICES, Doubt.UPSCALED}
"""The doubts that a reader cannot settle by checking the outline."""


def doubts_of(scan: Scan, mask: Mask, measured: Measurements, history: History) -> tuple[Doubt, ...]:
    """Lists the doubts about a mask as it is now, less those that the reader has settled by checking it."""
    doubts = set(history.doubts) | (LASTING & set(history.first_doubts)) | set(scan_doubts(scan, mask))
    # Earlier releases stored these two.
    doubts -= {Doubt.MASS, Doubt.TINY}
    if measured.long_axis_mm > MASS_MM:
        doubts.add(Doubt.MASS)
    if measured.long_axis_mm < TINY_MM:
        doubts.add(Doubt.TINY)
    # An outline that overflowed the network's view was cut along its longest side. Painting can move that side.
    if history.span_mm and not math.isclose(span_mm(scan, mask), history.span_mm, rel_tol=SAME_SPAN):
        doubts.discard(Doubt.CUT_OFF)
    if _touches_edge(scan, mask) or meets_blank_part(scan.hu, mask):
        doubts.add(Doubt.CUT_OFF)
    if history.is_checked(mask):
        doubts &= LIMITATIONS
    return tuple(doubt for doubt in Doubt if doubt in doubts)


def scan_doubts(scan: Scan, mask: Mask) -> list[Doubt]:
    """Lists the doubts that arise from how the scan was made."""
    doubts = []
    if scan.coarsest_mm(mask.box) > THICK_SLICE_MM:
        doubts.append(Doubt.THICK_SLICES)
    if scan.upscaling:
        doubts.append(Doubt.UPSCALED)
    return doubts


def span_mm(scan: Scan, mask: Mask) -> float:
    """Measures the longest side of the mask's bounding box."""
    return float((scan.grid.spacing_mm * mask.voxels.shape).max())


def _touches_edge(scan: Scan, mask: Mask) -> bool:
    return any(part.start == 0 or part.stop == size for part, size in zip(mask.box, scan.grid.shape, strict=True))
