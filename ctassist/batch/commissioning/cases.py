"""Finds and scores a case's unedited result, in this run or in an earlier one that stored no scores."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.privacy import safe_message
from ctassist.batch.commissioning.scored import SEARCH, Result, Score, ScoredCase, read_case, write_case
from ctassist.batch.commissioning.scoring import score_results
from ctassist.batch.jobs.catalogue import JOBS, case_reader_of
from ctassist.batch.output import case_folder
from ctassist.batch.output.case_ids import CASE_PATHS, Link, read_case_paths
from ctassist.batch.output.outcome import Outcome, ReviewState, Status
from ctassist.batch.run_case import current_key, scan_of
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.errors.system import as_refusal
from ctassist.files import remove
from ctassist.io.table import Row
from ctassist.scan import Scan

EDITED = "The earlier automatic result was edited, and is lost."
OTHER_REFERENCE = "other"
"""In place of the hash of a reference that is known only to have been another."""
SAME_DICE = 1e-4
UNUSABLE = (InputError, OSError, MemoryError)


class EarlierCase(NamedTuple):
    """A case of an earlier run, with what identifies its scan. Without results, it has no `scan_key`."""

    outcome: Outcome
    scan_key: str | None
    case_path: Link | None


def score_case(case: Case, outcome: Outcome, settings: Settings, output: Path) -> ScoredCase:
    """Scores a case of this run, unless that has been done."""
    try:
        is_draft = outcome.key and outcome.review is ReviewState.DRAFT
        key = (outcome.key if is_draft else current_key(case, settings))[:24]
        stored = read_case(output, key)
        if stored and outcome.key and not stored[0].problem:
            return replace(stored[0], id=case.id)
        scored, pictures = _automatic(case, scan_of(case), outcome, settings, output)
    except UNUSABLE as error:
        return ScoredCase(case.id, problem=safe_message(as_refusal(error) or error, case))
    scored = replace(scored, key=key)
    write_case(output, scored, pictures)
    return scored


def _automatic(
    case: Case, scan: Scan, outcome: Outcome, settings: Settings, output: Path
) -> tuple[ScoredCase, list[str]]:
    """Scores the networks' own result. A case that someone has worked on is run again in a temporary folder."""
    folder, outcome = output / case_folder.CASES / case.id, replace(outcome, clicks=case.clicks)
    if outcome.status is Status.FAILED or not folder.is_dir():
        return score_results(case, scan, settings, outcome, None)
    if outcome.key and outcome.review is ReviewState.DRAFT and _is_unedited(folder):
        return score_results(case, scan, settings, outcome, folder)
    aside = case_folder.new_partial(output)
    try:
        try:
            redone = JOBS[settings.job].run(case, scan, settings, aside)
        except InputError as refusal:
            refused = replace(outcome, message=safe_message(refusal, case), rows=())
            return score_results(case, scan, settings, refused, None)
        return score_results(case, scan, settings, replace(redone, clicks=case.clicks), aside)
    finally:
        remove(aside)


def _is_unedited(folder: Path) -> bool:
    """Tells whether the masks and their record are those that the batch wrote."""
    outcome = case_folder.read_outcome(folder)
    written = outcome and {name: digest for name, digest in outcome.files.items() if case_folder.is_record(name)}
    return written == case_folder.record_digests(folder)


def earlier_cases(earlier: Path, outcomes: Sequence[Outcome], settings: Settings) -> list[EarlierCase]:
    case_reader = case_reader_of(settings.job)
    case_paths = {}
    if (earlier / CASE_PATHS).is_file():
        case_paths = {case_path.id: case_path for case_path in read_case_paths(earlier)}
    cases = []
    for outcome in outcomes:
        scan_key = None
        if outcome.key and Path(outcome.id).name == outcome.id:
            with contextlib.suppress(InputError):
                scan_key = case_reader.results(earlier / case_folder.CASES / outcome.id).scan_key()
        if outcome.status is not Status.SKIPPED:
            cases.append(EarlierCase(outcome, scan_key, case_paths.get(outcome.id)))
    return cases


def score_earlier(case: Case, cases: Sequence[EarlierCase], settings: Settings, earlier: Path) -> ScoredCase | None:
    """Scores what an earlier run made of this case's scan, against today's reference. None if it had no such scan."""
    try:
        scan = scan_of(case)
    except UNUSABLE:
        return None
    keys = {scan.content_key, *(form.content_key for form in scan.other_forms())}
    same = [each for each in cases if each.scan_key in keys]
    same = same or [each for each in cases if not each.scan_key and _has_same_path(case, each.case_path)]
    if not same:
        return None
    outcome = min(same, key=lambda each: each.outcome.id != case.id).outcome
    folder, unscored = earlier / case_folder.CASES / outcome.id, ScoredCase(outcome.id, scan.content_key)
    if not outcome.key:
        return replace(unscored, problem=outcome.message)
    try:
        scored, _ = score_results(case, scan, settings, outcome, folder)
        is_unedited = _is_unedited(folder)
    except UNUSABLE as error:
        return replace(unscored, problem=safe_message(as_refusal(error) or error, case))
    rows = {row.get("name"): row for row in outcome.rows}
    checked = (_checked_against_row(score, rows.get(score.name, {}), is_unedited) for score in scored.scores)
    return replace(scored, id=outcome.id, scores=tuple(checked))


def _has_same_path(case: Case, case_path: Link | None) -> bool:
    now = Link.of(case)
    return case_path is not None and bool(now.path) and (case_path.path, case_path.series) == (now.path, now.series)


def _checked_against_row(score: Score, row: Row, is_unedited: bool) -> Score:
    """Checks a score against the Dice that its run gave. If the mask is the same, only the reference can differ."""
    if score.group == SEARCH:  # No review moves a candidate.
        return score
    dice = row.get("dice")
    is_same = isinstance(dice, float) and abs(dice - score.figures.get("dice", 0)) < SAME_DICE
    if not is_unedited and (not is_same or row.get("edited") == "yes"):
        return Score(score.group, score.name, Result.NOT_SCORED, note=EDITED, place_mm=score.place_mm)
    if isinstance(dice, float) and not is_same:
        return replace(score, result=Result.GIVEN, figures={"dice": dice}, note="", reference=OTHER_REFERENCE)
    return score
