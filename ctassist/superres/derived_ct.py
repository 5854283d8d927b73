"""An upscaled CT as a DERIVED DICOM series, in its source's study and frame of reference."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

import ctassist
from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import image_headers
from ctassist.io.dicom.objects import code, decimals, item
from ctassist.scan.grid import LPS_RAS
from ctassist.superres.task import NOTICE, Task

IF_PRESENT = (
    *("ContrastBolusAgent", "ConvolutionKernel", "GantryDetectorTilt"),
    *("AcquisitionDate", "AcquisitionTime", "WindowCenter", "WindowWidth", "BurnedInAnnotation"),
)
UNPAIRED_PARTS = ("HEAD", "BRAIN", "HEADNECK", "NECK", "CHEST", "ABDOMEN", "PELVIS", "CHESTABDOMEN", "WHOLEBODY")
LOSSY_DETAILS = ("LossyImageCompressionRatio", "LossyImageCompressionMethod")
SERIES_NUMBER_OFFSET = 9000


class DerivedSeries:
    def __init__(self, folder: Path, task: Task, weights: str) -> None:
        self._folder, self._task, self._written = folder, task, 0
        # A multi-frame header takes long to read, and is needed for every slice.
        self._images = lru_cache(len(task.mode.context(0, 1)))(partial(image_headers, brief=False))
        layout, mode = task.layout, task.mode
        date, time = objects.date_and_time()
        how = f"x{mode.scale} {'between' if mode.through_plane else 'within'} slices"
        pixel_mm = np.linalg.norm(layout.pixel_steps_mm, axis=1)
        self._shared = item(
            Modality="CT",
            ImageType=["DERIVED", "SECONDARY", "AXIAL"],
            SeriesInstanceUID=objects.new_uid(),
            SeriesDescription=f"AI-upscaled {mode.job[-2:]}, not for measurement or dose calculation",
            DerivationDescription=f"{task.upscaling}. {how}, CTAssist {ctassist.__version__}, {weights!a}. {NOTICE}",
            DerivationCodeSequence=[code("DCM", "113085", "Spatial resampling")],
            ContributingEquipmentSequence=[
                item(
                    PurposeOfReferenceCodeSequence=[code("DCM", "109102", "Processing Equipment")],
                    Manufacturer="CTAssist",
                    SoftwareVersions=ctassist.__version__,
                )
            ],
            SeriesDate=date,
            SeriesTime=time,
            ContentDate=date,
            ContentTime=time,
            ImageOrientationPatient=decimals(((layout.pixel_steps_mm / pixel_mm[:, None])[::-1] * LPS_RAS).ravel(), 8),
            PixelSpacing=decimals(pixel_mm, 9),
            SliceThickness=decimals([layout.thickness_mm]),
            RescaleSlope="1",
            RescaleIntercept="0",
            RescaleType="HU",
        )
        # Some readers take a single slice's spacing from this, and assume 1 mm without it.
        if layout.is_even:
            self._shared.SpacingBetweenSlices = decimals(layout.grid.spacing_mm[:1])

    def write(self, slices: np.ndarray) -> None:
        """Takes the slices that one source slice became."""
        source, mode = self._task.source, self._task.mode
        index = self._written // mode.factors[0]
        headers = {k: self._header(k) for k in mode.context(index, source.shape[0])}
        for hu in slices:
            data = _from_sources(headers[index], list(headers.values()))
            data.update(self._shared)
            data.ImagePositionPatient = decimals(self._task.layout.positions_mm[self._written] * LPS_RAS)
            self._written += 1
            data.InstanceNumber = self._written
            data.set_pixel_data(hu, "MONOCHROME2", 16, generate_instance_uid=False)
            objects.save(data, self._folder / f"{self._written:05}.dcm")

    def _header(self, index: int) -> Dataset:
        source = self._task.source
        return self._images(source.files[index])[max(source.frames[index] - 1, 0)]


def _from_sources(own: Dataset, sources: list[Dataset]) -> Dataset:
    data = objects.new_object(own, uid.CTImageStorage)
    data.update(item(**objects.copy_present(own, IF_PRESENT)))
    data.update(item(**{keyword: own.get(keyword) for keyword in ("KVP", "AcquisitionNumber", "PatientPosition")}))
    data.SeriesNumber = (int(own.get("SeriesNumber") or 0) + SERIES_NUMBER_OFFSET) % 2**31
    # Laterality must be absent for an unpaired body part, and present for any other or an unnamed one.
    if own.get("BodyPartExamined") in UNPAIRED_PARTS:
        data.BodyPartExamined = own.BodyPartExamined
    else:
        data.Laterality = own.get("Laterality")
    data.SourceImageSequence = [objects.reference(source) for source in sources]
    for reference in data.SourceImageSequence:
        reference.PurposeOfReferenceCodeSequence = [
            code("DCM", "121322", "Source image for image processing operation")
        ]
    if any(objects.is_lossy(source) for source in sources):
        data.update(item(LossyImageCompression="01", **objects.copy_present(own, LOSSY_DETAILS)))
    return data
