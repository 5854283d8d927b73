"""Nodules as rows of a table."""

import math
from pathlib import Path

from ctassist.io.table import Row, write_csv
from ctassist.nodule.export import text
from ctassist.nodule.follow_up.matches import Match
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.candidates import ListedCandidate
from ctassist.nodule.review.finding import Finding

COLUMNS = (
    *("name", "side", "volume_mm3", "long_axis_mm", "short_axis_mm", "mean_diameter_mm"),
    *("off_axial_long_axis_mm", "off_axial_plane", "mean_hu", "min_hu", "max_hu"),
    *("centre_r_mm", "centre_a_mm", "centre_s_mm", "click_r_mm", "click_a_mm", "click_s_mm"),
    *("doubts", "edited", "weights", "series", "image", "lobe", "type", "suggested_type", "solid_part_mm"),
    *("marked_as", "size_band", "comment", "tracking_uid", "mean_diameter_plane"),
    *("volume_low_mm3", "volume_high_mm3", "diameter_low_mm", "diameter_high_mm", "outline_checked"),
    *("suggested_lobe", "other_lobe", "hints"),
)
"""What every table starts with, even one without rows."""
UNREVIEWED_CANDIDATE = "unreviewed candidate"
"""The `status` of a candidate's row."""


def write_table(path: Path, study: Assessment) -> None:
    write_csv(path, nodule_rows(study), COLUMNS)


def nodule_rows(study: Assessment) -> list[Row]:
    """Makes a row for each nodule, each of the prior scan that has no counterpart, and each unreviewed candidate.

    A search that leaves no row gets one without a name until it is signed, as an empty table would say "no nodules".
    """
    rows: list[Row] = []
    state, exam = _state(study), {**_exam_advice(study), **_searched(study)}
    for entry in study.entries:
        own = {**_measured(entry), **_described(study, entry), **_ranges(study, entry), **_compared(study, entry)}
        rows.append({**own, **state, **_advised(study, entry), **exam})
    for link in study.gone:
        assert link.before
        own = {"name": f"Prior {link.before.name}", "tracking_uid": study.gone_uid(link), **_linked(link)}
        rows.append({**own, **state, **exam})
    for candidate in study.unreviewed:
        rows.append({**_proposed(study, candidate), **_searched(study)})
    if study.is_unread and not rows:
        rows.append({**state, **exam})
    return rows


def exam_row(study: Assessment) -> Row:
    """Gives the columns that all of a study's rows share."""
    return {**_state(study), **_exam_advice(study), **_searched(study)}


def _searched(study: Assessment) -> Row:
    if study.candidates is None:
        return {}
    return {"unreviewed_candidates": len(study.unreviewed), "search": text.search_line(study)}


def _proposed(study: Assessment, candidate: ListedCandidate) -> Row:
    """Leaves the measurements' columns empty, so that no sum or filter takes a candidate for a nodule."""
    return {
        "name": candidate.name,
        "status": UNREVIEWED_CANDIDATE,
        "side": candidate.place.side,
        **{f"centre_{axis}_mm": round(value, 2) for axis, value in zip("ras", candidate.centre_mm, strict=True)},
        "series": study.identity.series_number,
        "image": candidate.place.image_number,
        "candidate_score": round(candidate.score, 2),
        "candidate_size_mm": round(candidate.diameter_mm),
        "weights": study.candidates.model if study.candidates else "",
    }


def _state(study: Assessment) -> Row:
    return {
        "status": "reviewed" if study.review else "draft",
        "reviewer": study.review.name if study.review else None,
        "amendment": len(study.superseded) or None,
        "grounds_changed": "yes" if study.grounds_changed else None,
    }


def _exam_advice(study: Assessment) -> Row:
    conclusions = study.conclusions
    return {
        "exam_category": conclusions.category,
        "recommendation": conclusions.recommendation,
        "next_ct_due": conclusions.due,
    }


