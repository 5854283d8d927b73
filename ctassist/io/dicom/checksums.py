"""Checksums of what a report or a Segmentation says, which tell whether another program has changed that.

They leave out what an archive may rewrite: the patient and study, private tags, the transfer syntax and the character
set. They guard against edits and accidents, and are no digital signature: anybody can work one out.
"""

import hashlib
import json
import re
from collections.abc import Iterable

import numpy as np
from pydicom import DataElement, Dataset

from ctassist.io.dicom.characters import UTF_8
from ctassist.io.dicom.content import children
from ctassist.io.dicom.contours import frame_values, segment_number
from ctassist.io.dicom.headers import GEOMETRY, frames_of

DIGITS = 16
CHECKSUM = "checksum"
"""The code of the content item that holds a report's own."""
OF_A_REPORT = (
    *("ContentSequence", "CompletionFlag", "VerificationFlag", "VerifyingObserverSequence"),
    "PredecessorDocumentsSequence",
)
OF_A_SEGMENT = (
    *("SegmentNumber", "SegmentLabel", "TrackingUID", "AnatomicRegionSequence"),
    *("SegmentedPropertyCategoryCodeSequence", "SegmentedPropertyTypeCodeSequence"),
)
LEFT_OUT = ("SpecificCharacterSet", "StudyInstanceUID")


def of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:DIGITS]


def of_report(data: Dataset) -> str:
    return _of(_attributes(data, OF_A_REPORT))


def of_seg(data: Dataset) -> str:
    """The order of the frames does not count, nor does an empty one."""
    sections = []
    for index, frame in enumerate(frames_of(data)):
        pixels = frame_values(data, index)
        if pixels.any():
            inside = pixels > data.get("MaximumFractionalValue", 1) / 2
            content = hashlib.sha256(np.packbits(inside).tobytes()).hexdigest()
            sections.append([segment_number(data, index), content, _attributes(frame, ("Columns", *GEOMETRY))])
    return _of([[_attributes(segment, OF_A_SEGMENT) for segment in data.SegmentSequence], sorted(sections)])


def agree(stated: str, found: str, data: Dataset) -> bool:
    """Compares two checksums of `data`. An archive that took it out of UTF-8 may have lost letters outside ASCII."""
    is_transcoded = data.get("SpecificCharacterSet") != UTF_8
    return stated == found or (is_transcoded and stated[DIGITS:] == found[DIGITS:])


def _of(said: object) -> str:
    """Hashes all letters, and then those of ASCII alone. A question mark is what replaces a lost one."""
    text = json.dumps(said, ensure_ascii=False)
    return of_text(text) + of_text(re.sub(r"[^!->@-~]", "", text))


def _attributes(data: Dataset, keywords: Iterable[str]) -> list[object]:
    return [[name, _said(data[name])] for name in keywords if name in data and not data[name].is_empty]


def _said(element: DataElement) -> object:
    if element.VR == "SQ":
        return [_item(item) for item in element.value]
    parts = element.value if element.VM > 1 else [element.value]
    if element.VR in ("DS", "FD", "FL"):
        return [f"{float(part):z.4f}" for part in parts]
    return [" ".join(str(part).split()).rstrip("^") for part in parts]


def _item(item: Dataset) -> list[object]:
    said: list[object] = []
    below: Iterable[Dataset] = ()
    for element in item:
        name = element.keyword if element.tag.element else ""  # A private one has none.
        if name == "ContentSequence":
            own = children(item, CHECKSUM)
            below = [child for child in element.value if child not in own]
        elif name and name not in LEFT_OUT and not element.is_empty:
            said.append([name, _said(element)])
    return [*said, *map(_item, below)]
