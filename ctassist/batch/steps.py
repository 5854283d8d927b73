"""A batch as a job. It yields calls for a worker, so that Slicer and the command line can both drive it."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.commissioning.report import Commissioning
from ctassist.batch.discovery import find_cases
from ctassist.batch.jobs.catalogue import JOBS
from ctassist.batch.output.case_folder import clear_partials, commit, retire
from ctassist.batch.output.outcome import BatchResult, Outcome
from ctassist.batch.output.output_folder import begin_run, holding, require_own
from ctassist.batch.output.summary import write_summary
from ctassist.batch.run_case import CaseRun, new_record, run_case, without_results
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.scan import Scan
from ctassist.worker.child import CancelledError, WorkerError
from ctassist.worker.job import Job, in_worker

Progress = Callable[[int, int, bool], None]
"""Gets the cases done, their total, and whether the last one was only reused."""


def batch_steps(
    source: Path | list[Case],
    settings: Settings,
    output: Path,
    progress: Progress,
    loaded_scan: Callable[[int], Scan | None] = lambda index: None,
    spread: Callable[[list[Case]], Iterator[CaseRun]] | None = None,
) -> Job[BatchResult]:
    """Runs the cases of a folder, a table or a list.

    `loaded_scan` gives the voxels of a case that is a volume in Slicer's scene, by its index in the list.
    `spread` runs the cases elsewhere, and yields their outcomes in any order.
    """
    inputs = [path for path in (settings.weights, settings.finder_weights) if path]
    if isinstance(source, list):
        cases = source
    else:
        inputs.append(source)
        job = JOBS[settings.job]
        cases = yield from in_worker(find_cases, source, job.takes_clicks, output, job.takes_mr)
    inputs += [case.source.path for case in cases if case.source and not case.refusal]
    inputs += [case.reference for case in cases if case.reference]
    inputs += [case.mr.path for case in cases if case.mr]
    require_own(output, settings.job, inputs)
    report = Commissioning(cases, settings, output)
    record = yield from in_worker(new_record, settings)

    with holding(output):
        yield from report.begin(record)
        cases, record, remarks = yield from in_worker(begin_run, output, cases, settings, record)
        case_runs = spread(cases) if spread else None
        outcomes: dict[str, Outcome] = {}
        progress(0, len(cases), True)
        for index, case in enumerate(cases):
            if case_runs:
                outcome, partial = next(case_runs)
            else:
                outcome, partial = yield from run_in_worker(
                    case, settings, output, functools.partial(loaded_scan, index)
                )
            if partial:
                remarks.append((yield from in_worker(commit, output, outcome.id, partial)))
            elif not outcome.reused:
                remarks.append((yield from in_worker(retire, output, outcome.id)))
            outcomes[outcome.id] = outcome
            yield from report.score(cases, outcome)
            progress(index + 1, len(cases), outcome.reused)
        clear_partials(output)
        result = BatchResult(output, tuple(outcomes[case.id] for case in cases), tuple(filter(None, remarks)))
        result = yield from in_worker(write_summary, result, record)
        return (yield from report.finish(result))


def run_in_worker(
    case: Case, settings: Settings, output: Path, loaded_scan: Callable[[], Scan | None] = lambda: None
) -> Job[CaseRun]:
    """Runs one case. An error becomes its outcome, unless the disk is full."""
    try:
        case = case if case.refusal else replace(case, scan=loaded_scan())
    except InputError as error:
        return without_results(case, error), None
    try:
        return (yield from in_worker(run_case, case, settings, output))
    except CancelledError:
        raise
    except WorkerError as error:
        return without_results(case, error), None
