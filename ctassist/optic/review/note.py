"""The note that an RTSTRUCT carries: the record, and what else its contours do not tell."""

import base64
import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctassist.optic.review.drawing import Drawn
from ctassist.optic.review.record import OpticRecord
from ctassist.records import DamagedRecordError, Format
from ctassist.scan import Mask


@dataclass(frozen=True)
class NotedStructure:
    """An organ, a PRV, the combined pathway or a segment of the user's."""

    drawn: Drawn
    roi: tuple[int, str, str] | None
    """The number, name and `contours_key` that it was written with. None if it is empty or unticked."""
    has_mask: bool
    """If not, its mask is exactly what its contours enclose, and `drawn` has none."""


@dataclass(frozen=True)
class RtstructNote:
    written: str
    """ISO 8601, in UTC."""
    shape: tuple[int, ...]
    """Of the CT's own slices."""
    resampled_shape: tuple[int, ...] | None
    """Set if the masks lie on the resampling of a tilted or uneven series."""
    record: OpticRecord
    """Its reviews are those that held."""
    segments: Mapping[str, NotedStructure]
    prvs: Mapping[str, NotedStructure]
    modelled: Mapping[str, Mask]

    def to_json(self) -> str:
        saved = {
            "written": self.written,
            "shape": self.shape,
            "resampled_shape": self.resampled_shape,
            "record": self.record.saved(),
            "segments": {key: _saved(part) for key, part in self.segments.items()},
            "prvs": {key: _saved(part) for key, part in self.prvs.items()},
            "modelled": {key: _packed(mask) for key, mask in self.modelled.items()},
        }
        return json.dumps(FORMAT.stamped(saved), separators=(",", ":"), default=int)

    @classmethod
    def from_json(cls, text: str, source: str) -> "RtstructNote | None":
        """Returns None if there is none, or an archive has cut or blanked it. `source` is for refusals."""
        try:
            with FORMAT.reading(text, source) as saved:
                shape, resampled = tuple(saved["shape"]), saved["resampled_shape"] and tuple(saved["resampled_shape"])
                within = resampled or shape
                return cls(
                    written=str(saved["written"]),
                    shape=shape,
                    resampled_shape=resampled,
                    record=OpticRecord.from_json(json.dumps(saved["record"]), source),
                    segments={key: _loaded(row, within) for key, row in saved["segments"].items()},
                    prvs={key: _loaded(row, within) for key, row in saved["prvs"].items()},
                    modelled={key: _unpacked(row, within) for key, row in saved["modelled"].items()},
                )
        except DamagedRecordError:
            return None


FORMAT = Format(version=1)


def _saved(part: NotedStructure) -> dict[str, object]:
    drawn = part.drawn
    saved = {"name": drawn.name, "colour": drawn.colour, "terminology": drawn.terminology, "roi": part.roi}
    return saved | {"mask": _packed(drawn.mask) if part.has_mask else None}


def _loaded(row: dict[str, Any], within: tuple[int, ...]) -> NotedStructure:
    mask = _unpacked(row["mask"], within) if row["mask"] else Mask.empty()
    red, green, blue = map(float, row["colour"])
    roi = row["roi"] and (int(row["roi"][0]), str(row["roi"][1]), str(row["roi"][2]))
    return NotedStructure(
        Drawn(str(row["name"]), (red, green, blue), mask, str(row["terminology"])), roi, bool(row["mask"])
    )


def _packed(mask: Mask) -> dict[str, object]:
    bits = zlib.compress(np.packbits(mask.voxels).tobytes(), 9)
    return {"start": mask.start, "shape": mask.voxels.shape, "bits": base64.b64encode(bits).decode()}


def _unpacked(row: dict[str, Any], within: tuple[int, ...]) -> Mask:
    start, shape = tuple(map(int, row["start"])), tuple(map(int, row["shape"]))
    if min(*start, *shape) < 0 or (np.add(start, shape) > within).any():
        raise ValueError("The mask does not lie in the scan.")
    count = math.prod(shape)
    bits = zlib.decompressobj().decompress(base64.b64decode(row["bits"]), count // 8 + 1)
    return Mask.of(np.unpackbits(np.frombuffer(bits, np.uint8))[:count].reshape(shape), start)
