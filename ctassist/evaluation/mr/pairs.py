"""Registration's verdict on right, mirrored and other people's MRs, turned and cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.evaluation.mr.scans import generated_ct, generated_mr, head_grid, placed, random_pose, slab, thickened
from ctassist.io import read_scan
from ctassist.optic.mr.read import read_mr
from ctassist.optic.mr.registration import register_mr
from ctassist.optic.mr.windows import MIRROR, moved
from ctassist.scan import Scan
from ctassist.scan.grid import as_point
from ctassist.training.mr.anatomy import AtlasHead

TURN_DEGREES = 25
CUTS_MM = ((400, 400), (400, 90), (100, 400), (400, 60), (100, 90), (70, 400))
"""The heights of the CT and of the MR that are kept."""
CHIASM_MM = np.array([0.0, 22, 2])
"""In the atlas."""


@dataclass(frozen=True)
class RegistrationTrial:
    pair: str
    refusal: str | None
    error_mm: float | None
    """At the middle of the cuts. For the real pair, against the fit of the whole scans."""


def real_trials(data: Path, repeats: int, rng: np.random.Generator) -> Iterator[RegistrationTrial]:
    ct, mr = read_scan(data / "mr" / "visible_human_ct.nrrd"), read_mr(data / "mr" / "visible_human_t1.nrrd")
    other = read_mr(data / "mr" / "mne_t1.nrrd")
    mr = placed(mr, register_mr(ct, mr))
    middle_mm, other_middle_mm = (scan.grid.to_ras(np.divide(scan.grid.shape, 2)) for scan in (mr, other))
    for _, cuts_mm in zip(range(repeats), cycle(CUTS_MM)):
        centre_mm = middle_mm + rng.normal(0, 5, 3)
        part, own = slab(ct, 2, centre_mm, cuts_mm[0]), slab(mr, 2, centre_mm, cuts_mm[1])
        yield _trial("The real pair", part, own, centre_mm, rng)
        yield _trial("The real pair, mirrored", part, placed(own, MIRROR), centre_mm, rng)
    heads = [ct, *map(read_scan, sorted((data / "optic").glob("*_ct.nrrd")))]
    for head in heads[: repeats // 2]:
        centre_mm = middle_mm if head is ct else head.grid.to_ras(np.divide(head.grid.shape, 2))
        yield _trial("The real T1 with another person's CT", head, slab(other, 2, other_middle_mm, 200), centre_mm, rng)


def generated_trials(heads: Sequence[AtlasHead], rng: np.random.Generator) -> Iterator[RegistrationTrial]:
    grid = head_grid(2)
    for place, (head, sequence) in enumerate(zip(heads, cycle(("t1", "t2", "flair")))):
        ct, mr = generated_ct(head, grid, rng), thickened(generated_mr(head, grid, rng, sequence), 2, 2)
        yield _trial("Generated pairs", ct, mr, CHIASM_MM, rng)
        yield _trial("Generated pairs, mirrored", ct, placed(mr, MIRROR), CHIASM_MM, rng)
        yield _trial("Generated, of two heads", generated_ct(heads[place - 1], grid, rng), mr, CHIASM_MM, rng)


def _trial(pair: str, ct: Scan, mr: Scan, centre_mm: np.ndarray, rng: np.random.Generator) -> RegistrationTrial:
    ct_pose, mr_pose = random_pose(rng, TURN_DEGREES / 2.5), random_pose(rng, TURN_DEGREES)
    on_ct_mm = moved(centre_mm, ct_pose)
    try:
        matrix = register_mr(placed(ct, ct_pose), placed(mr, mr_pose), as_point(on_ct_mm))
    except InputError as refusal:
        return RegistrationTrial(pair, refusal.kind, None)
    return RegistrationTrial(pair, None, float(np.linalg.norm(moved(centre_mm, matrix @ mr_pose) - on_ct_mm)))
