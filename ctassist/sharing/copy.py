"""The copy of a results folder or of a batch. No file is copied: each is written anew from what is safe."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import ctassist
from ctassist.batch import Worklist, WorklistCase
from ctassist.batch.cohort.table import read_table, unguarded
from ctassist.batch.jobs import scores
from ctassist.batch.jobs.catalogue import CaseReader, case_reader_of
from ctassist.batch.output.case_folder import CASES
from ctassist.batch.output.outcome import Status
from ctassist.batch.output.record import is_batch_folder
from ctassist.batch.output.summary import TABLE
from ctassist.batch.settings import JobName, absolute
from ctassist.batch.worklist import read_rows
from ctassist.errors import InputError
from ctassist.files import creating, replacing
from ctassist.io import read_scan
from ctassist.io.results_folder import PRIOR, ResultsFolder
from ctassist.io.table import Row, write_csv
from ctassist.scan import Scan
from ctassist.sharing.columns import safe_row
from ctassist.sharing.masks import copy_nodule_masks, copy_optic_masks

KEY_FILE = "confidential-shared-cases.csv"
COPY_MASKS = {JobName.NODULE: copy_nodule_masks, JobName.OPTIC: copy_optic_masks}
ABOUT = """\
Results of CTAssist, without the patient's details. This copy was made by CTAssist {version}.
CTAssist is research software. A row is a draft unless its status is "reviewed".

The tables hold measurements, categories and CTAssist's fixed words. Points are RAS, in mm.
The .seg.nrrd files hold the masks. They open in 3D Slicer, and lie on the CT that they were drawn on.
The copy holds no name, ID, date, UID, path, typed text or image.
"""

GetScan = Callable[[], Scan]


@dataclass(frozen=True)
class SharedCopy:
    folder: Path
    ids: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For a batch, each case's ID in the copy, by its own."""
    remarks: tuple[str, ...] = ()


def share_results(results: str | os.PathLike[str], output: str | os.PathLike[str]) -> SharedCopy:
    """Makes a copy of a results folder, or of a whole batch, that holds none of the patients' details.

    The copy has the masks, and the tables' figures, categories and fixed words. It has no name, ID, date, UID, path,
    typed text or image. A batch's cases get new IDs, and the key to those stays in the batch's folder.

    Args:
        results: A results folder of the nodule or optic job, or the output folder of such a batch.
        output: A new or empty folder.

    Example:
        >>> share_results("results", "to-send").folder
        PosixPath('/home/ann/to-send')
    """
    folder, output = absolute(results), absolute(output)
    if not folder.is_dir():
        raise InputError("not_a_results_folder" if folder.exists() else "not_found", path=str(folder))
    jobs = [job for job in COPY_MASKS if _holds_masks(folder, case_reader_of(job))]
    if not jobs and not is_batch_folder(folder):
        raise InputError("nothing_to_share", path=str(folder))
    with creating(output) as new:
        new.mkdir()
        (new / "README.txt").write_text(ABOUT.format(version=ctassist.__version__), encoding="utf-8")
        if is_batch_folder(folder):
            return _copy_batch(folder, new, output)
        for job in jobs:
            _copy_folder(folder, new, job)
    return SharedCopy(output)


def _copy_folder(folder: Path, target: Path, job: JobName, get_scan: GetScan | None = None) -> list[Row]:
    """Copies one CT's results and those of its prior. Returns the rows of the copy, with each one's earlier name."""
    case_reader = case_reader_of(job)
    rows = _current_rows(folder, case_reader, get_scan)
    target.mkdir(parents=True, exist_ok=True)
    names = COPY_MASKS[job](folder, target)
    safe = [safe_row(row, names) for row in rows]
    write_csv(target / case_reader.table, safe, ["name"])
    if _holds_masks(folder / PRIOR, case_reader):
        _copy_folder(folder / PRIOR, target / PRIOR, job)
    return [{**row, "own_name": own.get("name")} for row, own in zip(safe, rows, strict=True)]


