"""Writing an upscaled volume slice by slice. Nothing appears under the final name until it is whole."""

import gzip
import shutil
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.scan.grid import LPS_RAS
from ctassist.scan.upscaling_mark import NRRD_KEY
from ctassist.superres.derived_ct import DerivedSeries
from ctassist.superres.task import NOTICE, Task

FORMATS = (".nrrd", ".nii", ".nii.gz")
OTHER_FORMATS = (".mha", ".mhd", ".nhdr", ".dcm", ".gz", ".img", ".hdr", ".tif", ".tiff", ".png", ".jpg", ".vtk")
NIFTI_HEADER_BYTES, NIFTI_SIZE_AT, NIFTI_DESCRIPTION_AT = 352, 42, 148

Write = Callable[[np.ndarray], object]
"""Takes the next slices, as int16 (n, rows, columns)."""


def wants_dicom(path: Path) -> bool:
    return not path.name.lower().endswith(FORMATS)


@contextmanager
def volume_writer(path: Path, task: Task, weights: str) -> Iterator[Write]:
    """A name that ends in one of FORMATS gives that file; any other gives a folder of DICOM files."""
    if wants_dicom(path) and path.suffix.lower() in OTHER_FORMATS:
        raise InputError("bad_format", path=str(path))
    if wants_dicom(path) and not task.source.files:
        raise InputError("no_dicom")
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError("exists", path=str(path))
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.name.lower().endswith(".gz") and (free := shutil.disk_usage(path.parent).free) < task.output_bytes:
        raise InputError("no_space", size=f"{task.output_bytes / 1e9:.1f}", free=f"{free / 1e9:.1f}")
    with replacing(path) as partial:
        if wants_dicom(path):
            partial.mkdir()
            yield DerivedSeries(partial, task, weights).write
            return
        name = path.name.lower()
        header = _nrrd_header(task, weights) if name.endswith(".nrrd") else _nifti_header(task)
        with gzip.open(partial, "wb", compresslevel=1) if name.endswith(".gz") else partial.open("wb") as file:
            file.write(header)
            yield lambda slices: file.write(slices.astype("<i2").tobytes())


def _nrrd_header(task: Task, weights: str) -> bytes:
    grid = task.layout.grid
    vectors = [f"({','.join(map(repr, (v * LPS_RAS).tolist()))})" for v in (*grid.steps_mm[::-1], grid.origin_mm)]
    lines = [
        "NRRD0004",
        "type: short",
        "dimension: 3",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {' '.join(vectors[:3])}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: raw",
        f"space origin: {vectors[3]}",
        f"{NRRD_KEY}:={task.upscaling}. {NOTICE} Weights {weights!a}",
    ]
    return ("\n".join(lines) + "\n\n").encode()


def _nifti_header(task: Task) -> bytes:
    """SimpleITK cannot stream, so it writes the geometry for a tiny image, whose size is then replaced."""
    grid = task.layout.grid
    with tempfile.TemporaryDirectory() as folder:
        sitk.WriteImage(grid.to_sitk(np.zeros((2, 2, 2), np.int16)), tiny := Path(folder, "tiny.nii"))
        header = bytearray(tiny.read_bytes()[:NIFTI_HEADER_BYTES])
    struct.pack_into("<3h", header, NIFTI_SIZE_AT, *grid.shape[::-1])
    struct.pack_into("80s", header, NIFTI_DESCRIPTION_AT, str(task.upscaling).encode())
    return bytes(header)
