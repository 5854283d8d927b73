"""Where the results of a folder's prior are: within it, or in a folder of their own that it has noted."""

from dataclasses import dataclass
from pathlib import Path

from ctassist.errors import InputError
from ctassist.nodule.export.read_folder import compared_scan_key, holds_only_dicom, read_with_its_ct, results_folder
from ctassist.nodule.export.report_files import dicom_files_in, key_of_files
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.records import Format

NOTE_FILE = "confidential-prior-results.json"
FORMAT = Format(version=1)


@dataclass(frozen=True)
class _Note:
    path: Path
    key: str
    """That folder's key when the comparison last took in its nodules."""


def find_prior_results(folder: Path) -> Path | None:
    """Gives the folder with the results of the scan that these were compared with, if it is at hand."""
    compared, note = compared_scan_key(folder), _read_note(folder)
    for path in (results_folder(folder).prior.path, *([note.path] if note else [])):
        if compared and results_folder(path).scan_key() == compared:
            return path
    return note.path if compared and note and holds_only_dicom(note.path) else None


def note_prior_results(folder: Path, prior_folder: Path | None, key: str | None = None) -> None:
    """Notes where a folder's prior has its own results, so that a later change to them is noticed."""
    is_within = prior_folder and prior_folder.resolve() == results_folder(folder).prior.path.resolve()
    if prior_folder is None or (is_within and not holds_only_dicom(prior_folder)):
        (folder / NOTE_FILE).unlink(missing_ok=True)
        return
    saved = {
        "note": "This path may name the patient. To pass the results on, use 'ctassist share'.",
        "path": str(prior_folder.resolve()),
        "key": key if key and not holds_only_dicom(prior_folder) else _key(prior_folder),
    }
    FORMAT.write(folder / NOTE_FILE, saved)


def has_prior_changed(folder: Path) -> bool:
    """Tells, without any CT, whether an earlier round's results have changed since the round after it took them in."""
    seen = set()
    while (found := find_prior_results(folder)) and found.resolve() not in seen:
        if _has_changed(folder, found):
            return True
        seen.add(found.resolve())
        folder = found
    return False


def catch_up(worksheet: ScanWorksheet, folder: Path, must: bool = False, later: tuple[Path, ...] = ()) -> list[str]:
    """Brings a prior's worksheet up to date with the rounds before it, and writes nothing. Returns remarks."""
    remarks = []
    if folder.resolve() not in later and has_prior_changed(folder):
        remarks = follow_prior(worksheet, folder, must, (*later, folder.resolve()))
        # It has stored what it needs, and each earlier CT would stay in memory.
        worksheet.store_prior(None)
    if worksheet.assessment().grounds_changed:
        remarks.append(f"The grounds of the report in {folder} have changed. Its category counts until it is amended.")
    return remarks


def follow_prior(worksheet: ScanWorksheet, folder: Path, must: bool = False, later: tuple[Path, ...] = ()) -> list[str]:
    """Lets a worksheet's comparison take in changes to any earlier round's results. Returns a remark if it cannot.

    With `must`, results that are known to have changed and cannot be opened are refused instead. `later` are the
    folders that are asking, so that two which name each other as prior do not ask for ever.
    """
    if worksheet.exam().comparison is None:
        return []
    path, has_changed = results_folder(folder).prior.path, False
    try:
        found, note = find_prior_results(folder), _read_note(folder)
        if found is None:
            return [f"The prior's results are no longer in {note.path}, so edits to them do not show."] if note else []
        if note and found == note.path:
            path, has_changed = found, has_prior_changed(folder)
            if not has_changed:
                return []
        prior = read_with_its_ct(path)
        remarks = catch_up(prior, path, must, later)
        worksheet.store_prior(prior)
        worksheet.settle()
    except InputError as error:
        if error.kind == "prior_results_changed":
            raise
        if must and has_changed:
            raise InputError("prior_results_changed", path=str(path)) from error
        return [f"The comparison does not show later edits to {path}, which could not be opened. {error}"]
    return remarks


def _has_changed(folder: Path, prior_folder: Path) -> bool:
    """Writing prior/ brings the results that hold it up to date, so there only another program's edits count."""
    note = _read_note(folder)
    if note and prior_folder == note.path:
        return _key(prior_folder) != note.key
    return not results_folder(prior_folder).is_as_written()


def _key(folder: Path) -> str:
    return key_of_files(dicom_files_in(folder)) if holds_only_dicom(folder) else results_folder(folder).key()


def _read_note(folder: Path) -> _Note | None:
    file = folder / NOTE_FILE
    if not file.is_file():
        return None
    with FORMAT.reading(file.read_bytes(), file) as saved:
        return _Note(Path(saved["path"]), saved["key"])
