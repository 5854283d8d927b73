"""Reading an image file one slice at a time."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.files import can_stream, is_image_file, is_nifti, read_image_header, sections
from ctassist.io.images.header import ImageHeader
from ctassist.scan import Slices
from ctassist.scan.hounsfield import require_hounsfield
from ctassist.scan.watermark import read_watermark


def open_image(path: Path) -> Slices | None:
    """Returns a file's sections along its first axis, or None if `read_scan` must read it whole.

    The file is first read through once, so that damage is refused before any work is done.
    """
    if not (is_image_file(path) or is_nifti(path)):
        return None
    header = read_image_header(path)
    if header.components != 1 or header.dtype.kind == "c" or not header.grid.is_orthogonal or not can_stream(header):
        return None
    count = header.grid.shape[0]
    step = math.ceil(count / 4)
    sample = np.stack([hu for k, hu in enumerate(sections(header)) if k % step == 0 or k == count - 1])
    try:
        require_hounsfield(sample)
    except InputError:
        return None  # A few slices may hold no air where the whole does.
    layout = Slices.of(np.broadcast_to(0, header.grid.shape), header.grid, header.upscaling or read_watermark(sample))
    return replace(layout, read=_Reader(header))


class _Reader:
    """Reads forwards, since a packed file cannot be entered in its middle, and starts again to go back."""

    def __init__(self, header: ImageHeader) -> None:
        self._header = header
        self._remaining, self._next = sections(header), 0

    def __call__(self, index: int) -> np.ndarray:
        if index < self._next:
            self._remaining, self._next = sections(self._header), 0
        while self._next <= index:
            hu = next(self._remaining)
            self._next += 1
        return hu
