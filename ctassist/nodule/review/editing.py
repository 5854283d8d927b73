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


def add_nodule(worksheet: Worksheet, outliner: Outliner, request: Request, force: bool = False) -> Job[str]:
    """Outlines a nodule, lists it and returns its key. Raises a `ClickError` if the click gives no new nodule."""
    mask, history = yield from outliner.segment(worksheet.ct, request, force, worksheet.masks)
    return list_nodule(worksheet, mask, history)


def add_nodules(
    worksheet: ScanWorksheet, outliner: Outliner, requests: Sequence[Request], force: bool = False
) -> Job[dict[int, ClickError]]:
    """Adds a nodule for each request, numbered as those are, and locates it. Returns the refusals by number."""
    refusals, earlier = {}, worksheet.last_number
    for number, request in enumerate(requests, start=1):
        worksheet.last_number = earlier + number - 1
        try:
            yield from add_nodule(worksheet, outliner, request, force)
        except ClickError as error:
            refusals[number] = error
    yield from locate(worksheet)
    return refusals


def segment_all(
    scan: Scan, requests: Sequence[Request], force: bool = False, weights: Path | None = None
) -> tuple[ScanWorksheet, dict[int, ClickError]]:
    """Makes a worksheet with a nodule for each request. Also returns the refusals, by the request's number."""
    worksheet = ScanWorksheet(scan)
    return worksheet, run_job(add_nodules(worksheet, Outliner(weights), requests, force))


def adopt(worksheet: Worksheet, mask: Mask) -> str:
    """Lists a mask that was drawn by hand as a nodule, and returns its key."""
    if not mask.count:
        raise InputError("empty_segment")
    others = worksheet.masks()
    for key, other in others.items():
        if mask.shared_with(other):
            raise InputError("overlaps_nodule", name=worksheet.name(key))
    scan = worksheet.ct.scan_near(mask.box)
    require_slices(scan, mask.box[0].start - 1, mask.box[0].stop)
    return list_nodule(worksheet, mask, History(as_point(scan.grid.to_ras(central_voxel(mask)))))


def adopt_unlisted(worksheet: ScanWorksheet, name: str) -> str:
    """Lists a segment that was drawn into a results folder's mask file, and returns its key."""
    if name not in worksheet.unlisted:
        raise InputError("no_such_segment", name=name)
    return adopt(worksheet, worksheet.unlisted.pop(name))


def list_nodule(worksheet: Worksheet, mask: Mask, history: History) -> str:
    """Gives a mask the next number and stores it. Returns its key."""
    number = worksheet.next_number()
    key = f"Nodule_{number}"
    worksheet.add(key, name_of(number), mask, NoduleRecord(number, history))
    _store_history(worksheet, key, history)
    return key


def correct(worksheet: Worksheet, outliner: Outliner, key: str, correction: Correction) -> Job[None]:
    """Outlines a nodule again with a correction: see `adding` and `click_on`."""

    def read() -> tuple[Mask, History, list[Mask]]:
        history, masks = worksheet.record(key).history, worksheet.masks()
        return masks.pop(key), history, list(masks.values())

    mask, history = yield from outliner.correct(worksheet.ct, read, correction)
    worksheet.store_mask(key, mask)
    _store_history(worksheet, key, history)


def undo(worksheet: Worksheet, outliner: Outliner, key: str) -> Job[None]:
    """Takes back the last click, slider move, dragged axis or painting."""
    # An axis stands only on the mask that it was placed on, so placing it was the last thing done.
    dragged = worksheet.record(key).dragged_on(worksheet.mask(key))
    if dragged:
        place_axis(worksheet, key, list(dragged)[-1], None)
    else:
        yield from correct(worksheet, outliner, key, undoing)


def can_undo(worksheet: Worksheet, key: str) -> bool:
    record, mask = worksheet.record(key), worksheet.mask(key)
    return bool(record.history.steps or record.history.is_painted(mask) or record.dragged_on(mask))


def check_outline(worksheet: Worksheet, key: str, checked: bool = True) -> None:
    """Notes that the reader has checked a mask, which settles the doubts about its outline until it changes."""
    record, mask = worksheet.record(key), require_finding(worksheet, key).nodule.mask
    history = replace(record.history, checked_key=mask.shape_key if checked else "")
    worksheet.store_record(key, replace(record, history=history))


