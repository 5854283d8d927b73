"""Each job on one case. They write into a folder, and return the case's rows and doubts."""

from pathlib import Path

import numpy as np

from ctassist.batch.case import Case, Outcome, Settings
from ctassist.batch.output_folder import OVERLAY
from ctassist.batch.scores import EMPTY, nodule_references, optic_references, reference_at, scores
from ctassist.errors import InputError
from ctassist.io.picture import TILE, before_and_after, write_picture
from ctassist.io.read import ScanLike, read_scan
from ctassist.io.table import Row
from ctassist.nodule.assessment.jobs import Request, segment_all
from ctassist.nodule.export import picture as nodule_picture
from ctassist.nodule.export.folder import number_of, write_study
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.segmentation import doubts as nodule_doubts
from ctassist.optic import checks
from ctassist.optic import picture as optic_picture
from ctassist.optic.contour import contour_optic
from ctassist.optic.folder import write_contours
from ctassist.optic.table import optic_row
from ctassist.scan.section import PLANES
from ctassist.superres.task import NOTICE
from ctassist.superres.upscale import upscale_to_disk

WINDOW_HU = (-1000.0, 400.0)
PREVIEW_PIXELS = 96


def nodule(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    scan = read_scan(source)
    if not case.clicks:
        raise InputError("no_clicks")
    references = nodule_references(case.reference, scan) if case.reference else []
    study, refusals = segment_all(scan, list(map(Request, case.clicks)), settings.force, settings.weights_path)
    entries = {number_of(entry): (entry, row) for entry, row in zip(study.entries, nodule_rows(study), strict=True)}
    rows: list[Row] = []
    tiles = []
    for number, click in enumerate(case.clicks, start=1):
        truth = reference_at(references, click, scan) if references else None
        if number in entries:
            entry, row = entries[number]
            tiles.append(np.hstack([nodule_picture.tile(entry.nodule, plane, truth) for plane in PLANES]))
            mask = entry.nodule.mask
        elif refusals[number].kind == "already_listed":
            del refusals[number]
            continue
        else:
            row = {"outcome": "refused", "message": str(refusals[number]), "name": f"Nodule {number}"}
            row, mask = (
                {**row, **{f"click_{axis}_mm": round(mm, 2) for axis, mm in zip("ras", click, strict=True)}},
                EMPTY,
            )
        rows.append({**row, **(scores(mask, truth, scan) if truth else {})})
    remarks = [f"Click {number}: {error}" for number, error in refusals.items()]
    if entries:
        remarks += write_study(folder, study, scan)
        write_picture(folder / OVERLAY, np.vstack(tiles))
    doubts = tuple(f"{e.name}: {nodule_doubts.DOUBTS[doubt]}" for e in study.entries for doubt in e.nodule.doubts)
    status = "done" if not refusals else "incomplete" if entries else "refused"
    return Outcome(case.id, status, " ".join(remarks), tuple(rows), doubts)


def optic(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    scan = read_scan(source)
    references = optic_references(case.reference, scan) if case.reference else []
    found = contour_optic(scan, weights=settings.weights)
    remarks = write_contours(folder, found, settings.prv_mm)
    write_picture(folder / OVERLAY, optic_picture.optic_tiles(found, references))
    rows = [{**optic_row(contour, found.weights), "status": "draft"} for contour in found.structures]
    for row, contour, truth in zip(rows, found.structures, references, strict=False):
        row |= scores(contour.mask, truth, scan) if truth.count else {}
    # Every chiasm carries one doubt, which would make every case doubtful.
    doubts = tuple(
        f"{c.name}: {checks.DOUBTS[doubt]}" for c in found.structures for doubt in c.doubts if doubt != "chiasm"
    )
    return Outcome(case.id, "done", " ".join([*remarks, checks.DOUBTS["chiasm"]]), tuple(rows), doubts)


def upscale(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    from ctassist.superres.model import load_model

    name = "upscaled" if settings.format == "dicom" else f"upscaled.{settings.format}"
    task = upscale_to_disk(
        source, folder / name, settings.scale, through_plane=settings.through_plane, weights=settings.weights
    )
    model = load_model(task.mode, settings.weights_path)
    box = [slice(max(n // 2 - PREVIEW_PIXELS // 2, 0), n // 2 + PREVIEW_PIXELS // 2) for n in task.source.size]
    count = task.source.shape[0]
    context = np.stack([task.source.read(k)[*box] for k in task.mode.context(count // 2, count)])
    before, after = context[len(context) // 2], model.upscale(context[None])[0]
    write_picture(
        folder / OVERLAY,
        before_and_after(before, after, WINDOW_HU, (TILE, round(TILE * len(before) / before.shape[1]))),
    )
    row: Row = {
        "file": name,
        "size": " x ".join(map(str, task.layout.shape[::-1])),
        "resampled": "yes" if task.resampled else "no",
        "weights": model.name,
        "status": "draft",
    }
    doubts = ("The scan was already AI-upscaled.",) if task.source.upscaling else ()
    return Outcome(case.id, "done", f"Left: original. Right: {NOTICE}", (row,), doubts)


RUN = {"nodule": nodule, "optic": optic, "upscale": upscale}
