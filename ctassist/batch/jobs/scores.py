"""Scores a case's results against its reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.batch.cohort.structure_names import is_nodule_name, means_a_lesion, renamed
from ctassist.batch.jobs.provenance import unreviewed_in_dicom, unreviewed_in_segmentation
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.label_maps import pieces, read_segments
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.table import Row
from ctassist.optic.structures import PATHWAY, Structure, structure_named
from ctassist.scan import Mask, Point, Scan
from ctassist.scan.agreement import agreement

COLUMNS = ("dice", "assd_mm", "hd95_mm", "surface_dice_1mm", "surface_dice_2mm", "added_path_mm", "volume_bias_percent")
NEAR_MM = 5.0
BY_VALUE = {str(structure.label): structure for structure in PATHWAY}
"""In a plain label map. Other values mean different things in each data set."""
OWN_OUTPUT = "Not scored: the reference is CTAssist's own output, which nobody has edited or reviewed."
NOT_IN_REFERENCE = "Not scored: the reference holds no such structure within the scan."
NO_NODULE = "Not scored: the reference marks no nodule at the click."
TWICE_IN_REFERENCE = "Not scored: the reference holds this structure more than once."
IDENTICAL = "The reference is this very mask, voxel for voxel. It may be CTAssist's own output."


def optic_references(
    path: Path, scan: Scan, structures: Sequence[Structure], names: Mapping[str, str] = {}
) -> tuple[dict[str, Mask], dict[str, str]]:
    """Reads a file's masks of these structures, and says of each other structure why it has none. Both are by name."""
    masks: dict[str, Mask] = {}
    reasons: dict[str, str] = {}
    segments, own = _read(path, scan, names, lambda name: structure_named(name) in structures)
    for drawn in segments:
        structure = structure_named(drawn.name) or BY_VALUE.get(drawn.name)
        if not structure or structure not in structures or not drawn.mask.count:
            continue
        if drawn.id in own:
            reasons.setdefault(structure.name, OWN_OUTPUT)
        elif structure.name in masks or reasons.get(structure.name) == TWICE_IN_REFERENCE:
            masks.pop(structure.name, None)
            reasons[structure.name] = TWICE_IN_REFERENCE
        else:
            masks[structure.name] = drawn.mask
    return masks, {each.name: reasons.get(each.name, NOT_IN_REFERENCE) for each in structures if each.name not in masks}


def nodule_references(path: Path, scan: Scan, names: Mapping[str, str] = {}) -> tuple[list[Mask], list[Mask]]:
    """Reads the nodules that a person stands for, and apart from them those that are CTAssist's own output."""
    segments, own = _read(path, scan, names, lambda name: bool(means_a_lesion(name)))
    references: list[Mask] = []
    unreviewed: list[Mask] = []
    for drawn in _lesions(segments):
        (unreviewed if drawn.id in own else references).extend(pieces(drawn.mask))
    return references, unreviewed


def nodule_truth(references: tuple[list[Mask], list[Mask]], click_mm: Point, scan: Scan) -> tuple[Mask | None, str]:
    """Returns what a click's mask is scored against, or else why it is not."""
    truths, unreviewed = references
    if not truths:
        return None, OWN_OUTPUT if unreviewed else NOT_IN_REFERENCE
    truth = _reference_at(truths, click_mm, scan)
    if truth is None:
        return None, OWN_OUTPUT if _reference_at(unreviewed, click_mm, scan) else NO_NODULE
    if any(_is_another_outline(truth, other) for other in truths):
        return None, TWICE_IN_REFERENCE
    return truth, ""


def distinct(masks: Sequence[Mask]) -> list[Mask]:
    """Keeps the first outline of each lesion."""
    kept: list[Mask] = []
    for mask in masks:
        if not any(mask.shared_with(other) > min(mask.count, other.count) / 2 for other in kept):
            kept.append(mask)
    return kept


def away_mm(mask: Mask, point_mm: Point, scan: Scan) -> float:
    return float(np.linalg.norm(scan.grid.to_ras(mask.indices) - point_mm, axis=1).min(initial=np.inf))


def _is_another_outline(one: Mask, other: Mask) -> bool:
    """Tells if two masks outline one lesion in different ways, as two readers' do. Neighbours may overlap a little."""
    return min(one.count, other.count) / 2 < one.shared_with(other) < max(one.count, other.count)


def _reference_at(references: list[Mask], click_mm: Point, scan: Scan) -> Mask | None:
    """Chooses a reference by the click alone, so that a mask which leaks into a neighbour gains nothing by it."""
    nearest = min(references, key=lambda mask: away_mm(mask, click_mm, scan), default=None)
    return nearest if nearest and away_mm(nearest, click_mm, scan) <= NEAR_MM else None


def scores(found: Mask, truth: Mask, scan: Scan) -> Row:
    """Gives a row's `COLUMNS`."""
    agreed = agreement(found, truth, scan.grid)
    row = {
        "dice": round(agreed.dice, 4),
        "assd_mm": round(agreed.assd_mm, 2) if np.isfinite(agreed.assd_mm) else None,
        "hd95_mm": round(agreed.hd95_mm, 2) if np.isfinite(agreed.hd95_mm) else None,
        "surface_dice_1mm": round(agreed.surface_dice_1mm, 4),
        "surface_dice_2mm": round(agreed.surface_dice_2mm, 4),
        "added_path_mm": round(agreed.added_path_mm, 1),
        "volume_bias_percent": round(100 * agreed.volume_bias, 1),
    }
    return {**row, "message": IDENTICAL} if agreed.dice == 1 else row


def remarks_on_scores(rows: Sequence[Row]) -> list[str]:
    """Gives what a case's message says of the rows that have no score, or a suspect one."""
    remarks = (OWN_OUTPUT, NOT_IN_REFERENCE, NO_NODULE, TWICE_IN_REFERENCE, IDENTICAL)
    return [f"{row['name']}: {row['message']}" for row in rows if row.get("message") in remarks]


def _lesions(segments: list[LabelledMask]) -> list[LabelledMask]:
    """Keeps the segments that are named as lesions, and those whose names say nothing and that overlap no other.

    'Nodule' outranks what is derived from it, such as 'Nodule dilated'.
    """
    nodules = [segment.mask for segment in segments if is_nodule_name(segment.name)]
    possible = [
        segment
        for segment in segments
        if is_nodule_name(segment.name)
        or (
            means_a_lesion(segment.name) is not False and not any(_is_another_outline(segment.mask, n) for n in nodules)
        )
    ]
    return [
        segment
        for segment in possible
        if means_a_lesion(segment.name)
        or not any(segment.mask.shared_with(other.mask) for other in possible if other is not segment)
    ]


def _read(
    path: Path, scan: Scan, names: Mapping[str, str], is_wanted: Callable[[str], bool]
) -> tuple[list[LabelledMask], set[str]]:
    """Reads segments, and applies the user's `names`. Also gives the IDs of CTAssist's own unreviewed output."""
    contours = ContourFile.open(path) if path.is_file() else None
    own = unreviewed_in_dicom(contours) if contours else unreviewed_in_segmentation(path)
    if contours:
        segments = contours.read(scan, lambda name: is_wanted(renamed(name, names)))
    else:
        segments = read_segments(path, scan.grid)
    own_ids = {segment.id for segment in segments if segment.name in own}
    return [replace(segment, name=renamed(segment.name, names)) for segment in segments], own_ids
