"""`ctassist evaluate nodule-ranges`: how often the ranges hold the truth, and what the doubts and hints are worth."""

import contextlib
import importlib.util
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctassist.datasets.crops import Crop, crops_folder, load_crops
from ctassist.datasets.index import index_rows
from ctassist.datasets.site.lidc import calcified_annotations
from ctassist.errors import InputError
from ctassist.evaluation.markdown import share, table
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.calibration import readers_and_others
from ctassist.evaluation.nodule.large_lesions import outside_lesions
from ctassist.evaluation.nodule.rescans import low_dose, second_scan
from ctassist.evaluation.nodule.trials import click_at, dice_of, drag_across
from ctassist.nodule.guidelines import Category, Exam, Round, Setting, Size, Timeline, advise
from ctassist.nodule.measurement.measure import Measurements, measure
from ctassist.nodule.segmentation.doubts import Doubt
from ctassist.nodule.segmentation.history import History
from ctassist.nodule.segmentation.ranges import ball_mm
from ctassist.nodule.segmentation.segment import Nodule, segment_nodule
from ctassist.scan.grid import as_point
from ctassist.scan.mask import Mask
from ctassist.training.nodule.corrections import worst_error

BANDS = ("Under 6 mm", "6 to 10 mm", "10 to 20 mm", "20 mm and over")
STEPS_MM = (6, 10, 20)
POOR_DICE = 0.6
STABLE_MM, STABLE_DAYS = 7.8, 182
LIKE_SIZE_MM = (6, 10)


@dataclass(frozen=True)
class ScoredNodule:
    id: str
    nodule: Nodule
    truth: Measurements
    dice: float

    @classmethod
    def of(cls, name: str, nodule: Nodule, truth: Mask) -> "ScoredNodule":
        return cls(name, nodule, measure(nodule.scan, truth), dice_of(nodule, truth))

    @property
    def band(self) -> int:
        return int(np.digitize(ball_mm(self.truth.volume_mm3), STEPS_MM))

    @property
    def holds_volume(self) -> bool:
        return _holds(self.nodule.volume_range_mm3, self.truth.volume_mm3)

    @property
    def holds_diameter(self) -> bool:
        return _holds(self.nodule.diameter_range_mm, self.truth.mean_diameter_mm)


def evaluate_ranges(data: Path, split: str, weights: Path | None, seed: int) -> str:
    """A refused click has no range, and is left out."""
    crops = load_crops(data, split)
    clicked = {
        "A click": _clicked(crops, weights, seed),
        "At a low dose": _clicked([low_dose(crop, seed) for crop in crops], weights, seed),
        "At a low dose, with streaks": _clicked([low_dose(crop, seed, True) for crop in crops], weights, seed),
    }
    if split == "test":
        lesions = [
            (each, click_at(each.scan, each.deepest_voxel, weights)) for each in outside_lesions(data / "outside")
        ]
        clicked["Other hospitals"] = [ScoredNodule.of(each.id, found, each.truth) for each, found in lesions if found]
    first = {each.id: each.nodule for each in clicked["A click"]}
    dragged = [(crop, drag_across(crop.scan, Mask.of(crop.mask), weights, seed)) for crop in crops]
    others = {
        "A diameter": _scored(dragged),
        "After a correction": _scored([(c, _corrected(c, first[c.id], weights)) for c in crops if c.id in first]),
        "A radiologist's outline": [scored for crop in crops for scored in _drawn(crop)],
    }
    heading = f"{next(iter(first.values())).weights} on {split}: {len(crops)} nodules, seed {seed}." if first else ""
    parts = [_ranges(clicked | others), _doubts(clicked), _hints(clicked, crops_folder(data), split)]
    return "\n\n".join(
        [heading, *parts, _stable(first, _clicked([second_scan(c, seed) for c in crops], weights, seed))]
    )


def _holds(limits: tuple[float, float] | None, truth: float) -> bool:
    return limits is not None and limits[0] <= truth <= limits[1]


def _clicked(crops: Sequence[Crop], weights: Path | None, seed: int) -> list[ScoredNodule]:
    return _scored([(crop, click_at(crop.scan, clicks.inside(crop, seed), weights)) for crop in crops])


def _scored(found: Sequence[tuple[Crop, Nodule | None]]) -> list[ScoredNodule]:
    return [ScoredNodule.of(crop.id, nodule, Mask.of(crop.mask)) for crop, nodule in found if nodule]


def _corrected(crop: Crop, first: Nodule, weights: Path | None) -> Nodule:
    """Clicks the deepest voxel of the largest error."""
    error = worst_error(first.mask.to_array(crop.hu.shape), crop.mask, crop.spacing_mm)
    if error:
        point = [as_point(first.scan.grid.to_ras(error[0]))]
        include, exclude = (point, []) if error[1] else ([], point)
        with contextlib.suppress(InputError):
            return segment_nodule(first.scan, first.click_mm, include=include, exclude=exclude, weights=weights)
    return first


