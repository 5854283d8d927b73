"""How a nodule's segment is named, coloured and coded, in Slicer and in files alike."""

from pydicom.sr.coding import Code

from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.finding import Finding
from ctassist.scan.codes import LATERALITY, Terminology
from ctassist.scan.mask import Mask
from ctassist.scan.segment import Algorithm, Segment

COLOURS = (
    (1.0, 0.76, 0.03),
    (0.13, 0.78, 0.93),
    (0.96, 0.40, 0.62),
    (0.45, 0.85, 0.33),
    (0.68, 0.55, 1.0),
    (1.0, 0.50, 0.20),
)
ALTERED_STRUCTURE = Code("49755003", "SCT", "Morphologically Altered Structure")
NODULE = Code("27925004", "SCT", "Nodule")
LUNG = Code("39607008", "SCT", "Lung")
LOBE_CODES = {
    "U": Code("45653009", "SCT", "Upper lobe of lung"),
    "M": Code("72481006", "SCT", "Middle lobe of right lung"),
    "L": Code("90572001", "SCT", "Lower lobe of lung"),
}


def nodule_segment(
    name: str,
    number: int,
    mask: Mask,
    side: str | None,
    lobe: str | None = None,
    *,
    weights: str = "",
    by_hand: bool = False,
    unreviewed: bool = False,
) -> Segment:
    """Makes the segment of a scan's nodule with this number."""
    region = LOBE_CODES[lobe[1]] if lobe else LUNG
    terminology = Terminology(ALTERED_STRUCTURE, NODULE, region=region, region_modifier=LATERALITY[side])
    algorithm = Algorithm.MANUAL if by_hand else Algorithm.SEMIAUTOMATIC
    colour = COLOURS[(number - 1) % len(COLOURS)]
    return Segment(name, colour, terminology, mask, algorithm, weights, unreviewed=unreviewed)


def segment_of(assessment: Assessment, finding: Finding) -> Segment:
    """Makes a finding's segment, as every export holds it."""
    nodule = finding.nodule
    return nodule_segment(
        finding.name,
        finding.number,
        nodule.mask,
        finding.side,
        finding.annotations.lobe,
        weights=nodule.weights,
        by_hand=nodule.by_hand,
        unreviewed=not (nodule.edited or nodule.by_hand or assessment.signature),
    )
