"""RT Structure Sets, on the original CT's own slices."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.uid import RTStructureSetStorage

from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import headers_of
from ctassist.io.dicom.objects import item
from ctassist.io.dicom.polygons import trace
from ctassist.scan.grid import LPS_RAS, Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import DicomSource
from ctassist.scan.segment import Segment
from ctassist.scan.slices import Slices

Outlines = list[tuple[int, np.ndarray]]
"""Polygons in RAS mm, each with the index of its source slice."""

MAX_NAME = 16
STUDY_SOP_CLASS = "1.2.840.10008.3.1.2.3.1"
ROI_SEQUENCES = ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence")


def outlines_on_slices(mask: Mask, slices: Slices) -> Outlines:
    """For a mask whose voxels are the source's own pixels."""
    return [
        (k, slices.positions_mm[k] + (polygon + mask.start[1:]) @ slices.pixel_steps_mm)
        for k, section in enumerate(mask.voxels, start=mask.start[0])
        for polygon in trace(section)
    ]


def outlines_on_grid(mask: Mask, grid: Grid, source: DicomSource) -> Outlines:
    """For a mask on the scan's grid, whose slices are parallel to the source's but may lie between them.

    A source slice takes in every section that is nearest to it, so that no part of the mask is lost.
    """
    heights = grid.to_index(source.positions_mm)[:, 0]
    apart = np.abs(heights[:, None] - np.arange(mask.box[0].start, mask.box[0].stop))
    belongs = (apart < 0.5) | (apart == apart.min(0))
    return [
        (k, grid.to_ras(np.insert(polygon + mask.start[1:], 0, heights[k], axis=1)))
        for k in np.flatnonzero(belongs.any(1)).tolist()
        for polygon in trace(mask.voxels[belongs[k]].any(0))
    ]


def write_rtstruct(
    path: Path, ct: DicomSource | Slices, rois: Sequence[tuple[Segment, Outlines]], add_to: Path | None = None
) -> list[str]:
    """Returns the names that the structures got."""
    if path.exists() and any(path.samefile(file) for file in (*ct.files, add_to) if file and file.exists()):
        raise InputError("overwrites_input", path=str(path))
    images = headers_of(ct.files, ct.frames)
    data = _new_set(images) if add_to is None else _copy_of(add_to, images[0])
    data.SeriesInstanceUID, data.ApprovalStatus = objects.new_uid(), "UNAPPROVED"
    data.StructureSetDate, data.StructureSetTime = data.SeriesDate, data.SeriesTime = objects.date_and_time()
    names = [_add_roi(data, segment, outlines, images) for segment, outlines in rois]
    with replacing(path) as partial:
        objects.save(data, partial)
    return names


def unique_name(name: str, taken: Sequence[str]) -> str:
    """Adds a TG-263 custom suffix, shortening the root and never the side if need be."""
    suffixed = (f"{name}^{number}" for number in itertools.count(1))
    fitting = (text[:3] + text[3 + max(len(text) - MAX_NAME, 0) :] for text in suffixed)
    used = {other.strip().casefold() for other in taken}
    return next(text for text in itertools.chain([name], fitting) if text.casefold() not in used)


def _new_set(images: list[Dataset]) -> Dataset:
    data = objects.new_object(images[0], RTStructureSetStorage)
    series = item(
        SeriesInstanceUID=objects.required(images[0], "SeriesInstanceUID"),
        ContourImageSequence=[objects.reference(image) for image in images],
    )
    study = item(
        ReferencedSOPClassUID=STUDY_SOP_CLASS,
        ReferencedSOPInstanceUID=data.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    data.update(
        item(
            Modality="RTSTRUCT",
            SeriesNumber=1,
            InstanceNumber=1,
            OperatorsName=None,
            SeriesDescription="CTAssist optic pathway: automatic, unapproved",
            StructureSetLabel="CTAssist",
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=data.FrameOfReferenceUID, RTReferencedStudySequence=[study])
            ],
            **{keyword: [] for keyword in ROI_SEQUENCES},
        )
    )
    return data


