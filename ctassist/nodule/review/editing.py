"""What a reader does to a worksheet's nodules. Slicer, the command line and batches all call these.

Those that need the network are generators: run them with `ctassist.worker.job.run_job`.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ctassist.errors import ClickError, InputError
from ctassist.nodule.guidelines import SETTINGS, NoduleInputs
from ctassist.nodule.lungs import Coverage
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.review.assessment import require_consistent_side
from ctassist.nodule.review.finding import AxisKind, Finding, member_of, name_of, require_axis, require_choice
from ctassist.nodule.review.locating import locate
from ctassist.nodule.review.records import NoduleRecord
from ctassist.nodule.review.worksheet import ScanWorksheet, Worksheet
from ctassist.nodule.segmentation.correction import Correction, undoing
from ctassist.nodule.segmentation.history import History, central_voxel
from ctassist.nodule.segmentation.outliner import Outliner, Request
from ctassist.nodule.segmentation.region import checked_click, require_slices
from ctassist.scan.grid import as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.worker.job import Job, run_job


def add_nodule(sheet: Worksheet, outliner: Outliner, request: Request, force: bool = False) -> Job[str]:
    """Outlines a nodule, lists it and returns its key. Raises a `ClickError` if the click gives no new nodule."""
    mask, history = yield from outliner.segment(sheet.ct, request, force, sheet.masks)
    return list_nodule(sheet, mask, history)


def add_nodules(
    sheet: ScanWorksheet, outliner: Outliner, requests: Sequence[Request], force: bool = False
) -> Job[dict[int, ClickError]]:
    """Adds a nodule for each request, numbered as those are, and locates it. Returns the refusals by number."""
    refusals, earlier = {}, sheet.last_number
    for number, request in enumerate(requests, start=1):
        sheet.last_number = earlier + number - 1
        try:
            yield from add_nodule(sheet, outliner, request, force)
        except ClickError as error:
            refusals[number] = error
    yield from locate(sheet)
    return refusals


def segment_all(
    scan: Scan, requests: Sequence[Request], force: bool = False, weights: Path | None = None
) -> tuple[ScanWorksheet, dict[int, ClickError]]:
    """Makes a worksheet with a nodule for each request. Also returns the refusals, by the request's number."""
    sheet = ScanWorksheet(scan)
    return sheet, run_job(add_nodules(sheet, Outliner(weights), requests, force))


def adopt(sheet: Worksheet, mask: Mask) -> str:
    """Lists a mask that was drawn by hand as a nodule, and returns its key."""
    if not mask.count:
        raise InputError("empty_segment")
    others = sheet.masks()
    for key, other in others.items():
        if mask.shared_with(other):
            raise InputError("overlaps_nodule", name=sheet.name(key))
    scan = sheet.ct.scan_near(mask.box)
    require_slices(scan, mask.box[0].start - 1, mask.box[0].stop)
    return list_nodule(sheet, mask, History(as_point(scan.grid.to_ras(central_voxel(mask)))))


def adopt_unlisted(sheet: ScanWorksheet, name: str) -> str:
    """Lists a segment that was drawn into a results folder's mask file, and returns its key."""
    if name not in sheet.unlisted:
        raise InputError("no_such_segment", name=name)
    return adopt(sheet, sheet.unlisted.pop(name))


def list_nodule(sheet: Worksheet, mask: Mask, history: History) -> str:
    """Gives a mask the next number and stores it. Returns its key."""
    number = sheet.next_number()
    key = f"Nodule_{number}"
    sheet.add(key, name_of(number), mask, NoduleRecord(number, history))
    _store_history(sheet, key, history)
    return key


def correct(sheet: Worksheet, outliner: Outliner, key: str, correction: Correction) -> Job[None]:
    """Outlines a nodule again with a correction: see `adding` and `click_on`."""

    def read() -> tuple[Mask, History, list[Mask]]:
        history, masks = sheet.record(key).history, sheet.masks()
        return masks.pop(key), history, list(masks.values())

    mask, history = yield from outliner.correct(sheet.ct, read, correction)
    sheet.store_mask(key, mask)
    _store_history(sheet, key, history)


def undo(sheet: Worksheet, outliner: Outliner, key: str) -> Job[None]:
    """Takes back the last click, slider move, dragged axis or painting."""
    # An axis stands only on the mask that it was placed on, so placing it was the last thing done.
    dragged = sheet.record(key).dragged_on(sheet.mask(key))
    if dragged:
        place_axis(sheet, key, list(dragged)[-1], None)
    else:
        yield from correct(sheet, outliner, key, undoing)


def can_undo(sheet: Worksheet, key: str) -> bool:
    record, mask = sheet.record(key), sheet.mask(key)
    return bool(record.history.steps or record.history.is_painted(mask) or record.dragged_on(mask))


