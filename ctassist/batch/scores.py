"""A case's results against its reference labels."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ctassist.batch.table import words
from ctassist.errors import InputError
from ctassist.io import ContourFile, LabelledMask, read_segments
from ctassist.io.label_maps import pieces
from ctassist.io.table import Row
from ctassist.metrics import dice, surface_distances_mm
from ctassist.optic import PATHWAY, Structure, structure_named
from ctassist.scan import Mask, Point, Scan

COLUMNS = ("dice", "assd_mm", "hd95_mm")
NEAR_MM = 5.0
NODULE_NAME = re.compile(r"(?:lung|pulmonary)?(?:nodules?|nod|lesion|rundherd)\d*(?:annotation.*)?")
BY_VALUE = {str(structure.label): structure for structure in PATHWAY}
"""In a plain label map. Other values mean different things in each data set."""


def is_nodule_name(name: str) -> bool:
    """Tells whether a structure's whole name means a nodule. A margin round one does not."""
    return "+" not in name and "~" not in name and bool(NODULE_NAME.fullmatch("".join(words(name))))


def optic_references(path: Path, scan: Scan, structures: Sequence[Structure]) -> dict[str, Mask]:
    """Reads the masks of those structures that a file holds, by the structure's name."""
    found: dict[str, Mask] = {}
    for drawn in _read(path, scan, lambda name: structure_named(name) in structures):
        structure = structure_named(drawn.name) or BY_VALUE.get(drawn.name)
        if structure and structure in structures and drawn.mask.count:
            if structure.name in found:
                raise InputError("no_reference", path=str(path))
            found[structure.name] = drawn.mask
    if not found:
        raise InputError("no_reference", path=str(path))
    return found


def nodule_references(path: Path, scan: Scan) -> list[Mask]:
    found = [piece for drawn in _read(path, scan, is_nodule_name) for piece in pieces(drawn.mask)]
    if not found:
        raise InputError("no_reference", path=str(path))
    return found


def reference_at(references: list[Mask], click_mm: Point, scan: Scan) -> Mask:
    """Chooses a reference by the click alone, so that a mask which leaks into a neighbour gains nothing by it."""
    away_mm = [np.linalg.norm(scan.grid.to_ras(mask.indices) - click_mm, axis=1).min() for mask in references]
    return references[int(np.argmin(away_mm))] if min(away_mm) <= NEAR_MM else Mask.empty()


def scores(found: Mask, truth: Mask, scan: Scan) -> Row:
    if not found.count and not truth.count:
        return dict.fromkeys(COLUMNS)
    if not found.count or not truth.count:
        return {"dice": 0.0, "assd_mm": None, "hd95_mm": None}
    box = (found | truth).box
    ours, theirs = found.within(box), truth.within(box)
    assd_mm, hd95_mm = surface_distances_mm(ours, theirs, scan.grid.spacing_mm)
    return {"dice": round(dice(ours, theirs), 4), "assd_mm": round(assd_mm, 2), "hd95_mm": round(hd95_mm, 2)}


def _read(path: Path, scan: Scan, is_wanted: Callable[[str], bool]) -> list[LabelledMask]:
    contours = ContourFile.open(path) if path.is_file() else None
    return contours.read(scan, is_wanted) if contours else read_segments(path, scan.grid)
