"""Writes image files field by field, from the formats' specifications and without the product's code.

A matrix maps (column, row, slice, 1) to RAS mm.
"""

import gzip
import struct

import numpy as np
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

SIGNS = {"RAS": (1, 1, 1), "left-anterior-superior": (-1, 1, 1), "left-posterior-superior": (-1, -1, 1)}
NIFTI_TYPES = {"uint8": 2, "int16": 4, "int32": 8, "float32": 16, "float64": 64}


def write_nifti(path, values, sform=None, qform=None, pixdim=None, units=2, rescale=(1, 0), order="<"):
    """Like nibabel, it puts the nearest rotation into the qform."""
    header = bytearray(352)
    matrix = next(m for m in (qform, sform, np.eye(4)) if m is not None)
    spacing, handedness = np.linalg.norm(matrix[:3, :3], axis=0), np.sign(np.linalg.det(matrix))
    struct.pack_into(order + "i", header, 0, 348)
    struct.pack_into(order + "8h", header, 40, values.ndim, *values.shape[::-1], *[1] * (7 - values.ndim))
    struct.pack_into(order + "2h", header, 70, NIFTI_TYPES[values.dtype.name], 8 * values.itemsize)
    struct.pack_into(order + "11f", header, 76, handedness, *(pixdim or spacing), 1, 1, 1, 1, 352, *rescale)
    struct.pack_into(order + "2h", header, 252, qform is not None, 2 * (sform is not None))
    if qform is not None:
        rotation, _ = polar(qform[:3, :3] / spacing * (1, 1, handedness))
        quaternion = Rotation.from_matrix(rotation).as_quat(canonical=True)
        struct.pack_into(order + "6f", header, 256, *quaternion[:3], *qform[:3, 3])
    if sform is not None:
        struct.pack_into(order + "12f", header, 280, *sform[:3].ravel())
    header[123], header[344:348] = units, b"n+1\0"
    content = bytes(header) + values.astype(values.dtype.newbyteorder(order)).tobytes()
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path


def write_nrrd(path, values, matrix, signs="left-posterior-superior", **changes):
    """An underscore in a change's name is a space, and None leaves the field out."""
    vectors = ["({:.9g},{:.9g},{:.9g})".format(*(column * SIGNS[signs])) for column in matrix[:3].T]
    fields = {
        "type": "short",
        "dimension": 3,
        "space": signs,
        "sizes": _words(values.shape[::-1]),
        "space_directions": " ".join(vectors[:3]),
        "endian": "little",
        "encoding": "raw",
        "space_origin": vectors[3],
    } | changes
    lines = [f"{name.replace('_', ' ')}: {value}\n" for name, value in fields.items() if value is not None]
    path.write_bytes(f"NRRD0004\n{''.join(lines)}\n".encode() + values.astype("<i2").tobytes())
    return path


def write_metaimage(path, values, matrix, **changes):
    """None leaves a field out."""
    lps = matrix[:3].T * (-1, -1, 1)
    spacing = np.linalg.norm(lps[:3], axis=1)
    fields = {
        "ObjectType": "Image",
        "NDims": 3,
        "DimSize": _words(values.shape[::-1]),
        "TransformMatrix": _words((lps[:3] / spacing[:, None]).ravel()),
        "ElementSpacing": _words(spacing),
        "Offset": _words(lps[3]),
        "BinaryData": True,
        "ElementType": "MET_SHORT",
    } | changes
    lines = [f"{name} = {value}\n" for name, value in fields.items() if value is not None]
    path.write_bytes(f"{''.join(lines)}ElementDataFile = LOCAL\n".encode() + values.astype("<i2").tobytes())
    return path


def scaled(matrix, factor):
    return np.diag([factor, factor, factor, 1]) @ matrix


def _words(values):
    return " ".join(f"{value:.9g}" for value in values)
