"""An upscaled CT as a DERIVED DICOM series, in its source's study and frame of reference."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

import ctassist
from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import headers_of, quietly
from ctassist.io.dicom.identity import item, valid_copy, valid_values
from ctassist.io.dicom.objects import coded, decimals
from ctassist.io.dicom.source import SourceSeries
from ctassist.scan.grid import ras_to_lps
from ctassist.superres.running.extremes import PADDING_HU
from ctassist.superres.task import NOTICE, Task

IF_PRESENT = (
    *("ContrastBolusAgent", "ConvolutionKernel", "GantryDetectorTilt", "BodyPartExamined"),
    *("AcquisitionDate", "AcquisitionTime", "WindowCenter", "WindowWidth", "BurnedInAnnotation"),
)
EVEN_IF_EMPTY = ("KVP", "AcquisitionNumber", "PatientPosition")
UNPAIRED_PARTS = (
    *("HEAD", "BRAIN", "SKULL", "HEADNECK", "NECK", "CHEST", "HEART", "ABDOMEN", "LIVER", "PELVIS", "WHOLEBODY"),
    *("NECKCHEST", "CHESTABDOMEN", "CHESTABDPELVIS", "ABDOMENPELVIS", "SPINE", "CSPINE", "TSPINE", "LSPINE"),
)
MULTI_ENERGY = (
    "MultienergyCTAcquisitionSequence",
    "MultienergyCTProcessingSequence",
    "MultienergyCTCharacteristicsSequence",
)
SERIES_NUMBER_OFFSET = 9000
SPATIAL_RESAMPLING = Code("113085", "DCM", "Spatial resampling")
HOUNSFIELD_UNIT = Code("[hnsf'U]", "UCUM", "Hounsfield unit")


class DerivedSeries:
    """Writes a task's output into a folder, a file for each slice. `weights` is their name."""

    def __init__(self, folder: Path, task: Task, weights: str) -> None:
        self._folder, self._task, self._written, self._index = folder, task, 0, 0
        self._source = SourceSeries.of(task.source)
        self._series = _series_attributes(self._source, task, weights)
        # A multi-frame header takes long to read, and is needed for every slice.
        self._headers_in = lru_cache(len(task.steps.context(0, 1)))(self._read_headers)

    def write(self, slices: np.ndarray) -> None:
        """Writes the slices that the next source slice became."""
        source, index = self._task.source, self._index
        self._index += 1
        seen = self._task.steps.context(index, source.shape[0])
        headers = {k: self._headers_in(source.files[k])[source.frames[k]] for k in seen}
        references = [self._reference(k) for k in seen if self._source.has_uid(k)]
        for hu in slices:
            data = _image_attributes(headers[index], list(headers.values()))
            data.update(self._series)
            if references:
                data.SourceImageSequence = references
            data.ImagePositionPatient = decimals(ras_to_lps(self._task.layout.positions_mm[self._written]))
            self._written += 1
            data.InstanceNumber = self._written
            data.set_pixel_data(hu, "MONOCHROME2", 16, generate_instance_uid=False)
            objects.save(data, self._folder / f"{self._written:05}.dcm")

    def _reference(self, index: int) -> Dataset:
        reference = self._source.reference(index)
        reference.PurposeOfReferenceCodeSequence = [coded(objects.SOURCE_IMAGE)]
        return reference

    def _read_headers(self, file: Path) -> dict[int, Dataset]:
        """Reads the header of each of a file's frames that the task uses."""
        source = self._task.source
        frames = [frame for other, frame in zip(source.files, source.frames, strict=True) if other == file]
        return dict(zip(frames, headers_of([file] * len(frames), frames), strict=True))


