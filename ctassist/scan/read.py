"""One way in for every kind of input."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from pydicom.misc import is_dicom

from ctassist.errors import InputError
from ctassist.scan.dicom import read_dicom
from ctassist.scan.grid import Grid
from ctassist.scan.scan import Scan, require_hounsfield, require_size
from ctassist.scan.stack import stack_slices

ScanLike: TypeAlias = Scan | sitk.Image | str | os.PathLike[str]


def read_scan(source: ScanLike) -> Scan:
    """Reads a CT from NRRD, NIfTI, MetaImage, a DICOM file or folder, or a SimpleITK image.

    A DICOM file stands for its whole series. Raises `InputError` if the input is not one CT.
    """
    if isinstance(source, Scan):
        return source
    scan = _from_image(source) if isinstance(source, sitk.Image) else _from_path(Path(source).expanduser())
    require_hounsfield(scan.hu)
    return scan


def _from_path(path: Path) -> Scan:
    if not path.exists():
        raise InputError("not_found", path=str(path))
    if path.is_dir() or is_dicom(path):
        return read_dicom(path.parent if path.name.upper() == "DICOMDIR" else path)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        require_size(reader.GetSize())
        return _from_image(reader.Execute())
    except RuntimeError as error:
        raise InputError("unreadable", path=str(path)) from error


def _from_image(image: sitk.Image) -> Scan:
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError("not_a_volume")
    hu, grid = sitk.GetArrayFromImage(image), Grid.of(image)
    if np.allclose(grid.directions @ grid.directions.T, np.eye(3), atol=1e-3):
        return Scan(hu, grid)
    positions = grid.origin_mm + np.arange(len(hu))[:, None] * grid.steps_mm[0]
    return stack_slices(hu, positions, grid.steps_mm[1:], grid.spacing_mm[0])
