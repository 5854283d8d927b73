"""Handing a worksheet in the scene to the engine's writers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ctassist.errors import InputError
from ctassist.nodule.export import dicom, html_report
from ctassist.nodule.export.dicom import DICOM_NAMES
from ctassist.nodule.export.report_record import report_record
from ctassist.nodule.export.style import segment_of
from ctassist.nodule.export.table import write_table
from ctassist.nodule.export.versions import ReportFile, reports_in
from CTAssistLib.database import add_to_database, reports_of_study
from CTAssistLib.sources import dicom_source, dicom_value, report_header
from LungNoduleSegLib.worksheet import SceneWorksheet


def write_csv(worksheet: SceneWorksheet, path: Path) -> None:
    write_table(path, worksheet.assessment())


def write_report(worksheet: SceneWorksheet, path: Path) -> None:
    html_report.write_report(path, worksheet.assessment(), report_header(worksheet.volume))


def write_dicom(worksheet: SceneWorksheet, folder: Path, to_database: bool) -> bool:
    """Writes the DICOM objects on the CT's own slices. Returns whether the DICOM database took them."""
    assessment = worksheet.assessment()
    earlier = dicom_files_of(folder)
    if earlier:
        raise InputError("exists", path=str(earlier[0]))
    used: set[int] = set()
    segments = {}
    for finding in assessment.entries:
        used.update(range(finding.nodule.mask.box[0].start, finding.nodule.mask.box[0].stop))
        segments[finding.key] = replace(
            segment_of(assessment, finding), colour=worksheet.segment(finding.key).GetColor()
        )
    source = dicom_source(worksheet.volume, used or [0])
    dicom.write_dicom(folder, assessment, source, segments, report_record(worksheet), _earlier_reports(worksheet))
    return to_database and add_to_database(dicom_files_of(folder))


def _earlier_reports(worksheet: SceneWorksheet) -> Iterator[ReportFile]:
    yield from reports_of_study(dicom_value(worksheet.volume, "StudyInstanceUID"))
    if worksheet.opened_from:
        yield from reports_in(worksheet.opened_from[0])


def dicom_files_of(folder: Path) -> list[Path]:
    """Lists the files that `write_dicom` has put in a folder."""
    return [path for name in DICOM_NAMES for path in sorted(folder.glob(name))]
