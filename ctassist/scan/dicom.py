"""DICOM series: headers by pydicom, pixels by SimpleITK, geometry from each slice's own position."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError

from ctassist.errors import InputError
from ctassist.files import PARTIAL
from ctassist.scan.grid import LPS_RAS
from ctassist.scan.origin import Upscaling
from ctassist.scan.scan import require_size
from ctassist.scan.slices import Slices

GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")


def open_series(path: Path) -> Slices:
    """The one CT series under a folder, or the series that a file belongs to."""
    headers = _find_series(path)
    _require_geometry(headers)
    normal = np.cross(*np.reshape(headers[0].ImageOrientationPatient, (2, 3)).astype(float))
    return _slices(sorted(headers, key=lambda header: float(np.array(header.ImagePositionPatient, float) @ normal)))


def open_files(files: Sequence[Path]) -> Slices:
    """The slices of one series, in the order given."""
    headers = []
    for file in files:
        if (header := _image_header(file)) is None:
            raise InputError("unreadable", path=str(file))
        headers.append(header)
    _require_geometry(headers)
    return _slices(headers)


def upscaling_of(file: Path) -> Upscaling | None:
    return Upscaling.parse((_image_header(file) or Dataset()).get("DerivationDescription"))


def _require_geometry(headers: list[Dataset]) -> None:
    for header in headers:
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise InputError("multi_frame")
        for keyword in GEOMETRY:
            if not header.get(keyword):
                raise InputError("missing_attribute", attribute=keyword)
    require_size((len(headers), headers[0].Rows, headers[0].Columns))


def _slices(headers: list[Dataset]) -> Slices:
    first, files = headers[0], tuple(Path(str(header.filename)) for header in headers)
    directions = np.reshape(first.ImageOrientationPatient, (2, 3)).astype(float)[::-1]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    slices = Slices(
        size=(first.Rows, first.Columns),
        positions_mm=np.array([header.ImagePositionPatient for header in headers], float) * LPS_RAS,
        pixel_steps_mm=directions * np.array(first.PixelSpacing, float)[:, None] * LPS_RAS,
        thickness_mm=float(first.get("SliceThickness") or 1),
        read=lambda index: _pixels(files[index]),
        files=files,
        upscaling=upscaling_of(files[0]),
    )
    if np.any(np.diff(slices.heights_mm) < 0.01):
        raise InputError("repeated_slices")
    return slices


def _find_series(path: Path) -> list[Dataset]:
    files = path.rglob("*") if path.is_dir() else path.parent.iterdir()
    # An interrupted run of ours can leave part of a series behind.
    files = (file for file in files if PARTIAL not in str(file).removeprefix(str(path)))
    images = [header for file in sorted(files) if file.is_file() and (header := _image_header(file))]
    if path.is_file():
        chosen = _image_header(path)
        images = [header for header in images if chosen and _stack_key(header) == _stack_key(chosen)]

    series: dict[tuple[object, ...], dict[str, Dataset]] = defaultdict(dict)
    for header in images:
        if header.get("Modality") == "CT" and _is_slice(header):
            # Keyed by instance, so that a second copy of a file is not a second slice.
            series[_stack_key(header)].setdefault(header.get("SOPInstanceUID") or str(header.filename), header)
    found = [list(instances.values()) for instances in series.values()]
    if len(found) == 1:
        return found[0]
    if found:
        listing = "; ".join(f"series {s[0].get('SeriesNumber', '?')}, {len(s)} images" for s in found)
        raise InputError("several_series", path=str(path), series=listing)
    if modalities := {str(header.get("Modality", "unknown")) for header in images} - {"CT"}:
        raise InputError("not_ct", modality=", ".join(sorted(modalities)))
    raise InputError("no_series", path=str(path))


def _image_header(file: Path) -> Dataset | None:
    try:
        header = pydicom.dcmread(file, stop_before_pixels=True)
    except InvalidDicomError:
        return None
    except (BytesLengthException, EOFError, OSError) as error:
        raise InputError("unreadable", path=str(file)) from error
    return header if "Rows" in header else None


def _is_slice(header: Dataset) -> bool:
    """Scouts and dose pages also have the modality CT."""
    is_capture = str(header.get("SOPClassUID", "")).startswith(pydicom.uid.SecondaryCaptureImageStorage)
    return "LOCALIZER" not in header.get("ImageType", ()) and not is_capture


def _stack_key(header: Dataset) -> tuple[object, ...]:
    geometry = (*(header.get("ImageOrientationPatient") or ()), *(header.get("PixelSpacing") or ()))
    return header.get("SeriesInstanceUID"), header.Rows, header.Columns, *(round(v, 3) for v in geometry)


def _pixels(file: Path) -> np.ndarray:
    try:
        pixels = sitk.GetArrayFromImage(sitk.ReadImage(file, imageIO="GDCMImageIO"))[0]
    except RuntimeError as error:
        raise InputError("unreadable", path=str(file)) from error
    if pixels.ndim != 2:
        raise InputError("not_a_volume")
    narrow = pixels.astype(np.int16)
    return narrow if np.array_equal(narrow, pixels) else pixels.astype(np.float32)
