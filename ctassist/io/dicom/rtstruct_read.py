"""A structure set as its ROIs, with all that it says of each, and their contours as masks on the CT's own pixels."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.filereader import read_partial
from pydicom.sr.coding import Code
from pydicom.tag import Tag

from ctassist.io.dicom.contours import CLOSED
from ctassist.io.dicom.headers import is_dicom, parsing, text_of
from ctassist.io.dicom.image import numbers_of
from ctassist.io.dicom.rtstruct_note import contours_key, note_of
from ctassist.io.dicom.structure_sets import MAKER, frame_uids, is_our_roi, items, read_structure_set, series_uids
from ctassist.io.raster import fill
from ctassist.scan import Grid, Mask
from ctassist.scan.codes import TISSUE, Terminology
from ctassist.scan.grid import lps_to_ras
from ctassist.scan.slices import POSITION_TOLERANCE_MM, SliceLayout

MODALITY, CONTOURS = Tag("Modality"), Tag("ROIContourSequence")


@dataclass(frozen=True, eq=False)
class Roi:
    number: int
    name: str
    description: str
    algorithm: str
    is_ours: bool
    """It says that CTAssist made it. A segment that the user drew in the panel does not."""
    kind: str
    """Its interpreted type, such as ORGAN."""
    colour: tuple[float, float, float] | None
    terminology: Terminology | None
    polygons_mm: tuple[np.ndarray, ...] = field(repr=False)
    """In LPS, as they are written."""
    images: frozenset[str] = field(repr=False)
    """The SOP Instance UIDs of those that its contours are tied to."""

    @cached_property
    def contours_key(self) -> str:
        return contours_key(self.polygons_mm)


@dataclass(frozen=True, eq=False)
class StructureSet:
    """What a file says of itself. Its contours are read only by `rois`."""

    path: Path
    label: str
    description: str
    made: str
    """Its date and time, as they sort."""
    saved: str
    """The same of the file, which a program that edits it may set anew."""
    study_uid: str
    series_uids: frozenset[str]
    frame_uids: frozenset[str]
    note: str = field(repr=False)
    is_written_by_us: bool
    has_ours: bool
    """CTAssist made some of its ROIs."""
    is_ours_alone: bool
    """It is no clinic's set, and no other program has saved it."""
    count: int
    """Of its ROIs."""

    @classmethod
    def open(cls, path: Path) -> "StructureSet | None":
        """Returns None for any other kind of file."""
        with parsing(path):
            if not is_dicom(path) or text_of(_read_before(path, MODALITY + 1), "Modality") != "RTSTRUCT":
                return None
            data = _read_before(path, CONTOURS)
            note, is_written_by_us = note_of(data), text_of(data, "Manufacturer") == MAKER
            return cls(
                path=path,
                label=text_of(data, "StructureSetLabel"),
                description=text_of(data, "StructureSetDescription"),
                made=_time(data, "StructureSet"),
                saved=_time(data, "InstanceCreation"),
                study_uid=text_of(data, "StudyInstanceUID"),
                series_uids=series_uids(data),
                frame_uids=frame_uids(data),
                note=note,
                is_written_by_us=is_written_by_us,
                has_ours=bool(note) or is_written_by_us or any(map(is_our_roi, items(data, "StructureSetROISequence"))),
                is_ours_alone=is_written_by_us and "PredecessorStructureSetSequence" not in data,
                count=len(items(data, "StructureSetROISequence")),
            )

    def is_of(self, series_uid: str, frame_uid: str) -> bool:
        """Tells whether it was drawn on a series. One that names no series goes by its frame of reference."""
        return series_uid in self.series_uids if self.series_uids else frame_uid in self.frame_uids

    def rois(self) -> list[Roi]:
        data = read_structure_set(self.path)
        with parsing(self.path):
            outlines, observations = (
                {int(entry.ReferencedROINumber): entry for entry in items(data, keyword)}
                for keyword in ("ROIContourSequence", "RTROIObservationsSequence")
            )
            return [
                _roi(entry, *(each.get(int(entry.ROINumber), Dataset()) for each in (outlines, observations)))
                for entry in items(data, "StructureSetROISequence")
            ]


