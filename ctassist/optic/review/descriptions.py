"""What the panel, the terminal and an ROI's description say about a structure."""

from collections.abc import Sequence

from ctassist.optic.doubts import BEYOND_THE_SCAN, GRAVE, LASTING, OPTIC_DOUBTS, by_seriousness
from ctassist.optic.review.checked import GAP_DOUBTS, CheckedContour
from ctassist.optic.review.margin import Rounding, margin_text
from ctassist.optic.review.prv import Prv
from ctassist.optic.review.record import OpticRecord, Origin
from ctassist.optic.structures import CHIASM, COMBINED
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

TEXTS = {
    "automatic": _("Automatic, not reviewed."),
    "edited": _("Edited, not reviewed."),
    "reviewed": _("Reviewed by {reviewer} on {date}."),
    "open_gap": _("Open gap of {widths} mm: the tissue in it is unprotected."),
    "modelled": _("{length} mm of it ({share} of its volume) rests on the shape model, not on the image."),
    "prv": _("{organ} plus {margin} mm; in whole voxels {achieved} mm (left-right, front-back, up-down)."),
    "nearest": _("It is rounded to the nearest slice, not outward."),
    "drawn_prv": _("PRV of {organ} as drawn, not rebuilt."),
    "short_prv": _("It does not hold all of {organ} plus {margin} mm."),
    "missing": _("NOT CONTOURED."),
    "missing_chiasm": _("Give a T1 MR, place the chiasm with a click, or draw it by hand."),
    "missing_after_mr": _("Place the chiasm with a click on the MR, or draw it by hand."),
    "missing_other": _("If it is there, draw it by hand."),
    "mr_refused": _("The MR was not used. {reason}"),
    "not_shown": _("The scan does not show {names}."),
}
CHIASM_ORIGINS = {
    Origin.CT: _("The chiasm was drawn from the CT."),
    Origin.CLICK: _("The chiasm was placed by a click."),
    Origin.MR: _("The chiasm was taken from an MR."),
    Origin.HAND: _("The chiasm was drawn by hand."),
}
OTHER_ORIGINS = {Origin.MR: _("It was taken from an MR."), Origin.HAND: _("It was drawn by hand.")}
SEEN_ON_MR = ("mr_mass", "mr_unsure", "mr_ends")
DESCRIPTION_BYTES = 1024 - 80
"""DICOM's short text, less what exports add beside the weights' names."""


def state_text(contour: CheckedContour, tr: Translate = english) -> str:
    if contour.review:
        return tr(TEXTS["reviewed"]).format(reviewer=contour.review.reviewer, date=contour.review.time[:10])
    return tr(TEXTS[contour.state])


def origin_text(contour: CheckedContour, tr: Translate = english) -> str:
    """Says where the chiasm came from, and any other organ unless that is the CT."""
    texts = CHIASM_ORIGINS if contour.structure in (CHIASM, COMBINED) else OTHER_ORIGINS
    is_stated = contour.mask.count and "no_chiasm" not in contour.doubts and contour.drawn_from in texts
    return tr(texts[contour.drawn_from]) if is_stated else ""


def gap_text(contour: CheckedContour, tr: Translate = english) -> str:
    """Empty if the structure is in one piece with its neighbours."""
    if not contour.open_gaps_mm:
        return ""
    return tr(TEXTS["open_gap"]).format(widths=", ".join(f"{width:.1f}" for width in contour.open_gaps_mm))


def modelled_text(contour: CheckedContour, tr: Translate = english) -> str:
    """Empty if the image shows all of the structure."""
    if not contour.modelled.count:
        return ""
    share = f"{max(contour.modelled.count / contour.mask.count, 0.01):.0%}"
    return tr(TEXTS["modelled"]).format(length=f"{max(contour.modelled_mm, 1):.0f}", share=share)


