"""What finding and reading a scan needs to know about each DICOM image. No more is parsed or kept."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.tag import Tag

from ctassist.errors import InputError
from ctassist.io.dicom.headers import (
    DAMAGE,
    GEOMETRY,
    PER_FRAME,
    PREAMBLE_BYTES,
    SHARED,
    frame_of,
    frames_of,
    is_dicom,
    parsing,
    read_header,
    text_of,
)
from ctassist.io.dicom.phases import PHASE
from ctassist.io.dicom.pixels import PIXEL_FORMAT, PixelData
from ctassist.io.zips import first_bytes
from ctassist.scan.grid import MAX_SIDE_MM
from ctassist.scan.upscaling_mark import Upscaling

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
ACQUISITION = (
    *("AcquisitionNumber", "FrameAcquisitionNumber", "TemporalPositionIdentifier", "TemporalPositionIndex"),
    *("StackID", "ConvolutionKernel"),
)
"""Attributes that tell apart acquisitions within one series."""
KEYWORDS = (
    *(*GEOMETRY, *ACQUISITION, *PHASE, *PIXEL_FORMAT, SHARED, PER_FRAME, "NumberOfFrames"),
    *("Modality", "ImageType", "SOPClassUID", "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"),
    *("SeriesNumber", "InstanceNumber", "StudyDate", "PatientID", "PatientName", "DerivationDescription"),
    *("RescaleSlope", "RescaleIntercept", "RescaleType"),
)
TAGS = [Tag(keyword) for keyword in KEYWORDS]
PAGE_TYPE = re.compile(r"SCREEN[ _]?(SAVE|SHOT|CAPTURE)|DOSE([ _].*)?|.*[ _]PROT|PROTOCOL|REPORT")
"""The Image Types that makers give to pictures of text."""
APPLE_DOUBLE = b"\x00\x05\x16\x07"

Numbers = tuple[float, ...]


@dataclass(frozen=True, eq=False, slots=True)
class DicomImage:
    """One image: a file, or a frame of a multi-frame file. What the header lacks is empty or None."""

    file: Path
    frame: int
    """Its number within a multi-frame file, else 0."""
    modality: str
    sop_class: str
    image_type: tuple[str, ...]
    patient_id: str = field(repr=False)
    patient_name: str = field(repr=False)
    study_uid: str
    study_date: str = field(repr=False)
    series_uid: str
    frame_uid: str
    series_number: int | None
    instance_number: int | None
    acquisition_number: int | None
    kernel: str
    acquisition: tuple[object, ...]
    """Its values of ACQUISITION."""
    phase: tuple[str, ...] = field(repr=False)
    """Its values of PHASE."""
    position: Numbers
    """In LPS mm, as the orientation is."""
    orientation: Numbers
    pixel_spacing: Numbers
    thickness_mm: float | None
    slope: Numbers
    intercept: Numbers
    rescale_type: str
    upscaling: Upscaling | None
    pixels: PixelData

    @property
    def is_slice(self) -> bool:
        """Whether it may be a slice of a CT."""
        return self.is_slice_of("CT")

    def is_slice_of(self, modality: str) -> bool:
        """Scouts and dose pages have their scan's modality too."""
        is_capture = self.sop_class.startswith(uid.SecondaryCaptureImageStorage)
        is_page = any(map(PAGE_TYPE.fullmatch, self.image_type[2:]))
        return self.modality == modality and not self.is_scout and not is_capture and not is_page

    @property
    def series(self) -> tuple[object, ...]:
        """What the images of one series share, even if an anonymiser has removed their UID."""
        return self.patient_id, self.series_uid or (self.study_uid, self.study_date, self.series_number)

    @property
    def is_scout(self) -> bool:
        return "LOCALIZER" in self.image_type

    @property
    def geometry(self) -> dict[str, Numbers]:
        return dict(zip(GEOMETRY, (self.position, self.orientation, self.pixel_spacing), strict=True))

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.orientation[:3], self.orientation[3:])


def read_images(file: Path, modality: str = "CT") -> list[DicomImage]:
    """Reads the images in a file, without their pixels. Empty for a file that is no DICOM image.

    Only images of `modality` are split into their frames, and checked.
    """
    with parsing(file):
        if not is_dicom(file):
            return []
        header = read_header(file, TAGS)
        if "Rows" not in header:
            if header.file_meta.get("MediaStorageSOPClassUID") in CT_CLASSES:
                raise InputError("unreadable", path=str(file))
            return []
        pixels = PixelData.of(header, file, frames=_integer(header, "NumberOfFrames") or 1)
        frames = frames_of(header) if PER_FRAME in header and text_of(header, "Modality") == modality else [header]
        images = [_image(frame, pixels) for frame in frames]
    for image in images:
        if image.is_slice_of(modality):
            _require_parsed_geometry(image)
    return images


