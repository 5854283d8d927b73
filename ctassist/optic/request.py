"""What the optic job is asked for. All of it is checked before a scan is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.optic.review.margin import Margin, MarginLike, checked_margin
from ctassist.optic.structures import (
    ALL_STRUCTURES,
    COMBINED,
    ONLY_ON_MR,
    PATHWAY,
    Organs,
    Structure,
    chosen_structures,
)
from ctassist.scan import Point, Scan
from ctassist.scan.grid import as_point

PrvMargins = MarginLike | Mapping[str, MarginLike]
"""The pathway's margin, or margins by organs."""


@dataclass(frozen=True, eq=False)
class Mr:
    """The patient's T1."""

    scan: Scan
    has_other_id: bool = False
    """Its patient ID differs from the CT's, and nobody has said that the patient is the same."""
    is_placed: bool = False
    """Its grid already puts it where the CT is. That is checked, and then kept."""


@dataclass(frozen=True)
class OpticRequest:
    structures: tuple[Structure, ...]
    optional: frozenset[Structure] = frozenset()
    """Those that are left out if the scans do not reach them. The others are then kept, but empty."""
    combined: bool = False
    chiasm_mm: Point | None = None
    weights: Path | None = None
    dsrf_only: bool = False

    @classmethod
    def of(
        cls,
        organs: Organs = "pathway",
        *,
        has_mr: bool = False,
        chiasm_at: Sequence[float] | None = None,
        weights: Path | None = None,
        dsrf_only: bool = False,
    ) -> "OpticRequest":
        """Reads what a user gave, and refuses what cannot be done."""
        words = organs.split(",") if isinstance(organs, str) else list(organs)
        named = set(chosen_structures(words, ()))
        if not has_mr and named.intersection(ONLY_ON_MR):
            raise InputError("needs_mr")
        if COMBINED in named:
            words.append("pathway")
        allowed = [each for each in ALL_STRUCTURES if has_mr or each not in ONLY_ON_MR]
        structures = tuple(each for each in chosen_structures(words, allowed) if each is not COMBINED)
        if chiasm_at is not None and set(PATHWAY).isdisjoint(structures):
            raise InputError("chiasm_without_pathway")
        optional = frozenset(structures).difference(chosen_structures(words, ()))
        chiasm_mm = None if chiasm_at is None else checked_point(chiasm_at)
        return cls(structures, optional, COMBINED in named, chiasm_mm, weights, dsrf_only)

    @property
    def organs(self) -> str:
        """What was asked for, spelt in one way."""
        words = [structure.name for structure in self.structures if structure not in self.optional]
        if self.optional:
            words.append("all")
        if self.combined:
            words.append("combined")
        return ",".join(words)

    def names_in(self, group: Iterable[Structure]) -> tuple[str, ...]:
        return tuple(structure.name for structure in group if structure in self.structures)

    def checked_margins(self, prv_mm: PrvMargins | None) -> dict[str, Margin]:
        """Returns the margins by organs, and refuses one for organs that are not to be contoured.

        The largest groups come first, so that an organ's own margin holds against its group's.
        """
        if prv_mm is None:
            return {}
        margins = prv_mm if isinstance(prv_mm, Mapping) else {"pathway": prv_mm}
        checked = {organs: checked_margin(margin) for organs, margin in margins.items()}
        present = {*self.structures, *(ONLY_ON_MR if self.optional else ())}
        if present.issuperset(PATHWAY):
            present.add(COMBINED)
        for organs in checked:
            if present.isdisjoint(chosen_structures(organs)):
                raise InputError("prv_without_pathway" if organs == "pathway" else "prv_without_organ", name=organs)
        return dict(sorted(checked.items(), key=lambda entry: -len(chosen_structures(entry[0]))))


def checked_point(point: Sequence[float]) -> Point:
    try:
        point_mm = np.asarray(point, float).reshape(3)
    except (TypeError, ValueError):
        raise InputError("bad_chiasm_point") from None
    if not np.isfinite(point_mm).all():
        raise InputError("bad_chiasm_point")
    return as_point(point_mm)
