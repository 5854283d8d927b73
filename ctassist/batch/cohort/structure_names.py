"""Recognises a structure from its name, or from the name of its mask's file."""

import re
from collections.abc import Mapping

from ctassist.batch.cohort.table import words
from ctassist.optic.structures import CHIASM, LEFT, RIGHT, structure_named

NODULE, NONE = "nodule", "none"
SHORT_NAMES = {"left": LEFT.name, "right": RIGHT.name, "chiasm": CHIASM.name, NODULE: NODULE, NONE: NONE}
"""What --name takes, beside the structures' own names."""
NODULE_NAME = re.compile(r"(?:lung|pulmonary)?(?:nodules?|nod|lesion|rundherd)\d*(?:annotation.*)?")
TUMOUR_WORD = re.compile(r"nodules?|lesions?|tumou?rs?|gtv[a-z]?|mass|metastas[ie]s|ggo|ggn")
OTHER_WORD = re.compile(
    r"[cip]tv|prv|margin|ring|core|component|body|skin|external|heart|aorta|trachea|airways?|bronch\w+|vessels?"
    r"|arter\w+|veins?|ribs?|bones?|cord|o?esophagus|liver|wall|pleura|effusion|background"
)
"""What lies round a nodule, or is only a part of it."""
LUNG_WORD = re.compile(r"lungs?|lunge|lobes?|[lr][uml]l|parenchyma")
MASK_WORD = re.compile(r"(?:seg|segs|segmentations?|labels?|labelmap|masks?|rois?|gt|truth|[gcp]tv)\d*")


def is_nodule_name(name: str) -> bool:
    """Tells whether a structure's whole name means a nodule. A margin round one does not."""
    return "+" not in name and "~" not in name and bool(NODULE_NAME.fullmatch("".join(words(name))))


def structure_of(name: str) -> str | None:
    """Returns 'nodule', or the TG-263 name of the organ that a name means. A PRV or partial organ means none."""
    structure = structure_named(name)
    if structure:
        return structure.name
    return NODULE if is_nodule_name(name) else None


def target_of(text: str) -> str | None:
    """Reads the STRUCTURE of `--name NAME=STRUCTURE`."""
    return SHORT_NAMES.get(text.strip().lower()) or structure_of(text)


def renamed(name: str, given: Mapping[str, str]) -> str:
    """Applies the user's own names. Once a label value is among them, the other values mean nothing."""
    targets = {_plain(own): target for own, target in given.items()}
    is_other_value = name.isdecimal() and any(own.isdecimal() for own in targets)
    return targets.get(_plain(name), NONE if is_other_value else name)


def _plain(name: str) -> str:
    """Keeps the marks of a margin and of a partial organ."""
    return "".join([*words(name), *re.findall(r"[+~]", name)])


def means_a_lesion(name: str) -> bool | None:
    """Judges the free name of a segment: True for 'RUL tumour', False for 'Lung' or 'PTV', None for 'Segment_1'."""
    parts = words(name)
    if is_nodule_name(name):
        return True
    if name == NONE or re.search(r"[+~]", name) or structure_named(name) or any(map(OTHER_WORD.fullmatch, parts)):
        return False
    if any(map(TUMOUR_WORD.fullmatch, parts)):
        return True
    return False if any(map(LUNG_WORD.fullmatch, parts)) else None


def may_name_a_mask(stem: str) -> bool:
    """Tells whether a file's name has a word for a mask, or ends in the name of a structure."""
    parts = words(stem)
    endings = (" ".join(parts[start:]) for start in range(len(parts)))
    return any(map(MASK_WORD.fullmatch, parts)) or any(structure_named(end) or is_nodule_name(end) for end in endings)
