"""What archives and other programs do to our DICOM objects."""

import shutil

import highdicom
import numpy as np
import pydicom
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian, generate_uid

from ctassist import read_scan
from ctassist.io.dicom.content import descendants
from ctassist.nodule.export.dicom import write_dicom
from ctassist.nodule.export.report_record import report_record
from ctassist.nodule.export.style import NODULE, segment_of
from support.dicom import write_series
from support.rounds import study_date

SYNTAXES = (ImplicitVRLittleEndian, ExplicitVRLittleEndian, DeflatedExplicitVRLittleEndian)


def as_dicom(folder, scan, day=0, slices=None, **attributes):
    details = {"PatientID": "P1", "StudyDate": study_date(day), "StudyInstanceUID": f"1.2.3.{day + 10}"}
    return read_scan(write_series(folder, scan, slices, **details | attributes))


def archive(worksheet, folder, syntax=ImplicitVRLittleEndian):
    """Exports a worksheet, and gives back its SEG, if any, and its report as an archive would."""
    assessment, out = worksheet.assessment(), folder.with_name(f"{folder.name}-export")
    segments = {finding.key: segment_of(assessment, finding) for finding in assessment.entries}
    write_dicom(out, assessment, worksheet.scan, segments, report_record(worksheet))
    folder.mkdir(exist_ok=True)
    paths = [stored(path, folder, syntax) for path in sorted(out.glob("s*.dcm"))]
    shutil.rmtree(out)
    return paths


def stored(path, folder, syntax=ImplicitVRLittleEndian):
    data = pydicom.dcmread(path)
    data.remove_private_tags()
    data.PatientName, data.PatientID, data.AccessionNumber = "COERCED^NAME", "MRN-7", "A-1"
    data.add_new(0x00090010, "LO", "AN ARCHIVE")
    data.file_meta.TransferSyntaxUID, data.file_meta.SourceApplicationEntityTitle = syntax, "PACS"
    data.save_as(folder / data.SOPInstanceUID[-12:], enforce_file_format=True)
    return folder / data.SOPInstanceUID[-12:]


def edit(path, change):
    data = pydicom.dcmread(path)
    change(data)
    data.save_as(path)


def item_of(data, code):
    return next(descendants(data, code))


def other_programs_seg(path, ct, labels, kind="BINARY"):
    """Has highdicom write a label map's segments. A fractional one is 0.7 within them and 0.3 elsewhere."""
    images = [pydicom.dcmread(file) for file in ct.dicom.files]
    for image in images:
        image.update(dict.fromkeys(("PatientBirthDate", "PatientSex", "StudyTime", "StudyID", "AccessionNumber"), ""))
    numbers = range(1, labels.max() + 1)
    segments = [highdicom.seg.SegmentDescription(k, f"Lesion {k}", NODULE, NODULE, "MANUAL") for k in numbers]
    pixels = labels if kind == "BINARY" else np.stack([np.where(labels == k, 0.7, 0.3) for k in numbers], -1)
    uids = generate_uid(), 9, generate_uid(), 1
    path.parent.mkdir(exist_ok=True)
    data = highdicom.seg.Segmentation(images, pixels, kind, segments, *uids, "X", "Y", "1", "0", content_label="X")
    data.SeriesDescription = "Theirs"
    data.save_as(path)
    return path


def skip_pictures(monkeypatch):
    """Drawing is most of what an export costs."""
    monkeypatch.setattr(
        "ctassist.nodule.export.dicom.key_images", lambda assessment: [(np.zeros((8, 8, 3), np.uint8), "")]
    )
    monkeypatch.setattr("ctassist.nodule.export.folder.write_overlay", lambda *arguments: None)
    monkeypatch.setattr("ctassist.nodule.export.folder.write_report", lambda *arguments: None)
    monkeypatch.setattr("ctassist.nodule.review.locating.unlocated", lambda worksheet: [])
