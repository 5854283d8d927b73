"""Wording an exam's impression: the nodule that leads, what has changed, the category and the next scan."""

from functools import partial

from ctassist.nodule.guidelines import fleischner
from ctassist.nodule.guidelines.advice import Advice
from ctassist.nodule.guidelines.course_text import cautions, course
from ctassist.nodule.guidelines.due import MONTHS_FROM_FIRST_SCAN
from ctassist.nodule.guidelines.inputs import Category, Form, Setting
from ctassist.nodule.guidelines.labels import FORMS, MANAGEMENT, MANAGEMENT_WITH_PET, RISKS, RULES, SETTINGS, TYPES
from ctassist.nodule.guidelines.nodule_text import listed
from ctassist.nodule.guidelines.proposal import Outcome, Rule
from ctassist.nodule.guidelines.rounds import PART_SOLID, SOLID
from ctassist.nodule.guidelines.timeline import Timeline
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

PET_FROM_MM = 8
SUSPICIOUS = (Category.C4A, Category.C4B, Category.C4X)
FIRST_STEPS = [step for step, scans in MONTHS_FROM_FIRST_SCAN.items() if scans[0][0] < 12]
"""Their words do not say which scan the months count from."""
TEXTS = {
    "one": _("One lung nodule ({name}): {description}."),
    "largest": _("{count} lung nodules. The largest is {name}: {description}."),
    "sets_category": _("{count} lung nodules. {name} sets the category: {description}."),
    "guides": _("{count} lung nodules. {name} guides management: {description}."),
    "suggested": _("{type} (suggested, not confirmed)"),
    "spiculated": _("spiculated"),
    "mean": _("mean diameter {mm} mm"),
    "solid": _("solid part {mm} mm"),
    "also_grown": _("{name} ({description}). {course}"),
    "new": _("New: {names}."),
    "resolved": _("Resolved: {names}."),
    "lacks_lung": _("Part of the lungs lies outside the scan."),
    "exam": _("{guideline} category {category}"),
    "exam_proposed": _("set by the reader (proposed: {outcomes})"),
    "exam_open": _("{guideline}: no proposal for the exam, since there is none for {names}."),
    "choice": _("{guideline}: {outcomes}. The reader has to decide for {names}."),
    "no_recommendation": _("no recommendation is made"),
    "unreviewed": _("{guideline}: no proposal for the exam while a candidate is unreviewed."),
    "unread": _("{guideline}: no proposal for the exam until the reader lists a nodule or signs."),
    "at_least": _("It is at least {outcome}."),
    "prior": _("{name} of the prior scan"),
    "none": _("none"),
    "complete": _("Complete the scan of the lungs"),
    "nodule_too": _("{name} is category {category}: {management}"),
    "refer": _("Refer for evaluation of the airway"),
    "own": _("Recommendation by the reader: {text}"),
    "recommendation": _("Recommendation: {text}"),
    "proposed": _("Proposed: {text}"),
    "from_first": _("{management}, counted from the first scan"),
    "due": _("The next CT is due {when}."),
    "optional": _("If it is done, the next CT is due {when}."),
    "alternative": _("If CT is chosen, it is due {when}."),
    "due_for": _("For {name}, the next CT is due {when}."),
    "on": _("on {latest}"),
    "between": _("between {earliest} and {latest}"),
    "significant": _("Other significant finding: {text}"),
    "child": _("By the scan's header the patient is under 18, and {guideline} is for adults."),
    "too_young": _("The Fleischner guideline is for patients of 35 or older."),
}


def exam_category(advice: Advice) -> str:
    """Returns the exam's Lung-RADS category with its modifier, such as '3S', or '' if it has none."""
    if advice.category is None:
        return ""
    return f"{advice.category}S" if advice.inputs.significant_finding else str(advice.category)


def recommendation(advice: Advice, tr: Translate = english) -> str:
    """Returns the reader's own recommendation, or else the guideline's. It is '' while the reader has to decide."""
    return advice.inputs.recommendation or _management(advice, tr)


