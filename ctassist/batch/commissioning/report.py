"""Makes the commissioning report during a batch, and chooses the earlier run to compare it with."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.privacy import safe_message
from ctassist.batch.commissioning.cases import earlier_cases, score_case, score_earlier
from ctassist.batch.commissioning.change import change_between
from ctassist.batch.commissioning.page import write_page
from ctassist.batch.commissioning.scored import FOLDER, PAGE, Run, ScoredCase, read_runs, write_runs
from ctassist.batch.jobs.catalogue import JOBS
from ctassist.batch.output.outcome import BatchResult, Outcome
from ctassist.batch.output.record import BatchRecord, read_record
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.files import keep_copy, remove, require_ours
from ctassist.worker.child import CancelledError, WorkerError
from ctassist.worker.job import Job, in_worker


class Commissioning:
    """Scores the cases of a batch that have a reference. Each method is a part of the batch's job."""

    def __init__(self, cases: Sequence[Case], settings: Settings, output: Path) -> None:
        self._cases = [case for case in cases if case.reference] if JOBS[settings.job].case_reader else []
        self._settings, self._output = settings, output
        self._compare_with = settings.compare_with
        if self._compare_with and self._compare_with.resolve() == output.resolve():
            self._compare_with = None
        self._scored: dict[str, ScoredCase] = {}
        self._earlier: Run | None = None
        self._remarks: list[str] = []
        if settings.compare_with and not self._cases:
            raise InputError("needs_references")
        if self._cases:
            require_ours(output / PAGE)
        if self._compare_with:
            _require_batch(self._compare_with, settings)

    def begin(self, record: BatchRecord) -> Job[None]:
        """Saves the earlier results' scores, before the run replaces those results."""
        self._run = _run_of(record)
        if not self._cases and not (self._output / PAGE).exists():
            return
        own = read_record(self._output)
        last, _ = read_runs(self._output)
        if last and not last.is_made_by(self._run) and (self._output / PAGE).exists():
            self._remarks.append(f"The earlier {PAGE} is now {keep_copy(self._output / PAGE)}.")
            remove(self._output / PAGE)
        if self._cases and self._compare_with:
            self._earlier = yield from self._scores_in(self._compare_with)
        elif self._cases and own and not _run_of(own).is_made_by(self._run):
            earlier = yield from self._scores_in(self._output)
            if earlier and earlier != last:
                write_runs(self._output, earlier, None)

    def score(self, cases: Sequence[Case], outcome: Outcome) -> Job[None]:
        """Scores one case. An error is recorded as that case's problem."""
        case = next(case for case in cases if case.id == outcome.id) if self._cases else None
        if not (case and case.reference):
            return
        try:
            self._scored[case.id] = yield from in_worker(score_case, case, outcome, self._settings, self._output)
        except CancelledError:
            raise
        except WorkerError as error:
            self._scored[case.id] = ScoredCase(case.id, problem=safe_message(error, case))

    def finish(self, result: BatchResult) -> Job[BatchResult]:
        if self._cases:
            run = replace(self._run, cases=tuple(self._scored[o.id] for o in result.outcomes if o.id in self._scored))
            yield from in_worker(write_report, result, run, self._earlier, self._settings)
            self._remarks.append(f"The agreement with the references is in {PAGE}.")
        return replace(result, remarks=(*result.remarks, *self._remarks))

    def _scores_in(self, folder: Path) -> Job[Run | None]:
        """Reads the scores of a folder's last run, or scores its results if it stored none, as before 0.6.0."""
        record, (stored, _) = read_record(folder), read_runs(folder)
        assert record
        if record.outcomes is None or (stored and stored.is_made_by(_run_of(record))):
            return stored
        listed = earlier_cases(folder, record.outcomes, self._settings)
        cases = []
        for case in self._cases:
            try:
                cases.append((yield from in_worker(score_earlier, case, listed, self._settings, folder)))
            except CancelledError:
                raise
            except WorkerError:
                continue
        found = {case.id for case in cases if case}
        others = [ScoredCase(each.outcome.id) for each in listed if each.outcome.id not in found]
        return replace(_run_of(record), cases=(*filter(None, cases), *others))


def write_report(result: BatchResult, run: Run, named: Run | None, settings: Settings) -> None:
    earlier = named or _earlier_in(result.folder, run)
    write_runs(result.folder, run, earlier)
    write_page(result, run, earlier, settings)
    used = {case.key for case in run.cases}
    for path in (result.folder / FOLDER).glob("*.json"):
        if re.fullmatch(r"[0-9a-f]{24}", path.stem) and path.stem not in used:
            remove(path)


def _earlier_in(output: Path, run: Run) -> Run | None:
    """Returns the last run of another release or other weights, so that resuming a batch keeps its comparison.

    Failing that, it is the last run, if a reference or an option has since changed a score or taken one away.
    """
    last, before_last = read_runs(output)
    if last is None or not last.is_made_by(run):
        return last
    has_changed = any(pair.obstacle or pair.difference for pair in change_between(last, run).pairs if pair.before)
    return before_last or (last if has_changed else None)


def _run_of(record: BatchRecord) -> Run:
    return Run(record.versions["ctassist"], record.weights, record.started)


def _require_batch(folder: Path, settings: Settings) -> None:
    record = read_record(folder)
    if record is None:
        raise InputError("not_a_batch", path=str(folder))
    if record.settings["job"] != settings.job:
        raise InputError("other_job", path=str(folder))
    if record.outcomes is None:
        raise InputError("unfinished_batch", path=str(folder))
