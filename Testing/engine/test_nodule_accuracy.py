"""Holds the shipped model to its targets on real CT. docs/reference/accuracy-nodules.md has the figures."""

import numpy as np
import pytest

from ctassist.datasets.crops import load_crops
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.rescans import low_dose
from ctassist.evaluation.nodule.trials import click_at, mask_in, run_trial
from ctassist.evaluation.nodule.whole_series import run_series_trial
from ctassist.metrics import dice


@pytest.fixture(scope="module")
def crops(data):
    return load_crops(data, "test")


def test_masks(crops):
    found = [click_at(crop.scan, clicks.inside(crop, seed=0), None) for crop in crops]
    masks = [
        nodule.mask.to_array(crop.hu.shape) if nodule else crop.mask & False
        for nodule, crop in zip(found, crops, strict=True)
    ]
    scores = np.array([(dice(m, c.mask), abs(m.sum() / c.mask.sum() - 1)) for m, c in zip(masks, crops, strict=True)])
    assert scores[:, 0].mean() >= 0.84
    assert np.mean(scores[:, 0] < 0.5) <= 0.03
    assert np.median(scores[:, 1]) <= 0.15
    assert found.count(None) <= 0.01 * len(crops)

    outlined = [
        (nodule, crop.mask.sum() * crop.spacing_mm.prod()) for nodule, crop in zip(found, crops, strict=True) if nodule
    ]
    assert (
        0.85 <= np.mean([each.volume_range_mm3[0] <= mm3 <= each.volume_range_mm3[1] for each, mm3 in outlined]) <= 0.95
    )
    assert np.mean([each.doubtful for each, _ in outlined]) <= 0.2


def test_a_low_dose_costs_little(crops):
    def score(crop):
        return dice(mask_in(crop, click_at(crop.scan, clicks.inside(crop, seed=0), None)), crop.mask)

    assert np.mean([score(crop) - score(low_dose(crop, seed=0)) for crop in crops[::6]]) <= 0.035


def test_other_clicks_on_a_sample(crops):
    trials = [run_trial(crop, None, seed=0) for crop in crops[::8]]
    assert np.mean([trial.click_agreement for trial in trials]) >= 0.95
    assert np.mean([trial.dice_from_beside >= 0.5 for trial in trials if trial.dice_from_beside is not None]) >= 0.9
    away = [found for trial in trials for tissue, found in trial.elsewhere.items() if tissue != "vessel"]
    assert away.count(None) >= 0.9 * len(away)


def test_refusals_in_a_whole_series(data):
    series = run_series_trial(data, None, seed=0, clicks=7)
    away = [found for tissue in ("clear lung", "chest wall", "air") for found in series.elsewhere[tissue]]
    assert away.count(None) >= 0.9 * len(away)
