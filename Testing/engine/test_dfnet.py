import pytest
import torch

from ctassist.networks.dfnet import DPFM, SPDD, DFNet, DFNetConfig


def count(network, kind):
    return sum(isinstance(part, kind) for part in network.modules())


@pytest.mark.parametrize("spdd", [True, False])
@pytest.mark.parametrize("dpfm", [True, False])
def test_each_part_can_be_switched_off_and_every_parameter_learns(spdd, dpfm):
    torch.manual_seed(0)
    network = DFNet(DFNetConfig(3, 2, (8, 8, 8, 8, 8), spdd, dpfm))
    assert [count(network, kind) for kind in (SPDD, torch.nn.MaxPool2d, DPFM)] == [4 * spdd, 4 * (not spdd), 4 * dpfm]
    output = network(torch.randn(2, 3, 32, 48))
    assert output.shape == (2, 2, 32, 48)
    output.square().mean().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())


def test_spdd_starts_as_a_sharpening_filter_and_discards_no_pixel():
    torch.manual_seed(0)
    spdd = SPDD(8).eval()
    assert all(kernel[0].tolist() == [[0, -1, 0], [-1, 5, -1], [0, -1, 0]] for kernel in spdd.sharpen.weight)
    image = torch.randn(1, 8, 8, 8, requires_grad=True)
    spdd(image).sum().backward()
    assert (image.grad.abs().sum(1) > 0).all()


def test_dpfm_sums_its_inputs_and_its_gate_sees_the_whole_image():
    torch.manual_seed(0)
    dpfm, skip, upsampled = DPFM(8).eval(), torch.randn(1, 8, 16, 16), torch.randn(1, 8, 16, 16)
    assert torch.equal(dpfm(skip, upsampled), dpfm(skip + upsampled, torch.zeros_like(skip)))
    far_corner = torch.zeros_like(skip)
    far_corner[..., -1, -1] = 100
    assert not torch.allclose(dpfm(skip, upsampled)[..., 0, 0], dpfm(skip + far_corner, upsampled)[..., 0, 0])