def impression(advice: Advice, tr: Translate = english, with_hints: bool = True) -> list[str]:
    """Words the impression. The hints say what was proposed where the reader overrode it, and why nothing is."""
    inputs = advice.inputs
    lines = [*_findings(advice, tr, with_hints), _result(advice, tr, with_hints)]
    if inputs.recommendation:
        lines.append(tr(TEXTS["own" if with_hints else "recommendation"]).format(text=inputs.recommendation))
        if with_hints and _management(advice, tr):
            lines.append(tr(TEXTS["proposed"]).format(text=f"{_management(advice, tr)}."))
    lines.append(_due(advice, tr))
    if inputs.significant_finding:
        lines.append(tr(TEXTS["significant"]).format(text=inputs.significant_finding))
    if advice.setting and advice.exam.is_child:
        lines.append(tr(TEXTS["child"]).format(guideline=SETTINGS[advice.setting]))
    elif advice.setting == Setting.INCIDENTAL and (inputs.age_years or fleischner.MIN_AGE) < fleischner.MIN_AGE:
        lines.append(tr(TEXTS["too_young"]))
    return [line for line in lines if line]


def _findings(advice: Advice, tr: Translate, with_hints: bool) -> list[str]:
    """Words the nodule that leads, and every other that has grown, is new or has resolved."""
    exam, lines, others = advice.exam, [], []
    describe = partial(_describe, tr=tr, with_hints=with_hints)
    if exam.nodules:
        template, first = _first_nodule(advice)
        others = [nodule for nodule in exam.nodules if nodule is not first]
        opening = tr(TEXTS[template]).format(count=len(exam.nodules), name=first.name, description=describe(first))
        lines.append(" ".join(filter(None, (opening, course(first, tr), cautions(first, tr)))))
    for nodule in others:
        if nodule.suggests_growth:
            words = {"name": nodule.name, "description": describe(nodule), "course": course(nodule, tr)}
            lines.append(tr(TEXTS["also_grown"]).format(**words))
    new = [f"{nodule.name} ({describe(nodule)})" for nodule in others if nodule.now.is_new]
    if new:
        lines.append(tr(TEXTS["new"]).format(names=", ".join(new)))
    if exam.resolved:
        lines.append(tr(TEXTS["resolved"]).format(names=", ".join(exam.resolved)))
    if exam.lacks_lung:
        lines.append(tr(TEXTS["lacks_lung"]))
    return lines


def _first_nodule(advice: Advice) -> tuple[str, Timeline]:
    nodules = advice.exam.nodules
    if len(nodules) == 1:
        return "one", nodules[0]
    if advice.setting is None or advice.undecided:
        return "largest", max(nodules, key=lambda nodule: nodule.now.mean_diameter_mm)
    leading = advice.nodules[advice.leading[0]]
    sets_category = advice.category is not None and leading.outcomes == (advice.category,)
    return "sets_category" if sets_category else "guides", leading.timeline


def _describe(nodule: Timeline, tr: Translate, with_hints: bool) -> str:
    now = nodule.now
    kind = tr(TYPES[now.type])
    suggested = tr(TEXTS["suggested"]).format(type=kind) if with_hints else ""
    parts = [kind if nodule.type_confirmed else suggested]
    if nodule.inputs.form:
        parts = [tr(FORMS[nodule.inputs.form]).lower()]
    if nodule.calcified_or_fat:
        parts.append(tr(RULES[Rule.BENIGN]))
    if nodule.inputs.spiculated:
        parts.append(tr(TEXTS["spiculated"]))
    parts += [nodule.site, tr(TEXTS["mean"]).format(mm=now.mean_diameter_mm)]
    if now.type == PART_SOLID and now.solid:
        parts.append(tr(TEXTS["solid"]).format(mm=f"{now.solid.long_mm} x {now.solid.short_mm}"))
    return ", ".join(filter(None, parts))