def _drawn(crop: Crop) -> list[ScoredNodule]:
    """Scores each reader's outline, as a mask that was drawn by hand, against the other readers'."""
    by_hand = History((0.0, 0.0, 0.0))
    return [
        ScoredNodule.of(crop.id, Nodule.of(crop.scan, own, by_hand), rest) for own, rest in readers_and_others(crop)
    ]


def _ranges(groups: dict[str, list[ScoredNodule]]) -> str:
    volumes, diameters = [], []
    for name, group in groups.items():
        bands = [group, *([each for each in group if each.band == band] for band in range(len(BANDS)))]
        found = [each.nodule for each in group]
        shares = [np.divide(each.volume_range_mm3, each.volume_mm3) - 1 for each in found if each.volume_range_mm3]
        mm = [np.subtract(each.diameter_range_mm, each.mean_diameter_mm) for each in found if each.diameter_range_mm]
        usual_share = "{:+.0%} to {:+.0%}".format(*np.median(shares, 0)) if shares else "-"
        usual_mm = "{:+.1f} to {:+.1f} mm".format(*np.median(mm, 0)) if mm else "-"
        volumes.append([name, *(share([each.holds_volume for each in band]) for band in bands), usual_share])
        diameters.append([name, *(share([each.holds_diameter for each in band]) for band in bands), usual_mm])
    columns = ["All", *BANDS, "Median range"]
    return (
        f"{table(['True volume inside', *columns], volumes)}\n\n{table(['True diameter inside', *columns], diameters)}"
    )


def _doubts(groups: dict[str, list[ScoredNodule]]) -> str:
    rows = []
    for name, group in groups.items():
        counts = Counter(doubt for each in group for doubt in each.nodule.doubts)
        marked = [each.nodule.doubtful for each in group]
        poor = [each.nodule.doubtful for each in group if each.dice < POOR_DICE]
        rows.append([name, share(marked), share(poor), ", ".join(f"{d} {counts[d]}" for d in Doubt if counts[d])])
    return table(["Doubts", "Marked", f"Marked, of masks under Dice {POOR_DICE}", "Which"], rows)


def _hints(groups: dict[str, list[ScoredNodule]], folder: Path, split: str) -> str:
    rated = _calcified_shares(folder, split)
    rows = []
    for name, group in groups.items():
        calcified = [each.nodule.contents.calcium for each in group if rated.get(each.id, 0) >= 0.5]
        plain = [each.nodule.contents.calcium for each in group if rated.get(each.id) == 0]
        rows.append([name, share(calcified), share(plain), share([each.nodule.contents.fat for each in group])])
    return table(["Hints", "Calcium, if half of the readers saw it", "Calcium, if none did", "Fat"], rows)


def _calcified_shares(folder: Path, split: str) -> dict[str, float]:
    """Gives the share of each LIDC-IDRI nodule's readers who saw calcium. Their ratings come with pylidc."""
    calcified = calcified_annotations() if importlib.util.find_spec("pylidc") else None
    shares = {}
    for row in index_rows(folder, split):
        numbers = (row.get("pylidc_annotation_ids") or "").split()
        if numbers and calcified:
            shares[row["id"]] = float(np.mean([int(number) in calcified for number in numbers]))
    return shares


def _stable(first: dict[str, Nodule], again: list[ScoredNodule]) -> str:
    """Gives an unchanged nodule just under a step each error that a nodule of like size showed between two scans."""
    then = Round(0, "solid", (Size(STABLE_MM, STABLE_MM),), np.pi / 6 * STABLE_MM**3, category=Category.C3)
    proposed = []
    for each in again:
        one, other = first.get(each.id), each.nodule
        if one is None or not LIKE_SIZE_MM[0] <= one.mean_diameter_mm < LIKE_SIZE_MM[1]:
            continue
        before = replace(then, slice_mm=one.scan.coarsest_mm(one.mask.box))
        mm, ratio = other.mean_diameter_mm - one.mean_diameter_mm, other.volume_mm3 / one.volume_mm3
        # Either scan could have come first.
        for sign in (-1, 1):
            now = replace(before.resized(sign * mm, ratio**sign), day=STABLE_DAYS, category=None)
            proposed.append(advise(Exam(Setting.SCREENING, (Timeline("", "", (before, now)),))).proposed)
    kinds = [(each == (Category.C2,), len(each) > 1, len(each) == 1 and each != (Category.C2,)) for each in proposed]
    heading = [f"An unchanged {STABLE_MM} mm nodule", "Steps down to 2", "The reader decides", "Higher, outright"]
    return table(heading, [["Category 3, six months later", *(share([kind[n] for kind in kinds]) for n in range(3))]])
