"""The rule for the names that structures have in exports."""

from collections.abc import Iterable

from ctassist.errors import InputError
from ctassist.optic.review.margin import Margin
from ctassist.optic.structures import COMBINED, Structure, sides_in, structure_named

MAX_LENGTH = 64
TG263_LENGTH = 16


def require_names(named: Iterable[tuple[str, Structure | None]]) -> None:
    """Refuses names that DICOM cannot hold, that occur twice, or that contradict their structure's organ or side.

    Each name comes with the structure that it stands for, or with None if the user drew it.
    """
    taken = set()
    for name, structure in named:
        plain = name.strip().casefold()
        is_valid = plain and len(name) <= MAX_LENGTH and name.isprintable() and "\\" not in name
        if not is_valid or plain in taken or (structure and contradicts(name, structure)):
            raise InputError("bad_name", name=name)
        taken.add(plain)


def contradicts(name: str, structure: Structure) -> bool:
    """Tells whether a name means another organ, or the other side."""
    sides = sides_in(name)
    wrong_side = bool(structure.side and sides and structure.side not in sides)
    return wrong_side or structure_named(name) not in (None, structure)


def prv_name(organ: str, margin_mm: Margin) -> str:
    """Returns TG-263's name for an organ's PRV, with the margin where that is one whole number and fits."""
    root, side = organ, ""
    if organ.endswith(("_L", "_R")):
        root, side = organ[:-2], organ[-2:]
    if not isinstance(margin_mm, tuple) and margin_mm == round(margin_mm):
        for digits in (f"{round(margin_mm):02}", f"{round(margin_mm)}"):
            name = f"{root}_PRV{digits}{side}"
            if len(name) <= TG263_LENGTH:
                return name
    return f"{root}_PRV{side}"


def partial_name(name: str) -> str:
    """Adds TG-263's mark of a partial structure. To keep within its length, or DICOM's, the root loses a letter."""
    root, prv, rest = name.strip().partition("_PRV")
    is_full = len(name.strip()) in (TG263_LENGTH, MAX_LENGTH)
    return f"{root[:-1] if is_full else root}~{prv}{rest}"


def whole_name(name: str) -> str:
    """Undoes `partial_name`."""
    return name.replace(f"{COMBINED.name[:-1]}~", COMBINED.name).replace("~", "")
