"""Fusing layers, and leaving a GPU that fails. No GPU is needed: its part is played by the CPU."""

import copy

import numpy as np
import pytest
import torch

import ctassist
from ctassist import InputError
from ctassist.inference import device, runner
from ctassist.inference.fusion import fold_norms, fuse_for_cpu
from ctassist.inference.weights import SHIPPED, load_weights, save_weights
from ctassist.networks.dfnet import DFNet, DFNetConfig
from ctassist.networks.error_feedback import ErrorFeedbackNet
from ctassist.nodule.segmentation.model import load_model
from ctassist.superres.mode import Mode
from ctassist.training.superres.recipes import network_config
from support.scans import CENTRE, lung, solid

ITEMS = np.random.default_rng(0).random((16, 1, 16, 16), np.float32)


def call(network, x):
    return network(x)


def test_fusing_changes_only_rounding():
    torch.manual_seed(0)
    dfnet, x = DFNet(DFNetConfig(widths=(8,) * 5)), torch.randn(4, 1, 32, 32)
    dfnet(x)
    upscaler = ErrorFeedbackNet(network_config(Mode(2), "shipped"))
    for network, inputs in ((dfnet, [x]), (upscaler, [torch.randn(1, 2, 16, 16), x[:1]])):
        fused = fuse_for_cpu(fold_norms(copy.deepcopy(network.eval())))
        assert len(list(fused.modules())) < len(list(network.modules()))
        with torch.inference_mode():
            torch.testing.assert_close(fused(*inputs), network(*inputs), atol=1e-4, rtol=1e-4)


@pytest.fixture
def gpu(monkeypatch):
    """Returns the batch sizes that were tried. `fail(batch)` gives the error to raise, if any."""
    monkeypatch.setattr(device, "_left_because", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Pretend")
    monkeypatch.setattr(runner, "_free_bytes", lambda _: 8 * 16 * 16 * 100)

    def run(fail):
        tried, network = [], torch.nn.Conv2d(1, 1, 1)

        def pretend(self, work, items, _device, batch):
            tried.append(batch)
            if error := fail(batch):
                raise error
            return work(network, items) * (float("inf") if self._half and fail(0) else 1)

        monkeypatch.setattr(runner.Runner, "_run_gpu", pretend)
        result = runner.Runner(network, pixel_bytes=100, half=True).map(call, ITEMS, 4)
        torch.testing.assert_close(result, network(torch.from_numpy(ITEMS)))
        return tried, device.describe_device()

    return run


def test_the_batch_fits_free_memory_and_shrinks_when_that_runs_out(gpu):
    assert gpu(lambda batch: None) == ([8], "GPU (Pretend)")
    assert gpu(lambda batch: batch > 2 and torch.OutOfMemoryError("CUDA out of memory.")) == (
        [8, 4, 2],
        "GPU (Pretend)",
    )


def test_then_the_cpu_takes_over_and_says_so(gpu, caplog):
    tried, place = gpu(lambda batch: torch.OutOfMemoryError("CUDA out of memory."))
    assert (tried, place) == ([8, 4, 2, 1], "CPU, because the GPU ran out of memory")
    assert place in caplog.text


def test_so_it_does_for_a_missing_operator(gpu):
    assert gpu(lambda batch: NotImplementedError("not on this device")) == ([8], "CPU, because the GPU failed")


def test_an_overflow_in_float16_is_redone_in_float32(gpu):
    assert gpu(lambda batch: batch == 0) == ([8, 8], "GPU (Pretend)")


def test_damaged_weights_are_refused(tmp_path):
    shipped = load_weights(SHIPPED / "nodule.safetensors", "nodule")
    flipped = bytearray((SHIPPED / "nodule.safetensors").read_bytes())
    flipped[-100_000] ^= 1
    (tmp_path / "flipped").write_bytes(flipped)
    save_weights(
        tmp_path / "nan", "nodule", shipped.tensors | {"head.bias": torch.full((2,), np.nan)}, shipped.settings
    )
    save_weights(
        tmp_path / "short", "nodule", {k: v for k, v in shipped.tensors.items() if k != "head.bias"}, shipped.settings
    )
    for name in ("flipped", "nan", "short"):
        with pytest.raises(InputError, match="damaged"):
            load_model(tmp_path / name)


def test_float16_keeps_the_results(monkeypatch):
    """On the CPU, as a stand-in for CUDA's."""

    def results():
        scan = lung(30, (2.5, 0.7, 0.7)).scan(solid(9), (solid(5, 9, 0, 0)[0], 1800))
        return ctassist.segment_nodule(scan, CENTRE).mask, ctassist.upscale(scan).hu

    def in_half(self, work, items, _batch):
        with torch.inference_mode(), torch.autocast("cpu", torch.float16):
            return work(self._network, torch.from_numpy(items))

    mask, hu = results()
    monkeypatch.setattr(runner.Runner, "map", in_half)
    half_mask, half_hu = results()
    assert 2 * mask.shared_with(half_mask) / (mask.count + half_mask.count) >= 0.99
    assert np.abs(hu - half_hu).max() <= 1