def _copy_of(path: Path, image: Dataset) -> Dataset:
    if not path.exists():
        raise InputError("not_found", path=str(path))
    try:
        # Planning systems often write structure sets without the file preamble.
        data = pydicom.dcmread(path, force=True)
        counts = [len(data.get(keyword) or ()) for keyword in ROI_SEQUENCES]
        data.remove_private_tags()
    except (InvalidDicomError, EOFError, OSError, ValueError, NotImplementedError) as error:
        raise InputError("not_rtstruct", path=str(path)) from error
    # The observations come last, so a truncated file lacks some.
    if data.get("SOPClassUID") != RTStructureSetStorage or counts[2] < counts[0]:
        raise InputError("not_rtstruct", path=str(path))
    frames = data.get("ReferencedFrameOfReferenceSequence") or []
    series_uids = {
        series.get("SeriesInstanceUID")
        for frame in frames
        for study in frame.get("RTReferencedStudySequence") or ()
        for series in study.get("RTReferencedSeriesSequence") or ()
    }
    same_frame = any(f.get("FrameOfReferenceUID") == objects.required(image, "FrameOfReferenceUID") for f in frames)
    if not same_frame or (series_uids and image.get("SeriesInstanceUID") not in series_uids):
        raise InputError("other_ct", path=str(path))
    for keyword in ("ReviewDate", "ReviewTime", "ReviewerName", "DigitalSignaturesSequence", "MACParametersSequence"):
        data.pop(keyword, None)
    for keyword in ROI_SEQUENCES:
        data.setdefault(keyword, [])
    data.PredecessorStructureSetSequence = [objects.reference(data)]
    data.StructureSetLabel = f"{data.get('StructureSetLabel') or ''}"[: MAX_NAME - 3] + "+AI"
    # A copy that remembers its file's encoding cannot be written in another.
    return Dataset({element.tag: element for element in data})


def _add_roi(data: Dataset, segment: Segment, outlines: Outlines, images: list[Dataset]) -> str:
    name = unique_name(segment.name, [roi.get("ROIName") or "" for roi in data.StructureSetROISequence])
    numbers = ("ROINumber", "ReferencedROINumber", "ObservationNumber")
    number = 1 + max(
        (int(entry.get(key) or 0) for sequence in ROI_SEQUENCES for entry in data[sequence].value for key in numbers),
        default=0,
    )
    data.StructureSetROISequence.append(
        item(
            ROINumber=number,
            ROIName=name,
            ReferencedFrameOfReferenceUID=images[0].FrameOfReferenceUID,
            ROIGenerationAlgorithm=segment.algorithm,
            ROIGenerationDescription="CTAssist, research software",
            ROIDescription=segment.margin,
        )
    )
    contours = [
        item(
            ContourImageSequence=[objects.reference(images[k])],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(polygon),
            ContourData=objects.decimals((polygon * LPS_RAS).ravel(), 4),
        )
        for k, polygon in outlines
    ]
    colour = [round(255 * part) for part in segment.colour]
    data.ROIContourSequence.append(item(ReferencedROINumber=number, ROIDisplayColor=colour, ContourSequence=contours))
    observation = item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIInterpretedType="AVOIDANCE" if segment.margin else "ORGAN",
        ROIInterpreter=None,
    )
    if not segment.margin:
        _, category, kind, modifier, *_ = (text.split("^") for text in segment.terminology.split("~"))
        observation.SegmentedPropertyCategoryCodeSequence = [objects.code(*category)]
        observation.RTROIIdentificationCodeSequence = [coded := objects.code(*kind)]
        if any(modifier):
            coded.SegmentedPropertyTypeModifierCodeSequence = [objects.code(*modifier)]
    data.RTROIObservationsSequence.append(observation)
    return name
