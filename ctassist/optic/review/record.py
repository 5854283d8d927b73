"""What is stored beside the masks, in a scene or a results folder. See docs/reference/formats.md."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ctassist.errors import InputError
from ctassist.optic.review.margin import Margin, Rounding, checked_margin
from ctassist.optic.structures import BY_NAME, Colour

FORMAT_VERSION = 3


class Origin(StrEnum):
    """What a contour was drawn from."""

    CT = "ct"
    CLICK = "click"
    MR = "mr"
    HAND = "hand"
    """Contouring left it empty, and somebody has drawn it. This one is never stored."""


@dataclass(frozen=True)
class Review:
    reviewer: str
    time: str
    """ISO 8601, with the offset from UTC."""
    content_key: str
    """Of the mask that was reviewed. The review holds while the mask has this key."""


@dataclass(frozen=True)
class StructureRecord:
    """What contouring said about one structure, and who reviewed it."""

    shape_key: str
    """Of the automatic mask, so that an edit shows."""
    gaps_mm: tuple[float, ...]
    confidence: float | None
    """None if it came from a structure set that does not say."""
    doubts: tuple[str, ...]
    least_certain_voxels: tuple[tuple[float, ...], ...] = ()
    review: Review | None = None
    agreement: float | None = None
    """Between the two networks. None if one drew it alone."""
    weights: str = ""
    """The names and hashes of those that drew it."""
    origin: Origin = Origin.CT


@dataclass(frozen=True)
class PrvRecord:
    margin_mm: Margin
    shape_key: str | None = None
    """Of the PRV as it was last built, so that an edit shows. Release 0.2.0 did not store it."""
    organ_key: str | None = None
    """The `content_key` of the organ that it was built from."""


@dataclass(frozen=True)
class CombinedRecord:
    """How the combined pathway looks in exports. It has no segment that could say so."""

    name: str
    colour: Colour


@dataclass(frozen=True)
class OpticRecord:
    usual: Mapping[str, list[float]]
    """The ranges that volumes are checked against."""
    structures: Mapping[str, StructureRecord]
    """By TG-263 name, in the table's order."""
    prvs: Mapping[str, PrvRecord] = field(default_factory=dict)
    """By their organs' names."""
    left_out: frozenset[str] = frozenset()
    """The IDs of the segments that are not to be exported."""
    rounding: Rounding = Rounding.OUTWARD
    combined: CombinedRecord | None = None
    mr_refusal: str = ""
    """Why the MR that was given was not used. It holds no path, and none of the patient's details."""
    not_shown: tuple[str, ...] = ()
    """The structures that "all" left out, since the CT does not reach them."""

    @property
    def weights(self) -> str:
        return joined_weights(record.weights for record in self.structures.values())

    def saved(self) -> dict[str, object]:
        """Returns what is stored, as JSON."""
        prvs = {}
        for name, prv in self.prvs.items():
            prvs[name] = {"margin_mm": prv.margin_mm, "shape_key": prv.shape_key, "organ_key": prv.organ_key}
        return {
            "format_version": FORMAT_VERSION,
            "weights": self.weights,
            "usual": self.usual,
            "structures": {name: _saved(record) for name, record in self.structures.items()},
            "prvs": prvs,
            "left_out": sorted(self.left_out),
            "prv_rounding": self.rounding,
            "combined": self.combined and {"name": self.combined.name, "colour": self.combined.colour},
            "mr_refusal": self.mr_refusal,
            "not_shown": self.not_shown,
        }

    @classmethod
    def from_json(cls, text: str | bytes, source: str) -> "OpticRecord":
        """Reads a record. `source` names where it came from, for refusals."""
        try:
            saved = json.loads(text)
            is_newer = saved["format_version"] > FORMAT_VERSION or not saved["structures"].keys() <= BY_NAME.keys()
            if not is_newer:
                combined = saved.get("combined")
                return cls(
                    usual=saved["usual"],
                    structures={name: _loaded(row, saved["weights"]) for name, row in saved["structures"].items()},
                    prvs={name: _loaded_prv(row) for name, row in saved.get("prvs", {}).items()},
                    left_out=frozenset(saved.get("left_out", ())),
                    rounding=Rounding(saved.get("prv_rounding", Rounding.OUTWARD)),
                    combined=combined and CombinedRecord(combined["name"], tuple(combined["colour"])),
                    mr_refusal=saved.get("mr_refusal", ""),
                    not_shown=tuple(saved.get("not_shown", ())),
                )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError("damaged_record", path=source) from error
        raise InputError("newer_format", path=source)


def joined_weights(texts: Iterable[str]) -> str:
    """Names each file of weights once."""
    return "; ".join(dict.fromkeys(name for text in texts for name in text.split("; ") if name))


def _saved(record: StructureRecord) -> dict[str, object]:
    review = record.review
    return {
        "shape_key": record.shape_key,
        "gaps_mm": record.gaps_mm,
        "confidence": record.confidence,
        "agreement": record.agreement,
        "weights": record.weights,
        "drawn_from": record.origin,
        "doubts": record.doubts,
        "least_certain_voxels": record.least_certain_voxels,
        "review": review and {"reviewer": review.reviewer, "time": review.time, "content_key": review.content_key},
    }


def _loaded(row: dict[str, Any], weights: str) -> StructureRecord:
    """Format 1 names the weights once for all structures, and drew each from the CT."""
    review = row.get("review")
    return StructureRecord(
        shape_key=row["shape_key"],
        gaps_mm=tuple(row["gaps_mm"]),
        confidence=None if row["confidence"] is None else float(row["confidence"]),
        doubts=tuple(row["doubts"]),
        least_certain_voxels=tuple(map(tuple, row["least_certain_voxels"])),
        review=review and Review(review["reviewer"], review["time"], review["content_key"]),
        agreement=None if row.get("agreement") is None else float(row["agreement"]),
        weights=row.get("weights", weights),
        origin=Origin(row.get("drawn_from", Origin.CT)),
    )


def _loaded_prv(row: dict[str, Any]) -> PrvRecord:
    return PrvRecord(checked_margin(row["margin_mm"]), row["shape_key"], row["organ_key"])
