"""RT Structure Sets, on the original CT's own slices."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import RTStructureSetStorage

from ctassist.errors import InputError
from ctassist.files import exporting, require_ours
from ctassist.io.dicom import objects
from ctassist.io.dicom.characters import Verbatim, keep_bytes, readable
from ctassist.io.dicom.headers import DAMAGE, quietly
from ctassist.io.dicom.identity import EVEN_IF_EMPTY, cut, item, one_line, valid_copy
from ctassist.io.dicom.objects import coded
from ctassist.io.dicom.polygons import trace
from ctassist.io.dicom.rtstruct_note import PLACES, WrittenRoi, contours_key, put_note
from ctassist.io.dicom.source import SourceSeries
from ctassist.io.dicom.structure_sets import frame_uids, is_our_roi, items, read_structure_set, series_uids
from ctassist.scan.grid import ras_to_lps
from ctassist.scan.scan import Scan
from ctassist.scan.segment import Algorithm, Segment
from ctassist.scan.slices import SliceLayout, Slices

TG263_NAME_LENGTH, DICOM_NAME_LENGTH, LABEL_LENGTH = 16, 64, 16
STUDY_SOP_CLASS = "1.2.840.10008.3.1.2.3.1"
ROI_SEQUENCES = ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence")
SET_EVEN_IF_EMPTY = ("OperatorsName", "SeriesNumber", "PositionReferenceIndicator")
ROI_EVEN_IF_EMPTY = {
    "StructureSetROISequence": ("ROIName", "ROIGenerationAlgorithm"),
    "RTROIObservationsSequence": ("RTROIInterpretedType", "ROIInterpreter"),
}
APPROVAL = ("ReviewDate", "ReviewTime", "ReviewerName", "DigitalSignaturesSequence", "MACParametersSequence")
EQUIPMENT = ("Manufacturer", "ManufacturerModelName", "SoftwareVersions", "StationName", "DeviceSerialNumber")


def write_structure_set(
    path: Path,
    ct: Scan | Slices | SourceSeries,
    segments: Sequence[Segment],
    title: str,
    add_to: Path | None = None,
    *,
    label: str = "CTAssist",
    description: str = "",
    note: Callable[[list[WrittenRoi]], str] | None = None,
) -> list[str]:
    """Writes an unapproved structure set, or an extended copy of `add_to`. Returns the names that the segments got.

    Masks for a `Scan` lie on its grid, and masks for `Slices` on their pixels. An empty one gives an ROI without
    contours. `label` and `description` are for a new set: a copy marks its own label with +AI. `note` is given the
    segments' ROIs, and returns what the set is to carry for opening it again.
    """
    source = SourceSeries.of(ct)
    source.require_other_than(path, add_to)
    require_ours(path)
    # A planning system places contours by this UID, so none is made up.
    frame_uid = objects.required(source.header, "FrameOfReferenceUID")
    with quietly():
        data = _new_set(source) if add_to is None else _copy_of(add_to, source, frame_uid)
        if add_to is None:
            data.StructureSetLabel = one_line(label, LABEL_LENGTH)
            if description:
                data.StructureSetDescription = cut(description, objects.MAX_SHORT_TEXT)
        else:
            _require_first_addition(data, segments, add_to)
        data.SeriesInstanceUID, data.ApprovalStatus = objects.new_uid(), "UNAPPROVED"
        data.SeriesDescription = one_line(title)
        data.StructureSetDate, data.StructureSetTime = data.SeriesDate, data.SeriesTime = objects.date_and_time()
        written = [_add_roi(data, segment, source) for segment in source.placed(segments)]
        if note:
            put_note(data, note(written))
    with exporting(path) as partial:
        objects.save(data, partial)
    return [roi.name for roi in written]


def unique_name(name: str, taken: Sequence[str]) -> str:
    """Adds a TG-263 custom suffix to a name that is taken. To make room it shortens the root, and never the side."""
    used = {other.strip().casefold() for other in taken}
    limit = TG263_NAME_LENGTH if len(name) <= TG263_NAME_LENGTH else DICOM_NAME_LENGTH
    unique, numbers = name, itertools.count(1)
    while unique.casefold() in used:
        unique = f"{name}^{next(numbers)}"
        unique = unique[:3] + unique[3 + max(len(unique) - limit, 0) :]
    return unique


def _new_set(source: SourceSeries) -> Dataset:
    data = objects.new_object(source.identity, RTStructureSetStorage)
    data.update(source.frame_of_reference)
    series = item(
        SeriesInstanceUID=source.series_uid,
        ContourImageSequence=[source.reference(index) for index in range(len(source.files))],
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
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=data.FrameOfReferenceUID, RTReferencedStudySequence=[study])
            ],
            **{keyword: [] for keyword in ROI_SEQUENCES},
        )
    )
    return data


def _copy_of(path: Path, source: SourceSeries, frame_uid: str) -> Dataset:
    data = _read_set(path)
    series = series_uids(data)
    if frame_uid not in frame_uids(data) or (series and source.series_uid not in series):
        raise InputError("other_ct", path=str(path))
    frames = items(data, "ReferencedFrameOfReferenceSequence")
    if all(frame.get("FrameOfReferenceUID") != frame_uid for frame in frames):
        data.ReferencedFrameOfReferenceSequence = [*frames, *_new_set(source).ReferencedFrameOfReferenceSequence]

    # The copy is ours. The planning system stays named as one that contributed to it.
    contributor = item(Manufacturer="Unknown")
    contributor.update(valid_copy(data, (), EQUIPMENT))
    contributor.PurposeOfReferenceCodeSequence = [coded(objects.PROCESSING_EQUIPMENT)]
    contributor.ContributionDescription = "Wrote the structure set that CTAssist extended"
    data.ContributingEquipmentSequence = [*data.get("ContributingEquipmentSequence", ()), contributor]
    for keyword in (*APPROVAL, *EQUIPMENT):
        data.pop(keyword, None)
    data.update(objects.equipment())
    _complete(data, source)
    predecessor = data.get("SOPInstanceUID")
    if predecessor:
        reference = item(ReferencedSOPClassUID=RTStructureSetStorage, ReferencedSOPInstanceUID=predecessor)
        data.PredecessorStructureSetSequence = [reference]
    _mark_label(data)
    # A copy that remembers its file's encoding cannot be written in another.
    return Dataset({element.tag: element for element in data})


def _require_first_addition(data: Dataset, segments: Sequence[Segment], path: Path) -> None:
    """The contour added earlier would keep the name that plans go by. It may have been corrected since, or not."""
    rois = [(readable(data, roi["ROIName"]), is_our_roi(roi)) for roi in data.StructureSetROISequence]
    ours, theirs = {name.strip().casefold() for name, own in rois if own}, [name for name, own in rois if not own]
    names = [unique_name(one_line(segment.name), theirs) for segment in segments]
    if again := [name for name in names if name.casefold() in ours]:
        raise InputError("added_already", path=str(path), names=", ".join(again))


def _complete(data: Dataset, source: SourceSeries) -> None:
    """Makes the set's patient and study valid, and adds the attributes that DICOM requires and it lacks."""
    study_uid = source.identity.StudyInstanceUID
    if not data.get("StudyInstanceUID"):
        data.update(item(StudyInstanceUID=study_uid))
    if data.StudyInstanceUID == study_uid:
        for keyword in EVEN_IF_EMPTY:
            # The CT's other text may be in another character set than the set's.
            if keyword not in data and not isinstance(source.identity[keyword], Verbatim):
                data.add(source.identity[keyword])
    data.update(valid_copy(data, (*EVEN_IF_EMPTY, *SET_EVEN_IF_EMPTY)))
    data.update(item(Modality="RTSTRUCT", FrameOfReferenceUID=source.frame_of_reference.FrameOfReferenceUID))
    for keyword in ROI_SEQUENCES:
        data.setdefault(keyword, [])
    for sequence, keywords in ROI_EVEN_IF_EMPTY.items():
        for roi, keyword in itertools.product(data[sequence].value, keywords):
            roi.setdefault(keyword, None)


