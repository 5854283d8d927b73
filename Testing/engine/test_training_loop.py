"""The training loop, and the upscaler's recipe. The data are generated."""

import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn

from ctassist import InputError, upscale
from ctassist.datasets.slices import Stack
from ctassist.inference import SHIPPED, load_weights, save_weights
from ctassist.inference.pipeline import as_tensors
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.superres import in_plane, presets
from ctassist.superres.mode import Mode
from ctassist.training import loop, require_training_packages
from ctassist.training.soap import Soap
from ctassist.training.superres import recipes
from support.scans import lung, solid

X2 = Mode(2)


def toy_batch(_step, rng):
    """Correlated channels, which are hard for Adam."""
    images = rng.normal(size=(4, 1, 8, 8)) + 0.1 * rng.normal(size=(4, 3, 8, 8))
    return [images.astype(np.float32), (10 * (images[:, :1] - images[:, 1:2])).astype(np.float32)]


def squared_error(output, _images, truth):
    return (output - truth).square().mean()


PLAN = loop.Plan("toy", {}, 30, 0, lambda _: 0.1, toy_batch, squared_error)


def trained(folder, plan, minutes=None):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(4, 1, 1))
    return network, loop.train(network, plan, folder, minutes)


def with_soap(plan):
    return replace(plan, optimiser=lambda network: Soap(network.parameters()))


@pytest.mark.parametrize("plan", [PLAN, with_soap(PLAN)], ids=["adam", "soap"])
def test_a_paused_run_ends_as_an_unbroken_one(tmp_path, plan):
    for _ in range(3):
        assert trained(tmp_path / "paused", plan, minutes=0)[1] is None
    paused, whole = (load_weights(trained(tmp_path / name, plan)[1], "toy") for name in ("paused", "whole"))
    torch.testing.assert_close(as_tensors(paused.tensors), as_tensors(whole.tensors))


def test_soap_learns_from_correlated_inputs(tmp_path):
    images, truth = map(torch.from_numpy, toy_batch(0, np.random.default_rng(1)))
    plan = replace(PLAN, steps=100, learning_rate=loop.cosine(0.2, 100, warm_up=5))
    network, _ = trained(tmp_path, with_soap(plan))
    assert squared_error(network(images), images, truth) < 0.01 * truth.var()


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_other_processes_make_the_same_batches(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    for_cpu, for_gpu = (loop.load_batches(PLAN, 25, torch.device(name)) for name in ("cpu", "cuda"))
    assert (for_cpu.num_workers, for_gpu.num_workers) == (0, 2)
    torch.testing.assert_close(list(for_gpu), list(loop.load_batches(PLAN, 0, torch.device("cpu")))[25:])


def test_weights_that_diverge_are_not_saved(tmp_path):
    with pytest.raises(InputError, match="no longer finite"):
        trained(tmp_path, replace(PLAN, loss=lambda output, *_: output.sum() * np.nan))
    assert not list(tmp_path.iterdir())


def test_training_names_what_it_lacks(monkeypatch):
    require_training_packages()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"needs torch\. .*\[train\]"):
        require_training_packages()


def blobs(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(1, 96, 96)), (0, 3, 3))
    return ndimage.gaussian_filter(np.where(noise > 0, 50.0, -850.0), (0, 0.5, 0.5)).astype(np.int16)


@pytest.fixture
def data(monkeypatch, tmp_path):
    stacks = [Stack(str(seed), str(seed), blobs(seed), np.ones(3), False) for seed in range(3)]
    monkeypatch.setattr(recipes, "load_slices", lambda *_: stacks)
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


def test_the_shipped_upscaling_recipe_learns(data):
    assert error_hu(recipes.train_upscale(data, data / "run", X2, steps=70, batch=1)) < 0.8 * error_hu(None)


def test_unfactorised_weights_are_a_starting_point(data):
    """These have factorised kernels multiplied out, so factorising them again loses nothing."""
    config = presets.network_config(X2, "shipped")
    shipped = recipes.train_upscale(data, data / "first", X2, start_from=SHIPPED, steps=1, batch=1)
    tensors = load_weights(shipped, X2.job).tensors
    for name in [key.removesuffix(".core.weight") for key in tensors if key.endswith(".core.weight")]:
        narrow, core, widen = (tensors.pop(f"{name}.{part}.weight") for part in ("narrow", "core", "widen"))
        tensors[f"{name}.weight"] = np.einsum("oa,abyx,bi->oiyx", widen.squeeze(), core, narrow.squeeze())
    whole = {key: value for key, value in asdict(config).items() if key != "inner_width"}
    save_weights(data / "whole", X2.job, tensors, {"network": whole})
    again = recipes.train_upscale(data, data / "again", X2, start_from=data / "whole", steps=1, batch=2)
    assert load_weights(again, X2.job).settings["network"] == asdict(config)
    assert error_hu(again) == pytest.approx(error_hu(shipped), rel=0.02)


def test_error_feedback_weights_between_slices_are_still_a_starting_point(data, monkeypatch):
    """As CTAssist 0.2.0 trained them."""
    mode, block = Mode(2, True), Stack("a", "a", np.repeat(blobs(1), 8, 0), np.ones(3), True)
    monkeypatch.setattr(recipes, "load_slices", lambda *_: [block])
    config = replace(presets.network_config(mode, "shipped"), inner_width=0)
    settings = {"network": presets.stored_config(config)}
    save_weights(data / "earlier", mode.job, ErrorFeedbackNet(config).state_dict(), settings)
    path = recipes.train_upscale(data, data / "run", mode, start_from=data / "earlier", steps=1, batch=1)
    assert load_weights(path, mode.job).settings["network"]["blocks"] == config.blocks
    assert len(upscale(lung(20, (5, 1, 1)).scan(), through_plane=True, weights=path).hu) == 8


def test_weights_of_a_new_configuration_run_without_torch(data, monkeypatch):
    monkeypatch.setattr(presets, "COMPACT", replace(presets.COMPACT, blocks=1))
    path = recipes.train_upscale(data, data / "run", X2, steps=1, batch=1, without=("error_fusion",))
    weights, scan = load_weights(path, X2.job), lung(20, (10, 1, 1)).scan(solid(9))
    save_weights(data / "bare", X2.job, weights.tensors, weights.settings)
    in_torch = upscale(scan, weights=data / "bare").hu
    monkeypatch.setitem(sys.modules, "torch", None)
    assert np.abs(upscale(scan, weights=path).hu - in_torch).max() <= 1