def _result(advice: Advice, tr: Translate, with_hints: bool) -> str:
    """Words the exam's category and management, or as a hint why it has none."""
    if advice.setting is None:
        return ""
    heading, inputs = SETTINGS[advice.setting], advice.inputs
    management = "" if inputs.recommendation else _management(advice, tr)
    if advice.category:
        heading = tr(TEXTS["exam"]).format(guideline=heading, category=exam_category(advice))
        if inputs.category and with_hints:
            proposed = listed(advice.proposed, tr) or tr(TEXTS["none"])
            heading += ", " + tr(TEXTS["exam_proposed"]).format(outcomes=proposed)
        return f"{heading}: {management}." if management else f"{heading}."
    if management:
        return f"{heading}: {management}."
    if not advice.needs_reader:
        return ""
    if with_hints and not advice.exam.is_child:
        return _why_open(advice, heading, tr)
    return f"{heading}: {listed(advice.proposed, tr) or tr(TEXTS['no_recommendation'])}."


def _why_open(advice: Advice, guideline: str, tr: Translate) -> str:
    exam = advice.exam
    names = [nodule.name for nodule in exam.nodules if len(advice.nodules[nodule.key].outcomes) != 1]
    names += [tr(TEXTS["prior"]).format(name=name) for name in exam.unaccounted]
    reason = "exam_open"
    if exam.has_unreviewed:
        reason = "unreviewed"
    elif exam.is_unread and not names:
        reason = "unread"
    if advice.proposed:
        outcomes = listed(advice.proposed, tr)
        return tr(TEXTS["choice"]).format(guideline=guideline, outcomes=outcomes, names=", ".join(names))
    text = tr(TEXTS[reason]).format(guideline=guideline, names=", ".join(names))
    if advice.at_least:
        text += " " + tr(TEXTS["at_least"]).format(outcome=listed([advice.at_least], tr))
    return text


def _management(advice: Advice, tr: Translate) -> str:
    if advice.category == Category.C0:
        return _incomplete(advice, tr)
    if advice.outcome:
        return _managing(advice.outcome, [advice.nodules[key].timeline for key in advice.leading], tr)
    by_risk = {risk: _management(each, tr) for risk, each in advice.by_risk.items()}
    if all(by_risk.values()):
        return ". ".join(f"{tr(RISKS[risk])}: {text}" for risk, text in by_risk.items())
    return ""


def _incomplete(advice: Advice, tr: Translate) -> str:
    """Words category 0. A suspicious nodule is managed all the same."""
    sentences = [tr(TEXTS["complete"] if advice.exam.lacks_lung else MANAGEMENT[Category.C0])]
    for nodule in advice.nodules.values():
        if nodule.outcomes and nodule.outcomes[0] in SUSPICIOUS:
            category, name = nodule.outcomes[0], nodule.timeline.name
            management = _managing(category, [nodule.timeline], tr)
            sentences.append(tr(TEXTS["nodule_too"]).format(name=name, category=category, management=management))
    return ". ".join(sentences)


def _managing(outcome: Outcome, nodules: list[Timeline], tr: Translate) -> str:
    """Words an outcome's management as it fits the nodules that led to it."""
    in_lung = [nodule.now for nodule in nodules if nodule.inputs.form != Form.CENTRAL_AIRWAY]
    solid_mm = [now.mean_diameter_mm if now.type == SOLID else now.solid_mean_mm for now in in_lung]
    text = MANAGEMENT[outcome]
    if max(solid_mm, default=0) >= PET_FROM_MM:
        text = MANAGEMENT_WITH_PET.get(outcome, text)
    if outcome in (Category.C4B, Category.C4X) and len(in_lung) < len(nodules):
        return f"{tr(TEXTS['refer'])}. {tr(text)}" if in_lung else tr(TEXTS["refer"])
    if outcome in FIRST_STEPS and nodules and all(nodule.followed_days for nodule in nodules):
        return tr(TEXTS["from_first"]).format(management=tr(text))
    return tr(text)


def _due(advice: Advice, tr: Translate) -> str:
    due = advice.due
    if due is None:
        return ""
    when = tr(TEXTS["on" if due.earliest == due.latest else "between"]).format(earliest=due.earliest, latest=due.latest)
    template = "due_for" if due.for_nodule else "alternative" if due.is_alternative else "due"
    return tr(TEXTS["optional" if due.is_optional else template]).format(when=when, name=due.for_nodule)
