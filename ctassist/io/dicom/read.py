"""A DICOM series as slices, each at its own position."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import uid

from ctassist.errors import InputError
from ctassist.io.dicom.acquisitions import SAME_PLACE_MM, Stack, alternates
from ctassist.io.dicom.image import DicomImage, Numbers, heights_mm, images_in, read_images
from ctassist.io.dicom.series import are_parallel, choose_stack, find_stacks, without_ct
from ctassist.io.walking import files_under, listing
from ctassist.io.zips import ZipPath
from ctassist.scan import Slices
from ctassist.scan.grid import MAX_EXTENT_MM, MAX_SIDE_MM, PIXEL_RANGE_MM, lps_to_ras
from ctassist.scan.scan import DicomSource, require_size
from ctassist.scan.upscaling_mark import Upscaling

COSINE_ROUNDING = 0.02
"""How far direction cosines of two decimals can be from unit length, or from perpendicular."""
MATERIAL_IMAGES = {
    *("MAT_SPECIFIC", "MAT_REMOVED", "MAT_MODIFIED", "MAT_FRACTIONAL", "MAT_VALUE_BASED"),
    *("EFF_ATOMIC_NUM", "ELECTRON_DENSITY"),
}
"""The multi-energy Image Types whose values are not the patient's attenuation, whatever their Rescale Type."""
NO_SCAN = ("no_series", "not_ct", "mr_not_found", "mr_is_ct")
"""The refusals of DICOM files among which there is no scan of the wanted modality."""


def open_series(path: Path, series: str | None = None, files: Sequence[Path] = (), modality: str = "CT") -> Slices:
    """Opens the one scan under a folder, or the one that a file belongs to. `files` narrows the search."""
    if files or not path.is_dir():
        return _slices(choose_stack(path, files or _files_beside(path), series, modality), in_order=False)
    try:
        stack = choose_stack(path, files_under(path, in_archives=isinstance(path, ZipPath)), series, modality)
    except InputError as refusal:
        # Beside a scan, an archive is mostly that scan as it was downloaded, and is not opened.
        if refusal.kind not in (*NO_SCAN, "no_such_series") or isinstance(path, ZipPath):
            raise
        stack = choose_stack(path, files_under(path, in_archives=True), series, modality)
    return _slices(stack, in_order=False)


def series_naming(folder: Path, files: Sequence[Path]) -> str | None:
    """Returns what makes `open_series` choose the scan of these files: its UID, or its label if scans share that."""
    stacks = find_stacks(images_in(files_under(folder, in_archives=isinstance(folder, ZipPath)))[0])
    own_uid = _images_of(files[0])[0].series_uid
    if own_uid and sum(stack[0].series_uid == own_uid for stack in stacks.values()) <= 1:
        return own_uid
    return next((label for label, stack in stacks.items() if any(image.file == files[0] for image in stack)), None)


def open_files(files: Sequence[Path]) -> Slices:
    """Opens the slices of one series in the order given. Those of a multi-frame file are put in order."""
    images = []
    for file in files:
        images += _images_of(file)
    return _slices(images, in_order=len(images) == len(files))


def reopen(source: DicomSource) -> Slices:
    """Opens the slices that a scan was read from."""
    images = {file: _images_of(file) for file in dict.fromkeys(source.files)}
    stack = [images[file][max(frame - 1, 0)] for file, frame in zip(source.files, source.frames, strict=True)]
    return _slices(stack, in_order=True)


def require_ct_header(file: Path) -> None:
    """Refuses a DICOM file of another modality, or whose header says that its values are not Hounsfield units."""
    images = _images_of(file)
    if images[0].modality != "CT":
        raise without_ct(file, images)
    for image in images:
        _require_hounsfield_unit(image)


def is_plain_series(file: Path) -> bool:
    """Tells if a file's series is one regular scan with no image to leave out, so that any reader stacks it alike."""
    files = _files_beside(file)
    slices, own = open_series(file, files=files), _images_of(file)[0]
    alike = [image for image in images_in(files)[0] if image.series == own.series and are_parallel(image, own)]
    return slices.is_regular and len(alike) == slices.shape[0]


def upscaling_of(file: Path) -> Upscaling | None:
    return _images_of(file)[0].upscaling


def pixel_steps_mm(orientation: Numbers, pixel_spacing: Numbers) -> np.ndarray:
    """Returns the steps to the next row and the next column in RAS, from the two DICOM attributes."""
    directions = np.reshape(orientation, (2, 3))[::-1]
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return lps_to_ras(directions * np.reshape(pixel_spacing, (2, 1)))


def _files_beside(file: Path) -> list[Path]:
    return [other for other in listing(file.parent)[1] if other.is_file()]


