"""`read_scan`, which reads a scan from any kind of input."""

import os
from dataclasses import replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ctassist.errors import InputError
from ctassist.io.dicom.headers import is_dicom
from ctassist.io.dicom.read import NO_SCAN, is_plain_series, open_series, reopen, upscaling_of
from ctassist.io.images.files import (
    ARCHIVES,
    SEGMENTATION,
    has_suffix,
    is_image_file,
    read_image,
    read_image_header,
    require_intact,
    require_itk_reads_as_stated,
)
from ctassist.io.images.header import upscaling_in
from ctassist.io.label_maps import is_label_map
from ctassist.io.walking import files_under
from ctassist.io.zips import ZipPath, located
from ctassist.scan import Grid, Scan, Slices
from ctassist.scan.hounsfield import require_hounsfield
from ctassist.scan.stack import orthogonal_scan, stack_slices
from ctassist.scan.upscaling_mark import Upscaling
from ctassist.scan.watermark import read_watermark

if TYPE_CHECKING:
    import SimpleITK as sitk

ScanLike: TypeAlias = "Scan | Slices | sitk.Image | str | os.PathLike[str]"


def read_scan(source: ScanLike, series: str | int | None = None) -> Scan:
    """Reads a CT, and checks its geometry and its Hounsfield units.

    Args:
        source: A NRRD, NIfTI or MetaImage file, a DICOM folder, one DICOM file of the series, or a SimpleITK image.
            A zip archive counts as a folder, which may also hold one image file. A `Scan` is returned as it is.
        series: For a folder of several scans, the label from the refusal's list, or a Series Instance UID.

    Raises:
        InputError: The input is not one CT, or its geometry is missing or contradicts itself.

    Example:
        >>> scan = read_scan("export/", series=202)
        >>> scan.hu.shape, scan.grid.spacing_mm
        ((140, 512, 512), array([1.  , 0.45, 0.45]))
    """
    if isinstance(source, Scan):
        return source
    scan = read_volume(source, series, "CT")
    require_hounsfield(scan.hu)
    if scan.upscaling is None:
        scan = replace(scan, upscaling=read_watermark(scan.hu))
    return scan


def read_volume(source: ScanLike, series: str | int | None, modality: str) -> Scan:
    """Reads what `read_scan` does, and checks only its geometry. DICOM must have this modality."""
    if isinstance(source, Scan):
        return source
    slices = open_dicom(source, series, modality)
    if slices is not None:
        return stack_slices(slices)
    return _from_file(image_file(source)) if isinstance(source, str | os.PathLike) else _from_image(source)


def open_dicom(source: ScanLike, series: str | int | None = None, modality: str = "CT") -> Slices | None:
    """Returns the source's own slices without reading their pixels, or None if it is not DICOM."""
    if isinstance(source, Scan):
        return reopen(source.dicom) if source.dicom else None
    if isinstance(source, Slices):
        return source
    if not isinstance(source, str | os.PathLike):
        return None
    path = located(source)
    if not path.exists():
        raise InputError("not_found", path=str(path))
    if path.is_file() and not is_dicom(path):
        return None
    if path.is_file() and path.name.upper() == "DICOMDIR":
        path = path.parent
    try:
        return open_series(path, None if series is None else str(series), modality=modality)
    except InputError as refusal:
        if refusal.kind in NO_SCAN and _zipped_images(path):
            return None
        raise


def image_file(source: str | os.PathLike[str]) -> Path:
    """Returns the file of a source that is not DICOM: itself, or the one image in an archive that is no label map."""
    path = located(source)
    if has_suffix(path, ARCHIVES):
        raise InputError("archive", path=str(path))
    images = _zipped_images(path) or [path]
    scans = images if len(images) == 1 else list(islice(filterfalse(is_label_map, images), 2))
    if len(scans) != 1:
        raise InputError("several_images", path=str(path), count=len(images))
    return scans[0]


def require_loaded_as_stated(path: Path) -> None:
    """Refuses a file whose volume is wrong when ITK loads it, as Slicer's Add Data does.

    That is a file whose header `read_scan` refuses, and a sound one of which ITK changes the units, shear, slice
    positions or values. An image file is read through, since ITK also loads a damaged one.
    """
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    if not is_dicom(path):
        require_itk_reads_as_stated(path)
    elif not is_plain_series(path):
        raise InputError("loaded_irregular", path=str(path))


def require_intact_file(path: Path) -> None:
    """Refuses an image file that is cut short or fails its checksum. Any other file passes."""
    try:
        header = read_image_header(path)
    except InputError:
        return
    require_intact(header)


def upscaling_of_file(path: Path) -> Upscaling | None:
    """Returns the mark of an upscaled volume from the file's header or name. None also if it cannot be read."""
    try:
        return upscaling_of(path) if is_dicom(path) else read_image_header(path).upscaling
    except (OSError, InputError):
        return None


def _zipped_images(path: Path) -> list[Path]:
    if not isinstance(path, ZipPath) or not path.is_dir():
        return []
    files = files_under(path, in_archives=True)
    return [file for file in files if is_image_file(file) and not has_suffix(file, (SEGMENTATION,))]


def _from_file(path: Path) -> Scan:
    header = read_image_header(path)
    if header.components != 1 or header.dtype.kind == "c":
        raise InputError("not_a_volume")
    return orthogonal_scan(read_image(path)[0], header.grid, header.upscaling)


def _from_image(image: "sitk.Image") -> Scan:
    import SimpleITK as sitk

    if not isinstance(image, sitk.Image):
        raise TypeError(f"A scan is a path, a Scan or a SimpleITK image, not {type(image).__name__}.")
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError("not_a_volume")
    if not Grid.of(image).is_plausible:
        raise InputError("implausible_volume")
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.isascii()}
    return orthogonal_scan(sitk.GetArrayFromImage(image), Grid.of(image), upscaling_in(fields))
