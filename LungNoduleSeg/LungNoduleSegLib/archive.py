"""A CT's results in Slicer's DICOM database: exporting them to it, and opening them from it."""

import tempfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ctassist import nodule
from ctassist.errors import InputError
from ctassist.files import modified
from ctassist.io.dicom.headers import instance_uid
from ctassist.nodule import ScanWorksheet
from ctassist.nodule.export.other_segs import read_seg
from ctassist.nodule.export.report_files import FoundReport, Instance, read_reports, read_segs
from ctassist.nodule.review.copying import moved_mask
from ctassist.nodule.review.signature import Signature
from CTAssistLib.database import file_of_instance, files_of_series, has_database, series_of_study, series_value
from CTAssistLib.sources import UIDS_ATTRIBUTE, dicom_value
from LungNoduleSegLib import exports, folders
from LungNoduleSegLib.records import ADOPTED_ATTRIBUTE
from LungNoduleSegLib.worksheet import SceneWorksheet, Segmentation, Volume, worksheet_of


class Restored(NamedTuple):
    volume: Volume
    """Another than was given if the series is tilted or uneven, and the results were made on its other form."""
    remarks: list[str]


def export(worksheet: SceneWorksheet) -> None:
    """Puts the SEG, the report and the key images into the database, unless that has this signed version already."""
    if not has_database():
        raise InputError("no_database")
    assessment, series_uid = worksheet.assessment(), dicom_value(worksheet.volume, "SeriesInstanceUID")
    if assessment.signature and not assessment.grounds_changed and _holds_version(series_uid, assessment.signature):
        return
    with tempfile.TemporaryDirectory() as folder:
        exports.write_dicom(worksheet, Path(folder), to_database=True)
        uids = list(map(instance_uid, Path(folder).glob("*.dcm")))
    # CTK does not tell if it could not copy a file.
    if not all(file and file.is_file() for file in map(file_of_instance, uids)):
        raise InputError("database_refused")


def restore(volume: Volume, files: Iterable[Path] | None = None) -> Restored:
    """Opens a CT's results from these files or the database. Nothing changes if that has none, or they are open."""
    if files is None:
        series_uid = dicom_value(volume, "SeriesInstanceUID")
        files = files_beside(series_uid, "SR") + files_beside(series_uid, "SEG")
        if not any(series_uid in report.ct_series for report in read_reports(files)):
            return Restored(volume, [])
    worksheet = worksheet_of(volume)
    stored = nodule.restore_results(folders.engine_scan(worksheet)[0], files)
    if not _is_open(stored, worksheet):
        folders.require_unread(worksheet)
        worksheet = folders.put_into_scene(stored, worksheet)
    return Restored(worksheet.volume, stored.remarks)


def has_results(series_uid: str) -> bool:
    return bool(results_state(series_uid))


def results_state(series_uid: str) -> str:
    """Tells whether the database has a 'reviewed' report on a CT series, only a 'draft', or none."""
    reports = _reports(series_uid)
    return "reviewed" if any(report.signature for report in reports) else "draft" * bool(reports)


def has_rival(worksheet: SceneWorksheet) -> bool:
    """Tells whether the database has a signed report on a CT that its worksheet neither is nor amends."""
    exam = worksheet.exam()
    signatures = [*exam.superseded, *filter(None, [exam.signature])]
    reports = _reports(dicom_value(worksheet.volume, "SeriesInstanceUID"))
    return any(report.signature and not any(map(report.is_of, signatures)) for report in reports)


def is_reported(seg: Instance) -> bool:
    """Tells whether a SEG belongs to a report in the database."""
    return any(report.seg_uid == seg.uid for series_uid in seg.ct_series for report in _reports(series_uid))


def files_beside(series_uid: str, modality: str) -> list[Path]:
    """Lists the database's files of a modality in the study of a CT series."""
    study_uid = series_value(series_uid, "StudyInstanceUID") if series_uid else ""
    files = [file for uid in series_of_study(study_uid, modality) for file in files_of_series(uid)] if study_uid else []
    return [file for file in files if file.is_file()]


def seg_in(file: Path) -> Instance | None:
    """Reads a SEG's header. None if it is no SEG, or is damaged."""
    return _seg_in(file, modified(file)) if file.is_file() else None


def adopt(worksheet: SceneWorksheet, file: Path, number: int) -> str:
    """Lists one segment of a SEG as a nodule, and returns its key. A SEG of another series is refused."""
    source = ScanWorksheet(folders.engine_scan(worksheet)[0])
    segments = read_seg(file, source.scan, number)
    if not segments:
        raise InputError("empty_segment")
    key = nodule.adopt(worksheet, moved_mask(segments[0].mask, source, worksheet))
    worksheet.require_node().SetAttribute(f"{ADOPTED_ATTRIBUTE}{instance_uid(file)}.{number}", key)
    return key


def require_drawn_on(node: Segmentation, volume: Volume) -> None:
    """Refuses a segmentation that Slicer has loaded from the SEG of another series."""
    file, series_uid = (
        file_of_instance(node.GetAttribute(UIDS_ATTRIBUTE) or ""),
        dicom_value(volume, "SeriesInstanceUID"),
    )
    seg = seg_in(file) if file and series_uid else None
    if seg:
        seg.require_of(series_uid, "seg_of_other_series")


def _is_open(stored: ScanWorksheet, worksheet: SceneWorksheet) -> bool:
    """Tells whether the scene has these results, or an amendment of them."""
    if worksheet.node is None:
        return False
    signature, exam = stored.exam().signature, worksheet.exam()
    if signature is None:
        return stored.assessment().content_keys()[0] in worksheet.assessment().content_keys()
    return any(
        (each.time, each.name) == (signature.time, signature.name)
        for each in (*exam.superseded, exam.signature)
        if each
    )


def _holds_version(series_uid: str, signature: Signature) -> bool:
    """Tells whether the database has this signed version, with its SEG.

    A report of 0.5.0 or earlier has no record, so it counts only if the signature was read from it.
    """
    whole = [each for each in _reports(series_uid) if each.is_intact or each.uid in signature.restored_from]
    return any(each.is_of(signature) and (not each.seg_uid or file_of_instance(each.seg_uid)) for each in whole)


def _reports(series_uid: str) -> list[FoundReport]:
    found = [report for file in files_beside(series_uid, "SR") for report in _reports_in(file, modified(file))]
    return [report for report in found if series_uid in report.ct_series]


@lru_cache(maxsize=64)
def _reports_in(file: Path, _modified: object) -> list[FoundReport]:
    try:
        return read_reports([file])
    except InputError:  # Opening the CT's results says what is wrong.
        return []


@lru_cache(maxsize=64)
def _seg_in(file: Path, _modified: object) -> Instance | None:
    try:
        return next(iter(read_segs([file])), None)
    except InputError:
        return None
