"""Handing a worksheet in the scene to the engine's writers."""

from dataclasses import replace
from pathlib import Path

from ctassist import nodule
from ctassist.errors import InputError
from ctassist.io.table import write_csv as write_rows
from CTAssistLib.database import add_to_database
from CTAssistLib.sources import dicom_slices
from LungNoduleSegLib.worksheet import SceneWorksheet


def write_csv(sheet: SceneWorksheet, path: Path) -> None:
    write_rows(path, nodule.nodule_rows(sheet.assessment()))


def write_report(sheet: SceneWorksheet, path: Path) -> None:
    nodule.write_report(path, sheet.assessment())


def write_dicom(sheet: SceneWorksheet, folder: Path, to_database: bool) -> bool:
    """Writes the DICOM objects on the CT's own slices. Returns whether the DICOM database took them."""
    from ctassist.nodule.export.structured_report import SEG_FILE, SR_FILE, write_dicom

    study = sheet.assessment()
    for path in (folder / SEG_FILE, folder / SR_FILE):
        if path.exists():
            raise InputError("exists", path=str(path))
    used: set[int] = set()
    segments = {}
    for entry in study.entries:
        used.update(range(entry.nodule.mask.box[0].start, entry.nodule.mask.box[0].stop))
        segment = nodule.nodule_segment(entry.name, 1, entry.nodule.mask, entry.side, entry.notes.lobe)
        segments[entry.key] = replace(segment, colour=sheet.segment(entry.key).GetColor())
    slices = dicom_slices(sheet.volume, used)
    folder.mkdir(parents=True, exist_ok=True)
    write_dicom(folder, study, slices, segments)
    return to_database and add_to_database(folder.glob("*.dcm"))
