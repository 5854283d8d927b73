"""What a search proposed, and what the reader made of it. A candidate is no finding until someone accepts it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.detection import SearchCaution
from ctassist.nodule.lungs import Side
from ctassist.nodule.review.finding import Finding
from ctassist.scan import Point, Scan
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

# Which candidates are unreviewed is part of a sign-off, so a stricter `_holds` would void stored ones.
TOUCHING_MM = 1.0
CAVITY_SHARE = 0.25
SAME_PLACE_MM = 3.0
TEXTS = {
    "none": _("The search proposed no candidates."),
    "counted": _("Candidates from the search: {counts}."),
    "can_miss": _("The search can miss a nodule, so read the whole scan."),
}


class CandidateState(StrEnum):
    UNREVIEWED = "unreviewed"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    LISTED = "listed"
    """It lies in a nodule that came into the list in another way."""


CANDIDATE_STATES: dict[str, str] = {
    CandidateState.UNREVIEWED: _("Unreviewed"),
    CandidateState.ACCEPTED: _("Accepted"),
    CandidateState.REJECTED: _("Rejected"),
    CandidateState.LISTED: _("Already listed"),
}


@dataclass(frozen=True)
class CandidateRecord:
    """All that is stored about a candidate."""

    number: int
    centre_mm: Point
    """Where it lay when it was found. A transform may have moved the CT since."""
    voxel: Point
    """Its centre, as an array index of the CT."""
    score: float
    diameter_mm: float
    rejected: bool = False
    nodule: str | None = None
    """The key of the nodule that it was accepted as. That counts only while the nodule is in the list."""
    outlined: bool = False
    """Whether accepting it added that nodule, and did not find one that was listed."""


@dataclass(frozen=True)
class SearchRecord:
    """All that is stored about the search of a CT."""

    weights: str
    threshold: float
    cautions: tuple[SearchCaution, ...]
    candidates: tuple[CandidateRecord, ...]
    """Best first."""

    @property
    def has_decisions(self) -> bool:
        return any(candidate.rejected or candidate.nodule for candidate in self.candidates)


@dataclass(frozen=True)
class Place:
    """Where a candidate lies now."""

    centre_mm: Point
    side: Side | None = None
    image_number: str = ""
    scan: Scan | None = field(default=None, repr=False, compare=False)
    """None if the results were read without their CT."""


@dataclass(frozen=True)
class ListedCandidate:
    """A candidate, as the list of nodules and the reader's decisions now leave it."""

    number: int
    score: float
    diameter_mm: float
    """A rough size, which is no measurement."""
    place: Place
    state: CandidateState
    finding: Finding | None = field(default=None, repr=False, compare=False)
    """The nodule that it is, if it is accepted or listed."""

    @classmethod
    def of(cls, record: CandidateRecord, place: Place, findings: Sequence[Finding]) -> "ListedCandidate":
        state = CandidateState.REJECTED if record.rejected else CandidateState.UNREVIEWED
        own = [finding for finding in findings if finding.key == record.nodule]
        holding = own or [finding for finding in findings if _holds(finding, record.voxel, place.centre_mm)]
        if holding:
            state = CandidateState.ACCEPTED if own and record.outlined else CandidateState.LISTED
        return cls(record.number, record.score, record.diameter_mm, place, state, holding[0] if holding else None)

    @property
    def name(self) -> str:
        return f"Candidate {self.number}"

    @property
    def centre_mm(self) -> Point:
        return self.place.centre_mm


@dataclass(frozen=True)
class CandidateList:
    """The outcome of a CT's search."""

    weights: str
    cautions: tuple[SearchCaution, ...]
    listed: tuple[ListedCandidate, ...]
    """Best first."""

    def candidate(self, number: int) -> ListedCandidate:
        """Finds a candidate by its number, or refuses."""
        for candidate in self.listed:
            if candidate.number == number:
                return candidate
        raise InputError("no_such_candidate", number=number)

    def having(self, state: CandidateState) -> list[ListedCandidate]:
        return [candidate for candidate in self.listed if candidate.state is state]

    def next_unreviewed(self, after: int | None = None) -> ListedCandidate | None:
        """Gives the next unreviewed candidate, going round from the one with the number `after`."""
        numbers = [candidate.number for candidate in self.listed]
        start = numbers.index(after) + 1 if after in numbers else 0
        for candidate in self.listed[start:] + self.listed[:start]:
            if candidate.state is CandidateState.UNREVIEWED:
                return candidate
        return None

    def tally(self, tr: Translate = english) -> str:
        """Words how many candidates are in each state."""
        counts = []
        for state in CandidateState:
            if self.having(state):
                counts.append(f"{len(self.having(state))} {tr(CANDIDATE_STATES[state]).lower()}")
        return tr(TEXTS["counted"]).format(counts=", ".join(counts)) if counts else tr(TEXTS["none"])

    def limits(self, tr: Translate = english) -> list[str]:
        """Words why the list may be incomplete."""
        return [tr(TEXTS["can_miss"]), *(tr(caution.text) for caution in self.cautions)]

    def signed_part(self) -> list[object]:
        """Gives what a sign-off covers of the search."""
        rejected, unreviewed = self.having(CandidateState.REJECTED), self.having(CandidateState.UNREVIEWED)
        return [self.weights, len(self.listed), sorted(candidate.number for candidate in rejected), len(unreviewed)]


def same_within_mm(one: CandidateRecord | ListedCandidate, other: CandidateRecord | ListedCandidate) -> float:
    """Gives the distance up to which two candidates are at one place."""
    return max(SAME_PLACE_MM, min(one.diameter_mm, other.diameter_mm) / 2)


def _holds(finding: Finding, voxel: Point, centre_mm: Point) -> bool:
    """Tells whether a point touches a nodule's mask, or lies in its middle, where a cavity is not in the mask."""
    nodule, grid = finding.nodule, finding.nodule.scan.grid
    if math.dist(centre_mm, nodule.centre_mm) <= CAVITY_SHARE * nodule.short_axis_mm:
        return True
    box = grid.box_around(np.array(voxel), TOUCHING_MM + grid.spacing_mm.max())
    near = np.argwhere(nodule.mask.within(box)) + [part.start for part in box]
    gaps_mm = (np.abs(near - voxel) - 0.5).clip(0) * grid.spacing_mm
    return bool((np.linalg.norm(gaps_mm, axis=1) <= TOUCHING_MM).any())
