"""Measurements as CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ctassist.files import replacing
from ctassist.nodule.measure import Measurements
from ctassist.optic.result import Contour

Row = Mapping[str, str | float | None]


def nodule_row(
    name: str, found: Measurements, click_mm: Sequence[float], doubts: Sequence[str], edited: bool, weights: str
) -> Row:
    other = found.off_axial_long_axis
    return {
        "name": name,
        "side": found.side,
        "volume_mm3": round(found.volume_mm3),
        "long_axis_mm": round(found.long_axis_mm, 1),
        "short_axis_mm": round(found.short_axis_mm, 1),
        "mean_diameter_mm": round(found.mean_diameter_mm, 1),
        "off_axial_long_axis_mm": round(other.length_mm, 1) if other else None,
        "off_axial_plane": other.plane if other else None,
        "mean_hu": round(found.mean_hu),
        "min_hu": round(found.min_hu),
        "max_hu": round(found.max_hu),
        **{f"centre_{axis}_mm": round(value, 2) for axis, value in zip("ras", found.centre_mm, strict=True)},
        **{f"click_{axis}_mm": round(value, 2) for axis, value in zip("ras", click_mm, strict=True)},
        "doubts": " ".join(doubts),
        "edited": "yes" if edited else "no",
        "weights": weights,
    }


def optic_row(contour: Contour, weights: str) -> Row:
    return {
        "name": contour.name,
        "volume_mm3": round(contour.volume_mm3),
        "longest_gap_before_repair_mm": round(max(contour.gaps_mm, default=0), 1),
        "confidence": round(contour.confidence, 2),
        "doubts": " ".join(contour.doubts),
        "weights": weights,
    }


def write_csv(path: Path, rows: Iterable[Row]) -> None:
    """UTF-8 with a byte order mark, without which Excel misreads names that are not ASCII."""
    safe = [{key: _as_text(value) for key, value in row.items()} for row in rows]
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(safe[0]) if safe else [])
        writer.writeheader()
        writer.writerows(safe)


def _as_text(value: str | float | None) -> str | float | None:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