def check_outline(sheet: Worksheet, key: str, checked: bool = True) -> None:
    """Notes that the reader has checked a mask, which settles the doubts about its outline until it changes."""
    record, mask = sheet.record(key), require_finding(sheet, key).nodule.mask
    history = replace(record.history, checked_key=mask.shape_key if checked else "")
    sheet.store_record(key, replace(record, history=history))


def describe(sheet: Worksheet, key: str, **notes: Any) -> None:
    """Sets any fields of a nodule's `Annotations` and `NoduleInputs`.

    A lobe of the other lung is refused, unless `side` overrules the measured side.
    """
    record, finding = sheet.record(key), sheet.finding(key)
    inputs = {part.name: notes.pop(part.name) for part in fields(NoduleInputs) if part.name in notes}
    annotations = replace(record.notes, inputs=replace(record.notes.inputs, **inputs), **notes)
    if finding and notes.keys() & {"lobe", "side"}:
        require_consistent_side(replace(finding, notes=annotations))
    sheet.store_record(key, replace(record, notes=annotations))


def describe_exam(sheet: Worksheet, **inputs: Any) -> None:
    """Sets any fields of `ExamInputs`: the patient's risk factors, and the reader's own conclusions."""
    sheet.change_exam(inputs=replace(sheet.exam().inputs, **inputs))


def place_axis(sheet: Worksheet, key: str, kind: str, ends_mm: Sequence[Sequence[float]] | None) -> None:
    """Places an axis by hand, until the mask changes. With None it is measured again."""
    kind = member_of(AxisKind, kind)
    record, nodule = sheet.record(key), require_finding(sheet, key).nodule
    dragged = record.dragged_on(nodule.mask)
    dragged.pop(kind, None)
    if ends_mm is not None:
        if len(ends_mm) != 2:
            raise InputError("bad_axis")
        start_mm, end_mm = (checked_click(end) for end in ends_mm)
        require_axis(Axis.between(start_mm, end_mm), nodule)
        dragged[kind] = as_point(sheet.ct.index_at(start_mm)), as_point(sheet.ct.index_at(end_mm))
    sheet.store_record(key, replace(record, dragged=dragged, dragged_key=nodule.mask.shape_key))


def set_setting(sheet: Worksheet, setting: str | None) -> None:
    """Chooses the guideline: 'incidental', 'screening', 'bts' or None."""
    require_choice(setting, SETTINGS)
    sheet.change_exam(setting=setting)


def sign(sheet: Worksheet, name: str, organisation: str = "") -> None:
    """Signs the worksheet off, and stores the conclusions as they are now. Any later edit starts an amendment.

    Signing again changes nothing, unless the reader or the conclusions are others. It then amends the report.
    """
    study = sheet.settle()
    study.require_grounds()
    # With nodules, each was measured on a checked CT, and carries its own doubt if that is upscaled.
    if not study.entries and sheet.ct.whole_scan().upscaling:
        raise InputError("upscaled_no_nodules")
    if sheet.coverage() == Coverage.NONE:
        raise InputError("no_lungs_to_sign")
    if sheet.coverage() == Coverage.EDGE and not (study.entries or study.gone):
        raise InputError("not_a_chest")
    draft = study.amendment or study
    review = draft.reviewed_by(name, organisation).review
    assert review
    if study.review and (study.review.signer, study.review.conclusions) == (review.signer, review.conclusions):
        return
    amend(sheet)
    sheet.change_exam(review=review, inputs=draft.inputs)


def amend(sheet: Worksheet) -> None:
    """Makes signed results a draft that amends them. It takes in the prior as that is now. The signature is kept."""
    study = sheet.settle()
    if study.amendment:
        sheet.change_exam(review=None, superseded=study.amendment.superseded)


def key_of(sheet: Worksheet, number: int | None) -> str:
    """Finds a nodule by its number, or with None the only one."""
    records = sheet.records()
    if number is None and not records:
        raise InputError("no_nodules_listed")
    if number is None and len(records) != 1:
        raise InputError("which_nodule")
    for key, record in records.items():
        if number in (None, record.number):
            return key
    raise InputError("no_such_nodule", name=number)


def require_finding(sheet: Worksheet, key: str) -> Finding:
    """Measures a nodule, or refuses if its mask is erased."""
    finding = sheet.finding(key)
    if finding is None:
        raise InputError("empty_segment")
    return finding


def _store_history(sheet: Worksheet, key: str, history: History) -> None:
    """Stores it with the mask's shape as it reads back. A scene may keep masks on another grid."""
    stored_key = sheet.mask(key).shape_key
    if not history.by_hand:
        first_key = stored_key if history.first_key == history.written_key else history.first_key
        history = replace(history, first_key=first_key, written_key=stored_key)
    sheet.store_record(key, replace(sheet.record(key), history=history))
