"""Label maps, mask files and Slicer's segmentation files. Their geometry is checked as a CT's is."""

from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.files import read_image, read_image_header
from ctassist.io.labelled_mask import LabelledMask
from ctassist.scan import Grid, Mask
from ctassist.scan.section import move_mask

MAX_LABELS = 255


def read_segments(path: Path, grid: Grid | None = None) -> list[LabelledMask]:
    """Reads each segment, or each label value of a plain label map, onto `grid` or else the file's own grid."""
    voxels, header = read_image(path)

    def mask_of(inside: np.ndarray) -> Mask:
        return Mask.of(inside) if grid is None else move_mask(Mask.of(inside), header.grid, grid)

    layers = voxels.reshape(*header.grid.shape, header.components)
    masks = []
    for segment in header.segments:
        if not 0 <= segment.layer < header.components:
            raise InputError("unreadable", path=str(path))
        mask = mask_of(layers[..., segment.layer] == segment.label)
        masks.append(LabelledMask(segment.id, segment.name, mask, segment.colour, segment.terminology))
    return masks or [LabelledMask(f"{v:g}", f"{v:g}", mask_of(voxels == v)) for v in _values(voxels, path)]


def read_mask(path: Path, grid: Grid) -> Mask:
    """Reads all that a file marks onto `grid`, and refuses a file whose marks all lie outside it."""
    voxels, header = read_image(path)
    marked = Mask.of(voxels.max(-1) if header.components > 1 else voxels)
    if not voxels.min() >= 0:
        raise InputError("not_labels", path=str(path))
    moved = move_mask(marked, header.grid, grid)
    if marked.count and not moved.count:
        raise InputError("other_ct", path=str(path))
    return moved


def segment_names(path: Path) -> list[str]:
    """Reads the names from the header. Empty unless it is one of Slicer's segmentation files."""
    return [segment.name for segment in read_image_header(path).segments]


def same_grid(one: Path, other: Path) -> bool:
    """Tells from two image files' headers if their voxels coincide. `one` may be a crop of `other`."""
    try:
        part, whole = read_image_header(one).grid, read_image_header(other).grid
    except InputError:
        return False
    first, last = np.zeros(3), np.subtract(part.shape, 1)
    index = whole.to_index(part.to_ras(np.array([first, last, *np.eye(3)])))
    return bool(np.allclose(index, np.rint(index), atol=0.01)) and whole.contains(index[0]) and whole.contains(index[1])


def label_values(path: Path) -> list[str]:
    """Returns the values of a label map other than 0, and refuses any other image."""
    return [f"{value:g}" for value in _values(read_image(path)[0], path)]


def is_label_map(path: Path) -> bool:
    """Tells from an image file's values. One that cannot be read may be anything, and does not count."""
    try:
        label_values(path)
    except InputError:
        return False
    return True


def pieces(mask: Mask) -> list[Mask]:
    """Splits a mask into its connected components. Voxels that touch at a corner are connected."""
    from scipy import ndimage

    if not mask.count:
        return []
    labels, _ = ndimage.label(mask.voxels, np.ones((3, 3, 3)))
    found = []
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        corner = np.add(mask.start, [part.start for part in box])
        found.append(Mask.of(labels[box] == label, tuple(corner)))
    return found


def _values(voxels: np.ndarray, path: Path) -> np.ndarray:
    # A CT is told by its negative values, before it would be sorted. NaN fails this test too.
    if voxels.ndim > 3 or not voxels.min() >= 0:
        raise InputError("not_labels", path=str(path))
    values = np.unique(voxels[voxels != 0])
    if len(values) > MAX_LABELS or not np.isfinite(values).all() or (values % 1).any():
        raise InputError("not_labels", path=str(path))
    return values
