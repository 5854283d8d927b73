"""Reading a series that may be a prior from its DICOM files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.dicom.headers import image_headers, parsing, text_of
from ctassist.io.dicom.read import open_series
from ctassist.nodule.follow_up.priors import ListedSeries
from ctassist.nodule.lungs import Coverage, find_lungs
from ctassist.scan import Scan, Slices
from ctassist.scan.stack import stack_slices

SAMPLED_MM = 10.0
CHEST = (Coverage.WHOLE, Coverage.PARTIAL)


def describe_series(key: str, files: Sequence[Path]) -> ListedSeries:
    """Reads one header, from the middle: a reformat's first image is often a picture of how it was planned."""
    file = files[len(files) // 2]
    headers = image_headers(file)
    with parsing(file):
        return ListedSeries.read(key, partial(text_of, headers[0]), len(files) * len(headers))


def shows_chest(files: Sequence[Path]) -> bool:
    """Looks for the lungs in a slice every centimetre."""
    slices = _open(files)
    kept = range(0, slices.shape[0], max(round(SAMPLED_MM / slices.grid.spacing_mm[0]), 1))
    sparse = replace(slices, positions_mm=slices.positions_mm[kept], read=lambda k: slices.read(kept[k]), files=())
    return len(kept) > 1 and find_lungs(stack_slices(sparse)).coverage in CHEST


def read_prior(files: Sequence[Path]) -> Scan:
    """Reads a series, and refuses one that is no chest CT, whatever its header says."""
    scan = read_scan(_open(files))
    if scan.upscaling:
        raise InputError("upscaled_comparison")
    if find_lungs(scan).coverage not in CHEST:
        raise InputError("prior_not_a_chest")
    return scan


def _open(files: Sequence[Path]) -> Slices:
    return open_series(files[0].parent, files=files)
