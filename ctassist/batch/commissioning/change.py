"""Pairing the scores of two runs by their scans."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ctassist.batch.commissioning.scored import Run, Score, ScoredCase
from ctassist.batch.jobs.scores import NEAR_MM
from ctassist.scan import Point

REFERENCE_CHANGED = "The reference has changed."
ONLY_NOW = "It was not scored in the earlier run."
ONLY_BEFORE = "It is no longer scored."

Item = TypeVar("Item")
Rule = Callable[[Item, Item], object]


class Pair(NamedTuple):
    case: ScoredCase
    before: Score | None
    now: Score | None
    obstacle: str = ""
    """Why the two cannot be compared."""

    @property
    def either(self) -> Score:
        score = self.now or self.before
        assert score
        return score

    @property
    def difference(self) -> float:
        assert self.before and self.now
        return self.now.merit - self.before.merit


class RunChange(NamedTuple):
    pairs: list[Pair]
    new_cases: list[ScoredCase]
    """Those whose scan the earlier run did not have."""
    gone_cases: int
    unmarked: list[tuple[int, int]]
    """Each searched scan's candidates on nothing marked, before and now. Weights that propose more also find more."""


def change_between(earlier: Run, run: Run) -> RunChange:
    before_by_scan, now_by_scan = _by_scan(earlier), _by_scan(run)
    pairs: list[Pair] = []
    new, unmarked, paired = [], [], 0
    for scan, cases in now_by_scan.items():
        # One scan may be listed twice, with two observers' references.
        rules: list[Rule[ScoredCase]] = [
            lambda a, b: _references(a) == _references(b),
            lambda a, b: a.id == b.id,
            lambda a, b: True,
        ]
        for before, now in _matched(before_by_scan.get(scan, []), cases, rules):
            if before and now:
                pairs += _pairs(before, now)
                paired += 1
                if before.unmarked is not None and now.unmarked is not None and _references(before) == _references(now):
                    unmarked.append((before.unmarked, now.unmarked))
            elif now:
                new.append(now)
    return RunChange(pairs, new, len(earlier.cases) - paired, unmarked)


def _by_scan(run: Run) -> dict[str, list[ScoredCase]]:
    by_scan = defaultdict(list)
    for case in run.cases:
        if case.scan:
            by_scan[case.scan].append(case)
    return by_scan


def _references(case: ScoredCase) -> set[str]:
    return {score.reference for score in case.scores} - {""}


def _pairs(before_case: ScoredCase, case: ScoredCase) -> Iterator[Pair]:
    rules: list[Rule[Score]] = [
        lambda a, b: a.group == b.group and a.reference and a.reference == b.reference,
        lambda a, b: a.group == b.group and _is_near(a.place_mm, b.place_mm),
    ]
    for before, now in _matched(before_case.scores, case.scores, rules):
        was, is_now = (score if score and score.figures else None for score in (before, now))
        if was and is_now:
            yield Pair(case, was, is_now, "" if was.reference == is_now.reference else REFERENCE_CHANGED)
        elif is_now:
            yield Pair(case, None, is_now, f"{ONLY_NOW} {before.note if before else before_case.problem}".strip())
        elif was:
            yield Pair(case, was, None, f"{ONLY_BEFORE} {now.note if now else ''}".strip())


def _is_near(one: Point | None, other: Point | None) -> bool:
    """An organ has no place, since its name says which it is."""
    return math.dist(one, other) <= NEAR_MM if one and other else one == other


def _matched(
    before: Sequence[Item], now: Sequence[Item], rules: Sequence[Rule[Item]]
) -> list[tuple[Item | None, Item | None]]:
    """Pairs each item at most once, by the first rule that fits. What is left is paired with None."""
    free, partners = list(before), dict[int, Item]()
    for fits in rules:
        for index, item in enumerate(now):
            place = next((place for place, other in enumerate(free) if fits(other, item)), None)
            if index not in partners and place is not None:
                partners[index] = free.pop(place)
    return [*((partners.get(index), item) for index, item in enumerate(now)), *((item, None) for item in free)]
