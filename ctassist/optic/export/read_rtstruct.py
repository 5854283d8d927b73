"""Opening CTAssist's contours again from an RT Structure Set alone, on its CT."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ctassist.errors import InputError
from ctassist.io import ScanLike, read_scan
from ctassist.io.dicom.headers import instance_uid, text_of
from ctassist.io.dicom.read import reopen
from ctassist.io.dicom.rtstruct_read import Roi, StructureSet, filled, on_grid
from ctassist.io.dicom.source import SourceSeries
from ctassist.io.walking import files_under
from ctassist.io.zips import located
from ctassist.optic.export.from_descriptions import from_descriptions
from ctassist.optic.export.from_note import Reading, from_note
from ctassist.optic.review.checked import State
from ctassist.optic.review.drawing import Drawn, is_same_mask
from ctassist.optic.review.margin import expand
from ctassist.optic.review.note import RtstructNote
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.prv import margin_of
from ctassist.optic.structures import COMBINED, GREY, PATHWAY
from ctassist.scan import Mask, Scan
from ctassist.wording import mark as _

PathLike = str | os.PathLike[str]
CHANGED = _("Another program has changed or deleted {names} since CTAssist wrote them.")
EARLIER = _("This is the latest of {count} structure sets with CTAssist's contours.")
OFF_SLICE = _("Not shown, since they do not lie on this CT's slices: {names}.")


def read_rtstruct(source: PathLike | Iterable[PathLike], ct: ScanLike) -> OpticContours:
    """Opens the contours that CTAssist wrote into a structure set, with their PRVs, doubts and reviews.

    A contour that another program has changed comes back as it is now, and unreviewed. `remarks` say so,
    and `others` are the set's other structures.

    Args:
        source: A file, a folder or several. Of this CT's structure sets with CTAssist's contours, the latest holds.
        ct: The DICOM series that they were drawn on.

    Raises:
        InputError: None holds CTAssist's contours, or they were drawn on another series.

    Example:
        >>> contours = read_rtstruct("rtstruct.dcm", "CT")
        >>> contours.state, contours.margins_mm, contours.remarks
    """
    sets = our_structure_sets(source)
    scan = read_scan(ct)
    header = SourceSeries.of(scan).header
    series_uid, frame_uid = text_of(header, "SeriesInstanceUID"), text_of(header, "FrameOfReferenceUID")
    own = [each for each in sets if each.is_of(series_uid, frame_uid)]
    if not own:
        raise InputError("other_ct", path=str(sets[-1].path))
    contours = _read(own[-1], scan)
    count = len({order_of(each) for each in own})
    return replace(contours, remarks=(*contours.remarks, EARLIER.format(count=count))) if count > 1 else contours


def our_structure_sets(source: PathLike | Iterable[PathLike]) -> list[StructureSet]:
    """Finds those with CTAssist's contours, the latest last, or refuses."""
    paths = [located(path) for path in ([source] if isinstance(source, str | os.PathLike) else source)]
    for path in paths:
        if not path.exists():
            raise InputError("not_found", path=str(path))
    files = [file for path in paths for file in (files_under(path, in_archives=False) if path.is_dir() else [path])]
    sets = [each for each in map(StructureSet.open, files) if each and each.has_ours]
    if not sets:
        raise InputError("not_optic_results", path=str(paths[0] if paths else Path()))
    return sorted(sets, key=order_of)


def order_of(structure_set: StructureSet) -> tuple[str, str, str]:
    """Sorts sets by when they were written. A set's own time has only whole seconds, so its note's breaks a tie."""
    note = None
    with contextlib.suppress(InputError):  # A later release wrote it. It is refused only if it is opened.
        note = RtstructNote.from_json(structure_set.note, str(structure_set.path))
    return structure_set.made, note.written if note else "", structure_set.saved


def _read(structure_set: StructureSet, scan: Scan) -> OpticContours:
    note = RtstructNote.from_json(structure_set.note, str(structure_set.path))
    rois, source = structure_set.rois(), SourceSeries.of(scan)
    layout, is_resampled = source.layout, bool(note and note.resampled_shape)
    scan = in_form(scan, is_resampled)
    images, shapes = set(map(instance_uid, set(source.files))), (layout.shape, scan.grid.shape)
    has_other_shape = note and (note.shape, note.resampled_shape or note.shape) != shapes
    if has_other_shape or any(roi.images - images for roi in rois if roi.is_ours):
        raise InputError("rtstruct_of_other_slices", path=str(structure_set.path))

    def placed(roi: Roi) -> Mask | None:
        mask = filled(roi, layout)
        return on_grid(mask, scan.grid, layout) if mask and is_resampled else mask

    def mask_of(roi: Roi) -> Mask:
        mask = placed(roi)
        if mask is None:
            raise InputError("off_slice", path=str(structure_set.path))
        return mask

    if note:
        reading = from_note(note, rois, mask_of)
    else:
        reading = from_descriptions(structure_set, rois, mask_of, partial(margin_of, layout=layout))
    if not reading.record.structures and not reading.drawing.segments:
        raise InputError("not_optic_results", path=str(structure_set.path))
    remarks = [CHANGED.format(names=", ".join(reading.changed))] if reading.changed else []
    others = {roi: placed(roi) for roi in rois if roi.polygons_mm and roi not in reading.used}
    if None in others.values():
        remarks.append(OFF_SLICE.format(names=", ".join(roi.name for roi, mask in others.items() if mask is None)))
    return replace(
        _checked(reading, scan),
        others=tuple(Drawn(roi.name, roi.colour or GREY, mask) for roi, mask in others.items() if mask),
        remarks=(*remarks, *reading.remarks),
    )


def in_form(scan: Scan, is_resampled: bool) -> Scan:
    """Returns a tilted or uneven series on its own slices, as Slicer holds it, or resampled, as the engine does."""
    if scan.resampled == is_resampled:
        return scan
    assert scan.dicom
    return scan.read_own_slices() if scan.read_own_slices else read_scan(reopen(scan.dicom))


def _checked(reading: Reading, scan: Scan) -> OpticContours:
    """Ties the reviews and PRVs to the masks on this CT. Nothing that another program changed stays reviewed."""
    changed = set(reading.changed.values())
    if COMBINED.name in changed:
        changed.update(part.name for part in PATHWAY)
    contours = OpticContours(scan, reading.record, reading.drawing).fitted()
    structures, prvs = dict(reading.record.structures), {}
    for name, saved in structures.items():
        review = saved.review and replace(saved.review, content_key=contours[name].content_key)
        if name in changed:
            doubts = ("changed_elsewhere", *(doubt for doubt in saved.doubts if doubt != "changed_elsewhere"))
            structures[name] = replace(saved, review=None, doubts=doubts)
        else:
            structures[name] = replace(saved, review=review)
    for name, prv in reading.record.prvs.items():
        if name in reading.drawing.prvs:
            organ = contours[name]
            if name in reading.unbuilt and organ.mask.count:
                built = expand(organ.mask, contours.layout, prv.margin_mm, reading.record.rounding).mask
                is_as_built = is_same_mask(built, reading.drawing.prvs[name].mask)
                prv = replace(prv, shape_key=built.shape_key if is_as_built else "")
            prvs[name] = replace(prv, organ_key=organ.content_key)
    contours = replace(contours, record=replace(reading.record, structures=structures, prvs=prvs))
    # What was deleted, or is the user's own, has no review of its own to lose.
    return contours.reviewed_by(None) if changed and contours.state is State.REVIEWED else contours
