"""A DICOM image's HU. Only compressed pixels go to SimpleITK: it fills short pixel data with whatever is in memory."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, encaps, uid

from ctassist.errors import InputError
from ctassist.io.dicom.headers import DAMAGE, PIXEL_FORMAT, file_of, frame_of

ELEMENT_HEADER_BYTES = 12
PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"
PLAIN_SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)


def reader_for(header: Dataset) -> Callable[[], np.ndarray]:
    """It gives int16 where that loses nothing, else float32. Only a frame's keeps its header in memory."""
    file, (slope, intercept) = file_of(header), _rescale(header)
    layout, syntax = tuple(header.get(keyword) for keyword in PIXEL_FORMAT), header.file_meta.get("TransferSyntaxUID")
    if header.get("HighBit") is not None and header.HighBit + 1 != header.get("BitsStored"):
        raise InputError("bad_attribute", path=str(file), attribute="HighBit")
    compressed = bool(syntax) and syntax not in uid.UncompressedTransferSyntaxes
    plain = layout[2:] in {(1, "MONOCHROME2", signed, 16, bits, bits - 1) for signed in (0, 1) for bits in (12, 16)}
    if frame_of(header) or (compressed and header.get("PhotometricInterpretation") == "MONOCHROME1"):
        return partial(_checked, file, lambda: _frame(header) * slope + intercept)
    if compressed:
        return partial(_checked, file, partial(_read, file))
    if plain and slope == 1 and intercept % 1 == 0 and syntax in PLAIN_SYNTAXES:
        return partial(_checked, file, partial(_plain, file, header.pixels_at, layout, int(intercept)))
    return partial(_checked, file, lambda: _uncompressed(file) * slope + intercept)


def _rescale(header: Dataset) -> tuple[float, float]:
    """pydicom leaves as text what is no number."""
    for keyword in ("RescaleSlope", "RescaleIntercept"):
        value = header.get(keyword)
        if not isinstance(value, float) or not np.isfinite(value) or (keyword, value) == ("RescaleSlope", 0):
            raise InputError("bad_attribute", path=str(file_of(header)), attribute=keyword)
    return float(header.RescaleSlope), float(header.RescaleIntercept)


def _checked(file: Path, read: Callable[[], np.ndarray]) -> np.ndarray:
    try:
        hu = read()
    except (RuntimeError, AttributeError, *DAMAGE) as error:
        raise InputError("unreadable", path=str(file)) from error
    if hu.ndim != 2:
        raise InputError("not_a_volume")
    narrow = hu.astype(np.int16, copy=False)
    return narrow if narrow is hu or np.array_equal(narrow, hu) else hu.astype(np.float32)


def _read(file: Path) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.ReadImage(file, imageIO="GDCMImageIO"))[0]


def _uncompressed(file: Path) -> np.ndarray:
    """Stored values. A file without a preamble names no transfer syntax."""
    image = pydicom.dcmread(file, force=True)
    image.file_meta.TransferSyntaxUID = (
        uid.ExplicitVRLittleEndian if image.original_encoding[1] else uid.ExplicitVRBigEndian
    )
    return image.pixel_array


def _plain(file: Path, start: int, layout: tuple[Any, ...], intercept: int) -> np.ndarray:
    """As nearly all CT is stored. Its header is already parsed, and pydicom would take as long again for that."""
    rows, columns, _, _, signed, _, bits, _ = layout
    content, length = file.read_bytes(), (2 * rows * columns).to_bytes(4, "little")
    head = content[start : start + ELEMENT_HEADER_BYTES]
    if not head.startswith(PIXEL_DATA_TAG) or length not in (head[4:8], head[8:]):
        return _uncompressed(file).astype(np.int32) + intercept
    offset = start + (8 if head[4:8] == length else ELEMENT_HEADER_BYTES)
    stored = np.frombuffer(content, "<i2" if signed else "<u2", rows * columns, offset).reshape(rows, columns)
    return (stored << 16 - bits >> 16 - bits).astype(np.int32) + intercept


def _frame(header: Dataset) -> np.ndarray:
    """Stored values. SimpleITK would decode the whole file for each frame, and give all frames one rescale."""
    file, index, syntax = file_of(header), max(frame_of(header) - 1, 0), header.file_meta.TransferSyntaxUID
    if not syntax.is_compressed:
        return pydicom.pixels.pixel_array(pydicom.dcmread(file) if syntax.is_deflated else file, index=index)
    single = Dataset({header[keyword].tag: header[keyword] for keyword in PIXEL_FORMAT})
    # MONOCHROME1 only says how to display the values, but SimpleITK inverts them.
    single.add_new("PhotometricInterpretation", "CS", header.PhotometricInterpretation.replace("CHROME1", "CHROME2"))
    with file.open("rb") as stream:
        # This stops at the pixel data; the long per-frame sequence is not parsed.
        start = pydicom.dcmread(stream, stop_before_pixels=True, specific_tags=["NumberOfFrames"])
        count = start.get("NumberOfFrames") or 1
        stream.seek(ELEMENT_HEADER_BYTES, 1)
        single.PixelData = encaps.encapsulate([encaps.get_frame(stream, index, number_of_frames=count)])
    single.SOPClassUID, single.SOPInstanceUID = uid.CTImageStorage, header.SOPInstanceUID
    single.ensure_file_meta()
    single.file_meta.TransferSyntaxUID = syntax
    with tempfile.TemporaryDirectory() as folder:
        single.save_as(path := Path(folder, "frame.dcm"), enforce_file_format=True)
        return _read(path)
