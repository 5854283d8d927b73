"""Writes a batch's summary: results.csv and the contact sheet. They hold no name, record number or path."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ctassist.batch.output.case_folder import CASES, OVERLAY, SHEET_PICTURE, follow_review, is_record, record_digests
from ctassist.batch.output.notes import KEY, read_notes, with_notes
from ctassist.batch.output.outcome import BatchResult, Outcome, ReviewState, Status, is_withheld
from ctassist.batch.output.record import BatchRecord, write_record
from ctassist.batch.output.transfers import Transfer, read_transfers, transfer_alerts
from ctassist.files import keep_copy, remove, replacing
from ctassist.io import html
from ctassist.io.picture import NOTICE
from ctassist.io.results_folder import digest
from ctassist.io.table import Row, write_csv

TABLE, CONTACT_SHEET = "results.csv", "contact-sheet.html"
EARLIER_TABLE = "results-before-this-run.csv"
UNPLACED_NOTES = "notes-without-a-row.csv"
MAX_RECEIVED_PICTURES = 100
"""A listener writes the contact sheet anew for each series, and a picture adds about 0.1 MB to it."""


def write_summary(result: BatchResult, record: BatchRecord) -> BatchResult:
    """Writes the contact sheet, results.csv and batch.json. Returns the result with any further remark."""
    for outcome in result.outcomes:
        if outcome.review is not ReviewState.DRAFT:
            follow_review(result.folder / CASES / outcome.id, outcome)
    with replacing(result.folder / CONTACT_SHEET) as partial:
        html.write_page(partial, "CTAssist batch", _contact_sheet(result))
    return replace(result, remarks=(*result.remarks, *_write_table(result, record)))


def _write_table(result: BatchResult, record: BatchRecord) -> list[str]:
    """Columns that someone added to the table stay in it. A table that was edited is also copied to replaced/."""
    output, remarks = result.folder, []
    own_rows = _with_transfers(result, read_transfers(output))
    columns = (*dict.fromkeys(column for row in own_rows for column in row if column != KEY), KEY)
    earlier = output / (TABLE if (output / TABLE).exists() else EARLIER_TABLE)
    noted = [earlier, output / UNPLACED_NOTES] if record.table_columns else []
    notes = read_notes(noted, {*columns, *record.table_columns})
    rows, unplaced = with_notes(own_rows, notes)
    if earlier.exists() and digest(earlier) != record.table_sha256:
        remarks.append(f"The earlier {TABLE}, with any edits, is kept as {keep_copy(earlier, stem=Path(TABLE).stem)}.")
    if notes.may_be_garbled:
        remarks.append(f"{TABLE} was not saved as UTF-8. Check the letters in your own columns.")
    if unplaced:
        _replace_table(output / UNPLACED_NOTES, unplaced)
        remarks.append(f"Notes whose row is gone wait in {UNPLACED_NOTES}: {len(unplaced)}.")
    _replace_table(output / TABLE, rows, columns)
    if not unplaced:
        remove(output / UNPLACED_NOTES)
    outcomes = tuple(replace(outcome, files=_record_digests(output, outcome)) for outcome in result.outcomes)
    write_record(output, replace(record, outcomes=outcomes, table_sha256=digest(output / TABLE), table_columns=columns))
    remove(output / EARLIER_TABLE)
    return remarks


def _with_transfers(result: BatchResult, transfers: Mapping[str, Transfer]) -> list[Row]:
    if not transfers:
        return result.rows
    texts = {outcome.id: transfers.get(outcome.id, Transfer()).describe(outcome) for outcome in result.outcomes}
    return [{**row, "transfer": texts[str(row["case"])]} for row in result.rows]


def _replace_table(path: Path, rows: list[Row], columns: tuple[str, ...] = ()) -> None:
    with replacing(path) as partial:  # By itself, write_csv refuses one that a spreadsheet has saved.
        write_csv(partial, rows, columns)


def _record_digests(output: Path, outcome: Outcome) -> dict[str, str]:
    """Returns what `record_digests` gave when the outcome was made. A refused case may have kept work."""
    if outcome.files:
        return {name: value for name, value in outcome.files.items() if is_record(name)}
    return record_digests(output / CASES / outcome.id)


def _contact_sheet(result: BatchResult) -> Iterator[str]:
    yield html.text("p", f"DRAFT: the pictures show results that nobody has reviewed. {NOTICE}", "alert")
    yield html.text("p", f"{result} Doubtful cases come first, then those without a result.")
    alerts = transfer_alerts(result.folder, result.outcomes)
    unpictured = _older_received_drafts(result)
    if unpictured:
        text = f"Only the {MAX_RECEIVED_PICTURES} latest drafts are pictured. Each has its {OVERLAY} in its folder."
        yield html.text("p", text)
    for outcome in sorted(result.outcomes, key=lambda outcome: (outcome.id not in alerts, _urgency(outcome))):
        is_done = outcome.status is Status.DONE
        heading = outcome.id if is_done else f"{outcome.id}: {outcome.status}"
        if outcome.review is not ReviewState.DRAFT:
            heading += f" ({outcome.review})"
        yield html.section(
            html.text("h2", heading),
            *(html.text("p", doubt, "alert") for doubt in (*alerts.get(outcome.id, ()), *outcome.doubts)),
            html.text("p", outcome.search, "alert" if outcome.unreviewed_candidates else "small"),
            html.text("p", outcome.message, "small" if outcome.status in (Status.DONE, Status.SKIPPED) else "alert"),
            html.pictures([] if outcome.id in unpictured else _overlays(result.folder, outcome), "wide"),
        )


def _older_received_drafts(result: BatchResult) -> set[str]:
    received = {case_id for case_id, transfer in read_transfers(result.folder).items() if transfer.series}
    drafts = [outcome.id for outcome in result.outcomes if outcome.key and outcome.review is ReviewState.DRAFT]
    return set([case_id for case_id in drafts if case_id in received][:-MAX_RECEIVED_PICTURES])


def _urgency(outcome: Outcome) -> tuple[bool, int, bool, bool, bool]:
    is_skipped, is_done = outcome.status is Status.SKIPPED, outcome.status is Status.DONE
    return (
        not any(map(is_withheld, outcome.rows)),
        -len(outcome.doubts),
        is_skipped,
        is_done,
        not outcome.unreviewed_candidates,
    )


def _overlays(output: Path, outcome: Outcome) -> list[tuple[str, str]]:
    """Returns a draft's picture and caption."""
    path = output / CASES / outcome.id / OVERLAY
    if outcome.status not in (Status.DONE, Status.INCOMPLETE) or not path.is_file():
        return []
    scores = [f"{row['name']} {row['dice']:.2f}" for row in outcome.rows if row.get("dice") is not None]
    caption = f"Dice with the reference: {', '.join(scores)}" if scores else ""
    # The sheet is written anew for every case that is saved, and encoding hundreds of pictures takes many seconds.
    kept = path.with_name(SHEET_PICTURE)
    if not kept.is_file() or kept.stat().st_mtime_ns < path.stat().st_mtime_ns:
        with Image.open(path) as image, replacing(kept) as partial:
            partial.write_bytes(html.as_jpeg(np.asarray(image)))
    return [(html.jpeg_address(kept.read_bytes()), caption)]
