"""The nodule report, as a page: the impression, a table of all nodules, and then each with its pictures."""

import re
from collections.abc import Iterator
from pathlib import Path

from ctassist.io import html
from ctassist.io.dicom.report_header import ReportHeader
from ctassist.nodule.export import text
from ctassist.nodule.export.growth_plot import growth_plot, when
from ctassist.nodule.follow_up.matches import STATUSES
from ctassist.nodule.guidelines import Round, Timeline
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.finding import Finding
from ctassist.nodule.review.key_image import candidate_tile, finding_tiles

PLAIN_STYLE = """
h2 { font-size: large } p { margin: 3px 0 } th { color: #555; font-weight: normal; text-align: left }
th, td { padding: 2px 12px 2px 0 } .strong { font-weight: bold } .small, .figure { color: #555 }
.alert { background: #fff3e0; font-weight: bold }
"""
PLAIN_MARKUP = {
    r'<div class="pictures">(.*?)</div>': r"<table><tr>\1</tr></table>",
    r"<figure [^>]*>(<img [^>]*)>": r'<td class="figure">\1 width="150"><br>',
    r"</figure>": "</td>",
    r"<section>": "<hr>",
}
"""Users' text is escaped, so none of it can match."""


def write_report(path: Path, assessment: Assessment, header: ReportHeader | None = None) -> None:
    """Writes the report. `header` names the patient, and so is kept out of the assessment, which batches summarise."""
    header = header or ReportHeader()
    head = _running_head(assessment, header)
    html.write_page(
        path, "Lung nodule report", _parts(assessment, header), head, reviewed=assessment.signature is not None
    )


def preview_page(assessment: Assessment, header: ReportHeader) -> str:
    """Gives the same report for a viewer that knows little CSS, such as Qt's. That draws no growth plot."""
    page = "".join([_running_head(assessment, header), *_parts(assessment, header)])
    page = re.sub(r"<svg.*?</svg>", "", page, flags=re.DOTALL)
    for markup, plain in PLAIN_MARKUP.items():
        page = re.sub(markup, plain, page)
    return f"<style>{PLAIN_STYLE}</style>{page}"


def _running_head(assessment: Assessment, header: ReportHeader) -> str:
    identity = assessment.identity
    parts = [header.patient_name, f"Patient ID {identity.patient_id or 'unknown'}"]
    parts.append(", ".join(filter(None, (header.birth_date and f"born {header.birth_date}", header.sex))))
    if identity.study_date:
        parts.append(f"CT of {identity.study_date}")
    if identity.accession_number:
        parts.append(f"Accession {identity.accession_number}")
    patient = html.text("p", " · ".join(filter(None, parts)), "strong")
    status = (
        f"AMENDED. {assessment.status()}" if assessment.superseded and assessment.signature else assessment.status()
    )
    return patient + html.text("p", status, "" if assessment.signature else "alert")


def _parts(assessment: Assessment, header: ReportHeader) -> Iterator[str]:
    for notice in assessment.notices():
        yield html.text("p", notice, "alert")
    yield html.text("h2", "Impression")
    conclusions = assessment.conclusions
    for line in text.impression_lines(assessment):
        says_what_to_do = any(words and words in line for words in (conclusions.recommendation, conclusions.due))
        yield html.text("p", line, "strong" if says_what_to_do else "")
    yield html.grid([_row(assessment, finding) for finding in assessment.entries])
    yield html.facts(
        [
            ("Comparison", text.prior_scan(assessment)),
            ("Technique", header.technique or _slices(assessment)),
            ("Dose", header.dose or "Not available"),
            ("Brock inputs", text.brock_inputs(assessment)),
        ]
    )
    first = conclusions.leading[:1]
    for finding in sorted(assessment.entries, key=lambda finding: finding.key not in first):
        yield _nodule(assessment, finding)
    for match in assessment.gone:
        yield html.section(
            html.beside(
                html.text("p", text.gone_line(assessment, match)), html.pictures([(match.picture, "Prior scan")])
            )
        )
    if assessment.unreviewed:
        yield html.text("h2", text.UNREVIEWED_HEADING, "alert")
    for candidate in assessment.unreviewed:
        picture = html.pictures([(html.data_address(candidate_tile(candidate)), "Unreviewed, axial")])
        yield html.section(html.beside(html.text("p", text.candidate_line(assessment, candidate)), picture))
    yield html.section(html.text("p", text.method(assessment), "small"))


def _slices(assessment: Assessment) -> str:
    """Words the one thing that is known of the technique without DICOM."""
    slices_mm = [assessment.round_of(finding).slice_mm for finding in assessment.entries]
    return f"{max(slices_mm):.3g} mm slices" if slices_mm else ""


