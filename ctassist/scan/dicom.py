"""DICOM series: headers by pydicom, pixels by SimpleITK, geometry from each slice's own position."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.errors import BytesLengthException

from ctassist.errors import InputError
from ctassist.files import PARTIAL
from ctassist.scan.grid import LPS_RAS
from ctassist.scan.origin import Upscaling
from ctassist.scan.scan import require_size
from ctassist.scan.slices import Slices

GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
GEOMETRY_SIZES = (3, 6, 2)


def open_series(path: Path) -> Slices:
    """The one CT series under a folder, or the series that a file belongs to."""
    headers = _find_series(path)
    _require_ct_slices(headers)
    normal = np.cross(*np.reshape(headers[0].ImageOrientationPatient, (2, 3)).astype(float))
    return _slices(sorted(headers, key=lambda header: float(np.array(header.ImagePositionPatient, float) @ normal)))


def open_files(files: Sequence[Path]) -> Slices:
    """The slices of one series, in the order given."""
    headers = []
    for file in files:
        if (header := _image_header(file)) is None:
            raise InputError("unreadable", path=str(file))
        headers.append(header)
    _require_ct_slices(headers)
    return _slices(headers)


def upscaling_of(file: Path) -> Upscaling | None:
    return Upscaling.parse((_image_header(file) or Dataset()).get("DerivationDescription"))


def is_dicom(file: Path) -> bool:
    """Older archives and planning systems write no preamble; such files start with group 2 or 8."""
    with file.open("rb") as stream:
        start = stream.read(132)
    return start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")


def _require_ct_slices(headers: list[Dataset]) -> None:
    for header in headers:
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise InputError("multi_frame")
        for keyword in (*GEOMETRY, "RescaleIntercept", "RescaleSlope"):
            if header.get(keyword) is None:
                raise InputError("missing_attribute", attribute=keyword)
        # US stands for unspecified. Some scanners spell Hounsfield out.
        unit = str(header.get("RescaleType") or "HU").upper()
        if unit != "US" and not unit.startswith("H"):
            raise InputError("other_unit", unit=unit)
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
    return slices if first.get("SliceThickness") else replace(slices, thickness_mm=float(slices.grid.spacing_mm[0]))


def _find_series(path: Path) -> list[Dataset]:
    files = path.rglob("*") if path.is_dir() else path.parent.iterdir()
    # An interrupted run of ours can leave part of a series behind.
    files = (file for file in files if PARTIAL not in str(file).removeprefix(str(path)))
    images = [header for file in sorted(files) if file.is_file() and (header := _image_header(file))]
    if path.is_file():
        chosen = _image_header(path)
        images = [header for header in images if chosen and _same_stack(header, chosen)]

    stacks: list[dict[object, Dataset]] = []
    for header in (header for header in images if header.get("Modality") == "CT" and _is_slice(header)):
        stack = next((stack for stack in stacks if _same_stack(header, next(iter(stack.values())))), None)
        if stack is None:
            stacks.append(stack := {})
        # A second copy of a file is not a second slice. Faulty anonymisers give all slices one UID.
        stack.setdefault((header.get("SOPInstanceUID") or str(header.filename), str(header.get(GEOMETRY[0]))), header)
    found = [list(stack.values()) for stack in stacks]
    # A series that we upscaled into its source's folder does not make that folder ambiguous.
    found = [series for series in found if not Upscaling.parse(series[0].get("DerivationDescription"))] or found
    if len(found) == 1:
        return found[0]
    if found:
        listing = [f"series {s[0].get('SeriesNumber', '?')}, {len(s)} images, such as {s[0].filename}" for s in found]
        raise InputError("several_series", path=str(path), series="; ".join(listing))
    if modalities := {str(header.get("Modality", "unknown")) for header in images} - {"CT"}:
        raise InputError("not_ct", modality=", ".join(sorted(modalities)))
    raise InputError("no_series", path=str(path))


def _image_header(file: Path) -> Dataset | None:
    if not is_dicom(file):
        return None
    try:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        geometry = {keyword: np.array(header[keyword].value, float) for keyword in GEOMETRY if header.get(keyword)}
    except (BytesLengthException, EOFError, OSError, ValueError, TypeError, struct.error) as error:
        raise InputError("unreadable", path=str(file)) from error
    cut_short = "Rows" not in header and header.file_meta.get("MediaStorageSOPClassUID") == pydicom.uid.CTImageStorage
    if cut_short or any(values.size != GEOMETRY_SIZES[GEOMETRY.index(key)] for key, values in geometry.items()):
        raise InputError("unreadable", path=str(file))
    return header if "Rows" in header else None


def _is_slice(header: Dataset) -> bool:
    """Scouts and dose pages also have the modality CT."""
    is_capture = str(header.get("SOPClassUID", "")).startswith(pydicom.uid.SecondaryCaptureImageStorage)
    return "LOCALIZER" not in header.get("ImageType", ()) and not is_capture


def _same_stack(one: Dataset, other: Dataset) -> bool:
    if any(one.get(keyword) != other.get(keyword) for keyword in ("SeriesInstanceUID", "Rows", "Columns")):
        return False
    a, b = ([float(value) for key in GEOMETRY[1:] for value in header.get(key) or ()] for header in (one, other))
    return len(a) == len(b) and np.allclose(a, b, rtol=0, atol=5e-4)


def _pixels(file: Path) -> np.ndarray:
    try:
        pixels = sitk.GetArrayFromImage(sitk.ReadImage(file, imageIO="GDCMImageIO"))[0]
    except RuntimeError as error:
        raise InputError("unreadable", path=str(file)) from error
    if pixels.ndim != 2:
        raise InputError("not_a_volume")
    narrow = pixels.astype(np.int16)
    return narrow if np.array_equal(narrow, pixels) else pixels.astype(np.float32)
