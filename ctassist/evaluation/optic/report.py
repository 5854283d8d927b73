"""`ctassist evaluate optic`: each patient is scored by the fold that left it out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.datasets import samples
from ctassist.datasets.heads import Head, load_heads, load_shapes
from ctassist.datasets.slices import load_slices
from ctassist.errors import InputError
from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.optic import variations
from ctassist.evaluation.optic.atlas import atlas_labels
from ctassist.io.picture import caption, write_picture
from ctassist.metrics import dice, surface_distances_mm
from ctassist.optic.contour import OpticContours, contour_optic
from ctassist.optic.locate import orbit_map
from ctassist.optic.model import load_model
from ctassist.optic.picture import optic_tiles
from ctassist.optic.prv import grow
from ctassist.scan.grid import PATIENT_AXES, Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.training.optic.samples import orbit_mask

PRV_MM = 3.0
BELOW_ORBITS_MM = 15.0


@dataclass(frozen=True)
class Case:
    head: Head
    weights: Path
    found: OpticContours
    scores: np.ndarray
    """(structure, Dice | ASSD | HD95 | volume bias | height error)."""


def evaluate_optic(data: Path, folds: Sequence[Path], with_atlas: bool, output: Path | None) -> str:
    rng = np.random.default_rng(0)
    heads = [variations.recropped(head, rng) for head in load_heads(data) if head.fold is not None]
    cases = []
    for head in heads:
        if weights := next((fold for fold in folds if head.id not in load_model(fold).patients), None):
            found = contour_optic(head.scan, weights=weights)
            cases.append(Case(head, weights, found, _scores(sitk.GetArrayFromImage(found.to_sitk()), head)))
    if not cases:
        raise InputError("nobody_left_out")
    groups = {
        f"CTAssist, {len(cases)} patients": [case.scores for case in cases],
        "CTAssist, original labels": [case.scores for case in cases if case.head.original_labels],
    }
    if with_atlas:
        atlases = [_scores(atlas_labels(c.head, [h for h in heads if h.fold != c.head.fold]), c.head) for c in cases]
        groups["Multi-atlas registration"] = atlases
    if output:
        _write_gallery(output / "cases.png", cases)
    parts = [_summary(groups), _per_case(cases, groups.get("Multi-atlas registration")), _checks(cases)]
    return "\n\n".join([*parts, _second_observers(data, cases), _first_stage(cases), *_varied(data, cases)])


def _scores(labels: np.ndarray, head: Head) -> np.ndarray:
    box, grid, rows = Mask.of(labels + head.labels).box, head.scan.grid, []
    for label in (1, 2, 3):
        found, truth = labels[box] == label, head.labels[box] == label
        height = np.argwhere(found)[:, 0].mean() - np.argwhere(truth)[:, 0].mean() if found.any() else np.inf
        distances_mm = surface_distances_mm(found, truth, grid.spacing_mm)
        rows.append([dice(found, truth), *distances_mm, found.sum() / truth.sum() - 1, height * grid.steps_mm[0, 2]])
    return np.array(rows)


def _joined(values: np.ndarray, style: str) -> str:
    return " / ".join(format(value, style) for value in values)


def _cells(scores: np.ndarray, dice_style: str) -> list[str]:
    return [_joined(scores[:, i], style) for i, style in enumerate((dice_style, ".2f", ".1f", "+.0%"))]


COLUMNS = ["Dice, left / right / chiasm", "ASSD, mm", "HD95, mm", "Volume bias"]


def _summary(groups: dict[str, list[np.ndarray]]) -> str:
    return table(
        ["Mean", *COLUMNS, "Chiasm height error, mm"],
        [
            (name, *_cells(np.mean(scores, 0), ".3f"), mean(np.abs(scores)[:, 2, 4].tolist(), 1))
            for name, scores in groups.items()
            if scores
        ],
    )


def _per_case(cases: list[Case], atlases: list[np.ndarray] | None) -> str:
    return table(
        ["Patient", *COLUMNS, "Chiasm too high, mm", "Atlas Dice"],
        [
            (
                c.head.id,
                *_cells(c.scores, ".2f"),
                f"{c.scores[2, 4]:+.1f}",
                _joined(atlases[i][:, 0], ".2f") if atlases else "-",
            )
            for i, c in enumerate(cases)
        ],
    )


def _checks(cases: list[Case]) -> str:
    rows = []
    kinds = (
        ("Nerves", (0, 1), ""),
        ("Nerves, not counting a joined gap", (0, 1), "joined"),
        ("Chiasm", (2,), "chiasm"),
    )
    for name, indices, ignored in kinds:
        ranked = sorted(((c.scores[i, 0], c.found.structures[i]) for c in cases for i in indices), key=lambda r: r[0])
        flags = [bool(set(contour.doubts) - {ignored}) for _, contour in ranked]
        means = (mean([d for (d, _), flag in zip(ranked, flags, strict=True) if flag == on]) for on in (True, False))
        correlation = np.corrcoef([(d, contour.confidence) for d, contour in ranked], rowvar=False)[0, 1]
        rows.append((name, share(flags), share(flags[: len(flags) // 3]), *means, f"{correlation:.2f}"))
    header = ["Flagged", "Flagged, of the worst third", "Dice if flagged", "Dice if not", "Confidence against Dice, r"]
    return table(["Checks", *header], rows)


def _second_observers(data: Path, cases: list[Case]) -> str:
    covered = []
    for opinion, case in (
        (o, c) for o in load_shapes(data, "second_opinions") for c in cases if o.patient == c.head.id
    ):
        for label, contour in zip((1, 2), case.found.structures, strict=False):
            start = np.rint(case.head.scan.grid.to_index(opinion.grid.origin_mm)).astype(int)
            theirs = Mask.of(opinion.labels == label, tuple(start))
            ours = grow(contour.mask, case.head.scan.grid, PRV_MM) if contour.mask.count else contour.mask
            covered.append(theirs.shared_with(ours) / theirs.count)
    result = f"mean {np.mean(covered):.1%}, least {min(covered):.1%}" if covered else "none"
    return f"Second observers' nerves inside our {PRV_MM:g} mm PRV ({len(covered)} nerves): {result}."


def _first_stage(cases: list[Case]) -> str:
    counts = np.zeros(4)
    for case in cases:
        probability, grid = orbit_map(case.head.scan, load_model(case.weights))
        truth = orbit_mask(case.head, grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)))
        counts += np.bincount((2 * truth + (probability > 0.5)).ravel(), minlength=4)
    confusion = counts.reshape(2, 2)
    right = confusion.diagonal()
    iou, accuracy = right / (confusion.sum(0) + confusion.sum(1) - right), right / confusion.sum(1)
    return f"First stage, orbit and background: mIoU {iou.mean():.3f}, mPA {accuracy.mean():.3f}."


def _contour(scan: Scan, weights: Path) -> OpticContours | None:
    try:
        return contour_optic(scan, weights=weights)
    except InputError:
        return None


def _varied(data: Path, cases: list[Case]) -> list[str]:
    chest = samples.read_series(data / samples.CHEST_ARCHIVE)
    lower = [s for s in load_slices(data, "test") if s.region in ("abdomen", "pelvis")]
    # Single slices, each repeated to 25 mm, stand in for an abdomen and a pelvis.
    hu = np.repeat([stack.hu[0] for stack in sorted(lower, key=lambda s: s.region, reverse=True)], 5, axis=0)
    abdomen = Scan(hu, Grid(hu.shape, np.zeros(3), PATIENT_AXES * [[5], [0.75], [0.75]]))
    ways = variations.VARIATIONS | {"Stitched to a trunk": lambda head: variations.stitched(head, [chest, abdomen])}

    scores, ceilings, refused = defaultdict(list), defaultdict(list), defaultdict(list)
    for case in cases:
        for name, vary in ways.items():
            varied = vary(case.head)
            found = _contour(varied.scan, case.weights)
            labels = sitk.GetArrayFromImage(found.to_sitk()) if found else np.zeros((1, 1, 1), np.uint8)
            scores[name].append(_scores(varied.labels_on(labels, case.head.scan.grid), case.head))
            there = varied.labels_from(case.head.labels, case.head.scan.grid)
            ceilings[name].append(_scores(varied.labels_on(there, case.head.scan.grid), case.head)[:, 0])
        short = variations.cut_below_orbits(case.head, BELOW_ORBITS_MM)
        refused[f"Head that stops {BELOW_ORBITS_MM:g} mm below the nerves"].append(not _contour(short, case.weights))
    for weights in {case.weights for case in cases}:
        for name, scan in (("Chest, by each fold", chest), ("Abdomen and pelvis, by each fold", abdomen)):
            refused[name].append(not _contour(scan, weights))
    rows = [
        (
            name,
            *_cells(np.mean(found, 0), ".3f")[:2],
            int((np.array(found)[..., 3] == -1).sum()),
            _joined(np.mean(ceilings[name], 0), ".2f"),
        )
        for name, found in scores.items()
    ]
    return [
        table(["Variation", *COLUMNS[:2], "Empty structures", "Dice of the labels after the same resampling"], rows),
        table(["Scan without orbits", "Refused"], [(name, share(flags)) for name, flags in refused.items()]),
    ]


def _write_gallery(path: Path, cases: list[Case]) -> None:
    rows = []
    for case in sorted(cases, key=lambda case: case.scores[:, 0].mean()):
        tiles = optic_tiles(case.found, [Mask.of(case.head.labels == label) for label in (1, 2, 3)])
        text = f"{case.head.id}: Dice {_joined(case.scores[:, 0], '.2f')}. Red: the expert's contours (PDDCA)."
        rows += [caption([text], tiles.shape[1]), tiles]
    write_picture(path, np.vstack(rows))
