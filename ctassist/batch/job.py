"""The course of a batch. It yields calls for a worker, so that Slicer and the command line can both drive it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ctassist.batch import output_folder
from ctassist.batch.case import BatchResult, Case, Outcome, Settings
from ctassist.batch.privacy import safe_message
from ctassist.batch.summary import write_record
from ctassist.errors import InputError
from ctassist.files import DISK_FULL
from ctassist.scan.scan import Scan
from ctassist.worker.child import CancelledError, WorkerError
from ctassist.worker.job import Job

RUN_CASE, COMMIT = "ctassist.batch.run_case:run_case", "ctassist.batch.output_folder:commit"

Answer = tuple[Outcome, Path | None]
Progress = Callable[[int, int, bool], None]
"""Gets the cases done, their total, and whether the last one was only reused."""


def batch_steps(
    source: Path | list[Case],
    settings: Settings,
    output: Path,
    progress: Progress,
    hand_over: Callable[[int], Scan] | None = None,
    spread: Callable[[list[Case]], Iterator[Answer]] | None = None,
) -> Job[BatchResult]:
    """`hand_over` gives the scan of a case that has none, by its index. `spread` runs the cases elsewhere."""
    cases = (
        source
        if isinstance(source, list)
        else (yield "ctassist.batch.discovery:plan_cases", (source, settings.job, output))
    )
    inputs = [path for case in cases for path in output_folder.inputs_of(case)]
    output_folder.require_own(
        output,
        settings.job,
        [*inputs, *([] if isinstance(source, list) else [source]), *filter(None, [settings.weights_path])],
    )
    record = yield "ctassist.batch.run_case:environment", (settings,)
    record["started"] = datetime.now().astimezone().isoformat(timespec="seconds")
    with _holding(output):
        output_folder.retire_others(output, cases, record)
        write_record(output, record | {"finished": False})
        # The summary of an earlier run would pass for this one's, should this one be stopped.
        for name in (output_folder.TABLE, output_folder.SHEET):
            (output / name).unlink(missing_ok=True)
        output_folder.clear_partial(output)
        outcomes, answers = {}, spread(cases) if spread else None
        progress(0, len(cases), True)
        for index, case in enumerate(cases):
            outcome, partial = next(answers) if answers else (yield from _run(case, settings, output, hand_over, index))
            if not outcome.reused:
                yield COMMIT, (output, outcome, partial)
            outcomes[outcome.id] = outcome
            progress(index + 1, len(cases), outcome.reused)
        output_folder.clear_partial(output)
        result = BatchResult(output, tuple(outcomes[case.id] for case in cases))
        yield "ctassist.batch.summary:write_summary", (result, record)
    return result


def failed(case: Case, error: Exception) -> Answer:
    return Outcome(
        case.id, "refused" if isinstance(error, InputError) else "failed", safe_message(error, case.names)
    ), None


def _run(
    case: Case, settings: Settings, output: Path, hand_over: Callable[[int], Scan] | None, index: int
) -> Job[Answer]:
    if hand_over and case.source is None and not case.refusal:
        try:
            case = replace(case, source=hand_over(index))
        except InputError as error:
            return failed(case, error)
    try:
        return (yield RUN_CASE, (case, settings, output))
    except CancelledError:
        raise
    except WorkerError as error:
        return failed(case, error)


@contextmanager
def _holding(output: Path) -> Iterator[None]:
    """The system releases the lock when its process ends, however that happens."""
    import filelock  # It comes with torch, which Slicer lacks until it is set up.

    try:
        output.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(output / output_folder.LOCK, timeout=0):
            yield
    except filelock.Timeout:
        raise InputError("busy", path=str(output)) from None
    except OSError as error:
        if error.errno in DISK_FULL:
            raise InputError("disk_full", path=str(output)) from error
        raise