def images_in(files: Sequence[Path], modality: str = "CT") -> tuple[list[DicomImage], InputError | None]:
    """Reads the images in these files, and returns them with the first damage found."""
    images, blank, damage = [], [], []
    for file in files:
        try:
            found = read_images(file, modality)
        except InputError as error:
            damage.append(error)
            continue
        images += found
        if not found and file.stat().st_size < PREAMBLE_BYTES and first_bytes(file, 4) != APPLE_DOUBLE:
            blank.append(file)
    # An interrupted copy leaves empty files, named as the slices are.
    patterns = {_name_pattern(image.file) for image in images} if blank else set()
    for file in blank:
        if file.suffix.lower() == ".dcm" or _name_pattern(file) in patterns:
            damage.append(InputError("unreadable", path=str(file)))
    return images, damage[0] if damage else None


def heights_mm(images: Sequence[DicomImage]) -> np.ndarray:
    """Returns each image's position along the first one's normal."""
    return np.array([image.position for image in images]) @ images[0].normal


def numbers_of(header: Dataset, keyword: str) -> Numbers:
    """Parses a decimal attribute. It is empty if absent, and (NaN,) if it is not made of numbers."""
    text = text_of(header, keyword)
    try:
        return tuple(map(float, text.replace(",", ".").split("\\"))) if text else ()
    except ValueError:
        return (math.nan,)


def _image(header: Dataset, pixels: PixelData) -> DicomImage:
    thickness = numbers_of(header, "SliceThickness")
    image_type = text_of(header, "FrameType") or text_of(header, "ImageType")
    modality = text_of(header, "Modality")
    # An MR's values have no unit, and so need no rescaling.
    slope, intercept = ((1.0,), (0.0,)) if modality == "MR" else ((), ())
    return DicomImage(
        file=pixels.file,
        frame=frame_of(header),
        modality=modality,
        sop_class=text_of(header, "SOPClassUID"),
        image_type=tuple(part.strip() for part in image_type.upper().split("\\")),
        patient_id=text_of(header, "PatientID"),
        patient_name=text_of(header, "PatientName"),
        study_uid=text_of(header, "StudyInstanceUID"),
        study_date=text_of(header, "StudyDate"),
        series_uid=text_of(header, "SeriesInstanceUID"),
        frame_uid=text_of(header, "FrameOfReferenceUID"),
        series_number=_integer(header, "SeriesNumber"),
        instance_number=_integer(header, "InstanceNumber"),
        acquisition_number=_integer(header, "AcquisitionNumber"),
        kernel=text_of(header, "ConvolutionKernel"),
        acquisition=tuple(_text_or_nothing(header, keyword) for keyword in ACQUISITION),
        phase=tuple(_text_or_nothing(header, keyword) for keyword in PHASE),
        position=numbers_of(header, "ImagePositionPatient"),
        orientation=numbers_of(header, "ImageOrientationPatient"),
        pixel_spacing=numbers_of(header, "PixelSpacing"),
        thickness_mm=thickness[0] if len(thickness) == 1 and 0 < thickness[0] <= MAX_SIDE_MM else None,
        slope=numbers_of(header, "RescaleSlope") or slope,
        intercept=numbers_of(header, "RescaleIntercept") or intercept,
        rescale_type=text_of(header, "RescaleType"),
        upscaling=Upscaling.parse(text_of(header, "DerivationDescription")),
        pixels=pixels,
    )


def _text_or_nothing(header: Dataset, keyword: str) -> str:
    try:
        return text_of(header, keyword)
    except DAMAGE:
        return ""


def _integer(header: Dataset, keyword: str) -> int | None:
    values = numbers_of(header, keyword)
    return int(values[0]) if len(values) == 1 and values[0].is_integer() else None


def _require_parsed_geometry(image: DicomImage) -> None:
    for (keyword, values), count in zip(image.geometry.items(), (3, 6, 2), strict=True):
        if values and (len(values) != count or not all(map(math.isfinite, values))):
            raise InputError("no_geometry", path=str(image.file), field=keyword)


def _name_pattern(file: Path) -> tuple[Path, str]:
    return file.parent, re.sub(r"\d+", "0", file.name)
