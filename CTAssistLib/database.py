"""Slicer's DICOM database. A fresh installation has none, and then it holds nothing and takes nothing."""

import os
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import ctk
import slicer
from pydicom.tag import Tag

_patient_ids: dict[str, dict[str, str]] = {}
"""For each database's file, each patient's ID by the number of their row."""


def has_database() -> bool:
    return bool(slicer.dicomDatabase and slicer.dicomDatabase.isOpen)


def file_of_instance(uid: str) -> Path | None:
    name = slicer.dicomDatabase.fileForInstance(uid) if has_database() else ""
    return Path(name) if name else None


def files_of_series(uid: str) -> tuple[Path, ...]:
    if not has_database():
        return ()
    return tuple(Path(name) for name in slicer.dicomDatabase.filesForSeries(uid))


def instance_value(uid: str, keyword: str) -> str:
    """An attribute of an instance, or empty text."""
    if not has_database():
        return ""
    return str(slicer.dicomDatabase.instanceValue(uid, _address(keyword)))


def add_to_database(paths: Iterable[str | os.PathLike[str]], copy: bool = True) -> bool:
    """Adds DICOM files, which the DICOM module can then send. Returns False if there is no database.

    Without `copy` the database only links to them, and loses them if they are moved.
    """
    if not has_database():
        return False
    indexer = ctk.ctkDICOMIndexer()
    indexer.addListOfFiles(slicer.dicomDatabase, [str(Path(path).resolve()) for path in paths], copy)
    indexer.waitForImportFinished()
    return True


def series_of_study(uid: str, modality: str) -> list[str]:
    """The UIDs of a study's series of one modality."""
    series = slicer.dicomDatabase.seriesForStudy(uid) if has_database() else ()
    return [each for each in series if slicer.dicomDatabase.fieldForSeries("Modality", each) == modality]


def series_value(uid: str, keyword: str) -> str:
    """An attribute of one of a series' instances, or empty text."""
    instances = slicer.dicomDatabase.instancesForSeries(uid, 1) if has_database() else ()
    return instance_value(instances[0], keyword) if instances else ""


def reports_of_study(uid: str) -> Iterator[Path]:
    """The files of a study's structured reports."""
    for series in series_of_study(uid, "SR"):
        yield from files_of_series(series)


def database_state() -> object:
    """Changes when the database gains or loses anything, or another is opened."""
    if not has_database():
        return None
    file = Path(slicer.dicomDatabase.databaseFilename)
    return file, file.stat().st_mtime_ns if file.is_file() else 0, slicer.dicomDatabase.seriesCount()


def studies_under_id(patient_id: str) -> Generator[None, None, list[str]]:
    """Returns the UIDs of the studies that are filed under a patient ID, whatever the name.

    CTK can be asked only for one patient at a time, so this yields after each one that it has not met before.
    """
    if not has_database():
        return []
    database = slicer.dicomDatabase
    rows, known = database.patients(), _patient_ids.setdefault(database.databaseFilename, {})
    # A row's number is never given out again, unless the whole database is made anew.
    newest = next(reversed(known), None)
    if newest and known[newest] != _patient_id(newest):
        known.clear()
    for row in rows:
        if row not in known:
            known[row] = _patient_id(row)
            yield
    return [study for row in rows if known.get(row) == patient_id for study in database.studiesForPatient(row)]


def _patient_id(row: str) -> str:
    return str(slicer.dicomDatabase.fieldForPatient("PatientID", row)).strip()


def _address(keyword: str) -> str:
    tag = Tag(keyword)
    return f"{tag.group:04X},{tag.element:04X}"
