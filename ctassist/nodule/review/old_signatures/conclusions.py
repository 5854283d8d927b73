"""Checking a signature of 0.3.0 or earlier, and giving it the conclusions that its reader saw."""

import math
from dataclasses import dataclass, replace

from ctassist.nodule import guidelines
from ctassist.nodule.guidelines import Advice, Conclusions, ExamInputs, NoduleConclusions
from ctassist.nodule.measurement.measure import measure
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.finding import Finding
from ctassist.nodule.review.old_signatures import rules
from ctassist.nodule.review.old_signatures.rules import Growth, OldLesion, Outcomes
from ctassist.nodule.review.signature import Signature, content_keys
from ctassist.records import Json

GUIDELINES = {"incidental": "Fleischner 2017", "screening": "Lung-RADS v2022", "bts": "BTS 2015"}
MANAGEMENT = {
    **rules.STEPS,
    "0": "Compare with the prior, complete the scan, or low-dose CT in 1 to 3 months if it looks infectious",
    **dict.fromkeys(("1", "2"), "Screening CT in 12 months"),
    "3": "Low-dose CT in 6 months",
    "4A": "Low-dose CT in 3 months; PET/CT may be considered if 8 mm or more is solid",
    **dict.fromkeys(
        ("4B", "4X"), "Diagnostic CT, PET/CT if 8 mm or more is solid, tissue sampling or referral, by risk"
    ),
}
REFER = "Refer for evaluation of the airway"
FROM_FIRST_SCAN = "The intervals count from the scan that first showed it"
NONE_SIGNED = "The review was signed without a category or recommendation. Sign again to add them."


@dataclass(frozen=True)
class _Result:
    """What stood for one nodule."""

    outcomes: Outcomes
    form: str | None
    from_first_scan: bool = False
    brock: float | None = None


def completed(signature: Signature, facts: Assessment) -> Signature:
    """Gives an old signature today's key and its conclusions. If the facts have changed, those stay unknown."""
    assert signature.old_record is not None
    saved = signature.old_record["follow_up"]
    matches = saved["links"] if saved else []
    days = float(saved["interval_days"]) if saved else None
    comparison = [_hashed(match) for match in matches], days
    if signature.content_key not in content_keys(
        facts.entries, facts.setting, facts.inputs, facts.candidates, comparison
    ):
        return replace(signature, content_key="", old_record=None)
    whole = replace(facts, follow_up=signature.follow_up, signature=signature, lacks_lung=False)
    signed = replace(whole, entries=as_reported(facts.entries))
    results = None
    if facts.setting and signature.old_record["covers_advice"]:
        results = _results(facts, matches, days)
    return replace(
        signature,
        content_key=facts.content_keys()[0],
        conclusions=_conclusions(signed, whole.advice, results),
        rounds={finding.key: signed.round_of(finding).without_ranges() for finding in signed.entries},
        numbers=tuple(finding.number for finding in facts.entries),
        old_record=None,
    )


