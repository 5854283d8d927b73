"""How segments are coded, in Slicer and in files alike. A code is 'scheme^value^meaning'."""

NONE = "^^"
ANATOMY = "SCT^123037004^Anatomical Structure"
SIDE_CODES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right", None: NONE}


def entry(
    context: str, category: str, kind: str, modifier: str = NONE, region: str = NONE, region_modifier: str = NONE
) -> str:
    """Slicer's terminology entry."""
    return "~".join([context, category, kind, modifier, "Anatomic codes - DICOM master list", region, region_modifier])
