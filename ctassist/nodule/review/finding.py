"""One nodule in a report: what was measured, and what the reader says about it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TypeVar

import numpy as np
from pydicom.uid import generate_uid

from ctassist.errors import InputError
from ctassist.nodule.guidelines import NoduleInputs
from ctassist.nodule.lungs import Lobe, Side
from ctassist.nodule.measurement.appearance import Appearance, NoduleType, appearance
from ctassist.nodule.measurement.axes import Axis, measure_axes
from ctassist.nodule.measurement.hints import Hint, Location, hints_of
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.wording import mark as _

MAX_AXIS_MM = 200.0
CONTRADICTION = _("The chosen lobe is on the other side from where the nodule was measured.")
MAX_COMMENT = 4000

Member = TypeVar("Member", bound=StrEnum)


class BenignFeature(StrEnum):
    CALCIFICATION = "calcification"
    FAT = "fat"
    JUXTAPLEURAL = "juxtapleural"


LOBES: dict[str, str] = {
    Lobe.RUL: _("Right upper lobe"),
    Lobe.RML: _("Right middle lobe"),
    Lobe.RLL: _("Right lower lobe"),
    Lobe.LUL: _("Left upper lobe"),
    Lobe.LLL: _("Left lower lobe"),
}
BENIGN: dict[str, str] = {
    BenignFeature.CALCIFICATION: _("Benign calcification"),
    BenignFeature.FAT: _("Fat"),
    BenignFeature.JUXTAPLEURAL: _("Juxtapleural: smooth, and oval, lentiform or triangular"),
}


def new_uid(seed: str | None = None) -> str:
    """Makes a tracking UID: a random one, or always the same one for a `seed`."""
    return str(generate_uid(entropy_srcs=[seed]) if seed else generate_uid(prefix=None))


@dataclass(frozen=True)
class Annotations:
    """What the reader says about a nodule."""

    type: NoduleType | None = None
    """The confirmed type."""
    lobe: Lobe | None = None
    benign: tuple[BenignFeature, ...] = ()
    comment: str = ""
    tracking_uid: str = field(default_factory=new_uid)
    side: Side | None = None
    """Given only to overrule the measured side, as for a lung that has herniated across the midline."""
    inputs: NoduleInputs = field(default_factory=NoduleInputs)
    """What only the guidelines ask, and the reader's own category."""

    def __post_init__(self) -> None:
        """Takes plain strings for the enums, as the console and stored records give them."""
        features = (self.benign,) if isinstance(self.benign, str) else self.benign
        object.__setattr__(self, "benign", tuple(member_of(BenignFeature, feature) for feature in features))
        if self.type is not None:
            object.__setattr__(self, "type", member_of(NoduleType, self.type))
        if self.lobe is not None:
            object.__setattr__(self, "lobe", member_of(Lobe, self.lobe))
        if self.side is not None:
            object.__setattr__(self, "side", member_of(Side, self.side))
        require_text(self.comment)
        if len(self.comment) > MAX_COMMENT:
            raise InputError("too_long", limit=MAX_COMMENT)

    def side_given(self, measured: Side | None) -> Side | None:
        """Gives the measured side, unless the reader overruled it. Where the scan does not tell, the lobe does."""
        return self.side or measured or (self.lobe.side if self.lobe else None)


class AxisKind(StrEnum):
    LONG = "long"
    SHORT = "short"
    SOLID_LONG = "solid-long"
    SOLID_SHORT = "solid-short"


