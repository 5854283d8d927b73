"""The columns of a table that only the optic job reads: a case's MR, and where its chiasm is."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

from ctassist.batch.cohort.point_columns import SYSTEM_HEADINGS, PointColumns
from ctassist.batch.cohort.table import Table, words
from ctassist.errors import InputError

MR_HEADINGS = {
    "mr": ("mr", "mri", "mrpath", "mripath", "mrfile", "mrifile", "t1path"),
    "mrseries": ("mrseries", "mriseries"),
}
CHIASM_HEADING = re.compile(r"(?:optic)?chiasm(?:at|click|point|centre|center)?(?P<rest>(?:[raslpxyz]|ras|lps|in|mm)*)")


def chiasm_columns(path: Path, table: Table) -> PointColumns:
    """Finds `chiasm_at`, `chiasm (LPS)` or `chiasm_R`, `chiasm_A`, `chiasm_S`, which are read as clicks are."""
    names = ["".join(words(heading)) for heading in table.headings]
    headings = [_as_click(name, [row[index] for row in table.rows.values()]) for index, name in enumerate(names)]
    own = [index for index, heading in enumerate(headings) if heading.startswith("click")]
    with contextlib.suppress(InputError):
        columns = PointColumns.of(path, replace(table, headings=headings), has_other_clicks=True)
        own = [index for index in own if all(index not in source.columns for source in columns.sources)]
        if not own:
            return columns
    raise InputError("chiasm_columns", path=str(path), name=table.headings[own[0]])


def _as_click(name: str, cells: list[str]) -> str:
    """Returns the heading of a click that means the same. It is empty for a column about something else."""
    match = CHIASM_HEADING.fullmatch(name)
    if not match:
        return name if name in SYSTEM_HEADINGS else ""
    # A column that is just called "chiasm" may as well hold a dose or a remark.
    is_bare = re.fullmatch(r"(?:optic)?chiasm(?:in|mm)*", name)
    if is_bare and not any(len(re.findall(r"\d+(?:\.\d+)?", cell)) >= 3 for cell in cells):
        return ""
    return f"click {match['rest']}"
