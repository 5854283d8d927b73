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


def write_report(path: Path, study: Assessment, header: ReportHeader | None = None) -> None:
    """Writes the report. `header` names the patient, so it comes apart from the study, which goes into summaries."""
    header = header or ReportHeader()
    head = _running_head(study, header)
    html.write_page(path, "Lung nodule report", _parts(study, header), head, reviewed=study.review is not None)


def preview_page(study: Assessment, header: ReportHeader) -> str:
    """Gives the same report for a viewer that knows little CSS, such as Qt's. That draws no growth plot."""
    page = "".join([_running_head(study, header), *_parts(study, header)])
    page = re.sub(r"<svg.*?</svg>", "", page, flags=re.DOTALL)
    for markup, plain in PLAIN_MARKUP.items():
        page = re.sub(markup, plain, page)
    return f"<style>{PLAIN_STYLE}</style>{page}"


def _running_head(study: Assessment, header: ReportHeader) -> str:
    identity = study.identity
    parts = [header.patient_name, f"Patient ID {identity.patient_id or 'unknown'}"]
    parts.append(", ".join(filter(None, (header.birth_date and f"born {header.birth_date}", header.sex))))
    if identity.study_date:
        parts.append(f"CT of {identity.study_date}")
    if identity.accession_number:
        parts.append(f"Accession {identity.accession_number}")
    patient = html.text("p", " · ".join(filter(None, parts)), "strong")
    status = f"AMENDED. {study.status()}" if study.superseded and study.review else study.status()
    return patient + html.text("p", status, "" if study.review else "alert")


def _parts(study: Assessment, header: ReportHeader) -> Iterator[str]:
    for notice in study.notices():
        yield html.text("p", notice, "alert")
    yield html.text("h2", "Impression")
    conclusions = study.conclusions
    for line in text.impression_lines(study):
        says_what_to_do = any(words and words in line for words in (conclusions.recommendation, conclusions.due))
        yield html.text("p", line, "strong" if says_what_to_do else "")
    yield html.grid([_row(study, entry) for entry in study.entries])
    yield html.facts(
        [
            ("Comparison", text.prior_scan(study)),
            ("Technique", header.technique or _slices(study)),
            ("Dose", header.dose or "Not available"),
            ("Brock inputs", text.brock_inputs(study)),
        ]
    )
    first = conclusions.leading[:1]
    for entry in sorted(study.entries, key=lambda entry: entry.key not in first):
        yield _nodule(study, entry)
    for link in study.gone:
        yield html.section(
            html.beside(html.text("p", text.gone_line(study, link)), html.pictures([(link.picture, "Prior scan")]))
        )
    if study.unreviewed:
        yield html.text("h2", text.UNREVIEWED_HEADING, "alert")
    for candidate in study.unreviewed:
        picture = html.pictures([(html.data_address(candidate_tile(candidate)), "Unreviewed, axial")])
        yield html.section(html.beside(html.text("p", text.candidate_line(study, candidate)), picture))
    yield html.section(html.text("p", text.method(study), "small"))


def _slices(study: Assessment) -> str:
    """Words the one thing that is known of the technique without DICOM."""
    slices_mm = [study.round_of(entry).slice_mm for entry in study.entries]
    return f"{max(slices_mm):.3g} mm slices" if slices_mm else ""


def _row(study: Assessment, entry: Finding) -> dict[str, str]:
    now, own = study.round_of(entry), study.conclusions.nodules[entry.key]
    return {
        "Nodule": entry.name + (" (doubtful)" if study.review is None and text.alerts(study, entry) else ""),
        "Site": entry.notes.lobe or text.site(entry),
        "Image": f"{study.identity.series_number or '?'}/{entry.image_number}" if entry.image_number else "",
        "Type": text.nodule_type(study, entry),
        "Axes, mm": text.axes(now.size),
        "Mean, mm": str(now.mean_diameter_mm),
        "Solid part": text.solid_part(study, entry),
        "Volume, mm³": f"{now.volume_mm3:.0f}",
        "Change": _change(study, entry),
        "Brock risk": "" if own.brock_percent is None else f"{own.brock_percent}%",
        "Lung-RADS": own.category,
    }


def _change(study: Assessment, entry: Finding) -> str:
    """Words the change since the nodule's first round."""
    link, timeline = study.link(entry), study.timeline(entry)
    if link is None:
        return ""
    if not timeline.changes:
        return STATUSES[link.status] if link.confirmed else "Not confirmed"
    change = timeline.changes[0]
    parts = [f"{change.diameter_mm:+z.1f} mm", f"{change.volume_percent:+}% in volume"]
    if timeline.has_had_solid_part:
        parts.append(f"solid part {change.solid_growth_mm:+z.1f} mm")
    return f"{', '.join(parts)} in {change.days:.0f} days"


def _nodule(study: Assessment, entry: Finding) -> str:
    link, timeline = study.link(entry), study.timeline(entry)
    figures = [(html.data_address(picture), name) for name, picture in finding_tiles(entry).items()]
    if link:
        figures.insert(1, (link.picture, "Prior scan, axial"))
    facts = [
        ("Marked as", text.marks(entry)),
        ("To confirm", text.suggestions(study, entry)),
        ("Course", text.course(study, entry)),
        ("Guideline", study.rule(entry) or study.size_band(entry)),
        ("Measured", _measured(entry)),
        ("90% range", text.ranges(study, entry)),
        ("Comment", entry.notes.comment),
    ]
    what = ", ".join(filter(None, (text.nodule_type(study, entry), text.site(entry))))
    return html.section(
        html.text("h2", f"{entry.name}: {what.lower()}"),
        *(html.text("p", alert, "alert") for alert in text.alerts(study, entry)),
        html.pictures(figures, "tile"),
        html.facts(facts),
        html.beside(html.grid(_rounds(study, timeline)), growth_plot(timeline)) if timeline.changes else "",
    )


def _rounds(study: Assessment, timeline: Timeline) -> list[dict[str, str]]:
    rows = []
    for each in timeline.rounds:
        category = study.conclusions.nodules[timeline.key].category if each is timeline.now else each.category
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


def _measured(entry: Finding) -> str:
    nodule = entry.nodule
    parts = [f"{size.plane} {size.long_mm} x {size.short_mm} mm" for size in nodule.sizes]
    if nodule.off_axial_long_axis and not nodule.other_planes:
        parts.append(f"{nodule.off_axial_long_axis.plane} long axis {nodule.off_axial_long_axis_mm:.1f} mm")
    parts += [f"{nodule.mean_hu:.0f} HU ({nodule.min_hu:.0f} to {nodule.max_hu:.0f})", _outline(entry)]
    if nodule.checked:
        parts[-1] += ", checked by the reader"
    if entry.dragged:
        parts.append("axes placed by hand")
    return "; ".join(parts)


def _outline(entry: Finding) -> str:
    if entry.nodule.by_hand:
        return "outline drawn by hand"
    return "outline edited" if entry.nodule.edited else "automatic outline"