def _series_attributes(source: SourceSeries, task: Task, weights: str) -> Dataset:
    """Makes what all the images share."""
    layout, steps = task.layout, task.steps
    date, time = objects.date_and_time()
    ratios = {"between": steps.ratios[0], "within": max(steps.ratios[1:])}
    how = ", ".join(f"x{ratio:.3g} {where} slices" for where, ratio in ratios.items() if ratio > 1)
    pixel_mm = np.linalg.norm(layout.pixel_steps_mm, axis=1)
    directions = ras_to_lps(layout.pixel_steps_mm / pixel_mm[:, None])
    equipment = objects.equipment()
    equipment.PurposeOfReferenceCodeSequence = [coded(objects.PROCESSING_EQUIPMENT)]
    series = item(
        Modality="CT",
        SeriesInstanceUID=objects.new_uid(),
        SeriesDescription=f"AI-upscaled {task.request.tag}, not for measurement or dose calculation",
        # Viewers print this on the image.
        ImageComments=NOTICE,
        DerivationDescription=f"{task.upscaling}. {how}, CTAssist {ctassist.__version__}, {weights!a}. {NOTICE}",
        DerivationCodeSequence=[coded(SPATIAL_RESAMPLING)],
        ContributingEquipmentSequence=[equipment],
        SeriesDate=date,
        SeriesTime=time,
        ContentDate=date,
        ContentTime=time,
        ImageOrientationPatient=decimals(directions[::-1].ravel(), 8),
        PixelSpacing=decimals(pixel_mm, 9),
        SliceThickness=decimals([layout.thickness_mm]),
        RescaleSlope="1",
        RescaleIntercept="0",
        RescaleType="HU",
    )
    series.update(objects.new_object(source.identity, uid.CTImageStorage))
    series.update(source.frame_of_reference)
    # Some readers take a single slice's spacing from this, and assume 1 mm without it.
    if layout.is_even:
        series.SpacingBetweenSlices = decimals(layout.grid.spacing_mm[:1])
    return series


def _image_attributes(own: Dataset, sources: list[Dataset]) -> Dataset:
    """Makes what an image takes from its own source slice, and from all those that the network saw."""
    data = valid_copy(own, EVEN_IF_EMPTY, IF_PRESENT)
    data.ImageType = ["DERIVED", "SECONDARY", "AXIAL"]
    number = int(str(valid_values(own, ["SeriesNumber"]).get("SeriesNumber", 0)))
    data.SeriesNumber = number + SERIES_NUMBER_OFFSET
    _add_laterality(data, own)
    _add_padding(data, own)
    _add_multi_energy(data, own)
    data.update(objects.lossy_compression(sources))
    return data


def _add_laterality(data: Dataset, own: Dataset) -> None:
    """Laterality must be absent for an unpaired body part. For any other it is there, and empty if unknown."""
    if data.get("BodyPartExamined") in UNPAIRED_PARTS:
        return
    stated = valid_values(own, ["Laterality", "ImageLaterality"])
    if "Laterality" in stated:
        data.Laterality = stated["Laterality"]
    elif stated.get("ImageLaterality") in ("L", "R", "U", "B"):
        data.ImageLaterality = stated["ImageLaterality"]
    elif data.get("BodyPartExamined") == "LUNG":  # An axial CT of one lung also shows the other.
        data.ImageLaterality = "B"
    else:
        data.Laterality = None


def _add_padding(data: Dataset, own: Dataset) -> None:
    """Names the padding in HU, which the output stores. Only padding far below air keeps its value."""
    stated = valid_values(own, ["RescaleSlope", "RescaleIntercept", "PixelPaddingValue", "PixelPaddingRangeLimit"])
    slope, intercept = float(str(stated.pop("RescaleSlope", 1))), float(str(stated.pop("RescaleIntercept", 0)))
    padding_hu = {keyword: round(int(str(value)) * slope + intercept) for keyword, value in stated.items()}
    if "PixelPaddingValue" in padding_hu and all(-(2**15) <= hu <= PADDING_HU for hu in padding_hu.values()):
        for keyword, hu in padding_hu.items():
            data.add_new(keyword, "SS", hu)


def _add_multi_energy(data: Dataset, own: Dataset) -> None:
    """Keeps it known that the HU are of a multi-energy image, such as a virtual monoenergetic one."""
    with quietly():
        if own.get("MultienergyCTAcquisition") != "YES" or MULTI_ENERGY[0] not in own:
            return
        data.ImageType = [*data.ImageType, *own.get("ImageType", [])[3:4]]
    data.update(item(MultienergyCTAcquisition="YES", KVP=None, **valid_values(own, MULTI_ENERGY)))
    mapping = item(
        LUTLabel="HU",
        LUTExplanation=HOUNSFIELD_UNIT.meaning,
        MeasurementUnitsCodeSequence=[coded(HOUNSFIELD_UNIT)],
        RealWorldValueIntercept=0.0,
        RealWorldValueSlope=1.0,
    )
    mapping.add_new("RealWorldValueFirstValueMapped", "SS", -(2**15))
    mapping.add_new("RealWorldValueLastValueMapped", "SS", 2**15 - 1)
    data.RealWorldValueMappingSequence = [mapping]
    data.remove_private_tags()
