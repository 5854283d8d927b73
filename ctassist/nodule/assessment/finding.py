"""One nodule in a report: what was measured, and what the user says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from pydicom.uid import generate_uid

from ctassist.errors import InputError
from ctassist.nodule.measurement.appearance import TYPES, Appearance, appearance
from ctassist.nodule.measurement.axes import Axis, measure_axes
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.wording import mark as _

LOBES = {
    "RUL": _("Right upper lobe"),
    "RML": _("Right middle lobe"),
    "RLL": _("Right lower lobe"),
    "LUL": _("Left upper lobe"),
    "LLL": _("Left lower lobe"),
}
BENIGN = {"calcification": _("Benign calcification"), "fat": _("Fat"), "juxtapleural": _("Juxtapleural")}
AXES = ("long", "short", "solid-long", "solid-short")
MAX_COMMENT = 4000
MAX_AXIS_MM = 200.0
CONTRADICTION = _("The chosen lobe is on the other side from where the nodule was measured.")


def require_choice(value: str | None, choices: Mapping[str, str] | tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError("bad_choice", value=value, choices=", ".join(choices))


def require_axis(axis: Axis, nodule: Nodule) -> None:
    """One that misses its nodule is a slip of the mouse or of a sign."""
    off_mm = np.linalg.norm(axis.middle_mm - nodule.centre_mm)
    if not 0 < axis.length_mm < MAX_AXIS_MM or off_mm > nodule.long_axis_mm + axis.length_mm / 2:
        raise InputError("bad_axis")


@dataclass(frozen=True)
class Annotations:
    type: str | None = None
    """The confirmed type."""
    lobe: str | None = None
    benign: tuple[str, ...] = ()
    comment: str = ""
    tracking_uid: str = field(default_factory=lambda: str(generate_uid(prefix=None)))

    def __post_init__(self) -> None:
        marks = (self.benign,) if isinstance(self.benign, str) else self.benign
        object.__setattr__(self, "benign", tuple(marks))
        for value, choices in ((self.type, TYPES), (self.lobe, LOBES), *((mark, BENIGN) for mark in self.benign)):
            require_choice(value, choices)
        if len(self.comment) > MAX_COMMENT:
            raise InputError("too_long", limit=MAX_COMMENT)


@dataclass(frozen=True)
class Finding:
    key: str
    """Its segment's ID."""
    name: str
    nodule: Nodule
    """With any dragged axes in place of the measured ones."""
    notes: Annotations
    image_number: str
    dragged: Mapping[str, Axis]
    """By the names in AXES."""
    placed: tuple[Axis, Axis]
    """The lines called long and short. Dragging can make the second the longer."""

    @classmethod
    def of(
        cls, key: str, name: str, nodule: Nodule, notes: Annotations, image_number: str, dragged: Mapping[str, Axis]
    ) -> "Finding":
        placed = dragged.get("long", nodule.long_axis), dragged.get("short", nodule.short_axis)
        long, short = sorted(placed, key=lambda axis: -axis.length_mm) if dragged else placed
        # Painting can take a mask to the edge of the scan.
        box, shape = nodule.mask.box, nodule.scan.grid.shape
        at_edge = any(part.start == 0 or part.stop == n for part, n in zip(box, shape, strict=True))
        nodule = replace(
            nodule,
            long_axis=long,
            short_axis=short,
            off_axial_long_axis=None if "long" in dragged else nodule.off_axial_long_axis,
            doubts=tuple(dict.fromkeys([*nodule.doubts, *["cut_off"] * at_edge])),
        )
        return cls(key, name, nodule, notes, image_number, dragged, placed)

    @cached_property
    def appearance(self) -> Appearance:
        return appearance(self.nodule.scan, self.nodule.mask)

    @cached_property
    def solid_extent(self) -> tuple[Axis, Axis] | None:
        """The axes of what is above the solid threshold, whatever the type."""
        solid, by_hand = self.appearance.solid, [self.dragged.get(kind) for kind in AXES[2:]]
        long, short = measure_axes(solid, self.nodule.scan.grid)[:2] if solid.count else by_hand[::-1]
        long, short = by_hand[0] or long, by_hand[1] or short
        return (long, short) if long and short else None

    @property
    def type(self) -> str:
        """The confirmed one, else the suggested one."""
        return self.notes.type or self.appearance.suggested_type

    @property
    def side(self) -> str | None:
        """The lobe that the user picked overrules the measured side."""
        return {"L": "left", "R": "right"}[self.notes.lobe[0]] if self.notes.lobe else self.nodule.side

    @property
    def lobe_contradicts_side(self) -> bool:
        return self.nodule.side not in (None, self.side)

    @property
    def solid_axes(self) -> tuple[Axis, Axis] | None:
        """Only a part-solid nodule has a solid part."""
        return self.solid_extent if self.type == "part-solid" else None

    @property
    def solid_part_mm(self) -> float | None:
        """Its long axis."""
        return max(axis.length_mm for axis in self.solid_axes) if self.solid_axes else None

    @property
    def axes(self) -> dict[str, Axis]:
        """Those that can be dragged. A solid part that could not be measured has two stubs, which count for nothing."""
        stubs = [
            Axis.between(*np.add(axis.middle_mm, np.outer((-1, 1), np.subtract(axis.end_mm, axis.start_mm)) / 8))
            for axis in self.placed
        ]
        solid = (
            self.solid_axes
            if self.solid_axes and self.appearance.solid.count
            else stubs * (self.notes.type == "part-solid")
        )
        return {kind: self.dragged.get(kind, axis) for kind, axis in zip(AXES, (*self.placed, *solid), strict=False)}

    @property
    def slice_mm(self) -> float:
        return self.nodule.scan.coarsest_mm(self.nodule.mask.box)

    @property
    def pixel_mm(self) -> float:
        return float(np.median(self.nodule.scan.grid.spacing_mm))
