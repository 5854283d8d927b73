"""The output folder: checking that it is a batch's own, holding it, and readying it for a run."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.output.case_folder import CASES, clear_partials, retire
from ctassist.batch.output.case_ids import (
    CASE_PATHS,
    Link,
    assign_ids,
    first_format_ids,
    read_case_paths,
    relisted,
    write_case_paths,
)
from ctassist.batch.output.record import RECORD, BatchRecord, read_record, write_record
from ctassist.batch.output.summary import CONTACT_SHEET, EARLIER_TABLE, TABLE, UNPLACED_NOTES
from ctassist.batch.output.transfers import RECEIVED, TRANSFERS, read_transfers
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.files import REPLACED, move, refusing_write_errors, remove

LOCK = ".lock"


def require_own(output: Path, job: str, inputs: list[Path], for_listener: bool = False) -> None:
    """Refuses a folder in which a batch would replace an input, or anything that no batch wrote."""
    names = (TABLE, EARLIER_TABLE, UNPLACED_NOTES, CONTACT_SHEET, RECORD, CASE_PATHS, CASES, REPLACED, TRANSFERS)
    ours = [output / name for name in names]
    for path in inputs:
        real = Path(os.path.realpath(path))
        if real == output or (real.is_relative_to(output) and any(real.is_relative_to(own) for own in ours)):
            raise InputError("overwrites_input", path=str(path))
    record = read_record(output)
    if record is None:
        for path in ours:
            if path.exists():
                raise InputError("not_ours", path=str(path))
    elif record.settings["job"] != job:
        raise InputError("other_job", path=str(output))
    # A batch lists only the cases that it was given, and a listener's images may have been deleted.
    is_listeners = (output / RECEIVED).exists() or any(each.series for each in read_transfers(output).values())
    if is_listeners and not for_listener:
        raise InputError("folder_of_listener", path=str(output))
    if for_listener and record and not is_listeners:
        raise InputError("folder_of_batch", path=str(output))


@contextmanager
def holding(output: Path, wait_s: float = 0) -> Iterator[None]:
    """Keeps a second batch out of a folder. The system releases the lock when its process ends."""
    import filelock  # Slicer lacks it until CTAssist is set up.

    lock = filelock.FileLock(output / LOCK, timeout=wait_s)
    with refusing_write_errors(output / LOCK):
        output.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError("busy", path=str(output), lock=LOCK) from None
    try:
        yield
    finally:
        lock.release()


def begin_run(
    output: Path, listed: list[Case], settings: Settings, record: BatchRecord
) -> tuple[list[Case], BatchRecord, list[str]]:
    """Readies a folder. Returns the cases with their IDs, the record as it was written, and remarks.

    Should it be stopped at any point, the next run gives out the same IDs and goes on from there.
    """
    earlier = read_record(output)
    if earlier is None:
        write_record(output, record)
    else:
        record = replace(record, table_sha256=earlier.table_sha256, table_columns=earlier.table_columns)
    is_first_format = earlier is not None and earlier.format_version == 1
    has_case_paths = (output / CASE_PATHS).exists()
    case_paths = relisted(read_case_paths(output), listed) if has_case_paths else []
    cases = assign_ids(listed, case_paths, settings.keep_folder_names)
    # Numbering afresh could give one patient's number to another.
    has_numbers = not is_first_format and any((output / CASES).glob("case-[0-9][0-9][0-9][0-9]*"))
    if has_numbers and not has_case_paths and not all(case.id for case in listed):
        raise InputError("no_case_paths", path=str(output / CASE_PATHS))

    # The summary of an earlier run would pass for this one's, should this one be stopped.
    if (output / TABLE).exists():
        move(output / TABLE, output / EARLIER_TABLE)
    remove(output / CONTACT_SHEET)
    clear_partials(output)

    earlier_ids = defaultdict(list)
    for case_path in case_paths:
        earlier_ids[case_path.listed_as].append(case_path.id)
    ids = {case.id.casefold() for case in cases}
    new_paths, renamed = [Link.of(case) for case in cases], set()
    for as_listed, case_path in zip(listed, new_paths, strict=True):
        former_ids = first_format_ids(as_listed) if is_first_format else earlier_ids[case_path.listed_as]
        renamed.add(_take_over(output, case_path.id, [text for text in former_ids if text.casefold() not in ids]))
    others = [each for each in case_paths if each.id.casefold() not in ids and each.id not in renamed]
    write_case_paths(output, new_paths + others)

    retired = []
    if earlier and (earlier.settings, earlier.weights) != (record.settings, record.weights):
        unlisted = [folder.name for folder in (output / CASES).glob("[!.]*/") if folder.name.casefold() not in ids]
        retired = [name for name in unlisted if retire(output, name)]
    write_record(output, record)
    return cases, record, [f"Drafts of cases no longer listed, now in {REPLACED}/: {len(retired)}."] if retired else []


def _take_over(output: Path, case_id: str, earlier_ids: list[str]) -> str | None:
    """Renames the folder that a case had under another ID. Returns that ID."""
    if (output / CASES / case_id).exists():
        return None
    for earlier_id in earlier_ids:
        # An ID from an edited file must not lead out of the folder.
        if earlier_id.strip(". ") and Path(earlier_id).name == earlier_id and (output / CASES / earlier_id).is_dir():
            move(output / CASES / earlier_id, output / CASES / case_id)
            return earlier_id
    return None
