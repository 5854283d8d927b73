"""The points in Slicer's markups files, as RAS mm."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.segmentation.region import checked_click
from ctassist.scan.grid import LPS_RAS, Point, as_point

SUFFIXES = (".mrk.json", ".fcsv")
SYSTEMS = {"RAS": np.ones(3), "LPS": LPS_RAS}
PLACED = {"defined": True, "undefined": False, "preview": False, "missing": False}
UNITS_MM = {"mm": 1.0, "um": 1e-3, "cm": 10.0, "m": 1e3}


def read_markups(path: Path) -> tuple[Point, ...]:
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    try:
        text = path.read_text(encoding="utf-8-sig")
        points = _from_fcsv(text) if path.suffix.lower() == ".fcsv" else _from_json(text)
    except (ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
        raise InputError("bad_markups", path=str(path)) from error
    return tuple(map(as_point, points))


def _from_json(text: str) -> list[np.ndarray]:
    points = []
    for markup in json.loads(text)["markups"]:
        if markup["type"] == "Fiducial":
            unit = markup.get("coordinateUnits", "mm")
            # The schema's default.
            scale = (
                SYSTEMS[markup.get("coordinateSystem", "LPS")] * UNITS_MM[unit if isinstance(unit, str) else unit[0]]
            )
            placed = (p for p in markup.get("controlPoints", ()) if PLACED[p.get("positionStatus", "defined")])
            points += [checked_click(point["position"]) * scale for point in placed]
    return points


def _from_fcsv(text: str) -> list[np.ndarray]:
    """Older files write the system as a number, and the oldest are RAS without saying so."""
    stated = re.search(r"(?m)^# *CoordinateSystem *= *(\w+)", text)
    system = stated[1].upper() if stated else "RAS"
    scale = SYSTEMS[{"0": "RAS", "1": "LPS"}.get(system, system)]
    rows = csv.reader(line for line in text.splitlines() if line.strip(", ") and not line.startswith("#"))
    # Column 15 is the position's status, where 2 is "defined".
    return [checked_click(list(map(float, row[1:4]))) * scale for row in rows if row[14:15] in ([], [""], ["2"])]
