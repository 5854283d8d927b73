import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage, ImplicitVRLittleEndian, generate_uid

from ctassist.scan.grid import LPS_RAS


def write_series(folder, scan, slices=None, **attributes):
    """One file a slice, under names that do not sort by position. The scan's grid may be sheared."""
    folder.mkdir(parents=True, exist_ok=True)
    series_uid, grid = generate_uid(), scan.grid
    for k in range(len(scan.hu)) if slices is None else slices:
        data = Dataset()
        data.SpecificCharacterSet, data.PatientName = "ISO_IR 192", "Müller^Zoë"
        data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID = CTImageStorage, generate_uid(), series_uid
        data.Modality, data.SeriesNumber, data.RescaleSlope, data.RescaleIntercept = "CT", 1, 1, -1024
        data.ImagePositionPatient = (grid.to_ras(np.array([k, 0, 0])) * LPS_RAS).round(4).tolist()
        data.ImageOrientationPatient = (grid.directions[:0:-1] * LPS_RAS).ravel().round(7).tolist()
        data.PixelSpacing = grid.spacing_mm[1:].round(6).tolist()
        data.set_pixel_data((scan.hu[k] + 1024).astype(np.int16), "MONOCHROME2", 16)
        data.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        data.update(attributes)
        data.save_as(folder / data.SOPInstanceUID[-12:], enforce_file_format=True)
    return folder
