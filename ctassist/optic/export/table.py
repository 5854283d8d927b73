"""Optic structures as rows of a table."""

from ctassist.io.table import Row
from ctassist.optic.review.optic_contours import OpticContours

WITHHELD = "withheld"
"""The status of a structure that was left empty, and that a plan is incomplete without."""


def optic_rows(contours: OpticContours) -> list[Row]:
    """Returns a row for each structure. `name` is TG-263's whatever the site calls it, so that tables can be pooled."""
    rows: list[Row] = []
    withheld = contours.withheld
    for contour in contours.with_union:
        name = contour.structure.name
        saved = contours.record.structures.get(name, contour)
        status = "reviewed" if contour.review else "draft"
        rows.append(
            {
                "name": name,
                "volume_mm3": round(contour.volume_mm3),
                "longest_gap_before_repair_mm": round(max(saved.gaps_mm, default=0), 1),
                "confidence": None if contour.confidence is None else round(contour.confidence, 2),
                "doubts": " ".join(contour.doubts),
                "weights": contour.weights,
                "longest_open_gap_mm": round(max(contour.open_gaps_mm, default=0), 1),
                "modelled_mm": round(contour.modelled_mm, 1),
                "edited": "yes" if contour.edited else "no",
                "status": WITHHELD if contour in withheld else status,
                "reviewer": contour.review.reviewer if contour.review else "",
                "agreement": None if contour.agreement is None else round(contour.agreement, 2),
                "drawn_from": contour.drawn_from.value if contour.mask.count else "",
            }
        )
    return rows
