"""Holding out patients, so that nobody is on both sides of the split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ctassist.errors import InputError

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Placement:
    patient: str
    """A number, so that weights which list their patients can be shared."""
    split: str


def split_by_patient(patients: Sequence[str], contents: Sequence[str], seed: int) -> list[Placement]:
    """Places each scan, given its patient and a key of its voxels. Scans that share either are of one patient."""
    count = len(patients)
    links = sparse.lil_array((count, count), dtype=bool)
    for keys in (patients, contents):
        first_with: dict[str, int] = {}
        for index, key in enumerate(keys):
            links[index, first_with.setdefault(key, index)] = True
    groups: list[int] = connected_components(links, directed=False)[1].tolist() if count else []
    names: dict[int, str] = {}
    for group, patient in zip(groups, patients, strict=True):
        names[group] = min(patient, names.get(group, patient))
    if len(names) < 2:
        raise InputError("too_few_patients", count=len(names))
    held_out = _held_out(list(names.values()), seed)
    return [Placement(f"patient{group + 1}", "val" if names[group] in held_out else "train") for group in groups]


def _held_out(patients: list[str], seed: int) -> set[str]:
    """Draws by a hash of each patient, so that nobody changes sides when more are added. Neither side is empty."""
    draws = {}
    for patient in patients:
        digits = hashlib.sha256(f"{seed} {patient}".encode(errors="replace")).hexdigest()[:8]
        draws[patient] = int(digits, 16) / 16**8
    ranked = sorted(patients, key=draws.__getitem__)
    return {ranked[0], *(patient for patient in ranked[:-1] if draws[patient] < HELD_OUT_SHARE)}
