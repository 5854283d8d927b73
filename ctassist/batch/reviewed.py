"""Brings a case's outcome up to date after someone has reviewed or edited it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ctassist.batch.jobs import scores
from ctassist.batch.output.outcome import (
    Listing,
    Outcome,
    ReviewState,
    Status,
    is_candidate,
    is_withheld,
    point_in,
    refused_click_row,
)
from ctassist.io.table import Row
from ctassist.scan import Point

SAME_CLICK_MM = 0.02
NEW_CLICK = "This click is new, and the case was already reviewed or edited. Add the nodule in its results."
GROUNDS_CHANGED = "The prior was changed after this case was signed. Open it, and amend it if need be."
NOT_CONTOURED = "NOT CONTOURED. Open the case, and draw it or untick it."
SEARCH = "Search"
NOT_SEARCHED = "The case was already reviewed or edited, so it was not searched. Search it in its results."


def after_review(
    before: Outcome, now: Listing, is_signed: bool, clicks: Sequence[Point] = (), find: bool = False
) -> Outcome:
    """Brings an outcome up to date with what its folder now holds.

    A score stays while its mask's volume does. A refused click stays until a nodule is listed there, and so does
    each of `clicks` that the batch has not seen before. `find` refuses the search in the same way.
    """
    earlier_rows = {row.get("name"): row for row in before.rows}
    listed: list[Row] = []
    for row in now.rows:
        earlier = earlier_rows.get(row.get("name"), {})
        if str(earlier.get("volume_mm3")) == str(row.get("volume_mm3")):
            kept = (*scores.COLUMNS, "message") if scores.remarks_on_scores([earlier]) else scores.COLUMNS
            row = {**row, **{column: earlier[column] for column in kept if column in earlier}}
        listed.append(row)

    refused = [row for row in before.rows if row.get("outcome") == Status.REFUSED]
    for number, click in enumerate(clicks, start=1):
        if all(math.dist(click, earlier_click) > SAME_CLICK_MM for earlier_click in before.clicks):
            refused.append(refused_click_row(f"Click {number}", click, NEW_CLICK))
    refused = [row for row in refused if not _is_listed(point_in(row, "click"), listed)]
    if find or now.is_searched:
        refused = [row for row in refused if row["name"] != SEARCH]
    if find and not now.is_searched:
        refused.append({"outcome": Status.REFUSED.value, "message": NOT_SEARCHED, "name": SEARCH})
    remarks = [f"{row['name']}: {row['message']}" for row in refused]
    withheld = [f"{row['name']}: {NOT_CONTOURED}" for row in listed if is_withheld(row)]
    # A signature answers the doubts, but not what has come to light since.
    since = [GROUNDS_CHANGED] if any(row.get("grounds_changed") for row in listed) else [now.second_thoughts]

    return replace(
        before,
        status=Status.INCOMPLETE if refused or withheld else Status.DONE,
        message=" ".join([*withheld, *remarks, *scores.remarks_on_scores(listed)]),
        rows=(*listed, *refused),
        doubts=tuple(filter(None, since)) if is_signed else now.doubts,
        review=ReviewState.REVIEWED if is_signed else ReviewState.EDITED,
        reused=True,
    )


def _is_listed(click_mm: Point | None, rows: Sequence[Row]) -> bool:
    for row in rows:
        centre_mm = None if is_candidate(row) else point_in(row, "centre")
        if click_mm and centre_mm and math.dist(click_mm, centre_mm) <= float(row["long_axis_mm"] or 0) / 2:
            return True
    return False
