"""Masses and ground glass: generated in held-out chests, and real ones from other hospitals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.chests import Chest
from ctassist.datasets.crops import Crop
from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.nodule.trials import click_at, dice_of, drag_across
from ctassist.io.label_maps import read_mask
from ctassist.io.read import read_scan
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.grid import PATIENT_AXES, Grid, Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.training.nodule.lesions import Block, LesionKind, add_lesion, choose_place, shape_models

DIAMETERS_MM = {LesionKind.MASS: (28, 90), LesionKind.GROUND_GLASS: (10, 40), LesionKind.PART_SOLID: (12, 40)}
COUNTS = {LesionKind.MASS: 24, LesionKind.GROUND_GLASS: 12, LesionKind.PART_SOLID: 12}
MARGIN_MM = 45.0
MAX_ATTEMPTS = 20
LARGE_VOLUME_ERROR = 0.3
OUTSIDE = "Other hospitals"


@dataclass(frozen=True, eq=False)
class LargeLesion:
    """`scan` is axial."""

    id: str
    group: str
    scan: Scan
    truth: Mask

    @property
    def deepest_voxel(self) -> np.ndarray:
        depth = ndimage.distance_transform_edt(np.pad(self.truth.voxels, 1), self.scan.grid.spacing_mm)
        return np.array(np.unravel_index(depth.argmax(), depth.shape)) - 1 + self.truth.start


@dataclass(frozen=True)
class LesionScore:
    """A refusal counts as an empty mask."""

    dice: float
    volume_error: float
    doubts: tuple[str, ...]

    @classmethod
    def of(cls, nodule: Nodule | None, truth: Mask) -> "LesionScore":
        if nodule is None:
            return cls(0.0, -1.0, ("refused",))
        return cls(dice_of(nodule, truth), nodule.mask.count / truth.count - 1, nodule.doubts)


@dataclass(frozen=True)
class LargeTrial:
    lesion: LargeLesion
    clicked: Nodule | None
    from_click: LesionScore
    from_diameter: LesionScore


def run_large_trial(lesion: LargeLesion, weights: Path | None, seed: int) -> LargeTrial:
    clicked = click_at(lesion.scan, lesion.deepest_voxel, weights)
    dragged = drag_across(lesion.scan, lesion.truth, weights, seed)
    return LargeTrial(lesion, clicked, LesionScore.of(clicked, lesion.truth), LesionScore.of(dragged, lesion.truth))


def summary_table(trials: list[LargeTrial]) -> str:
    rows = []
    for group in dict.fromkeys(trial.lesion.group for trial in trials):
        members = [trial for trial in trials if trial.lesion.group == group]
        clicks = [trial.from_click for trial in members]
        rows.append(
            (
                group,
                len(members),
                mean([score.dice for score in clicks]),
                sum(trial.clicked is None for trial in members),
                f"{np.median([score.volume_error for score in clicks]):+.0%}",
                mean([trial.from_diameter.dice for trial in members]),
                share([bool(score.doubts) for score in clicks if abs(score.volume_error) > LARGE_VOLUME_ERROR]),
            )
        )
    header = ["Lesions", "n", "Dice, click", "Refused", "Median volume error", "Dice, diameter"]
    return table([*header, f"Marked, if off by over {LARGE_VOLUME_ERROR:.0%}"], rows)


def outside_table(trials: list[LargeTrial]) -> str:
    rows = []
    for trial in trials:
        if trial.lesion.group == OUTSIDE:
            row = [trial.lesion.id, f"{trial.lesion.truth.count * trial.lesion.scan.grid.voxel_mm3 / 1000:.1f}"]
            for score in (trial.from_click, trial.from_diameter):
                row += [f"{score.dice:.2f}", f"{score.volume_error:+.0%}"]
            rows.append([*row, ", ".join(trial.from_click.doubts) or "none"])
    return table(["Lesion", "cm³", "Dice, click", "Volume", "Dice, diameter", "Volume", "Doubts, click"], rows)


def generated_lesions(chests: list[Chest], crops: list[Crop], seed: int) -> Iterator[LargeLesion]:
    """Their shapes come from `crops`, which should be as held out as the chests are."""
    rng, models = np.random.default_rng(seed), shape_models(crops)
    for kind, count in COUNTS.items():
        for index, diameter_mm in enumerate(np.geomspace(*DIAMETERS_MM[kind], count)):
            made = _generated(chests[index % len(chests)], kind, diameter_mm, models, rng)
            if made:
                yield LargeLesion(f"{kind} {index + 1}", f"Generated, {kind}", *made)


def outside_lesions(folder: Path) -> Iterable[LargeLesion]:
    for path in sorted(folder.glob("*_ct.nrrd")):
        name, scan = path.name.removesuffix("_ct.nrrd"), read_scan(path)
        upright = Reorientation.towards(scan.grid)
        axial = Scan(upright.array(scan.hu), upright.grid(scan.grid))
        yield LargeLesion(name, OUTSIDE, axial, read_mask(folder / f"{name}_mask.nrrd", axial.grid))


def _generated(
    chest: Chest, kind: LesionKind, diameter_mm: float, models: list[np.ndarray], rng: np.random.Generator
) -> tuple[Scan, Mask] | None:
    """None if the lungs have no room for it. The chest is cut off, not mirrored, where it ends."""
    reach = np.ceil((diameter_mm / 2 + MARGIN_MM) / chest.spacing_mm).astype(int)
    for _ in range(MAX_ATTEMPTS):
        place = np.rint(choose_place(chest, diameter_mm, rng)).astype(int)
        block = Block.around(chest, place, np.ones(3), tuple(2 * reach + 1))
        hu, mask = add_lesion(block, kind, diameter_mm, models, rng)
        box = tuple(map(slice, np.maximum(reach - place, 0), reach - place + chest.hu.shape))
        hu, truth = hu[box].round().astype(np.int16), Mask.of(mask[box])
        if truth.count * chest.spacing_mm.prod() > 0.3 * np.pi / 6 * diameter_mm**3 and not block.nodules[mask].any():
            return Scan(hu, Grid(hu.shape, np.zeros(3), PATIENT_AXES * chest.spacing_mm[:, None])), truth
    return None