def cautions(contour: CheckedContour, tr: Translate = english) -> list[str]:
    """Returns a sentence for each reason to look closely, the most serious first.

    For a structure that contouring left empty, they say so, why, and what to do.
    """
    sentences = _sentences(contour, tr)
    if not contour.missing:
        return list(sentences.values())
    reasons = [text for doubt, text in sentences.items() if doubt != "not_found"]
    advice = "missing_other"
    if contour.structure is CHIASM and "orbits_unclear" not in sentences:  # A click and an MR need the orbits.
        advice = "missing_after_mr" if sentences.keys() & SEEN_ON_MR else "missing_chiasm"
    return [tr(TEXTS["missing"]), *reasons, *([] if sentences.keys() & BEYOND_THE_SCAN else [tr(TEXTS[advice])])]


def shortfalls(missing: Sequence[CheckedContour], record: OpticRecord, tr: Translate = english) -> list[str]:
    """Returns a line for whatever was asked for and is not there. Structures that share a reason share a line."""
    names: dict[str, list[str]] = {}
    for contour in sorted(missing, key=lambda contour: contour.structure is not CHIASM):
        names.setdefault(" ".join(cautions(contour, tr)), []).append(contour.name)
    lines = [f"{', '.join(own)}: {text}" for text, own in names.items()]
    if record.mr_refusal:
        lines.append(tr(TEXTS["mr_refused"]).format(reason=tr(record.mr_refusal)))
    if record.not_shown:
        lines.append(tr(TEXTS["not_shown"]).format(names=", ".join(record.not_shown)))
    return lines


def prv_text(prv: Prv, tr: Translate = english) -> str:
    """Says how a PRV was made, and how wide it really is."""
    achieved = " x ".join(f"{mm:.1f}" for mm in prv.achieved_mm)
    keys = ["drawn_prv" if prv.kept_as_drawn else "prv"]
    if prv.rounding is Rounding.NEAREST and not prv.kept_as_drawn:
        keys.append("nearest")
    if not prv.holds_margin:
        keys.append("short_prv")
    template = " ".join(tr(TEXTS[key]) for key in keys)
    return template.format(organ=prv.organ.name, margin=margin_text(prv.margin_mm), achieved=achieved)


def organ_description(contour: CheckedContour) -> str:
    """Returns the ROI's description."""
    return _description(contour, state_text(contour))


def prv_description(prv: Prv) -> str:
    """Returns the ROI's description, which says all that its organ's does: it is the PRV that an optimiser uses."""
    return _description(prv.organ, f"{prv_text(prv)} Its organ: {state_text(prv.organ)}")


def _description(contour: CheckedContour, subject: str) -> str:
    """A review answers the doubts that are not lasting. Those that do not fit as sentences are named by their keys."""
    sentences = _sentences(contour, english)
    kept = [doubt for doubt in sentences if not contour.review or doubt in (*LASTING, "edited_gap", "modelled")]
    for count in range(len(kept), -1, -1):
        grave = [sentences[doubt] for doubt in kept[:count] if doubt in GRAVE]
        others = [sentences[doubt] for doubt in kept[:count] if doubt not in GRAVE]
        keys = f"Also: {', '.join(kept[count:])}." if kept[count:] else ""
        text = " ".join(filter(None, [*grave, subject, *others, keys, origin_text(contour)]))
        if len(f"{text}{contour.weights}".encode()) <= DESCRIPTION_BYTES:
            break
    return text


def _sentences(contour: CheckedContour, tr: Translate) -> dict[str, str]:
    """By doubt, the most serious first. Gaps and modelled stretches are measured on the mask as it is."""
    texts = {doubt: tr(OPTIC_DOUBTS.get(doubt, doubt)) for doubt in contour.doubts if doubt not in GAP_DOUBTS}
    texts |= {"edited_gap": gap_text(contour, tr), "modelled": modelled_text(contour, tr)}
    return {doubt: texts[doubt] for doubt in by_seriousness(texts) if texts[doubt]}
