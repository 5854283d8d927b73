"""DICOM Segmentations, on the source series' own pixels.

The frames are put together here, because highdicom wants all segments as one array of the scan's size.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage

import ctassist
from ctassist.errors import InputError
from ctassist.io.dicom import objects
from ctassist.io.dicom.identity import item, one_line, valid_values
from ctassist.io.dicom.objects import coded, decimals
from ctassist.io.dicom.source import SourceSeries
from ctassist.scan.grid import ras_to_lps
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.segment import Algorithm, Segment
from ctassist.scan.slices import Layout, Slices

SERIES_NUMBER = 300
SEGMENTATION = Code("113076", "DCM", "Segmentation")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
# From linear sRGB to CIE XYZ, as shares of the D65 white.
RGB_TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8727]])


def write_seg(path: Path, ct: Scan | Slices | SourceSeries, segments: Sequence[Segment], title: str) -> Dataset:
    """Writes segments, which may overlap, and returns the object.

    Masks for a `Scan` lie on its grid, and masks for `Slices` on their pixels.
    """
    source = SourceSeries.of(ct)
    source.require_other_than(path)
    data = _segmentation(source, source.placed(segments), title)
    objects.export(data, path)
    return data


def label(name: str) -> str:
    return one_line(name) or "Unnamed"


def _segmentation(source: SourceSeries, segments: list[Segment], title: str) -> Dataset:
    if not segments or not all(segment.mask.count for segment in segments):
        raise InputError("nothing_to_export")
    layout = source.layout
    frames = []
    for number, segment in enumerate(segments, start=1):
        filled = np.flatnonzero(segment.mask.voxels.any((1, 2))) + segment.mask.start[0]
        frames += [(number, index) for index in filled.tolist()]
    used = sorted({index for _, index in frames})
    ranks = {index: rank for rank, index in enumerate(used, start=1)}

    data = objects.new_series(source.header, SegmentationStorage, "SEG", SERIES_NUMBER, title)
    data.update(
        item(
            DeviceSerialNumber="none",
            ImageType=["DERIVED", "PRIMARY"],
            ContentLabel="CTASSIST",
            ContentDescription=None,
            ContentCreatorName=None,
            SegmentationType="BINARY",
            SegmentsOverlap="YES" if any(a.overlaps(b.mask) for a, b in combinations(segments, 2)) else "NO",
            SegmentSequence=[_description(number, segment) for number, segment in enumerate(segments, start=1)],
            ReferencedSeriesSequence=[
                item(SeriesInstanceUID=source.series_uid, ReferencedInstanceSequence=source.instances(used))
            ],
            SharedFunctionalGroupsSequence=[_shared_groups(layout)],
            PerFrameFunctionalGroupsSequence=[_frame_groups(source, n, index, ranks[index]) for n, index in frames],
            NumberOfFrames=len(frames),
            Rows=layout.size[0],
            Columns=layout.size[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            PixelRepresentation=0,
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            LossyImageCompression="00",
        )
    )
    data.update(_dimensions())
    if objects.is_lossy(source.header):
        details = valid_values(source.header, ("LossyImageCompressionRatio", "LossyImageCompressionMethod"))
        data.update(item(LossyImageCompression="01", **details))
    data.add_new("PixelData", "OB", _packed(((segments[n - 1].mask, index) for n, index in frames), layout.size))
    return data


def _packed(frames: Iterable[tuple[Mask, int]], size: tuple[int, ...]) -> bytes:
    """Packs frames at one bit a pixel. A frame need not end on a byte, and the next goes on where it ends."""
    packed, left_over = [], np.zeros(0, bool)
    for mask, index in frames:
        frame = np.zeros(size, bool)
        frame[mask.box[1:]] = mask.voxels[index - mask.start[0]]
        bits = np.concatenate([left_over, frame.ravel()])
        whole, left_over = np.split(bits, [len(bits) // 8 * 8])
        packed.append(np.packbits(whole, bitorder="little").tobytes())
    return b"".join([*packed, np.packbits(left_over, bitorder="little").tobytes()])


def _dimensions() -> Dataset:
    organisation = objects.new_uid()
    pointers = (
        ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
        ("ImagePositionPatient", "PlanePositionSequence"),
    )
    return item(
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=organisation)],
        DimensionIndexSequence=[
            item(
                DimensionOrganizationUID=organisation,
                DimensionIndexPointer=Tag(attribute),
                FunctionalGroupPointer=Tag(group),
            )
            for attribute, group in pointers
        ],
    )


def _shared_groups(layout: Layout) -> Dataset:
    """States the series' own step, since only the slices that hold a mask are written."""
    pixel_mm = np.linalg.norm(layout.pixel_steps_mm, axis=1)
    step_mm = layout.grid.spacing_mm[0] if layout.is_even else np.diff(layout.heights_mm).min()
    directions = ras_to_lps(layout.pixel_steps_mm / pixel_mm[:, None])[::-1]
    measures = item(
        PixelSpacing=decimals(pixel_mm, 8),
        SliceThickness=decimals([layout.thickness_mm]),
        SpacingBetweenSlices=decimals([step_mm]),
    )
    return item(
        PixelMeasuresSequence=[measures],
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(directions.ravel(), 8))],
    )


def _frame_groups(source: SourceSeries, number: int, index: int, rank: int) -> Dataset:
    image = source.reference(index)
    image.update(item(PurposeOfReferenceCodeSequence=[coded(objects.SOURCE_IMAGE)], SpatialLocationsPreserved="YES"))
    return item(
        DerivationImageSequence=[item(SourceImageSequence=[image], DerivationCodeSequence=[coded(SEGMENTATION)])],
        FrameContentSequence=[item(DimensionIndexValues=[number, rank])],
        PlanePositionSequence=[item(ImagePositionPatient=decimals(ras_to_lps(source.layout.positions_mm[index])))],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
    )


def _description(number: int, segment: Segment) -> Dataset:
    terms = segment.terminology
    data = item(
        SegmentNumber=number,
        SegmentLabel=label(segment.name),
        SegmentAlgorithmType=str(segment.algorithm),
        SegmentedPropertyCategoryCodeSequence=[coded(terms.category)],
        SegmentedPropertyTypeCodeSequence=[coded(terms.type)],
        RecommendedDisplayCIELabValue=_cielab(segment.colour),
    )
    if terms.modifier is not None:
        data.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [coded(terms.modifier)]
    if terms.region is not None:
        data.AnatomicRegionSequence = [coded(terms.region)]
        if terms.region_modifier is not None:
            data.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [coded(terms.region_modifier)]
    if segment.algorithm != Algorithm.MANUAL:
        data.SegmentAlgorithmName = "CTAssist"
        data.SegmentationAlgorithmIdentificationSequence = [
            item(
                AlgorithmFamilyCodeSequence=[coded(ARTIFICIAL_INTELLIGENCE)],
                AlgorithmName="CTAssist",
                AlgorithmVersion=ctassist.__version__,
            )
        ]
    if segment.tracking_uid:
        data.TrackingUID, data.TrackingID = segment.tracking_uid, label(segment.name)
    description = objects.description_of(segment)
    if description:
        data.SegmentDescription = description
    return data


def _cielab(colour: tuple[float, float, float]) -> list[int]:
    """Converts sRGB to DICOM's 16-bit CIELab."""
    rgb = np.array(colour)
    xyz = RGB_TO_XYZ @ np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    shares = np.array([(116 * y - 16) / 100, (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255])
    return [round(0xFFFF * share) for share in shares.clip(0, 1)]