def _row(assessment: Assessment, finding: Finding) -> dict[str, str]:
    now, own = assessment.round_of(finding), assessment.conclusions.nodules[finding.key]
    return {
        "Nodule": finding.name
        + (" (doubtful)" if assessment.signature is None and text.alerts(assessment, finding) else ""),
        "Site": finding.annotations.lobe or text.site(finding),
        "Image": f"{assessment.identity.series_number or '?'}/{finding.image_number}" if finding.image_number else "",
        "Type": text.nodule_type(assessment, finding),
        "Axes, mm": text.axes(now.size),
        "Mean, mm": str(now.mean_diameter_mm),
        "Solid part": text.solid_part(assessment, finding),
        "Volume, mm³": f"{now.volume_mm3:.0f}",
        "Change": _change(assessment, finding),
        "Brock risk": "" if own.brock_percent is None else f"{own.brock_percent}%",
        "Lung-RADS": own.category,
    }


def _change(assessment: Assessment, finding: Finding) -> str:
    """Words the change since the nodule's first round."""
    match, timeline = assessment.match(finding), assessment.timeline(finding)
    if match is None:
        return ""
    if not timeline.changes:
        return STATUSES[match.status] if match.confirmed else "Not confirmed"
    change = timeline.changes[0]
    parts = [f"{change.diameter_mm:+z.1f} mm", f"{change.volume_percent:+}% in volume"]
    if timeline.has_had_solid_part:
        parts.append(f"solid part {change.solid_growth_mm:+z.1f} mm")
    return f"{', '.join(parts)} in {change.days:.0f} days"


def _nodule(assessment: Assessment, finding: Finding) -> str:
    match, timeline = assessment.match(finding), assessment.timeline(finding)
    figures = [(html.data_address(picture), name) for name, picture in finding_tiles(finding).items()]
    if match:
        figures.insert(1, (match.picture, "Prior scan, axial"))
    facts = [
        ("Marked as", text.marks(finding)),
        ("To confirm", text.suggestions(assessment, finding)),
        ("Course", text.course(assessment, finding)),
        ("Guideline", assessment.rule(finding) or assessment.size_band(finding)),
        ("Measured", _measured(finding)),
        ("90% range", text.ranges(assessment, finding)),
        ("Comment", finding.annotations.comment),
    ]
    what = ", ".join(filter(None, (text.nodule_type(assessment, finding), text.site(finding))))
    return html.section(
        html.text("h2", f"{finding.name}: {what.lower()}"),
        *(html.text("p", alert, "alert") for alert in text.alerts(assessment, finding)),
        html.pictures(figures, "tile"),
        html.facts(facts),
        html.beside(html.grid(_rounds(assessment, timeline)), growth_plot(timeline)) if timeline.changes else "",
    )


def _rounds(assessment: Assessment, timeline: Timeline) -> list[dict[str, str]]:
    rows = []
    for each in timeline.rounds:
        category = assessment.conclusions.nodules[timeline.key].category if each is timeline.now else each.category
        rows.append(
            {
                "Scan": when(each, timeline.now),
                "Mean, mm": str(each.mean_diameter_mm),
                "Solid part, mm": str(each.solid_mean_mm or "none") if timeline.has_had_solid_part else "",
                "Volume, mm³": f"{each.volume_mm3:.0f}",
                "Slices, mm": f"{each.slice_mm:.3g}",
                "Lung-RADS": category or "",
                "Note": _note(each),
            }
        )
    return rows


def _note(then: Round) -> str:
    applies = {"new": then.is_new, "in retrospect": then.in_retrospect, "cut off": not then.whole}
    return ", ".join(note for note, holds in applies.items() if holds)


def _measured(finding: Finding) -> str:
    nodule = finding.nodule
    parts = [f"{size.plane} {size.long_mm} x {size.short_mm} mm" for size in nodule.sizes]
    if nodule.off_axial_long_axis and not nodule.other_planes:
        parts.append(f"{nodule.off_axial_long_axis.plane} long axis {nodule.off_axial_long_axis_mm:.1f} mm")
    parts += [f"{nodule.mean_hu:.0f} HU ({nodule.min_hu:.0f} to {nodule.max_hu:.0f})", _outline(finding)]
    if nodule.checked:
        parts[-1] += ", checked by the reader"
    if finding.dragged:
        parts.append("axes placed by hand")
    return "; ".join(parts)


def _outline(finding: Finding) -> str:
    if finding.nodule.by_hand:
        return "outline drawn by hand"
    return "outline edited" if finding.nodule.edited else "automatic outline"