@dataclass(frozen=True)
class Finding:
    key: str
    """Its segment's ID."""
    name: str
    nodule: Nodule
    """With any dragged axes in place of the measured ones."""
    annotations: Annotations
    image_number: str
    dragged: Mapping[str, Axis]
    """The axes that were placed by hand, by `AxisKind`."""
    placed: tuple[Axis, Axis]
    """The lines called long and short. Dragging can make the second the longer."""
    number: int
    location: Location = field(default_factory=Location)

    @classmethod
    def of(
        cls,
        key: str,
        name: str,
        nodule: Nodule,
        annotations: Annotations,
        image_number: str,
        dragged: Mapping[str, Axis],
        number: int = 1,
    ) -> "Finding":
        """Puts the dragged axes in place of the measured ones."""
        placed = dragged.get(AxisKind.LONG, nodule.long_axis), dragged.get(AxisKind.SHORT, nodule.short_axis)
        if dragged.keys() & {AxisKind.LONG, AxisKind.SHORT}:
            nodule = replace(nodule.with_axes(*placed), has_placed_axes=True)
        if AxisKind.LONG in dragged:
            nodule = replace(nodule, off_axial_long_axis=None, off_axial_short_axis=None)
        return cls(key, name, nodule, annotations, image_number, dragged, placed, number)

    def numbered(self, number: int) -> "Finding":
        """Gives it another number. A name that the reader gave stays."""
        if number == self.number:
            return self
        return replace(self, number=number, name=name_of(number) if self.name == name_of(self.number) else self.name)

    @cached_property
    def appearance(self) -> Appearance:
        return appearance(self.nodule.scan, self.nodule.mask)

    @cached_property
    def solid_extent(self) -> tuple[Axis, Axis] | None:
        """The axes of what is above the solid threshold, whatever the type."""
        long, short = self.dragged.get(AxisKind.SOLID_LONG), self.dragged.get(AxisKind.SOLID_SHORT)
        if self.appearance.solid.count:
            measured = measure_axes(self.appearance.solid, self.nodule.scan.grid)
            return long or measured[0], short or measured[1]
        either = long or short
        return (long or either, short or either) if either else None

    @property
    def type(self) -> NoduleType:
        """The confirmed type, else the suggested one."""
        return self.annotations.type or self.appearance.suggested_type

    @property
    def side(self) -> Side | None:
        return self.annotations.side_given(self.nodule.side)

    @property
    def suggested_lobes(self) -> tuple[Lobe, ...]:
        """Those that `locate` found, on the nodule's side. Only `annotations.lobe` is its lobe."""
        return self.location.lobes_on(self.annotations.side or self.nodule.side)

    @property
    def hints(self) -> tuple[Hint, ...]:
        return hints_of(self.nodule.contents, self.location)

    @property
    def lobe_contradicts_side(self) -> bool:
        return self.annotations.lobe is not None and self.annotations.lobe.side != self.side

    @property
    def solid_axes(self) -> tuple[Axis, Axis] | None:
        """The axes of the solid part, which only a part-solid nodule has."""
        return self.solid_extent if self.type == NoduleType.PART_SOLID else None

    @property
    def solid_part_mm(self) -> float | None:
        """The solid part's long axis."""
        return max(axis.length_mm for axis in self.solid_axes) if self.solid_axes else None

    @property
    def axes(self) -> dict[str, Axis]:
        """The lines that can be dragged. A solid part that could not be measured has two stubs to start from."""
        lines = list(self.placed)
        if self.solid_axes and self.appearance.solid.count:
            lines += self.solid_axes
        elif self.annotations.type == NoduleType.PART_SOLID:
            lines += [_stub(axis) for axis in self.placed]
        return {kind: self.dragged.get(kind, line) for kind, line in zip(AxisKind, lines, strict=False)}

    @property
    def slice_mm(self) -> float:
        return self.nodule.scan.coarsest_mm(self.nodule.mask.box)

    @property
    def pixel_mm(self) -> float:
        return float(np.median(self.nodule.scan.grid.spacing_mm))


def name_of(number: int) -> str:
    return f"Nodule {number}"


def number_in(name: str) -> int:
    """Reads the number of 'Nodule 3' or 'Nodule_3'. 0 if there is none."""
    found = re.search(r"[ _](\d{1,4})$", name)
    return int(found[1]) if found else 0


def require_choice(value: str | None, choices: Iterable[str]) -> None:
    """Refuses a value that is neither None nor one of `choices`."""
    if value is not None and value not in list(choices):
        raise InputError("bad_choice", value=value, choices=", ".join(choices))


def member_of(kind: type[Member], value: str) -> Member:
    """Gives the enum's member with this value, or refuses."""
    require_choice(value, kind)
    return kind(value)


def require_text(text: str) -> None:
    """Refuses text with undecoded bytes in it, which no report could hold."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError("undecoded_text") from error


def require_axis(axis: Axis, nodule: Nodule) -> None:
    """Refuses an axis that misses its nodule, which is a slip of the mouse or of a sign."""
    off_mm = np.linalg.norm(axis.middle_mm - nodule.centre_mm)
    if not 0 < axis.length_mm < MAX_AXIS_MM or off_mm > nodule.long_axis_mm + axis.length_mm / 2:
        raise InputError("bad_axis")


def _stub(axis: Axis) -> Axis:
    """Takes the middle quarter of an axis."""
    eighth = np.subtract(axis.end_mm, axis.start_mm) / 8
    return Axis.between(axis.middle_mm - eighth, axis.middle_mm + eighth)
