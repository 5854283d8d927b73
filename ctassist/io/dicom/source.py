"""The series that an export refers to, and putting a mask on its slices."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from ctassist.errors import InputError
from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import headers_of, instance_uid, parsing, read_header, text_of
from ctassist.io.dicom.identity import EVEN_IF_EMPTY, item, valid_copy, valid_identity, valid_values
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.section import most_covered
from ctassist.scan.segment import Segment
from ctassist.scan.slices import SliceLayout, Slices


@dataclass(frozen=True, eq=False)
class SourceSeries:
    """A CT's DICOM images. It reads no pixels, and only as much of the headers as an export needs."""

    layout: SliceLayout
    files: tuple[Path, ...] = field(repr=False)
    frames: tuple[int, ...] = field(repr=False)
    header: Dataset = field(repr=False)
    """The first slice's."""
    resampled_grid: Grid | None = None
    """The grid that masks come on, where that is not the series' own pixels."""
    _instance_uids: dict[Path, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, ct: "Scan | Slices | SourceSeries") -> "SourceSeries":
        """Masks for a `Scan` lie on its grid, and masks for `Slices` on their pixels."""
        if isinstance(ct, SourceSeries):
            return ct
        dicom = ct.dicom if isinstance(ct, Scan) else ct
        if dicom is None or not dicom.files:
            raise InputError("no_dicom")
        (header,) = headers_of(dicom.files[:1], dicom.frames[:1])
        if isinstance(ct, Slices):
            return cls(ct, ct.files, ct.frames, header)
        thickness_mm = float(str(valid_values(header, ["SliceThickness"]).get("SliceThickness", 0)))
        if thickness_mm <= 0:
            thickness_mm = float(ct.grid.spacing_mm[0])
        layout = SliceLayout((header.Rows, header.Columns), dicom.positions_mm, ct.grid.steps_mm[1:], thickness_mm)
        return cls(layout, dicom.files, dicom.frames, header, ct.grid if ct.resampled else None)

    @property
    def series_uid(self) -> str:
        return objects.required(self.header, "SeriesInstanceUID")

    def has_uid(self, index: int) -> bool:
        """Tells if a slice can be referred to. Some anonymisers remove UIDs."""
        return bool(self._instance_uid(self.files[index]))

    @cached_property
    def identity(self) -> Dataset:
        """The patient and study that every export is filed under."""
        with parsing(self.files[0]):
            identity = valid_identity(read_header(self.files[0]))
        identity.update(item(StudyInstanceUID=self._stated_or_derived("StudyInstanceUID")))
        return identity

    @cached_property
    def frame_of_reference(self) -> Dataset:
        frame = valid_copy(self.header, ["PositionReferenceIndicator"])
        frame.update(item(FrameOfReferenceUID=self._stated_or_derived("FrameOfReferenceUID")))
        return frame

    @cached_property
    def key(self) -> str:
        """What tells this series from any other. Without UIDs, that is its middle file's content."""
        stated = text_of(self.header, "SeriesInstanceUID") or self._instance_uid(self.files[0])
        return stated or hashlib.sha256(self.files[len(self.files) // 2].read_bytes()).hexdigest()

    def stand_in(self, sop_class: str, uid: str) -> Dataset:
        """Makes a valid header of one of the images for highdicom, without the patient."""
        return item(
            **dict.fromkeys(EVEN_IF_EMPTY),
            Modality="CT",
            SOPClassUID=sop_class,
            SOPInstanceUID=uid,
            SeriesInstanceUID=self.series_uid,
            StudyInstanceUID=self.identity.StudyInstanceUID,
            FrameOfReferenceUID=self.frame_of_reference.FrameOfReferenceUID,
        )

    def placed(self, segments: Iterable[Segment]) -> list[Segment]:
        """Returns the segments on the series' own pixels."""
        if self.resampled_grid is None:
            return list(segments)
        return [replace(s, mask=on_slices(s.mask, self.resampled_grid, self.layout), depth=None) for s in segments]

    def reference(self, index: int, *, whole_file: bool = False) -> Dataset:
        """Makes the item that refers to a slice, or with `whole_file` to the file that it is a frame of."""
        frame, uid = self.frames[index], self._instance_uid(self.files[index])
        if not uid:
            raise InputError("missing_attribute", attribute="SOPInstanceUID")
        data = item(ReferencedSOPClassUID=objects.image_class(self.header, frame), ReferencedSOPInstanceUID=uid)
        if frame and not whole_file:
            data.ReferencedFrameNumber = frame
        return data

    def instances(self, indices: Iterable[int]) -> list[Dataset]:
        """Makes one item for each file that holds any of these slices."""
        one_of_each = {self.files[index]: index for index in indices}
        return [self.reference(index, whole_file=True) for index in one_of_each.values()]

    def require_other_than(self, path: Path, *inputs: Path | None) -> None:
        """Refuses to write to one of the series' files, or to another input."""
        if path.exists() and any(file and file.exists() and path.samefile(file) for file in (*self.files, *inputs)):
            raise InputError("overwrites_input", path=str(path))

    def _stated_or_derived(self, keyword: str) -> str:
        """A missing UID is derived from the series, so that all its exports share it."""
        return text_of(self.header, keyword) or generate_uid(entropy_srcs=[keyword, self.key])

    def _instance_uid(self, file: Path) -> str:
        if file not in self._instance_uids:
            self._instance_uids[file] = instance_uid(file)
        return self._instance_uids[file]


def on_slices(mask: Mask, grid: Grid, layout: SliceLayout) -> Mask:
    """Moves a mask from the orthogonal resampling of a tilted or uneven series to the series' own pixels.

    A slice stands for the slab that reaches halfway to its neighbours. It gets the mask's mean area within that slab,
    in the pixels that the mask covers most. So the volume is kept, and a thin part between two slices is not lost.
    """
    if not mask.count:
        return mask
    origins = grid.to_index(layout.positions_mm)
    bounds = np.concatenate([[-0.5], (origins[1:, 0] + origins[:-1, 0]) / 2, [grid.shape[0] - 0.5]])
    sections = np.arange(mask.box[0].start, mask.box[0].stop)
    overlap = np.minimum(bounds[1:, None], sections + 0.5) - np.maximum(bounds[:-1, None], sections - 0.5)
    shares = overlap.clip(0) / np.diff(bounds)[:, None]
    indices = [np.empty((0, 3), int)]
    for index in np.flatnonzero(shares.max(1) > 0.01):
        cover = np.tensordot(shares[index], mask.voxels, 1)
        pixels = np.argwhere(most_covered(cover)) + mask.start[1:]
        pixels -= np.rint(origins[index, 1:]).astype(int)
        pixels = pixels[((pixels >= 0) & (pixels < layout.size)).all(1)]
        indices.append(np.insert(pixels, 0, index, axis=1))
    return Mask.at(np.concatenate(indices))
