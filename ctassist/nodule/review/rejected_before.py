"""Candidates that the prior's reader rejected, and that have not changed since, are rejected for this reader."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from ctassist.nodule.follow_up.comparison import Counterplace
from ctassist.nodule.follow_up.likeness import looks_the_same
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.candidates import CandidateEntry, CandidateState
from ctassist.nodule.review.worksheet import Worksheet

SAME_PLACE_MM = 3.0


def rejected_by_reader(then: Assessment) -> list[CandidateEntry]:
    """Lists the rejections that a person made and signed.

    One that was itself taken over does not count, or growth too slow to show in one interval would never be seen.
    """
    if then.review is None or then.candidates is None:
        return []
    taken_over = then.follow_up.rejected_before if then.follow_up else ()
    return [each for each in then.candidates.having(CandidateState.REJECTED) if each.number not in taken_over]


def unchanged(sheet: Worksheet, then: Assessment, places: Mapping[int, Counterplace]) -> list[int]:
    """Picks the unreviewed candidates that are rejected ones of the prior. `places` has where they lie in that."""
    numbers, rejected = [], rejected_by_reader(then)
    for entry in sheet.assessment().unreviewed:
        place = places.get(entry.number)
        if place and place.inside and not place.unsure and any(_is_same(entry, place, old) for old in rejected):
            numbers.append(entry.number)
    return numbers


def set_rejected(sheet: Worksheet, numbers: Collection[int], rejected: bool) -> None:
    search = sheet.search()
    if search and numbers:
        records = [replace(each, rejected=rejected) if each.number in numbers else each for each in search.candidates]
        sheet.store_search(replace(search, candidates=tuple(records)))


def _is_same(entry: CandidateEntry, place: Counterplace, old: CandidateEntry) -> bool:
    diameter_mm, scan, prior = min(entry.diameter_mm, old.diameter_mm), entry.place.scan, old.place.scan
    if not (scan and prior) or math.dist(place.point_mm, old.centre_mm) > max(SAME_PLACE_MM, diameter_mm / 2):
        return False
    # The rough sizes may differ, and it must be the same over either.
    sizes_mm = {entry.diameter_mm, old.diameter_mm}
    return all(looks_the_same(scan, entry.centre_mm, prior, place.point_mm, mm) for mm in sizes_mm)
