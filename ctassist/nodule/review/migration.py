"""Nodule records of earlier releases, rewritten as today's. `records.nodule_from_json` reads the result."""

from collections.abc import Mapping

import numpy as np

from ctassist.nodule.review.finding import Annotations, new_uid, number_in
from ctassist.nodule.review.records import NoduleRecord, nodule_to_json
from ctassist.nodule.segmentation.history import History
from ctassist.records import Json
from ctassist.scan.grid import Grid, as_point


def from_scene_version_1(origin: Json, edits: Json | None, key: str, number: int, grid: Grid) -> Json:
    """Joins a segment's tag and its edits. A scene from before corrections has no edits, and so no tracking UID."""
    record = _first_outline(number, origin, origin["shape_key"], new_uid(key))
    saved = nodule_to_json(record, grid)
    for name in ("frame", "notes", "click", "steps", "written_key", "doubts", "weights", "dragged", "dragged_key"):
        if edits and edits[name] is not None:
            saved[name] = edits[name]
    return saved


def from_folder_version_1(old: Json, key: str, grid: Grid) -> Json:
    """Rewrites an entry of nodules.json. It kept no corrections, so an edited mask counts as painted."""
    shape_key = "" if old["edited"] else old["shape_key"]
    saved = nodule_to_json(_first_outline(number_in(key), old, shape_key, new_uid()), grid)
    saved["click"] = grid.to_index(np.array(old["click_mm"])).tolist()
    saved |= {"notes": old["notes"], "shape_key": old["shape_key"], "dragged_key": old["shape_key"]}
    saved["dragged"] = {kind: grid.to_index(np.array(ends)).tolist() for kind, ends in old["dragged"].items()}
    return saved


def from_table_row(row: Mapping[str, str], key: str, shape_key: str, edited: bool, grid: Grid) -> Json:
    """Makes a record from a row of nodules.csv, which is all that release 0.1.0 wrote beside the masks."""
    old = {
        "click_mm": [float(row[f"click_{axis}_mm"]) for axis in "ras"],
        "doubts": row["doubts"].split(),
        "weights": row["weights"],
        "edited": edited,
        "shape_key": shape_key,
        "notes": {"type": None, "lobe": None, "benign": [], "comment": "", "tracking_uid": new_uid()},
        "dragged": {},
    }
    return from_folder_version_1(old, key, grid)


def _first_outline(number: int, old: Json, shape_key: str, tracking_uid: str) -> NoduleRecord:
    history = History(
        click_mm=as_point(old["click_mm"]),
        first_doubts=tuple(old["doubts"]),
        first_key=shape_key,
        written_key=shape_key,
        doubts=tuple(old["doubts"]),
        weights=old["weights"],
    )
    return NoduleRecord(number, history, Annotations(tracking_uid=tracking_uid))
