"""Optic structures as rows of a table."""

from ctassist.io.table import Row
from ctassist.optic.result import Contour


def optic_row(contour: Contour, weights: str) -> Row:
    return {
        "name": contour.name,
        "volume_mm3": round(contour.volume_mm3),
        "longest_gap_before_repair_mm": round(max(contour.gaps_mm, default=0), 1),
        "confidence": round(contour.confidence, 2),
        "doubts": " ".join(contour.doubts),
        "weights": weights,
    }
