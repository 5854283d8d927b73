"""Reading RT Structure Sets and DICOM Segmentations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.tag import Tag

from ctassist.errors import InputError
from ctassist.io.dicom.headers import PER_FRAME, SHARED, frames_of, is_dicom, parsing, read_header
from ctassist.io.dicom.image import numbers_of, read_images
from ctassist.io.dicom.read import pixel_steps_mm
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.raster import fill
from ctassist.scan import Grid, Mask, Scan, lps_to_ras, move_mask

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


@dataclass(frozen=True)
class ContourFile:
    """An RT Structure Set or a DICOM Segmentation: what it holds, and which CT it was drawn on."""

    path: Path
    names: dict[int, str]
    """By ROI or segment number."""
    series_uids: frozenset[str]
    frame_uids: frozenset[str]
    patient_id: str
    approved: bool
    made: str
    """Date and time."""

    @classmethod
    def open(cls, path: Path) -> "ContourFile | None":
        """Reads the header. Returns None for any other kind of file."""
        with parsing(path):
            if not is_dicom(path) or read_header(path, [Tag("Modality")]).get("Modality") not in ("RTSTRUCT", "SEG"):
                return None
            data = read_header(path)
            frames = [data, *_items(data, "ReferencedFrameOfReferenceSequence")]
            return cls(
                path=path,
                names=_names(data),
                series_uids=_values(_referenced_series(data), "SeriesInstanceUID"),
                frame_uids=_values(frames, "FrameOfReferenceUID"),
                patient_id=str(data.get("PatientID") or ""),
                approved=data.get("ApprovalStatus") == "APPROVED",
                made=f"{data.get('StructureSetDate') or ''} {data.get('StructureSetTime') or ''}",
            )

    def read(self, scan: Scan, wanted: Callable[[str], object]) -> list[LabelledMask]:
        """Reads the structures whose names `wanted` accepts, as masks on the scan's grid."""
        if scan.dicom and self.frame_uids:
            image = read_images(scan.dicom.files[0])[0]
            if image.frame_uid not in self.frame_uids and image.series_uid not in self.series_uids:
                raise InputError("other_ct", path=str(self.path))
        numbers = [number for number, name in self.names.items() if wanted(name)]
        with parsing(self.path):
            data = pydicom.dcmread(self.path, force=True)
            if data.Modality == "SEG":
                masks = _segments(data, numbers, scan)
            elif _items(data, "RTROIObservationsSequence"):
                masks = {number: _roi(data, number, scan) for number in numbers}
            else:
                # The observations come last, so a truncated file lacks them.
                raise InputError("not_rtstruct", path=str(self.path))
        return [LabelledMask(str(number), self.names[number], masks[number]) for number in numbers]


def _items(data: Dataset, keyword: str) -> list[Dataset]:
    return list(data.get(keyword) or ())


def _values(items: list[Dataset], keyword: str) -> frozenset[str]:
    return frozenset(str(item.get(keyword)) for item in items if item.get(keyword))


def _referenced_series(data: Dataset) -> list[Dataset]:
    series = _items(data, "ReferencedSeriesSequence")
    for frame in _items(data, "ReferencedFrameOfReferenceSequence"):
        for study in _items(frame, "RTReferencedStudySequence"):
            series += _items(study, "RTReferencedSeriesSequence")
    return series


def _names(data: Dataset) -> dict[int, str]:
    names = {int(item.SegmentNumber): str(item.get("SegmentLabel") or "") for item in _items(data, "SegmentSequence")}
    # Templates leave many structures empty.
    drawn = {int(roi.ReferencedROINumber) for roi in _items(data, "ROIContourSequence") if roi.get("ContourSequence")}
    for roi in _items(data, "StructureSetROISequence"):
        if int(roi.ROINumber) in drawn:
            names[int(roi.ROINumber)] = str(roi.get("ROIName") or "")
    return names


class _SourceSlices:
    """Where the acquired slices lie on a scan's grid. A resampled scan has slices between them."""

    def __init__(self, scan: Scan) -> None:
        own = np.arange(scan.grid.shape[0])
        self._heights = scan.grid.to_index(scan.dicom.positions_mm)[:, 0] if scan.dicom else own
        self._nearest = np.abs(self._heights[:, None] - own).argmin(0)

    def covered_from(self, height: float) -> range:
        """Returns the grid's slices that are nearest to the acquired slice at this index. Empty if none is there."""
        k = np.abs(self._heights - height).argmin()
        covered = np.flatnonzero(self._nearest == k)
        if abs(self._heights[k] - height) > 0.5 or not len(covered):
            return range(0)
        return range(covered[0], covered[-1] + 1)


