"""How a nodule's segment is named, coloured and coded, in Slicer and in files alike."""

COLOURS = (
    (1.0, 0.76, 0.03),
    (0.13, 0.78, 0.93),
    (0.96, 0.40, 0.62),
    (0.45, 0.85, 0.33),
    (0.68, 0.55, 1.0),
    (1.0, 0.50, 0.20),
)
ALGORITHM_TAGS = {"DICOM.SegmentAlgorithmType": "SEMIAUTOMATIC", "DICOM.SegmentAlgorithmName": "CTAssist"}
"""Without these, Slicer's DICOM export declares a segment to be drawn by hand."""
LUNG_WINDOW_HU = (-1350.0, 150.0)
SIDE_CODES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right", None: "^^"}


def colour(number: int) -> tuple[float, float, float]:
    return COLOURS[(number - 1) % len(COLOURS)]


def terminology(side: str | None) -> str:
    """Slicer's terminology entry for a nodule in the lung of that side."""
    return "~".join(
        [
            "Segmentation category and type - DICOM master list",
            "SCT^49755003^Morphologically Altered Structure",
            "SCT^27925004^Nodule",
            "^^",
            "Anatomic codes - DICOM master list",
            "SCT^39607008^Lung",
            SIDE_CODES[side],
        ]
    )
