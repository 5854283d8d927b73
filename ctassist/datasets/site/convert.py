"""One scan and its outlines, as files and index rows of the data folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.sparse.csgraph import connected_components

from ctassist.batch.structure_names import OPTIC
from ctassist.datasets.site.survey import Outline
from ctassist.datasets.slices import THIN_MM
from ctassist.errors import InputError
from ctassist.io.label_maps import pieces
from ctassist.io.table import Row
from ctassist.nodule.segmentation.window import NATIVE_PIXEL_MM
from ctassist.scan.grid import Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.superres.task import slice_axis_first

HEAD_REACH_MM = 125.0
NERVE_MM3 = (100.0, 3000.0)
NODULE_MARGIN_MM, NODULE_PIXELS, NODULE_MM = 10.0, 64, (2.5, 45.0)
MAX_READERS = 8
SLICES_PER_SCAN, BLOCK_SLICES, MIN_BLOCK_SLICES, MIN_PIXELS = 6, 24, 12, 160


def add_head(data: Path, name: str, split: str, scan: Scan, outlines: list[Outline]) -> Iterator[tuple[str, Row]]:
    turn = Reorientation.towards(scan.grid)
    labels, grid = np.zeros(scan.grid.shape, np.uint8), turn.grid(scan.grid)
    for outline in outlines:
        scan.require_slices(outline.mask.box[0].start - 1, outline.mask.box[0].stop)
        labels[outline.mask.box][outline.mask.voxels] = OPTIC.index(outline.structure) + 1
    hu, labels = turn.array(scan.hu), turn.array(labels)
    left, right = (grid.to_ras(np.argwhere(labels == label)) for label in (1, 2))
    if not all(NERVE_MM3[0] < len(nerve) * grid.voxel_mm3 < NERVE_MM3[1] for nerve in (left, right)):
        raise InputError("odd_nerves", low=f"{NERVE_MM3[0] / 1000:g}", high=f"{NERVE_MM3[1] / 1000:g}")
    if left[:, 0].mean() > right[:, 0].mean():
        raise InputError("swapped_sides")
    chiasm = grid.to_ras(np.argwhere(labels == 3))
    if len(chiasm) and chiasm[:, 1].mean() > min(left[:, 1].mean(), right[:, 1].mean()):
        raise InputError("odd_chiasm")
    middle = grid.to_index(np.concatenate([left, right]).mean(0) - (0, 45, 0))
    box = grid.box_around(middle, HEAD_REACH_MM)
    (data / "optic").mkdir(exist_ok=True)
    for kind, array in (("ct", _whole(hu[box])), ("labels", labels[box])):
        sitk.WriteImage(grid.crop(box).to_sitk(array), data / "optic" / f"{name}_{kind}.nrrd", useCompression=True)
    row: Row = {"coverage": "complete", "labelled_by": "own", "chiasm_labelled": int((labels == 3).any())}
    yield "optic", {"id": name, "split": split, **row, "first_windowed_slice": ""}
    # The first stage also learns what is no orbit from the slices further down.
    if len(below := hu[: max(box[0].start - round(50 / grid.spacing_mm[0]), 0)]):
        yield _save_slices(data, name, split, _spread(below), grid.spacing_mm, contiguous=False)


def add_nodules(data: Path, name: str, split: str, scan: Scan, outlines: list[Outline]) -> Iterator[tuple[str, Row]]:
    """Outlines that overlap are several readers' opinions of one nodule."""
    turn = Reorientation.towards(scan.grid)
    grid = turn.grid(scan.grid)
    if not (NATIVE_PIXEL_MM[0] <= grid.spacing_mm[1:].min() and grid.spacing_mm[1:].max() <= NATIVE_PIXEL_MM[1]):
        raise InputError("odd_pixels", low=NATIVE_PIXEL_MM[0], high=NATIVE_PIXEL_MM[1])
    parts = [(mask, o.texture) for o in outlines for mask in ([o.mask] if np.isfinite(o.texture) else pieces(o.mask))]
    overlaps = np.array([[a.shared_with(b) > 0 for a, _ in parts] for b, _ in parts])
    count, groups = connected_components(overlaps)
    for group in range(count):
        own = [part for part, label in zip(parts, groups, strict=True) if label == group][:MAX_READERS]
        whole = Mask.at(np.concatenate([mask.indices for mask, _ in own]))
        reach = np.ceil(NODULE_MARGIN_MM / scan.grid.spacing_mm).astype(int)
        in_plane = np.arange(3) != turn.order[0]
        reach = np.where(in_plane, np.maximum(reach, (NODULE_PIXELS + 1 - np.array(whole.voxels.shape)) // 2), reach)
        box = tuple(
            slice(max(p.start - r, 0), min(p.stop + r, n))
            for p, r, n in zip(whole.box, reach, scan.grid.shape, strict=True)
        )
        readers = np.array([mask.within(box) for mask, _ in own])
        consensus = readers.mean(0) >= 0.5
        diameter_mm = float(np.cbrt(6 / np.pi * consensus.sum() * grid.voxel_mm3))
        has_gap = any(gap.first < box[0].stop and gap.last > box[0].start for gap in scan.gaps)
        if has_gap or not NODULE_MM[0] <= diameter_mm <= NODULE_MM[1]:
            continue
        arrays = {
            "image": _whole(scan.hu[box]),
            "mask": consensus,
            "readers": np.packbits(readers, axis=0, bitorder="little")[0],
            "others": np.any([mask.within(box) for mask, _ in parts], 0) & ~readers.any(0),
        }
        _save(
            data / "nodules" / split / f"{name}n{group}", grid.spacing_mm, {k: turn.array(v) for k, v in arrays.items()}
        )
        yield (
            "nodules",
            {
                "id": f"{name}n{group}",
                "split": split,
                "readers": len(own),
                "diameter_mm": round(diameter_mm, 2),
                "texture": float(np.mean([texture for _, texture in own])),
                "slice_thickness_mm": round(scan.coarsest_mm(box), 3),
            },
        )


def add_slices(data: Path, name: str, split: str, scan: Scan, through_plane: bool) -> Iterator[tuple[str, Row]]:
    """An interpolated image would teach the network to blur, so a resampled scan is refused."""
    turn = slice_axis_first(scan.grid)
    hu, spacing_mm = turn.array(scan.hu), turn.grid(scan.grid).spacing_mm
    if scan.resampled or min(hu.shape[1:]) < MIN_PIXELS:
        raise InputError("unfit_slices", pixels=MIN_PIXELS)
    if not through_plane:
        yield _save_slices(data, name, split, _spread(hu), spacing_mm, contiguous=False)
    elif len(hu) >= MIN_BLOCK_SLICES and scan.coarsest_mm(scan.grid.box) <= THIN_MM + 0.01:
        block = hu[max(len(hu) - BLOCK_SLICES, 0) // 2 :][:BLOCK_SLICES]
        yield _save_slices(data, name, split, block, spacing_mm, contiguous=True)
    else:
        raise InputError("not_thin", mm=THIN_MM, slices=MIN_BLOCK_SLICES)


def _whole(hu: np.ndarray) -> np.ndarray:
    return np.rint(hu).clip(-(2**15), 2**15 - 1).astype(np.int16)


def _spread(hu: np.ndarray) -> np.ndarray:
    return hu[np.unique(((np.arange(SLICES_PER_SCAN) + 0.5) * len(hu) / SLICES_PER_SCAN).astype(int))]


def _save(path: Path, spacing_mm: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, allow_pickle=False, spacing_zyx=spacing_mm, **arrays)


def _save_slices(
    data: Path, name: str, split: str, hu: np.ndarray, spacing_mm: np.ndarray, contiguous: bool
) -> tuple[str, Row]:
    _save(data / "slices" / split / name, spacing_mm, {"image": _whole(hu)})
    return "slices", {"id": name, "split": split, "contiguous": "yes" if contiguous else "no", "body_region": "unknown"}
