"""The training loop. The data are generated."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from ctassist import InputError
from ctassist.cli.train import RECIPES
from ctassist.inference import load_weights
from ctassist.inference.pipeline import as_tensors
from ctassist.training import loop, require_training_packages


def toy_batch(_step, rng):
    """Correlated channels, which are hard for Adam."""
    images = rng.normal(size=(4, 1, 8, 8)) + 0.1 * rng.normal(size=(4, 3, 8, 8))
    return [images.astype(np.float32), (10 * (images[:, :1] - images[:, 1:2])).astype(np.float32)]


def squared_error(output, _images, truth):
    return (output - truth).square().mean()


PLAN = loop.Plan("toy", {}, 30, 0, lambda _: 0.1, toy_batch, squared_error, uses_adamw=True)


def trained(folder, plan, deadline=math.inf):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(4, 1, 1))
    return network, loop.train(network, plan, folder, deadline)


def with_muon(plan):
    return replace(plan, uses_adamw=False, weight_decay=0.01)


@pytest.mark.parametrize("plan", [PLAN, with_muon(PLAN)], ids=["adam", "muon"])
def test_a_paused_run_ends_as_an_unbroken_one(tmp_path, plan):
    for _ in range(3):
        assert trained(tmp_path / "paused", plan, deadline=0)[1] is None
    paused, whole = (load_weights(trained(tmp_path / name, plan)[1], "toy") for name in ("paused", "whole"))
    torch.testing.assert_close(as_tensors(paused.tensors), as_tensors(whole.tensors))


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


WITHOUT_PYTORCH = """
import sys
from importlib.machinery import PathFinder

class WithoutTorch(PathFinder):
    @classmethod
    def find_spec(cls, name, *others):
        return None if name == "torch" else super().find_spec(name, *others)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTorch
from ctassist.cli import evaluate, main, train

folder = sys.argv[1]
extras = {"train mr": ["--label-maps", folder], "evaluate optic": [folder], "evaluate skull-base": [folder]}
for verb, jobs in (("train", [*train.RECIPES, "nodule-type", "nodule-ranges"]), ("evaluate", evaluate.REPORTS)):
    for job in jobs:
        assert main([verb, job, "-o", folder, *extras.get(f"{verb} {job}", [])]) == 1, job
"""


def test_without_pytorch_every_command_ends_in_a_refusal(tmp_path, monkeypatch):
    """Those that need no PyTorch refuse the empty data folder."""
    monkeypatch.setenv("CTASSIST_DATA", str(tmp_path))
    ended = subprocess.run([sys.executable, "-c", WITHOUT_PYTORCH, tmp_path], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert ended.stderr.count("This needs torch") > len(RECIPES)
