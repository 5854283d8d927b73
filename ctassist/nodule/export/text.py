"""The findings in words. The page, the key images and the text for dictation all say what is written here.

A draft also has the tool's hints to its reader. Signed text has only the findings, and the stored conclusions.
"""

import math

import ctassist
from ctassist.io.picture import NOTICE
from ctassist.nodule import guidelines
from ctassist.nodule.follow_up.matches import Match
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.measurement.hints import HINTS, Hint
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.candidates import ListedCandidate
from ctassist.nodule.review.finding import BENIGN, CONTRADICTION, LOBES, BenignFeature, Finding
from ctassist.nodule.segmentation.doubts import LIMITATIONS, NODULE_DOUBTS, Doubt
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

NONE_REPORTED = "No lung nodules."
NONE_LISTED = "No nodules are listed. Signing states that the reader found none."
NOT_READ = "NOT READ YET: the reader has neither listed a nodule nor signed that there is none."
UNREVIEWED_HEADING = "Unreviewed candidates (not findings)"
HINTED = {
    Hint.CALCIUM: BenignFeature.CALCIFICATION,
    Hint.FAT: BenignFeature.FAT,
    Hint.PLEURA: BenignFeature.JUXTAPLEURAL,
}
SIGNED_DOUBTS: dict[str, str] = {
    Doubt.CUT_OFF: _("The lesion was not outlined whole, and may be larger."),
    Doubt.UPSCALED: _("This volume is AI-upscaled and not for measurement."),
}
RANGES = _("{mm[0]:.1f} to {mm[1]:.1f} mm, {mm3[0]:.0f} to {mm3[1]:.0f} mm³")
OPEN_RANGES = _("at least {mm[0]:.1f} mm and {mm3[0]:.0f} mm³")


def findings_text(assessment: Assessment) -> str:
    """Words the findings and the impression as plain text, to paste into a dictation system. It names no patient."""
    lines = ([] if assessment.signature else [assessment.status()]) + assessment.notices()
    if assessment.follow_up:
        lines.append(f"Comparison: {prior_scan(assessment)}.")
    findings = [" ".join(finding_lines(assessment, finding)) for finding in assessment.entries]
    findings += [gone_line(assessment, match) for match in assessment.gone]
    if findings:
        lines += ["", "FINDINGS", *findings]
    if assessment.unreviewed:
        lines += ["", UNREVIEWED_HEADING.upper(), *(candidate_line(assessment, each) for each in assessment.unreviewed)]
    lines += ["", "IMPRESSION", *impression_lines(assessment)]
    return "\n".join(lines).strip().replace("mm³", "mm3").replace("“", '"').replace("”", '"') + "\n"


def impression_lines(assessment: Assessment) -> list[str]:
    """Words what was found, then the category and the recommendation."""
    return [*_none_listed(assessment), *_open_search(assessment), *assessment.impression(), *_to_check(assessment)]


def finding_lines(assessment: Assessment, finding: Finding) -> list[str]:
    """Words one nodule: what and where it is, then its course, its category, its doubts and the reader's comment."""
    now = assessment.round_of(finding)
    sizes = [axes(now.size, "mm"), f"mean diameter {now.mean_diameter_mm} mm", f"volume {now.volume_mm3:.0f} mm³"]
    if solid_part(assessment, finding):
        sizes.append(f"solid part {solid_part(assessment, finding)}")
    place = site(finding).lower() + (f" ({image(assessment, finding)})" if finding.image_number else "")
    lines = [f"{finding.name}: {', '.join(filter(None, (nodule_type(assessment, finding).lower(), place, *sizes)))}."]
    if marks(finding):
        lines.append(f"{marks(finding)}.")
    if ranges(assessment, finding) and not assessment.signature:
        lines.append(f"90% range: {ranges(assessment, finding)}.")
    lines += [
        suggestions(assessment, finding),
        course(assessment, finding),
        _assigned(assessment, finding) if assessment.signature else assessment.rule(finding),
    ]
    return [
        line for line in (*lines, *alerts(assessment, finding), " ".join(finding.annotations.comment.split())) if line
    ]


