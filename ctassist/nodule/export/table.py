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


def write_table(path: Path, assessment: Assessment) -> None:
    write_csv(path, nodule_rows(assessment), COLUMNS)


def nodule_rows(assessment: Assessment) -> list[Row]:
    """Makes a row for each nodule, each of the prior scan that has no counterpart, and each unreviewed candidate.

    A search that leaves no row gets one without a name until it is signed, as an empty table would say "no nodules".
    """
    rows: list[Row] = []
    state, exam = _state(assessment), {**_exam_advice(assessment), **_searched(assessment)}
    for finding in assessment.entries:
        own = {
            **_measured(finding),
            **_described(assessment, finding),
            **_ranges(assessment, finding),
            **_compared(assessment, finding),
        }
        rows.append({**own, **state, **_advised(assessment, finding), **exam})
    for match in assessment.gone:
        assert match.before
        own = {"name": f"Prior {match.before.name}", "tracking_uid": assessment.gone_uid(match), **_matched(match)}
        rows.append({**own, **state, **exam})
    for candidate in assessment.unreviewed:
        rows.append({**_proposed(assessment, candidate), **_searched(assessment)})
    if assessment.is_unread and not rows:
        rows.append({**state, **exam})
    return rows


def exam_row(assessment: Assessment) -> Row:
    """Gives the columns that all of an exam's rows share."""
    return {**_state(assessment), **_exam_advice(assessment), **_searched(assessment)}


def _searched(assessment: Assessment) -> Row:
    if assessment.candidates is None:
        return {}
    return {"unreviewed_candidates": len(assessment.unreviewed), "search": text.search_line(assessment)}


def _proposed(assessment: Assessment, candidate: ListedCandidate) -> Row:
    """Leaves the measurements' columns empty, so that no sum or filter takes a candidate for a nodule."""
    return {
        "name": candidate.name,
        "status": UNREVIEWED_CANDIDATE,
        "side": candidate.place.side,
        **{f"centre_{axis}_mm": round(value, 2) for axis, value in zip("ras", candidate.centre_mm, strict=True)},
        "series": assessment.identity.series_number,
        "image": candidate.place.image_number,
        "candidate_score": round(candidate.score, 2),
        "candidate_size_mm": round(candidate.diameter_mm),
        "weights": assessment.candidates.weights if assessment.candidates else "",
    }


def _state(assessment: Assessment) -> Row:
    return {
        "status": "reviewed" if assessment.signature else "draft",
        "reviewer": assessment.signature.name if assessment.signature else None,
        "amendment": len(assessment.superseded) or None,
        "grounds_changed": "yes" if assessment.grounds_changed else None,
    }


def _exam_advice(assessment: Assessment) -> Row:
    conclusions = assessment.conclusions
    return {
        "exam_category": conclusions.category,
        "recommendation": conclusions.recommendation,
        "next_ct_due": conclusions.due,
    }


def _advised(assessment: Assessment, finding: Finding) -> Row:
    own = assessment.conclusions.nodules[finding.key]
    return {"category": own.category, "guideline": assessment.rule(finding), "brock_percent": own.brock_percent}


def _described(assessment: Assessment, finding: Finding) -> Row:
    lobes = iter(assessment.suggested_lobes(finding))
    return {
        "series": assessment.identity.series_number,
        "image": finding.image_number,
        "lobe": finding.annotations.lobe,
        "suggested_lobe": next(lobes, None),
        "other_lobe": next(lobes, None),
        "hints": " ".join(assessment.hints(finding)),
        "type": finding.annotations.type,
        "suggested_type": finding.appearance.suggested_type,
        "solid_part_mm": _rounded(finding.solid_part_mm, 1),
        "marked_as": " ".join(finding.annotations.benign),
        "size_band": assessment.size_band(finding),
        "comment": finding.annotations.comment,
        "tracking_uid": assessment.tracking_uid(finding),
    }


def _ranges(assessment: Assessment, finding: Finding) -> Row:
    now = assessment.round_of(finding)
    low_mm3, high_mm3 = now.volume_range_mm3 or (None, None)
    low_mm, high_mm = now.diameter_range_mm or (None, None)
    return {
        "volume_low_mm3": _rounded(low_mm3),
        "volume_high_mm3": _rounded(high_mm3),
        "diameter_low_mm": _rounded(low_mm, 1),
        "diameter_high_mm": _rounded(high_mm, 1),
    }


def _compared(assessment: Assessment, finding: Finding) -> Row:
    match, change = assessment.match(finding), assessment.change(finding)
    if match is None or change is None:
        return _matched(match) if match else {}
    return {
        **_matched(match),
        "interval_days": change.days,
        "diameter_change_mm": _rounded(change.diameter_mm, 1),
        "volume_change_percent": change.volume_percent,
        "solid_part_change_mm": _rounded(change.solid_mm, 1),
        "doubling_days": _rounded(change.doubling_days),
        "change": " ".join((change.verdict, *change.cautions)),
        "rounds": len(assessment.timeline(finding).rounds),
        "growth": assessment.conclusions.nodules[finding.key].growth,
    }


def _matched(match: Match) -> Row:
    return {
        "comparison": match.status if match.confirmed else f"proposed {match.status}",
        "prior_mean_diameter_mm": round(match.before.mean_diameter_mm, 1) if match.before else None,
        "prior_volume_mm3": round(match.before.volume_mm3) if match.before else None,
    }


def _rounded(value: float | None, places: int | None = None) -> float | None:
    return None if value is None or math.isinf(value) else round(value, places) + 0


def _measured(finding: Finding) -> Row:
    found = finding.nodule
    other = found.off_axial_long_axis
    return {
        "name": finding.name,
        "side": finding.side,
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
        "edited": "yes" if found.edited or finding.dragged else "no",
        "weights": found.weights,
        "outline_checked": "yes" if found.checked else "no",
    }
