"""Pictures of the hard kinds of nodule and of the worst results. Kinds are chosen by rule, not by score."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import Crop
from ctassist.evaluation.nodule.large_lesions import OUTSIDE, LargeTrial
from ctassist.evaluation.nodule.trials import ClickTrial
from ctassist.io.picture import TILE, caption, write_picture
from ctassist.nodule.review.key_image import tile
from ctassist.scan.mask import Mask

COLUMNS = 4
LEGEND = "Yellow: CTAssist. Green: the LIDC-IDRI readers' consensus (CC BY 3.0)."


def _contact(crop: Crop, with_wall: bool) -> float:
    """The share of the nodule's surroundings that is thick tissue, or else thin dense structures."""
    distance_mm = crop.distance_mm(crop.mask)
    dense = (crop.hu > -400) & (distance_mm > 1.5)
    wall = ndimage.binary_opening(dense, np.ones((1, 9, 9)))
    shell = (distance_mm > 1.5) & (distance_mm < 4)
    if with_wall:
        return float(wall[shell].mean())
    return 0.0 if wall[distance_mm < 8].any() else float(dense[shell].mean())


def _gas_voxels(crop: Crop) -> float:
    core = ndimage.binary_erosion(ndimage.binary_fill_holes(crop.mask, axes=(1, 2)), np.ones((1, 5, 5)))
    walled = ndimage.binary_fill_holes(crop.hu > -400, axes=(1, 2))
    return float((core & walled & (crop.hu < -650)).sum())


KINDS: dict[str, Callable[[Crop], float]] = {
    "Pleural": lambda crop: _contact(crop, with_wall=True),
    "Vascular": lambda crop: _contact(crop, with_wall=False),
    "Cavitary": _gas_voxels,
    "Ground glass": lambda crop: -crop.texture,
}


def write_galleries(folder: Path, trials: list[ClickTrial], large: list[LargeTrial]) -> None:
    outside = [trial for trial in large if trial.lesion.group == OUTSIDE and trial.clicked]
    if outside:
        _write_outside(folder / "outside.png", outside)
    shown = [trial for trial in trials if trial.nodule]
    if len(shown) < 2 * COLUMNS:
        return
    columns = [
        [(kind, shown[index]) for index in np.argsort([-score(trial.crop) for trial in shown], kind="stable")[:2]]
        for kind, score in KINDS.items()
    ]
    _write(folder / "kinds.png", [case for row in zip(*columns, strict=True) for case in row])
    _write(folder / "worst.png", [("Worst", trial) for trial in sorted(shown, key=lambda t: t.dice)[: 2 * COLUMNS]])


def _write(path: Path, cases: list[tuple[str, ClickTrial]]) -> None:
    cells = []
    for kind, trial in cases:
        assert trial.nodule
        lines = [f"{kind}: Dice {trial.dice:.2f}{', marked doubtful' if trial.nodule.doubtful else ''}", trial.crop.id]
        cells.append(np.vstack([caption(lines, TILE), tile(trial.nodule, "axial", Mask.of(trial.crop.mask))]))
    _write_cells(path, cells, COLUMNS, LEGEND)


def _write_outside(path: Path, trials: list[LargeTrial]) -> None:
    cells = []
    for trial in trials:
        assert trial.clicked
        lines = [f"Dice {trial.from_click.dice:.2f}", trial.lesion.id]
        cells.append(np.vstack([caption(lines, TILE), tile(trial.clicked, "axial", trial.lesion.truth)]))
    _write_cells(path, cells, 3, "Yellow: CTAssist. Green: the data set's own mask.")


def _write_cells(path: Path, cells: list[np.ndarray], columns: int, legend: str) -> None:
    cells = cells + [np.zeros_like(cells[0])] * (-len(cells) % columns)
    rows = [np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)]
    write_picture(path, np.vstack([*rows, caption([legend], columns * TILE)]))
