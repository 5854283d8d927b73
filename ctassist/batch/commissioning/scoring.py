"""Scores the results in a case's folder against its reference, and draws a picture of each."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ctassist import nodule, optic
from ctassist.batch.cohort.case import Case
from ctassist.batch.commissioning.scored import CLICK, SEARCH, Result, Score, ScoredCase, mask_key
from ctassist.batch.jobs import scores
from ctassist.batch.output.outcome import Outcome, Status
from ctassist.batch.settings import JobName, Settings
from ctassist.io import html
from ctassist.io.label_maps import pieces
from ctassist.io.picture import REFERENCE, plane_tile
from ctassist.metrics import is_hit
from ctassist.nodule.export.read_folder import holds_results
from ctassist.nodule.measurement.axes import measure_axes
from ctassist.nodule.review.key_image import LUNG_WINDOW_HU, OUTLINE
from ctassist.nodule.segmentation.doubts import NODULE_DOUBTS, TINY_MM
from ctassist.optic.doubts import NOTICES, OPTIC_DOUBTS
from ctassist.optic.review.record import Origin
from ctassist.optic.structures import BY_NAME, HIPPOCAMPI, chosen_structures
from ctassist.scan import Mask, Point, Scan
from ctassist.scan.agreement import agreement
from ctassist.scan.grid import Reorientation, as_point

SPECK = f"Not scored: a piece of the reference is under {TINY_MM:g} mm long."
SKIPS_SLICES = "The reference skips slices. If it was meant to be interpolated, the figures are too low."
SHORT_MM = 10.0
ENDS_SHORT = f"The reference ends over {SHORT_MM:g} mm short of our contour. Check whether it was drawn whole."
IN_PIECES = f"The reference has pieces over {SHORT_MM:g} mm from its main part. Stray ones raise the distances."
NOT_FROM_CT = "It was drawn from an MR or a click. The published figures are of the CT alone."
WIDTH_RANGE_MM, MAX_HEAD_WIDTH_MM = (40.0, 300.0), 80.0
"""A picture of a head is too narrow to show a face, whatever the reference holds."""


class Pictured(NamedTuple):
    score: Score
    picture: str = ""


def score_results(
    case: Case, scan: Scan, settings: Settings, outcome: Outcome, folder: Path | None
) -> tuple[ScoredCase, list[str]]:
    """Scores the results in `folder`, which is None for a case without a result. Also returns the pictures."""
    scored = ScoredCase(case.id, scan.content_key, problem="" if folder else outcome.message)
    if settings.job is JobName.OPTIC:
        pictured = list(_organs(case, scan, settings, folder))
    else:
        scored, pictured = _nodules(scored, case, scan, settings, outcome, folder)
    if not folder:
        for index, (score, picture) in enumerate(pictured):
            if score.result is Result.WITHHELD:
                pictured[index] = Pictured(replace(score, result=Result.NO_RESULT), picture)
    return replace(scored, scores=tuple(each.score for each in pictured)), [each.picture for each in pictured]


def _organs(case: Case, scan: Scan, settings: Settings, folder: Path | None) -> Iterator[Pictured]:
    assert case.reference
    structures = [each for each in chosen_structures(settings.organs) if case.mr or each not in HIPPOCAMPI]
    contours = {}
    if folder:
        found = optic.read_contours(folder, scan)
        scan, contours = found.scan, {contour.structure: contour for contour in found.with_union}
        # What "all" took to lie beyond the scan is missing too, if the reference has it.
        structures = [*contours, *(BY_NAME[name] for name in found.record.not_shown)]
    references, reasons = scores.optic_references(case.reference, scan, structures, settings.reference_names)
    for structure in structures:
        name, contour = structure.name, contours.get(structure)
        if name in reasons:
            yield Pictured(Score(name, name, Result.NOT_SCORED, note=reasons[name]))
            continue
        mask, truth = contour.mask if contour else Mask.empty(), references[name]
        score = _outline_score(name, name, mask, truth, scan)
        if contour:
            doubts = tuple(OPTIC_DOUBTS.get(key, key) for key in contour.doubts if key not in NOTICES)
            is_helped = mask.count and contour.drawn_from is not Origin.CT
            score = replace(score, doubts=doubts, note=score.note or (NOT_FROM_CT if is_helped else ""))
        yield Pictured(score, _picture(mask, truth, scan, structure.organ.window_hu, MAX_HEAD_WIDTH_MM))


def _nodules(
    scored: ScoredCase, case: Case, scan: Scan, settings: Settings, outcome: Outcome, folder: Path | None
) -> tuple[ScoredCase, list[Pictured]]:
    assert case.reference
    worksheet = nodule.read_results(folder, scan) if folder and holds_results(folder) else nodule.ScanWorksheet(scan)
    scan, search = worksheet.scan, worksheet.search()
    references = scores.nodule_references(case.reference, scan, settings.reference_names)
    marks = scores.distinct(references[0])
    lesions = [mask for mask in marks if _sizes(mask, scan)["long_axis_mm"] >= TINY_MM]
    pictured = list(_clicks(outcome, worksheet, references))
    if outcome.clicks:
        clicked = {score.reference for score, _ in pictured}
        scored = replace(scored, unclicked=sum(mask_key(lesion) not in clicked for lesion in lesions))
    if search or (settings.find and not folder):
        points_mm = [candidate.centre_mm for candidate in search.candidates] if search else []
        doubts = tuple(caution.text for caution in search.cautions) if search else ()
        pictured += [_sought(lesion, points_mm, doubts, scan) for lesion in lesions]
        pictured += [Pictured(Score(SEARCH, "", Result.NOT_SCORED, note=SPECK))] * (len(marks) - len(lesions))
        marked = [_ball(mask, scan) for masks in references for mask in masks]
        unmarked = sum(not any(is_hit(np.array(point), *ball) for ball in marked) for point in points_mm)
        scored = replace(scored, unmarked=unmarked if search else None)
    return scored, pictured


def _clicks(
    outcome: Outcome, worksheet: nodule.ScanWorksheet, references: tuple[list[Mask], list[Mask]]
) -> Iterator[Pictured]:
    """A reference's nodule counts once, by its first click. Two that were outlined as one each count against that."""
    scan, seen = worksheet.scan, set()
    refusals = {row["name"]: str(row["message"]) for row in outcome.rows if row.get("outcome") == Status.REFUSED}
    nodules = {finding.number: finding.nodule for finding in worksheet.findings()}
    for number, click_mm in enumerate(outcome.clicks, start=1):
        name = f"Nodule {number}"
        truth, reason = scores.nodule_truth(references, click_mm, scan)
        if truth is None:
            yield Pictured(Score(CLICK, name, Result.NOT_SCORED, note=reason, place_mm=click_mm))
            continue
        if mask_key(truth) in seen:
            continue
        seen.add(mask_key(truth))
        found = nodules.get(number)
        if not found and name not in refusals:  # The click led to a nodule that was already listed.
            found = min(nodules.values(), key=lambda each: scores.away_mm(each.mask, click_mm, scan), default=None)
        mask = found.mask if found else Mask.empty()
        score = _outline_score(CLICK, name, mask, truth, scan)
        sizes = {f"reference_{key}": value for key, value in _sizes(truth, scan).items()}
        if found:
            sizes |= _sizes(mask, scan)
        doubts = tuple(NODULE_DOUBTS[doubt] for doubt in found.doubts) if found else ()
        note = refusals.get(name, score.note)
        score = replace(score, figures={**score.figures, **sizes}, doubts=doubts, note=note, place_mm=click_mm)
        yield Pictured(score, _picture(mask, truth, scan, LUNG_WINDOW_HU))


