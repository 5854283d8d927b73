"""Reading RT Structure Sets and DICOM Segmentations."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.tag import Tag

from ctassist.errors import InputError
from ctassist.io.dicom.headers import PER_FRAME, SHARED, frames_of, is_dicom, parsing, read_header
from ctassist.io.dicom.image import numbers_of, read_images
from ctassist.io.dicom.planes import Planes
from ctassist.io.dicom.read import pixel_steps_mm
from ctassist.io.dicom.structure_sets import frame_uids, items, read_structure_set, series_uids
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.raster import fill
from ctassist.io.zips import located
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import lps_to_ras
from ctassist.scan.section import move_mask

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
PARALLEL_COSINE = 1 - 1e-6
"""Across a whole image, such a frame strays from its slice by under 1 mm."""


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
        path = located(path)
        with parsing(path):
            if not is_dicom(path) or read_header(path, [Tag("Modality")]).get("Modality") not in ("RTSTRUCT", "SEG"):
                return None
            data = read_header(path)
            return cls(
                path=path,
                names=_names(data),
                series_uids=series_uids(data),
                frame_uids=frame_uids(data),
                patient_id=str(data.get("PatientID") or ""),
                approved=data.get("ApprovalStatus") == "APPROVED",
                made=f"{data.get('StructureSetDate') or ''} {data.get('StructureSetTime') or ''}",
            )

    def read(self, scan: Scan, wanted: Callable[[str], object]) -> list[LabelledMask]:
        """Reads the structures whose names `wanted` accepts, as masks on the scan's grid."""
        names_scan = False
        if scan.dicom:
            image = read_images(scan.dicom.files[0])[0]
            names_scan = image.series_uid in self.series_uids
            if self.frame_uids and image.frame_uid not in self.frame_uids and not names_scan:
                raise InputError("other_ct", path=str(self.path))
        numbers = [number for number, name in self.names.items() if wanted(name)]
        with parsing(self.path):
            if read_header(self.path, [Tag("Modality")]).Modality == "SEG":
                with self.path.open("rb") as stream:
                    masks = _segments(pydicom.dcmread(stream, force=True), numbers, scan, names_scan)
            else:
                masks = _rois(self.path, numbers, scan, names_scan)
        return [LabelledMask(str(number), self.names[number], masks[number]) for number in numbers]


def _names(data: Dataset) -> dict[int, str]:
    names = {int(item.SegmentNumber): str(item.get("SegmentLabel") or "") for item in items(data, "SegmentSequence")}
    # Templates leave many structures empty.
    drawn = {int(roi.ReferencedROINumber) for roi in items(data, "ROIContourSequence") if roi.get("ContourSequence")}
    for roi in items(data, "StructureSetROISequence"):
        if int(roi.ROINumber) in drawn:
            names[int(roi.ROINumber)] = str(roi.get("ROIName") or "")
    return names


def _rois(path: Path, numbers: list[int], scan: Scan, names_scan: bool) -> dict[int, Mask]:
    """Fills each ROI's contours. A contour inside another on the same plane is a hole."""
    data = read_structure_set(path)
    polygons = {number: [scan.grid.to_index(points_mm) for points_mm in _polygons(data, number)] for number in numbers}
    if not all(np.ptp(points[:, 0]) <= 0.5 for own in polygons.values() for points in own):
        raise InputError("off_slice", path=str(path))
    masks = {}
    for number, own in polygons.items():
        # Structures of one set may have been drawn on different series, so each has planes of its own.
        planes = Planes(scan, [points[:, 0].mean() for points in own], names_scan)
        sections: dict[float, Mask] = {}
        for points in own:
            height = planes.plane_at(points[:, 0].mean())
            inside, earlier = Mask.of(fill(points[:, 1:], scan.grid.shape[1:])[None]), sections.get(height)
            sections[height] = inside if earlier is None else (earlier - inside) | (inside - earlier)
        masks[number] = planes.stacked(sections) if sections else Mask.empty()
    return masks


def _polygons(data: Dataset, number: int) -> Iterator[np.ndarray]:
    for roi in items(data, "ROIContourSequence"):
        if roi.ReferencedROINumber != number:
            continue
        for contour in items(roi, "ContourSequence"):
            if contour.ContourGeometricType in CLOSED and (values := numbers_of(contour, "ContourData")):
                yield lps_to_ras(np.reshape(values, (-1, 3)))


