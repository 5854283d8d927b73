"""What the panel, the terminal and an ROI's description say about a structure."""

from ctassist.optic.doubts import DOUBTS
from ctassist.optic.review.checked import GAP_DOUBTS, CheckedContour
from ctassist.optic.review.prv import Prv
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

TEXTS = {
    "automatic": _("Automatic, not reviewed."),
    "edited": _("Edited, not reviewed."),
    "reviewed": _("Reviewed by {reviewer} on {date}."),
    "open_gap": _("Open gap of {widths} mm: the tissue in it is unprotected."),
    "modelled": _("{length} mm of it ({share} of its volume) rests on the shape model, not on the image."),
    "prv": _("{organ} plus {margin} mm; in whole voxels {achieved} mm (left-right, front-back, up-down)."),
    "drawn_prv": _("PRV of {organ} as drawn, not rebuilt."),
    "short_prv": _("It does not hold all of {organ} plus {margin} mm."),
}


def state_text(contour: CheckedContour, tr: Translate = english) -> str:
    if contour.review:
        return tr(TEXTS["reviewed"]).format(reviewer=contour.review.reviewer, date=contour.review.time[:10])
    return tr(TEXTS[contour.state])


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
    """Returns a sentence for each reason to look closely, gaps first."""
    texts = [gap_text(contour, tr), modelled_text(contour, tr)]
    for doubt in contour.doubts:
        if doubt not in (*GAP_DOUBTS, "modelled"):
            texts.append(tr(DOUBTS.get(doubt, doubt)))
    return [text for text in texts if text]


def organ_description(contour: CheckedContour) -> str:
    """Returns the ROI's description. A review answers the doubts; gaps and modelled stretches stay in it."""
    texts = [gap_text(contour), modelled_text(contour)] if contour.review else cautions(contour)
    return " ".join(text for text in [state_text(contour), *texts] if text)


def prv_text(prv: Prv, tr: Translate = english) -> str:
    """Says how a PRV was made, and how wide it really is."""
    achieved = " x ".join(f"{mm:.1f}" for mm in prv.achieved_mm)
    keys = ["drawn_prv" if prv.kept_as_drawn else "prv"]
    if not prv.holds_margin:
        keys.append("short_prv")
    template = " ".join(tr(TEXTS[key]) for key in keys)
    return template.format(organ=prv.organ.name, margin=f"{prv.margin_mm:g}", achieved=achieved)


def prv_description(prv: Prv) -> str:
    """Returns the ROI's description, which repeats its organ's gaps."""
    gaps = gap_text(prv.organ)
    return f"{prv_text(prv)} {prv.organ.name}: {gaps}" if gaps else prv_text(prv)
