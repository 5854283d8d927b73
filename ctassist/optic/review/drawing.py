"""The masks as a scene or a results folder holds them now, after any edits, with their names and colours."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from ctassist.optic.structures import Colour, structure_named
from ctassist.scan import Mask


@dataclass(frozen=True)
class Drawn:
    name: str
    colour: Colour
    mask: Mask = field(repr=False)
    terminology: str = ""
    """Slicer's terminology entry. It counts only for segments that the user added."""


@dataclass(frozen=True)
class Drawing:
    segments: Mapping[str, Drawn]
    """By segment ID. A structure's ID is its TG-263 name, whatever the user calls it."""
    prvs: Mapping[str, Drawn] = field(default_factory=dict)
    """By their organs' IDs."""
    modelled: Mapping[str, Mask] = field(default_factory=dict)
    """The parts of the automatic masks that rest on the shape model."""


def is_same_mask(one: Mask, other: Mask) -> bool:
    """Their `shape_key` would not tell that one was moved."""
    return one.start == other.start and np.array_equal(one.voxels, other.voxels)


def drawn_anew(names: Mapping[str, str], vacant: Collection[str]) -> dict[str, str]:
    """An organ that was deleted or left empty, and then drawn in a new segment under its name, is that organ.

    Args:
        names: Those of the segments that the user added, by ID.
        vacant: The TG-263 names of such organs.

    Returns:
        The IDs of those segments, by their organs' names.
    """
    ids: dict[str, str] = {}
    for segment_id, name in names.items():
        structure = structure_named(name)
        if structure and structure.name in vacant:
            ids.setdefault(structure.name, segment_id)
    return ids
