"""DICOM headers, one for each image: a multi-frame file is read as if each frame were a file."""

import re
import struct
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.errors import BytesLengthException
from pydicom.tag import Tag

from ctassist.errors import InputError

GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
GEOMETRY_SIZES = (3, 6, 2)
PREAMBLE_BYTES = 132
CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
SHARED, PER_FRAME = "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"
FRAME_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameContentSequence"),
    *("PixelValueTransformationSequence", "CTImageFrameTypeSequence", "CTReconstructionSequence"),
    "FrameVOILUTSequence",
)
ACQUISITION = (
    *("AcquisitionNumber", "FrameAcquisitionNumber", "TemporalPositionIdentifier", "TemporalPositionIndex"),
    *("StackID", "ConvolutionKernel"),
)
PIXEL_FORMAT = (
    *("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "PixelRepresentation"),
    *("BitsAllocated", "BitsStored", "HighBit"),
)
# All that finding and reading a scan needs. Keeping no more saves time and memory.
BRIEF = [
    Tag(keyword)
    for keyword in (
        *(*GEOMETRY, *ACQUISITION, *PIXEL_FORMAT, SHARED, PER_FRAME, "NumberOfFrames", "SliceThickness"),
        *("Modality", "ImageType", "SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"),
        *("SeriesNumber", "InstanceNumber", "StudyDate", "PatientID", "PatientName", "DerivationDescription"),
        *("RescaleSlope", "RescaleIntercept", "RescaleType"),
    )
]
DAMAGE = (BytesLengthException, EOFError, OSError, ValueError, TypeError, NotImplementedError, struct.error, zlib.error)


def is_dicom(file: Path) -> bool:
    """Older archives and planning systems write no preamble; such files start with group 2 or 8."""
    with file.open("rb") as stream:
        start = stream.read(PREAMBLE_BYTES)
    return start[128:] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and file.suffix.lower() != ".raw")


def read_header(file: Path, brief: bool = False) -> Dataset:
    """Its `pixels_at` is where in the file the header ends."""
    with file.open("rb") as stream:
        header = pydicom.dcmread(stream, stop_before_pixels=True, force=True, specific_tags=BRIEF if brief else None)
        header.pixels_at = stream.tell()
    return header


def image_headers(file: Path, brief: bool = True) -> list[Dataset]:
    """Empty for a file that is no DICOM image."""
    if not is_dicom(file):
        return []
    try:
        header = read_header(file, brief)
        images = frames_of(header) if PER_FRAME in header and header.get("Modality") == "CT" else [header]
        sizes = [
            np.array(image[keyword].value, float).size == size
            for image in images
            for keyword, size in zip(GEOMETRY, GEOMETRY_SIZES, strict=True)
            if image.get(keyword)
        ]
    except DAMAGE as error:
        raise InputError("unreadable", path=str(file)) from error
    if not all(sizes) or ("Rows" not in header and header.file_meta.get("MediaStorageSOPClassUID") in CT_CLASSES):
        raise InputError("unreadable", path=str(file))
    return images if "Rows" in header else []


def images_in(files: Sequence[Path]) -> tuple[list[Dataset], InputError | None]:
    """Their headers, and the first damage. An interrupted copy leaves empty files, named as the slices are."""
    images, damage, blank = [], None, []
    for file in files:
        try:
            images += (found := image_headers(file))
            blank += [file] * (not found and file.stat().st_size < PREAMBLE_BYTES)
        except (InputError, OSError):
            damage = damage or InputError("unreadable", path=str(file))
    patterns = {_pattern(file_of(header)) for header in images} if blank else set()
    if missing := next((file for file in blank if file.suffix.lower() == ".dcm" or _pattern(file) in patterns), None):
        damage = damage or InputError("unreadable", path=str(missing))
    return images, damage


def _pattern(file: Path) -> tuple[Path, str]:
    return file.parent, re.sub(r"\d+", "0", file.name)


def instance_number(header: Dataset) -> int | None:
    try:
        return int(header.InstanceNumber)
    except (AttributeError, TypeError, ValueError):
        return None


def headers_of(files: Iterable[Path], frames: Iterable[int]) -> list[Dataset]:
    """One for each slice of a series. The frame is 0 in a file of one image."""
    slices = list(zip(files, frames, strict=True))
    images = {file: image_headers(file, brief=False) for file in {file for file, _ in slices}}
    return [images[file][max(frame - 1, 0)] for file, frame in slices]


def file_of(header: Dataset) -> Path:
    return Path(str(header.filename))


def frame_of(header: Dataset) -> int:
    return int(vars(header).get("frame", 0))


def height_mm(header: Dataset, normal: np.ndarray) -> float:
    return float(np.array(header.ImagePositionPatient, float) @ normal)


def normal_of(header: Dataset) -> np.ndarray:
    return np.cross(*np.reshape(header.ImageOrientationPatient, (2, 3)).astype(float))


def frames_of(header: Dataset) -> list[Dataset]:
    if len(header[PER_FRAME].value) != int(header.get("NumberOfFrames") or 1):
        raise ValueError("Frames are missing.")
    shared = header.get(SHARED) or []
    frames = []
    for number, own in enumerate(header[PER_FRAME].value, start=1):
        frame = Dataset(
            {e.tag: e for e in header if e.keyword not in (SHARED, PER_FRAME, "NumberOfFrames", "PixelData")}
        )
        for groups in (*shared, own):
            for keyword in FRAME_GROUPS:
                for values in groups.get(keyword) or ():
                    frame.update(values)
        frame.filename, frame.file_meta, frame.frame = header.filename, header.file_meta, number
        frames.append(frame)
    return frames