def _roi(data: Dataset, number: int, scan: Scan) -> Mask:
    """Fills one ROI's contours. A contour inside another is a hole."""
    source = _SourceSlices(scan)
    sections: dict[range, np.ndarray] = {}
    for polygon_mm in _polygons(data, number):
        points = scan.grid.to_index(polygon_mm)
        if not np.ptp(points[:, 0]) <= 0.5:
            raise InputError("off_slice", path=str(data.filename))
        covered = source.covered_from(points[:, 0].mean())
        sections[covered] = sections.get(covered, False) ^ fill(points[:, 1:], scan.grid.shape[1:])
    return Mask.union(_extruded(section, covered) for covered, section in sections.items())


def _extruded(section: np.ndarray, covered: range) -> Mask:
    return Mask.of(np.broadcast_to(section, (len(covered), *section.shape)), (covered.start, 0, 0))


def _polygons(data: Dataset, number: int) -> Iterator[np.ndarray]:
    for roi in data.ROIContourSequence:
        if roi.ReferencedROINumber != number:
            continue
        for contour in _items(roi, "ContourSequence"):
            if contour.ContourGeometricType in CLOSED:
                yield lps_to_ras(np.reshape(numbers_of(contour, "ContourData"), (-1, 3)))


def _segments(data: Dataset, numbers: list[int], scan: Scan) -> dict[int, Mask]:
    """Decodes one frame at a time. highdicom would build a whole volume for each segment."""
    source = _SourceSlices(scan)
    parts: dict[int, list[Mask]] = {number: [] for number in numbers}
    for index, (frame, groups) in enumerate(zip(frames_of(data), data[PER_FRAME].value, strict=True)):
        if data.SegmentationType == "LABELMAP":
            values = _frame_values(data, index)
            sections = {number: values == number for number in numbers}
        else:
            owner = groups if "SegmentIdentificationSequence" in groups else data[SHARED].value[0]
            number = owner.SegmentIdentificationSequence[0].ReferencedSegmentNumber
            if number not in parts:
                continue
            values = _frame_values(data, index)
            sections = {number: values > data.get("MaximumFractionalValue", 1) / 2}
        plane = _frame_grid(frame, scan, source)
        for number, section in sections.items():
            parts[number].append(move_mask(Mask.of(section[None]), plane, scan.grid))
    return {number: Mask.union(masks) for number, masks in parts.items()}


def _frame_values(data: Dataset, index: int) -> np.ndarray:
    if data.BitsAllocated != 1 or data.file_meta.TransferSyntaxUID.is_compressed:
        return pydicom.pixels.pixel_array(data, index=index)
    # pydicom 3.0 cannot decode a single frame that starts in the middle of a byte.
    pixels = data.Rows * data.Columns
    first_byte, first_bit = divmod(index * pixels, 8)
    packed = np.frombuffer(data.PixelData, np.uint8)[first_byte : first_byte + pixels // 8 + 2]
    return np.unpackbits(packed, bitorder="little")[first_bit : first_bit + pixels].reshape(data.Rows, data.Columns)


def _frame_grid(frame: Dataset, scan: Scan, source: _SourceSlices) -> Grid:
    """Returns a frame as a grid of one slice, as thick as the space that it stands for."""
    shape = (1, frame.Rows, frame.Columns)
    origin_mm = lps_to_ras(numbers_of(frame, "ImagePositionPatient"))
    in_plane_mm = pixel_steps_mm(numbers_of(frame, "ImageOrientationPatient"), numbers_of(frame, "PixelSpacing"))
    normal = np.cross(*in_plane_mm)
    normal /= np.linalg.norm(normal)
    height = scan.grid.to_index(origin_mm)[0]
    covered = source.covered_from(height)
    if scan.resampled and covered and abs(normal @ scan.grid.directions[0]) > 0.999:
        # An irregular series has no one spacing, so a frame covers what a contour on its slice would.
        step_mm = scan.grid.steps_mm[0]
        return Grid(
            shape, origin_mm + (np.mean(covered) - height) * step_mm, np.vstack([len(covered) * step_mm, in_plane_mm])
        )
    spacing = numbers_of(frame, "SpacingBetweenSlices")
    thickness_mm = abs(spacing[0]) if spacing and abs(spacing[0]) > 0 else scan.grid.spacing_mm[0]
    return Grid(shape, origin_mm, np.vstack([thickness_mm * normal, in_plane_mm]))
