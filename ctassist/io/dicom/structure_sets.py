"""Opening an RT Structure Set, and telling which CT it or a DICOM Segmentation was drawn on."""

from pathlib import Path

import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.errors import InvalidDicomError
from pydicom.tag import Tag

from ctassist.errors import InputError
from ctassist.io.dicom.headers import DAMAGE, quietly, text_of
from ctassist.io.zips import located

MAKER = "CTAssist"
OBSERVATIONS = Tag("RTROIObservationsSequence")
UNDEFINED_LENGTH = 0xFFFFFFFF


def read_structure_set(path: Path) -> Dataset:
    """Reads a whole structure set, and leaves its text unparsed. A structure needs no contours and no observation."""
    path = located(path)
    if not path.exists():
        raise InputError("not_found", path=str(path))
    try:
        with path.open("rb") as stream, quietly():
            # Planning systems often write structure sets without the file preamble.
            data = pydicom.dcmread(stream, force=True)
            is_set = text_of(data, "Modality") == "RTSTRUCT" or "StructureSetROISequence" in data
            is_whole = is_set and _is_whole(data)
    except InputError:
        raise
    except (InvalidDicomError, *DAMAGE):
        is_whole = False
    if not is_whole:
        raise InputError("not_rtstruct", path=str(path))
    return data


def items(data: Dataset, keyword: str) -> list[Dataset]:
    return list(data.get(keyword) or ())


def frame_uids(data: Dataset) -> frozenset[str]:
    """Returns the frames of reference that a file names anywhere. Its list of them is optional."""
    listed = _values([data, *items(data, "ReferencedFrameOfReferenceSequence")], "FrameOfReferenceUID")
    return listed | _values(items(data, "StructureSetROISequence"), "ReferencedFrameOfReferenceUID")


def series_uids(data: Dataset) -> frozenset[str]:
    series = items(data, "ReferencedSeriesSequence")
    for frame in items(data, "ReferencedFrameOfReferenceSequence"):
        for study in items(frame, "RTReferencedStudySequence"):
            series += items(study, "RTReferencedSeriesSequence")
    return _values(series, "SeriesInstanceUID")


def _values(found: list[Dataset], keyword: str) -> frozenset[str]:
    return frozenset(text_of(item, keyword) for item in found) - {""}


def _is_whole(data: Dataset) -> bool:
    """pydicom reads a file that was cut short as far as it goes. The observations follow all contours."""
    last = data.get_item(max(data.keys()))
    if isinstance(last, RawDataElement) and last.length != UNDEFINED_LENGTH and len(last.value or b"") < last.length:
        return False
    return last is not None and last.tag >= OBSERVATIONS


def is_our_roi(entry: Dataset) -> bool:
    """Tells whether an ROI says that CTAssist made it. A segment that the user drew in the panel does not."""
    is_made = text_of(entry, "ROIGenerationDescription").startswith(MAKER)
    return is_made or f"{MAKER}.Weights:" in text_of(entry, "ROIDescription")
