"""The checks on each structure as it is now, whether it comes from the networks, a scene or a results folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from ctassist.optic.contouring.checks import size_doubts
from ctassist.optic.doubts import NOTICES
from ctassist.optic.review.drawing import Drawing, Drawn
from ctassist.optic.review.gaps import open_gaps_mm, pieces_of
from ctassist.optic.review.record import CombinedRecord, OpticRecord, Origin, Review, joined_weights
from ctassist.optic.structures import BRAINSTEM, BY_NAME, CHIASM, COMBINED, NERVE, ON_MR, PATHWAY, Colour, Structure
from ctassist.scan.grid import Grid, Point, as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.slices import SliceLayout

SIZE_DOUBTS = ("not_found", "unusual_volume", "asymmetric")
GAP_DOUBTS = ("gap", "edited_gap")


class State(StrEnum):
    AUTOMATIC = "automatic"
    EDITED = "edited"
    REVIEWED = "reviewed"


@dataclass(frozen=True)
class CheckedContour:
    """One structure and its checks. `confidence`, `agreement` and `least_certain_mm` are of the automatic mask."""

    structure: Structure = field(repr=False)
    name: str
    """Its name in exports: TG-263's, unless the site or the user gave it another."""
    colour: Colour = field(repr=False)
    mask: Mask = field(repr=False, compare=False)
    content_key: str = field(repr=False)
    """Changes when the mask is edited or moved on its CT, but not when both are reordered."""
    volume_mm3: float
    gaps_mm: tuple[float, ...]
    """The stretches that contouring had to bridge; after an edit, the gaps that are open now."""
    open_gaps_mm: tuple[float, ...]
    """Between its pieces, and to the structures that it must touch."""
    modelled: Mask = field(repr=False, compare=False)
    """The part that rests on the shape model, where the image does not show the structure."""
    modelled_mm: float
    """The length of that part, along the structure."""
    confidence: float | None
    """None if it came from a structure set that does not say."""
    agreement: float | None
    """The Dice between what DSRF and the U-Net saw of it. None if one network drew it alone."""
    doubts: tuple[str, ...]
    """Keys of `OPTIC_DOUBTS`."""
    edited: bool
    review: Review | None
    least_certain_mm: tuple[Point, ...]
    weights: str = field(repr=False)
    drawn_from: Origin
    """Of the combined pathway, its chiasm's."""
    missing: bool
    """Contouring left it empty, for a reason among its doubts, and nobody has drawn it since."""

    @property
    def state(self) -> State:
        if self.review:
            return State.REVIEWED
        return State.EDITED if self.edited else State.AUTOMATIC


def check_contours(
    scan: Scan, record: OpticRecord, drawing: Drawing, slices: SliceLayout | None
) -> tuple[CheckedContour, ...]:
    """Checks the structures that a record lists. One whose segment was deleted counts as empty."""
    segments = {}
    for name in record.structures:
        segments[name] = drawing.segments.get(name) or Drawn(name, BY_NAME[name].colour, Mask.empty())
    volumes_mm3 = {name: _volume_mm3(segment.mask, scan, slices) for name, segment in segments.items()}
    edited = {name for name, saved in record.structures.items() if segments[name].mask.shape_key != saved.shape_key}
    sizes = size_doubts(volumes_mm3, _usual_volumes(record)) if edited else {}

    structures = []
    for name, saved in record.structures.items():
        structure, mask = BY_NAME[name], segments[name].mask
        neighbours = [segments[other].mask for other in structure.touches if other in segments]
        open_mm = open_gaps_mm(mask, neighbours, scan.grid.spacing_mm)
        automatic_part = drawing.modelled.get(name, Mask.empty())
        modelled = automatic_part - (automatic_part - mask)

        doubts, gaps_mm = _without(saved.doubts, *NOTICES), saved.gaps_mm
        if edited & {name, structure.partner}:
            doubts = [*sizes.get(name, ()), *_without(doubts, *SIZE_DOUBTS)]
        # An edit to the chiasm or an eye can open or close a nerve's gap too.
        if edited & {name, *structure.touches}:
            doubts, gaps_mm = _without(doubts, *GAP_DOUBTS), open_mm
            if open_mm:
                doubts.append("edited_gap")
        if name in edited:
            doubts = _without(doubts, "joined") if modelled.count else _without(doubts, "joined", "modelled")
        was_empty = saved.shape_key == Mask.empty().shape_key
        origin = Origin.HAND if was_empty and mask.count else saved.origin
        doubts = _with_context(doubts, structure, origin, segments, record)

        content_key = _content_key(mask, scan)
        is_reviewed = saved.review and saved.review.content_key == content_key
        structures.append(
            CheckedContour(
                structure=structure,
                name=segments[name].name,
                colour=segments[name].colour,
                mask=mask,
                content_key=content_key,
                volume_mm3=volumes_mm3[name],
                gaps_mm=gaps_mm,
                open_gaps_mm=open_mm,
                modelled=modelled,
                modelled_mm=_length_mm(modelled, mask, scan.grid),
                confidence=saved.confidence,
                agreement=saved.agreement,
                doubts=tuple(doubts),
                edited=name in edited,
                review=saved.review if is_reviewed else None,
                least_certain_mm=tuple(as_point(scan.grid.to_ras(np.array(v))) for v in saved.least_certain_voxels),
                weights=saved.weights,
                drawn_from=origin,
                missing=was_empty and not mask.count,
            )
        )
    return tuple(structures)


