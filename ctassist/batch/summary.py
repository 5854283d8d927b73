"""The results table, the contact sheet and the record of a batch."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ctassist.batch import output_folder
from ctassist.batch.case import BatchResult
from ctassist.files import replacing
from ctassist.io import html
from ctassist.io.picture import NOTICE
from ctassist.io.table import write_csv


def write_record(output: Path, record: dict[str, object]) -> None:
    with replacing(output / output_folder.RECORD) as partial:
        partial.write_text(
            json.dumps({"format_version": output_folder.FORMAT_VERSION, **record}, indent=1), encoding="utf-8"
        )


def write_summary(result: BatchResult, record: dict[str, object]) -> None:
    html.write_page(result.folder / output_folder.SHEET, "CTAssist batch", _sheet(result))
    write_csv(result.folder / output_folder.TABLE, result.rows)
    devices = sorted({outcome.device for outcome in result.outcomes} - {""})
    cases = {outcome.id: outcome.status for outcome in result.outcomes}
    write_record(result.folder, record | {"finished": True, "devices": devices, "cases": cases})


def _sheet(result: BatchResult) -> Iterator[str]:
    yield html.text("p", f"DRAFT: not reviewed. {NOTICE}", "alert")
    yield html.text("p", f"{result} Doubtful cases come first, then those without a result.")
    for outcome in sorted(result.outcomes, key=lambda o: (-len(o.doubts), o.status == "done")):
        overlay, figures = result.folder / output_folder.CASES / outcome.id / output_folder.OVERLAY, []
        if output_folder.OVERLAY in outcome.files:
            scores = ", ".join(
                f"{row['name']} {row['dice']:.2f}" for row in outcome.rows if row.get("dice") is not None
            )
            with Image.open(overlay) as image:
                figures = [(html.data_address(np.asarray(image)), scores and f"Dice with the reference: {scores}")]
        done = outcome.status == "done"
        yield html.section(
            html.text("h2", outcome.id if done else f"{outcome.id}: {outcome.status}"),
            *(html.text("p", doubt, "alert") for doubt in outcome.doubts),
            html.text("p", outcome.message, "small" if done else "alert"),
            html.pictures(figures, "wide"),
        )
