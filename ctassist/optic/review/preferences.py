"""A site's own names, colours and PRV margins, in a JSON file that the panel saves and people can edit."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctassist.errors import InputError
from ctassist.files import exporting
from ctassist.optic.review.margin import Margin, Rounding, checked_margin, checked_rounding
from ctassist.optic.review.names import prv_name, require_names
from ctassist.optic.structures import EXPORTABLE, Colour, Structure, structure_named

FORMAT_VERSION = 2
FILE_KEYS = {"format_version", "prv_rounding", "combined", "structures"}
KEYS = {"name", "colour", "prv_mm", "prv_name"}


@dataclass(frozen=True)
class Preferences:
    """How a site wants its structures. Each mapping's keys are TG-263 names, and what it lacks keeps its default.

    Example:
        >>> site = Preferences(names={"OpticNrv_L": "Optic Nerve L"}, margins_mm={"OpticNrv_L": 2.5})
        >>> site.save("site.json")
    """

    names: Mapping[str, str] = field(default_factory=dict)
    colours: Mapping[str, Colour] = field(default_factory=dict)
    margins_mm: Mapping[str, Margin] = field(default_factory=dict)
    prv_names: Mapping[str, str] = field(default_factory=dict)
    """Each goes with the site's margin only, since it may state that margin."""
    rounding: Rounding = Rounding.OUTWARD
    combined: bool = False
    """Whether the whole pathway also comes as one structure."""

    def __post_init__(self) -> None:
        for key in (*self.names, *self.colours, *self.margins_mm, *self.prv_names):
            if key not in EXPORTABLE:
                raise InputError("unknown_organ", name=key, choices=", ".join(EXPORTABLE))
        object.__setattr__(self, "margins_mm", {key: checked_margin(mm) for key, mm in self.margins_mm.items()})
        object.__setattr__(self, "rounding", checked_rounding(self.rounding))
        organs = [(self.name_of(structure), structure) for structure in EXPORTABLE.values()]
        require_names(organs + [(name, EXPORTABLE[key]) for key, name in self.prv_names.items()])

    def name_of(self, structure: Structure) -> str:
        return self.names.get(structure.name, structure.name)

    def colour_of(self, structure: Structure) -> Colour:
        return self.colours.get(structure.name, structure.colour)

    def prv_name_of(self, structure: Structure, margin_mm: Margin) -> str:
        if structure.name in self.prv_names and margin_mm == self.margins_mm.get(structure.name):
            return self.prv_names[structure.name]
        return prv_name(structure.name, margin_mm)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that `load_preferences` reads. It replaces no other kind of file."""
        structures = {}
        for structure in EXPORTABLE.values():
            structures[structure.name] = {
                "name": self.name_of(structure),
                "colour": "#" + bytes(round(255 * part) for part in self.colour_of(structure)).hex(),
                "prv_mm": self.margins_mm.get(structure.name),
                "prv_name": self.prv_names.get(structure.name),
            }
        saved = {"format_version": FORMAT_VERSION, "prv_rounding": self.rounding, "combined": self.combined}
        text = json.dumps(saved | {"structures": structures}, indent=1, ensure_ascii=False)
        with exporting(Path(path), is_ours=lambda file: b'"prv_mm"' in file.read_bytes()) as partial:
            partial.write_text(text, encoding="utf-8")


PreferencesLike = Preferences | str | os.PathLike[str] | None


def load_preferences(source: PreferencesLike) -> Preferences:
    """Reads a site's preferences from a file. None gives the defaults, and `Preferences` are returned as they are."""
    if source is None or isinstance(source, Preferences):
        return source or Preferences()
    path = Path(source)
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    names, colours, margins_mm, prv_names = {}, {}, {}, {}
    key = "format_version"
    try:
        saved = json.loads(path.read_bytes())
        if saved[key] > FORMAT_VERSION:
            raise InputError("newer_format", path=str(path))
        for key in saved.keys() - FILE_KEYS if saved["format_version"] > 1 else ():
            raise KeyError(key)
        key = "prv_rounding"
        rounding = Rounding(saved.get(key) or Rounding.OUTWARD)
        key = "combined"
        combined = saved.get(key, False)
        if not isinstance(combined, bool):
            raise TypeError(key)
        key = "structures"
        for key, row in saved["structures"].items():
            structure = structure_named(key)
            if structure is None or not row.keys() <= KEYS:
                raise KeyError(key)
            if row.get("name") is not None:
                names[structure.name] = row["name"].strip()
            if row.get("colour") is not None:
                colours[structure.name] = _colour(row["colour"])
            if row.get("prv_mm") is not None:
                margins_mm[structure.name] = _margin(row["prv_mm"])
            if row.get("prv_name") is not None:
                prv_names[structure.name] = row["prv_name"].strip()
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError("bad_preferences", path=str(path), key=f"line {error.lineno}") from error
    except UnicodeDecodeError as error:
        raise InputError("bad_preferences", path=str(path), key="a letter that is not UTF-8") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError("bad_preferences", path=str(path), key=key) from error
    return Preferences(names, colours, margins_mm, prv_names, rounding, combined)


def _margin(value: Any) -> Margin:
    return checked_margin([float(mm) for mm in value] if isinstance(value, list) else float(value))


def _colour(text: Any) -> Colour:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        raise ValueError(text)
    red, green, blue = bytes.fromhex(text[1:])
    return red / 255, green / 255, blue / 255
