"""Reads what may be sent from a results folder: an optic RTSTRUCT, or the objects of signed nodule results."""

import hashlib
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import pydicom

from ctassist.batch.jobs.catalogue import case_reader_of
from ctassist.batch.settings import JobName
from ctassist.errors import InputError
from ctassist.io.results_folder import ResultsFolder, ResultsState
from ctassist.nodule.export.dicom import DICOM_NAMES
from ctassist.optic.export.read_folder import RTSTRUCT

SENT = {JobName.NODULE: DICOM_NAMES, JobName.OPTIC: (RTSTRUCT,)}
"""The files that each job sends, in order."""


@dataclass(frozen=True)
class Parcel:
    objects: tuple[pydicom.Dataset, ...] = field(repr=False)
    state: ResultsState

    @property
    def key(self) -> str:
        """A hash that changes with any object's UID."""
        return hashlib.sha256(" ".join(data.SOPInstanceUID for data in self.objects).encode()).hexdigest()[:16]


def results_of(folder: Path, job: JobName) -> ResultsFolder:
    return case_reader_of(job).results(folder)


def read_parcel(folder: Path, job: JobName) -> Parcel:
    """Reads the objects, and checks that they are what CTAssist made of the masks as they are now.

    It takes no lock, which would make a reviewer's save fail. The record's hashes show if one came in between.
    """
    results = results_of(folder, job)
    record, state = results.record() or {}, results.state()
    if job is JobName.NODULE and state is not ResultsState.REVIEWED:
        raise InputError("unsigned_not_sent")
    contents = {path.name: path.read_bytes() for path in results.files(SENT[job])}
    if not contents:
        raise InputError("no_objects_to_send")
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    written = {name: key for name, key in record.get("export_digests", digests).items() if _is_sent(name, job)}
    if digests != written or not results.is_as_written() or record != (results.record() or {}):
        raise InputError("changed_not_sent")
    return Parcel(tuple(pydicom.dcmread(BytesIO(content)) for content in contents.values()), state)


def _is_sent(name: str, job: JobName) -> bool:
    return any(Path(name).match(pattern) for pattern in SENT[job])
