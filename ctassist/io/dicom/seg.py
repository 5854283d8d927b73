"""DICOM Segmentations, on the source series' own pixels. highdicom writes them."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage

import ctassist
from ctassist.errors import InputError
from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import quietly
from ctassist.io.dicom.identity import cut, item, one_line
from ctassist.io.dicom.objects import NewSeries, coded, decimals
from ctassist.io.dicom.source import SourceSeries
from ctassist.scan.grid import ras_to_lps
from ctassist.scan.scan import Scan
from ctassist.scan.segment import Algorithm, Segment
from ctassist.scan.slices import SliceLayout, Slices

SERIES_NUMBER = 300


def write_seg(
    path: Path,
    ct: Scan | Slices | SourceSeries,
    segments: Sequence[Segment],
    series: NewSeries | str,
    comments: str = "",
) -> Dataset:
    """Writes segments, which may overlap, and returns the object. `series` may be just its description.

    Masks for a `Scan` lie on its grid, and masks for `Slices` on their pixels.
    """
    source = SourceSeries.of(ct)
    source.require_other_than(path)
    series = NewSeries(SERIES_NUMBER, series) if isinstance(series, str) else series
    segments = source.placed(segments)
    if not segments or not all(segment.mask.count for segment in segments):
        raise InputError("nothing_to_export")
    used = sorted({index for segment in segments for index in _filled_slices(segment)})
    images = [_source_image(source, index) for index in used]
    with quietly():
        data = highdicom.seg.Segmentation(
            images,
            _pixels(segments, used, source.layout.size),
            "BINARY",
            [_description(number, segment) for number, segment in enumerate(segments, start=1)],
            device_serial_number="none",
            content_label="CTASSIST",
            **series.arguments(),
        )
        _refer_to_files(data, source, dict(zip((image.SOPInstanceUID for image in images), used, strict=True)))
    data.update(objects.lossy_compression([source.header]))
    if comments:
        data.update(item(ImageComments=cut(comments, objects.MAX_SHORT_TEXT)))
    objects.export(data, source.identity, series, path)
    return data


def label(name: str) -> str:
    return one_line(name) or "Unnamed"


def _filled_slices(segment: Segment) -> list[int]:
    return (np.flatnonzero(segment.mask.voxels.any((1, 2))) + segment.mask.start[0]).tolist()


def _pixels(segments: Sequence[Segment], used: list[int], size: tuple[int, ...]) -> np.ndarray:
    """Makes a label map of the used slices. Only segments that overlap need an array each."""
    overlap = any(a.overlaps(b.mask) for a, b in combinations(segments, 2))
    dtype = np.min_scalar_type(1 if overlap else len(segments))
    layers = np.zeros((len(segments) if overlap else 1, len(used), *size), dtype)
    planes = {index: plane for plane, index in enumerate(used)}
    for number, segment in enumerate(segments, start=1):
        layer, value = (layers[number - 1], 1) if overlap else (layers[0], number)
        for index in _filled_slices(segment):
            layer[planes[index]][segment.mask.box[1:]][segment.mask.voxels[index - segment.mask.start[0]]] = value
    return np.moveaxis(layers, 0, -1) if overlap else layers[0]


def _source_image(source: SourceSeries, index: int) -> Dataset:
    """Makes a valid, single-frame stand-in for a slice.

    highdicom refuses much that real series hold: invalid values, orientations that differ in their last digit,
    repeated UIDs, and several multi-frame files.
    """
    image = source.stand_in(CTImageStorage, objects.new_uid())
    image.update(_geometry(source.layout))
    image.ImagePositionPatient = decimals(ras_to_lps(source.layout.positions_mm[index]))
    return image


def _geometry(layout: SliceLayout) -> Dataset:
    """States the series' own step, since only the slices that hold a mask are written."""
    pixel_mm = np.linalg.norm(layout.pixel_steps_mm, axis=1)
    step_mm = layout.grid.spacing_mm[0] if layout.is_even else np.diff(layout.heights_mm).min()
    directions = ras_to_lps(layout.pixel_steps_mm / pixel_mm[:, None])[::-1]
    return item(
        Rows=layout.size[0],
        Columns=layout.size[1],
        PixelSpacing=decimals(pixel_mm, 8),
        SliceThickness=decimals([layout.thickness_mm]),
        SpacingBetweenSlices=decimals([step_mm]),
        ImageOrientationPatient=decimals(directions.ravel(), 8),
    )


def _refer_to_files(data: Dataset, source: SourceSeries, slice_of: dict[str, int]) -> None:
    """Puts the real images and frames in place of their stand-ins."""
    for groups in data.PerFrameFunctionalGroupsSequence:
        for image in groups.DerivationImageSequence[0].SourceImageSequence:
            # The frames of one slice share this item.
            if image.ReferencedSOPInstanceUID in slice_of:
                image.update(source.reference(slice_of[image.ReferencedSOPInstanceUID]))
    instances = source.instances(slice_of.values())
    data.SourceImageSequence = data.ReferencedSeriesSequence[0].ReferencedInstanceSequence = instances


def _description(number: int, segment: Segment) -> highdicom.seg.SegmentDescription:
    terms = segment.terminology
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "CTAssist", codes.DCM.ArtificialIntelligence, ctassist.__version__
    )
    data = highdicom.seg.SegmentDescription(
        number,
        label(segment.name),
        objects.fitted(terms.category),
        objects.fitted(terms.type),
        str(segment.algorithm),
        None if segment.algorithm == Algorithm.MANUAL else algorithm,
        tracking_uid=segment.tracking_uid or None,
        tracking_id=label(segment.name) if segment.tracking_uid else None,
        anatomic_regions=None if terms.region is None else [objects.fitted(terms.region)],
        display_color=highdicom.color.CIELabColor.from_rgb(*(round(255 * part) for part in segment.colour)),
    )
    if terms.modifier is not None:
        data.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [coded(terms.modifier)]
    if terms.region is not None and terms.region_modifier is not None:
        data.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [coded(terms.region_modifier)]
    description = objects.description_of(segment)
    if description:
        data.SegmentDescription = description
    return data