def filled(roi: Roi, layout: SliceLayout) -> Mask | None:
    """Fills each contour on its nearest slice. One inside another is a hole. None if one lies on no slice."""
    heights_mm, to_pixels = layout.heights_mm, np.linalg.pinv(layout.pixel_steps_mm)
    reach_mm = np.diff(heights_mm).max(initial=0) / 2 + POSITION_TOLERANCE_MM
    planes: dict[tuple[int, int], Mask] = defaultdict(Mask.empty)
    for points_mm in map(lps_to_ras, roi.polygons_mm):
        above_mm = (points_mm - layout.positions_mm[0]) @ layout.normal
        k = int(np.abs(heights_mm - above_mm.mean()).argmin())
        if not np.abs(above_mm - heights_mm[k]).max() <= reach_mm:
            return None
        pixels = (points_mm - layout.positions_mm[k]) @ to_pixels
        low, high = (np.clip(corner, 0, layout.size).astype(int) for corner in (pixels.min(0), pixels.max(0) + 2))
        inside = Mask.of(fill(pixels - low, tuple(high - low))[None], (k, *low))
        # Contours of a finer series share a slice, and must not cancel each other.
        plane = k, round((above_mm.mean() - heights_mm[k]) / (2 * POSITION_TOLERANCE_MM))
        planes[plane] = (planes[plane] - inside) | (inside - planes[plane])
    return Mask.union(planes.values())


def on_grid(mask: Mask, grid: Grid, layout: SliceLayout) -> Mask:
    """Moves a mask from a series' own pixels to its orthogonal resampling, whose slices each take the nearest."""
    origins, sections = grid.to_index(layout.positions_mm), []
    for index, k in enumerate(np.abs(origins[:, :1] - np.arange(grid.shape[0])).argmin(0)):
        if mask.box[0].start <= k < mask.box[0].stop:
            start = np.rint(origins[k, 1:]).astype(int) + mask.start[1:]
            sections.append(Mask.of(mask.voxels[k - mask.start[0]][None], (index, *start)))
    return Mask.union(sections)


def _read_before(path: Path, stop: int) -> Dataset:
    """Passing over a clinic's contours would take seconds."""
    with path.open("rb") as stream:
        return read_partial(stream, lambda tag, _vr, _length: tag >= stop, force=True)


def _time(data: Dataset, prefix: str) -> str:
    return f"{text_of(data, f'{prefix}Date')} {text_of(data, f'{prefix}Time').replace(':', '')[:6]:0<6}"


def _roi(entry: Dataset, outline: Dataset, observation: Dataset) -> Roi:
    polygons = []
    images: set[str] = set()
    for contour in items(outline, "ContourSequence"):
        if text_of(contour, "ContourGeometricType") in CLOSED and (values := numbers_of(contour, "ContourData")):
            polygons.append(np.reshape(np.asarray_chkfinite(values), (-1, 3)))
            images.update(
                text_of(image, "ReferencedSOPInstanceUID") for image in items(contour, "ContourImageSequence")
            )
    colour = [min(max(part / 255, 0), 1) for part in numbers_of(outline, "ROIDisplayColor")]
    return Roi(
        number=int(entry.ROINumber),
        name=str(entry.get("ROIName") or "").strip(),
        description=str(entry.get("ROIDescription") or ""),
        algorithm=text_of(entry, "ROIGenerationAlgorithm"),
        is_ours=is_our_roi(entry),
        kind=text_of(observation, "RTROIInterpretedType"),
        colour=(colour[0], colour[1], colour[2]) if len(colour) == 3 else None,
        terminology=_terminology(observation),
        polygons_mm=tuple(polygons),
        images=frozenset(images - {""}),
    )


def _terminology(observation: Dataset) -> Terminology | None:
    for kind in items(observation, "RTROIIdentificationCodeSequence"):
        categories = items(observation, "SegmentedPropertyCategoryCodeSequence")
        modifiers = items(kind, "SegmentedPropertyTypeModifierCodeSequence")
        return Terminology(next(map(_code, categories), TISSUE), _code(kind), next(map(_code, modifiers), None))
    return None


def _code(entry: Dataset) -> Code:
    value = text_of(entry, "CodeValue") or text_of(entry, "LongCodeValue")
    return Code(value, text_of(entry, "CodingSchemeDesignator"), text_of(entry, "CodeMeaning"))
