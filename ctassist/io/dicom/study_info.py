"""The patient and the date of a scan's study."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ctassist.io.dicom.headers import headers_of, quietly
from ctassist.io.dicom.image import read_images
from ctassist.io.dicom.patient import Patient
from ctassist.scan import Scan


@dataclass(frozen=True)
class StudyInfo:
    """What a report says about its scan. Each field is empty if unknown."""

    patient_id: str = ""
    accession_number: str = ""
    study_date: str = ""
    """As 2026-01-31."""
    series_number: str = ""
    kernel: str = ""
    patient: Patient = field(default_factory=Patient, repr=False)

    @classmethod
    def of(cls, scan: Scan) -> "StudyInfo":
        """Reads it from a scan's first DICOM image."""
        if scan.dicom is None:
            return cls()
        (header,) = headers_of(scan.dicom.files[:1], scan.dicom.frames[:1])
        with quietly():
            return cls.read(header.get)

    @classmethod
    def read(cls, value: Callable[[str], object]) -> "StudyInfo":
        """Reads it through `value`, which looks up a DICOM keyword."""

        def text(keyword: str) -> str:
            found = value(keyword)
            return "" if found is None else str(found).strip()

        patient = Patient.read(text)
        day = patient.seen_on.isoformat() if patient.seen_on else ""
        return cls(
            text("PatientID"), text("AccessionNumber"), day, text("SeriesNumber"), text("ConvolutionKernel"), patient
        )


def image_number(scan: Scan, point_mm: np.ndarray) -> str:
    """Returns the Instance Number or frame number of the source image nearest to a point. Empty if it has none."""
    if scan.dicom is None:
        return ""
    heights = scan.grid.to_index(scan.dicom.positions_mm)[:, 0]
    k = int(np.abs(heights - scan.grid.to_index(point_mm)[0]).argmin())
    number = scan.dicom.frames[k] or read_images(scan.dicom.files[k])[0].instance_number
    return "" if number is None else str(number)
