"""The nodule job on one case of a batch."""

import json
from pathlib import Path

import numpy as np

from ctassist.batch.case import Case
from ctassist.batch.case_folder import OVERLAY
from ctassist.batch.outcome import Outcome, ReviewState, Status, refused_click_row
from ctassist.batch.privacy import safe_message, safe_remarks
from ctassist.batch.scores import nodule_references, reference_at, scores
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.io import ScanLike, read_scan
from ctassist.io.picture import write_picture
from ctassist.io.table import Row
from ctassist.nodule.assessment.jobs import Request, segment_all
from ctassist.nodule.export.folder import RECORD, TABLE, number_of, read_study, write_study
from ctassist.nodule.export.picture import tile
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.segmentation.doubts import DOUBTS
from ctassist.scan import Mask, Scan
from ctassist.scan.section import PLANES

__all__ = ["TABLE", "measure", "run", "state", "weights_name"]


def weights_name(settings: Settings) -> str:
    from ctassist.nodule.segmentation.model import load_model

    return str(load_model(settings.weights).name)


def run(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    """Gives a row for each click, but none for a second click on one nodule."""
    scan = read_scan(source)
    if not case.clicks:
        raise InputError("no_clicks")
    references = nodule_references(case.reference, scan) if case.reference else []
    study, refusals = segment_all(scan, [Request(click) for click in case.clicks], settings.force, settings.weights)
    found = {number_of(entry): (entry, row) for entry, row in zip(study.entries, nodule_rows(study), strict=True)}
    rows: list[Row] = []
    tiles, remarks = [], []
    for number, click in enumerate(case.clicks, start=1):
        truth = reference_at(references, click, scan) if references else None
        if number in found:
            entry, row = found[number]
            mask = entry.nodule.mask
            tiles.append(np.hstack([tile(entry.nodule, plane, truth) for plane in PLANES]))
        elif refusals[number].kind == "already_listed":
            continue
        else:
            message = safe_message(refusals[number], case)
            row, mask = refused_click_row(f"Nodule {number}", click, message), Mask.empty()
            remarks.append(f"Click {number}: {message}")
        rows.append({**row, **scores(mask, truth, scan)} if truth else row)
    if not found:
        return Outcome(case.id, Status.REFUSED, " ".join(remarks), tuple(rows))
    status = Status.INCOMPLETE if remarks else Status.DONE
    remarks += safe_remarks(write_study(folder, study, scan))
    write_picture(folder / OVERLAY, np.vstack(tiles))
    doubts = tuple(f"{entry.name}: {DOUBTS[doubt]}" for entry in study.entries for doubt in entry.nodule.doubts)
    return Outcome(case.id, status, " ".join(remarks), tuple(rows), doubts)


def state(folder: Path) -> ReviewState:
    is_signed = json.loads((folder / RECORD).read_text(encoding="utf-8"))["review"]
    return ReviewState.REVIEWED if is_signed else ReviewState.DRAFT


def measure(folder: Path, scan: Scan) -> list[Row]:
    return nodule_rows(read_study(folder, scan))