def ranges(assessment: Assessment, finding: Finding, tr: Translate = english) -> str:
    """Words where the true mean diameter and volume lie. It is '' if that is unknown, or was not signed."""
    now = assessment.round_of(finding)
    if not (now.diameter_range_mm and now.volume_range_mm3):
        return ""
    text = tr(RANGES if math.isfinite(now.volume_range_mm3[1]) else OPEN_RANGES)
    return text.format(mm=now.diameter_range_mm, mm3=now.volume_range_mm3)


def suggestions(assessment: Assessment, finding: Finding) -> str:
    """Words what a draft suggests of a nodule, and the reader has not given."""
    lobes = (
        ""
        if finding.annotations.lobe
        else " or ".join(LOBES[lobe].lower() for lobe in assessment.suggested_lobes(finding))
    )
    return " ".join(
        filter(None, (lobes and f"Suggested lobe, not confirmed: {lobes}.", open_hints(assessment, finding)))
    )


def open_hints(assessment: Assessment, finding: Finding, tr: Translate = english) -> str:
    """Words the hints at features that the reader has not marked."""
    return " ".join(
        tr(HINTS[hint]) for hint in assessment.hints(finding) if HINTED[hint] not in finding.annotations.benign
    )


def course(assessment: Assessment, finding: Finding) -> str:
    """Words a nodule's growth over all its rounds, or else how far it has been compared."""
    match, growth = assessment.match(finding), assessment.conclusions.nodules[finding.key].growth
    if not growth:
        return assessment.comparison(match)
    return " ".join([growth, *assessment.match_warnings(match)]) if match else growth


def candidate_line(assessment: Assessment, candidate: ListedCandidate) -> str:
    """Words a candidate's state, its place and its score."""
    place = candidate.place
    where = f"{place.side} lung" if place.side else "side unknown"
    if place.image_number:
        where += f" (series {assessment.identity.series_number or '?'}, image {place.image_number})"
    point = ", ".join(f"{value:z.1f}" for value in candidate.centre_mm)
    before = assessment.rejected_before(candidate)
    state = f"{candidate.state} ({before})" if before else candidate.state
    return (
        f"{candidate.name}, {state}: {where}, at RAS {point} mm, "
        f"roughly {candidate.diameter_mm:.0f} mm, score {candidate.score:.2f}."
    )


def search_line(assessment: Assessment) -> str:
    """Words what became of the search's candidates, and its limits. It is '' if the CT was not searched."""
    return " ".join([assessment.candidates.tally(), *assessment.candidates.limits()]) if assessment.candidates else ""


def gone_line(assessment: Assessment, match: Match) -> str:
    assert match.before
    then = f"{match.before.mean_diameter_mm:.1f} mm, {match.before.volume_mm3:.0f} mm³"
    return f"{match.before.name} ({then} in the prior scan): {assessment.comparison(match)}"


def doubts(assessment: Assessment, finding: Finding) -> list[str]:
    """Words a nodule's doubts. By signing, the reader has settled those about its outline."""
    texts = NODULE_DOUBTS | SIGNED_DOUBTS if assessment.signature else NODULE_DOUBTS
    lines = [texts[doubt] for doubt in finding.nodule.doubts if assessment.signature is None or doubt in LIMITATIONS]
    if finding.lobe_contradicts_side:
        lines.append(CONTRADICTION)
    return lines


def alerts(assessment: Assessment, finding: Finding) -> list[str]:
    return [f"{'Limitation' if assessment.signature else 'Doubtful'}: {doubt}" for doubt in doubts(assessment, finding)]


def site(finding: Finding) -> str:
    if finding.annotations.lobe:
        return LOBES[finding.annotations.lobe]
    return f"{finding.side.capitalize()} lung" if finding.side else "Side unknown"


def image(assessment: Assessment, finding: Finding) -> str:
    return (
        f"series {assessment.identity.series_number or '?'}, image {finding.image_number}"
        if finding.image_number
        else ""
    )


def nodule_type(assessment: Assessment, finding: Finding) -> str:
    """Words the type. It is '' if the reader signed without confirming one."""
    if finding.annotations.type:
        return TYPES[finding.type]
    return "" if assessment.signature else f"{TYPES[finding.type]} (suggested, not confirmed)"


