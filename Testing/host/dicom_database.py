"""Stand-ins for CTK's Libs/DICOM/Core/ctkDICOMDatabase.h and ctkDICOMIndexer.h."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

import pydicom

indexed_files = {}
"""What the database holds, by SOP Instance UID."""
_patient_rows = {}
"""CTK gives each pair of an ID and a name a number, for good."""
_copies = tempfile.TemporaryDirectory()
FIELDS = ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID", "Modality")
FIELDS += ("StudyDate", "SeriesNumber", "SeriesDescription")


@cache
def _fields(_uid, file):
    """What CTK keeps in its tables, also after the file has gone."""
    header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=FIELDS) if Path(file).is_file() else {}
    fields = {keyword: str(header.get(keyword) or "") for keyword in FIELDS}
    patient = fields["PatientID"], fields["PatientName"]
    fields["PatientsName"] = fields.pop("PatientName")
    return fields | {"UID": _patient_rows.setdefault(patient, str(len(_patient_rows) + 1))}


class Database:
    """A closed one logs an SQL error for each question. Here that fails the test."""

    __slots__ = ("isOpen",)
    databaseFilename = ":memory:"

    def __init__(self):
        self.isOpen = True

    def fileForInstance(self, uid):
        assert self.isOpen
        return indexed_files.get(uid, "")

    def instanceValue(self, uid, tag):
        return self.fileValue(self.fileForInstance(uid), tag)

    def fileValue(self, file, tag):
        assert self.isOpen
        header = pydicom.dcmread(file, stop_before_pixels=True) if file else {}
        element = header.get(int(tag.replace(",", ""), 16))
        if element is None or element.is_empty:
            return ""
        return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)

    def patients(self):
        return self._select("UID")

    def fieldForPatient(self, field, row):
        return "".join(self._select(field, UID=row)[:1])

    def studiesForPatient(self, row):
        return self._select("StudyInstanceUID", UID=row)

    def fieldForStudy(self, field, uid):
        return "".join(self._select(field, StudyInstanceUID=uid)[:1])

    def seriesForStudy(self, uid):
        return self._select("SeriesInstanceUID", StudyInstanceUID=uid)

    def seriesCount(self):
        return len(self._select("SeriesInstanceUID"))

    def fieldForSeries(self, field, uid):
        return "".join(self._select(field, SeriesInstanceUID=uid)[:1])

    def instancesForSeries(self, uid, hits=-1):
        assert self.isOpen
        found = tuple(key for key, file in indexed_files.items() if _fields(key, file)["SeriesInstanceUID"] == uid)
        return found[:hits] if hits > 0 else found

    def filesForSeries(self, uid):
        return tuple(map(indexed_files.get, self.instancesForSeries(uid)))

    def _select(self, field, **where):
        assert self.isOpen
        rows = (_fields(*each) for each in indexed_files.items())
        return tuple(dict.fromkeys(row[field] for row in rows if where.items() <= row.items()))


class Indexer:
    __slots__ = ()

    def addListOfFiles(self, database, files, copy=False):
        assert database.isOpen and all(isinstance(file, str) for file in files)
        for file in files:
            uid = pydicom.dcmread(file, stop_before_pixels=True).SOPInstanceUID
            indexed_files[uid] = shutil.copy(file, tempfile.mkdtemp(dir=_copies.name)) if copy else file

    def waitForImportFinished(self):
        pass
