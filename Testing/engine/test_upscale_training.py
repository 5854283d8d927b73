"""The upscalers' recipes. The data are generated."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from ctassist import InputError, upscale
from ctassist.datasets.slices import Stack
from ctassist.inference import load_weights, save_weights
from ctassist.inference.pipeline import as_tensors
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.superres.mode import Mode, UpscalingNetwork
from ctassist.superres.slice_profile import CONTEXT
from ctassist.superres.with_torch import in_plane, presets
from ctassist.training.options import TrainingOptions
from ctassist.training.superres import recipes, scale_recipe, thinner_recipe
from ctassist.training.superres.thick_slices import BlockSource, ThinningSampler
from support.scans import lung, solid
from support.stored import unpack

X2 = Mode(2)


def blobs(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(1, 96, 96)), (0, 3, 3))
    return ndimage.gaussian_filter(np.where(noise > 0, 50.0, -850.0), (0, 0.5, 0.5)).astype(np.int16)


@pytest.fixture
def data(monkeypatch, tmp_path):
    stacks = [Stack(str(seed), str(seed), blobs(seed), np.ones(3), False) for seed in range(3)]
    monkeypatch.setattr(scale_recipe, "load_slices", lambda *_: stacks)
    block = Stack("a", "a", np.concatenate([blobs(seed) for seed in range(8)]), np.ones(3), True)
    monkeypatch.setattr(thinner_recipe, "load_slices", lambda *_: [block])
    return tmp_path


@torch.inference_mode()
def error_hu(path):
    """On a slice that is not trained on. Without a path it is that of back-projection alone."""
    truth = torch.tensor(blobs(9)[None], dtype=torch.float32)
    small = in_plane.reduce(truth, 2)
    if path is None:
        return (in_plane.back_project(torch.zeros_like(truth), small, 2) - truth).abs().mean().item()
    weights = load_weights(path, X2.job)
    network = ErrorFeedbackNet(ErrorFeedbackConfig(**weights.settings["network"]))
    network.load_state_dict(as_tensors(weights.tensors))
    return (in_plane.predict(network, small, 2) - truth).abs().mean().item()


def trained(data, mode, **options):
    return recipes.train_upscale(TrainingOptions(data, data / "run", upscaling=mode, **options))


def test_the_shipped_upscaling_recipe_learns(data):
    assert error_hu(trained(data, X2, steps=70, batch=1)) < 0.8 * error_hu(None)


def test_weights_of_a_new_configuration_run_without_torch(data, monkeypatch):
    monkeypatch.setattr(presets, "COMPACT", replace(presets.COMPACT, blocks=1))
    path = trained(data, X2, steps=1, batch=1, without=("error_fusion",))
    weights, scan = load_weights(path, X2.job), lung(20, (10, 1, 1)).scan(solid(9))
    save_weights(data / "bare", X2.job, weights.tensors, weights.settings)
    in_torch = upscale(scan, weights=data / "bare").hu
    monkeypatch.setitem(sys.modules, "torch", None)
    assert np.abs(upscale(scan, weights=path).hu - in_torch).max() <= 1


def test_the_slices_network_trains_without_a_part(data):
    path = trained(data, UpscalingNetwork.SLICES, steps=2, batch=1, without=("global_feedback",))
    weights = load_weights(path, UpscalingNetwork.SLICES.job)
    assert weights.settings["network"]["global_feedback"] is False and len(weights.graphs) == 2
    assert len(upscale(lung(20, (5, 1, 1)).scan(), slice_mm=2.5, weights=path).hu) == 8


def test_unfactorised_weights_are_a_starting_point(data):
    start = unpack("upscaling-weights-0.3.0.zip", data) / "x2-unfactorised.safetensors"
    path = trained(data, X2, start_from=start, steps=1, batch=1)
    before, after = (load_weights(file, X2.job).tensors for file in (start, path))
    torch.testing.assert_close(as_tensors(after), as_tensors(before), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("mode", "options", "kind"),
    [
        (UpscalingNetwork.SLICES, {"start_from": "slices"}, "earlier_network"),
        (UpscalingNetwork.PIXELS, {"start_from": "pixels"}, "earlier_network"),
        (Mode(2, True), {"start_from": "z2"}, "earlier_network"),
        (Mode(2, True), {"preset": "paper"}, "paper_needs_scale"),
        (UpscalingNetwork.PIXELS, {"without": ("error_reconstruction",)}, "no_such_part"),
    ],
)
def test_what_cannot_be_trained_is_refused(data, mode, options, kind):
    if "start_from" in options:
        options = {"start_from": unpack("upscaling-weights-0.3.0.zip", data) / f"{options['start_from']}.safetensors"}
    with pytest.raises(InputError) as caught:
        trained(data, mode, **options)
    assert caught.value.kind == kind


def cut(blocks, count):
    sampler = ThinningSampler([BlockSource(blocks, 1)])
    return [part.numpy() for part in sampler.cut(*map(torch.from_numpy, sampler.draw(np.random.default_rng(0), count)))]


def test_thick_slices_lie_where_their_thin_ones_say():
    """On a ramp, the linear guess is exact wherever a slice has all its neighbours."""
    ramp = np.broadcast_to(np.arange(160, dtype=np.int16)[:, None, None] * 10, (160, 8, 8))
    inputs, thin, _, guess, weights = cut([ramp], 100)
    thick, thin = inputs[:, :CONTEXT, 0, 0], thin[..., 0, 0]
    guessed = thick[:, 3:4] + np.einsum("ntc,nc->nt", guess, thick - thick[:, 3:4])
    steps = np.abs(np.diff(thick))
    errors = (np.abs(guessed - thin) * weights).sum(1) / steps.max(1)
    inner = steps.min(1) > 0.99 * steps.max(1)
    assert inner.sum() > 25 and errors[inner].max() < 0.02


def test_a_patch_stays_within_its_block_and_is_turned_every_way():
    rows, columns = np.indices((64, 64))
    blocks = [np.broadcast_to(1000 * n + 2 * rows + columns, (length, 64, 64)) for n, length in enumerate((4, 7, 30))]
    inputs, thin, *_ = cut(blocks, 100)
    assert np.abs(np.concatenate([inputs[:, :CONTEXT], thin], 1) - thin[:, :1]).max() < 0.01
    to_row, to_column = np.diff(thin[:, 0], axis=1), np.diff(thin[:, 0], axis=2)
    assert not np.ptp(to_row, (1, 2)).any() and not np.ptp(to_column, (1, 2)).any()
    assert len(set(zip(to_row[:, 0, 0], to_column[:, 0, 0], strict=True))) == 8
