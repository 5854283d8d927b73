"""What a structure set carries for CTAssist to open it again. Archives strip private tags, so it needs none.

The note is a text item in the context of the series' performed protocol, which planning systems pass over.
"""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code

from ctassist.io.dicom.identity import item
from ctassist.io.dicom.objects import coded
from ctassist.io.dicom.structure_sets import items

SCHEME = "99CTASSIST"
PROTOCOL = Code("Contouring", SCHEME, "CTAssist contouring")
NOTE = Code("Record", SCHEME, "CTAssist record, to open the contours again")
PLACES = 4
"""Coordinates are written with this many decimals."""


class WrittenRoi(NamedTuple):
    number: int
    name: str
    contours_key: str


def contours_key(polygons_mm: Iterable[np.ndarray]) -> str:
    """Hashes an ROI's points. It changes when any point moves, but not with their spelling or the contours' order."""
    polygons = sorted(np.rint(points * 10**PLACES).astype("<i8").tobytes() for points in polygons_mm)
    return hashlib.sha256(b"".join(hashlib.sha256(polygon).digest() for polygon in polygons)).hexdigest()[:16]


def put_note(data: Dataset, text: str) -> None:
    """Replaces the note of a set that this one extends, and keeps any other protocol."""
    protocols = [each for each in items(data, "PerformedProtocolCodeSequence") if not _is(each, PROTOCOL)]
    own = coded(PROTOCOL)
    own.ProtocolContextSequence = [item(ValueType="TEXT", ConceptNameCodeSequence=[coded(NOTE)], TextValue=text)]
    data.PerformedProtocolCodeSequence = [*protocols, own]


def note_of(data: Dataset) -> str:
    """Empty if the set has none."""
    for protocol in items(data, "PerformedProtocolCodeSequence"):
        for context in items(protocol, "ProtocolContextSequence"):
            if any(_is(name, NOTE) for name in items(context, "ConceptNameCodeSequence")):
                return str(context.get("TextValue") or "")
    return ""


def _is(entry: Dataset, code: Code) -> bool:
    return (entry.get("CodeValue"), entry.get("CodingSchemeDesignator")) == (code.value, code.scheme_designator)
