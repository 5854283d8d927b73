"""One way in for every kind of input."""

import gzip
import math
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import SimpleITK as sitk

from ctassist.errors import InputError
from ctassist.io.dicom.headers import is_dicom
from ctassist.io.dicom.read import open_series, reopen, upscaling_of
from ctassist.scan.grid import Grid
from ctassist.scan.scan import Scan, require_hounsfield, require_size
from ctassist.scan.slices import Slices
from ctassist.scan.stack import stack_slices
from ctassist.scan.upscaling_mark import NIFTI_KEY, NRRD_KEY, Upscaling

ScanLike: TypeAlias = Scan | Slices | sitk.Image | str | os.PathLike[str]


def read_scan(source: ScanLike, series: str | int | None = None) -> Scan:
    """Reads a CT from NRRD, NIfTI, MetaImage, a DICOM file or folder, or a SimpleITK image.

    A DICOM file stands for its whole series. Raises `InputError` if the input is not one CT. For a
    folder of several, its message lists them, and `series` chooses by that list's label or by UID.
    """
    if isinstance(source, Scan):
        return source
    if isinstance(source, sitk.Image):
        scan = _from_image(source)
    else:
        slices = open_dicom(source, series)
        scan = stack_slices(slices) if slices else _from_file(Path(cast(str, source)).expanduser())
    require_hounsfield(scan.hu)
    return scan


def open_dicom(source: ScanLike, series: str | int | None = None) -> Slices | None:
    """The source's own slices, unread; None if it is not DICOM."""
    if isinstance(source, Scan):
        return reopen(source.dicom) if source.dicom else None
    if isinstance(source, Slices):
        return source
    if isinstance(source, sitk.Image):
        return None
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError("not_found", path=str(path))
    if path.is_dir() or is_dicom(path):
        is_index = path.is_file() and path.name.upper() == "DICOMDIR"
        return open_series(path.parent if is_index else path, None if series is None else str(series))
    return None


def upscaling_of_file(path: Path) -> Upscaling | None:
    """From the header alone. None also for a file that cannot be read."""
    try:
        return upscaling_of(path) if is_dicom(path) else _upscaling(image_reader(path)) or Upscaling.parse(path.name)
    except (RuntimeError, OSError, InputError):
        return None


def image_reader(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def open_image(path: Path) -> tuple[sitk.Image, Grid]:
    """A whole 3D image file, and its true grid."""
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    try:
        reader = image_reader(path)
        require_size(reader.GetSize())
        if reader.GetDimension() != 3:
            raise InputError("not_a_volume")
        if path.name.lower().endswith((".nii", ".nii.gz")) and _is_cut_short(path, reader):
            raise InputError("unreadable", path=str(path))
        grid, image = _stated_grid(path, reader), reader.Execute()
    except (RuntimeError, EOFError, zlib.error) as error:
        raise InputError("unreadable", path=str(path)) from error
    return image, grid or Grid.of(image)


def _from_file(path: Path) -> Scan:
    scan = _from_image(*open_image(path))
    return replace(scan, upscaling=scan.upscaling or Upscaling.parse(path.name))


def _stated_grid(path: Path, reader: sitk.ImageFileReader) -> Grid | None:
    """SimpleITK guesses the geometry of a file that has none, and drops a NIfTI file's gantry tilt."""
    header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    if (is_nrrd and "NRRD_space" not in header) or header.get("sform_code") == header.get("qform_code") == "0":
        raise InputError("no_geometry", path=str(path))
    if header.get("sform_code", "0") == "0":
        return None
    matrix = np.array([header[f"srow_{axis}"].split() for axis in "xyz"], float)
    grid = Grid(reader.GetSize()[::-1], matrix[:, 3], matrix[:, :3].T[::-1])
    return None if grid.is_orthogonal else grid


def _is_cut_short(path: Path, reader: sitk.ImageFileReader) -> bool:
    """SimpleITK reads a truncated NIfTI file without complaint, and makes up the rest."""
    data_bytes = math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) / 8
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.seek(0, os.SEEK_END) < float(reader.GetMetaData("vox_offset")) + data_bytes


def _upscaling(image: sitk.Image | sitk.ImageFileReader) -> Upscaling | None:
    return Upscaling.parse(" ".join(image.GetMetaData(k) for k in (NRRD_KEY, NIFTI_KEY) if image.HasMetaDataKey(k)))


def _from_image(image: sitk.Image, grid: Grid | None = None) -> Scan:
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError("not_a_volume")
    hu, grid = sitk.GetArrayFromImage(image), grid or Grid.of(image)
    if grid.is_orthogonal:
        return Scan(hu, grid, upscaling=_upscaling(image))
    return stack_slices(Slices.of(hu, grid, _upscaling(image)))
