"""The contours of a structure set that carries its note. Its ROIs count as they are now."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ctassist.io.dicom.rtstruct_read import Roi
from ctassist.optic.review.drawing import Drawing, Drawn
from ctassist.optic.review.names import contradicts
from ctassist.optic.review.note import NotedStructure, RtstructNote
from ctassist.optic.review.record import OpticRecord
from ctassist.optic.structures import COMBINED, EXPORTABLE, PATHWAY
from ctassist.scan import Mask


@dataclass
class Reading:
    """What a structure set says, before it is checked on its CT."""

    record: OpticRecord
    drawing: Drawing
    used: list[Roi]
    """Those of its ROIs that `drawing` stands for."""
    changed: dict[str, str] = field(default_factory=dict)
    """The names of the ROIs that another program changed or deleted, with the key of their organ or segment."""
    unbuilt: set[str] = field(default_factory=set)
    """The organs whose PRV may not be what its margin gives."""
    remarks: list[str] = field(default_factory=list)


def from_note(note: RtstructNote, rois: list[Roi], mask_of: Callable[[Roi], Mask]) -> Reading:
    """`mask_of` fills an ROI on the grid that the note's masks lie on."""
    reading = Reading(note.record, Drawing({}), [])
    written = {part.roi[1] for part in (*note.segments.values(), *note.prvs.values()) if part.roi}

    def as_now(key: str, part: NotedStructure) -> Drawn:
        if part.roi is None:
            return part.drawn
        _, name, contours_key = part.roi
        roi = _roi_of(part.roi, [each for each in rois if each.name == name or each.name not in written])
        if roi is None:
            reading.changed[name] = key
            return replace(part.drawn, mask=Mask.empty())
        reading.used.append(roi)
        is_renamed = roi.name != name
        is_another = is_renamed and key in EXPORTABLE and contradicts(roi.name, EXPORTABLE[key])
        if roi.contours_key != contours_key or is_another:
            reading.changed[roi.name] = key
        colour = roi.colour or part.drawn.colour
        return Drawn(
            roi.name if is_renamed else part.drawn.name,
            part.drawn.colour if np.allclose(colour, part.drawn.colour, 0, 0.6 / 255) else colour,
            part.drawn.mask if part.has_mask and roi.contours_key == contours_key else mask_of(roi),
            part.drawn.terminology,
        )

    segments = {key: as_now(key, part) for key, part in note.segments.items()}
    structures = dict(note.record.structures)
    for name in structures.keys() & reading.changed.values():
        if structures[name].shape_key != Mask.empty().shape_key:  # An empty key must stay: it means drawn by hand.
            structures[name] = replace(structures[name], shape_key="")
    reading.record = replace(note.record, structures=structures)
    if note.record.combined and segments.pop(COMBINED.name, None) and COMBINED.name in reading.changed.values():
        # It is made from its parts, so its own contours can only be looked at.
        reading.used = [roi for roi in reading.used if reading.changed.get(roi.name) != COMBINED.name]
    prvs = {name: as_now(name, part) for name, part in note.prvs.items()}
    reading.unbuilt = set(reading.changed.values())
    if reading.unbuilt.intersection(part.name for part in PATHWAY):
        reading.unbuilt.add(COMBINED.name)
    kept = {name: named for name, named in prvs.items() if named.mask.count or note.prvs[name].roi is None}
    present = {key: named for key, named in segments.items() if named.mask.count or key in note.record.structures}
    reading.drawing = Drawing(present, kept, note.modelled)
    return reading


def _roi_of(written: tuple[int, str, str], rois: list[Roi]) -> Roi | None:
    """Finds an ROI by its name. One that was renamed is known by its contours, or else by its number."""
    number, name, contours_key = written
    named = [roi for roi in rois if roi.name == name]
    same = [roi for roi in rois if roi.contours_key == contours_key]
    numbered = [roi for roi in rois if roi.number == number and roi.is_ours]
    # A set that was extended twice holds the same contours twice.
    return min(named or same or numbered, key=lambda roi: roi.number != number, default=None)
