"""One scan and its outlines, as samples of the data folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.sparse.csgraph import connected_components

from ctassist.datasets.site.subject import DrawnMask
from ctassist.datasets.slices import THIN_MM
from ctassist.errors import InputError
from ctassist.io.label_maps import pieces
from ctassist.io.sitk_paths import sitk_path
from ctassist.io.table import Row
from ctassist.nodule.segmentation.window import NATIVE_PIXEL_MM
from ctassist.optic.structures import BRAINSTEM, BY_NAME, CHIASM, LEFT, LEFT_COCHLEA, PATHWAY, RIGHT, RIGHT_COCHLEA
from ctassist.scan import Box, Grid, Mask, Scan
from ctassist.scan.grid import Reorientation
from ctassist.superres.task import slice_axis_first

HEAD_REACH_MM = 125.0
HEAD_CENTRE_BEHIND_NERVES_MM = 45.0
NECK_BELOW_HEAD_MM = 50.0
NERVE_MM3 = (100.0, 3000.0)
ORGAN_MM3 = {"brainstem": (2000.0, 60000.0), "cochlea": (10.0, 1500.0)}
NODULE_MARGIN_MM, NODULE_PIXELS, NODULE_MM = 10.0, 64, (2.5, 45.0)
MAX_READERS = 8
MIN_CHEST_MM = 150.0
STORED_AS_IMAGES = ("optic", "skull_base", "chests")
SLICES_PER_SCAN, BLOCK_SLICES, MIN_BLOCK_SLICES, MIN_PIXELS = 6, 24, 12, 160


@dataclass(frozen=True)
class Sample:
    part: str
    """The data folder's 'optic', 'skull_base', 'chests', 'nodules' or 'slices'."""
    suffix: str
    """What follows the scan's name in its ID."""
    row: Row
    arrays: Mapping[str, np.ndarray]
    grid: Grid

    def write(self, data: Path, name: str) -> None:
        """Writes each array as an image, whose file name ends in its key, or all as one file of the train split."""
        folder = data / self.part if self.part in STORED_AS_IMAGES else data / self.part / "train"
        folder.mkdir(parents=True, exist_ok=True)
        if self.part in STORED_AS_IMAGES:
            for ending, array in self.arrays.items():
                with sitk_path(folder / f"{name}{ending}.nrrd") as file_name:
                    sitk.WriteImage(self.grid.to_sitk(array), file_name, useCompression=True)
        else:
            np.savez_compressed(folder / name, allow_pickle=False, spacing_zyx=self.grid.spacing_mm, **self.arrays)


def head_samples(scan: Scan, outlines: list[DrawnMask]) -> list[Sample]:
    """Cuts out a head, and takes some slices further down, from which the first stage learns what is no orbit."""
    hu, labels, grid, points_mm = _labelled(scan, outlines)
    _require_anatomy(points_mm, grid.voxel_mm3)

    nerves_mm = np.concatenate([points_mm[LEFT.name], points_mm[RIGHT.name]]).mean(0)
    box = grid.box_around(grid.to_index(nerves_mm - (0, HEAD_CENTRE_BEHIND_NERVES_MM, 0)), HEAD_REACH_MM)
    row: Row = {
        "coverage": "complete",
        "labelled_by": "own",
        "chiasm_labelled": int(CHIASM.name in points_mm),
        "first_windowed_slice": "",
    }
    samples = [Sample("optic", "", row, {"_ct": _whole_hu(hu[box]), "_labels": labels[box]}, grid.crop(box))]
    below = hu[: max(box[0].start - round(NECK_BELOW_HEAD_MM / grid.spacing_mm[0]), 0)]
    if len(below):
        samples.append(_slices(_spread(below), grid, contiguous=False))
    return samples


