import copy

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.uid import (
    CTImageStorage,
    EnhancedCTImageStorage,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    generate_uid,
)

from ctassist.io.dicom.headers import GEOMETRY
from ctassist.io.dicom.objects import item
from ctassist.scan import Grid
from ctassist.scan.grid import ras_to_lps


def sheared(grid, centre_mm):
    """The grid of a tilted gantry."""
    shear = np.array([[1, 0, 0], [0, 1, 0], [0, 0.4, 1]])
    return Grid(grid.shape, centre_mm + (grid.origin_mm - centre_mm) @ shear, grid.steps_mm @ shear)


def contours(structure_set):
    """Each ROI's polygons by its name: points in LPS, and the image that they are tied to."""
    names = {roi.ROINumber: roi.ROIName for roi in structure_set.StructureSetROISequence}
    return {
        names[roi.ReferencedROINumber]: [
            (np.reshape(c.ContourData, (-1, 3)).astype(float), c.ContourImageSequence[0].ReferencedSOPInstanceUID)
            for c in roi.ContourSequence
        ]
        for roi in structure_set.ROIContourSequence
    }


def area_mm2(polygons):
    """Holes run the other way round, and so count against it."""
    return np.linalg.norm(sum(np.cross(points, np.roll(points, 1, 0)).sum(0) for points, _ in polygons)) / 2


def write_series(folder, scan, slices=None, **attributes):
    """Writes one file a slice, under names that do not sort by position. The scan's grid may be sheared."""
    return write_images(folder, ct_images(scan, slices, **attributes))


def write_images(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for data in images:
        data.save_as(folder / data.SOPInstanceUID[-12:], enforce_file_format=True)
    return folder


def ct_images(scan, slices=None, **attributes):
    series_uid, grid, images = generate_uid(), scan.grid, []
    for k in range(len(scan.hu)) if slices is None else slices:
        data = Dataset()
        data.SpecificCharacterSet, data.PatientName = "ISO_IR 192", "Müller^Zoë"
        data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID = CTImageStorage, generate_uid(), series_uid
        data.Modality, data.SeriesNumber, data.RescaleSlope, data.RescaleIntercept = "CT", 1, 1, -1024
        data.ImagePositionPatient = ras_to_lps(grid.to_ras(np.array([k, 0, 0]))).round(4).tolist()
        data.ImageOrientationPatient = ras_to_lps(grid.directions[:0:-1]).ravel().round(7).tolist()
        data.PixelSpacing = grid.spacing_mm[1:].round(6).tolist()
        data.set_pixel_data((scan.hu[k] + 1024).astype(np.int16), "MONOCHROME2", 16)
        data.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        data.StudyInstanceUID, data.FrameOfReferenceUID, data.PatientPosition = "1.2.3.4", "1.2.3.5", "HFS"
        data.SliceThickness = round(float(grid.spacing_mm[0]), 4)
        data.update(attributes)
        images.append(data)
    return images


def write_enhanced(path, scan, order, syntax=ExplicitVRLittleEndian, **attributes):
    """One Enhanced CT file, with its frames in `order` and a rescale of its own for each."""
    classic = ct_images(scan)
    data = copy.deepcopy(classic[0])
    data.SOPClassUID = data.file_meta.MediaStorageSOPClassUID = EnhancedCTImageStorage
    data.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL", "NONE"]
    data.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=data.ImageOrientationPatient)],
            PixelMeasuresSequence=[item(PixelSpacing=data.PixelSpacing, SliceThickness=data.SliceThickness)],
        )
    ]
    data.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=classic[k].ImagePositionPatient)],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1100 - k, RescaleType="HU")],
        )
        for k in order
    ]
    for keyword in (*GEOMETRY, "SliceThickness", "RescaleSlope", "RescaleIntercept"):
        del data[keyword]
    data.set_pixel_data(np.array([scan.hu[k] + 1100 + k for k in order], np.uint16), "MONOCHROME2", 16)
    data.update(attributes)
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    if syntax.is_compressed:
        data.compress(syntax)
    pydicom.dcmwrite(path, data, enforce_file_format=True, implicit_vr=False, little_endian=True)
    return path


def predecessors(report):
    """The series and instance UIDs of the reports that a report replaces."""
    return [
        (series.SeriesInstanceUID, instance.ReferencedSOPInstanceUID)
        for study in report.get("PredecessorDocumentsSequence", ())
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    ]


def uids_of(data):
    return data.SeriesInstanceUID, data.SOPInstanceUID


def objects_in(folder):
    """A nodule export's SEG, SR and first key image."""
    return [pydicom.dcmread(folder / name) for name in ("seg.dcm", "sr.dcm", "key-image-001.dcm")]
