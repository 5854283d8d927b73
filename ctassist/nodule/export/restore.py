"""Opening an exam from its DICOM SEG and measurement report."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

import pydicom

from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.dicom import checksums
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.dicom.headers import parsing, read_header, text_of
from ctassist.io.dicom.read import reopen
from ctassist.io.zips import located
from ctassist.nodule.export import old_reports
from ctassist.nodule.export.report_files import (
    FoundReport,
    Instance,
    dicom_files_in,
    holding_report,
    read_reports,
    read_segs,
)
from ctassist.nodule.export.report_record import worksheet_from
from ctassist.nodule.review.editing import amend
from ctassist.nodule.review.records import unpacked_mask
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.records import Json
from ctassist.scan import Mask, Scan

CHANGED_SEG = "The SEG {name} was changed in another program. Its masks are shown as they are now."
CHANGED_REPORT = "The report {name} was changed in another program. It is shown as CTAssist wrote it."
OTHER_VOXELS = (
    "The nodules do not measure on this CT as they were signed. Its archive may have compressed it with loss."
)
UNKNOWN_REPORT = (
    "The signed report {name} is not that of these results, and was not opened. "
    "To open it, put it and its SEG into a folder of their own."
)
NOT_SIGNED = "So the signature does not stand, and this is a draft that amends it."


def restore_results(scan: Scan, files: Iterable[str | os.PathLike[str]], place: str = "This") -> ScanWorksheet:
    """Opens a CT's results from the DICOM SEG and report that CTAssist exported. Other files are passed over.

    Of several reports the last signed amendment holds. What another program has changed opens as a draft. Show the
    worksheet's `remarks` to the reader. For a tilted or uneven series, its `scan` is the form that the results were
    made on. `place` is what a refusal calls the files.

    Raises:
        InputError: The report or its SEG is missing or of another series, or two signed reports contradict each other.

    Example:
        >>> worksheet = restore_results(ctassist.read_scan("CT"), Path("from-pacs").iterdir())
        >>> worksheet.assessment().conclusions.category, worksheet.remarks
        ('4A', [])
    """
    paths, series_uid = [located(file) for file in files], series_uid_of(scan)
    found, segs = read_reports(paths), read_segs(paths)
    reports = [report for report in found if series_uid in report.ct_series]
    own_segs = [seg for seg in segs if series_uid in seg.ct_series or not seg.ct_series]
    if not reports:
        raise _why_none(series_uid, found, own_segs or segs, place)
    report, remarks = holding_report(reports, own_segs)
    copies = [seg for seg in segs if seg.uid == report.seg_uid]
    if report.seg_uid and not copies and report.record:  # An archive may have given it a new UID.
        copies = [seg for seg in own_segs if _is_as_written(seg, report.record["seg"])]
    if report.seg_uid and not copies:
        raise InputError("missing_seg", name=report.name, number=report.number - 1)
    with parsing(report.path):
        if report.record:
            worksheet = _from_record(scan, report, report.record, copies)
        else:
            worksheet = _from_content(scan, report, copies, reports)
    worksheet.remarks[:0] = remarks
    return worksheet


def folder_with_report(scan: Scan, *folders: Path) -> Path | None:
    """Gives the first of these folders or zip archives that holds a report of ours on this CT."""
    for folder in folders if scan.dicom else ():
        if any(series_uid_of(scan) in report.ct_series for report in read_reports(dicom_files_in(folder))):
            return folder
    return None


def unknown_reports(worksheet: ScanWorksheet, files: Collection[Path]) -> list[str]:
    """Remarks on signed reports of a worksheet's CT that lie in its results folder, and that it does not know."""
    if worksheet.scan.dicom is None:
        return []
    exam, series_uid, remarks = worksheet.exam(), series_uid_of(worksheet.scan), []
    signatures = [*exam.superseded, *filter(None, [exam.signature])]
    for file in files:
        try:
            reports = read_reports([file])
        except InputError:
            continue
        for report in reports:
            if report.signature and series_uid in report.ct_series and not any(map(report.is_of, signatures)):
                remarks.append(UNKNOWN_REPORT.format(name=report.name))
    return remarks


