"""Fills in the attributes that all our DICOM objects share, and saves them."""

import io
import json
import uuid
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

import ctassist
from ctassist import files
from ctassist.errors import InputError
from ctassist.io.dicom.characters import fit_text
from ctassist.io.dicom.headers import quietly
from ctassist.io.dicom.identity import cut, item, one_line, valid_values
from ctassist.scan.segment import Segment

WRITER = "CTASSIST"
"""In the file's own header, where `standing.is_ours` looks for it."""
MAX_SHORT_TEXT = 1024
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
# A source in one of these may be lossy without saying so.
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
LOSSY_DETAILS = ("LossyImageCompressionRatio", "LossyImageCompressionMethod")


def new_uid() -> str:
    return uid.generate_uid(prefix=None)


def derived_uid(*grounds: str) -> str:
    """Makes a UID that is the same whenever its grounds are."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(grounds)).int}"


@dataclass(frozen=True)
class NewSeries:
    """A new series in the source's study. Its objects' UIDs follow from its own."""

    number: int
    title: str
    uid: str = field(default_factory=new_uid)
    time: datetime = field(default_factory=datetime.now)
    """When its content came to be."""

    def instance_uid(self, number: int = 1) -> str:
        return derived_uid(self.uid, str(number))

    def arguments(self, number: int = 1) -> dict[str, Any]:
        """Gives what each of highdicom's classes takes, for the object with this number."""
        return {
            "series_instance_uid": self.uid,
            "series_number": self.number,
            "series_description": one_line(self.title),
            "sop_instance_uid": self.instance_uid(number),
            "instance_number": number,
            "manufacturer": "CTAssist",
            "manufacturer_model_name": "CTAssist",
            "software_versions": ctassist.__version__,
        }


def new_object(identity: Dataset, sop_class: str) -> Dataset:
    """Starts an object in a patient and study."""
    data = equipment()
    data.update(deepcopy(identity))
    data.SOPClassUID = sop_class
    return data


def equipment() -> Dataset:
    return item(Manufacturer="CTAssist", ManufacturerModelName="CTAssist", SoftwareVersions=ctassist.__version__)


def required(source: Dataset, keyword: str) -> str:
    with quietly():
        value = source.get(keyword)
    if not value:
        raise InputError("missing_attribute", attribute=keyword)
    return str(value)


def image_class(source: Dataset, frame: int) -> str:
    """Returns a CT image's SOP Class UID. Some anonymisers replace that too, as if it were the patient's."""
    with quietly():
        stated = source.get("SOPClassUID")
    if stated in uid.UID_dictionary:
        return str(stated)
    return uid.EnhancedCTImageStorage if frame else uid.CTImageStorage


def fitted(concept: Code) -> Code:
    """Shortens a code's meaning to what DICOM holds."""
    return concept._replace(meaning=one_line(concept.meaning))


def coded(concept: Code) -> Dataset:
    """Makes the item of a code sequence."""
    keyword = "CodeValue" if len(concept.value) <= 16 else "LongCodeValue"
    return item(
        **{keyword: concept.value},
        CodingSchemeDesignator=concept.scheme_designator,
        CodeMeaning=one_line(concept.meaning),
    )


def description_of(segment: Segment) -> str:
    """Returns a segment's description and provenance as a DICOM short text. Only the description is shortened."""
    provenance = "".join(f" {key}:{value}" for key, value in segment.provenance.items())
    room = max(MAX_SHORT_TEXT - len(provenance.encode(errors="replace")), 0)
    return cut(cut(segment.description, room) + provenance, MAX_SHORT_TEXT).strip()


def decimals(values: Iterable[float], places: int = 6) -> list[str]:
    """Formats decimal strings. They may have 16 characters, and planning systems reject longer ones."""
    return [format_number_as_ds(round(float(value), places) + 0.0) for value in values]


def date_and_time(time: datetime | None = None) -> list[str]:
    return (time or datetime.now()).strftime("%Y%m%d %H%M%S").split()


def date_time(time: datetime) -> str:
    return f"{time:%Y%m%d%H%M%S%z}"


def lossy_compression(sources: Sequence[Dataset]) -> Dataset:
    """Says so if an image that an object derives from was compressed with loss."""
    for source in sources:
        assumed = "01" if source.file_meta.get("TransferSyntaxUID") in LOSSY_SYNTAXES else "00"
        if (source.get("LossyImageCompression") or assumed) == "01":
            return item(LossyImageCompression="01", **valid_values(source, LOSSY_DETAILS))
    return item()


def save(data: Dataset, path: Path) -> None:
    """Writes a new instance straight to a temporary path. Implicit VR, since explicit VR caps a contour at 64 kB."""
    data.SOPInstanceUID = new_uid()
    data.InstanceCreationDate, data.InstanceCreationTime = date_and_time()
    data.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ImplicitVRLittleEndian))
    path.write_bytes(_encoded(data, prefer_utf_8=False))


def export(
    data: Dataset, identity: Dataset, series: NewSeries, path: Path, finish: Callable[[Dataset], None] | None = None
) -> None:
    """Files one of highdicom's objects under its patient and study, and writes it, never over another program's file.

    highdicom is not given the patient, since it would transcode the name, and warn about it by quoting it.
    `finish` is shown the object as it will be read, and may still change `data`.
    """
    data.update(deepcopy(identity))
    data.SeriesDate, data.SeriesTime = data.ContentDate, data.ContentTime = date_and_time(series.time)
    if finish:
        with quietly():
            finish(pydicom.dcmread(io.BytesIO(_encoded(data, prefer_utf_8=True))))
    with files.exporting(path) as partial:
        # dcmqi copies text into JSON as it is, and Slicer reads that as UTF-8.
        partial.write_bytes(_encoded(data, prefer_utf_8=True))


def _encoded(data: Dataset, prefer_utf_8: bool) -> memoryview:
    data.file_meta.SourceApplicationEntityTitle = WRITER
    stream = io.BytesIO()
    with quietly():
        fit_text(data, prefer_utf_8=prefer_utf_8)
        pydicom.dcmwrite(stream, data, enforce_file_format=True)
    return stream.getbuffer()