def _mark_label(data: Dataset) -> None:
    label = data.get_item("StructureSetLabel")
    if isinstance(label, Verbatim):
        # Bytes cannot be cut, since a letter may have several.
        marked = label.raw.rstrip() + b"+AI"
        data.add(Verbatim(label.tag, marked) if len(marked) <= LABEL_LENGTH else label)
    else:
        data.StructureSetLabel = f"{data.get('StructureSetLabel') or ''}"[: LABEL_LENGTH - 3] + "+AI"


def _read_set(path: Path) -> Dataset:
    data = read_structure_set(path)
    try:
        keep_bytes(data)
        data.remove_private_tags()
    except DAMAGE:
        raise InputError("not_rtstruct", path=str(path)) from None
    data.SOPClassUID = RTStructureSetStorage
    return data


def _add_roi(data: Dataset, segment: Segment, source: SourceSeries) -> WrittenRoi:
    taken = [readable(data, roi["ROIName"]) for roi in data.StructureSetROISequence]
    name, number = unique_name(one_line(segment.name) or "Unnamed", taken), _free_number(data)
    roi = item(
        ROINumber=number,
        ROIName=name,
        ReferencedFrameOfReferenceUID=source.header.FrameOfReferenceUID,
        ROIGenerationAlgorithm=str(segment.algorithm),
        ROIDescription=objects.description_of(segment),
    )
    if segment.algorithm != Algorithm.MANUAL:
        roi.ROIGenerationDescription = "CTAssist, research software"
    data.StructureSetROISequence.append(roi)

    colour = [round(255 * part) for part in segment.colour]
    outline, polygons = item(ReferencedROINumber=number, ROIDisplayColor=colour), _polygons(segment, source.layout)
    if polygons:  # DICOM allows an ROI without this sequence, but not with an empty one.
        outline.ContourSequence = [_contour(points_mm, source.reference(index)) for index, points_mm in polygons]
    data.ROIContourSequence.append(outline)

    terms = segment.terminology
    kind = coded(terms.type)
    if terms.modifier is not None:
        kind.SegmentedPropertyTypeModifierCodeSequence = [coded(terms.modifier)]
    data.RTROIObservationsSequence.append(
        item(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIInterpretedType=str(segment.roi_type),
            ROIInterpreter=None,
            SegmentedPropertyCategoryCodeSequence=[coded(terms.category)],
            RTROIIdentificationCodeSequence=[kind],
        )
    )
    return WrittenRoi(number, name, contours_key(points_mm for _, points_mm in polygons))


