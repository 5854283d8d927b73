"""What every DICOM object that we write says about itself, and saving it."""

import io
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import pydicom
from pydicom import Dataset, uid
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataset import FileMetaDataset
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

import ctassist
from ctassist import files
from ctassist.errors import InputError
from ctassist.io.dicom.headers import frame_of, quietly
from ctassist.io.dicom.identity import UTF_8, cut, item, one_line, valid_identity
from ctassist.scan.segment import Segment

WRITER = "CTASSIST"
"""In the file's own header, where `files.is_ours` looks for it."""
MAX_SHORT_TEXT = 1024
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
# A source in one of these may be lossy without saying so.
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)


def new_object(source: Dataset, sop_class: str) -> Dataset:
    """Starts an object in the patient, study and frame of reference of `source`."""
    data = valid_identity(source)
    data.update(equipment())
    data.SOPClassUID = sop_class
    return data


def new_series(source: Dataset, sop_class: str, modality: str, number: int, title: str) -> Dataset:
    """Starts the first object of a new series in the study of `source`."""
    date, time = date_and_time()
    data = new_object(source, sop_class)
    data.update(
        item(
            Modality=modality,
            SeriesInstanceUID=new_uid(),
            SeriesNumber=number,
            SeriesDescription=one_line(title),
            SeriesDate=date,
            SeriesTime=time,
            SOPInstanceUID=new_uid(),
            InstanceNumber=1,
            ContentDate=date,
            ContentTime=time,
        )
    )
    return data


def equipment() -> Dataset:
    return item(Manufacturer="CTAssist", ManufacturerModelName="CTAssist", SoftwareVersions=ctassist.__version__)


def required(source: Dataset, keyword: str) -> str:
    with quietly():
        value = source.get(keyword)
    if not value:
        raise InputError("missing_attribute", attribute=keyword)
    return str(value)


def reference(source: Dataset) -> Dataset:
    """Makes the item that refers to an image, or to one frame of it."""
    frame = frame_of(source)
    data = item(
        ReferencedSOPClassUID=image_class(source, frame), ReferencedSOPInstanceUID=required(source, "SOPInstanceUID")
    )
    if frame:
        data.ReferencedFrameNumber = frame
    return data


def image_class(source: Dataset, frame: int) -> str:
    """Returns a CT image's SOP Class UID. Some anonymisers replace that too, as if it were the patient's."""
    with quietly():
        stated = source.get("SOPClassUID")
    if stated in uid.UID_dictionary:
        return str(stated)
    return uid.EnhancedCTImageStorage if frame else uid.CTImageStorage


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


def new_uid() -> str:
    return uid.generate_uid(prefix=None)


def date_and_time() -> list[str]:
    return datetime.now().strftime("%Y%m%d %H%M%S").split()


def is_lossy(source: Dataset) -> bool:
    assumed = "01" if source.file_meta.get("TransferSyntaxUID") in LOSSY_SYNTAXES else "00"
    return bool((source.get("LossyImageCompression") or assumed) == "01")


def allow_text(data: Dataset, texts: Iterable[str]) -> None:
    """Changes to UTF-8 if these texts need it. Older planning systems know only their own character set.

    A data set that was read from a file must have been decoded.
    """
    encoding = convert_encodings(data.get("SpecificCharacterSet"))[0]
    try:
        "".join(texts).encode("ascii" if encoding == default_encoding else encoding)
    except UnicodeError:
        data.SpecificCharacterSet = UTF_8


def save(data: Dataset, path: Path) -> None:
    """Writes a new instance straight to a temporary path. Implicit VR, since explicit VR caps a contour at 64 kB."""
    data.SOPInstanceUID = new_uid()
    path.write_bytes(_encoded(data, uid.ImplicitVRLittleEndian))


def export(data: Dataset, path: Path) -> None:
    """Writes an object under the UID that it has, in UTF-8, and never over another program's file."""
    data.SpecificCharacterSet = UTF_8
    with files.exporting(path) as partial:
        partial.write_bytes(_encoded(data, uid.ExplicitVRLittleEndian))


def _encoded(data: Dataset, syntax: str) -> memoryview:
    data.InstanceCreationDate, data.InstanceCreationTime = date_and_time()
    data.file_meta = FileMetaDataset(item(TransferSyntaxUID=syntax, SourceApplicationEntityTitle=WRITER))
    stream = io.BytesIO()
    with quietly():
        pydicom.dcmwrite(stream, data, enforce_file_format=True)
    return stream.getbuffer()
