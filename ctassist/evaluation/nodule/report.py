"""`ctassist evaluate nodule`: the figures, as Markdown."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from ctassist.datasets import samples
from ctassist.datasets.chests import Chest, find_chests
from ctassist.datasets.crops import Crop, crops_folder, load_crops
from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.nodule.follow_up import follow_up_table, run_follow_ups
from ctassist.evaluation.nodule.gallery import write_galleries
from ctassist.evaluation.nodule.large_lesions import (
    LARGE_VOLUME_ERROR,
    LargeLesion,
    generated_lesions,
    outside_lesions,
    outside_table,
    run_large_trial,
    summary_table,
)
from ctassist.evaluation.nodule.robustness import low_dose_table, neighbour_table, second_scan_table
from ctassist.evaluation.nodule.trials import SMALL_MM, ClickTrial, run_trial
from ctassist.evaluation.nodule.types import type_table
from ctassist.evaluation.nodule.whole_series import run_series_trial
from ctassist.inference.weights import SHIPPED
from ctassist.io.table import Row, write_csv
from ctassist.metrics import dice, limits_of_agreement, overlap, percent_difference
from ctassist.nodule.measurement.axes import measure_axes
from ctassist.nodule.segmentation.model import NoduleModel
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.mask import Mask
from ctassist.training.nodule.paper_slices import centred_slices

GROUPS: dict[str, Callable[[Crop], bool]] = {
    "All": lambda crop: True,
    "Under 6 mm": lambda crop: crop.diameter_mm < 6,
    "6 to 10 mm": lambda crop: 6 <= crop.diameter_mm < 10,
    "10 to 20 mm": lambda crop: 10 <= crop.diameter_mm < 20,
    "20 mm and over": lambda crop: crop.diameter_mm >= 20,
    "Solid (texture 4 to 5)": lambda crop: crop.texture >= 4,
    "Subsolid (under 4)": lambda crop: crop.texture < 4,
    "Part-solid (over 2, under 4)": lambda crop: 2 < crop.texture < 4,
    "Ground glass (1 to 2)": lambda crop: crop.texture <= 2,
    "Slices to 1.25 mm": lambda crop: crop.slice_thickness_mm <= 1.25,
    "Slices over 1.25 to 2 mm": lambda crop: 1.25 < crop.slice_thickness_mm <= 2,
    "Slices over 2 mm": lambda crop: crop.slice_thickness_mm > 2,
}


def evaluate_nodule(
    data: Path, split: str, weights: Path | None, seed: int, output: Path | None, chests: Path | None = None
) -> str:
    crops = load_crops(data, split)
    model = NoduleModel(weights or SHIPPED / "nodule.safetensors")
    patients = len({crop.patient for crop in crops})
    parts = [f"{model.name} on {split}: {len(crops)} nodules of {patients} patients, click seed {seed}."]
    if not model.takes_clicks:
        images, masks = centred_slices(crops)
        return "\n\n".join([*parts, _per_slice(zip(model.run(images)[:, 0] > 0, masks, strict=True))])

    trials = [run_trial(crop, weights, seed) for crop in crops]
    slices = [pair for t in trials if t.crop.readers == 4 for pair in zip(t.mask, t.crop.mask, strict=True)]
    elsewhere: dict[str, list[Nodule | None]] = {}
    for trial in trials:
        for tissue, nodule in trial.elsewhere.items():
            elsewhere.setdefault(f"Crops: {tissue}", []).append(nodule)
    parts += [_headline(trials), _by_group(trials), _per_slice(pair for pair in slices if pair[1].any())]
    parts += [_corrections(trials), type_table(trials, crops_folder(data), split), _agreement(trials)]
    parts += [low_dose_table(trials, weights, seed), second_scan_table(trials, weights, seed)]
    parts.append(neighbour_table(crops, weights, seed))
    lesions = _large_lesions(data, find_chests(data, chests, split), crops, split, seed)
    large = [run_large_trial(lesion, weights, seed) for lesion in lesions]
    if large:
        parts += [summary_table(large), outside_table(large)]
    # The whole series is of a test patient.
    if split == "test" and (data / samples.CHEST_ARCHIVE).is_file():
        series = run_series_trial(data, weights, seed)
        parts.append(f"Whole series LIDC-IDRI-0001: Dice {series.dice:.3f}.")
        parts.append(follow_up_table(run_follow_ups(samples.read_series(data / samples.CHEST_ARCHIVE), weights)))
        elsewhere |= {f"Whole series: {tissue}": found for tissue, found in series.elsewhere.items()}
    report = "\n\n".join([*parts, _refusals(elsewhere)])
    if output:
        write_csv(output / "cases.csv", map(_case, trials))
        write_galleries(output, trials, large)
    return report


def _headline(trials: list[ClickTrial]) -> str:
    marked = [(trial.nodule.doubtful, trial.dice) for trial in trials if trial.nodule]
    beside = [trial.dice_from_beside for trial in trials if trial.dice_from_beside is not None]
    errors = [trial.volume_error for trial in trials]
    far_off = [t.nodule.doubtful for t in trials if t.nodule and abs(t.volume_error) > LARGE_VOLUME_ERROR]
    return table(
        ["Measure", "Result"],
        [
            ("Mean 3D Dice", mean([trial.dice for trial in trials])),
            ("Mean 3D Dice, from a diameter", mean([trial.dice_from_diameter for trial in trials])),
            ("Dice under 0.5", share([trial.dice < 0.5 for trial in trials])),
            ("Median volume error", f"{np.median(np.abs(errors)):.1%} (signed {np.median(errors):+.1%})"),
            ("Nodules refused", share([trial.nodule is None for trial in trials])),
            ("Mean Dice between two clicks", mean([trial.click_agreement for trial in trials])),
            (f"Found (Dice 0.5 or more) from 2 mm off, under {SMALL_MM:g} mm", share([d >= 0.5 for d in beside])),
            ("Marked doubtful", share([doubtful for doubtful, _ in marked])),
            ("Mean Dice if marked", mean([d for doubtful, d in marked if doubtful])),
            ("Mean Dice if not marked", mean([d for doubtful, d in marked if not doubtful])),
            ("Marked, of masks under Dice 0.6", share([doubtful for doubtful, d in marked if d < 0.6])),
            (f"Marked, of masks off by over {LARGE_VOLUME_ERROR:.0%} in volume", share(far_off)),
        ],
    )


def _by_group(trials: list[ClickTrial]) -> str:
    columns: dict[str, Callable[[ClickTrial], float]] = {
        "CTAssist": lambda trial: trial.dice,
        "Region growing": lambda trial: dice(trial.grown, trial.crop.mask),
        "CTAssist, against other readers": lambda trial: trial.against_other_readers(trial.mask),
        "A reader, against other readers": lambda trial: trial.against_other_readers(None),
    }
    rows = []
    for name, belongs in GROUPS.items():
        group = [trial for trial in trials if belongs(trial.crop)]
        means = [mean(list(map(score, group))) for score in columns.values()]
        volume = f"{np.median([trial.volume_error for trial in group]):+.0%}" if group else "-"
        rows.append((name, len(group), *means, volume))
    return table(["Mean Dice", "n", *columns, "Median volume error"], rows)


def _corrections(trials: list[ClickTrial]) -> str:
    stages = np.array([(trial.dice, *trial.corrected) for trial in trials]).T
    rows = [(count, mean(scores), share((scores < 0.5).tolist())) for count, scores in enumerate(stages)]
    return table(["Corrections", "Mean 3D Dice", "Dice under 0.5"], rows)


def _large_lesions(data: Path, chests: list[Chest], crops: list[Crop], split: str, seed: int) -> list[LargeLesion]:
    """Those of other hospitals are only ever reported on, so they come with the test split alone."""
    lesions = list(outside_lesions(data / "outside")) if split == "test" else []
    if chests:
        lesions += generated_lesions(chests, crops, seed)
    return lesions


def _agreement(trials: list[ClickTrial]) -> str:
    """Each reader's outline is measured as ours is."""
    differences: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for trial in trials:
        drawn = [Mask.of(mask) for mask in trial.crop.reader_masks if mask.any()]
        if trial.nodule is None or len(drawn) < 2:
            continue
        grid = trial.crop.scan.grid
        theirs = np.array([(measure_axes(mask, grid)[0].length_mm, mask.count * grid.voxel_mm3) for mask in drawn])
        others = (theirs.sum(0) - theirs) / (len(theirs) - 1)
        ours = (trial.nodule.long_axis_mm, trial.nodule.volume_mm3)
        pairs = {
            "CTAssist, against the readers' mean": [(ours, theirs.mean(0))],
            "A reader, against the others' mean": list(zip(theirs, others, strict=True)),
        }
        for name, found in pairs.items():
            differences[name] += [(a[0] - b[0], percent_difference(a[1], b[1])) for a, b in found]

    def cells(values: np.ndarray) -> list[str]:
        bias, low, high = limits_of_agreement(values)
        return [f"{bias:+.1f}", f"{low:+.1f} to {high:+.1f}"]

    rows = [
        (name, len(found), *(c for column in np.transpose(found) for c in cells(column)))
        for name, found in differences.items()
    ]
    return table(["Agreement", "n", "Long axis bias, mm", "95% limits", "Volume bias, %", "95% limits"], rows)


def _per_slice(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> str:
    scores = [overlap(found, truth) for found, truth in pairs]
    means = [mean([score[index] for score in scores]) for index in range(4)]
    return table(["Slices of four-reader nodules", "Dice", "IoU", "Precision", "Recall"], [(len(scores), *means)])


def _refusals(elsewhere: dict[str, list[Nodule | None]]) -> str:
    return table(
        ["Clicks on no nodule", "Refused", "Refused or marked doubtful"],
        [
            (place, share([n is None for n in found]), share([n is None or n.doubtful for n in found]))
            for place, found in sorted(elsewhere.items())
        ],
    )


def _case(trial: ClickTrial) -> Row:
    return {
        "id": trial.crop.id,
        "diameter_mm": trial.crop.diameter_mm,
        "texture": trial.crop.texture,
        "slice_thickness_mm": trial.crop.slice_thickness_mm,
        "dice": round(trial.dice, 4),
        "volume_error": round(trial.volume_error, 4),
        "click_agreement": round(trial.click_agreement, 4),
        "doubts": " ".join(trial.nodule.doubts) if trial.nodule else "refused",
    }
