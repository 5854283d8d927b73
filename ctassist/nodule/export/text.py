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


def findings_text(study: Assessment) -> str:
    """Words the findings and the impression as plain text, to paste into a dictation system. It names no patient."""
    lines = ([] if study.review else [study.status()]) + study.notices()
    if study.follow_up:
        lines.append(f"Comparison: {prior_scan(study)}.")
    findings = [" ".join(finding_lines(study, entry)) for entry in study.entries]
    findings += [gone_line(study, link) for link in study.gone]
    if findings:
        lines += ["", "FINDINGS", *findings]
    if study.unreviewed:
        lines += ["", UNREVIEWED_HEADING.upper(), *(candidate_line(study, each) for each in study.unreviewed)]
    lines += ["", "IMPRESSION", *impression_lines(study)]
    return "\n".join(lines).strip().replace("mm³", "mm3").replace("“", '"').replace("”", '"') + "\n"


def impression_lines(study: Assessment) -> list[str]:
    """Words what was found, then the category and the recommendation."""
    return [*_none_listed(study), *_open_search(study), *study.impression(), *_to_check(study)]


def finding_lines(study: Assessment, entry: Finding) -> list[str]:
    """Words one nodule: what and where it is, then its course, its category, its doubts and the reader's comment."""
    now = study.round_of(entry)
    sizes = [axes(now.size, "mm"), f"mean diameter {now.mean_diameter_mm} mm", f"volume {now.volume_mm3:.0f} mm³"]
    if solid_part(study, entry):
        sizes.append(f"solid part {solid_part(study, entry)}")
    place = site(entry).lower() + (f" ({image(study, entry)})" if entry.image_number else "")
    lines = [f"{entry.name}: {', '.join(filter(None, (nodule_type(study, entry).lower(), place, *sizes)))}."]
    if marks(entry):
        lines.append(f"{marks(entry)}.")
    if ranges(study, entry) and not study.review:
        lines.append(f"90% range: {ranges(study, entry)}.")
    lines += [
        suggestions(study, entry),
        course(study, entry),
        _assigned(study, entry) if study.review else study.rule(entry),
    ]
    return [line for line in (*lines, *alerts(study, entry), " ".join(entry.notes.comment.split())) if line]


def ranges(study: Assessment, entry: Finding, tr: Translate = english) -> str:
    """Words where the true mean diameter and volume lie. It is '' if that is unknown, or was not signed."""
    now = study.round_of(entry)
    if not (now.diameter_range_mm and now.volume_range_mm3):
        return ""
    text = tr(RANGES if math.isfinite(now.volume_range_mm3[1]) else OPEN_RANGES)
    return text.format(mm=now.diameter_range_mm, mm3=now.volume_range_mm3)


def suggestions(study: Assessment, entry: Finding) -> str:
    """Words what a draft suggests of a nodule, and the reader has not given."""
    lobes = "" if entry.notes.lobe else " or ".join(LOBES[lobe].lower() for lobe in study.suggested_lobes(entry))
    return " ".join(filter(None, (lobes and f"Suggested lobe, not confirmed: {lobes}.", open_hints(study, entry))))


def open_hints(study: Assessment, entry: Finding, tr: Translate = english) -> str:
    """Words the hints at features that the reader has not marked."""
    return " ".join(tr(HINTS[hint]) for hint in study.hints(entry) if HINTED[hint] not in entry.notes.benign)


def course(study: Assessment, entry: Finding) -> str:
    """Words a nodule's growth over all its rounds, or else how far it has been compared."""
    link, growth = study.link(entry), study.conclusions.nodules[entry.key].growth
    if not growth:
        return study.comparison(link)
    return " ".join([growth, *study.match_warnings(link)]) if link else growth


def candidate_line(study: Assessment, candidate: ListedCandidate) -> str:
    """Words a candidate's state, its place and its score."""
    place = candidate.place
    where = f"{place.side} lung" if place.side else "side unknown"
    if place.image_number:
        where += f" (series {study.identity.series_number or '?'}, image {place.image_number})"
    point = ", ".join(f"{value:z.1f}" for value in candidate.centre_mm)
    before = study.rejected_before(candidate)
    state = f"{candidate.state} ({before})" if before else candidate.state
    return (
        f"{candidate.name}, {state}: {where}, at RAS {point} mm, "
        f"roughly {candidate.diameter_mm:.0f} mm, score {candidate.score:.2f}."
    )


def search_line(study: Assessment) -> str:
    """Words what became of the search's candidates, and its limits. It is '' if the CT was not searched."""
    return " ".join([study.candidates.tally(), *study.candidates.limits()]) if study.candidates else ""


def gone_line(study: Assessment, link: Match) -> str:
    assert link.before
    then = f"{link.before.mean_diameter_mm:.1f} mm, {link.before.volume_mm3:.0f} mm³"
    return f"{link.before.name} ({then} in the prior scan): {study.comparison(link)}"


