"""NIfTI-1 files, through nibabel, with our own checks of the header in place of its repairs.

SimpleITK turns NaN into 0, makes up the end of a truncated file, takes the voxels of ct.nii.gz from a ct.nii beside
it, and drops or refuses shear.
"""

import gzip
import importlib.util
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.header import STEP_TOLERANCE, ImageHeader, require_plausible, same_placement
from ctassist.io.images.storage import MAX_SURPLUS_BYTES, VoxelFile, opened
from ctassist.scan import Grid
from ctassist.scan.scan import require_size
from ctassist.scan.upscaling_mark import NIFTI_KEY

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Header

DATATYPES = {2, 4, 8, 16, 64, 256, 512, 768, 1024, 1280}
"""The codes of whole and real numbers."""
UNITS_MM = {0: 1.0, 1: 1000.0, 2: 1.0, 3: 1e-3}
"""By the low three bits of xyzt_units. nibabel writes 0, and means millimetres."""
PIXDIM_TOLERANCE = 0.01


def is_available() -> bool:
    """Slicer lacks nibabel until CTAssist is set up."""
    return importlib.util.find_spec("nibabel") is not None


def read_header(path: Path) -> ImageHeader:
    fields = _fields(path)
    dimensions, *sizes = fields["dim"].tolist()
    if not 0 < dimensions < 8 or min(sizes[:dimensions]) < 1:
        raise InputError("unreadable", path=str(path))
    if dimensions < 3 or math.prod(sizes[3:dimensions]) > 1 or int(fields["datatype"]) not in DATATYPES:
        raise InputError("not_a_volume")
    shape = tuple(sizes[2::-1])
    require_size(shape)
    _rescale(path, fields)
    dtype = fields.get_data_dtype().newbyteorder("=")
    description = fields["descrip"].item().decode("utf-8", "replace")
    return ImageHeader(path, _grid(path, fields, shape), dtype, fields={NIFTI_KEY: description})


def sections(header: ImageHeader) -> Iterator[np.ndarray]:
    """Yields the rescaled values along the first axis. The checksum is tested before the last ones are given."""
    from nibabel.arrayproxy import ArrayProxy

    fields, shape = _fields(header.path), header.grid.shape
    slope, intercept = _rescale(header.path, fields)
    part = _voxel_part(header.path, fields)

    def rescaled(stored: np.ndarray) -> np.ndarray:
        # nibabel chooses its own precision, and stored results know their scan by these very values.
        if (slope, intercept) == (1, 0):
            return stored.T.astype(header.dtype, copy=False)
        rescaled_type = np.float64 if header.dtype == np.float64 else np.float32
        return (stored.T.astype(np.float64) * slope + intercept).astype(rescaled_type)

    with opened(part, math.prod(shape) * header.dtype.itemsize) as stream:
        voxels = ArrayProxy(stream, (shape[::-1], fields.get_data_dtype(), part.skip), mmap=False)
        for index in range(shape[0] - 1):
            yield rescaled(voxels[..., index])
        last = rescaled(voxels[..., -1])
    yield last


def header_bytes(grid: Grid, description: str, label: str, comment: str) -> bytes:
    """Returns all that precedes the little-endian int16 voxels of a .nii file. `label` may have 23 characters."""
    from nibabel.nifti1 import Nifti1Extension, Nifti1Header

    matrix = np.vstack([np.column_stack([grid.steps_mm[::-1].T, grid.origin_mm]), (0, 0, 0, 1)])
    fields = Nifti1Header(endianness="<")
    fields.set_data_shape(grid.shape[::-1])
    fields.set_data_dtype(np.int16)
    fields.set_xyzt_units("mm")
    fields.set_qform(matrix, "scanner")
    fields.set_sform(matrix, "scanner")
    fields["descrip"], fields["aux_file"] = description.encode(), label.encode()
    fields.extensions.append(Nifti1Extension("comment", comment.encode()))
    content = io.BytesIO()
    fields.write_to(content)
    return content.getvalue()


