"""Opening a results folder. The masks and nodules.json are the record; the other files are made from them."""

import csv
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.images.files import read_image_header
from ctassist.io.label_maps import read_segments
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.results_folder import FolderLayout, ResultsFolder, ResultsState
from ctassist.io.source_file import Source
from ctassist.io.walking import listing
from ctassist.nodule.export.dicom import DICOM_NAMES
from ctassist.nodule.export.report_files import ct_among, dicom_files_in
from ctassist.nodule.export.restore import restore_results, unknown_reports
from ctassist.nodule.review import migration
from ctassist.nodule.review.assessing import assess
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.candidates import CandidateList, ListedCandidate, Place, SearchRecord
from ctassist.nodule.review.finding import Annotations, number_in
from ctassist.nodule.review.records import (
    FORMAT,
    ExamRecord,
    NoduleRecord,
    exam_from_json,
    exam_to_json,
    nodule_from_json,
    search_from_json,
)
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.records import Json
from ctassist.scan import Grid, Mask, Scan

MASKS, TABLE, RECORD = "nodules.seg.nrrd", "nodules.csv", "nodules.json"
PICTURE, REPORT, SOURCE = "nodules.png", "report.html", "confidential-nodule-source.json"

_opened: WeakKeyDictionary[ScanWorksheet, dict[Path, str]] = WeakKeyDictionary()
"""The folders that each worksheet was read from or written to, with their keys at that time."""


def results_folder(folder: Path) -> ResultsFolder:
    return ResultsFolder(Path(folder), LAYOUT)


def note_opened(worksheet: ScanWorksheet, folder: Path, key: str | None = None) -> None:
    """Lets a worksheet replace a folder's results as long as those have this key, by default their present one."""
    _opened.setdefault(worksheet, {})[folder.resolve()] = key or results_folder(folder).key()


def opened_key(worksheet: ScanWorksheet, folder: Path) -> str | None:
    return _opened.get(worksheet, {}).get(folder.resolve())


def last_opened(worksheet: ScanWorksheet) -> tuple[Path | None, str | None]:
    """Gives the folder that a worksheet was last read from or written to, and its key then."""
    return next(reversed(_opened.get(worksheet, {}).items()), (None, None))


def read_results(folder: Path, scan: Scan) -> ScanWorksheet:
    """Opens a results folder of any release on its CT. The masks count as they are now, with any edits.

    A folder that holds only the DICOM SEG and report opens too: see `restore_results`. The worksheet's `remarks`
    are for its reader. Raises an `InputError` of kind `other_ct` if the results are of another scan.
    """
    results = results_folder(folder)
    if holds_only_dicom(folder):
        worksheet = restore_results(scan, dicom_files_in(folder), str(folder))
        note_opened(worksheet, results.path)
        return worksheet
    with results.refusing_damage():
        folder_key, scan = results.key(), scan.with_key(results.scan_key())
        saved, segments = _contents(folder, scan.grid)
        if saved["scan"] not in (None, scan.content_key):
            raise InputError("other_ct", path=str(folder))
        worksheet = ScanWorksheet(scan)
        for key, record in _records(saved, scan.grid).items():
            if key in segments:
                segment = segments.pop(key)
                worksheet.add(key, segment.name, segment.mask, record)
        worksheet.last_number = max(worksheet.last_number, saved["last_number"])
        worksheet.deleted = saved.get("deleted", 0) + len(saved["nodules"]) - len(worksheet.records())
        worksheet.unlisted = {segment.name: segment.mask for segment in segments.values()}
        worksheet.store_search(_search(saved, scan.grid))
        # It comes last, since a signature covers all the rest.
        worksheet.store_exam(exam_from_json(saved))
        if saved["scan"] is None:
            _require_same_attenuation(folder, worksheet)
        worksheet.assessment()
    worksheet.remarks += unknown_reports(worksheet, listing(results.path)[1])
    note_opened(worksheet, folder, folder_key)
    return worksheet


def read_with_its_ct(folder: Path) -> ScanWorksheet:
    """Opens a results folder on the CT that it names, or DICOM results on the CT that lies among them."""
    if holds_only_dicom(folder):
        return read_results(folder, ct_among(folder))
    source = read_source(folder)
    if source is None or not source.path.exists():
        raise InputError("which_ct")
    return read_results(folder, read_scan(source.path, source.series))


def compared_scan_key(folder: Path) -> str | None:
    """Gives the content key of the prior scan that a folder's nodules were compared with."""
    results = results_folder(folder)
    with results.refusing_damage():
        saved = results.record()
        comparison = exam_from_json(saved).comparison if saved else None
    return comparison.prior_key if comparison else None


def holding_results(folder: Path) -> AbstractContextManager[None]:
    """Keeps other runs from changing a folder or its prior between reading it and writing it back."""
    return results_folder(folder).holding()


def holds_results(folder: Path) -> bool:
    return bool(results_folder(folder).files((RECORD, MASKS, TABLE)))


def holds_only_dicom(folder: Path) -> bool:
    """Tells whether a folder is no results folder, and holds a Segmentation or a report of ours."""
    return not holds_results(folder) and bool(dicom_files_in(folder))


def is_results_of(folder: Path, scan: Scan) -> bool:
    """Tells whether a folder's record names this scan."""
    return results_folder(folder).is_of(scan)


def results_state(folder: Path) -> ResultsState:
    """Tells, without the CT, whether a person has worked on a folder's results."""
    return results_folder(folder).state() if holds_results(folder) else ResultsState.DRAFT


