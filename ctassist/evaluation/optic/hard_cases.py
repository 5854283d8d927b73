"""How the contours hold with a simulated disease, at a child's size, on a faulty scan, and after a click."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ctassist.datasets.heads import Head
from ctassist.errors import InputError
from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.optic import diseases
from ctassist.evaluation.optic.cases import ContouredHead, score
from ctassist.optic import OpticContours, contour_optic
from ctassist.optic.structures import CHIASM, LEFT, LEFT_EYE, PATHWAY, Structure
from ctassist.scan import Grid, Mask
from ctassist.scan.grid import Point, as_point

LIFTS_MM = ((5, 10), (10, 15))
NEAR_MM, CLICK_ERROR_MM = 4.0, 1.0
# A head needs this much scan above its chiasm to hold the largest mass.
HEADROOM_MM = 25.0
SIZES = (0.75, 0.85, 1.1)
MASS_HEADER = [
    "Mass",
    "Named",
    "Chiasm contoured",
    "Its error, mm: median, worst",
    "Within 4 mm or withheld",
    "Mostly inside the mass",
    "After a click: Dice",
]


@dataclass(frozen=True)
class _Lifted:
    is_named: bool
    error_mm: float | None
    """None if the chiasm is withheld."""
    is_inside: bool
    clicked_dice: float | None


def hard_case_tables(cases: list[ContouredHead]) -> list[str]:
    rng = np.random.default_rng(0)
    whole = [case for case in cases if all(case.head.mask(structure).count for structure in PATHWAY)]
    return [_masses(whole, rng), _changed_heads(whole, rng), _orbits(whole, rng)] if whole else []


def _contour(head: Head, case: ContouredHead, chiasm_at: Point | None = None) -> OpticContours | None:
    try:
        return contour_optic(head.scan, organs="pathway,eyes", weights=case.weights, chiasm_at=chiasm_at)
    except InputError:
        return None


def _centre_mm(mask: Mask, grid: Grid) -> np.ndarray:
    return grid.to_ras(mask.indices.mean(0))


def _dice(found: OpticContours | None, head: Head, structure: Structure) -> float:
    """A refusal scores 0, as a withheld structure does."""
    return score(found[structure.name].mask, head.mask(structure), head.scan.grid).dice if found else 0.0


def _click(head: Head, rng: np.random.Generator) -> Point:
    return as_point(_centre_mm(head.mask(CHIASM), head.scan.grid) + rng.normal(0, CLICK_ERROR_MM, 3))


def _masses(cases: list[ContouredHead], rng: np.random.Generator) -> str:
    tall = [case for case in cases if _above_chiasm_mm(case.head) > HEADROOM_MM]
    groups = {
        kind.capitalize(): [_lifted(case, kind, lifts_mm, rng) for case in tall for lifts_mm in LIFTS_MM]
        for kind in diseases.MASS_HU
    }
    groups["All"] = [each for group in groups.values() for each in group]
    rows = []
    for name, group in groups.items():
        errors_mm = [each.error_mm for each in group if each.error_mm is not None]
        rows.append(
            [
                name,
                share([each.is_named for each in group]),
                share([each.error_mm is not None for each in group]),
                f"{np.median(errors_mm):.1f}, {max(errors_mm):.1f}" if errors_mm else "-",
                share([each.error_mm is None or each.error_mm <= NEAR_MM for each in group]),
                share([each.is_inside for each in group]),
                mean([each.clicked_dice for each in group if each.clicked_dice is not None], 2),
            ]
        )
    return table(MASS_HEADER, rows) if tall else "No scan goes on far enough above the chiasm to hold a mass."


def _above_chiasm_mm(head: Head) -> float:
    grid = head.scan.grid
    return float((grid.shape[0] - 1 - head.mask(CHIASM).indices[:, 0].mean()) * grid.spacing_mm[0])


def _lifted(case: ContouredHead, kind: str, lifts_mm: tuple[float, float], rng: np.random.Generator) -> _Lifted:
    diseased = diseases.with_adenoma(case.head, rng.uniform(*lifts_mm), kind, rng)
    head, grid = diseased.head, case.head.scan.grid
    clicked = _dice(_contour(head, case, _click(head, rng)), head, CHIASM) if lifts_mm == LIFTS_MM[-1] else None
    found = _contour(head, case)
    if found is None:
        return _Lifted(False, None, False, clicked)
    mask, is_named = found[CHIASM.name].mask, "sellar_mass" in found[CHIASM.name].doubts
    if not mask.count:
        return _Lifted(is_named, None, False, clicked)
    error_mm = float(np.linalg.norm(_centre_mm(mask, grid) - _centre_mm(head.mask(CHIASM), grid)))
    return _Lifted(is_named, error_mm, mask.shared_with(diseased.mass) > mask.count / 2, clicked)


def _changed_heads(cases: list[ContouredHead], rng: np.random.Generator) -> str:
    changes: dict[str, Callable[[Head], Head]] = {
        f"At {size:g} of its size": lambda head, size=size: diseases.resized(head, size)  # type: ignore[misc]
        for size in SIZES
    }
    changes["HU 120 too high"] = lambda head: diseases.with_offset(head, 120)
    changes["Streaks from metal"] = lambda head: diseases.with_streaks(head, 80, rng)
    rows = [_pathway_row("Unchanged", [(case.head, case.found) for case in cases])]
    for name, change in changes.items():
        heads = [change(case.head) for case in cases]
        rows.append(_pathway_row(name, [(head, _contour(head, case)) for head, case in zip(heads, cases, strict=True)]))
    clicked = [(case.head, _contour(case.head, case, _click(case.head, rng))) for case in cases]
    rows.append(_pathway_row("With a click on the chiasm", clicked))
    return table(["Head", "Dice, left / right / chiasm", "Refused", "Chiasm withheld", "A mass named"], rows)


def _pathway_row(name: str, results: Sequence[tuple[Head, OpticContours | None]]) -> list[str]:
    dice = " / ".join(mean([_dice(found, head, structure) for head, found in results], 3) for structure in PATHWAY)
    chiasms = [found[CHIASM.name] for _, found in results if found]
    counts = [len(results) - len(chiasms), sum(not each.mask.count for each in chiasms)]
    counts.append(sum("sellar_mass" in each.doubts for each in chiasms))
    return [name, dice, *(f"{count} of {len(results)}" for count in counts)]


def _orbits(cases: list[ContouredHead], rng: np.random.Generator) -> str:
    thick = [diseases.with_thick_nerve(case.head, 2.4, rng.uniform(40, 90)) for case in cases]
    eyeless = [
        diseases.without_eye(case.head, case.found[LEFT_EYE.name].mask, (-80, 65, 300)[index % 3], rng)
        for index, case in enumerate(cases)
    ]
    rows = []
    for name, heads, doubt in (("A sheath 2.4 mm thick", thick, "thickened"), ("A removed eye", eyeless, "no_eye")):
        results = [(head, _contour(head, case)) for head, case in zip(heads, cases, strict=True)]
        volumes = [found[LEFT.name].mask.count / head.mask(LEFT).count for head, found in results if found]
        dice = mean([_dice(found, head, LEFT) for head, found in results], 2)
        named, healthy = (_doubted(founds, doubt) for founds in ([f for _, f in results], [c.found for c in cases]))
        rows.append([name, dice, mean(volumes, 2), named, healthy])
    return table(["Left orbit", "Nerve's Dice", "Its volume over the true one", "Named", "Named when healthy"], rows)


def _doubted(results: Iterable[OpticContours | None], doubt: str) -> str:
    return share([found is not None and doubt in found[LEFT.name].doubts for found in results])