def doubts(study: Assessment, entry: Finding) -> list[str]:
    """Words a nodule's doubts. By signing, the reader has settled those about its outline."""
    texts = NODULE_DOUBTS | SIGNED_DOUBTS if study.review else NODULE_DOUBTS
    lines = [texts[doubt] for doubt in entry.nodule.doubts if study.review is None or doubt in LIMITATIONS]
    if entry.lobe_contradicts_side:
        lines.append(CONTRADICTION)
    return lines


def alerts(study: Assessment, entry: Finding) -> list[str]:
    return [f"{'Limitation' if study.review else 'Doubtful'}: {doubt}" for doubt in doubts(study, entry)]


def site(entry: Finding) -> str:
    if entry.notes.lobe:
        return LOBES[entry.notes.lobe]
    return f"{entry.side.capitalize()} lung" if entry.side else "Side unknown"


def image(study: Assessment, entry: Finding) -> str:
    return f"series {study.identity.series_number or '?'}, image {entry.image_number}" if entry.image_number else ""


def nodule_type(study: Assessment, entry: Finding) -> str:
    """Words the type. It is '' if the reader signed without confirming one."""
    if entry.notes.type:
        return TYPES[entry.type]
    return "" if study.review else f"{TYPES[entry.type]} (suggested, not confirmed)"


def axes(size: guidelines.Size, unit: str = "") -> str:
    """Words two axes, and their plane unless it is the axial one."""
    text = f"{size.long_mm} x {size.short_mm} {unit}".strip()
    return text if size.plane == "axial" else f"{text} ({size.plane})"


def solid_part(study: Assessment, entry: Finding) -> str:
    solid = study.round_of(entry).solid
    return axes(solid, "mm") if solid and entry.solid_axes else ""


def brock_inputs(study: Assessment) -> str:
    """Words what the Brock risks take from the patient. It is '' if no nodule has one."""
    inputs = study.inputs
    if inputs.age_years is None or all(own.brock_percent is None for own in study.conclusions.nodules.values()):
        return ""
    count = guidelines.nodule_count(map(study.timeline, study.entries))
    return (
        f"age {inputs.age_years}, {inputs.sex}, {'' if inputs.family_history else 'no '}family history of lung cancer, "
        f"{'' if inputs.emphysema else 'no '}emphysema, {count} nodule{'s' if count > 1 else ''}; "
        "and each nodule's longest axis, type, lobe and spiculation"
    )


def marks(entry: Finding) -> str:
    """Lists what the reader marked the nodule as."""
    words, inputs = [BENIGN[mark] for mark in entry.notes.benign], entry.notes.inputs
    if inputs.form:
        words.append(guidelines.FORMS[inputs.form])
    if inputs.spiculated:
        words.append("Spiculated")
    return ". ".join(words)


def prior_scan(study: Assessment) -> str:
    follow_up = study.follow_up
    if follow_up is None:
        return ""
    earlier = f"{follow_up.interval_days:g} days earlier"
    return f"CT of {follow_up.prior_date}, {earlier}" if follow_up.prior_date else f"CT of {earlier}"


def method(study: Assessment) -> str:
    """Words how the result came about, and the limits of the proposal."""
    weights = "; ".join(sorted({entry.nodule.weights for entry in study.entries} - {""}))
    sentences = [NOTICE, f"The reader chose which nodules to list. Made with CTAssist {ctassist.__version__}"]
    sentences[-1] += f" ({weights})." if weights else "."
    if study.candidates:
        cautions = [caution.text for caution in study.candidates.cautions]
        sentences += [f"The CT was searched with {study.candidates.model}.", study.candidates.tally(), *cautions]
    if study.setting:
        sentences.append("Whether the guideline applies to this patient is for the reader to judge.")
    return " ".join(sentences)


def _open_search(study: Assessment) -> list[str]:
    """Says that the search still needs the reader. Once it does not, only the method speaks of it."""
    count = len(study.unreviewed)
    if study.candidates is None or not (count or study.is_unread):
        return []
    if count == 1:
        lines = ["One candidate from the search is UNREVIEWED. It is not a finding, and has no category."]
    elif count:
        lines = [f"{count} candidates from the search are UNREVIEWED. They are not findings, and have no category."]
    else:
        lines = [study.candidates.tally()]
    return [" ".join([*lines, *study.candidates.limits()])]


def _none_listed(study: Assessment) -> list[str]:
    if study.entries:
        return []
    if study.is_unread:
        return [NOT_READ]
    return [NONE_REPORTED if study.review else NONE_LISTED]


def _to_check(study: Assessment) -> list[str]:
    names = [entry.name for entry in study.entries if study.review is None and alerts(study, entry)]
    return [f"Marked doubtful: {', '.join(names)}."] if names else []


def _assigned(study: Assessment, entry: Finding) -> str:
    """Words a signed nodule's category and risk, without the rule behind them."""
    own = study.conclusions.nodules[entry.key]
    sentences = [f"Lung-RADS {own.category}."] if own.category else []
    if own.brock_percent is not None:
        sentences.append(f"Brock risk {own.brock_percent}%.")
    return " ".join(sentences)