def combine(structures: Sequence[CheckedContour], saved: CombinedRecord, scan: Scan) -> CheckedContour:
    """Returns the nerves and the chiasm as one structure, with all their doubts. It is reviewed once they are."""
    parts = {contour.structure: contour for contour in structures if contour.structure in PATHWAY}
    filled = [part for part in parts.values() if part.mask.count]
    mask, reviews = Mask.union(part.mask for part in filled), [part.review for part in filled if part.review]
    doubts = ["incomplete"] if len(filled) < len(parts) else []
    doubts += [doubt for part in parts.values() for doubt in part.doubts if doubt != "not_found"]
    gaps_mm = open_gaps_mm(mask, [], scan.grid.spacing_mm)
    shared = 1 - mask.count / max(sum(part.mask.count for part in filled), 1)
    return CheckedContour(
        structure=COMBINED,
        name=saved.name,
        colour=saved.colour,
        mask=mask,
        content_key=_content_key(mask, scan),
        volume_mm3=(1 - shared) * sum(part.volume_mm3 for part in filled),
        gaps_mm=gaps_mm,
        open_gaps_mm=tuple(sorted({*gaps_mm, *(mm for part in filled for mm in part.open_gaps_mm)}, reverse=True)),
        modelled=Mask.union(part.modelled for part in filled),
        modelled_mm=sum(part.modelled_mm for part in filled),
        confidence=min((part.confidence for part in parts.values() if part.confidence is not None), default=None),
        agreement=None,
        doubts=tuple(dict.fromkeys(doubts)),
        edited=any(part.edited for part in parts.values()),
        review=max(reviews, key=lambda review: review.time) if filled and len(reviews) == len(filled) else None,
        least_certain_mm=tuple(point for part in filled for point in part.least_certain_mm[:1]),
        weights=joined_weights(part.weights for part in parts.values()),
        drawn_from=parts[CHIASM].drawn_from,
        missing=all(part.missing for part in parts.values()),
    )


def _with_context(
    doubts: list[str], structure: Structure, origin: Origin, segments: Mapping[str, Drawn], record: OpticRecord
) -> list[str]:
    """Adds what follows from where a structure came from, and from the state of the chiasm."""
    is_filled = segments[structure.name].mask.count > 0
    if structure.organ is NERVE and CHIASM.name in segments:
        doubts = _without(doubts, "no_chiasm")
        if is_filled and not segments[CHIASM.name].mask.count:
            doubts = ["no_chiasm", *doubts]
    if record.mr_refusal and structure in ON_MR:
        doubts = [*doubts, "mr_refused"]
    notice = {Origin.CLICK: "clicked", Origin.MR: "from_mr"}.get(origin, "chiasm" if structure is CHIASM else None)
    return [*doubts, notice] if notice and is_filled else doubts


def _usual_volumes(record: OpticRecord) -> dict[str, list[float]]:
    """A brainstem that the scan cuts is never too small."""
    usual, brainstem = dict(record.usual), record.structures.get(BRAINSTEM.name)
    if brainstem and {"scan_ends", "mr_ends"}.intersection(brainstem.doubts) and "brainstem_mm3" in usual:
        usual["brainstem_mm3"] = [0, usual["brainstem_mm3"][1]]
    return usual


def _volume_mm3(mask: Mask, scan: Scan, slices: SliceLayout | None) -> float:
    """One grid cannot fit an uneven series at both the orbits and the brainstem, so there each slice has its own."""
    if slices is None or slices.is_even:
        return mask.count * scan.grid.voxel_mm3
    pixel_mm2 = np.linalg.norm(np.cross(*slices.pixel_steps_mm))
    return float(pixel_mm2 * np.gradient(slices.heights_mm)[mask.box[0]] @ mask.voxels.sum((1, 2)))


def _content_key(mask: Mask, scan: Scan) -> str:
    total_hu = np.rint(scan.hu[mask.box][mask.voxels]).sum(dtype=np.float64)
    return f"{mask.shape_key}-{total_hu:.0f}"


def _without(doubts: Sequence[str], *dropped: str) -> list[str]:
    return [doubt for doubt in doubts if doubt not in dropped]


def _length_mm(part: Mask, whole: Mask, grid: Grid) -> float:
    """How much of the whole's longest axis the part covers."""
    if not part.count:
        return 0.0
    points_mm = grid.to_ras(whole.indices)
    points_mm -= points_mm.mean(0)
    axis = np.linalg.eigh(points_mm.T @ points_mm).eigenvectors[:, -1]
    spans = [grid.to_ras(piece.indices) @ axis for piece in pieces_of(part)]
    length_mm, reached_mm = 0.0, -np.inf
    for along_mm in sorted(spans, key=np.min):
        end_mm = along_mm.max() + grid.spacing_mm.min()
        length_mm += max(end_mm - max(along_mm.min(), reached_mm), 0)
        reached_mm = max(reached_mm, end_mm)
    return float(length_mm)