def describe(worksheet: Worksheet, key: str, **annotations: Any) -> None:
    """Sets any fields of a nodule's `Annotations` and `NoduleInputs`.

    A lobe of the other lung is refused, unless `side` overrules the measured side.
    """
    record, finding = worksheet.record(key), worksheet.finding(key)
    inputs = {part.name: annotations.pop(part.name) for part in fields(NoduleInputs) if part.name in annotations}
    described = replace(record.annotations, inputs=replace(record.annotations.inputs, **inputs), **annotations)
    if finding and annotations.keys() & {"lobe", "side"}:
        require_consistent_side(replace(finding, annotations=described))
    worksheet.store_record(key, replace(record, annotations=described))


def describe_exam(worksheet: Worksheet, **inputs: Any) -> None:
    """Sets any fields of `ExamInputs`: the patient's risk factors, and the reader's own conclusions."""
    worksheet.change_exam(inputs=replace(worksheet.exam().inputs, **inputs))


def place_axis(worksheet: Worksheet, key: str, kind: str, ends_mm: Sequence[Sequence[float]] | None) -> None:
    """Places an axis by hand, until the mask changes. With None it is measured again."""
    kind = member_of(AxisKind, kind)
    record, nodule = worksheet.record(key), require_finding(worksheet, key).nodule
    dragged = record.dragged_on(nodule.mask)
    dragged.pop(kind, None)
    if ends_mm is not None:
        if len(ends_mm) != 2:
            raise InputError("bad_axis")
        start_mm, end_mm = (checked_click(end) for end in ends_mm)
        require_axis(Axis.between(start_mm, end_mm), nodule)
        dragged[kind] = as_point(worksheet.ct.index_at(start_mm)), as_point(worksheet.ct.index_at(end_mm))
    worksheet.store_record(key, replace(record, dragged=dragged, dragged_key=nodule.mask.shape_key))


def set_setting(worksheet: Worksheet, setting: str | None) -> None:
    """Chooses the guideline: 'incidental', 'screening', 'bts' or None."""
    require_choice(setting, SETTINGS)
    worksheet.change_exam(setting=setting)


def sign(worksheet: Worksheet, name: str, organisation: str = "") -> None:
    """Signs the worksheet off, and stores the conclusions as they are now. Any later edit starts an amendment.

    Signing again changes nothing, unless the reader or the conclusions are others. It then amends the report.
    """
    assessment = worksheet.settle()
    assessment.require_grounds()
    # With nodules, each was measured on a checked CT, and carries its own doubt if that is upscaled.
    if not assessment.entries and worksheet.ct.whole_scan().upscaling:
        raise InputError("upscaled_no_nodules")
    if worksheet.coverage() == Coverage.NONE:
        raise InputError("no_lungs_to_sign")
    if worksheet.coverage() == Coverage.EDGE and not (assessment.entries or assessment.gone):
        raise InputError("not_a_chest")
    draft = assessment.amendment or assessment
    signature = draft.signed_by(name, organisation).signature
    assert signature
    if assessment.signature and (assessment.signature.signer, assessment.signature.conclusions) == (
        signature.signer,
        signature.conclusions,
    ):
        return
    amend(worksheet)
    worksheet.change_exam(signature=signature, inputs=draft.inputs)


def amend(worksheet: Worksheet) -> None:
    """Makes signed results a draft that amends them. It takes in the prior as that is now. The signature is kept."""
    assessment = worksheet.settle()
    if assessment.amendment:
        worksheet.change_exam(signature=None, superseded=assessment.amendment.superseded)


def key_of(worksheet: Worksheet, number: int | None) -> str:
    """Finds a nodule by its number, or with None the only one."""
    records = worksheet.records()
    if number is None and not records:
        raise InputError("no_nodules_listed")
    if number is None and len(records) != 1:
        raise InputError("which_nodule")
    for key, record in records.items():
        if number in (None, record.number):
            return key
    raise InputError("no_such_nodule", name=number)


def require_finding(worksheet: Worksheet, key: str) -> Finding:
    """Measures a nodule, or refuses if its mask is erased."""
    finding = worksheet.finding(key)
    if finding is None:
        raise InputError("empty_segment")
    return finding


def _store_history(worksheet: Worksheet, key: str, history: History) -> None:
    """Stores it with the mask's shape as it reads back. A scene may keep masks on another grid."""
    stored_key = worksheet.mask(key).shape_key
    if not history.by_hand:
        first_key = stored_key if history.first_key == history.written_key else history.first_key
        history = replace(history, first_key=first_key, written_key=stored_key)
    worksheet.store_record(key, replace(worksheet.record(key), history=history))