def axes(size: guidelines.Size, unit: str = "") -> str:
    """Words two axes, and their plane unless it is the axial one."""
    text = f"{size.long_mm} x {size.short_mm} {unit}".strip()
    return text if size.plane == "axial" else f"{text} ({size.plane})"


def solid_part(assessment: Assessment, finding: Finding) -> str:
    solid = assessment.round_of(finding).solid
    return axes(solid, "mm") if solid and finding.solid_axes else ""


def brock_inputs(assessment: Assessment) -> str:
    """Words what the Brock risks take from the patient. It is '' if no nodule has one."""
    inputs = assessment.inputs
    if inputs.age_years is None or all(own.brock_percent is None for own in assessment.conclusions.nodules.values()):
        return ""
    count = guidelines.nodule_count(map(assessment.timeline, assessment.entries))
    return (
        f"age {inputs.age_years}, {inputs.sex}, {'' if inputs.family_history else 'no '}family history of lung cancer, "
        f"{'' if inputs.emphysema else 'no '}emphysema, {count} nodule{'s' if count > 1 else ''}; "
        "and each nodule's longest axis, type, lobe and spiculation"
    )


def marks(finding: Finding) -> str:
    """Lists what the reader marked the nodule as."""
    words, inputs = [BENIGN[mark] for mark in finding.annotations.benign], finding.annotations.inputs
    if inputs.form:
        words.append(guidelines.FORMS[inputs.form])
    if inputs.spiculated:
        words.append("Spiculated")
    return ". ".join(words)


def prior_scan(assessment: Assessment) -> str:
    follow_up = assessment.follow_up
    if follow_up is None:
        return ""
    earlier = f"{follow_up.interval_days:g} days earlier"
    return f"CT of {follow_up.prior_date}, {earlier}" if follow_up.prior_date else f"CT of {earlier}"


def method(assessment: Assessment) -> str:
    """Words how the result came about, and the limits of the proposal."""
    weights = "; ".join(sorted({finding.nodule.weights for finding in assessment.entries} - {""}))
    sentences = [NOTICE, f"The reader chose which nodules to list. Made with CTAssist {ctassist.__version__}"]
    sentences[-1] += f" ({weights})." if weights else "."
    if assessment.candidates:
        cautions = [caution.text for caution in assessment.candidates.cautions]
        sentences += [
            f"The CT was searched with {assessment.candidates.weights}.",
            assessment.candidates.tally(),
            *cautions,
        ]
    if assessment.setting:
        sentences.append("Whether the guideline applies to this patient is for the reader to judge.")
    return " ".join(sentences)


def _open_search(assessment: Assessment) -> list[str]:
    """Says that the search still needs the reader. Once it does not, only the method speaks of it."""
    count = len(assessment.unreviewed)
    if assessment.candidates is None or not (count or assessment.is_unread):
        return []
    if count == 1:
        lines = ["One candidate from the search is UNREVIEWED. It is not a finding, and has no category."]
    elif count:
        lines = [f"{count} candidates from the search are UNREVIEWED. They are not findings, and have no category."]
    else:
        lines = [assessment.candidates.tally()]
    return [" ".join([*lines, *assessment.candidates.limits()])]


def _none_listed(assessment: Assessment) -> list[str]:
    if assessment.entries:
        return []
    if assessment.is_unread:
        return [NOT_READ]
    return [NONE_REPORTED if assessment.signature else NONE_LISTED]


def _to_check(assessment: Assessment) -> list[str]:
    names = [
        finding.name for finding in assessment.entries if assessment.signature is None and alerts(assessment, finding)
    ]
    return [f"Marked doubtful: {', '.join(names)}."] if names else []


def _assigned(assessment: Assessment, finding: Finding) -> str:
    """Words a signed nodule's category and risk, without the rule behind them."""
    own = assessment.conclusions.nodules[finding.key]
    sentences = [f"Lung-RADS {own.category}."] if own.category else []
    if own.brock_percent is not None:
        sentences.append(f"Brock risk {own.brock_percent}%.")
    return " ".join(sentences)
