"""Writing a worksheet as a results folder: whole or not at all, and without losing anything that was signed."""

from dataclasses import replace
from pathlib import Path

import ctassist
from ctassist.errors import InputError
from ctassist.io.dicom.report_header import ReportHeader
from ctassist.io.picture import NOTICE
from ctassist.io.results_folder import FolderChange, NewResults, ResultsFolder, ResultsState, ends_of
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.io.source_file import Source
from ctassist.io.walking import listing
from ctassist.nodule.export.dicom import DICOM_NAMES, write_dicom
from ctassist.nodule.export.html_report import write_report
from ctassist.nodule.export.picture import write_overlay
from ctassist.nodule.export.prior_folder import follow_prior, note_prior_results
from ctassist.nodule.export.read_folder import (
    MASKS,
    PICTURE,
    REPORT,
    TABLE,
    compared_scan_key,
    holds_results,
    last_opened,
    note_opened,
    opened_key,
    read_results,
    read_with_its_ct,
    results_folder,
    state_of,
)
from ctassist.nodule.export.report_record import report_record
from ctassist.nodule.export.restore import unknown_reports
from ctassist.nodule.export.style import segment_of
from ctassist.nodule.export.table import write_table
from ctassist.nodule.export.versions import reports_in
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.records import (
    FORMAT_VERSION,
    Json,
    exam_to_json,
    nodule_to_json,
    search_to_json,
)
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.scan import Scan
from ctassist.scan.segment import Segment


def write_results(
    folder: Path,
    sheet: ScanWorksheet,
    heading: str = NOTICE,
    source: Source | None = None,
    *,
    prior: ScanWorksheet | None = None,
    prior_source: Source | None = None,
    is_automatic: bool = False,
) -> list[str]:
    """Writes a worksheet's masks, record, table, picture, report and DICOM objects. Returns remarks for the user.

    Results that someone has edited or signed are replaced only by a worksheet that was read from them, and the signed
    files are then kept as a ZIP file. If `folder` is the prior within a later CT's results, those follow it.

    Args:
        folder: A new folder, or one with earlier results. Files that are not results stay.
        sheet: What to write.
        heading: The first line of the picture.
        source: The CT's path and series, so that Slicer can open the folder with its CT. Without it, the folder
            keeps its earlier source, if that is the same CT.
        prior: Is written to the subfolder prior/, in the same change.
        prior_source: The prior's `source`.
        is_automatic: One command made the worksheet, corrections and all, so it counts as a draft.
    """
    results = results_folder(folder)
    with results.holding():
        with results.changing() as change:
            if prior:
                change.write(results.prior, _contents(results.prior, prior, NOTICE, prior_source))
            contents = _contents(results, sheet, heading, source)
            change.write(results, replace(contents, state=ResultsState.DRAFT) if is_automatic else contents)
            _update_later(change, results, sheet)
        note_opened(sheet, results.path)
        if prior:
            note_opened(prior, results.prior.path)
        _note_prior(results.path, sheet)
    return change.remarks


def refresh_results(folder: Path, scan: Scan) -> list[str]:
    """Makes a folder's exports anew if its masks, or its prior's, were edited in another program. Returns remarks.

    Exports that cannot be made, since a segment was drawn that is no nodule yet, are withdrawn.
    """
    results = results_folder(folder)
    remarks = refresh_prior(folder)
    if not holds_results(folder) or results.is_as_written():
        return remarks
    with results.holding():
        sheet = read_results(folder, scan)
        if sheet.unlisted or (_had_dicom(results, sheet) and scan.dicom is None):
            return remarks + withdraw_exports(folder)
        follow_prior(sheet, folder)
        return remarks + write_results(folder, sheet)


def withdraw_exports(folder: Path) -> list[str]:
    """Takes out a folder's exports, and those of the results that were compared with it. Returns remarks."""
    results = results_folder(folder)
    with results.changing() as change:
        _withdraw(change, results)
    return change.remarks


def written_names(folder: Path) -> list[str]:
    """Names the results that are in a folder."""
    return [path.name for path in results_folder(folder).files()]


def require_new_results(folder: Path, overwrite: bool) -> None:
    """Refuses, before a job starts, a folder that new results may not be written to."""
    results_folder(folder).require_replaceable(overwrite)


def refresh_prior(folder: Path) -> list[str]:
    """Works like `refresh_results` on the prior within a folder. Without the prior's CT, the exports are withdrawn."""
    prior = results_folder(folder).prior
    try:
        if not holds_results(prior.path) or prior.is_as_written():
            return []
        return refresh_results(prior.path, read_with_its_ct(prior.path).scan)
    except InputError as error:
        return withdraw_exports(prior.path) if error.kind != "damaged_record" else []