def as_reported(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Gives the nodules the mean diameter that those releases reported, which was the axial one."""
    return tuple(replace(finding, nodule=replace(finding.nodule, other_planes=())) for finding in findings)


def _hashed(match: Json) -> list[object]:
    before, figures = match["before"], None
    if before:
        sizes = f"{before['mean_diameter_mm']:.2f} {before['volume_mm3']:.0f} {before['solid_mm']:.2f}"
        figures = [*(before[name] for name in ("name", "tracking_uid", "type", "whole", "doubtful")), sizes]
        if before.get("category"):
            figures.append(before["category"])
    return [match["status"], match["current"], match["confirmed"], figures]


def _conclusions(signed: Assessment, advice: Advice, results: dict[str, _Result] | None) -> Conclusions:
    """The findings are worded as they are today. What follows from them is what was signed."""
    described = guidelines.conclude(replace(signed, setting=None, inputs=ExamInputs()).advice)
    inputs, setting = signed.inputs, signed.setting or ""
    nodules = {}
    for key, own in described.nodules.items():
        nodules[key] = replace(own, size_band=guidelines.size_band(advice, key))
        if results:
            nodules[key] = _with_result(nodules[key], signed.finding(key), results[key], setting)
    category, management, leading, lines = "", "", [], [NONE_SIGNED] if setting else []
    if results is not None:
        outcomes = _exam_outcomes(signed, results)
        if setting == "screening":
            category = inputs.category or (outcomes[0] if len(outcomes) == 1 else "")
        management = _management((category,) if category else outcomes, setting, results)
        leading = _leading(results)
        category += "S" if category and inputs.significant_finding else ""
        heading = GUIDELINES[setting] + (f" category {category}" if category else "")
        heading += ", set by the reader" if category and inputs.category else ""
        lines = [f"{heading}: {management or 'no proposal for the exam'}."]
    if inputs.recommendation:
        lines.append(f"Recommendation by the reader: {inputs.recommendation}")
    if inputs.significant_finding:
        lines.append(f"Other significant finding: {inputs.significant_finding}")
    impression = (*described.impression, *lines)
    return Conclusions(str(category), inputs.recommendation or management, "", tuple(leading), impression, nodules)


def _with_result(own: NoduleConclusions, finding: Finding, result: _Result, setting: str) -> NoduleConclusions:
    is_screening = setting == "screening"
    words = " or ".join(each if is_screening else f"“{MANAGEMENT[each]}”" for each in result.outcomes)
    rule = f"{GUIDELINES[setting]}, as signed: {words or 'no proposal'}."
    if is_screening and finding.annotations.inputs.category:
        rule = f"Category {words}, set by the reader."
    if result.brock is not None:
        rule += f" Brock risk {result.brock:.1%}."
    return replace(
        own,
        category=words if is_screening and len(result.outcomes) == 1 else "",
        rule=rule,
        brock_percent=None if result.brock is None else round(100 * result.brock, 1),
    )


def _exam_outcomes(signed: Assessment, results: dict[str, _Result]) -> Outcomes:
    if any(match.status != "resolved" for match in signed.gone) or not all(each.outcomes for each in results.values()):
        return ()
    if not results:
        return ("1" if signed.setting == "screening" else "none",)
    at_least = rules.highest(*(each.outcomes[0] for each in results.values()))
    return rules.in_order(*(rules.highest(one, at_least) for each in results.values() for one in each.outcomes))


def _leading(results: dict[str, _Result]) -> list[str]:
    tops = [each.outcomes[-1] for each in results.values() if each.outcomes]
    return [key for key, each in results.items() if not each.outcomes or each.outcomes[-1] == rules.highest(*tops)]


def _management(outcomes: Outcomes, setting: str, results: dict[str, _Result]) -> str:
    if setting == "incidental" and len(outcomes) > 1:
        text = f"Low risk: {MANAGEMENT[outcomes[0]]}. High risk: {MANAGEMENT[outcomes[-1]]}"
    elif len(outcomes) == 1:
        text = MANAGEMENT[outcomes[0]]
    else:
        return ""
    leading = [each for each in results.values() if outcomes[-1] in each.outcomes]
    if outcomes[0] in ("4B", "4X") and any(each.form == "central-airway" for each in leading):
        return f"{REFER}. {text}" if len(leading) > 1 else REFER
    return f"{text}. {FROM_FIRST_SCAN}" if leading and all(each.from_first_scan for each in leading) else text


def _results(facts: Assessment, matches: list[Json], days: float | None) -> dict[str, _Result]:
    by_key = {match["current"]: match for match in matches}
    lesions = {finding.key: _lesion(finding, by_key.get(finding.key), days or 0) for finding in facts.entries}
    counted = [lesion for lesion in lesions.values() if not (lesion.calcified_or_fat or lesion.juxtapleural)]
    results = {}
    for finding in facts.entries:
        lesion = lesions[finding.key]
        result = _Result((), lesion.form)
        if not _is_withheld(
            finding, lesion, facts.setting, is_uncompared=days is not None and finding.key not in by_key
        ):
            result = _proposed(finding, lesion, counted, facts)
        if facts.setting == "screening" and finding.annotations.inputs.category:
            result = replace(result, outcomes=(str(finding.annotations.inputs.category),))
        results[finding.key] = result
    return results


def _proposed(finding: Finding, lesion: OldLesion, counted: list[OldLesion], facts: Assessment) -> _Result:
    if facts.setting == "incidental":
        is_multiple = sum((other.type == "solid") == (lesion.type == "solid") for other in counted) > 1
        outcomes, from_first_scan = rules.fleischner(lesion, is_multiple, facts.inputs.risk)
        return _Result(outcomes, lesion.form, from_first_scan)
    brock = None if lesion.calcified_or_fat else _brock(finding, lesion, max(len(counted), 1), facts.inputs)
    outcomes = rules.lung_rads(lesion) if facts.setting == "screening" else rules.bts(lesion, brock)
    return _Result(outcomes, lesion.form, brock=brock)


def _is_withheld(finding: Finding, lesion: OldLesion, setting: str | None, is_uncompared: bool) -> bool:
    doubts, is_screening = finding.nodule.doubts, setting == "screening"
    if "upscaled" in doubts or lesion.calcified_or_fat:
        return "upscaled" in doubts
    return bool(
        "cut_off" in doubts
        or (finding.annotations.type is None and not (is_screening and lesion.form))
        or is_uncompared
        or (is_screening and lesion.prior_category and lesion.growth is None)
        or (finding.annotations.type == "part-solid" and finding.solid_axes is None)
    )


def _lesion(finding: Finding, match: Json | None, days: float) -> OldLesion:
    annotations, before, solid = finding.annotations, match["before"] if match else None, finding.solid_axes
    prior_category = annotations.inputs.prior_category or (before or {}).get("category")
    return OldLesion(
        type=finding.type,
        axes_mm=_axes_mm(finding),
        solid_axes_mm=(solid[0].length_mm, solid[1].length_mm) if solid else (0.0, 0.0),
        volume_mm3=finding.nodule.volume_mm3 if finding.slice_mm <= 2.05 else None,
        is_new=match is not None and match["status"] == "new",
        growth=_growth(finding, before, days) if before and before["whole"] else None,
        calcified_or_fat="calcification" in annotations.benign or "fat" in annotations.benign,
        marked_juxtapleural="juxtapleural" in annotations.benign,
        spiculated=annotations.inputs.spiculated,
        form=annotations.inputs.form,
        prior_category=str(prior_category) if prior_category and prior_category != "0" else None,
    )


def _axes_mm(finding: Finding) -> tuple[float, float]:
    """The axial axes, or on thin slices the off-axial ones if they are larger and no long axis was placed."""
    planes = [(finding.nodule.long_axis_mm, finding.nodule.short_axis_mm)]
    measured = measure(finding.nodule.scan, finding.nodule.mask)
    long, short = measured.off_axial_long_axis, measured.off_axial_short_axis
    if long and short and finding.slice_mm <= 1.55 and "long" not in finding.dragged:
        planes.append((long.length_mm, short.length_mm))
    return max(planes, key=sum)


def _growth(finding: Finding, before: Json, days: float) -> Growth:
    solid_mm = [0.0, 0.0]
    if finding.solid_extent and finding.annotations.type != "ground-glass":
        solid_mm = [axis.length_mm for axis in finding.solid_extent]
    change_mm = round(max(solid_mm), 4) - before["solid_mm"]
    if before.get("solid_mean_mm") is not None:
        change_mm = round(sum(solid_mm) / 2, 4) - before["solid_mean_mm"]
    return Growth(
        days=days,
        diameter_mm=round(finding.nodule.axial_mean_mm, 4) - before["mean_diameter_mm"],
        volume_ratio=round(finding.nodule.volume_mm3, 4) / before["volume_mm3"],
        solid_mm=0.0 if before["type"] == finding.type == "solid" else change_mm,
        solid_is_new=finding.type == "part-solid" and before["solid_mm"] == 0 and max(solid_mm) > 0,
    )


def _brock(finding: Finding, lesion: OldLesion, count: int, patient: ExamInputs) -> float | None:
    lobe, long_mm = finding.annotations.lobe, lesion.axes_mm[0]
    if patient.age_years is None or lobe is None or None in (patient.sex, patient.family_history, patient.emphysema):
        return None
    if not 3 <= long_mm <= 30:
        return None
    log_odds = -6.7892 + 0.0287 * (patient.age_years - 62) - 0.0824 * (count - 4)
    log_odds += {"solid": 0.0, "part-solid": 0.3770, "ground-glass": -0.1276}[lesion.type]
    log_odds -= 5.3854 * ((long_mm / 10) ** -0.5 - 1.58113883)
    log_odds += 0.6011 * (patient.sex == "female") + 0.2961 * bool(patient.family_history)
    log_odds += 0.2953 * bool(patient.emphysema) + 0.6581 * (lobe[1] == "U") + 0.7729 * lesion.spiculated
    return 1 / (1 + math.exp(-log_odds))
