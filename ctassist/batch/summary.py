"""The results table and the contact sheet. They hold no name, record number or path."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ctassist.batch.case_folder import CASES, OVERLAY, REPLACED, digest, is_record, record_digests, unused_name
from ctassist.batch.outcome import BatchResult, Outcome, ReviewState, Status
from ctassist.batch.record import Record, write_record
from ctassist.batch.table import read_table, unguarded
from ctassist.errors import InputError
from ctassist.files import remove, replacing
from ctassist.io import html
from ctassist.io.picture import NOTICE
from ctassist.io.table import Row, write_csv

TABLE, SHEET = "results.csv", "contact-sheet.html"
EARLIER_TABLE = "results-before-this-run.csv"

RowKey = tuple[str, str]
"""A row's case and name."""


def write_summary(result: BatchResult, record: Record) -> BatchResult:
    """Ends a run. Returns its result with any further remark."""
    html.write_page(result.folder / SHEET, "CTAssist batch", _sheet(result))
    return replace(result, remarks=(*result.remarks, *write_table(result, record)))


def write_table(result: BatchResult, record: Record) -> list[str]:
    """Writes results.csv and batch.json, and returns remarks.

    Columns that someone added to the table stay in it. A table that was edited is also copied to replaced/.
    """
    output, rows, remarks = result.folder, result.rows, []
    columns = tuple(dict.fromkeys(column for row in rows for column in row))
    earlier = output / (TABLE if (output / TABLE).exists() else EARLIER_TABLE)
    if earlier.exists():
        added = _added_cells(earlier, {*columns, *record.table_columns}) if record.table_columns else {}
        keys = [(str(row["case"]), str(row.get("name") or "")) for row in rows]
        rows = [{**row, **added.get(key, {})} for key, row in zip(keys, rows, strict=True)]
        if digest(earlier) != record.table_sha256 or added.keys() - set(keys):
            copy = unused_name(output, "results", ".csv")
            with replacing(copy) as partial:
                shutil.copyfile(earlier, partial)
            remarks.append(f"The earlier {TABLE}, with any edits, is kept as {REPLACED}/{copy.name}.")
    with replacing(output / TABLE) as partial:  # By itself, write_csv refuses one that a spreadsheet has saved.
        write_csv(partial, rows)
    outcomes = tuple(replace(outcome, files=_record_digests(output, outcome)) for outcome in result.outcomes)
    write_record(output, replace(record, outcomes=outcomes, table_sha256=digest(output / TABLE), table_columns=columns))
    remove(output / EARLIER_TABLE)
    return remarks


def _record_digests(output: Path, outcome: Outcome) -> dict[str, str]:
    """Returns what `record_digests` gave when the outcome was made. A refused case may have kept work."""
    if outcome.files:
        return {name: value for name, value in outcome.files.items() if is_record(name)}
    return record_digests(output / CASES / outcome.id)


def _added_cells(path: Path, our_columns: set[str]) -> dict[RowKey, Row]:
    """Returns what someone wrote in columns of their own."""
    try:
        table = read_table(path, ("case", "outcome", "message"))
    except InputError:  # The copy keeps it.
        return {}
    added: dict[RowKey, Row] = {}
    for cells in table.rows.values():
        row = dict(zip(table.headings, map(unguarded, cells), strict=False))
        own = {heading: cell for heading, cell in row.items() if heading and cell and heading not in our_columns}
        if own:
            added[row.get("case", ""), row.get("name", "")] = own
    return added


def _sheet(result: BatchResult) -> Iterator[str]:
    yield html.text("p", f"DRAFT: the pictures show results that nobody has reviewed. {NOTICE}", "alert")
    yield html.text("p", f"{result} Doubtful cases come first, then those without a result.")
    for outcome in sorted(result.outcomes, key=_urgency):
        is_done = outcome.status is Status.DONE
        heading = outcome.id if is_done else f"{outcome.id}: {outcome.status}"
        if outcome.review is not ReviewState.DRAFT:
            heading += f" ({outcome.review})"
        yield html.section(
            html.text("h2", heading),
            *(html.text("p", doubt, "alert") for doubt in outcome.doubts),
            html.text("p", outcome.search, "alert" if outcome.unreviewed_candidates else "small"),
            html.text("p", outcome.message, "small" if outcome.status in (Status.DONE, Status.SKIPPED) else "alert"),
            html.pictures(_overlays(result.folder, outcome), "wide"),
        )


def _urgency(outcome: Outcome) -> tuple[int, bool, bool, bool]:
    is_skipped, is_done = outcome.status is Status.SKIPPED, outcome.status is Status.DONE
    return -len(outcome.doubts), is_skipped, is_done, not outcome.unreviewed_candidates


def _overlays(output: Path, outcome: Outcome) -> list[tuple[str, str]]:
    """Returns a draft's picture and caption. Once someone has worked on a case, its picture is out of date."""
    if OVERLAY not in outcome.files or outcome.review is not ReviewState.DRAFT:
        return []
    scores = [f"{row['name']} {row['dice']:.2f}" for row in outcome.rows if row.get("dice") is not None]
    caption = f"Dice with the reference: {', '.join(scores)}" if scores else ""
    with Image.open(output / CASES / outcome.id / OVERLAY) as image:
        return [(html.data_address(np.asarray(image)), caption)]
