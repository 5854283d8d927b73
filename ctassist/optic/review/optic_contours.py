"""`OpticContours`: one CT's contours, as Slicer, the command line and batches all check, change and export them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctassist.errors import InputError
from ctassist.optic.review.checked import CheckedContour, State, check_contours, combine
from ctassist.optic.review.descriptions import shortfalls
from ctassist.optic.review.drawing import Drawing, Drawn
from ctassist.optic.review.exported import ExportedStructures
from ctassist.optic.review.margin import Margin, MarginLike, checked_margin, checked_rounding, expand
from ctassist.optic.review.names import MAX_LENGTH
from ctassist.optic.review.noting import Shapes, WrittenRois, note_of
from ctassist.optic.review.preferences import Preferences
from ctassist.optic.review.prv import Prv, current_prv, layout_of
from ctassist.optic.review.record import CombinedRecord, OpticRecord, PrvRecord, Review
from ctassist.optic.structures import (
    COMBINED,
    EYE,
    LENS,
    PATHWAY,
    Organs,
    chosen_structures,
)
from ctassist.scan import Grid, Mask, Scan, Slices
from ctassist.scan.segment import Segment
from ctassist.scan.slices import SliceLayout
from ctassist.wording import Translate, english

if TYPE_CHECKING:
    import SimpleITK as sitk

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class OpticContours:
    """What `contour_optic` returns. Methods that change something return a new object.

    Example:
        >>> contours = ctassist.contour_optic("CT", organs="all")
        >>> contours["Lens_L"].volume_mm3
        >>> contours.with_prvs(3).reviewed_by("A. Planner").write_rtstruct("rtstruct.dcm")
    """

    scan: Scan = field(repr=False)
    record: OpticRecord = field(repr=False)
    drawing: Drawing = field(repr=False)
    uncertainty: np.ndarray | None = field(default=None, repr=False)
    """From 0 where the network is certain to 1 where its probability is one half. Results folders do not keep it."""
    uncertainty_start: tuple[int, ...] = field(default=(0, 0, 0), repr=False)
    """The scan's array index of `uncertainty[0, 0, 0]`."""
    slices: SliceLayout | None = field(default=None, repr=False)
    """Where the scan's slices lie, if its grid only approximates that, as in Slicer for an uneven series."""
    source: Scan | Slices | None = field(default=None, repr=False)
    """The DICOM series, if `scan` does not name it."""
    others: tuple[Drawn, ...] = field(default=(), repr=False)
    """If it was opened from a structure set: that set's other structures, to look at. No export holds them."""
    remarks: tuple[str, ...] = ()
    """What the user should know of that structure set."""

    @cached_property
    def structures(self) -> tuple[CheckedContour, ...]:
        """In the order of `ALL_STRUCTURES`: the left nerve, the right, the chiasm and so on. Some may be empty."""
        return check_contours(self.scan, self.record, self.drawing, self.slices)

    @cached_property
    def combined(self) -> CheckedContour | None:
        """The nerves and the chiasm as one structure, if that was asked for."""
        return combine(self.structures, self.record.combined, self.scan) if self.record.combined else None

    @property
    def with_union(self) -> tuple[CheckedContour, ...]:
        """`structures`, and then `combined`."""
        return (*self.structures, self.combined) if self.combined else self.structures

    def __getitem__(self, name: str) -> CheckedContour:
        """Returns a structure by its TG-263 name."""
        return {contour.structure.name: contour for contour in self.with_union}[name]

    @property
    def weights(self) -> str:
        return self.record.weights

    @property
    def has_pathway(self) -> bool:
        """Whether both nerves and the chiasm are among the structures, empty or not."""
        return all(part.name in self.record.structures for part in PATHWAY)

    @property
    def mr_refusal(self) -> str:
        """Why the MR was not used. Empty if it was, or if none was given."""
        return self.record.mr_refusal

    @property
    def missing(self) -> list[CheckedContour]:
        """The structures that contouring left empty, and that nobody has drawn or left out since."""
        return [c for c in self.structures if c.missing and c.structure.name not in self.record.left_out]

    @property
    def withheld(self) -> list[CheckedContour]:
        """Those of `missing` that a plan is incomplete without. A patient may well have no eye or no lens."""
        return [c for c in self.missing if c.structure.organ not in (EYE, LENS) and "no_eye" not in c.doubts]

    @property
    def to_export(self) -> list[CheckedContour]:
        """The structures that are neither empty nor left out."""
        return [c for c in self.with_union if c.mask.count and c.structure.name not in self.record.left_out]

    def shortfalls(self, tr: Translate = english) -> list[str]:
        """Says what is missing, why, and what to do, and why an MR was refused. It comes first wherever it is shown."""
        return shortfalls(self.missing, self.record, tr)

    @property
    def layout(self) -> SliceLayout:
        return self.slices or layout_of(self.scan.grid)

    @property
    def added(self) -> dict[str, Drawn]:
        """The segments that the user added, by ID."""
        return {key: named for key, named in self.drawing.segments.items() if key not in self.record.structures}

    @property
    def margins_mm(self) -> dict[str, Margin]:
        """The PRVs' margins, by their organs' TG-263 names."""
        return {name: saved.margin_mm for name, saved in self.record.prvs.items() if name in self.drawing.prvs}

    @cached_property
    def prvs(self) -> dict[str, Prv]:
        """By their organs' TG-263 names. An empty organ has none."""
        prvs = {}
        for contour in self.with_union:
            name = contour.structure.name
            if name in self.margins_mm and contour.mask.count:
                saved, named = self.record.prvs[name], self.drawing.prvs[name]
                prvs[name] = current_prv(contour, saved, named, self.layout, self.record.rounding)
        return prvs

    @property
    def state(self) -> State:
        """Reviewed once every structure that is to be exported is."""
        if self.to_export and all(contour.review for contour in self.to_export):
            return State.REVIEWED
        is_touched = any(contour.state != State.AUTOMATIC for contour in self.structures)
        has_drawn_prv = any(prv.kept_as_drawn for prv in self.prvs.values())
        return State.EDITED if is_touched or has_drawn_prv or self.added else State.AUTOMATIC

    def fitted(self) -> "OpticContours":
        """No one grid fits all slices of an uneven series. This takes the one that fits the organs, as Slicer does."""
        scan = self.scan
        if scan.shifts_mm is None:
            return self
        by_id = self.drawing.segments
        organs = Mask.union(by_id[key].mask for key in by_id if key in self.record.structures)
        even = Slices.of(scan.hu, scan.grid)
        slices = replace(even, positions_mm=even.positions_mm + scan.shifts_mm)
        return replace(self, scan=scan.near(organs.box if organs.count else scan.grid.box), slices=slices)

    def with_prvs(
        self, margin_mm: MarginLike | None, organs: Organs = "pathway", preferences: Preferences | None = None
    ) -> "OpticContours":
        """Builds PRVs from the organs as they are now, in place of any earlier ones. None removes them.

        The margin is one number, or three: left-right, front-back and up-down. One for the whole pathway is also the
        combined pathway's.
        """
        records, prvs = dict(self.record.prvs), dict(self.drawing.prvs)
        margin_mm = None if margin_mm is None else checked_margin(margin_mm)
        chosen, present = set(chosen_structures(organs)), [contour.structure for contour in self.with_union]
        if chosen.issuperset(PATHWAY):
            chosen.add(COMBINED)
        for structure in filter(chosen.__contains__, present):
            name = structure.name
            earlier, earlier_mm = prvs.pop(name, None), self.margins_mm.get(name)
            records.pop(name, None)
            if margin_mm is None:
                continue
            organ = self[name]
            mask = organ.mask
            if mask.count:
                mask = expand(mask, self.layout, margin_mm, self.record.rounding).mask
            records[name] = PrvRecord(margin_mm, mask.shape_key, organ.content_key)
            if earlier and earlier_mm == margin_mm:
                prvs[name] = replace(earlier, mask=mask)
            else:
                prv_name = (preferences or Preferences()).prv_name_of(structure, margin_mm)
                prvs[name] = Drawn(prv_name, organ.colour, mask)
        updated = replace(self, record=replace(self.record, prvs=records), drawing=replace(self.drawing, prvs=prvs))
        # No check depends on a PRV, so none is made again.
        vars(updated).update(structures=self.structures, combined=self.combined)
        return updated

    def with_rounding(self, rounding: str) -> "OpticContours":
        """Rounds all margins "outward" or to the "nearest" slice from now on. Painted PRVs stay as they are."""
        updated = replace(self, record=replace(self.record, rounding=checked_rounding(rounding)))
        for name, prv in self.prvs.items():
            if not prv.kept_as_drawn:
                updated = updated.with_prvs(prv.margin_mm, name)
        return updated

    def with_combined(self, is_wanted: bool = True, preferences: Preferences | None = None) -> "OpticContours":
        """Adds or removes the combined pathway. Its PRV's margin is the site's, or one that its parts share."""
        if is_wanted == bool(self.record.combined):
            return self
        if not is_wanted:
            without = self.with_prvs(None, COMBINED.name)
            record = replace(without.record, combined=None, left_out=self.record.left_out - {COMBINED.name})
            return replace(without, record=record)
        if not self.has_pathway:
            raise InputError("combined_without_parts")
        if COMBINED.name in self.added:
            raise InputError("bad_name", name=self.added[COMBINED.name].name)
        preferences = preferences or Preferences()
        looks = CombinedRecord(preferences.name_of(COMBINED), preferences.colour_of(COMBINED))
        margins_mm = {self.margins_mm.get(part.name) for part in PATHWAY}
        margin_mm = preferences.margins_mm.get(COMBINED.name, margins_mm.pop() if len(margins_mm) == 1 else None)
        return replace(self, record=replace(self.record, combined=looks)).with_prvs(
            margin_mm, COMBINED.name, preferences
        )

    def with_prvs_updated(self) -> "OpticContours":
        """Rebuilds the PRVs whose organs were edited, except those kept as drawn. Returns `self` if there are none."""
        updated = self
        for name, margin_mm in self.margins_mm.items():
            if self.record.prvs[name].organ_key == self[name].content_key:
                continue
            if name not in self.prvs or not self.prvs[name].kept_as_drawn:
                updated = updated.with_prvs(margin_mm, name)
        return updated

    def reviewed_by(self, reviewer: str | None, organs: Organs = "all") -> "OpticContours":
        """Marks structures as reviewed, until their next edit. None withdraws the reviews."""
        if reviewer is not None:
            reviewer = " ".join(reviewer.split())
            if not 0 < len(reviewer) <= MAX_LENGTH or not reviewer.isprintable():
                raise InputError("no_reviewer")
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        records = dict(self.record.structures)
        chosen = chosen_structures(organs)
        if COMBINED in chosen:
            chosen += PATHWAY
        for name in records.keys() & {structure.name for structure in chosen}:
            review = Review(reviewer, now, self[name].content_key) if reviewer else None
            records[name] = replace(records[name], review=review)
        return replace(self, record=replace(self.record, structures=records))

    def preferences(self, earlier: Preferences | None = None) -> Preferences:
        """Returns these names, colours and margins as a site's. Other structures keep those of `earlier`."""
        earlier = earlier or Preferences()
        names, colours = dict(earlier.names), dict(earlier.colours)
        present = {contour.structure.name for contour in self.with_union}
        margins_mm = {name: mm for name, mm in earlier.margins_mm.items() if name not in present}
        prv_names = {name: text for name, text in earlier.prv_names.items() if name in margins_mm}
        for contour in self.with_union:
            names[contour.structure.name], colours[contour.structure.name] = contour.name, contour.colour
        for name, margin_mm in self.margins_mm.items():
            margins_mm[name], prv_names[name] = margin_mm, self.drawing.prvs[name].name
        return Preferences(names, colours, margins_mm, prv_names, self.record.rounding, bool(self.combined))

    def to_sitk(self) -> "sitk.Image":
        """Returns a label map on the grid of `scan.to_sitk()`. docs/reference/organs.md lists its values."""
        labels = np.zeros(self.scan.grid.shape, np.uint8)
        for contour in self.structures:
            labels[contour.mask.box][contour.mask.voxels] = contour.structure.label
        return self.scan.grid.to_sitk(labels)

    def segments(self) -> Mapping[str, Segment]:
        """Returns what an export holds, by ID: the organs, the user's own segments, then the PRVs."""
        return self._for_export().segments()

    def export_names(self) -> list[str]:
        """Returns the names of `segments`, without building them."""
        return self._for_export().names()

    def write_rtstruct(
        self, path: PathLike, *, prv_mm: MarginLike | None = None, add_to: PathLike | None = None
    ) -> list[str]:
        """Writes an RT Structure Set on the CT's own slices.

        Each structure in `missing` gets an ROI without contours, named as in `NO_OpticChiasm`.

        Args:
            path: A new file, or an earlier export. Another program's file is refused.
            prv_mm: Adds PRVs of the nerves and the chiasm with this margin.
            add_to: A structure set of this CT. The file is then a copy of it, with these structures added.

        Returns:
            The names that the structures got.
        """
        contours = self if prv_mm is None else self.with_prvs(prv_mm)

        def note(written: WrittenRois, shapes: Shapes) -> str:
            made = note_of(contours.record, contours.drawing, self.structures, contours.prvs, written, shapes)
            return made.to_json()

        existing = None if add_to is None else Path(add_to)
        return contours._for_export().write_rtstruct(Path(path), self.source or self.scan, existing, note)

    def write_seg(self, path: PathLike, *, prv_mm: MarginLike | None = None) -> None:
        """Writes the same structures as a DICOM Segmentation."""
        contours = self if prv_mm is None else self.with_prvs(prv_mm)
        contours._for_export().write_seg(Path(path), self.source or self.scan)

    def write_seg_nrrd(self, path: PathLike, grid: Grid | None = None) -> None:
        """Writes the same structures as Slicer's segmentation file, on the scan's grid unless another is given."""
        self._for_export().write_seg_nrrd(Path(path), grid or self.scan.grid)

    def _for_export(self) -> ExportedStructures:
        organs = {contour.structure.name: contour for contour in self.to_export}
        added = {key: own for key, own in self.added.items() if own.mask.count and key not in self.record.left_out}
        prvs = {name: prv for name, prv in self.prvs.items() if name in organs}
        return ExportedStructures(
            organs, added, prvs, self.missing, " ".join(self.shortfalls()), self.state, self.layout
        )