def _voxel_part(path: Path, fields: "Nifti1Header") -> VoxelFile:
    file, skip = path, max(fields.get_data_offset(), fields.single_vox_offset)
    if fields["magic"] == fields.pair_magic:
        file, skip = _partner(path, ".hdr", ".img"), max(fields.get_data_offset(), 0)
    return VoxelFile(file, compressed=_is_gzipped(file), skip=skip)


def _fields(path: Path) -> "Nifti1Header":
    if not is_available():
        raise InputError("nifti_needs_set_up")
    from nibabel.nifti1 import Nifti1Header

    file = _partner(path, ".img", ".hdr")
    with file.open("rb") as raw, gzip.open(raw) if _is_gzipped(file) else raw as stream:
        content = stream.read(Nifti1Header.sizeof_hdr)
        if len(content) < Nifti1Header.sizeof_hdr:
            raise InputError("unreadable", path=str(path))
        fields = Nifti1Header(content, check=False)
        if fields["magic"] == fields.pair_magic:
            stream.seek(MAX_SURPLUS_BYTES)  # A header in a file of its own has its own checksum.
    if fields["sizeof_hdr"] != Nifti1Header.sizeof_hdr:
        raise InputError("unreadable", path=str(path))
    if fields["magic"] not in (fields.single_magic, fields.pair_magic):
        # Analyze, the predecessor of NIfTI, has no orientation.
        raise InputError("other_format", path=str(path))
    return fields


def _partner(path: Path, own: str, other: str) -> Path:
    """Returns the other file of a .hdr and .img pair if `path` has the suffix `own`, else `path`."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if plain.suffix.lower() != own:
        return path
    partner = plain.with_suffix(other.upper() if plain.suffix.isupper() else other)
    packed = partner.with_name(partner.name + ".gz")
    return packed if packed.exists() and (plain != path or not partner.exists()) else partner


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _rescale(path: Path, fields: "Nifti1Header") -> tuple[float, float]:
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


def _grid(path: Path, fields: "Nifti1Header", shape: tuple[int, ...]) -> Grid:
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
        qform = Grid(shape, np.array([fields[f"qoffset_{axis}"] for axis in "xyz"], float) * scale, steps)
        require_plausible(path, "qform", qform)
        if fields["sform_code"] <= 0:
            return qform

    matrix = fields.get_sform()[:3]
    sform = _sform_grid(matrix * scale, shape)
    require_plausible(path, "sform", sform)
    if not sform.is_orthogonal:
        # Stored results know a scan by its resampled voxels, and release 0.2.0 resampled by six digits of the sform.
        digits = [float(f"{value:.6g}") for value in matrix.ravel().tolist()]
        sform = _sform_grid(np.reshape(digits, (3, 4)) * scale, shape)
    if not _fits_pixdim(sform, np.abs(pixdim_mm)):
        raise InputError("contradictory_geometry", path=str(path), one="sform", other="pixdim")
    if qform is not None and not _fits_qform(sform, qform):
        raise InputError("contradictory_geometry", path=str(path), one="sform", other="qform")
    return sform


def _sform_grid(matrix_mm: np.ndarray, shape: tuple[int, ...]) -> Grid:
    return Grid(shape, matrix_mm[:, 3], matrix_mm[:, :3].T[::-1])


def _qform_directions(path: Path, fields: "Nifti1Header") -> np.ndarray:
    """Returns the unit steps in array order, from the quaternion and the sign of pixdim[0]."""
    from nibabel.quaternions import quat2mat

    # `get_qform` raises for a quaternion that was rounded to a few digits, and for a pixdim[0] of 0.
    vector = np.array([fields[f"quatern_{part}"] for part in "bcd"], float)
    rest = 1 - vector @ vector
    if not rest > -1e-4:
        raise InputError("no_geometry", path=str(path), field="qform")
    # As in the reference library, a rounding error is no rotation.
    scalar = math.sqrt(rest) if rest >= 1e-7 else 0.0
    rotated: np.ndarray = quat2mat([scalar, *vector]).T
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
