"""NIfTI-1 files, read without SimpleITK.

SimpleITK turns NaN into 0, makes up the end of a truncated file, takes the voxels of ct.nii.gz from a ct.nii beside
it, and drops or refuses shear.
"""

import gzip
import math
import os
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.header import STEP_TOLERANCE, ImageHeader, require_plausible, same_placement
from ctassist.scan import Grid, require_size
from ctassist.scan.stack import stack_sections
from ctassist.scan.upscaling_mark import NIFTI_KEY

HEADER_BYTES, FIRST_VOXEL_BYTE = 348, 352
FIELDS = {
    "sizeof_hdr": ("i4", 0),
    "dim": ("8i2", 40),
    "datatype": ("i2", 70),
    "pixdim": ("8f4", 76),
    "vox_offset": ("f4", 108),
    "scl_slope": ("f4", 112),
    "scl_inter": ("f4", 116),
    "xyzt_units": ("u1", 123),
    "descrip": ("S80", 148),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "quatern": ("3f4", 256),
    "qoffset": ("3f4", 268),
    "srow": ("(3,4)f4", 280),
    "magic": ("S4", 344),
}
"""Each field's type and offset, from nifti1.h."""
DATATYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
UNITS_MM = {0: 1.0, 1: 1000.0, 2: 1.0, 3: 1e-3}
"""By the low three bits of xyzt_units. nibabel writes 0, and means millimetres."""
PIXDIM_TOLERANCE = 0.01


def read_header(path: Path) -> ImageHeader:
    fields = _fields(path)
    dimensions, *sizes = fields["dim"].tolist()
    if not 0 < dimensions < 8 or min(sizes[:dimensions]) < 1:
        raise InputError("unreadable", path=str(path))
    if dimensions < 3 or math.prod(sizes[3:dimensions]) > 1 or fields["datatype"] not in DATATYPES:
        raise InputError("not_a_volume")
    shape = tuple(sizes[2::-1])
    require_size(shape)
    _rescale(path, fields)
    dtype = np.dtype(DATATYPES[fields["datatype"]])
    description = fields["descrip"].decode("utf-8", "replace")
    return ImageHeader(path, _grid(path, fields, shape), dtype, fields={NIFTI_KEY: description})


def read_voxels(header: ImageHeader) -> np.ndarray:
    """Reads the rescaled values, as int16 if that loses nothing."""
    return stack_sections(map(_as_int16_if_exact, sections(header)), header.grid.shape)


def has_expected_length(header: ImageHeader) -> bool:
    """Tells without unpacking if the file ends with its last voxel. gzip's last four bytes give the unpacked length."""
    file, start = _first_voxel(header.path, _fields(header.path))
    expected = start + math.prod(header.grid.shape) * header.dtype.itemsize
    if file.suffix.lower() != ".gz":
        return file.stat().st_size == expected
    with file.open("rb") as stream:
        stream.seek(-4, os.SEEK_END)
        return int.from_bytes(stream.read(), "little") == expected % 2**32


def _as_int16_if_exact(values: np.ndarray) -> np.ndarray:
    """Halves the memory of values that are whole Hounsfield units. Any others are returned as they are."""
    if values.itemsize <= 2:
        return values
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.int16)
    return narrow if np.array_equal(narrow, values) else values


def sections(header: ImageHeader) -> Iterator[np.ndarray]:
    """Yields the rescaled values along the first axis."""
    fields = _fields(header.path)
    slope, intercept = _rescale(header.path, fields)
    stored_type = header.dtype.newbyteorder(fields.dtype["datatype"].byteorder)
    slices, *size = header.grid.shape
    file, start = _first_voxel(header.path, fields)
    with _open(file) as stream:
        stream.seek(start)
        for _ in range(slices):
            content = stream.read(math.prod(size) * stored_type.itemsize)
            section = np.frombuffer(content, stored_type).reshape(size).astype(header.dtype, copy=False)
            if (slope, intercept) != (1, 0):
                rescaled_type = np.float64 if header.dtype == np.float64 else np.float32
                section = (section.astype(np.float64) * slope + intercept).astype(rescaled_type)
            yield section
        # gzip checks its checksum on reaching the end.
        stream.read(1)


def _first_voxel(path: Path, fields: np.void) -> tuple[Path, int]:
    if fields["magic"] == b"n+1":
        return path, max(int(fields["vox_offset"]), FIRST_VOXEL_BYTE)
    return _partner(path, ".hdr", ".img"), int(fields["vox_offset"])


def _fields(path: Path) -> np.void:
    with _open(_partner(path, ".img", ".hdr")) as stream:
        content = stream.read(HEADER_BYTES)
    for order in "<>":
        fields = np.frombuffer(content, np.dtype(FIELDS).newbyteorder(order), 1)[0]  # type: ignore[call-overload]
        if fields["sizeof_hdr"] != HEADER_BYTES:
            continue
        if fields["magic"] not in (b"n+1", b"ni1"):
            # Analyze, the predecessor of NIfTI, has no orientation.
            raise InputError("other_format", path=str(path))
        return fields
    raise InputError("unreadable", path=str(path))


