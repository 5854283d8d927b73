"""Writing an upscaled scan slice by slice. Nothing appears under the final name until it is whole."""

import gzip
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.files import creating
from ctassist.io.images import nifti
from ctassist.scan.grid import ras_to_lps
from ctassist.scan.upscaling_mark import NRRD_KEY
from ctassist.superres.task import NOTICE, Task, size_text

FORMATS = (".nrrd", ".nii", ".nii.gz")
OTHER_FORMATS = (".mha", ".mhd", ".nhdr", ".dcm", ".gz", ".img", ".hdr", ".tif", ".tiff", ".png", ".jpg", ".vtk")

Write = Callable[[np.ndarray], object]
"""Takes the slices that the next source slice became, as int16 (n, rows, columns)."""


def wants_dicom(path: Path) -> bool:
    """Tells whether `path` names a folder for a DICOM series, and not an image file."""
    return not path.name.lower().endswith(FORMATS)


@contextmanager
def volume_writer(path: Path, task: Task, weights: str) -> Iterator[Write]:
    """Yields the function that writes the result to `path`, which must be new. `weights` is their name."""
    name = path.name.lower()
    if wants_dicom(path) and name.endswith(OTHER_FORMATS):
        raise InputError("bad_format", path=str(path))
    if wants_dicom(path) and not task.source.files:
        raise InputError("no_dicom")
    with creating(path) as partial:
        free_bytes = shutil.disk_usage(partial.parent).free
        if free_bytes < task.output_bytes and not name.endswith(".gz"):
            raise InputError("no_space", size=size_text(task.output_bytes), free=size_text(free_bytes))
        if wants_dicom(path):
            from ctassist.superres.output.derived_ct import DerivedSeries

            partial.mkdir()
            yield DerivedSeries(partial, task, weights).write
            return
        header = _nrrd_header(task, weights) if name.endswith(".nrrd") else _nifti_header(task, weights)
        with gzip.open(partial, "wb", compresslevel=1) if name.endswith(".gz") else partial.open("wb") as file:
            file.write(header)
            yield lambda slices: file.write(slices.astype("<i2").tobytes())


def _provenance(task: Task, weights: str) -> str:
    return f"{task.upscaling}. {NOTICE} Weights {weights!a}"


def _nrrd_header(task: Task, weights: str) -> bytes:
    grid = task.layout.grid
    lines = [
        "NRRD0004",
        "type: short",
        "dimension: 3",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {' '.join(map(_nrrd_vector, grid.steps_mm[::-1]))}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: raw",
        f"space origin: {_nrrd_vector(grid.origin_mm)}",
        f"{NRRD_KEY}:={_provenance(task, weights)}",
    ]
    return ("\n".join(lines) + "\n\n").encode()


def _nrrd_vector(ras_mm: np.ndarray) -> str:
    return f"({','.join(map(repr, ras_to_lps(ras_mm).tolist()))})"


def _nifti_header(task: Task, weights: str) -> bytes:
    # Few programs show an extension, and the label has room only for the weights' hash.
    return nifti.header_bytes(task.layout.grid, str(task.upscaling), _short_name(weights), _provenance(task, weights))


def _short_name(weights: str) -> str:
    """Fits the hashes of one or two networks into 23 characters."""
    hashes = re.findall(r" ([0-9a-f]{12})(?:, |$)", weights)
    return "weights " + " ".join(digits[: 14 // len(hashes)] for digits in hashes)
