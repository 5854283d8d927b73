"""The earlier rounds in a report of 0.4.0 or 0.5.0, which has them only in words.

It gives every round's date and mean diameter, but the volume only of the first and the last. So those two come back:
the first shows slow growth, and the last the latest change. All else about them is taken to be as it is now.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from pydicom import Dataset

from ctassist.io.dicom.content import value
from ctassist.nodule.follow_up.comparison import ComparisonRecord, Counterplace
from ctassist.nodule.follow_up.deciding_matches import with_answer
from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.nodule.follow_up.matches import Match, MatchStatus
from ctassist.nodule.guidelines import Round, Size
from ctassist.nodule.review.worksheet import ScanWorksheet

DATED = r"(none|[\d.]+)(?: mm)? (?:on (\d{4}-\d\d-\d\d)|(\d+) days earlier)( \(new then\)| \(in retrospect\))?"
OTHER_SERIES = r"(Whole nodule|Solid part) (.*?) and now"


def comparison_from(worksheet: ScanWorksheet, groups: Mapping[str, Dataset]) -> ComparisonRecord | None:
    """Gives the confirmed matches. None unless every nodule has one, and one of them dates the prior scan."""
    assessment, earlier = worksheet.assessment(), {}
    statuses = {finding.key: value(groups[finding.key], "comparison") for finding in assessment.entries}
    for finding in assessment.entries:
        if statuses[finding.key] == MatchStatus.MATCHED:
            earlier[finding.key] = _earlier_rounds(assessment.round_of(finding).without_ranges(), groups[finding.key])
    if not (earlier and all(earlier.values()) and all(statuses.values())):
        return None
    last = max((rounds[-1] for rounds in earlier.values()), key=lambda each: each.day)
    nodules, places = {}, {}
    for finding in assessment.entries:
        centre_mm = finding.nodule.centre_mm
        places[finding.key] = Counterplace(centre_mm, statuses[finding.key] != MatchStatus.OUTSIDE_PRIOR)
        if finding.key in earlier:
            rounds = tuple(replace(each, day=each.day - last.day) for each in earlier[finding.key])
            uid = finding.annotations.tracking_uid
            nodules[finding.key] = EarlierNodule(finding.name, finding.number, uid, centre_mm, rounds, is_abridged=True)
    new_numbers = [finding.number for finding in assessment.entries if finding.key not in nodules]
    last_number = min([worksheet.last_number + 1, *new_numbers]) - 1
    comparison = ComparisonRecord("", last.date, -last.day, nodules, last_number, places)
    for key, status in statuses.items():
        comparison = with_answer(comparison, Match(status, key, key if key in nodules else None), list(statuses))
    return comparison


def _earlier_rounds(now: Round, group: Dataset) -> list[Round]:
    """The first sentence dates one series of sizes: the nodule's, or its solid part's if the other follows."""
    words = value(group, "change")
    series, volumes = (
        re.search(r": (.*?) and \S+(?: mm)? now \(\S+ mm in (\d+) days", words),
        re.search(r"Volume (\d+) to", words),
    )
    if not (series and volumes and value(group, "volume-change")):
        return []
    dated, other = re.findall(DATED, series[1]), re.search(OTHER_SERIES, words)
    means_mm, solids_mm = [_mm(size) for size, *_ in dated], None
    if other:
        solids_mm = [_mm(size.removesuffix(" mm")) for size in other[2].split(", ")]
        if other[1] == "Whole nodule":
            means_mm, solids_mm = solids_mm, means_mm
    last_ratio = 1 / max(1 + float(value(group, "volume-change")) / 100, 0.005)
    rounds = []
    for index, ratio in sorted({len(dated) - 1: last_ratio, 0: int(volumes[1]) / now.volume_mm3}.items()):
        _, day, days_ago, mark = dated[index]
        if index == 0:
            days_ago = series[2]
        elif day and dated[0][1]:
            days_ago = int(series[2]) - (date.fromisoformat(day) - date.fromisoformat(dated[0][1])).days
        if not days_ago or int(days_ago) <= 0:
            return []
        then = now.resized(means_mm[index] - now.mean_diameter_mm, ratio)
        if solids_mm:
            solid_mm = solids_mm[index]
            then = replace(then, solid=Size(solid_mm, solid_mm) if solid_mm else None)
            then = then if solid_mm else replace(then, type="ground-glass")
        rounds.append(replace(then, day=-int(days_ago), date=day, is_new="new" in mark, in_retrospect="retro" in mark))
    return rounds


def _mm(size: str) -> float:
    return 0.0 if size == "none" else float(size)
