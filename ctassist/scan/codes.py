"""How a segment is coded, in Slicer and in files alike."""

from dataclasses import dataclass

from pydicom.sr.coding import Code

MASTER_LIST = "Segmentation category and type - DICOM master list"
ANATOMIC_LIST = "Anatomic codes - DICOM master list"
ANATOMICAL_STRUCTURE = Code("123037004", "SCT", "Anatomical Structure")
TISSUE = Code("85756007", "SCT", "Tissue")
LATERALITY = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right"), None: None}


@dataclass(frozen=True, eq=False)
class Terminology:
    """What a segment is and where it lies. The default is what Slicer gives a new segment."""

    category: Code = TISSUE
    type: Code = TISSUE
    modifier: Code | None = None
    region: Code | None = None
    region_modifier: Code | None = None
    context: str = MASTER_LIST
    """The name of the list in which Slicer finds the category and type."""

    @property
    def entry(self) -> str:
        """The codes as Slicer stores them, for `vtkSegment.SetTerminology`."""
        what = [_joined(code) for code in (self.category, self.type, self.modifier)]
        where = [_joined(code) for code in (self.region, self.region_modifier)]
        return "~".join([self.context, *what, ANATOMIC_LIST, *where])

    @classmethod
    def parse(cls, entry: str) -> "Terminology":
        """Reads Slicer's terminology entry. An empty or incomplete one gives the default."""
        fields = entry.split("~")
        if len(fields) != 7:
            return cls()
        category, kind, modifier, _, region, region_modifier = map(_split, fields[1:])
        if category is None or kind is None:
            return cls()
        return cls(category, kind, modifier, region, region_modifier, fields[0])


def _joined(code: Code | None) -> str:
    return "^^" if code is None else f"{code.scheme_designator}^{code.value}^{code.meaning}"


def _split(text: str) -> Code | None:
    parts = text.split("^")
    return Code(parts[1], parts[0], parts[2]) if len(parts) == 3 and all(parts) else None
