"""How a nodule's segment is named, coloured and coded, in Slicer and in files alike."""

from ctassist.scan.codes import SIDE_CODES, entry
from ctassist.scan.mask import Mask
from ctassist.scan.segment import Segment

COLOURS = (
    (1.0, 0.76, 0.03),
    (0.13, 0.78, 0.93),
    (0.96, 0.40, 0.62),
    (0.45, 0.85, 0.33),
    (0.68, 0.55, 1.0),
    (1.0, 0.50, 0.20),
)
LOBE_CODES = {
    "U": "SCT^45653009^Upper lobe of lung",
    "M": "SCT^72481006^Middle lobe of right lung",
    "L": "SCT^90572001^Lower lobe of lung",
}
LUNG_WINDOW_HU = (-1350.0, 150.0)


def nodule_segment(name: str, number: int, mask: Mask, side: str | None, lobe: str | None = None) -> Segment:
    terminology = entry(
        "Segmentation category and type - DICOM master list",
        "SCT^49755003^Morphologically Altered Structure",
        "SCT^27925004^Nodule",
        region=LOBE_CODES[lobe[1]] if lobe else "SCT^39607008^Lung",
        region_modifier=SIDE_CODES[side],
    )
    return Segment(name, COLOURS[(number - 1) % len(COLOURS)], terminology, mask, "SEMIAUTOMATIC")
