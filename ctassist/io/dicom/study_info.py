"""Whose scan it is, and of when. It holds no patient name."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from ctassist.io.dicom.headers import headers_of, instance_number
from ctassist.scan.scan import Scan


@dataclass(frozen=True)
class StudyInfo:
    """Each is empty if unknown."""

    patient_id: str = ""
    accession_number: str = ""
    study_date: str = ""
    """As 2026-01-31."""
    series_number: str = ""
    kernel: str = ""

    @classmethod
    def of(cls, scan: Scan) -> "StudyInfo":
        if scan.dicom is None:
            return cls()
        (header,) = headers_of(scan.dicom.files[:1], scan.dicom.frames[:1])
        return cls.read(header.get)

    @classmethod
    def read(cls, value: Callable[[str], object]) -> "StudyInfo":
        """`value` looks up a DICOM keyword."""
        keywords = ("PatientID", "AccessionNumber", "StudyDate", "SeriesNumber", "ConvolutionKernel")
        patient, accession, day, series, kernel = ("" if (v := value(k)) is None else str(v).strip() for k in keywords)
        try:
            day = date.fromisoformat(day.replace(".", "")).isoformat()
        except ValueError:
            day = ""
        return cls(patient, accession, day, series, kernel)


def image_number(scan: Scan, point_mm: np.ndarray) -> str:
    """Of the source image nearest to a point: its Instance Number, or its frame."""
    if scan.dicom is None:
        return ""
    k = int(np.abs(scan.grid.to_index(scan.dicom.positions_mm)[:, 0] - scan.grid.to_index(point_mm)[0]).argmin())
    frame = scan.dicom.frames[k]
    number = frame or instance_number(headers_of([scan.dicom.files[k]], [frame])[0])
    return "" if number is None else str(number)
