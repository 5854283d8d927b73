"""Making an RTSTRUCT's note from the contours that it is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from ctassist.optic.review.checked import CheckedContour
from ctassist.optic.review.drawing import Drawing, Drawn, is_same_mask
from ctassist.optic.review.note import NotedStructure, RtstructNote
from ctassist.optic.review.prv import Prv
from ctassist.optic.review.record import OpticRecord
from ctassist.optic.structures import COMBINED, EXPORTABLE
from ctassist.scan import Mask

WrittenRois = Mapping[str, tuple[Mask, tuple[int, str, str]]]
"""Each exported segment's mask on the CT's own pixels, and the ROI that it became, by its ID."""
Shapes = tuple[tuple[int, ...], tuple[int, ...] | None]
"""Of the CT's own slices, and of their resampling if the masks lie on that."""


def note_of(
    record: OpticRecord,
    drawing: Drawing,
    structures: Sequence[CheckedContour],
    prvs: Mapping[str, Prv],
    exported: WrittenRois,
    shapes: Shapes,
) -> RtstructNote:
    """An organ that is unticked is kept, since the others' checks rest on it. A segment of the user's is not."""

    def part(key: str, named: Drawn) -> NotedStructure:
        mask, roi = exported.get(key, (None, None))
        is_in_contours = mask is not None and not shapes[1] and is_same_mask(mask, named.mask)
        return NotedStructure(
            replace(named, terminology="") if key in record.structures else named, roi, not is_in_contours
        )

    kept = {key: named for key, named in drawing.segments.items() if key in record.structures or key in exported}
    segments = {key: part(key, named) for key, named in kept.items()}
    if record.combined and COMBINED.name in exported:
        looks = Drawn(record.combined.name, record.combined.colour, Mask.empty())
        segments[COMBINED.name] = NotedStructure(looks, exported[COMBINED.name][1], has_mask=False)

    prv_parts, prv_records = {}, {}
    for name, saved in record.prvs.items():
        if name in prvs:
            prv = prvs[name]
            prv_parts[name] = part(prv.key, Drawn(prv.name, prv.colour, prv.mask))
            prv_records[name] = replace(saved, shape_key="" if prv.kept_as_drawn else prv.mask.shape_key)
        elif name in drawing.prvs:  # Its organ is empty.
            prv_parts[name], prv_records[name] = NotedStructure(drawing.prvs[name], None, has_mask=True), saved
    reviews = {contour.structure.name: contour.review for contour in structures}
    held = {name: replace(saved, review=reviews[name]) for name, saved in record.structures.items()}
    return RtstructNote(
        datetime.now(UTC).isoformat(timespec="microseconds"),
        *shapes,
        replace(record, structures=held, prvs=prv_records, left_out=record.left_out.intersection(EXPORTABLE)),
        segments,
        prv_parts,
        {name: mask for name, mask in drawing.modelled.items() if mask.count},
    )
