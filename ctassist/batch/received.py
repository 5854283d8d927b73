"""A batch that grows by one received series at a time. It is always finished, so its worklist always opens.

Each function holds the folder only while it writes, and starts from what is there, since reviewers write to it too.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.output import case_folder
from ctassist.batch.output.case_folder import CASES
from ctassist.batch.output.case_ids import CASE_PATHS, Link, assign_ids, read_case_paths, write_case_paths
from ctassist.batch.output.outcome import BatchResult, Outcome, ReviewState, Status
from ctassist.batch.output.output_folder import holding
from ctassist.batch.output.record import BatchRecord, read_record, write_record
from ctassist.batch.output.summary import write_summary
from ctassist.batch.output.transfers import Transfer, read_transfers, write_transfers
from ctassist.batch.run_case import CaseRun, new_record
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.files import remove

WAIT_S = 30
"""How long to wait for a reviewer's save to end."""
MAY_BE_INCOMPLETE = "Its series may be incomplete."


def begin_receiving(output: Path, settings: Settings) -> None:
    """Readies a new folder, or the one that an earlier listener left."""
    record = new_record(settings)
    with holding(output, WAIT_S):
        earlier = read_record(output) or record
        if earlier.outcomes and not (output / CASE_PATHS).exists():
            raise InputError("no_case_paths", path=str(output / CASE_PATHS))
        read_transfers(output)  # A damaged one is refused now, not with the first series.
        case_folder.clear_partials(output)
        kept = replace(record, table_sha256=earlier.table_sha256, table_columns=earlier.table_columns)
        write_record(output, replace(kept, outcomes=earlier.outcomes or ()))
        if not (output / CASE_PATHS).exists():
            write_case_paths(output, [])


def number_cases(output: Path, listed: list[Case]) -> list[Case]:
    """Gives each case the ID that it had, or reserves the next."""
    with holding(output, WAIT_S):
        case_folder.clear_partials(output)  # A series that failed halfway may have left some.
        case_paths = read_case_paths(output)
        cases = assign_ids(listed, case_paths, keep_folder_names=False)
        known = {case_path.id for case_path in case_paths}
        write_case_paths(output, case_paths + [Link.of(case) for case in cases if case.id not in known])
    return cases


def add_series(
    output: Path, transfer: Transfer, cases: Sequence[Case], case_runs: Sequence[CaseRun]
) -> tuple[list[Outcome], set[Path | None]]:
    """Puts a series' cases in the place of those that it gave before. What someone has worked on stays, with its CT.

    Returns the outcomes of the series' cases, and the folders of their scans.
    """
    with holding(output, WAIT_S):
        record, transfers = _record(output), read_transfers(output)
        outcomes = {outcome.id: outcome for outcome in record.outcomes or ()}
        case_paths = {case_path.id: case_path for case_path in read_case_paths(output)}
        for case, (outcome, partial) in zip(cases, case_runs, strict=True):
            earlier, case_path = transfers.get(case.id, transfer), Link.of(case)
            is_worked_on = _holds_work(output, case.id)
            if is_worked_on and not outcome.reused:
                transfers[case.id] = replace(earlier, has_late_images=case_paths[case.id].path != case_path.path)
                outcomes.setdefault(case.id, outcome)
                if partial:
                    remove(partial)
                continue
            if partial:
                case_folder.commit(output, case.id, partial)
            elif not outcome.reused:
                case_folder.retire(output, case.id)
            # An edited or reviewed case keeps the images that it was made from.
            if not (is_worked_on and Path(case_paths[case.id].path).is_dir()):
                case_paths[case.id] = case_path
            outcomes[case.id] = _as_listed(outcome, transfer)
            shortfall = "" if outcome.status is Status.SKIPPED else transfer.shortfall
            failure = earlier.failure if outcome.reused else ""
            transfers[case.id] = replace(transfer, shortfall=shortfall, sent=earlier.sent, failure=failure)

        own = [case_id for case_id in outcomes if transfers.get(case_id, Transfer()).series == transfer.series]
        for case_id in set(own) - {case.id for case in cases}:
            if _holds_work(output, case_id):
                transfers[case_id] = replace(transfers[case_id], has_late_images=True)
            elif case_folder.retire(output, case_id) or transfers[case_id].sent:
                outcomes[case_id] = Outcome(case_id, Status.SKIPPED, str(InputError("no_longer_a_scan")))
                transfers[case_id] = replace(transfers[case_id], shortfall="", failure="")
            else:
                del outcomes[case_id], transfers[case_id]
                own.remove(case_id)

        _mark_shared_uids(transfers, outcomes, {outcome.series_uid for outcome, _ in case_runs})
        write_case_paths(output, list(case_paths.values()))
        write_transfers(output, transfers)
        # The worklist needs no more than this, so a table that is open in a spreadsheet holds up no case.
        write_record(output, replace(record, outcomes=tuple(outcomes.values())))
    return [outcomes[case_id] for case_id in own], {case_paths[case_id].scan_path for case_id in own}


def refresh_summary(output: Path) -> tuple[str, ...]:
    """Writes results.csv and the contact sheet anew, unless a batch is under way that will. Returns remarks."""
    with holding(output, WAIT_S):
        record = _record(output)
        return () if record.outcomes is None else write_summary(BatchResult(output, record.outcomes), record).remarks


def _mark_shared_uids(transfers: dict[str, Transfer], outcomes: dict[str, Outcome], series_uids: set[str]) -> None:
    """Marks the cases of a series that came under two patients, as after a correction. One of them is wrong."""
    for series_uid in series_uids - {""}:
        ids = [case_id for case_id in transfers if case_id in outcomes and outcomes[case_id].series_uid == series_uid]
        if len({transfers[case_id].series for case_id in ids}) > 1:
            transfers.update({case_id: replace(transfers[case_id], shares_uid=True) for case_id in ids})


def _record(output: Path) -> BatchRecord:
    record = read_record(output)
    if record is None:
        raise InputError("not_a_batch", path=str(output))
    return record


def _holds_work(output: Path, case_id: str) -> bool:
    folder = output / CASES / case_id
    return folder.is_dir() and case_folder.holds_work(case_folder.digests(folder), case_folder.read_outcome(folder))


def _as_listed(outcome: Outcome, transfer: Transfer) -> Outcome:
    """Returns the outcome for batch.json. Only there is it marked incomplete, since the rest may still come."""
    outcome = replace(outcome, files={name: key for name, key in outcome.files.items() if case_folder.is_record(name)})
    if not (transfer.shortfall and outcome.key and outcome.review is ReviewState.DRAFT):
        return outcome
    marks = {"outcome": Status.INCOMPLETE.value, "message": MAY_BE_INCOMPLETE}
    rows = tuple({**row, **marks} for row in outcome.rows)
    message = f"{MAY_BE_INCOMPLETE} {outcome.message}".strip()
    return replace(outcome, status=Status.INCOMPLETE, message=message, rows=rows)
