"""Every structure that CTAssist contours, with its names, code, colour and label.

A new organ is an `Organ`, a `Structure` for each side, a place in the tuple of the stage that draws it, and a `Group`.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from pydicom.sr.coding import Code

from ctassist.errors import InputError
from ctassist.scan.codes import ANATOMICAL_STRUCTURE, LATERALITY, Terminology
from ctassist.wording import mark as _

SOFT_WINDOW_HU, BONE_WINDOW_HU = (-160.0, 240.0), (-500.0, 2500.0)
CONTEXT = "CTAssist optic pathway"
"""Slicer's own lists lack the optic nerve and the lens; Resources/Terminology has this list."""
DOSE_STRUCTURE = Code("130042", "DCM", "RT Dose Calculation Structure")
PRV = Code("130057", "DCM", "Planning Organ At Risk Volume")

Organs = str | Iterable[str]
"""What a user asks for; see `chosen_structures`."""
Colour = tuple[float, float, float]
GREY = (0.5, 0.5, 0.5)
"""For a segment whose file gives no colour."""


@dataclass(frozen=True)
class Organ:
    """What a left and a right structure share."""

    key: str
    """Names it in the ranges of usual volumes, as in `nerve_mm3`."""
    code: Code
    aliases: str
    """A pattern for its names as clinics spell them, in lower case and without side, spaces or punctuation."""
    window_hu: tuple[float, float] = SOFT_WINDOW_HU
    """The one in which it can be seen."""


@dataclass(frozen=True)
class Structure:
    name: str
    """As in TG-263. It is also the key in weights, scenes and results folders."""
    label: int
    """Its value in label maps."""
    organ: Organ
    colour: Colour
    side: str | None = None
    partner: str | None = None
    """The name of its mirror image."""
    touches: tuple[str, ...] = ()
    """The names of the structures that it must reach without a gap."""

    @property
    def terminology(self) -> Terminology:
        return Terminology(ANATOMICAL_STRUCTURE, self.organ.code, LATERALITY[self.side], context=CONTEXT)

    @property
    def prv_terminology(self) -> Terminology:
        """The organ is only its region: software that reads codes must not find the organ twice."""
        return Terminology(DOSE_STRUCTURE, PRV, None, self.organ.code, LATERALITY[self.side], CONTEXT)


@dataclass(frozen=True)
class Group:
    """Structures that a user chooses together."""

    title: str
    structures: tuple[Structure, ...]

    @property
    def needs_mr(self) -> bool:
        return any(structure in ONLY_ON_MR for structure in self.structures)


NERVE = Organ(
    "nerve",
    Code("18234004", "SCT", "Optic nerve"),
    "opt(?:ic|ical)?(?:nerves?|nrv|nerv|n)|(?:n|nerve|nrv|nervus)opt(?:ic|icus)?|on|cnii"
    "|sehnerv|nerfoptique|nerv(?:o|io)o[pt]tico",
)
OPTIC_CHIASM = Organ(
    "chiasm",
    Code("244453006", "SCT", "Optic chiasm"),
    "(?:opt(?:ic|ical)?)?chiasm[ae]?(?:opticum|optique)?|quiasma",
)
EYE = Organ("eye", Code("79652003", "SCT", "Eyeball"), "eye(?:ball|globe)?|globe|bulbus(?:oculi)?|auge|oeil|occhio|ojo")
LENS = Organ("lens", Code("78076003", "SCT", "Lens"), "(?:eye)?lens|linse|cristall?ino?")
STEM = Organ(
    "brainstem",
    Code("15926001", "SCT", "Brainstem"),
    "b(?:rain)?stem|hirnstamm|truncus(?:cerebri|encephali)|tronccerebral|tronco(?:encefalico|encefalo|cerebrale?)",
)
COCHLEA = Organ("cochlea", Code("80169004", "SCT", "Cochlea"), "[ck]och?lea|cochlee", BONE_WINDOW_HU)
HIPPOCAMPUS = Organ("hippocampus", Code("5366008", "SCT", "Hippocampus"), "h?ipp?o(?:[ck]amp(?:us|e|o))?")

LEFT = Structure("OpticNrv_L", 1, NERVE, (0.13, 0.78, 0.93), "left", "OpticNrv_R", ("OpticChiasm", "Eye_L"))
RIGHT = Structure("OpticNrv_R", 2, NERVE, (0.45, 0.85, 0.33), "right", "OpticNrv_L", ("OpticChiasm", "Eye_R"))
CHIASM = Structure("OpticChiasm", 3, OPTIC_CHIASM, (1.0, 0.76, 0.03))
LEFT_EYE = Structure("Eye_L", 4, EYE, (0.42, 0.52, 1.0), "left", "Eye_R")
RIGHT_EYE = Structure("Eye_R", 5, EYE, (0.1, 0.68, 0.56), "right", "Eye_L")
LEFT_LENS = Structure("Lens_L", 7, LENS, (0.93, 0.45, 0.93), "left", "Lens_R", ("Eye_L",))
RIGHT_LENS = Structure("Lens_R", 8, LENS, (1.0, 0.55, 0.35), "right", "Lens_L", ("Eye_R",))
BRAINSTEM = Structure("Brainstem", 6, STEM, (0.85, 0.36, 0.42))
LEFT_COCHLEA = Structure("Cochlea_L", 9, COCHLEA, (0.68, 0.48, 1.0), "left", "Cochlea_R")
RIGHT_COCHLEA = Structure("Cochlea_R", 10, COCHLEA, (0.8, 0.9, 0.2), "right", "Cochlea_L")
LEFT_HIPPOCAMPUS = Structure("Hippocampus_L", 13, HIPPOCAMPUS, (0.2, 0.6, 0.85), "left", "Hippocampus_R")
RIGHT_HIPPOCAMPUS = Structure("Hippocampus_R", 14, HIPPOCAMPUS, (0.85, 0.62, 0.4), "right", "Hippocampus_L")

