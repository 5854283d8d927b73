"""Wording a nodule's course over all its rounds."""

from collections.abc import Sequence

from ctassist.nodule.guidelines.change import GROWTH_MM, Change, ChangeCaution, Verdict
from ctassist.nodule.guidelines.change import TEXTS as CHANGE_TEXTS
from ctassist.nodule.guidelines.labels import PLANES
from ctassist.nodule.guidelines.timeline import Timeline
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

TECHNICAL = (
    ChangeCaution.THICK,
    ChangeCaution.UNLIKE_SLICES,
    ChangeCaution.UNLIKE_KERNELS,
    ChangeCaution.UNLIKE_PLANES,
)
TEXTS = {
    "new": _("New since the prior scan."),
    "grown": _("It has grown: mean diameter {series}."),
    "may_have_grown": _("It may have grown: mean diameter {series}."),
    "solid_new": _("It has a new solid part: {series}."),
    "solid_grown": _("Its solid part has grown: mean diameter {series}."),
    "volume_grown": _("It is larger in volume, but not clearly in diameter: {series}."),
    "smaller": _("It is smaller: mean diameter {series}."),
    "unchanged": _("No significant growth: mean diameter {series}."),
    "unknown": _("Growth cannot be judged: mean diameter {series}."),
    "nodule": _("Whole nodule {series}."),
    "solid": _("Solid part {series}."),
    "dated_series": _("{earlier} and {now} now ({mm} mm in {days} days)"),
    "series": _("{earlier} and now {now} ({mm} mm)"),
    "dated": _("{size} on {date}"),
    "undated": _("{size} {days} days earlier"),
    "new_then": _("{size} (new then)"),
    "retrospect": _("{size} (in retrospect)"),
    "plane": _("In the {plane} plane, {before} to {after} mm in {days} days."),
    "none": _("none"),
    "volume": _("Volume {before} to {after} mm³ ({percent}%)."),
    "doubling": _("Volume {before} to {after} mm³ ({percent}%), doubling time {days} days."),
    "since": _("Since the scan {days} days earlier: {text}"),
}


def course(nodule: Timeline, tr: Translate = english) -> str:
    """Words whether a nodule is new or has grown, with its size in every round. It is '' if it was not compared."""
    if not nodule.changes:
        return tr(TEXTS["new"]) if nodule.now.is_new else ""
    first, trend = nodule.changes[0], _trend(nodule)
    means_mm = [each.mean_diameter_mm for each in nodule.rounds]
    solids_mm = [each.solid_mean_mm for each in nodule.rounds]
    solid_leads = trend in ("solid_new", "solid_grown")
    leading_mm = solids_mm if solid_leads else means_mm
    sentences = [tr(TEXTS[trend]).format(series=_series(leading_mm, tr, nodule.changes))]
    if solid_leads:
        sentences.append(tr(TEXTS["nodule"]).format(series=_series(means_mm, tr)))
    elif nodule.has_had_solid_part:
        sentences.append(tr(TEXTS["solid"]).format(series=_series(solids_mm, tr)))
    sentences += [_other_plane(nodule.measured_changes, tr), _volume(first, tr)]
    fastest = min(nodule.changes, key=lambda change: change.doubling_days or float("inf"))
    if fastest.doubling_days and fastest.doubling_days < (first.doubling_days or float("inf")) / 2:
        sentences.append(tr(TEXTS["since"]).format(days=round(fastest.days), text=_volume(fastest, tr)))
    if trend == "volume_grown" and ChangeCaution.UNDER_A_PIXEL in fastest.cautions:
        sentences.append(tr(CHANGE_TEXTS[ChangeCaution.UNDER_A_PIXEL]))
    if not nodule.measured_changes:
        sentences.append(tr(CHANGE_TEXTS[Verdict.CUT_OFF]))
    return " ".join(filter(None, sentences))


def cautions(nodule: Timeline, tr: Translate = english) -> str:
    """Words what makes the comparison of its rounds uncertain."""
    found = dict.fromkeys(caution for change in nodule.changes for caution in change.cautions if caution in TECHNICAL)
    return " ".join(tr(CHANGE_TEXTS[caution]) for caution in found)


def _trend(nodule: Timeline) -> str:
    changes = nodule.measured_changes
    if not changes:
        return "unknown"
    signs = {
        "grown": any(change.growth_mm > GROWTH_MM for change in changes),
        "solid_new": changes[0].solid_is_new,
        "solid_grown": any(change.solid_has_grown for change in changes),
        "may_have_grown": any(max(change.most_growth_mm, change.solid_mm or 0) > GROWTH_MM for change in changes),
        "volume_grown": nodule.suggests_growth,
    }
    for trend, holds in signs.items():
        if holds:
            return trend
    return "smaller" if changes[0].growth_mm < -GROWTH_MM else "unchanged"


def _series(sizes_mm: Sequence[float], tr: Translate, changes: Sequence[Change] = ()) -> str:
    """Words a size in every round, and its change since the first. `changes` add the dates."""
    *earlier, now = (f"{mm} mm" if mm else tr(TEXTS["none"]) for mm in sizes_mm)
    if changes:
        earlier = [_dated(size, change, tr) for size, change in zip(earlier, changes, strict=True)]
    return tr(TEXTS["dated_series" if changes else "series"]).format(
        earlier=", ".join(earlier),
        now=now,
        mm=f"{sizes_mm[-1] - sizes_mm[0]:+z.1f}",
        days=round(changes[0].days) if changes else 0,
    )


def _dated(size: str, change: Change, tr: Translate) -> str:
    then = change.before
    size = tr(TEXTS["dated" if then.date else "undated"]).format(size=size, date=then.date, days=round(change.days))
    if then.in_retrospect:
        return tr(TEXTS["retrospect"]).format(size=size)
    return tr(TEXTS["new_then"]).format(size=size) if then.is_new else size


def _other_plane(changes: Sequence[Change], tr: Translate) -> str:
    """Words growth in one plane that the mean diameters do not show."""
    if not changes or any(change.diameter_mm > GROWTH_MM for change in changes):
        return ""
    change = max(changes, key=lambda each: each.most_growth_mm)
    if change.most_growth_mm <= GROWTH_MM:
        return ""
    then, now = change.most_grown_sizes
    return tr(TEXTS["plane"]).format(
        plane=tr(PLANES[now.plane]), before=then.mean_mm, after=now.mean_mm, days=round(change.days)
    )


def _volume(change: Change, tr: Translate) -> str:
    return tr(TEXTS["doubling" if change.doubling_days else "volume"]).format(
        before=round(change.before.volume_mm3),
        after=round(change.after.volume_mm3),
        percent=f"{change.volume_percent:+}",
        days=round(change.doubling_days or 0),
    )
