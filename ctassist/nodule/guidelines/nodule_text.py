"""Wording what a guideline says of one nodule."""

from collections.abc import Sequence

from ctassist.nodule.guidelines import fleischner
from ctassist.nodule.guidelines.advice import Advice
from ctassist.nodule.guidelines.change import Change
from ctassist.nodule.guidelines.inputs import Category, Setting
from ctassist.nodule.guidelines.labels import FORMS, MANAGEMENT, NOTES, PLANES, RISKS, RULES, SETTINGS, TYPES, WITHHELD
from ctassist.nodule.guidelines.proposal import Band, Measure, Outcome, Proposal, ReaderNote, Rule
from ctassist.nodule.guidelines.rounds import SOLID
from ctassist.nodule.guidelines.timeline import Timeline
from ctassist.nodule.measurement.size import Size
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

MEASURES = {
    Measure.MEAN_DIAMETER: _("mean diameter {size} mm"),
    Measure.LONG_AXIS: _("long axis {size} mm"),
    Measure.VOLUME: _("volume {size} mm³"),
}
COLUMNS = {
    Rule.NEW: _("These are the bands for a new nodule."),
    **dict.fromkeys(
        (Rule.GROWING, Rule.SOLID_PART_GROWING, Rule.SLOW_GROWTH, Rule.SOLID_PART_SLOW_GROWTH, Rule.MAY_HAVE_GROWN),
        _("These are the bands for a growing nodule."),
    ),
}
TEXTS = {
    "lowest": _("under {high} {unit}"),
    "between": _("{low} to under {high} {unit}"),
    "highest": _("{low} {unit} or more"),
    "middle": _("6 to 8 mm"),
    "large": _("over 8 mm"),
    "solid_band": _("Solid part {band} ({size} mm)."),
    "solid_rule": _("solid part {band} ({size} mm)"),
    "from_to": _("{plane} {before} to {after} mm"),
    "baseline": _("These are the baseline bands."),
    "no_band": _("No size band: {reason}."),
    "no_proposal": _("No proposal: {reason}."),
    "or": _(" or "),
    "choose": _("{outcomes}, for the reader to decide"),
    "chosen": _("Category {category}, set by the reader."),
    "proposed": _("Proposed: {text}"),
    "brock": _("Brock risk {risk:.1%}."),
    "within_error": _("Within measurement error of a step: {outcomes}."),
}


def category_of(advice: Advice, key: str) -> str:
    """Returns a nodule's Lung-RADS category, such as '4A', or '' if it has none."""
    outcomes = advice.nodules[key].outcomes if advice.setting == Setting.SCREENING else ()
    return str(outcomes[0]) if len(outcomes) == 1 else ""


def rule_line(advice: Advice, key: str, tr: Translate = english, asks: bool = False) -> str:
    """Words a nodule's category or step, and the rule that gave it. With `asks`, a choice is put to the reader."""
    nodule = advice.nodules[key]
    sentences = [tr(TEXTS["chosen"]).format(category=nodule.chosen)] if nodule.chosen else []
    if nodule.proposal and advice.setting:
        outcomes = listed(nodule.proposal.outcomes, tr)
        if asks and len(nodule.outcomes) > 1:
            outcomes = tr(TEXTS["choose"]).format(outcomes=outcomes)
        text = f"{SETTINGS[advice.setting]}, {_rule(advice, nodule.timeline, nodule.proposal, tr)}: {outcomes}."
        sentences.append(tr(TEXTS["proposed"]).format(text=text) if nodule.chosen else text)
    if nodule.brock is not None:
        sentences.append(tr(TEXTS["brock"]).format(risk=nodule.brock))
    return " ".join(sentences)


def hints(advice: Advice, key: str, tr: Translate = english) -> str:
    """Words what the reader should weigh before signing, or why there is no proposal."""
    nodule = advice.nodules[key]
    if nodule.proposal is None:
        return tr(TEXTS["no_proposal"]).format(reason=tr(WITHHELD[nodule.withheld])) if nodule.withheld else ""
    sentences = [tr(NOTES[note]).format(prior=nodule.proposal.prior_category) for note in nodule.proposal.notes]
    if nodule.within_error:
        sentences.append(tr(TEXTS["within_error"]).format(outcomes=listed(nodule.within_error, tr)))
    return " ".join(sentences)


def nodule_line(advice: Advice, key: str, tr: Translate = english) -> str:
    """Words a nodule's rule and its hints, for the reader at work. It is '' without a setting."""
    return " ".join(filter(None, (rule_line(advice, key, tr, asks=True), hints(advice, key, tr))))


