"""What is stored beside the masks, in a scene or a results folder. See docs/reference/formats.md."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from ctassist.errors import InputError
from ctassist.optic.review.margin import Margin, Rounding, checked_margin
from ctassist.optic.structures import BY_NAME, Colour
from ctassist.records import ADDED, Format, Json, Key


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

    def saved(self) -> Json:
        """Returns what is stored, as JSON."""
        return FORMAT.stamped({"weights": self.weights, **FORMAT.to_json(self)})

    @classmethod
    def from_json(cls, text: str | bytes, source: str) -> "OpticRecord":
        """Reads a record. `source` names where it came from, for refusals."""
        with FORMAT.reading(text, source) as saved:
            if not saved["structures"].keys() <= BY_NAME.keys():
                raise InputError("newer_format", path=source)
            for structure in saved["structures"].values():
                structure.setdefault("weights", saved["weights"])  # Version 1 names them once for all structures.
            return FORMAT.from_json(cls, saved)


FORMAT = Format(
    version=3,
    keys={
        OpticRecord: {
            "prvs": ADDED,
            "left_out": ADDED,
            "rounding": Key("prv_rounding", is_added=True),
            "combined": ADDED,
            "mr_refusal": ADDED,
            "not_shown": ADDED,
        },
        StructureRecord: {"review": ADDED, "agreement": ADDED, "origin": Key("drawn_from", is_added=True)},
        PrvRecord: {"margin_mm": Key(read=checked_margin)},
    },
)


def joined_weights(texts: Iterable[str]) -> str:
    """Names each file of weights once."""
    return "; ".join(dict.fromkeys(name for text in texts for name in text.split("; ") if name))
