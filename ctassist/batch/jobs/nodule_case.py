"""The nodule job on one case of a batch."""

from pathlib import Path

import numpy as np

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.privacy import safe_message, safe_remarks
from ctassist.batch.jobs.scores import nodule_references, nodule_truth, remarks_on_scores, scores
from ctassist.batch.output.case_folder import OVERLAY
from ctassist.batch.output.outcome import Listing, Outcome, Status, refused_click_row
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.io import ScanLike, read_scan
from ctassist.io.picture import write_picture
from ctassist.io.table import Row
from ctassist.nodule import Assessment, Outliner, Request, ScanWorksheet, find, read_results, write_results
from ctassist.nodule.detection import finder_name
from ctassist.nodule.export.picture import search_pictures
from ctassist.nodule.export.prior_folder import follow_prior, has_prior_changed
from ctassist.nodule.export.read_folder import ResultsState, read_without_nodules, results_state
from ctassist.nodule.export.table import exam_row, nodule_rows
from ctassist.nodule.review.editing import add_nodules
from ctassist.nodule.review.key_image import tile
from ctassist.nodule.segmentation.doubts import NODULE_DOUBTS
from ctassist.nodule.segmentation.outliner import AlreadyListedError
from ctassist.scan import Mask, Scan
from ctassist.scan.section import PLANES
from ctassist.worker.job import run_job


def weights_name(settings: Settings) -> str:
    from ctassist.nodule.segmentation.model import load_model

    name = str(load_model(settings.weights).name)
    return f"{name}; {finder_name(settings.finder_weights)}" if settings.find else name


def run(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    """Gives a row for each click, but none for a second click on one nodule, and then the rows of the search."""
    scan = read_scan(source)
    if not case.clicks and not settings.find:
        raise InputError("no_clicks")
    names = settings.reference_names
    references = nodule_references(case.reference, scan, names) if case.reference and case.clicks else None
    worksheet, requests = ScanWorksheet(scan), [Request(click) for click in case.clicks]
    if settings.find:
        run_job(find(worksheet, settings.finder_weights))
    refusals = run_job(add_nodules(worksheet, Outliner(settings.weights), requests, settings.force))
    assessment = worksheet.assessment()
    table = nodule_rows(assessment)
    found = {finding.number: (finding, row) for finding, row in zip(assessment.entries, table, strict=False)}
    rows: list[Row] = []
    tiles, remarks = [], []
    for number, click in enumerate(case.clicks, start=1):
        truth, unscored = nodule_truth(references, click, scan) if references else (None, "")
        if number in found:
            finding, row = found[number]
            row, mask = {**row, "message": unscored} if unscored else row, finding.nodule.mask
            tiles.append(np.hstack([tile(finding.nodule, plane, truth) for plane in PLANES]))
        elif isinstance(refusals[number], AlreadyListedError):
            continue
        else:
            message = safe_message(refusals[number], case)
            row, mask = refused_click_row(f"Nodule {number}", click, message), Mask.empty()
            remarks.append(f"Click {number}: {message}")
        rows.append({**row, **scores(mask, truth, scan)} if truth else row)
    rows += table[len(found) :]
    if not found and not settings.find:
        return Outcome(case.id, Status.REFUSED, " ".join(remarks), tuple(rows))
    status = Status.INCOMPLETE if remarks else Status.DONE
    remarks += [*remarks_on_scores(rows), *safe_remarks(write_results(folder, worksheet))]
    write_picture(folder / OVERLAY, np.vstack([*tiles, *search_pictures(assessment)]))
    return Outcome(case.id, status, " ".join(remarks), tuple(rows), _doubts(assessment))


def measure(folder: Path, scan: Scan) -> Listing:
    worksheet = read_results(folder, scan)
    if worksheet.unlisted:
        raise InputError("unknown_segment", name=min(worksheet.unlisted))
    if has_prior_changed(folder):
        follow_prior(worksheet, folder)
    assessment = worksheet.assessment()
    rows = nodule_rows(assessment) or rows_without_nodules(folder)
    return Listing(rows, _doubts(assessment), bool(assessment.candidates), assessment.second_thoughts())


def rows_without_nodules(folder: Path) -> list[Row]:
    """Gives one row with the reviewer and the exam's category, if the folder is signed. It reads no scan."""
    return [exam_row(read_without_nodules(folder))] if results_state(folder) is ResultsState.REVIEWED else []


def _doubts(assessment: Assessment) -> tuple[str, ...]:
    return tuple(
        f"{finding.name}: {NODULE_DOUBTS[doubt]}" for finding in assessment.entries for doubt in finding.nodule.doubts
    )
