"""What every DICOM object that we write takes from its source, and says about itself."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pydicom
from pydicom import DataElement, Dataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from pydicom.uid import ImplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

import ctassist
from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.io.dicom.headers import frame_of

WRITER = "CTASSIST"
REQUIRED = ("StudyInstanceUID", "FrameOfReferenceUID")
EVEN_IF_EMPTY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PositionReferenceIndicator"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
IF_PRESENT = (
    *("IssuerOfPatientID", "PatientAge", "StudyDescription"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
)
# A source in one of these may be lossy without saying so.
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)


def required(source: Dataset, keyword: str) -> str:
    if not source.get(keyword):
        raise InputError("missing_attribute", attribute=keyword)
    return str(source.get(keyword))


def item(**attributes: object) -> Dataset:
    data = Dataset()
    for keyword, value in attributes.items():
        # A source's malformed value is copied as it is; a warning would print it, and it may be a birth date.
        data.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=pydicom.config.IGNORE))
    return data


def code(scheme: str, value: str, meaning: str) -> Dataset:
    return item(CodingSchemeDesignator=scheme, CodeValue=value, CodeMeaning=meaning)


def reference(source: Dataset) -> Dataset:
    return item(
        ReferencedSOPClassUID=required(source, "SOPClassUID"),
        ReferencedSOPInstanceUID=required(source, "SOPInstanceUID"),
        **({"ReferencedFrameNumber": frame_of(source)} if frame_of(source) else {}),
    )


def decimals(values: Iterable[float], places: int = 6) -> list[str]:
    """Decimal strings may have 16 characters; planning systems reject longer ones."""
    return [format_number_as_ds(round(float(value), places) + 0.0) for value in values]


def copy_present(source: Dataset, keywords: Iterable[str]) -> dict[str, object]:
    return {keyword: source.get(keyword) for keyword in keywords if keyword in source and not source[keyword].is_empty}


def new_object(source: Dataset, sop_class: str) -> Dataset:
    """In the patient, study and frame of reference of `source`. Real sources omit attributes that must be there."""
    return item(
        SpecificCharacterSet=source.get("SpecificCharacterSet") or "ISO_IR 100",
        SOPClassUID=sop_class,
        Manufacturer="CTAssist",
        ManufacturerModelName="CTAssist",
        SoftwareVersions=ctassist.__version__,
        **{keyword: required(source, keyword) for keyword in REQUIRED},
        **{keyword: source.get(keyword) for keyword in EVEN_IF_EMPTY},
        **copy_present(source, IF_PRESENT),
    )


def new_uid() -> str:
    return generate_uid(prefix=None)


def date_and_time() -> list[str]:
    return datetime.now().strftime("%Y%m%d %H%M%S").split()


def is_ours(file: Path) -> bool:
    """A program that edits one of our files keeps our labels in it, but writes the file's own header anew."""
    try:
        return bool(read_file_meta_info(file).get("SourceApplicationEntityTitle") == WRITER)
    except InvalidDicomError:
        return False


def save(data: Dataset, path: Path) -> None:
    """As a new instance. Implicit VR, since explicit VR caps a contour at 64 kB."""
    data.SOPInstanceUID = new_uid()
    data.InstanceCreationDate, data.InstanceCreationTime = date_and_time()
    data.file_meta = FileMetaDataset(
        item(TransferSyntaxUID=ImplicitVRLittleEndian, SourceApplicationEntityTitle=WRITER)
    )
    pydicom.dcmwrite(path, data, enforce_file_format=True)


def save_as_made(data: Dataset, path: Path) -> None:
    """For what highdicom made, which keeps its UIDs."""
    data.SpecificCharacterSet, data.file_meta.SourceApplicationEntityTitle = "ISO_IR 192", WRITER
    data.remove_private_tags()
    with replacing(path) as partial, quietly():
        pydicom.dcmwrite(partial, data, enforce_file_format=True)


@contextmanager
def quietly() -> Iterator[None]:
    """highdicom and pydicom warn about a source's malformed values by quoting them, patient names too."""
    with warnings.catch_warnings(), pydicom.config.disable_value_validation():
        warnings.simplefilter("ignore")
        yield


def is_lossy(source: Dataset) -> bool:
    assumed = "01" if source.file_meta.get("TransferSyntaxUID") in LOSSY_SYNTAXES else "00"
    return bool((source.get("LossyImageCompression") or assumed) == "01")
