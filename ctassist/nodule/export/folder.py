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
from ctassist.nodule.review.records import FORMAT, exam_to_json, nodule_to_json, search_to_json
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.records import Json
from ctassist.scan import Scan
from ctassist.scan.segment import Segment


def write_results(
    folder: Path,
    worksheet: ScanWorksheet,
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
        worksheet: What to write.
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
            contents = _contents(results, worksheet, heading, source)
            change.write(results, replace(contents, state=ResultsState.DRAFT) if is_automatic else contents)
            _update_later(change, results, worksheet)
        note_opened(worksheet, results.path)
        if prior:
            note_opened(prior, results.prior.path)
        _note_prior(results.path, worksheet)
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
        worksheet = read_results(folder, scan)
        if worksheet.unlisted or (_had_dicom(results, worksheet) and scan.dicom is None):
            return remarks + withdraw_exports(folder)
        follow_prior(worksheet, folder)
        return remarks + write_results(folder, worksheet)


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


def _note_prior(folder: Path, worksheet: ScanWorksheet) -> None:
    """Notes the folder that the worksheet's prior was read from. Without the prior at hand, an earlier note stays."""
    prior = worksheet.prior()
    if worksheet.exam().comparison is None:
        note_prior_results(folder, None)
    elif isinstance(prior, ScanWorksheet):
        note_prior_results(folder, *last_opened(prior))


def _update_later(change: FolderChange, results: ResultsFolder, worksheet: ScanWorksheet) -> None:
    """Writes the results that were compared with these anew, or withdraws their exports if their CT is not at hand."""
    later = results.later
    if later is None or compared_scan_key(later.path) != worksheet.scan.content_key:
        return
    try:
        later_worksheet = read_with_its_ct(later.path)
        later_worksheet.store_prior(worksheet)
        contents = _contents(later, later_worksheet, NOTICE, None)
    except InputError:
        _withdraw(change, later)
        return
    change.write(later, contents)
    change.remarks.append(f"The comparison in {later.path} was brought up to date.")
    _update_later(change, later, later_worksheet)


def _withdraw(change: FolderChange, results: ResultsFolder) -> None:
    change.withdraw(results)
    if results.later and compared_scan_key(results.later.path) == results.scan_key():
        _withdraw(change, results.later)


def _contents(results: ResultsFolder, worksheet: ScanWorksheet, heading: str, source: Source | None) -> NewResults:
    if worksheet.unlisted:
        raise InputError("unknown_segment", name=min(worksheet.unlisted))
    opened = opened_key(worksheet, results.path)
    results.require_replaceable(opened=opened)
    is_first = opened is None and results.path.is_dir() and not holds_results(results.path)
    if is_first and unknown_reports(worksheet, listing(results.path)[1]):
        raise InputError("signed_results", path=str(results.path))
    assessment, scan, had_dicom = worksheet.settle(), worksheet.scan, _had_dicom(results, worksheet)
    if had_dicom and scan.dicom is None:
        raise InputError("needs_its_dicom", path=str(results.path))

    def write_files(new: Path) -> list[str]:
        segments = {finding.key: segment_of(assessment, finding) for finding in assessment.entries}
        labelled = {finding.number: segments[finding.key] for finding in assessment.entries}
        write_seg_nrrd(new / MASKS, scan.grid, labelled, list(segments))
        write_table(new / TABLE, assessment)
        write_overlay(new / PICTURE, assessment, heading)
        write_report(new / REPORT, assessment, ReportHeader.of(scan))
        return _write_dicom(new, results, worksheet, segments, required=had_dicom) if scan.dicom else []

    record = _record(worksheet, assessment)
    state = state_of(
        record, {finding.key: (finding.name, finding.nodule.mask) for finding in assessment.entries}, scan.grid
    )
    return NewResults(record, state, write_files, source, opened, ends_of(scan))


def _had_dicom(results: ResultsFolder, worksheet: ScanWorksheet) -> bool:
    return results.scan_key() == worksheet.scan.content_key and any(map(results.has_had, DICOM_NAMES))


def _write_dicom(
    new: Path, results: ResultsFolder, worksheet: ScanWorksheet, segments: dict[str, Segment], required: bool
) -> list[str]:
    try:
        return write_dicom(
            new, worksheet.assessment(), worksheet.scan, segments, report_record(worksheet), reports_in(results.path)
        )
    except InputError as error:
        if required or error.kind in ("disk_full", "unwritable", "in_use"):
            raise
        return [f"No DICOM SEG or report: {error}"]


def _record(worksheet: ScanWorksheet, assessment: Assessment) -> Json:
    nodules = {}
    for finding in assessment.entries:
        saved = nodule_to_json(worksheet.record(finding.key), worksheet.scan.grid)
        nodules[finding.key] = saved | {"shape_key": finding.nodule.mask.shape_key}
    return {
        "format_version": FORMAT.version,
        "release": ctassist.__version__,
        "scan": worksheet.scan.content_key,
        "last_number": worksheet.last_number,
        "deleted": worksheet.deleted,
        "nodules": nodules,
        **exam_to_json(worksheet.exam()),
        **_search(worksheet, assessment),
    }


def _search(worksheet: ScanWorksheet, assessment: Assessment) -> Json:
    """Adds each candidate's state, for other programs. CTAssist works it out from the masks."""
    search = worksheet.search()
    if search is None or assessment.candidates is None:
        return {}
    saved = search_to_json(search, worksheet.scan.grid)
    for own, candidate in zip(saved["candidates"], assessment.candidates.listed, strict=True):
        own["state"] = candidate.state
        if candidate.finding is None:
            own |= {"nodule": None, "outlined": False}
    return {"search": saved}
