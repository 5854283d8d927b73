"""One CT's optic contours: checked, reviewed and exported the same way by Slicer, the command line and batches."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctassist.errors import InputError
from ctassist.optic.review import segments
from ctassist.optic.review.checked import CheckedContour, State, check_contours
from ctassist.optic.review.drawing import Drawing, Drawn
from ctassist.optic.review.margin import checked_margin, expand
from ctassist.optic.review.names import MAX_LENGTH, require_names
from ctassist.optic.review.preferences import Preferences
from ctassist.optic.review.prv import Prv, current_prv, layout_of
from ctassist.optic.review.record import PrvRecord, Record, Review
from ctassist.optic.structures import BY_NAME, FIRST_FREE_LABEL, chosen_structures, structure_named
from ctassist.scan import Grid, Mask, Scan, Segment, Slices
from ctassist.scan.slices import Layout

if TYPE_CHECKING:
    import SimpleITK as sitk

    from ctassist.io.dicom.source import SourceSeries

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class OpticContours:
    """What `contour_optic` returns. Methods that change something return a new object.

    Example:
        >>> found = ctassist.contour_optic("CT", organs="all")
        >>> found["Lens_L"].volume_mm3
        >>> found.with_prvs(3).reviewed_by("A. Planner").write_rtstruct("rtstruct.dcm")
    """

    scan: Scan = field(repr=False)
    record: Record = field(repr=False)
    drawing: Drawing = field(repr=False)
    uncertainty: np.ndarray | None = field(default=None, repr=False)
    """From 0 where the network is certain to 1 where its probability is one half. Results folders do not keep it."""
    uncertainty_start: tuple[int, ...] = field(default=(0, 0, 0), repr=False)
    """The scan's array index of `uncertainty[0, 0, 0]`."""
    slices: Layout | None = field(default=None, repr=False)
    """Where the scan's slices lie, if its grid only approximates that, as in Slicer for an uneven series."""
    source: Scan | Slices | None = field(default=None, repr=False)
    """The DICOM series, if `scan` does not name it."""

    @cached_property
    def structures(self) -> tuple[CheckedContour, ...]:
        """In the order of their labels: left nerve, right nerve, chiasm, eyes, lenses."""
        return check_contours(self.scan, self.record, self.drawing)

    def __getitem__(self, name: str) -> CheckedContour:
        """Returns a structure by its TG-263 name."""
        return {contour.structure.name: contour for contour in self.structures}[name]

    @property
    def weights(self) -> str:
        return self.record.weights

    @property
    def layout(self) -> Layout:
        return self.slices or layout_of(self.scan.grid)

    @property
    def added(self) -> dict[str, Drawn]:
        """The segments that the user added, by ID."""
        return {key: drawn for key, drawn in self.drawing.segments.items() if key not in self.record.structures}

    @property
    def margins_mm(self) -> dict[str, float]:
        """The PRVs' margins, by their organs' TG-263 names."""
        return {name: saved.margin_mm for name, saved in self.record.prvs.items() if name in self.drawing.prvs}

    @cached_property
    def prvs(self) -> dict[str, Prv]:
        """By their organs' TG-263 names. An empty organ has none."""
        prvs = {}
        for contour in self.structures:
            name = contour.structure.name
            if name in self.margins_mm and contour.mask.count:
                prvs[name] = current_prv(contour, self.record.prvs[name], self.drawing.prvs[name], self.layout)
        return prvs

    @property
    def state(self) -> State:
        """Reviewed once every structure that is to be exported is."""
        exported = self._exported()
        if exported and all(contour.review for contour in exported):
            return State.REVIEWED
        is_touched = any(contour.state != State.AUTOMATIC for contour in self.structures)
        has_drawn_prv = any(prv.kept_as_drawn for prv in self.prvs.values())
        return State.EDITED if is_touched or has_drawn_prv or self.added else State.AUTOMATIC

    def with_prvs(
        self, margin_mm: float | None, organs: str | Iterable[str] = "pathway", preferences: Preferences | None = None
    ) -> "OpticContours":
        """Builds PRVs from the organs as they are now, in place of any earlier ones. None removes them."""
        records, drawn = dict(self.record.prvs), dict(self.drawing.prvs)
        if margin_mm is not None:
            margin_mm = float(checked_margin(margin_mm))
        for structure in chosen_structures(organs):
            name = structure.name
            earlier, earlier_mm = drawn.pop(name, None), self.margins_mm.get(name)
            records.pop(name, None)
            if margin_mm is None or name not in self.record.structures:
                continue
            organ = self[name]
            mask = expand(organ.mask, self.layout, margin_mm).mask if organ.mask.count else Mask.empty()
            records[name] = PrvRecord(margin_mm, mask.shape_key, organ.content_key)
            if earlier and earlier_mm == margin_mm:
                drawn[name] = replace(earlier, mask=mask)
            else:
                drawn[name] = Drawn(
                    (preferences or Preferences()).prv_name_of(structure, margin_mm), organ.colour, mask
                )
        result = replace(self, record=replace(self.record, prvs=records), drawing=replace(self.drawing, prvs=drawn))
        vars(result)["structures"] = self.structures  # No check depends on a PRV, so none is made again.
        return result

    def with_prvs_updated(self) -> "OpticContours":
        """Rebuilds the PRVs whose organs were edited, except those kept as drawn. Returns `self` if there are none."""
        updated = self
        for name, margin_mm in self.margins_mm.items():
            if self.record.prvs[name].organ_key == self[name].content_key:
                continue
            if name not in self.prvs or not self.prvs[name].kept_as_drawn:
                updated = updated.with_prvs(margin_mm, name)
        return updated

    def reviewed_by(self, reviewer: str | None, organs: str | Iterable[str] = "all") -> "OpticContours":
        """Marks structures as reviewed, until their next edit. None withdraws the reviews."""
        if reviewer is not None:
            reviewer = " ".join(reviewer.split())
            if not 0 < len(reviewer) <= MAX_LENGTH or not reviewer.isprintable():
                raise InputError("no_reviewer")
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        records = dict(self.record.structures)
        for name in records.keys() & {structure.name for structure in chosen_structures(organs)}:
            review = Review(reviewer, now, self[name].content_key) if reviewer else None
            records[name] = replace(records[name], review=review)
        return replace(self, record=replace(self.record, structures=records))

    def preferences(self, earlier: Preferences | None = None) -> Preferences:
        """Returns these names, colours and margins as a site's. Other structures keep those of `earlier`."""
        earlier = earlier or Preferences()
        names, colours = dict(earlier.names), dict(earlier.colours)
        margins_mm = {name: mm for name, mm in earlier.margins_mm.items() if name not in self.record.structures}
        prv_names = {name: text for name, text in earlier.prv_names.items() if name in margins_mm}
        for contour in self.structures:
            names[contour.structure.name], colours[contour.structure.name] = contour.name, contour.colour
        for name, margin_mm in self.margins_mm.items():
            margins_mm[name], prv_names[name] = margin_mm, self.drawing.prvs[name].name
        return Preferences(names, colours, margins_mm, prv_names)

    def to_sitk(self) -> "sitk.Image":
        """Returns a label map on the grid of `scan.to_sitk()`.

        The nerves are 1 (left) and 2, the chiasm is 3, the eyes are 4 (left) and 5, and the lenses 7 (left) and 8.
        """
        labels = np.zeros(self.scan.grid.shape, np.uint8)
        for contour in self.structures:
            labels[contour.mask.box][contour.mask.voxels] = contour.structure.label
        return self.scan.grid.to_sitk(labels)

    def segments(self) -> Mapping[str, Segment]:
        """Returns what an export holds, by ID: the organs, the user's own segments, then the PRVs."""
        return self._segments(None)

    def export_names(self) -> list[str]:
        """Returns the names of `segments`, without building them."""
        organs, added, prvs = self._for_export()
        parts: list[CheckedContour | Drawn | Prv] = [*organs.values(), *added.values(), *prvs.values()]
        return [part.name.strip() for part in parts]

    def write_rtstruct(
        self, path: PathLike, *, prv_mm: float | None = None, add_to: PathLike | None = None
    ) -> list[str]:
        """Writes an RT Structure Set on the CT's own slices.

        Args:
            path: A new file, or an earlier export. Another program's file is refused.
            prv_mm: Adds PRVs of the nerves and the chiasm with this margin.
            add_to: A structure set of this CT. The file is then a copy of it, with these structures added.

        Returns:
            The names that the structures got.
        """
        from ctassist.io.dicom.rtstruct import write_structure_set

        source, placed = self._on_source(prv_mm)
        return write_structure_set(Path(path), source, placed, self._title(), None if add_to is None else Path(add_to))

    def write_seg(self, path: PathLike, *, prv_mm: float | None = None) -> None:
        """Writes the same structures as a DICOM Segmentation."""
        from ctassist.io.dicom.seg import write_seg

        write_seg(Path(path), *self._on_source(prv_mm), self._title())

    def write_seg_nrrd(self, path: PathLike, grid: Grid | None = None) -> None:
        """Writes the same structures as Slicer's segmentation file, on the scan's grid unless another is given."""
        from ctassist.io.seg_nrrd import write_seg_nrrd

        exported, free_labels, labelled = self.segments(), itertools.count(FIRST_FREE_LABEL), {}
        for key, segment in exported.items():
            labelled[BY_NAME[key].label if key in self.record.structures else next(free_labels)] = segment
        write_seg_nrrd(Path(path), grid or self.scan.grid, labelled, list(exported))

    def _exported(self) -> list[CheckedContour]:
        return [c for c in self.structures if c.mask.count and c.structure.name not in self.record.left_out]

    def _title(self) -> str:
        return f"CTAssist optic pathway: {self.state}, unapproved"

    def _on_source(self, prv_mm: float | None) -> tuple["SourceSeries", list[Segment]]:
        from ctassist.io.dicom.source import SourceSeries

        source = SourceSeries.of(self.source or self.scan)
        contours = self if prv_mm is None else self.with_prvs(prv_mm)
        return replace(source, resampled_grid=None), list(contours._segments(source).values())

    def _for_export(self) -> tuple[dict[str, CheckedContour], dict[str, Drawn], dict[str, Prv]]:
        organs = {contour.structure.name: contour for contour in self._exported()}
        added = {key: own for key, own in self.added.items() if own.mask.count and key not in self.record.left_out}
        return organs, added, {name: prv for name, prv in self.prvs.items() if name in organs}

    def _segments(self, source: "SourceSeries | None") -> dict[str, Segment]:
        """With `source`, the masks lie on its pixels, and PRVs are built there so that their margins stay true."""
        organs, added, prvs = self._for_export()
        if not organs and not added:
            raise InputError("nothing_to_export")
        require_names(
            [(contour.name, contour.structure) for contour in organs.values()]
            + [(own.name, structure_named(own.name)) for own in added.values()]
            + [(prv.name, prv.organ.structure) for prv in prvs.values()]
        )

        def placed(segment: Segment) -> Segment:
            return source.placed([segment])[0] if source else segment

        result = {name: placed(segments.organ_segment(contour, self.weights)) for name, contour in organs.items()}
        result |= {key: placed(segments.added_segment(own)) for key, own in added.items()}
        for name, prv in prvs.items():
            if prv.kept_as_drawn:
                result[prv.key] = placed(segments.prv_segment(prv, self.weights))
            else:
                layout = source.layout if source else self.layout
                result[prv.key] = segments.built_prv_segment(prv, result[name].mask, layout, self.weights)
        return result