PATHWAY = (LEFT, RIGHT, CHIASM)
HIPPOCAMPI = (LEFT_HIPPOCAMPUS, RIGHT_HIPPOCAMPUS)

# What each stage in stages.py draws.
ORBITAL = (*PATHWAY, LEFT_EYE, RIGHT_EYE, LEFT_LENS, RIGHT_LENS)
SKULL_BASE = (BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA)
ONLY_ON_MR = HIPPOCAMPI
ON_MR = (CHIASM, BRAINSTEM, *ONLY_ON_MR)
"""What is taken from an MR, if there is one."""

ALL_STRUCTURES = (*ORBITAL, *SKULL_BASE, *ONLY_ON_MR)
"""In the order of tables. Where two overlap, as a lens and its eye do, a label map shows the later one."""
BY_NAME = {structure.name: structure for structure in ALL_STRUCTURES}

# The visual pathway of the standard vocabularies goes on to the cortex, so these parts have a local code.
NERVES_AND_CHIASM = Organ(
    "pathway",
    Code("OpticPathway", "99CTASSIST", "Optic nerves and chiasm"),
    "(?:optic|visual)(?:pathways?|apparatus)|sehbahn",
)
COMBINED = Structure("OpticPathway", 15, NERVES_AND_CHIASM, (1.0, 0.93, 0.55))
"""The union of `PATHWAY`. It is never drawn or stored, but made from its parts as they are."""
EXPORTABLE = {**BY_NAME, COMBINED.name: COMBINED}
"""All that can have a name, a colour and a PRV."""
FIRST_FREE_LABEL = 1 + max(structure.label for structure in EXPORTABLE.values())

GROUPS = {
    "pathway": Group(_("Pathway"), PATHWAY),
    "eyes": Group(_("Eyes"), (LEFT_EYE, RIGHT_EYE)),
    "lenses": Group(_("Lenses"), (LEFT_LENS, RIGHT_LENS)),
    "brainstem": Group(_("Brainstem"), (BRAINSTEM,)),
    "cochleae": Group(_("Cochleae"), (LEFT_COCHLEA, RIGHT_COCHLEA)),
    "hippocampi": Group(_("Hippocampi"), HIPPOCAMPI),
}
"""By the word that scripts and `--organs` use. The panel has a tick box and a row of PRV margins for each."""
_SIDE_WORDS = {
    "left": "l|lt|left|li|links|g|gauche|sx|sin|izq|izquierdo",
    "right": "r|rt|right|re|rechts|d|droit|dx|dex|der|derecho",
}


def _letters_and_digits(name: str) -> str:
    """Lower case, without accents, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold().replace("œ", "oe"))


def structure_named(name: str) -> Structure | None:
    """Returns the structure that a name such as "Optic Nerve L" means. A PRV, margin or partial organ means none."""
    if "~" in name or "+" in name:
        return None
    for structure in EXPORTABLE.values():
        pattern = f"(?:{structure.organ.aliases})"
        if structure.side:
            side = f"(?:{_SIDE_WORDS[structure.side]})"
            pattern = f"{side}{pattern}|{pattern}{side}"
        if re.fullmatch(pattern, _letters_and_digits(name)):
            return structure
    return None


def sides_in(name: str) -> set[str]:
    """Returns the sides that a name's separate words state, as "Nerve R" does."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    return {side for side, pattern in _SIDE_WORDS.items() if set(words) & set(pattern.split("|"))}


def chosen_structures(
    organs: Organs = "pathway", everything: Iterable[Structure] = ALL_STRUCTURES
) -> tuple[Structure, ...]:
    """Returns the structures that a user asks for, in the table's order.

    `organs` holds keys of `GROUPS` or names of structures, as a list or with commas between them. "all" stands for
    `everything`, and "combined" for `COMBINED`.
    """
    words = organs.split(",") if isinstance(organs, str) else list(organs)
    groups = {word: group.structures for word, group in GROUPS.items()}
    groups |= {"all": tuple(everything), "combined": (COMBINED,)}
    chosen: set[Structure] = set()
    for word in words or [""]:
        structure = structure_named(word)
        group = (structure,) if structure else groups.get(_letters_and_digits(word))
        if group is None:
            raise InputError("unknown_organ", name=word, choices=", ".join([*groups, *EXPORTABLE]))
        chosen.update(group)
    return tuple(structure for structure in EXPORTABLE.values() if structure in chosen)


def structures_by_id(names: Iterable[str]) -> dict[str, Structure]:
    """Returns these structures by their segments' IDs: their names or, in a plain label map, their labels.

    Give only the structures that were contoured: the ID of any other may belong to a segment that the user added.
    """
    return {key: BY_NAME[name] for name in names for key in (name, str(BY_NAME[name].label))}