def _advised(study: Assessment, entry: Finding) -> Row:
    own = study.conclusions.nodules[entry.key]
    return {"category": own.category, "guideline": study.rule(entry), "brock_percent": own.brock_percent}


def _described(study: Assessment, entry: Finding) -> Row:
    lobes = iter(study.suggested_lobes(entry))
    return {
        "series": study.identity.series_number,
        "image": entry.image_number,
        "lobe": entry.notes.lobe,
        "suggested_lobe": next(lobes, None),
        "other_lobe": next(lobes, None),
        "hints": " ".join(study.hints(entry)),
        "type": entry.notes.type,
        "suggested_type": entry.appearance.suggested_type,
        "solid_part_mm": _rounded(entry.solid_part_mm, 1),
        "marked_as": " ".join(entry.notes.benign),
        "size_band": study.size_band(entry),
        "comment": entry.notes.comment,
        "tracking_uid": study.tracking_uid(entry),
    }


def _ranges(study: Assessment, entry: Finding) -> Row:
    now = study.round_of(entry)
    low_mm3, high_mm3 = now.volume_range_mm3 or (None, None)
    low_mm, high_mm = now.diameter_range_mm or (None, None)
    return {
        "volume_low_mm3": _rounded(low_mm3),
        "volume_high_mm3": _rounded(high_mm3),
        "diameter_low_mm": _rounded(low_mm, 1),
        "diameter_high_mm": _rounded(high_mm, 1),
    }


def _compared(study: Assessment, entry: Finding) -> Row:
    link, change = study.link(entry), study.change(entry)
    if link is None or change is None:
        return _linked(link) if link else {}
    return {
        **_linked(link),
        "interval_days": change.days,
        "diameter_change_mm": _rounded(change.diameter_mm, 1),
        "volume_change_percent": change.volume_percent,
        "solid_part_change_mm": _rounded(change.solid_mm, 1),
        "doubling_days": _rounded(change.doubling_days),
        "change": " ".join((change.verdict, *change.cautions)),
        "rounds": len(study.timeline(entry).rounds),
        "growth": study.conclusions.nodules[entry.key].growth,
    }


def _linked(link: Match) -> Row:
    return {
        "comparison": link.status if link.confirmed else f"proposed {link.status}",
        "prior_mean_diameter_mm": round(link.before.mean_diameter_mm, 1) if link.before else None,
        "prior_volume_mm3": round(link.before.volume_mm3) if link.before else None,
    }


def _rounded(value: float | None, places: int | None = None) -> float | None:
    return None if value is None or math.isinf(value) else round(value, places) + 0


def _measured(entry: Finding) -> Row:
    found = entry.nodule
    other = found.off_axial_long_axis
    return {
        "name": entry.name,
        "side": entry.side,
        # Rounded twice, so that float noise in the spacing does not tip an exact half.
        "volume_mm3": round(round(found.volume_mm3, 2)),
        "long_axis_mm": round(found.long_axis_mm, 1),
        "short_axis_mm": round(found.short_axis_mm, 1),
        "mean_diameter_mm": round(found.mean_diameter_mm, 1),
        "mean_diameter_plane": found.size.plane,
        "off_axial_long_axis_mm": round(other.length_mm, 1) if other else None,
        "off_axial_plane": other.plane if other else None,
        "mean_hu": round(found.mean_hu),
        "min_hu": round(found.min_hu),
        "max_hu": round(found.max_hu),
        **{f"centre_{axis}_mm": round(value, 2) for axis, value in zip("ras", found.centre_mm, strict=True)},
        **{f"click_{axis}_mm": round(value, 2) for axis, value in zip("ras", found.click_mm, strict=True)},
        "doubts": " ".join(found.doubts),
        "edited": "yes" if found.edited or entry.dragged else "no",
        "weights": found.weights,
        "outline_checked": "yes" if found.checked else "no",
    }
