"""RT Structure Sets and DICOM Segmentations."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from ctassist.errors import InputError
from ctassist.io.dicom.headers import DAMAGE, frames_of, headers_of, is_dicom, normal_of
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.raster import fill
from ctassist.scan.grid import LPS_RAS, Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.section import move_mask

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


@dataclass(frozen=True)
class ContourFile:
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
        """None for any other kind of file."""
        try:
            if not is_dicom(path):
                return None
            if pydicom.dcmread(path, force=True, specific_tags=["Modality"], stop_before_pixels=True).get(
                "Modality"
            ) not in ("RTSTRUCT", "SEG"):
                return None
            data = pydicom.dcmread(path, stop_before_pixels=True, force=True)
            frames = data.get("ReferencedFrameOfReferenceSequence") or ()
            studies = [study for frame in frames for study in frame.get("RTReferencedStudySequence") or ()]
            series = [s for study in studies for s in study.get("RTReferencedSeriesSequence") or ()]
            series += data.get("ReferencedSeriesSequence") or ()
            names = {
                int(roi.ROINumber): str(roi.get("ROIName") or "") for roi in data.get("StructureSetROISequence") or ()
            }
            # Templates leave many structures empty.
            drawn = {
                int(roi.ReferencedROINumber)
                for roi in data.get("ROIContourSequence") or ()
                if roi.get("ContourSequence")
            }
            names = {number: name for number, name in names.items() if number in drawn}
            names |= {int(s.SegmentNumber): str(s.get("SegmentLabel") or "") for s in data.get("SegmentSequence") or ()}
            series_uids = frozenset(filter(None, (s.get("SeriesInstanceUID") for s in series)))
            frame_uids = frozenset(filter(None, (f.get("FrameOfReferenceUID") for f in (data, *frames))))
        except (*DAMAGE, AttributeError) as error:
            raise InputError("unreadable", path=str(path)) from error
        made = f"{data.get('StructureSetDate') or ''} {data.get('StructureSetTime') or ''}"
        approved = data.get("ApprovalStatus") == "APPROVED"
        return cls(path, names, series_uids, frame_uids, str(data.get("PatientID") or ""), approved, made)

    def read(self, scan: Scan, wanted: Callable[[str], object]) -> list[LabelledMask]:
        if scan.dicom and self.frame_uids:
            (image,) = headers_of(scan.dicom.files[:1], scan.dicom.frames[:1])
            if (
                image.get("FrameOfReferenceUID") not in self.frame_uids
                and image.get("SeriesInstanceUID") not in self.series_uids
            ):
                raise InputError("other_ct", path=str(self.path))
        try:
            data = pydicom.dcmread(self.path, force=True)
            # The observations come last, so a truncated file lacks some.
            if data.Modality == "RTSTRUCT" and len(data.get("RTROIObservationsSequence") or ()) == 0:
                raise InputError("not_rtstruct", path=str(self.path))
            read = _roi if data.Modality == "RTSTRUCT" else _segment
            return [LabelledMask(str(n), name, read(data, n, scan)) for n, name in self.names.items() if wanted(name)]
        except InputError:
            raise
        except (*DAMAGE, AttributeError, RuntimeError) as error:
            raise InputError("unreadable", path=str(self.path)) from error


def _roi(data: Dataset, number: int, scan: Scan) -> Mask:
    """A contour inside another is a hole."""
    grid = scan.grid
    sections: dict[int, np.ndarray] = {}
    heights = grid.to_index(scan.dicom.positions_mm)[:, 0] if scan.dicom else np.arange(grid.shape[0])
    rois = [roi for roi in data.ROIContourSequence if roi.ReferencedROINumber == number]
    for contour in (c for roi in rois for c in roi.get("ContourSequence") or () if c.ContourGeometricType in CLOSED):
        points = grid.to_index(np.reshape(contour.ContourData, (-1, 3)).astype(float) * LPS_RAS)
        if np.ptp(points[:, 0]) > 0.5:
            raise InputError("off_slice", path=str(data.filename))
        k = int(np.abs(heights - points[:, 0].mean()).argmin())
        if abs(heights[k] - points[:, 0].mean()) <= 0.5:
            sections[k] = sections.get(k, False) ^ fill(points[:, 1:], grid.shape[1:])
    # A resampled scan has slices between the source's.
    nearest = np.abs(heights[:, None] - np.arange(grid.shape[0])).argmin(0)
    found = [np.insert(np.argwhere(sections[k]), 0, z, axis=1) for z, k in enumerate(nearest) if k in sections]
    return Mask.at(np.concatenate([np.empty((0, 3), int), *found]))


def _segment(data: Dataset, number: int, scan: Scan) -> Mask:
    mask, pixels = Mask.at(np.empty((0, 3), int)), data.pixel_array.reshape(-1, data.Rows, data.Columns)
    for frame, groups, values in zip(frames_of(data), data.PerFrameFunctionalGroupsSequence, pixels, strict=True):
        if data.SegmentationType == "LABELMAP":
            inside = values == number
        else:
            owner = groups if "SegmentIdentificationSequence" in groups else data.SharedFunctionalGroupsSequence[0]
            if owner.SegmentIdentificationSequence[0].ReferencedSegmentNumber != number:
                continue
            inside = values > data.get("MaximumFractionalValue", 1) / 2
        directions = np.reshape(frame.ImageOrientationPatient, (2, 3)).astype(float)[::-1]
        step_mm = float(frame.get("SpacingBetweenSlices") or scan.grid.spacing_mm[0])
        steps = np.vstack([normal_of(frame) * step_mm, directions * np.array(frame.PixelSpacing, float)[:, None]])
        plane = Grid((1, *inside.shape), np.array(frame.ImagePositionPatient, float) * LPS_RAS, steps * LPS_RAS)
        mask |= move_mask(Mask.of(inside[None]), plane, scan.grid)
    return mask
