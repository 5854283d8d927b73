"""Gathering what the stages drew, and making an `OpticContours` of it or putting it into one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ctassist.optic.contouring.estimate import Patch, joined_patches
from ctassist.optic.contouring.result import StageResult
from ctassist.optic.review.drawing import Drawing, Drawn
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.preferences import Preferences
from ctassist.optic.review.record import OpticRecord, Origin, StructureRecord, joined_weights
from ctassist.optic.structures import BY_NAME, ORBITAL
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.slices import SliceLayout

# A structure's uncertainty ends within so many voxels of its mask.
UNCERTAIN_VOXELS = 4


@dataclass(frozen=True)
class FoundOrgan:
    record: StructureRecord
    mask: Mask
    modelled: Mask = field(default_factory=Mask.empty)


@dataclass
class FoundOrgans:
    """What all the stages drew. Each adds to it."""

    structures: dict[str, FoundOrgan] = field(default_factory=dict)
    usual: dict[str, list[float]] = field(default_factory=dict)
    uncertainty: list[Patch] = field(default_factory=list)
    mr_refusal: str = ""
    not_shown: tuple[str, ...] = ()

    def add(
        self, result: StageResult, grid: Grid, origin: Origin = Origin.CT, names: Collection[str] | None = None
    ) -> "FoundOrgans":
        """Takes a stage's structures, or only those in `names`, in place of any earlier ones."""
        taken = [contour for contour in result.structures if names is None or contour.name in names]
        for contour in taken:
            record = StructureRecord(
                contour.mask.shape_key,
                tuple(map(float, contour.gaps_mm)),
                float(contour.confidence),
                contour.doubts,
                tuple(tuple(grid.to_index(np.array(point)).round(3).tolist()) for point in contour.least_certain_mm),
                agreement=contour.agreement,
                weights=result.weights,
                origin=origin,
            )
            self.structures[contour.name] = FoundOrgan(record, contour.mask, contour.modelled)
        if any(contour.mask.count for contour in taken):
            self.uncertainty.append((result.uncertainty, result.uncertainty_start))
        own = _range_keys(contour.name for contour in taken)
        self.usual = {**result.usual, **{key: limits for key, limits in self.usual.items() if key not in own}}
        return self

    def add_empty(self, names: Iterable[str], *doubts: str) -> None:
        for name in names:
            self.structures[name] = FoundOrgan(StructureRecord(Mask.empty().shape_key, (), 0.0, doubts), Mask.empty())

    def note(self, name: str, doubts: Iterable[str] = (), origin: Origin | None = None, weights: str = "") -> None:
        """Adds to what is recorded of a structure, if a stage has drawn it."""
        if name in self.structures:
            record = self.structures[name].record
            record = replace(
                record,
                doubts=tuple(dict.fromkeys([*record.doubts, *doubts])),
                origin=origin or record.origin,
                weights=joined_weights([record.weights, weights]),
            )
            self.structures[name] = replace(self.structures[name], record=record)

    def keep_apart(self) -> None:
        """Gives a voxel that two stages drew to the organ that is listed first, since a label map allows no overlap."""
        taken = Mask.empty()
        for name in filter(self.is_filled, BY_NAME):
            organ = self.structures[name]
            if BY_NAME[name] not in ORBITAL:
                mask = organ.mask - taken
                self.structures[name] = FoundOrgan(
                    replace(organ.record, shape_key=mask.shape_key), mask, organ.modelled
                )
            taken |= organ.mask

    def is_filled(self, name: str) -> bool:
        return name in self.structures and self.structures[name].mask.count > 0

    def as_contours(self, scan: Scan, preferences: Preferences, slices: SliceLayout | None = None) -> OpticContours:
        """Returns new contours, with a site's names, colours and PRVs."""
        nothing = OpticContours(scan, OpticRecord({}, {}, rounding=preferences.rounding), Drawing({}), slices=slices)
        contours = self.put_into(nothing, self.structures, preferences)
        return replace(contours, record=replace(contours.record, mr_refusal=self.mr_refusal, not_shown=self.not_shown))

    def put_into(self, contours: OpticContours, names: Collection[str], preferences: Preferences) -> OpticContours:
        """Returns `contours` with the structures in `names` replaced. They keep their names, colours and margins.

        A review stays if the mask is the same. Structures that are new get the site's preferences.
        """
        records, drawing = dict(contours.record.structures), contours.drawing
        segments, modelled = dict(drawing.segments), dict(drawing.modelled)
        replaced = Mask.union(segments[name].mask for name in names if name in segments)
        for name in names:
            organ, structure = self.structures[name], BY_NAME[name]
            records[name] = replace(organ.record, review=records[name].review if name in records else None)
            looks = segments.get(name) or Drawn(
                preferences.name_of(structure), preferences.colour_of(structure), organ.mask
            )
            segments[name], modelled[name] = replace(looks, mask=organ.mask), organ.modelled
        own = _range_keys(names)
        record = replace(
            contours.record,
            usual={**self.usual, **{key: limits for key, limits in contours.record.usual.items() if key not in own}},
            structures={name: records[name] for name in BY_NAME if name in records},
        )
        patches = [*_cleared(contours, replaced), *self.uncertainty]
        uncertainty, start = joined_patches(patches) if patches else (None, (0, 0, 0))
        updated = replace(
            contours,
            record=record,
            drawing=Drawing(segments, drawing.prvs, {name: mask for name, mask in modelled.items() if mask.count}),
            uncertainty=uncertainty,
            uncertainty_start=start,
        ).with_prvs_updated()
        for name in (records.keys() - contours.record.structures.keys()) & preferences.margins_mm.keys():
            updated = updated.with_prvs(preferences.margins_mm[name], name, preferences)
        return updated


def _range_keys(names: Iterable[str]) -> set[str]:
    """Names these organs' ranges of usual volumes. Each stage has its own, as the MR's brainstem ends elsewhere."""
    return {f"{BY_NAME[name].organ.key}_mm3" for name in names}


def _cleared(contours: OpticContours, replaced: Mask) -> list[Patch]:
    """Returns the contours' uncertainty, set to 0 round the masks that are replaced."""
    if contours.uncertainty is None:
        return []
    values = contours.uncertainty.copy()
    if replaced.count:
        low = np.subtract(replaced.start, contours.uncertainty_start)
        high = low + replaced.voxels.shape + UNCERTAIN_VOXELS
        values[tuple(map(slice, (low - UNCERTAIN_VOXELS).clip(0), high.clip(0)))] = 0
    return [(values, contours.uncertainty_start)]