def skull_base_samples(scan: Scan, outlines: list[DrawnMask]) -> list[Sample]:
    """Cuts out a head round its brainstem and cochleae."""
    hu, labels, grid, points_mm = _labelled(scan, outlines)
    for name, points in points_mm.items():
        low, high = ORGAN_MM3[BY_NAME[name].organ.key]
        if not low < len(points) * grid.voxel_mm3 < high:
            raise InputError("odd_organ", name=name, low=f"{low / 1000:g}", high=f"{high / 1000:g}")
    from_left = [each.name for each in (LEFT_COCHLEA, BRAINSTEM, RIGHT_COCHLEA) if each.name in points_mm]
    for one, other in pairwise(from_left):
        if points_mm[one][:, 0].mean() > points_mm[other][:, 0].mean():
            raise InputError("swapped_cochleae")
    centre_mm = np.mean([points.mean(0) for points in points_mm.values()], 0)
    box = grid.box_around(grid.to_index(centre_mm), HEAD_REACH_MM)
    arrays = {"_ct": _whole_hu(hu[box]), "_own": labels[box]}
    return [Sample("skull_base", "", {"coverage": "complete"}, arrays, grid.crop(box))]


def _labelled(scan: Scan, outlines: list[DrawnMask]) -> tuple[np.ndarray, np.ndarray, Grid, dict[str, np.ndarray]]:
    """Returns the HU, the label map and their grid as in an ordinary axial CT, and each structure's points."""
    reorientation, labels = Reorientation.towards(scan.grid), np.zeros(scan.grid.shape, np.uint8)
    drawn = [(BY_NAME[outline.structure], outline.mask) for outline in outlines]
    # Where they overlap, a lens covers its eye, and the pathway covers both.
    for structure, mask in sorted(drawn, key=lambda pair: (pair[0] in PATHWAY, pair[0].label)):
        scan.require_slices(mask.box[0].start - 1, mask.box[0].stop)
        labels[mask.box][mask.voxels] = structure.label
    points_mm = {structure.name: scan.grid.to_ras(mask.indices) for structure, mask in drawn}
    return reorientation.array(scan.hu), reorientation.array(labels), reorientation.grid(scan.grid), points_mm


def _require_anatomy(points_mm: Mapping[str, np.ndarray], voxel_mm3: float) -> None:
    """Refuses contours that cannot be what their names say."""
    for nerve in (LEFT, RIGHT):
        if not NERVE_MM3[0] < len(points_mm.get(nerve.name, ())) * voxel_mm3 < NERVE_MM3[1]:
            raise InputError("odd_nerves", low=f"{NERVE_MM3[0] / 1000:g}", high=f"{NERVE_MM3[1] / 1000:g}")
    centres = {name: points.mean(0) for name, points in points_mm.items()}
    for name, (towards_right, _, _) in centres.items():
        partner = BY_NAME[name].partner
        if BY_NAME[name].side == "left" and partner in centres and towards_right > centres[partner][0]:
            raise InputError("swapped_sides", name=name)
    if CHIASM.name in centres and centres[CHIASM.name][1] > min(centres[LEFT.name][1], centres[RIGHT.name][1]):
        raise InputError("odd_chiasm")


def nodule_samples(scan: Scan, outlines: list[DrawnMask]) -> list[Sample]:
    """Cuts out each nodule. Outlines that overlap are several readers' opinions of one."""
    reorientation = Reorientation.towards(scan.grid)
    grid = reorientation.grid(scan.grid)
    if grid.spacing_mm[1:].min() < NATIVE_PIXEL_MM[0] or grid.spacing_mm[1:].max() > NATIVE_PIXEL_MM[1]:
        raise InputError("odd_pixels", low=NATIVE_PIXEL_MM[0], high=NATIVE_PIXEL_MM[1])
    opinions = []
    for outline in outlines:
        if np.isfinite(outline.texture):  # A rated outline is one nodule, however many pieces it has.
            opinions.append(outline)
        else:
            opinions += [DrawnMask(outline.structure, piece) for piece in pieces(outline.mask)]
    overlaps = np.array([[one.mask.shared_with(other.mask) > 0 for one in opinions] for other in opinions])
    count, groups = connected_components(overlaps)
    samples = []
    for group in range(count):
        own = [opinions[index] for index in np.flatnonzero(groups == group)[:MAX_READERS]]
        box = _box_round(Mask.union([opinion.mask for opinion in own]), scan.grid, reorientation.order[0])
        readers = np.array([opinion.mask.within(box) for opinion in own])
        consensus = readers.mean(0) >= 0.5
        diameter_mm = float(np.cbrt(6 / np.pi * consensus.sum() * grid.voxel_mm3))
        has_gap = any(gap.first < box[0].stop and gap.last > box[0].start for gap in scan.gaps)
        if has_gap or not NODULE_MM[0] <= diameter_mm <= NODULE_MM[1]:
            continue
        arrays = {
            "image": _whole_hu(scan.hu[box]),
            "mask": consensus,
            "readers": np.packbits(readers, axis=0, bitorder="little")[0],
            "others": np.any([opinion.mask.within(box) for opinion in opinions], 0) & ~readers.any(0),
        }
        row: Row = {
            "readers": len(own),
            "diameter_mm": round(diameter_mm, 2),
            "texture": float(np.mean([opinion.texture for opinion in own])),
            "slice_thickness_mm": round(scan.coarsest_mm(box), 3),
        }
        arrays = {name: reorientation.array(array) for name, array in arrays.items()}
        samples.append(Sample("nodules", f"n{group}", row, arrays, grid))
    if not samples:
        raise InputError("odd_nodules", low=f"{NODULE_MM[0]:g}", high=f"{NODULE_MM[1]:g}")
    return samples


