"""What the network is shown: views of a slice, and a low dose smoothed."""

import numpy as np
import pytest

from ctassist.nodule.segmentation.denoising import denoised, noise_hu
from ctassist.nodule.segmentation.inputs import CLICKED_SLICE, Prompt, network_input, normalise
from ctassist.nodule.segmentation.views import ClickView

SPACING_MM = np.array([1.5, 0.7, 0.7])


def channels_of(window, click, index):
    return network_input(window, SPACING_MM, 1.0, Prompt(click), np.array([index]))[0]


@pytest.mark.parametrize("seed", range(8))
def test_a_second_view_is_what_a_turned_scan_would_show(seed):
    rng = np.random.default_rng(seed)
    window, click, index = rng.random((9, 16, 16), np.float32), rng.uniform(2, 6, 3), rng.integers(9)
    channels = channels_of(window, click, index)
    upturned = channels_of(window[::-1], click * (-1, 1, 1) + (8, 0, 0), 8 - index)
    first, second = ClickView(seed + 1, is_second=False), ClickView(seed, is_second=True)
    assert second.shown(channels) == pytest.approx(first.shown(upturned).swapaxes(1, 2), abs=1e-5)
    for view in (first, second):
        assert (view.undone(view.shown(channels)[CLICKED_SLICE]) == channels[CLICKED_SLICE]).all()


def noisy(sigma_hu):
    hu = np.full((7, 32, 32), -700.0)
    hu[:, 10:22, 10:22] = -100
    return normalise(hu + np.random.default_rng(0).normal(0, sigma_hu, hu.shape)).astype(np.float32)


def test_only_a_low_dose_is_smoothed():
    assert noise_hu(noisy(100)) == pytest.approx(100, rel=0.1)
    assert noise_hu(denoised(noisy(100))) < 40
    assert (denoised(noisy(25)) == noisy(25)).all()
