"""A DICOM series as slices, each at its own position."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from ctassist.errors import InputError
from ctassist.io.dicom.headers import GEOMETRY, file_of, frame_of, headers_of, height_mm, image_headers, normal_of
from ctassist.io.dicom.pixels import reader_for
from ctassist.io.dicom.series import SAME_PLACE_MM, alternates, choose_stack, files_under
from ctassist.scan.grid import LPS_RAS
from ctassist.scan.scan import DicomSource, require_size
from ctassist.scan.slices import Slices
from ctassist.scan.upscaling_mark import Upscaling


def open_series(path: Path, series: str | None = None, files: Sequence[Path] = ()) -> Slices:
    """The one CT scan under a folder, or the one that a file belongs to. `files` narrows the search."""
    files = files or (files_under(path) if path.is_dir() else files_under(path.parent, deep=False))
    return _slices(choose_stack(path, files, series), in_order=False)


def open_files(files: Sequence[Path]) -> Slices:
    """The slices of one series, in the order given. A multi-frame file's are put in order."""
    headers = []
    for file in files:
        if not (images := image_headers(file)):
            raise InputError("unreadable", path=str(file))
        headers += images
    return _slices(headers, in_order=len(headers) == len(files))


def reopen(source: DicomSource) -> Slices:
    return _slices(headers_of(source.files, source.frames), in_order=True)


def upscaling_of(file: Path) -> Upscaling | None:
    return next((Upscaling.parse(header.get("DerivationDescription")) for header in image_headers(file)), None)


def _require_ct_slices(headers: list[Dataset]) -> None:
    for header in headers:
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise InputError("multi_frame")
        for keyword in (*GEOMETRY, "RescaleIntercept", "RescaleSlope"):
            if header.get(keyword) is None:
                raise InputError("missing_attribute", attribute=keyword)
        # US stands for unspecified, which in Enhanced CT means that it is not HU. Some scanners spell Hounsfield out.
        unit = str(header.get("RescaleType") or "HU").upper()
        if not unit.startswith("H") and (unit != "US" or header.get("SOPClassUID") == uid.EnhancedCTImageStorage):
            raise InputError("other_unit", unit=unit)
    require_size((len(headers), headers[0].Rows, headers[0].Columns))


def _slices(headers: list[Dataset], in_order: bool) -> Slices:
    _require_ct_slices(headers)
    normal = normal_of(headers[0])
    if not in_order:
        headers = sorted(headers, key=lambda header: height_mm(header, normal))
    first = headers[0]
    if not 0.9 < np.linalg.norm(normal) < 1.1 or not min(first.PixelSpacing) > 0:
        raise InputError("no_geometry", path=str(file_of(first)))
    directions = np.reshape(first.ImageOrientationPatient, (2, 3)).astype(float)[::-1]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    readers = [reader_for(header) for header in headers]
    slices = Slices(
        size=(first.Rows, first.Columns),
        positions_mm=np.array([header.ImagePositionPatient for header in headers], float) * LPS_RAS,
        pixel_steps_mm=directions * np.array(first.PixelSpacing, float)[:, None] * LPS_RAS,
        thickness_mm=float(first.get("SliceThickness") or 1),
        read=lambda index: readers[index](),
        files=tuple(map(file_of, headers)),
        frames=tuple(map(frame_of, headers)),
        upscaling=Upscaling.parse(first.get("DerivationDescription")),
    )
    if np.any(np.diff(slices.heights_mm) < SAME_PLACE_MM):
        raise InputError("repeated_slices")
    if alternates(headers):
        raise InputError("interleaved")
    return slices if first.get("SliceThickness") else replace(slices, thickness_mm=float(slices.grid.spacing_mm[0]))