def _images_of(file: Path) -> Stack:
    images = read_images(file)
    if not images:
        raise InputError("unreadable", path=str(file))
    return images


def _slices(images: Stack, in_order: bool) -> Slices:
    for image in images:
        _require_complete(image)
        if image.modality != "MR":
            _require_hounsfield_unit(image)
    _require_plausible_plane(images[0])
    require_size((len(images), *images[0].pixels.size))
    if not in_order:
        images = [images[k] for k in np.argsort(heights_mm(images), kind="stable")]
    first = images[0]
    slices = Slices(
        size=first.pixels.size,
        positions_mm=lps_to_ras([image.position for image in images]),
        pixel_steps_mm=pixel_steps_mm(first.orientation, first.pixel_spacing),
        thickness_mm=first.thickness_mm or 1.0,
        read=partial(_read_slice, images),
        files=tuple(image.file for image in images),
        frames=tuple(image.frame for image in images),
        upscaling=first.upscaling,
        series_uid=first.series_uid,
        compressed=first.pixels.syntax not in uid.UncompressedTransferSyntaxes,
    )
    repeated = np.flatnonzero(np.diff(slices.heights_mm) < SAME_PLACE_MM)
    if len(repeated):
        # One of the two may be a damaged copy of the other, and is then refused as that.
        slices.read(repeated[0])
        slices.read(repeated[0] + 1)
        raise InputError("repeated_slices")
    if len(images) > 1 and not _is_plausible(slices):
        raise InputError("implausible_spacing", path=str(first.file), field="ImagePositionPatient")
    if alternates(images):
        raise InputError("interleaved")
    if first.thickness_mm is None:
        return replace(slices, thickness_mm=float(slices.grid.spacing_mm[0]))
    return slices


def _is_plausible(slices: Slices) -> bool:
    """A wide gap is allowed, since only the jobs that reach into it are refused."""
    span_mm = np.ptp(slices.positions_mm, axis=0).max()
    return bool(np.diff(slices.heights_mm).min() <= MAX_SIDE_MM and span_mm <= MAX_EXTENT_MM)


def _read_slice(images: Stack, index: int) -> np.ndarray:
    image = images[index]
    return image.pixels.read_hu(image.frame, image.slope[0], image.intercept[0])


def _require_complete(image: DicomImage) -> None:
    pixel_format = image.pixels.format
    if image.pixels.frames > 1 and not image.frame:
        raise InputError("multi_frame")
    rescale = {"RescaleIntercept": image.intercept, "RescaleSlope": image.slope}
    for keyword, value in (image.geometry | rescale | pixel_format).items():
        if value in (None, ()) and keyword not in ("HighBit", "PhotometricInterpretation"):
            raise InputError("missing_attribute", attribute=keyword)
    for keyword, value in rescale.items():
        if len(value) != 1 or not math.isfinite(value[0]) or (keyword == "RescaleSlope" and value[0] == 0):
            raise InputError("bad_attribute", path=str(image.file), attribute=keyword)
    if pixel_format["HighBit"] not in (None, pixel_format["BitsStored"] - 1):
        raise InputError("bad_attribute", path=str(image.file), attribute="HighBit")
    if pixel_format["SamplesPerPixel"] != 1 or pixel_format["PhotometricInterpretation"] == "PALETTE COLOR":
        raise InputError("not_a_volume")


def _require_hounsfield_unit(image: DicomImage) -> None:
    unit = re.sub(r"[^A-Z]", "", image.rescale_type.upper())
    if unit == "US":
        # It stands for unspecified, which is usual in classic CT, but in Enhanced CT means that it is not HU.
        is_hounsfield = not image.frame or image.sop_class == uid.LegacyConvertedEnhancedCTImageStorage
    else:
        is_hounsfield = re.fullmatch(r"|HU|HOUN[A-Z]*", unit) is not None and "MOD" not in unit
    if not is_hounsfield:
        raise InputError("other_unit", attribute="RescaleType")
    if MATERIAL_IMAGES.intersection(image.image_type):
        raise InputError("other_unit", attribute="ImageType")


def _require_plausible_plane(image: DicomImage) -> None:
    directions = np.reshape(image.orientation, (2, 3))
    if np.abs(directions @ directions.T - np.eye(2)).max() > COSINE_ROUNDING:
        raise InputError("no_geometry", path=str(image.file), field="ImageOrientationPatient")
    if not PIXEL_RANGE_MM[0] <= min(image.pixel_spacing) <= PIXEL_RANGE_MM[1]:
        raise InputError("no_geometry", path=str(image.file), field="PixelSpacing")
