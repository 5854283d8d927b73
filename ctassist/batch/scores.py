"""A case's results against its reference labels."""

from pathlib import Path

import numpy as np

from ctassist.batch.structure_names import NODULE, OPTIC, structure_of
from ctassist.errors import InputError
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.label_maps import pieces, read_segments
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.table import Row
from ctassist.metrics import dice, surface_distances_mm
from ctassist.scan.grid import Point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan

NEAR_MM = 5.0
EMPTY = Mask.at(np.empty((0, 3), int))


def optic_references(path: Path, scan: Scan) -> list[Mask]:
    """By name, or in a plain label map 1, 2 and 3."""
    drawn = _read(path, scan, OPTIC)
    masks = [[d.mask for d in drawn if structure_of(d.name) == s or d.name == str(i)] for i, s in enumerate(OPTIC, 1)]
    if not any(mask.count for found in masks for mask in found) or max(map(len, masks)) > 1:
        raise InputError("no_reference", path=str(path))
    return [found[0] if found else EMPTY for found in masks]


def nodule_references(path: Path, scan: Scan) -> list[Mask]:
    found = [piece for drawn in _read(path, scan, (NODULE,)) for piece in pieces(drawn.mask)]
    if not found:
        raise InputError("no_reference", path=str(path))
    return found


def reference_at(references: list[Mask], click_mm: Point, scan: Scan) -> Mask:
    """Chosen by the click alone, so that a mask which leaks into a neighbour gains nothing by it."""
    away_mm = [np.linalg.norm(scan.grid.to_ras(mask.indices) - click_mm, axis=1).min() for mask in references]
    return references[int(np.argmin(away_mm))] if min(away_mm) <= NEAR_MM else EMPTY


def scores(found: Mask, truth: Mask, scan: Scan) -> Row:
    if not (found.count and truth.count):
        return {"dice": 0.0 if found.count or truth.count else None, "assd_mm": None, "hd95_mm": None}
    box = (found | truth).box
    ours, theirs = found.within(box), truth.within(box)
    assd_mm, hd95_mm = surface_distances_mm(ours, theirs, scan.grid.spacing_mm)
    return {"dice": round(dice(ours, theirs), 4), "assd_mm": round(assd_mm, 2), "hd95_mm": round(hd95_mm, 2)}


def _read(path: Path, scan: Scan, structures: tuple[str, ...]) -> list[LabelledMask]:
    if path.is_file() and (contours := ContourFile.open(path)):
        return contours.read(scan, lambda name: structure_of(name) in structures)
    return read_segments(path, scan.grid)