def size_band(advice: Advice, key: str, tr: Translate = english) -> str:
    """Words a nodule's size band with its caveats, or why it has none. It is '' without a setting."""
    if advice.setting is None:
        return ""
    nodule = advice.nodules[key]
    proposal = nodule.proposal
    if proposal is None:
        assert nodule.withheld
        return tr(TEXTS["no_band"]).format(reason=tr(WITHHELD[nodule.withheld]))
    if proposal.band is None:
        return tr(TEXTS["no_band"]).format(reason=_rule(advice, nodule.timeline, proposal, tr))
    sentences = [f"{SETTINGS[advice.setting]}: {_size(nodule.timeline, proposal.band, tr)}."]
    if proposal.solid_band:
        sentences.append(_solid_part("solid_band", proposal.solid_band, tr))
    if advice.setting == Setting.SCREENING:
        sentences.append(tr(COLUMNS.get(proposal.rule, TEXTS["baseline"])))
    sentences += [
        tr(NOTES[note]) for note in proposal.notes if note in (ReaderNote.LARGER_OFF_AXIAL, ReaderNote.THICK_SLICES)
    ]
    return " ".join(sentences)


def listed(outcomes: Sequence[Outcome], tr: Translate) -> str:
    words = [str(each) if isinstance(each, Category) else f"“{tr(MANAGEMENT[each])}”" for each in outcomes]
    return tr(TEXTS["or"]).join(words)


def _rule(advice: Advice, nodule: Timeline, proposal: Proposal, tr: Translate) -> str:
    parts = []
    if nodule.inputs.form and advice.setting == Setting.SCREENING:
        parts.append(tr(FORMS[nodule.inputs.form]).lower())
    if proposal.band:
        parts.append(_size(nodule, proposal.band, tr))
    if proposal.solid_band:
        parts.append(_solid_part("solid_rule", proposal.solid_band, tr))
    figures = _figures(proposal.change, tr) if proposal.change else {}
    parts.append(tr(RULES[proposal.rule]).format(prior=proposal.prior_category, **figures))
    if advice.setting == Setting.INCIDENTAL and advice.inputs.risk and nodule.now.type == SOLID and proposal.band:
        parts.append(tr(RISKS[advice.inputs.risk]).lower())
    return ", ".join(parts)


def _figures(change: Change, tr: Translate) -> dict[str, object]:
    return {
        "days": round(change.days),
        "change": f"{change.diameter_mm:+z.1f} mm",
        "growth": _growth(change, *change.like_sizes, tr),
        "most_growth": _growth(change, *change.most_grown_sizes, tr),
        "solid_growth": f"{change.solid_growth_mm:+z.1f} mm",
        "solid_long_growth": f"{change.solid_mm or 0:+z.1f} mm",
        "percent": f"{change.volume_percent:+}",
        "doubling": round(change.doubling_days or 0),
    }


def _growth(change: Change, then: Size, now: Size, tr: Translate) -> str:
    """Spells out a growth that is not the difference of the two mean diameters."""
    if (then.mean_mm, now.mean_mm) == (change.before.mean_diameter_mm, change.after.mean_diameter_mm):
        return f"{change.diameter_mm:+z.1f} mm"
    return tr(TEXTS["from_to"]).format(plane=tr(PLANES[now.plane]), before=then.mean_mm, after=now.mean_mm)


def _size(nodule: Timeline, band: Band, tr: Translate) -> str:
    size, plane = tr(MEASURES[band.measure]).format(size=band.size), nodule.now.size.plane
    if plane != "axial" and band.measure == Measure.MEAN_DIAMETER:
        size += f", {tr(PLANES[plane])}"
    return f"{tr(TYPES[nodule.now.type])}, {_band(band, tr)} ({size})"


def _solid_part(template: str, band: Band, tr: Translate) -> str:
    return tr(TEXTS[template]).format(band=_band(band, tr), size=band.size)


def _band(band: Band, tr: Translate) -> str:
    if (band.low, band.high) == fleischner.SOLID_STEPS:
        key = "middle"
    elif band.low == fleischner.SOLID_STEPS[1]:
        key = "large"
    elif band.low and band.high:
        key = "between"
    else:
        key = "highest" if band.low else "lowest"
    return tr(TEXTS[key]).format(low=band.low, high=band.high, unit="mm³" if band.measure == Measure.VOLUME else "mm")