def _partner(path: Path, own: str, other: str) -> Path:
    """Returns the other file of a .hdr and .img pair if `path` has the suffix `own`, else `path`."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if plain.suffix.lower() != own:
        return path
    partner = plain.with_suffix(other.upper() if plain.suffix.isupper() else other)
    packed = partner.with_name(partner.name + ".gz")
    return packed if packed.exists() and (plain != path or not partner.exists()) else partner


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _rescale(path: Path, fields: np.void) -> tuple[float, float]:
    """Returns the slope and the intercept, and refuses invalid ones."""
    slope, intercept = float(fields["scl_slope"]), float(fields["scl_inter"])
    # A slope of 0 or NaN means no rescaling. Programs differ on whether an intercept beside it counts.
    if slope == 0 or math.isnan(slope):
        if intercept != 0 and not math.isnan(intercept):
            raise InputError("bad_attribute", path=str(path), attribute="scl_slope")
        return 1, 0
    for name, value in (("scl_slope", slope), ("scl_inter", intercept)):
        if not math.isfinite(value):
            raise InputError("bad_attribute", path=str(path), attribute=name)
    return slope, intercept


def _grid(path: Path, fields: np.void, shape: tuple[int, ...]) -> Grid:
    """Holds sform, qform and pixdim against each other, and returns the sform's grid, or else the qform's."""
    if fields["sform_code"] <= 0 and fields["qform_code"] <= 0:
        raise InputError("no_geometry", path=str(path), field="sform or qform")
    scale = UNITS_MM.get(int(fields["xyzt_units"]) & 7)
    if scale is None:
        raise InputError("unknown_length_unit", path=str(path), field="xyzt_units")
    pixdim_mm = fields["pixdim"][3:0:-1].astype(float) * scale

    qform = None
    if fields["qform_code"] > 0:
        if not (pixdim_mm > 0).all():
            raise InputError("no_geometry", path=str(path), field="pixdim")
        steps = _qform_directions(path, fields) * pixdim_mm[:, None]
        qform = Grid(shape, fields["qoffset"].astype(float) * scale, steps)
        require_plausible(path, "qform", qform)
        if fields["sform_code"] <= 0:
            return qform

    sform = _sform_grid(fields["srow"].astype(float) * scale, shape)
    require_plausible(path, "sform", sform)
    if not sform.is_orthogonal:
        # Stored results know a scan by its resampled voxels, and release 0.2.0 resampled by six digits of the sform.
        digits = [float(f"{value:.6g}") for value in fields["srow"].ravel().tolist()]
        sform = _sform_grid(np.reshape(digits, (3, 4)) * scale, shape)
    if not _fits_pixdim(sform, np.abs(pixdim_mm)):
        raise InputError("contradictory_geometry", path=str(path), one="sform", other="pixdim")
    if qform is not None and not _fits_qform(sform, qform):
        raise InputError("contradictory_geometry", path=str(path), one="sform", other="qform")
    return sform


def _sform_grid(matrix_mm: np.ndarray, shape: tuple[int, ...]) -> Grid:
    return Grid(shape, matrix_mm[:, 3], matrix_mm[:, :3].T[::-1])


def _qform_directions(path: Path, fields: np.void) -> np.ndarray:
    """Returns the unit steps in array order, from the quaternion and the sign of pixdim[0]."""
    vector = fields["quatern"].astype(float)
    rest = 1 - vector @ vector
    if not rest > -1e-4:
        raise InputError("no_geometry", path=str(path), field="qform")
    # As in the reference library, a rounding error is no rotation.
    scalar = math.sqrt(rest) if rest >= 1e-7 else 0.0
    rotated = (scalar**2 - vector @ vector) * np.eye(3) + 2 * np.outer(vector, vector)
    rotated += 2 * scalar * np.cross(vector, np.eye(3))
    rotated /= scalar**2 + vector @ vector
    if fields["pixdim"][0] < 0:
        rotated[2] *= -1
    return rotated[::-1]


def _fits_pixdim(sform: Grid, pixdim_mm: np.ndarray) -> bool:
    """Under shear, pixdim is either a step's length or the distance between slices. 0 says nothing."""
    distances_mm = 1 / np.linalg.norm(np.linalg.inv(sform.steps_mm), axis=0)
    fits = (pixdim_mm >= distances_mm * (1 - PIXDIM_TOLERANCE)) & (
        pixdim_mm <= sform.spacing_mm * (1 + PIXDIM_TOLERANCE)
    )
    return bool((fits | (pixdim_mm == 0)).all())


def _fits_qform(sform: Grid, qform: Grid) -> bool:
    """A qform cannot hold shear, so its directions may differ by as much as the sform is sheared."""
    cosines = sform.directions @ sform.directions.T - np.eye(3)
    shear = np.linalg.norm(cosines) / math.sqrt(2)
    rescaled = Grid(qform.shape, qform.origin_mm, qform.directions * sform.spacing_mm[:, None])
    return same_placement(sform, rescaled, STEP_TOLERANCE + 1.2 * shear)
