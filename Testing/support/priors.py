"""One patient's CT and its prior, as DICOM. The prior is a year older and lies elsewhere, and its nodule is smaller."""

from dataclasses import replace
from functools import cache

import numpy as np

from support.dicom import write_series
from support.scans import lung, solid

SHIFT_MM = np.array([9.0, -6.0, 35.0])
"""From a place in the CT to that place in the prior."""
PATIENT = {"PatientID": "P-28", "PatientName": "Doe^Jane", "PatientBirthDate": "19600315", "PatientSex": "F"}
NOW = {"StudyDate": "20260720", "StudyInstanceUID": "1.2.28.2026", "BodyPartExamined": "CHEST"}
THEN = {"StudyDate": "20250720", "StudyInstanceUID": "1.2.28.2025", "BodyPartExamined": "CHEST"}


@cache
def current_scan():
    """It has a 10 mm nodule at CENTRE, and a 7 mm one at SECOND."""
    return lung(64).scan(solid(10), solid(7, 18, 0, 0))


@cache
def prior_scan():
    """The first was 8 mm, and the second as it is now."""
    return shifted(lung(64).scan(solid(8), solid(7, 18, 0, 0), seed=1))


def shifted(scan):
    return replace(scan, grid=replace(scan.grid, origin_mm=scan.grid.origin_mm + SHIFT_MM))


def write_pair(folder):
    """Returns the folders of the CT and of its prior."""
    now = write_series(folder / "now", current_scan(), **PATIENT, **NOW)
    return now, write_series(folder / "prior", prior_scan(), **PATIENT, **THEN)


def index(folder):
    """Puts a folder's files into the host's DICOM database, without loading them."""
    from CTAssistLib.database import add_to_database

    add_to_database([path for path in folder.rglob("*") if path.is_file()], copy=False)
    return folder
