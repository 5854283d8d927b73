"""DICOM Segmentations, on the source series' own pixels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes

import ctassist
from ctassist.errors import InputError
from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import GEOMETRY, PER_FRAME, SHARED, read_header
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.segment import Segment
from ctassist.scan.slices import Slices

FROM_SOURCE = (
    *GEOMETRY,
    *("Modality", "Rows", "Columns", "SeriesNumber", "InstanceNumber", "NumberOfFrames", SHARED, PER_FRAME),
    *("LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)
MAX_LABEL_BYTES = 64


def on_slices(segment: Segment, grid: Grid, slices: Slices) -> Segment:
    """For a mask on a scan's grid. If that is a resampling, each source pixel takes its nearest voxel."""
    if slices.is_regular:
        return segment
    mask, found = segment.mask, []
    heights = grid.to_index(slices.positions_mm)[:, 0]
    for k, (position_mm, height) in enumerate(zip(slices.positions_mm, heights, strict=True)):
        if 0 <= (section := round(height) - mask.start[0]) < len(mask.voxels):
            pixels = np.argwhere(mask.voxels[section]) + mask.start[1:] - np.rint(grid.to_index(position_mm)[1:])
            pixels = pixels[((pixels >= 0) & (pixels < slices.size)).all(1)]
            found.append(np.insert(pixels.astype(int), 0, k, axis=1))
    return replace(segment, mask=Mask.at(np.concatenate([np.empty((0, 3), int), *found])))


def source_images(slices: Slices, indices: Sequence[int]) -> list[Dataset]:
    """Clean headers for these slices' files. Real ones lack attributes that highdicom expects."""
    images = []
    for file in dict.fromkeys(slices.files[k] for k in indices):
        header = read_header(file)
        image = objects.new_object(header, objects.required(header, "SOPClassUID"))
        image.update(objects.item(**objects.copy_present(header, FROM_SOURCE)))
        image.update(
            objects.item(**{key: objects.required(header, key) for key in ("SOPInstanceUID", "SeriesInstanceUID")})
        )
        image.SliceThickness = objects.decimals([slices.thickness_mm])
        image.LossyImageCompression = "01" if objects.is_lossy(header) else "00"
        # Names are written in UTF-8, as what users type may need.
        image.update(
            objects.item(**{key: str(header.get(key) or "") for key in ("PatientName", "ReferringPhysicianName")})
        )
        images.append(image)
    return images


def segmentation(slices: Slices, segments: Sequence[Segment], description: str) -> Dataset:
    """The masks are of the source's pixels, and may overlap."""
    if not all(segment.mask.count for segment in segments) or not segments:
        raise InputError("nothing_to_export")
    used = sorted({k for segment in segments for k in np.unique(segment.mask.indices[:, 0]).tolist()})
    images = source_images(slices, used)
    if slices.frames[0]:
        if len(images) > 1:
            raise InputError("several_multi_frames")
        planes, count = {k: slices.frames[k] - 1 for k in used}, int(images[0].NumberOfFrames)
    else:
        planes, count = {k: index for index, k in enumerate(used)}, len(used)
    pixels = np.zeros((count, *slices.size, len(segments)), bool)
    for index, segment in enumerate(segments):
        for k, section in enumerate(segment.mask.voxels, start=segment.mask.start[0]):
            if k in planes:
                pixels[planes[k], *segment.mask.box[1:], index] = section
    with objects.quietly():
        return highdicom.seg.Segmentation(
            source_images=images,
            pixel_array=pixels,
            segmentation_type="BINARY",
            segment_descriptions=[_description(number, segment) for number, segment in enumerate(segments, start=1)],
            series_instance_uid=objects.new_uid(),
            series_number=300,
            sop_instance_uid=objects.new_uid(),
            instance_number=1,
            manufacturer="CTAssist",
            manufacturer_model_name="CTAssist",
            software_versions=ctassist.__version__,
            device_serial_number="none",
            content_label="CTASSIST",
            series_description=description,
            pixel_measures=_pixel_measures(slices),
        )


def write_seg(path: Path, slices: Slices, segments: Sequence[Segment], description: str) -> None:
    if path.exists() and any(path.samefile(file) for file in slices.files):
        raise InputError("overwrites_input", path=str(path))
    objects.save_as_made(segmentation(slices, segments, description), path)


def label(name: str) -> str:
    """A DICOM long string has one line, 64 characters and no backslash."""
    return " ".join(name.replace("\\", "/").split()).encode()[:MAX_LABEL_BYTES].decode(errors="ignore") or "Unnamed"


def concept(text: str) -> highdicom.sr.CodedConcept:
    scheme, value, meaning = text.split("^")
    return highdicom.sr.CodedConcept(value, scheme, meaning)


def _pixel_measures(slices: Slices) -> highdicom.PixelMeasuresSequence:
    """Only slices that hold a mask are written, and the step between those is not the series'."""
    step_mm = np.diff(slices.heights_mm).min() if len(slices.heights_mm) > 1 else slices.thickness_mm
    return highdicom.PixelMeasuresSequence(
        pixel_spacing=np.linalg.norm(slices.pixel_steps_mm, axis=1).round(8).tolist(),
        slice_thickness=round(slices.thickness_mm, 6),
        spacing_between_slices=round(float(slices.grid.spacing_mm[0] if slices.is_even else step_mm), 6),
    )


def _description(number: int, segment: Segment) -> highdicom.seg.SegmentDescription:
    _, category, kind, modifier, _, region, region_modifier = segment.terminology.split("~")
    described = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=label(segment.name),
        segmented_property_category=concept(category),
        segmented_property_type=concept(kind),
        algorithm_type=segment.algorithm,
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "CTAssist", codes.DCM.ArtificialIntelligence, ctassist.__version__
        ),
        tracking_uid=segment.tracking_uid,
        tracking_id=label(segment.name) if segment.tracking_uid else None,
        anatomic_regions=[concept(region)] if region.strip("^") else None,
        display_color=highdicom.color.CIELabColor.from_rgb(*(round(255 * part) for part in segment.colour)),
    )
    if modifier.strip("^"):
        described.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [concept(modifier)]
    if region_modifier.strip("^"):
        described.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [concept(region_modifier)]
    if segment.margin:
        described.SegmentDescription = segment.margin
    return described
