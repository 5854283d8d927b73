"""Searching a CT for nodules, and the reader's decisions on the candidates."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.read import ScanLike, read_scan
from ctassist.nodule import detection
from ctassist.nodule.detection import Candidate
from ctassist.nodule.review.candidates import (
    CandidateRecord,
    CandidateState,
    ListedCandidate,
    SearchRecord,
    same_within_mm,
)
from ctassist.nodule.review.editing import add_nodule
from ctassist.nodule.review.worksheet import Worksheet
from ctassist.nodule.segmentation.outliner import AlreadyListedError, Outliner, Request
from ctassist.scan import Grid
from ctassist.scan.grid import as_point
from ctassist.worker.job import Job, run_job

Progress = Callable[[int, int], None]
"""Gets the steps done, and their total."""


def find_nodules(
    scan: ScanLike,
    *,
    weights: str | os.PathLike[str] | None = None,
    threshold: float = detection.DEFAULT_THRESHOLD,
    progress: Progress | None = None,
) -> list[Candidate]:
    """Searches a chest CT, and returns the places that may be nodules, best first.

    A candidate has `centre_mm` (R, A, S), a `score` from 0 to 1 and a rough `diameter_mm`. It is no finding until a
    person has looked at it, and an empty list does not mean that the scan has no nodules.

    Args:
        scan: A CT: a path, a SimpleITK image or a `Scan`.
        weights: Other weights for the search, in place of the shipped ones.
        threshold: The lowest score that is returned. A lower one misses less, and gives more false candidates.
        progress: Called with the steps done and their total.

    Raises:
        InputError: The scan shows no lungs, is upscaled or cannot be read, or the weights cannot be used.

    Example:
        >>> for candidate in find_nodules("ct.nrrd"):
        ...     print(candidate.centre_mm, candidate.score)
    """
    path = None if weights is None else Path(weights)
    return list(run_job(detection.search_chest(read_scan(scan), path, threshold, progress)).candidates)


def find(worksheet: Worksheet, weights: Path | None = None, progress: Progress | None = None) -> Job[None]:
    """Searches a worksheet's CT and stores the candidates. Decisions on those of an earlier search stay."""
    scan = worksheet.ct.whole_scan()
    found = yield from detection.search_chest(scan, weights, progress=progress)
    earlier = worksheet.search()
    candidates = _merged(found.candidates, earlier.candidates if earlier else (), scan.grid)
    worksheet.store_search(SearchRecord(found.weights, found.threshold, found.cautions, candidates))


def find_in_both(
    worksheet: Worksheet, prior: Worksheet | None, weights: Path | None = None, progress: Progress | None = None
) -> Job[None]:
    """Searches a CT and then its prior, unless that is signed off: new candidates would end its sign-off.

    The CT keeps its candidates if the prior is refused.
    """
    if prior is None or prior is worksheet or prior.assessment().signature:
        yield from find(worksheet, weights, progress)
        return
    yield from find(worksheet, weights, _half_of(progress, 0))
    try:
        yield from find(prior, weights, _half_of(progress, 1))
    except InputError as error:
        raise InputError("prior_not_searched", problem=str(error)) from error


def accept(worksheet: Worksheet, outliner: Outliner, number: int) -> Job[str]:
    """Lists a candidate as a nodule, outlined as a click on it would be, and returns the nodule's key.

    A person has asked for it, so it is outlined even if the click's network sees no nodule. It then has that doubt.
    """
    candidate = listed_candidate(worksheet, number)
    if candidate.finding:
        return candidate.finding.key
    try:
        key = yield from add_nodule(
            worksheet, outliner, Request(candidate.centre_mm, rough_mm=candidate.diameter_mm), force=True
        )
    except AlreadyListedError as error:
        key = str(error.values["key"])
        # A second press, while the first was being outlined, must not undo what that stored.
        if listed_candidate(worksheet, number).finding is None:
            _decide(worksheet, number, nodule=key)
        return key
    _decide(worksheet, number, nodule=key, outlined=True)
    return key


def reject(worksheet: Worksheet, number: int) -> None:
    """Notes that a candidate is no nodule. One that is in the list of nodules is refused."""
    _require_unlisted(listed_candidate(worksheet, number))
    _decide(worksheet, number, rejected=True)


def reopen(worksheet: Worksheet, number: int) -> None:
    """Makes a candidate unreviewed again. If accepting it added a nodule, that is deleted."""
    candidate = listed_candidate(worksheet, number)
    if candidate.finding and candidate.state is CandidateState.ACCEPTED:
        # The record stays, so that restoring the nodule restores the decision.
        worksheet.remove(candidate.finding.key)
        return
    _decide(worksheet, number)
    _require_unlisted(listed_candidate(worksheet, number))


def listed_candidate(worksheet: Worksheet, number: int) -> ListedCandidate:
    """Finds a candidate by its number, or refuses."""
    candidates = worksheet.candidates()
    if candidates is None:
        raise InputError("not_searched")
    return candidates.candidate(number)


def _require_unlisted(candidate: ListedCandidate) -> None:
    if candidate.finding:
        raise InputError("candidate_is_listed", number=candidate.number, name=candidate.finding.name)


def _decide(
    worksheet: Worksheet, number: int, rejected: bool = False, nodule: str | None = None, outlined: bool = False
) -> None:
    search = worksheet.search()
    assert search
    candidates = []
    for record in search.candidates:
        if record.number == number:
            record = replace(record, rejected=rejected, nodule=nodule, outlined=outlined)
        candidates.append(record)
    worksheet.store_search(replace(search, candidates=tuple(candidates)))


def _merged(found: Sequence[Candidate], earlier: Sequence[CandidateRecord], grid: Grid) -> tuple[CandidateRecord, ...]:
    """Gives each candidate the number and the decision of an earlier one at its place.

    An earlier one that was not found again stays only if the reader has decided on it.
    """
    unmatched = {record.number: record for record in earlier}
    last_number = max(unmatched, default=0)
    merged = []
    for new in found:
        voxel = grid.to_index(new.centre_mm).clip(0, np.subtract(grid.shape, 1))
        centre_mm = as_point(grid.to_ras(voxel))
        record = CandidateRecord(0, centre_mm, as_point(voxel), float(new.score), float(new.diameter_mm))
        away_mm = {number: math.dist(centre_mm, grid.to_ras(np.array(old.voxel))) for number, old in unmatched.items()}
        nearest = min(away_mm, key=away_mm.__getitem__, default=None)
        if nearest is not None and away_mm[nearest] <= same_within_mm(record, unmatched[nearest]):
            merged.append(replace(unmatched.pop(nearest), score=record.score))
        else:
            last_number += 1
            merged.append(replace(record, number=last_number))
    merged += [old for old in unmatched.values() if old.rejected or old.nodule]
    return tuple(sorted(merged, key=lambda record: -record.score))


def _half_of(progress: Progress | None, half: int) -> Progress | None:
    """Reports one of two searches as the first or the second half of the whole."""
    if progress is None:
        return None
    return lambda done, total: progress(half * total + done, 2 * total)
