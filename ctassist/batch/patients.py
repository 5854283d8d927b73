"""Whose scan each case of a worklist is. It is read from the scan for the screen, and is never written anywhere."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydicom.tag import Tag

from ctassist.batch.worklist import WorklistCase
from ctassist.errors import InputError
from ctassist.io.dicom.headers import is_dicom, parsing, read_header, text_of
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.images.files import is_image_file
from ctassist.io.walking import walk

KEYWORDS = ("PatientName", "PatientID", "StudyDate", "SeriesInstanceUID")
TAGS = [Tag(keyword) for keyword in KEYWORDS]


@dataclass(frozen=True, repr=False)
class ShownPatient:
    name: str
    id: str
    study_date: str
    """As 2026-01-31."""

    @classmethod
    def of(cls, name: str, patient_id: str, study_date: str) -> "ShownPatient":
        """Takes the values as DICOM writes them."""
        day = StudyInfo.read({"StudyDate": study_date}.get).study_date
        return cls(" ".join(name.partition("=")[0].replace("^", " ").split()), patient_id.strip(), day)


def read_patients(cases: Iterable[WorklistCase]) -> Iterator[dict[str, ShownPatient]]:
    """Yields the patients that it has just found, by case ID. It yields after each header, so that a caller can pause.

    A case gets none if its scan is no DICOM, or has gone, or if it could be either of two patients'.
    """
    by_path: dict[Path, list[WorklistCase]] = defaultdict(list)
    for case in cases:
        if case.scan_path and not is_image_file(case.scan_path):
            by_path[case.scan_path].append(case)
    for path, own in by_path.items():
        yield from _read_under(path, own)


def _read_under(path: Path, cases: list[WorklistCase]) -> Iterator[dict[str, ShownPatient]]:
    """One header settles a case whose series no other case has. The others need all, since UIDs may be shared."""
    waiting: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        waiting[case.outcome.series_uid].append(case.id)
    seen: dict[str, set[ShownPatient]] = defaultdict(set)
    for file in _files(path):
        found = {}
        if header := _header(file):
            series_uid, patient = header
            seen[series_uid].add(patient)
            seen[""].add(patient)
            if series_uid and len(waiting.get(series_uid, ())) == 1:
                found[waiting.pop(series_uid)[0]] = patient
        yield found
        if not waiting:
            return
    yield {case_id: next(iter(seen[uid])) for uid, ids in waiting.items() if len(seen[uid]) == 1 for case_id in ids}


def _files(path: Path) -> Iterator[Path]:
    is_folder = False
    for _, files in walk(path):
        is_folder = True
        yield from files
    if not is_folder:
        yield path


def _header(file: Path) -> tuple[str, ShownPatient] | None:
    try:
        with parsing(file):
            if not is_dicom(file):
                return None
            header = read_header(file, TAGS)
            *details, series_uid = (text_of(header, keyword) for keyword in KEYWORDS)
    except InputError:
        return None
    return (series_uid, ShownPatient.of(*details)) if series_uid or any(details) else None
