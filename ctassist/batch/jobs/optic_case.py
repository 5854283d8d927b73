"""The optic job on one case of a batch."""

from collections.abc import Sequence
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.privacy import safe_remarks
from ctassist.batch.jobs.scores import optic_references, remarks_on_scores, scores
from ctassist.batch.output.case_folder import OVERLAY
from ctassist.batch.output.outcome import Listing, Outcome, Status
from ctassist.batch.settings import Settings
from ctassist.io import ScanLike, read_scan
from ctassist.io.picture import write_picture
from ctassist.io.table import Row
from ctassist.optic import OpticContours, contour_optic, read_contours, write_contours
from ctassist.optic.doubts import NOTICES, OPTIC_DOUBTS, by_seriousness
from ctassist.optic.export.picture import optic_tiles
from ctassist.optic.export.table import optic_rows
from ctassist.optic.mr.read import read_mr
from ctassist.optic.request import OpticRequest
from ctassist.optic.review.descriptions import cautions
from ctassist.optic.structures import COMBINED, SKULL_BASE, chosen_structures
from ctassist.scan import Scan


def weights_name(settings: Settings) -> str:
    from ctassist.optic.contouring.model import load_model
    from ctassist.optic.skull_base import model as skull_base

    names = [load_model(settings.weights, settings.dsrf_only).name]
    if OpticRequest.of(settings.organs, has_mr=True).names_in(SKULL_BASE):
        names += [network.name for network in skull_base.load_model(settings.weights).values()]
    return "; ".join(names)


def mr_weights_name(settings: Settings) -> str:
    from ctassist.optic.mr.model import load_model

    return str(load_model(settings.weights).name)


def run(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    """Gives a row for each structure."""
    scan = read_scan(source)
    structures = chosen_structures(settings.organs)
    names = settings.reference_names
    references, unscored = optic_references(case.reference, scan, structures, names) if case.reference else ({}, {})
    contours = contour_optic(
        scan,
        organs=settings.organs,
        mr=read_mr(case.mr.path, case.mr.series) if case.mr else None,
        chiasm_at=case.chiasm_mm,
        weights=settings.weights,
        preferences=settings.preferences,
        prv_mm=settings.prv_mm,
        prv_rounding=settings.prv_rounding,
        dsrf_only=settings.dsrf_only,
        same_patient=settings.same_patient,
    )
    remarks = contours.shortfalls() + safe_remarks(write_contours(folder, contours))
    write_picture(folder / OVERLAY, optic_tiles(contours, list(references.values())))
    rows: list[Row] = []
    for contour, row in zip(contours.with_union, optic_rows(contours), strict=True):
        truth = references.get(contour.structure.name)
        if truth:
            row = {**row, **scores(contour.mask, truth, scan)}
        elif contour.structure.name in unscored:
            row = {**row, "message": unscored[contour.structure.name]}
        if contours.mr_refusal and "mr_refused" in contour.doubts:
            row = {**row, "outcome": Status.INCOMPLETE.value, "message": row.get("message") or contours.mr_refusal}
        rows.append(row)
    remarks += [
        OPTIC_DOUBTS[notice] for notice in NOTICES if any(notice in each.doubts for each in contours.structures)
    ]
    status = Status.INCOMPLETE if contours.withheld or contours.mr_refusal else Status.DONE
    return Outcome(case.id, status, " ".join(remarks + remarks_on_scores(rows)), tuple(rows), _doubts(contours))


def measure(folder: Path, scan: Scan) -> Listing:
    contours = read_contours(folder, scan)
    return Listing(optic_rows(contours), _doubts(contours))


def doubts_in(rows: Sequence[Row]) -> tuple[str, ...]:
    doubts = []
    for row in rows:
        keys = by_seriousness(str(row.get("doubts") or "").split()) if row["name"] != COMBINED.name else ()
        doubts += [f"{row['name']}: {OPTIC_DOUBTS.get(key, key)}" for key in keys if key not in NOTICES]
    return tuple(doubts)


def _doubts(contours: OpticContours) -> tuple[str, ...]:
    """The notices are left out, since they would make every case doubtful."""
    doubts, notices = [], [OPTIC_DOUBTS[notice] for notice in NOTICES]
    for contour in sorted(contours.structures, key=lambda contour: not contour.missing):
        if contour.missing:
            doubts.append(f"{contour.name}: {' '.join(cautions(contour))}")
        elif set(contour.doubts).difference(NOTICES):
            doubts += [f"{contour.name}: {text}" for text in cautions(contour) if text not in notices]
    return tuple(doubts)
