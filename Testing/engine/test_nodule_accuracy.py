"""Holds the shipped model to its targets on real CT. docs/accuracy.md has the figures."""

import numpy as np
import pytest

from ctassist.training.nodule.crops import load_crops
from ctassist.training.nodule.trials import run_trial
from ctassist.training.nodule.whole_series import run_series_trial


@pytest.fixture(scope="module")
def trials(data):
    return [run_trial(crop, None, seed=0) for crop in load_crops(data, "test")]


def test_masks(trials):
    dice = np.array([trial.dice for trial in trials])
    assert dice.mean() >= 0.81
    assert np.mean(dice < 0.5) <= 0.03
    assert np.median([abs(trial.volume_error) for trial in trials]) <= 0.15


def test_the_click_hardly_matters(trials):
    assert np.mean([trial.click_agreement for trial in trials]) >= 0.95
    assert np.mean([trial.dice_from_beside >= 0.5 for trial in trials if trial.dice_from_beside is not None]) >= 0.9


def test_refusals_in_crops(trials):
    assert np.mean([trial.nodule is None for trial in trials]) <= 0.01
    for tissue in ("clear lung", "chest wall"):
        assert np.mean([trial.elsewhere[tissue] is None for trial in trials if tissue in trial.elsewhere]) >= 0.9


def test_refusals_in_a_whole_series(data):
    series = run_series_trial(data, None, seed=0)
    for tissue in ("clear lung", "chest wall", "air"):
        assert np.mean([nodule is None for nodule in series.elsewhere[tissue]]) >= 0.9


def test_readers_are_scored_as_published(trials):
    assert np.mean([trial.against_other_readers(None) for trial in trials]) == pytest.approx(0.794, abs=0.002)
