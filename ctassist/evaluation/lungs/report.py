"""`ctassist evaluate lobes`: the figures, as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctassist.datasets.lobes import grid_of, load_lobe_maps
from ctassist.evaluation.markdown import table
from ctassist.io.images.files import read_image
from ctassist.io.read import read_scan
from ctassist.nodule.lungs import Coverage, Lobe, Lungs, find_lobes, find_lungs
from ctassist.nodule.lungs.lobes import CHANNELS
from ctassist.scan import Grid
from ctassist.training.lungs.shapes import as_found, cut_slices, without_dense_parts

POINTS_A_MAP, POINTS_A_CHEST = 200, 4000
LABELS_SUFFIX = "_lobes.nrrd"
COLUMNS = ["Points", "First is right", "Two offered", "Right one is offered", "None offered", "Wrong", "Wrong side"]


@dataclass(frozen=True)
class LobeTrial:
    """What was suggested at one point."""

    truth: Lobe
    offered: tuple[Lobe, ...]


def evaluate_lobes(data: Path, split: str, weights: Path | None, chests: Path | None) -> str:
    """Asks at random points of the true lungs. Each share is of all those points."""
    rng, maps = np.random.default_rng(0), load_lobe_maps(data, split)
    by_view: dict[str, list[LobeTrial]] = {}
    for labels in maps:
        for view, lungs, shown in _views(labels, rng):
            by_view.setdefault(view, []).extend(_answers(lungs, shown, lungs.grid, POINTS_A_MAP, weights, rng))
    parts = [f"On {len(maps)} label maps of {split}:", table(["Lungs", *COLUMNS], map(_row, by_view, by_view.values()))]
    rows = [_chest_row(path, weights, rng) for path in sorted((chests or data / "chests").glob(f"*{LABELS_SUFFIX}"))]
    if rows:
        parts += ["On CT:", table(["Chest", *COLUMNS, "Dice of the lungs"], rows)]
    return "\n\n".join(parts)


def _views(labels: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, Lungs, np.ndarray]]:
    mask, grid = as_found(labels), grid_of(labels)
    yield "Whole", Lungs(grid, mask, Coverage.WHOLE), labels
    yield "With airless parts", Lungs(grid, without_dense_parts(mask, rng), Coverage.WHOLE), labels
    box = (cut_slices(mask, rng), *grid.box[1:])
    yield "A quarter or more of their height", Lungs(grid.crop(box), mask[box], Coverage.PARTIAL), labels[box]


def _chest_row(path: Path, weights: Path | None, rng: np.random.Generator) -> list[str]:
    name = path.name.removesuffix(LABELS_SUFFIX)
    lungs = find_lungs(read_scan(path.with_name(f"{name}.nrrd")))
    labels, header = read_image(path)
    answers = _answers(lungs, labels, header.grid, POINTS_A_CHEST, weights, rng)
    voxels = np.argwhere(labels[::2, ::2, ::2]) * 2
    true_mm3, found_mm3 = 8 * len(voxels) * header.grid.voxel_mm3, lungs.mask.sum() * lungs.grid.voxel_mm3
    shared_mm3 = true_mm3 * lungs.holds(header.grid.to_ras(voxels)).mean()
    return [*_row(name, answers), f"{2 * shared_mm3 / (true_mm3 + found_mm3):.3f}"]


def _answers(
    lungs: Lungs, labels: np.ndarray, grid: Grid, count: int, weights: Path | None, rng: np.random.Generator
) -> list[LobeTrial]:
    lobes, chosen = find_lobes(lungs, weights), rng.choice(np.flatnonzero(labels), count)
    points_mm = grid.to_ras(np.transpose(np.unravel_index(chosen, labels.shape)))
    return [
        LobeTrial(CHANNELS[label - 1], lobes.at(point))
        for label, point in zip(labels.flat[chosen], points_mm, strict=True)
    ]


def _row(name: str, answers: Sequence[LobeTrial]) -> list[str]:
    flags = []
    for each in answers:
        truth, offered = each.truth, each.offered
        is_wrong = bool(offered) and truth not in offered
        is_across = is_wrong and offered[0].side != truth.side
        flags.append((offered[:1] == (truth,), len(offered) == 2, truth in offered, not offered, is_wrong, is_across))
    return [name, str(len(answers)), *(f"{share:.1%}" for share in np.mean(flags, 0))]
