"""The geometry in a NRRD header. SimpleITK ignores its units, and takes any unknown space for LPS."""

import gzip
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.header import ImageHeader, numbers, require_plausible, unit_mm
from ctassist.scan import Grid, lps_to_ras

SIGNS_TO_RAS = {
    "rightanteriorsuperior": np.ones(3),
    "ras": np.ones(3),
    "leftanteriorsuperior": np.array([-1.0, 1.0, 1.0]),
    "las": np.array([-1.0, 1.0, 1.0]),
    "leftposteriorsuperior": lps_to_ras(np.ones(3)),
    "lps": lps_to_ras(np.ones(3)),
}
"""The spaces that are tied to the patient. The others, such as scanner-xyz, leave the sides open."""


def read_grid(path: Path, shape: tuple[int, ...]) -> Grid:
    fields = _fields(path)
    signs = SIGNS_TO_RAS.get(re.sub(r"[- ]", "", fields.get("space", "").lower()))
    if signs is None:
        raise InputError("no_geometry", path=str(path), field="space")
    units = re.findall(r'"([^"]*)"', fields.get("spaceunits", "")) or ["", "", ""]
    scale = signs * [unit_mm(path, "space units", unit) for unit in units]
    steps = _vectors(path, fields, "space directions", 3)[::-1]
    (origin,) = _vectors(path, fields, "space origin", 1)
    grid = Grid(shape, origin * scale, steps * scale)
    require_plausible(path, "space directions", grid)
    return grid


def can_stream(path: Path) -> bool:
    """Tells if the voxels follow the header directly, raw or packed by gzip."""
    fields = _fields(path)
    is_elsewhere = fields.keys() & {"datafile", "byteskip", "lineskip"}
    return fields.get("encoding") in ("raw", "gzip", "gz") and fields.get("dimension") == "3" and not is_elsewhere


def sections(header: ImageHeader) -> Iterator[np.ndarray]:
    """Yields the values along the first axis, of a file that `can_stream`."""
    fields = _fields(header.path)
    stored_type = header.dtype.newbyteorder(">" if fields.get("endian", "").lower() == "big" else "<")
    slices, *size = header.grid.shape
    with header.path.open("rb") as file:
        while file.readline().strip(b"\r\n"):
            pass
        stream = file if fields["encoding"] == "raw" else gzip.GzipFile(fileobj=file)
        for _ in range(slices):
            content = stream.read(math.prod(size) * stored_type.itemsize)
            yield np.frombuffer(content, stored_type).reshape(size).astype(header.dtype, copy=False)
        # gzip checks its checksum on reaching the end.
        stream.read(1)


def _fields(path: Path) -> dict[str, str]:
    """Returns the header's fields by their names in lower case and without spaces, which NRRD allows."""
    fields = {}
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line == "\n":
                break
            name, _, value = line.partition(": ")
            fields[name.lower().replace(" ", "")] = value.strip()
    return fields


def _vectors(path: Path, fields: dict[str, str], name: str, count: int) -> np.ndarray:
    """Parses '(x,y,z) (x,y,z)'. An axis of layers has 'none' there, and is passed over."""
    vectors = re.findall(r"\(([^)]*)\)", fields.get(name.replace(" ", ""), ""))
    return numbers(path, name, ",".join(vectors).split(","), 3 * count).reshape(count, 3)
