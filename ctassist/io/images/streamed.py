"""Reading a NRRD or NIfTI file one slice at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images import nifti, nrrd
from ctassist.io.images.files import NIFTI, NIFTI_PAIR, has_suffix, read_image_header, refusing_damage
from ctassist.scan import Slices, require_hounsfield
from ctassist.scan.watermark import read_watermark

Sections = Iterator[np.ndarray]


def open_image(path: Path) -> Slices | None:
    """Returns a file's sections along its first axis, or None if `read_scan` must read it whole.

    The file is first read through once, so that damage is refused before any work is done.
    """
    header = read_image_header(path)
    if header.components != 1 or header.dtype.kind == "c" or not header.grid.is_orthogonal:
        return None
    if has_suffix(path, NIFTI + NIFTI_PAIR):
        sections = partial(nifti.sections, header)
    elif has_suffix(path, (".nrrd",)) and nrrd.can_stream(path):
        sections = partial(nrrd.sections, header)
    else:
        return None
    count = header.grid.shape[0]
    step = math.ceil(count / 4)
    with refusing_damage(path):
        sample = np.stack([hu for k, hu in enumerate(sections()) if k % step == 0 or k == count - 1])
    try:
        require_hounsfield(sample)
    except InputError:
        return None  # A few slices may hold no air where the whole does.
    layout = Slices.of(np.broadcast_to(0, header.grid.shape), header.grid, header.upscaling or read_watermark(sample))
    return replace(layout, read=_Reader(path, sections))


class _Reader:
    """Reads forwards, since a packed file cannot be entered in its middle, and starts again to go back."""

    def __init__(self, path: Path, sections: Callable[[], Sections]) -> None:
        self._path, self._sections = path, sections
        self._remaining, self._next = sections(), 0

    def __call__(self, index: int) -> np.ndarray:
        if index < self._next:
            self._remaining, self._next = self._sections(), 0
        with refusing_damage(self._path):
            while self._next <= index:
                hu = next(self._remaining)
                self._next += 1
        return hu
