"""The nodule report, as a page."""

from collections.abc import Iterator
from pathlib import Path

import ctassist
from ctassist.io import html
from ctassist.io.picture import NOTICE
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import BENIGN, CONTRADICTION, LOBES, Finding
from ctassist.nodule.export.picture import tile
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.segmentation.doubts import DOUBTS
from ctassist.scan.section import PLANES


def write_report(path: Path, study: Assessment) -> None:
    html.write_page(path, "Lung nodule report", _parts(study))


def _parts(study: Assessment) -> Iterator[str]:
    identity, follow_up = study.identity, study.follow_up
    yield html.text("p", study.status(), "" if study.review else "alert")
    prior = f"{follow_up.prior_date or 'Date unknown'}, {follow_up.interval_days:g} days earlier" if follow_up else ""
    yield html.facts(
        [
            ("Patient ID", identity.patient_id or "Unknown"),
            ("Accession number", identity.accession_number),
            ("Study date", identity.study_date),
            ("Prior scan", prior),
            ("Setting", (study.setting or "").capitalize()),
        ]
    )
    yield from (_nodule(study, entry) for entry in study.entries)
    for link in study.gone:
        assert link.before
        size = f"{link.before.mean_diameter_mm:.1f} mm, {link.before.volume_mm3:.0f} mm³"
        yield html.section(
            html.text("h2", f"{link.before.name} of the prior scan"),
            html.facts([("Size then", size), ("Comparison", study.comparison(link))]),
            html.pictures([(link.picture, "Prior scan")]),
        )
    weights = "; ".join(sorted({entry.nodule.weights for entry in study.entries}))
    method = f"Semi-automatic outlines by CTAssist {ctassist.__version__} ({weights}). Only clicked nodules are listed."
    yield html.section(html.text("p", f"{NOTICE} This report gives no management advice. {method}", "small"))


def _nodule(study: Assessment, entry: Finding) -> str:
    nodule, notes, link = entry.nodule, entry.notes, study.link(entry)
    other, solid = nodule.off_axial_long_axis, entry.solid_axes
    place = [LOBES[notes.lobe] if notes.lobe else f"{entry.side.capitalize()} lung" if entry.side else "Side unknown"]
    if entry.image_number:
        place.append(f"series {study.identity.series_number or '?'}, image {entry.image_number}")
    size = f"{nodule.long_axis_mm:.1f} x {nodule.short_axis_mm:.1f} mm, mean {nodule.mean_diameter_mm:.1f} mm"
    solid_size = f"{solid[0].length_mm:.1f} x {solid[1].length_mm:.1f} mm" if solid else ""
    rows = [
        ("Place", ", ".join(place)),
        ("Type", TYPES[entry.type] + ("" if notes.type else " (suggested, not confirmed)")),
        ("Size", size + (f"; {other.plane} long axis {other.length_mm:.1f} mm" if other else "")),
        ("Volume", f"{nodule.volume_mm3:.0f} mm³"),
        ("Solid part", solid_size),
        ("Attenuation", f"{nodule.mean_hu:.0f} HU ({nodule.min_hu:.0f} to {nodule.max_hu:.0f})"),
        ("Marked as", ", ".join(BENIGN[mark] for mark in notes.benign)),
        ("Size band", study.size_band(entry)),
        ("Comparison", study.comparison(link)),
        ("Outline", ("Edited" if nodule.edited else "Automatic") + ("; axes placed by hand" if entry.dragged else "")),
        ("Comment", notes.comment),
    ]
    alerts = [f"Doubtful: {DOUBTS[doubt]}" for doubt in nodule.doubts] + [CONTRADICTION] * entry.lobe_contradicts_side
    figures = [(html.data_address(tile(nodule, plane)), plane.capitalize()) for plane in PLANES]
    return html.section(
        html.text("h2", entry.name),
        *(html.text("p", alert, "alert") for alert in alerts),
        html.facts(rows),
        html.pictures([*([(link.picture, "Prior scan, axial")] if link else []), *figures]),
    )
