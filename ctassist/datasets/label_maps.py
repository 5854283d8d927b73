"""SynthSeg's 20 whole-head label maps, which have FreeSurfer's numbers and no images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.files import read_image, read_image_header
from ctassist.scan import Grid, Mask
from ctassist.scan.grid import Reorientation

VAL = (4, 12, 15)
"""The maps that are not trained on."""


@dataclass(frozen=True, eq=False)
class LabelMap:
    number: int
    labels: np.ndarray
    grid: Grid


def label_map_files(folder: Path, split: str) -> list[Path]:
    """Lists the maps of 'train' or 'val' in a copy of SynthSeg's `data/training_label_maps`."""
    files = [
        file for file in sorted(folder.glob("training_seg_??.nii.gz")) if (_number(file) in VAL) == (split == "val")
    ]
    if not files:
        raise InputError("not_found", path=str(folder / "training_seg_*.nii.gz"))
    return files


def load_label_map(file: Path) -> LabelMap:
    """Reads a map, cropped to the head, with the axes of an axial scan."""
    grid = read_image_header(file).grid
    turn = Reorientation.towards(grid)
    labels = turn.array(read_image(file)[0].astype(np.int16))
    box = Mask.of(labels).box
    return LabelMap(_number(file), np.ascontiguousarray(labels[box]), turn.grid(grid).crop(box))


def _number(file: Path) -> int:
    return int(file.name.removeprefix("training_seg_")[:2])
