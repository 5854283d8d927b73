"""What a planner is asked about before an export."""

from ctassist.optic.doubts import GRAVE, OPTIC_DOUBTS
from ctassist.optic.review.descriptions import gap_text, prv_text
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.record import Origin
from ctassist.optic.structures import CHIASM
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

EMPTY = _("It is empty, and is left out.")
NOT_ON_MR = {"mr_ends", "mr_unsure"}
UNREVIEWED = _("Not reviewed: {names}.")


def alerts(contours: OpticContours, tr: Translate = english) -> list[str]:
    """Returns what a planner must know first: the shortfalls, then the grave doubts that no review has seen yet."""
    lines = contours.shortfalls(tr)
    for contour in contours.structures:
        # The chiasm's own line says that there is none.
        grave = [tr(OPTIC_DOUBTS[doubt]) for doubt in GRAVE if doubt in contour.doubts and doubt != "no_chiasm"]
        if contour.drawn_from is Origin.CT and contour.structure is CHIASM and NOT_ON_MR & set(contour.doubts):
            grave.append(tr(OPTIC_DOUBTS["ct_instead"]))
        if grave and contour.mask.count and not contour.review:
            lines.append(f"{contour.name}: {' '.join(grave)}")
    return lines


def export_concerns(contours: OpticContours, tr: Translate = english) -> list[str]:
    """Returns `alerts`, a line for each ticked structure that is broken or empty, and one for the unreviewed."""
    lines, unreviewed = alerts(contours, tr), []
    for contour in contours.with_union:
        if contour.structure.name in contours.record.left_out or contour.missing:
            continue
        if not contour.mask.count:
            lines.append(f"{contour.name}: {tr(EMPTY)}")
            continue
        if "incomplete" in contour.doubts:
            lines.append(f"{contour.name}: {tr(OPTIC_DOUBTS['incomplete'])}")
        elif contour.open_gaps_mm:
            lines.append(f"{contour.name}: {gap_text(contour, tr)}")
        prv = contours.prvs.get(contour.structure.name)
        if prv and not prv.holds_margin:
            lines.append(f"{prv.name}: {prv_text(prv, tr)}")
        if not contour.review:
            unreviewed.append(contour.name)
    for key, named in contours.added.items():
        if not named.mask.count and key not in contours.record.left_out:
            lines.append(f"{named.name}: {tr(EMPTY)}")
    if unreviewed:
        lines.append(tr(UNREVIEWED).format(names=", ".join(unreviewed)))
    return lines