def _free_number(data: Dataset) -> int:
    highest = 0
    for sequence in ROI_SEQUENCES:
        for entry in data[sequence].value:
            for keyword in ("ROINumber", "ReferencedROINumber", "ObservationNumber"):
                highest = max(highest, int(entry.get(keyword) or 0))
    return highest + 1


def _polygons(segment: Segment, layout: SliceLayout) -> list[tuple[int, np.ndarray]]:
    """Returns each contour's slice, and its points in LPS."""
    mask, polygons = segment.mask, []
    for offset, section in enumerate(mask.voxels):
        index = mask.start[0] + offset
        for polygon in trace(section, None if segment.depth is None else segment.depth[offset]):
            points_mm = ras_to_lps(layout.positions_mm[index] + (polygon + mask.start[1:]) @ layout.pixel_steps_mm)
            polygons.append((index, np.round(points_mm, PLACES) + 0.0))
    return polygons


def _contour(points_mm: np.ndarray, image: Dataset) -> Dataset:
    contour = item(
        ContourImageSequence=[image], ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points_mm)
    )
    # Implicit VR writes no type, and ready bytes spare pydicom from making an object of every number.
    text = "\\".join(map(repr, points_mm.ravel().tolist()))
    contour.add_new("ContourData", "OB", (text + " " * (len(text) % 2)).encode())
    return contour