def _note_prior(folder: Path, sheet: ScanWorksheet) -> None:
    """Notes the folder that the worksheet's prior was read from. Without the prior at hand, an earlier note stays."""
    prior = sheet.prior()
    if sheet.exam().comparison is None:
        note_prior_results(folder, None)
    elif isinstance(prior, ScanWorksheet):
        note_prior_results(folder, *last_opened(prior))


def _update_later(change: FolderChange, results: ResultsFolder, sheet: ScanWorksheet) -> None:
    """Writes the results that were compared with these anew, or withdraws their exports if their CT is not at hand."""
    later = results.later
    if later is None or compared_scan_key(later.path) != sheet.scan.content_key:
        return
    try:
        later_sheet = read_with_its_ct(later.path)
        later_sheet.store_prior(sheet)
        contents = _contents(later, later_sheet, NOTICE, None)
    except InputError:
        _withdraw(change, later)
        return
    change.write(later, contents)
    change.remarks.append(f"The comparison in {later.path} was brought up to date.")
    _update_later(change, later, later_sheet)


def _withdraw(change: FolderChange, results: ResultsFolder) -> None:
    change.withdraw(results)
    if results.later and compared_scan_key(results.later.path) == results.scan_key():
        _withdraw(change, results.later)


def _contents(results: ResultsFolder, sheet: ScanWorksheet, heading: str, source: Source | None) -> NewResults:
    if sheet.unlisted:
        raise InputError("unknown_segment", name=min(sheet.unlisted))
    opened = opened_key(sheet, results.path)
    results.require_replaceable(opened=opened)
    is_first = opened is None and results.path.is_dir() and not holds_results(results.path)
    if is_first and unknown_reports(sheet, listing(results.path)[1]):
        raise InputError("signed_results", path=str(results.path))
    study, scan, had_dicom = sheet.settle(), sheet.scan, _had_dicom(results, sheet)
    if had_dicom and scan.dicom is None:
        raise InputError("needs_its_dicom", path=str(results.path))

    def write_files(new: Path) -> list[str]:
        segments = {entry.key: segment_of(study, entry) for entry in study.entries}
        labelled = {entry.number: segments[entry.key] for entry in study.entries}
        write_seg_nrrd(new / MASKS, scan.grid, labelled, list(segments))
        write_table(new / TABLE, study)
        write_overlay(new / PICTURE, study, heading)
        write_report(new / REPORT, study, ReportHeader.of(scan))
        return _write_dicom(new, results, sheet, segments, required=had_dicom) if scan.dicom else []

    record = _record(sheet, study)
    state = state_of(record, {entry.key: (entry.name, entry.nodule.mask) for entry in study.entries}, scan.grid)
    return NewResults(record, state, write_files, source, opened, ends_of(scan))


def _had_dicom(results: ResultsFolder, sheet: ScanWorksheet) -> bool:
    return results.scan_key() == sheet.scan.content_key and any(map(results.has_had, DICOM_NAMES))


def _write_dicom(
    new: Path, results: ResultsFolder, sheet: ScanWorksheet, segments: dict[str, Segment], required: bool
) -> list[str]:
    try:
        return write_dicom(
            new, sheet.assessment(), sheet.scan, segments, report_record(sheet), reports_in(results.path)
        )
    except InputError as error:
        if required or error.kind in ("disk_full", "unwritable", "in_use"):
            raise
        return [f"No DICOM SEG or report: {error}"]


def _record(sheet: ScanWorksheet, study: Assessment) -> Json:
    nodules = {}
    for entry in study.entries:
        saved = nodule_to_json(sheet.record(entry.key), sheet.scan.grid)
        nodules[entry.key] = saved | {"shape_key": entry.nodule.mask.shape_key}
    return {
        "format_version": FORMAT_VERSION,
        "release": ctassist.__version__,
        "scan": sheet.scan.content_key,
        "last_number": sheet.last_number,
        "deleted": sheet.deleted,
        "nodules": nodules,
        **exam_to_json(sheet.exam()),
        **_search(sheet, study),
    }


def _search(sheet: ScanWorksheet, study: Assessment) -> Json:
    """Adds each candidate's state, for other programs. CTAssist works it out from the masks."""
    search = sheet.search()
    if search is None or study.candidates is None:
        return {}
    saved = search_to_json(search, sheet.scan.grid)
    for own, entry in zip(saved["candidates"], study.candidates.entries, strict=True):
        own["state"] = entry.state
        if entry.finding is None:
            own |= {"nodule": None, "outlined": False}
    return {"search": saved}
