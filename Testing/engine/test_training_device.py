"""Where training runs, and the optimiser that a GPU can replay."""

import torch
from torch import nn

from ctassist.inference import Device, device
from ctassist.training import loop
from ctassist.training.muon import Muon
from ctassist.training.precision import mixed_precision


def test_a_card_without_kernels_leaves_training_to_the_cpu(monkeypatch, caplog):
    def no_kernels(_module):
        raise RuntimeError("no kernel image is available for execution on the device")

    monkeypatch.setenv("CTASSIST_DEVICE", "gpu")
    monkeypatch.setattr(device, "_left_because", "")
    monkeypatch.setattr(device, "_torch_device", lambda: Device.CUDA)
    monkeypatch.setattr(nn.Module, "cuda", no_kernels)
    assert loop.training_device().type == "cpu"
    assert "the GPU failed" in caplog.text


def test_a_convolution_of_two_planes_gets_its_true_gradient():
    """Only a CPU with bfloat16 can fail this."""
    torch.manual_seed(0)
    layer = nn.Conv3d(48, 48, 3, padding=1, bias=False).to(memory_format=torch.channels_last_3d)
    image, slopes = torch.randn(2, 2, 48, 2, 4, 4)
    (wanted,) = torch.autograd.grad(layer(image), layer.weight, slopes)
    for _ in range(6):
        torch.full_like(wanted, 1e30)  # Leaves rubbish in the memory that is used next.
        with mixed_precision(torch.device("cpu")):
            output = layer(image)
        (found,) = torch.autograd.grad(output.float(), layer.weight, slopes)
        assert (found - wanted).abs().max() < 0.02 * wanted.abs().max()


def test_parameters_of_one_shape_move_as_they_would_alone_and_the_rate_may_be_a_tensor():
    def moved(together):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Conv2d(3, 3, 3), nn.Conv2d(3, 3, 3))
        optimisers = [Muon(part, 0.1) for part in ([network] if together else network)]
        for _ in range(3):
            network.zero_grad()
            network(torch.randn(2, 3, 8, 8)).square().mean().backward()
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = torch.tensor(0.05) if together else 0.05
                optimiser.step()
        return network.state_dict()

    torch.testing.assert_close(moved(True), moved(False))
