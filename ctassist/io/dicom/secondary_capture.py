"""Pictures as a series of DICOM Secondary Capture images, which any PACS viewer shows."""

from pathlib import Path

import numpy as np
from pydicom.uid import SecondaryCaptureImageStorage

from ctassist.io.dicom import objects
from ctassist.io.dicom.identity import cut, item
from ctassist.io.dicom.source import SourceSeries

SERIES_NUMBER = 302
MAX_LONG_TEXT = 10240


class CaptureSeries:
    """A new series in the study of `source`."""

    def __init__(self, source: SourceSeries, title: str, body_part: str) -> None:
        self._written = 0
        self._shared = objects.new_series(source.header, SecondaryCaptureImageStorage, "OT", SERIES_NUMBER, title)
        del self._shared.FrameOfReferenceUID, self._shared.PositionReferenceIndicator
        self._shared.update(
            item(
                ConversionType="WSD",
                ImageType=["DERIVED", "SECONDARY"],
                BodyPartExamined=body_part,
                PatientOrientation=None,
                # What users typed is drawn in, and may name the patient.
                BurnedInAnnotation="YES",
            )
        )

    def write(self, path: Path, rgb: np.ndarray, text: str) -> None:
        """Writes the next image. `text` is what the picture says, for readers that search."""
        self._written += 1
        data = item()
        data.update(self._shared)
        data.update(item(SOPInstanceUID=objects.new_uid(), InstanceNumber=self._written))
        data.ImageComments = cut(text, MAX_LONG_TEXT)
        data.set_pixel_data(rgb, "RGB", 8, generate_instance_uid=False)
        objects.export(data, path)
