"""The optic job on one case of a batch."""

from pathlib import Path

from ctassist.batch.case import Case
from ctassist.batch.case_folder import OVERLAY
from ctassist.batch.outcome import Outcome, Status
from ctassist.batch.privacy import safe_remarks
from ctassist.batch.scores import optic_references, scores
from ctassist.batch.settings import Settings
from ctassist.io import ScanLike, read_scan
from ctassist.io.picture import write_picture
from ctassist.io.table import Row
from ctassist.optic.checks import DOUBTS
from ctassist.optic.contour import contour_optic
from ctassist.optic.folder import write_contours
from ctassist.optic.picture import optic_tiles
from ctassist.optic.structures import PATHWAY
from ctassist.optic.table import optic_row

ALWAYS_DOUBTED = "chiasm"
"""Every chiasm carries this doubt, which would make every case doubtful."""


def weights_name(settings: Settings) -> str:
    from ctassist.optic.model import load_model

    return str(load_model(settings.weights).name)


def run(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    """Gives a row for each structure."""
    scan = read_scan(source)
    references = optic_references(case.reference, scan, PATHWAY) if case.reference else {}
    found = contour_optic(scan, weights=settings.weights)
    remarks = safe_remarks(write_contours(folder, found, settings.prv_mm))
    write_picture(folder / OVERLAY, optic_tiles(found, list(references.values())))
    rows: list[Row] = []
    doubts = []
    for contour in found.structures:
        row = {**optic_row(contour, found.weights), "status": "draft"}
        if contour.name in references:
            row |= scores(contour.mask, references[contour.name], scan)
        rows.append(row)
        for doubt in contour.doubts:
            if doubt == ALWAYS_DOUBTED:
                remarks.append(DOUBTS[doubt])
            else:
                doubts.append(f"{contour.name}: {DOUBTS[doubt]}")
    return Outcome(case.id, Status.DONE, " ".join(remarks), tuple(rows), tuple(doubts))