def chest_samples(scan: Scan, outlines: list[DrawnMask]) -> list[Sample]:
    """Takes a whole chest with its nodules, in which training generates the lesions that a site may have none of."""
    if scan.gaps or min(scan.grid.spacing_mm * scan.grid.shape) < MIN_CHEST_MM:
        return []
    nodules = Mask.union([outline.mask for outline in outlines]).to_array(scan.grid.shape).astype(np.uint8)
    return [Sample("chests", "", {}, {"": _whole_hu(scan.hu), "_nodules": nodules}, scan.grid)]


def _box_round(mask: Mask, grid: Grid, slice_axis: int) -> Box:
    box = []
    for axis, part in enumerate(mask.box):
        margin = int(np.ceil(NODULE_MARGIN_MM / grid.spacing_mm[axis]))
        if axis != slice_axis:
            margin = max(margin, (NODULE_PIXELS + 1 - (part.stop - part.start)) // 2)
        box.append(slice(max(part.start - margin, 0), min(part.stop + margin, grid.shape[axis])))
    return tuple(box)


def slice_samples(scan: Scan, _outlines: list[DrawnMask]) -> list[Sample]:
    """Takes a few slices from the whole length of a scan."""
    hu, grid = _acquired_slices(scan)
    return [_slices(_spread(hu), grid, contiguous=False)]


def thin_block_samples(scan: Scan, _outlines: list[DrawnMask]) -> list[Sample]:
    """Takes a block of neighbouring slices from the middle of a thin-slice scan."""
    hu, grid = _acquired_slices(scan)
    if len(hu) < MIN_BLOCK_SLICES or scan.coarsest_mm(scan.grid.box) > THIN_MM + 0.01:
        raise InputError("not_thin", mm=THIN_MM, slices=MIN_BLOCK_SLICES)
    first = max(len(hu) - BLOCK_SLICES, 0) // 2
    return [_slices(hu[first : first + BLOCK_SLICES], grid, contiguous=True)]


def _acquired_slices(scan: Scan) -> tuple[np.ndarray, Grid]:
    """An interpolated image would teach the network to blur, so a resampled scan is refused."""
    reorientation = slice_axis_first(scan.grid)
    hu = reorientation.array(scan.hu)
    if scan.resampled or min(hu.shape[1:]) < MIN_PIXELS:
        raise InputError("unfit_slices", pixels=MIN_PIXELS)
    return hu, reorientation.grid(scan.grid)


def _slices(hu: np.ndarray, grid: Grid, contiguous: bool) -> Sample:
    row: Row = {"contiguous": "yes" if contiguous else "no", "body_region": "unknown"}
    return Sample("slices", "", row, {"image": _whole_hu(hu)}, grid)


def _spread(hu: np.ndarray) -> np.ndarray:
    return hu[np.unique(((np.arange(SLICES_PER_SCAN) + 0.5) * len(hu) / SLICES_PER_SCAN).astype(int))]


def _whole_hu(hu: np.ndarray) -> np.ndarray:
    return np.rint(hu).clip(-(2**15), 2**15 - 1).astype(np.int16)