def _current_rows(folder: Path, case_reader: CaseReader, get_scan: GetScan | None) -> list[Row]:
    """Reads the table if it is as CTAssist made it from these masks and their prior. Otherwise it measures anew."""
    results, table = case_reader.results(folder), folder / case_reader.table
    is_current = results.is_as_written() and not case_reader.has_prior_changed(folder)
    if is_current and table.is_file() and table not in results.changed_exports():
        return read_rows(table) or case_reader.rows_without_findings(folder)
    try:
        scan = get_scan() if get_scan else _named_scan(results)
    except InputError as error:
        raise InputError("outdated_results", path=str(folder)) from error
    return list(case_reader.measure(folder, scan).rows)


def _named_scan(results: ResultsFolder) -> Scan:
    source = results.source()
    if source is None:
        raise InputError("which_ct")
    return read_scan(source.path, source.series)


def _copy_batch(folder: Path, target: Path, output: Path) -> SharedCopy:
    try:
        worklist = Worklist(folder)
    except InputError as error:
        if error.kind == "nothing_to_review":
            raise InputError("nothing_to_share", path=str(folder)) from error
        raise
    ids = _shared_ids(folder, [case.id for case in worklist.cases])
    rows: list[Row] = []
    for case in sorted(worklist.cases, key=lambda case: ids[case.id]):
        rows += [{"case": ids[case.id], **row} for row in _copy_case(case, target / CASES / ids[case.id], worklist.job)]
    write_csv(target / TABLE, rows)
    listed = {case.id: ids[case.id] for case in worklist.cases}
    try:
        with replacing(folder / KEY_FILE) as partial:
            write_csv(partial, [{"case": own, "shared_as": shared} for own, shared in ids.items()])
    except InputError as error:
        return SharedCopy(output, listed, (f"The key to the cases' new IDs is not kept. {error}",))
    return SharedCopy(output, listed, (f"The key to the cases' new IDs is {KEY_FILE}, in the batch's folder.",))


def _copy_case(case: WorklistCase, target: Path, job: JobName) -> list[Row]:
    """Returns the case's rows of the batch's table."""
    if case.state is None:
        return [{"outcome": case.outcome.status.value}]
    listed = {row.get("name"): row for row in case.outcome.rows}
    rows: list[Row] = []
    for row in _copy_folder(case.folder, target, job, case.read_scan):
        own = dict(row)
        scored = listed.get(own.pop("own_name"), {})
        kept = {column: scored[column] for column in scores.COLUMNS if column in scored}
        rows.append({"outcome": Status.DONE.value, **own, **safe_row(kept, {})})
    rows += [safe_row(row, {}) for row in case.outcome.rows if row.get("outcome") == Status.REFUSED]
    return rows or [{"outcome": case.outcome.status.value}]


def _shared_ids(folder: Path, case_ids: list[str]) -> dict[str, str]:
    """Numbers the cases at random, since their order may be that of their names. One that was shared keeps its ID."""
    ids = {}
    if (folder / KEY_FILE).exists():
        ids = {unguarded(cells[0]): cells[-1] for cells in read_table(folder / KEY_FILE, ("case",)).rows.values()}
        if sorted(ids.values()) != [_shared_id(number) for number in range(1, len(ids) + 1)]:
            raise InputError("damaged_record", path=str(folder / KEY_FILE))
    new = [case_id for case_id in case_ids if case_id not in ids]
    secrets.SystemRandom().shuffle(new)
    return ids | {case_id: _shared_id(number) for number, case_id in enumerate(new, start=len(ids) + 1)}


def _shared_id(number: int) -> str:
    return f"shared-{number:05}"


def _holds_masks(folder: Path, case_reader: CaseReader) -> bool:
    results = case_reader.results(folder)
    return bool(results.files(results.layout.masks))