def _segments(data: Dataset, numbers: list[int], scan: Scan, names_scan: bool) -> dict[int, Mask]:
    """Decodes one frame at a time. highdicom would build a whole volume for each segment."""
    frames = frames_of(data)
    grids = _frame_grids(frames, scan)
    if scan.dicom and not (scan.grid.is_orthogonal and scan.shifts_mm is None):
        return _on_irregular_slices(data, numbers, grids, scan.grid, scan.dicom.positions_mm)
    heights = [float(scan.grid.to_index(grid.origin_mm)[0]) for grid in grids]
    is_parallel = all(abs(grid.directions[0] @ scan.grid.directions[0]) > PARALLEL_COSINE for grid in grids)
    stated_mm = _stated_step_mm(frames[0], "SpacingBetweenSlices")
    planes = Planes(scan, heights, names_scan, stated_mm) if is_parallel else None
    parts: dict[int, list[tuple[float, Mask]]] = {number: [] for number in numbers}
    for index, (grid, height) in enumerate(zip(grids, heights, strict=True)):
        # A parallel frame is first brought onto the pixels of slice 0.
        placed = replace(grid, origin_mm=grid.origin_mm - height * scan.grid.steps_mm[0]) if planes else grid
        target = replace(scan.grid, shape=(1, *scan.grid.shape[1:])) if planes else scan.grid
        for number, section in _sections(data, index, numbers).items():
            parts[number].append((height, move_mask(Mask.of(section[None]), placed, target)))
    masks = {}
    for number, own in parts.items():
        if planes and own:
            sections: dict[float, Mask] = defaultdict(Mask.empty)
            for height, mask in own:
                sections[planes.plane_at(height)] |= mask
            masks[number] = planes.stacked(sections)
        else:
            masks[number] = Mask.union(mask for _, mask in own)
    return masks


def _on_irregular_slices(
    data: Dataset, numbers: list[int], frames: list[Grid], grid: Grid, positions_mm: np.ndarray
) -> dict[int, Mask]:
    """Fills each slice of a tilted or uneven series, which is held as it was acquired, from the frames at its place."""
    slices = [replace(grid, shape=(1, *grid.shape[1:]), origin_mm=position_mm) for position_mm in positions_mm]
    parts: dict[int, list[Mask]] = {number: [] for number in numbers}
    for index, frame in enumerate(frames):
        is_parallel = np.abs(frame.directions[0] @ grid.directions[1:].T).max() < 1e-3
        reached = np.abs(frame.to_index(positions_mm)[:, 0]) <= (0.5 if is_parallel else np.inf)
        for number, section in _sections(data, index, numbers).items():
            for k in np.flatnonzero(reached):
                moved = move_mask(Mask.of(section[None]), frame, slices[k])
                parts[number].append(replace(moved, start=(int(k), *moved.start[1:])))
    return {number: Mask.union(own) for number, own in parts.items()}


def _sections(data: Dataset, index: int, numbers: list[int]) -> dict[int, np.ndarray]:
    """Returns what a frame holds of these segments."""
    if data.SegmentationType == "LABELMAP":
        values = frame_values(data, index)
        return {number: values == number for number in numbers}
    number = segment_number(data, index)
    if number not in numbers:
        return {}
    return {number: frame_values(data, index) > data.get("MaximumFractionalValue", 1) / 2}


def segment_number(data: Dataset, index: int) -> int:
    """Tells whose a frame is. That is 0 in a label map, whose frames hold all segments."""
    if data.SegmentationType == "LABELMAP":
        return 0
    groups = data[PER_FRAME].value[index]
    owner = groups if "SegmentIdentificationSequence" in groups else data[SHARED].value[0]
    return int(owner.SegmentIdentificationSequence[0].ReferencedSegmentNumber)


def frame_values(data: Dataset, index: int) -> np.ndarray:
    if data.BitsAllocated != 1 or data.file_meta.TransferSyntaxUID.is_compressed:
        return pydicom.pixels.pixel_array(data, index=index)
    # pydicom 3.0 cannot decode a single frame that starts in the middle of a byte.
    pixels = data.Rows * data.Columns
    first_byte, first_bit = divmod(index * pixels, 8)
    packed = np.frombuffer(data.PixelData, np.uint8)[first_byte : first_byte + pixels // 8 + 2]
    return np.unpackbits(packed, bitorder="little")[first_bit : first_bit + pixels].reshape(data.Rows, data.Columns)


def _frame_grids(frames: list[Dataset], scan: Scan) -> list[Grid]:
    """Returns each frame as a grid of one slice, as thick as the file says that it is."""
    grids = []
    for frame in frames:
        in_plane_mm = pixel_steps_mm(numbers_of(frame, "ImageOrientationPatient"), numbers_of(frame, "PixelSpacing"))
        normal = np.cross(*in_plane_mm)
        stated_mm = _stated_step_mm(frame, "SpacingBetweenSlices") or _stated_step_mm(frame, "SliceThickness")
        step_mm = (stated_mm or scan.grid.spacing_mm[0]) * normal / np.linalg.norm(normal)
        origin_mm = lps_to_ras(numbers_of(frame, "ImagePositionPatient"))
        grids.append(Grid((1, frame.Rows, frame.Columns), origin_mm, np.vstack([step_mm, in_plane_mm])))
    return grids


def _stated_step_mm(frame: Dataset, keyword: str) -> float | None:
    values = numbers_of(frame, keyword)
    return abs(values[0]) if values and abs(values[0]) > 0 else None
