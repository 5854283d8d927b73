"""Pictures as a series of DICOM Secondary Capture images, which any PACS viewer shows. highdicom writes them."""

from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np

from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import quietly
from ctassist.io.dicom.identity import cut, item
from ctassist.io.dicom.objects import NewSeries
from ctassist.io.dicom.source import SourceSeries

MAX_LONG_TEXT = 10240


def write_captures(
    paths: Sequence[Path],
    source: SourceSeries,
    pages: Sequence[tuple[np.ndarray, str]],
    series: NewSeries,
    body_part: str,
) -> None:
    """Writes RGB pictures, each with what it says, for readers that search.

    All are padded to one size, since Slicer loads a series as one volume.
    """
    size = np.max([rgb.shape for rgb, _ in pages], axis=0)
    for number, (path, (rgb, text)) in enumerate(zip(paths, pages, strict=True), start=1):
        with quietly():
            data = highdicom.sc.SCImage(
                np.pad(rgb, [(0, missing) for missing in size - rgb.shape]),
                "RGB",
                8,
                "PATIENT",
                source.identity.StudyInstanceUID,
                patient_orientation=("L", "P"),
                **series.arguments(number),
            )
        data.update(
            item(
                # highdicom asks for one, but a page has none.
                PatientOrientation=None,
                ConversionType="WSD",
                BodyPartExamined=body_part,
                # What users typed is drawn in, and may name the patient.
                BurnedInAnnotation="YES",
                ImageComments=cut(text, MAX_LONG_TEXT),
            )
        )
        objects.export(data, source.identity, series, path)
