"""Label maps, mask files and Slicer's segmentation files."""

import itertools
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.read import image_reader, open_image
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.section import move_mask

MAX_LABELS = 255


def read_segments(path: Path, grid: Grid) -> list[LabelledMask]:
    image, source = open_image(path)
    layers = sitk.GetArrayFromImage(image).reshape(*source.shape, -1)
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    indices = list(itertools.takewhile(lambda i: f"Segment{i}_ID" in header, itertools.count()))
    if indices:
        fields = [[header.get(f"Segment{i}_{key}") for key in ("ID", "Name", "Layer", "LabelValue")] for i in indices]
        # Slicer before 4.11 gave each segment a layer of its own.
        named = [
            (key, name or key, layers[..., int(layer or i)] == int(value or 1))
            for i, (key, name, layer, value) in enumerate(fields)
        ]
        return [
            LabelledMask(str(key), str(name), move_mask(Mask.of(inside), source, grid)) for key, name, inside in named
        ]
    return [
        LabelledMask(f"{v:g}", f"{v:g}", move_mask(Mask.of(layers[..., 0] == v), source, grid))
        for v in _values(layers, path)
    ]


def segment_names(path: Path) -> list[str]:
    """From the header. Empty unless it is one of Slicer's segmentation files."""
    try:
        reader = image_reader(path)
    except RuntimeError as error:
        raise InputError("unreadable", path=str(path)) from error
    return [reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if re.fullmatch(r"Segment\d+_Name", key)]


def same_grid(one: Path, other: Path) -> bool:
    """From two image files' headers: whether their voxels coincide. One may be a crop of the other."""
    try:
        a, b = (Grid.of(image_reader(path)) for path in (one, other))
    except (RuntimeError, ValueError):
        return False
    index = b.to_index(a.to_ras(np.array([(0, 0, 0), np.subtract(a.shape, 1), *np.eye(3)])))
    return bool(np.allclose(index, np.rint(index), atol=0.01)) and b.contains(index[0]) and b.contains(index[1])


def label_values(path: Path) -> list[str]:
    image, grid = open_image(path)
    return [f"{value:g}" for value in _values(sitk.GetArrayViewFromImage(image).reshape(*grid.shape, -1), path)]


def _values(layers: np.ndarray, path: Path) -> np.ndarray:
    values = np.unique(layers[layers != 0])
    if layers.shape[-1] > 1 or len(values) > MAX_LABELS or (values < 0).any() or (values % 1).any():
        raise InputError("not_labels", path=str(path))
    return values


def pieces(mask: Mask) -> list[Mask]:
    if not mask.count:
        return []
    labels, count = ndimage.label(mask.voxels, np.ones((3, 3, 3)))
    return [Mask.of(labels == label, mask.start) for label in range(1, count + 1)]