def _sought(lesion: Mask, candidates_mm: Sequence[Point], doubts: tuple[str, ...], scan: Scan) -> Pictured:
    centre_mm, diameter_mm = _ball(lesion, scan)
    is_found = any(is_hit(np.array(point_mm), centre_mm, diameter_mm) for point_mm in candidates_mm)
    figures = {"found": float(is_found), "reference_diameter_mm": diameter_mm}
    result = Result.GIVEN if is_found else Result.WITHHELD
    name = f"Nodule of {diameter_mm:.1f} mm"
    score = Score(SEARCH, name, result, figures, doubts, "", mask_key(lesion), as_point(centre_mm.round(2)))
    return Pictured(score, "" if is_found else _picture(Mask.empty(), lesion, scan, LUNG_WINDOW_HU))


def _outline_score(group: str, name: str, found: Mask, truth: Mask, scan: Scan) -> Score:
    figures = asdict(agreement(found, truth, scan.grid))
    note = ""
    if figures["dice"] == 1:
        note = scores.IDENTICAL
    elif not Reorientation.towards(scan.grid).array(truth.voxels).any((1, 2)).all():
        note = SKIPS_SLICES
    elif _has_far_pieces(truth, scan):
        note = IN_PIECES
    elif group != CLICK and found.shared_with(truth):
        both_mm, true_mm = (scan.grid.to_ras(mask.indices)[:, 2] for mask in (found | truth, truth))
        note = ENDS_SHORT if max(both_mm.max() - true_mm.max(), true_mm.min() - both_mm.min()) > SHORT_MM else ""
    return Score(group, name, Result.GIVEN if found.count else Result.WITHHELD, figures, (), note, mask_key(truth))


def _has_far_pieces(mask: Mask, scan: Scan) -> bool:
    main, *others = sorted(pieces(mask), key=lambda piece: -piece.count)
    tree = KDTree(scan.grid.to_ras(main.indices))
    return any(tree.query(scan.grid.to_ras(piece.indices))[0].min() > SHORT_MM for piece in others)


def _sizes(mask: Mask, scan: Scan) -> dict[str, float]:
    return {"long_axis_mm": measure_axes(mask, scan.grid)[0].length_mm, "volume_mm3": mask.count * scan.grid.voxel_mm3}


def _ball(mask: Mask, scan: Scan) -> tuple[np.ndarray, float]:
    """Returns the centre and diameter of the ball that has a mask's place and volume."""
    return scan.grid.to_ras(mask.indices.mean(0)), float(np.cbrt(6 * mask.count * scan.grid.voxel_mm3 / np.pi))


def _picture(
    found: Mask, truth: Mask, scan: Scan, window_hu: tuple[float, float], max_width_mm: float = WIDTH_RANGE_MM[1]
) -> str:
    """Draws an axial and a coronal plane through the reference, at its voxel that is nearest to its middle."""
    true_mm, both_mm = (scan.grid.to_ras(mask.indices) for mask in (truth, found | truth))
    centre_mm = true_mm[np.linalg.norm(true_mm - true_mm.mean(0), axis=1).argmin()]
    width_mm = float(np.clip(2.3 * np.abs(both_mm - centre_mm).max(), WIDTH_RANGE_MM[0], max_width_mm))
    outlines = [(truth, REFERENCE), (found, OUTLINE)]
    tiles = [plane_tile(scan, plane, centre_mm, width_mm, window_hu, outlines) for plane in ("axial", "coronal")]
    return html.data_address(np.hstack(tiles))