def state_of(saved: Json, segments: Mapping[str, tuple[str, Mask]], grid: Grid) -> ResultsState:
    """Tells from a record, and each nodule's name and mask, whether a person has worked on them."""
    exam, search = exam_from_json(saved), _search(saved, grid)
    if exam.signature:
        return ResultsState.REVIEWED
    untouched = all(_is_untouched(record, *segments[key]) for key, record in _records(saved, grid).items())
    has_decisions = search is not None and search.has_decisions
    is_draft = untouched and not saved.get("deleted") and exam == ExamRecord() and not has_decisions
    return ResultsState.DRAFT if is_draft else ResultsState.EDITED


def _inspect_earlier(folder: Path) -> tuple[ResultsState, bool]:
    grid = _grid(folder)
    saved, segments = _contents(folder, grid)
    written = {key: own["shape_key"] for key, own in saved["nodules"].items()}
    if written != {key: segment.mask.shape_key for key, segment in segments.items()}:
        return ResultsState.EDITED, False
    return state_of(saved, {key: (segment.name, segment.mask) for key, segment in segments.items()}, grid), True


LAYOUT = FolderLayout(
    record=RECORD,
    masks=(MASKS,),
    exports=(TABLE, PICTURE, REPORT, *DICOM_NAMES),
    source=SOURCE,
    archive_prefix="signed",
    require_known=FORMAT.require_known,
    signed_at=lambda saved: saved["review"]["time"] if saved["review"] else "",
    inspect_earlier=_inspect_earlier,
)


def read_without_nodules(folder: Path) -> Assessment:
    """Reads, without the CT, what results that list no nodule say."""
    with results_folder(folder).refusing_damage():
        saved, _ = _contents(folder, _grid(folder))
        exam, search, candidates = exam_from_json(saved), _search(saved, _grid(folder)), None
        if search:
            listed = [ListedCandidate.of(record, Place(record.centre_mm), ()) for record in search.candidates]
            candidates = CandidateList(search.weights, search.cautions, tuple(listed))
        return assess(StudyInfo(), (), candidates, exam)


def read_source(folder: Path) -> Source | None:
    """Gives the path and the series of the CT that the results were made from, if the folder names them."""
    return results_folder(folder).source()


def _contents(folder: Path, grid: Grid) -> tuple[Json, dict[str, LabelledMask]]:
    """Reads the record, in today's format, and the segments that are not empty."""
    saved = results_folder(folder).record()
    if saved is None and not _is_first_release(folder):
        raise InputError("not_found", path=str(folder / RECORD))
    segments = {segment.id: segment for segment in read_segments(folder / MASKS, grid) if segment.mask.count}
    if saved is None:
        return _from_table(folder, segments, grid), segments
    if saved["format_version"] == 1:
        nodules = {key: migration.from_folder_version_1(old, key, grid) for key, old in saved["nodules"].items()}
        saved |= {"nodules": nodules, "last_number": max(map(number_in, nodules), default=0)}
    return saved, segments


def _grid(folder: Path) -> Grid:
    return read_image_header(folder / MASKS).grid


def _search(saved: Json, grid: Grid) -> SearchRecord | None:
    return search_from_json(saved["search"], grid) if saved.get("search") else None


def _records(saved: Json, grid: Grid) -> dict[str, NoduleRecord]:
    return {key: nodule_from_json(own, grid) for key, own in saved["nodules"].items()}


def _is_untouched(record: NoduleRecord, name: str, mask: Mask) -> bool:
    is_blank = record.annotations == Annotations(tracking_uid=record.annotations.tracking_uid) and not record.dragged
    is_as_outlined = not (record.history.is_edited(mask) or record.history.is_checked(mask))
    return is_blank and is_as_outlined and name == f"Nodule {record.number}"


def _rows(folder: Path) -> list[dict[str, str]]:
    return list(csv.DictReader((folder / TABLE).read_text(encoding="utf-8-sig").splitlines()))


def _is_first_release(folder: Path) -> bool:
    """Tells whether release 0.1.0 wrote the folder. A later one without its record has lost more than a table holds."""
    if not ((folder / MASKS).is_file() and (folder / TABLE).is_file()):
        return False
    rows = _rows(folder)
    return bool(rows) and "click_r_mm" in rows[0] and "tracking_uid" not in rows[0]


def _from_table(folder: Path, segments: dict[str, LabelledMask], grid: Grid) -> Json:
    nodules = {}
    for row in _rows(folder):
        key = row["name"].replace(" ", "_")
        if key in segments:
            mask = segments[key].mask
            edited = abs(mask.count * grid.voxel_mm3 - float(row["volume_mm3"])) > 0.51
            nodules[key] = migration.from_table_row(row, key, mask.shape_key, edited, grid)
    last_number = max(number_in(row["name"]) for row in _rows(folder))
    saved = {"format_version": FORMAT.version, "scan": None, "last_number": last_number, "nodules": nodules}
    return saved | exam_to_json(ExamRecord())


def _require_same_attenuation(folder: Path, worksheet: ScanWorksheet) -> None:
    """Checks the CT of a 0.1.0 folder, which has no hash of it, against the attenuation in its table."""
    mean_hu = {row["name"].replace(" ", "_"): float(row["mean_hu"]) for row in _rows(folder)}
    findings = worksheet.findings()
    unedited = [finding for finding in findings if not finding.nodule.edited]
    differs = any(abs(finding.nodule.mean_hu - mean_hu[finding.key]) > 1 for finding in unedited)
    if differs or not findings or not worksheet.scan.grid.contains(worksheet.scan.grid.to_index(_corners_mm(folder))):
        raise InputError("other_ct", path=str(folder))


def _corners_mm(folder: Path) -> np.ndarray:
    grid = _grid(folder)
    return grid.to_ras(np.array([(0, 0, 0), np.subtract(grid.shape, 1)]))
