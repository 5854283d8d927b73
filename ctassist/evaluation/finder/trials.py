"""Searching a case as users do, but keeping weak candidates too, so that any threshold can be scored."""

from dataclasses import dataclass
from pathlib import Path

from ctassist.errors import InputError
from ctassist.evaluation.finder.cases import MarkedScan, Truth
from ctassist.nodule.detection import Candidate, search_chest
from ctassist.nodule.lungs import lungs_of
from ctassist.nodule.lungs.coarse import COARSE_MM
from ctassist.worker.job import run_job

LOWEST_THRESHOLD = 0.3
REFUSALS = ("no_lungs", "too_few_slices")


@dataclass(frozen=True, eq=False)
class SearchTrial:
    id: str
    scores: dict[Truth, float]
    """Each nodule's best candidate's score, or 0."""
    unmarked: list[Candidate]
    """The candidates on nothing that was marked."""
    outside: list[Candidate]
    """Those of them whose centre is more than a coarse voxel from the lungs."""

    def found(self, threshold: float) -> list[bool]:
        return [score >= threshold for score in self.scores.values()]

    def unmarked_at(self, threshold: float) -> int:
        return sum(candidate.score >= threshold for candidate in self.unmarked)

    def outside_at(self, threshold: float) -> int:
        return sum(candidate.score >= threshold for candidate in self.outside)


def run_trial(case: MarkedScan, weights: Path | None) -> SearchTrial:
    """A refused scan has no candidates."""
    try:
        candidates = run_job(search_chest(case.scan, weights, LOWEST_THRESHOLD)).candidates
    except InputError as error:
        if error.kind not in REFUSALS:
            raise
        candidates = ()
    scores = {}
    for nodule in case.nodules:
        scores[nodule] = max((each.score for each in candidates if nodule.holds(each.centre_mm)), default=0.0)
    marked = case.nodules + case.neutral
    unmarked = [each for each in candidates if not any(truth.holds(each.centre_mm) for truth in marked)]
    outside = [each for each in unmarked if lungs_of(case.scan).distance_at(each.centre_mm[None])[0] > COARSE_MM]
    return SearchTrial(case.id, scores, unmarked, outside)
