"""What an export of the contours holds, and writing it as an RTSTRUCT, a DICOM SEG or Slicer's segmentation file."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ctassist.errors import InputError
from ctassist.optic.review import segments
from ctassist.optic.review.checked import CheckedContour, State
from ctassist.optic.review.drawing import Drawn
from ctassist.optic.review.names import require_names
from ctassist.optic.review.noting import Shapes, WrittenRois
from ctassist.optic.review.prv import Prv
from ctassist.optic.structures import CHIASM, FIRST_FREE_LABEL, structure_named
from ctassist.scan import Grid, Scan, Slices
from ctassist.scan.segment import Segment
from ctassist.scan.slices import SliceLayout

if TYPE_CHECKING:
    from ctassist.io.dicom.source import SourceSeries

NO_CHIASM = "NO CHIASM"


@dataclass(frozen=True, eq=False)
class ExportedStructures:
    """The structures that are ticked and not empty, and what the file says of those that are missing."""

    organs: Mapping[str, CheckedContour]
    added: Mapping[str, Drawn]
    """The user's own segments, by ID."""
    prvs: Mapping[str, Prv]
    """By their organs' names."""
    missing: Sequence[CheckedContour]
    shortfalls: str
    state: State
    layout: SliceLayout

    def names(self) -> list[str]:
        """Returns the names of `segments`, without building them."""
        return [
            *(segments.export_name(contour.name, contour) for contour in self.organs.values()),
            *(own.name.strip() for own in self.added.values()),
            *(segments.export_name(prv.name, prv.organ) for prv in self.prvs.values()),
        ]

    def segments(self, source: "SourceSeries | None" = None) -> dict[str, Segment]:
        """Returns the organs, the user's own segments, then the PRVs, by ID.

        With `source`, the masks lie on its pixels, and PRVs are built there so that their margins stay true.
        """
        if not self.organs and not self.added:
            raise InputError("nothing_to_export")
        require_names(
            [(contour.name, contour.structure) for contour in self.organs.values()]
            + [(own.name, structure_named(own.name)) for own in self.added.values()]
            + [(prv.name, prv.organ.structure) for prv in self.prvs.values()]
        )

        def placed(segment: Segment) -> Segment:
            return source.placed([segment])[0] if source else segment

        by_id = {name: placed(segments.organ_segment(contour)) for name, contour in self.organs.items()}
        by_id |= {key: placed(segments.added_segment(own)) for key, own in self.added.items()}
        for name, prv in self.prvs.items():
            # An organ in the padding of a resampled scan has no pixels to build on.
            if prv.kept_as_drawn or not by_id[name].mask.count:
                by_id[prv.key] = placed(segments.prv_segment(prv))
            else:
                layout = source.layout if source else self.layout
                by_id[prv.key] = segments.built_prv_segment(prv, by_id[name].mask, layout)
        return by_id

    def write_rtstruct(
        self, path: Path, ct: Scan | Slices, add_to: Path | None, note: Callable[[WrittenRois, Shapes], str]
    ) -> list[str]:
        """Returns the names that the structures got. `note` makes the text that the file carries beside them."""
        from ctassist.io.dicom.rtstruct import write_structure_set
        from ctassist.io.dicom.source import SourceSeries

        source = SourceSeries.of(ct)
        placed = self.segments(source)
        shapes = source.layout.shape, source.resampled_grid.shape if source.resampled_grid else None

        def note_on(rois: Sequence[tuple[int, str, str]]) -> str:
            written = {key: (segment.mask, roi) for (key, segment), roi in zip(placed.items(), rois, strict=False)}
            return note(written, shapes)

        names = write_structure_set(
            path,
            replace(source, resampled_grid=None),
            [*placed.values(), *map(segments.missing_segment, self.missing)],
            self._title(),
            add_to,
            label=NO_CHIASM if self._lacks_chiasm() else "CTAssist",
            description=self.shortfalls,
            note=note_on,
        )
        return names[: len(placed)]

    def write_seg(self, path: Path, ct: Scan | Slices) -> None:
        from ctassist.io.dicom.seg import write_seg
        from ctassist.io.dicom.source import SourceSeries

        source = SourceSeries.of(ct)
        placed = list(self.segments(source).values())
        write_seg(path, replace(source, resampled_grid=None), placed, self._title(), self.shortfalls)

    def write_seg_nrrd(self, path: Path, grid: Grid) -> None:
        from ctassist.io.seg_nrrd import write_seg_nrrd

        by_id, free_labels, by_label = self.segments(), itertools.count(FIRST_FREE_LABEL), {}
        for key, segment in by_id.items():
            label = self.organs[key].structure.label if key in self.organs else next(free_labels)
            by_label[label] = segment
        write_seg_nrrd(path, grid, by_label, list(by_id))

    def _lacks_chiasm(self) -> bool:
        is_missing = any(contour.structure is CHIASM for contour in self.missing)
        return is_missing or any("no_chiasm" in contour.doubts for contour in self.organs.values())

    def _title(self) -> str:
        title = f"CTAssist optic pathway: {self.state}, unapproved"
        return f"{title}, {NO_CHIASM}" if self._lacks_chiasm() else title