def series_uid_of(scan: Scan) -> str:
    if scan.dicom is None:
        raise InputError("restore_needs_dicom")
    with parsing(scan.dicom.files[0]):
        return text_of(read_header(scan.dicom.files[0]), "SeriesInstanceUID")


def _why_none(series_uid: str, reports: list[FoundReport], segs: list[Instance], place: str) -> InputError:
    try:
        if not any(series_uid in seg.ct_series for seg in segs):
            for report in reports:
                report.require_of(series_uid, "report_of_other_series")
        for seg in segs:
            seg.require_of(series_uid, "seg_of_other_series")
    except InputError as error:
        return error
    for seg in segs:
        return InputError("only_a_seg", name=seg.name, segments=", ".join(dict.fromkeys(seg.labels.values())))
    return InputError("no_dicom_results", path=place)


def _from_record(scan: Scan, report: FoundReport, record: Json, segs: list[Instance]) -> ScanWorksheet:
    scan, keys = _form_of(scan, record.get("scan")), list(record["nodules"])
    if scan.grid.shape[0] != record["shape"][0]:
        raise InputError("other_slices", name=report.name, then=record["shape"][0], now=scan.grid.shape[0])
    intact = [seg for seg in segs if _is_as_written(seg, record["seg"])]
    problems = [] if report.is_intact else [CHANGED_REPORT.format(name=report.name)]
    if segs and not intact:
        problems.append(CHANGED_SEG.format(name=segs[0].name))
    others: dict[str, Mask] = {}
    if intact and "masks" in record:
        masks = {key: unpacked_mask(text) for key, text in record["masks"].items()}
    else:
        found, others = _masks((intact or segs)[:1], scan, len(keys))
        masks = dict(zip(keys, found, strict=True))
    worksheet = worksheet_from(record, scan, masks)
    worksheet.unlisted = others
    if record["review"] and not problems and worksheet.assessment().signature is None:
        problems.append(OTHER_VOXELS)
    if problems:
        amend(worksheet)
        worksheet.remarks.append(" ".join([*problems, NOT_SIGNED] if record["review"] else problems))
    return worksheet


def _from_content(scan: Scan, report: FoundReport, segs: list[Instance], reports: list[FoundReport]) -> ScanWorksheet:
    scan = _form_of(scan, None)
    masks, others = _masks(segs[:1], scan, len(old_reports.nodule_groups(report)))
    worksheet = old_reports.worksheet_from_content(report, scan, masks, reports)
    worksheet.unlisted = others
    return worksheet


def _form_of(scan: Scan, resampled_key: str | None) -> Scan:
    """Gives a tilted or uneven series as it was resampled, or without a key on its own slices."""
    if resampled_key is None:
        return scan.read_own_slices() if scan.resampled and scan.read_own_slices else scan
    assert scan.dicom
    return (scan if scan.resampled else read_scan(reopen(scan.dicom))).with_key(resampled_key)


def _is_as_written(seg: Instance, stated: str) -> bool:
    with parsing(seg.path), seg.path.open("rb") as stream:
        data = pydicom.dcmread(stream, force=True)
        return checksums.agree(stated, checksums.of_seg(data), data)


def _masks(segs: list[Instance], scan: Scan, count: int) -> tuple[list[Mask], dict[str, Mask]]:
    """Reads the segments that a report numbers from 1, and by name any that another program has added."""
    found = {}
    for seg in segs:
        file = ContourFile.open(seg.path)
        assert file
        found = {int(each.id): each for each in file.read(scan, lambda name: True)}
    masks = [found.pop(number).mask if number in found else Mask.empty() for number in range(1, count + 1)]
    return masks, {each.name: each.mask for each in found.values() if each.mask.count}
