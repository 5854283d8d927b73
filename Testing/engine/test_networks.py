"""The networks of the optic and upscaling jobs."""

from dataclasses import asdict, replace

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from ctassist.networks.deeplab import SGE, DeepLab, DeepLabConfig
from ctassist.networks.dsrf import DSRF, SMALL_DSRF, DSRFConfig
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet, Fusion
from ctassist.superres.running.tiles import INPUT_REACH, reach
from ctassist.superres.with_torch.presets import scale_config
from ctassist.training.loop import switched_off
from ctassist.training.optic.recipes import LOCATORS


def parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def assert_all_learn(network, output):
    output.square().mean().backward()
    assert [name for name, parameter in network.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize(
    ("without", "millions"),
    [(("fusion", "dense_aspp", "sge"), 5.81), (("dense_aspp", "sge"), 5.83), (("fusion", "sge"), 11.55), ((), 11.57)],
)
def test_deeplab_has_the_published_sizes(without, millions):
    with torch.device("meta"):
        assert parameters(DeepLab(switched_off(DeepLabConfig(), without))) / 1e6 == pytest.approx(millions, abs=0.01)


@pytest.mark.parametrize("without", ["", "fusion", "dense_aspp", "sge"])
def test_deeplab_takes_any_channels_classes_and_size(without):
    network = DeepLab(switched_off(replace(LOCATORS["shipped"], in_channels=5, classes=4), [without]))
    output = network(torch.randn(2, 5, 50, 70))
    assert output.shape == (2, 4, 50, 70)
    assert_all_learn(network, output)


def test_sge_favours_places_that_resemble_their_group():
    sge, features = SGE(), torch.ones(1, 16, 4, 4)
    torch.nn.init.ones_(sge.norm.weight)
    features[..., 0, 0] = -1
    gain = sge(features) / features
    assert gain[0, 0, 0, 0] < 0.1 < 0.7 < gain[0, 0, 1, 1]


def test_dsrf_as_published_has_resnet_50_as_its_encoder():
    with torch.device("meta"):
        network = DSRF(DSRFConfig(in_channels=3))
        assert network(torch.empty(2, 3, 512, 512))[-1].fused.shape == (2, 3, 512, 512)
    assert parameters(network.encoder) == 23_508_032


@pytest.mark.parametrize("without", ["", "hybrid_pooling", "deep_supervision", "feedback_passes"])
def test_each_part_of_dsrf_can_be_switched_off(without):
    network = DSRF(switched_off(SMALL_DSRF, [without]))
    passes = network(torch.randn(2, 7, 40, 56))
    assert [each.residual is not None for each in passes] == [True] * (without != "feedback_passes") + [False]
    assert len(passes[0].sides) == (1 if without == "deep_supervision" else 4)
    assert passes[-1].fused.shape == (2, 3, 40, 56)
    # The residual units get a gradient from the last pass only if they do reweight its features.
    assert_all_learn(network, passes[-1].fused)


@pytest.mark.parametrize("without", ["", "error_fusion", "error_reconstruction"])
@pytest.mark.parametrize("scale", [2, 8])
def test_each_part_of_the_upscaler_can_be_switched_off(without, scale):
    network = ErrorFeedbackNet(switched_off(ErrorFeedbackConfig(scale, 1, 1, 4, 4, blocks=2), [without]))
    output = network(torch.randn(1, 1, 5, 7), torch.randn(1, 1, 5 * scale, 7 * scale))
    assert output.shape == (1, 1, 5 * scale, 7 * scale)
    assert_all_learn(network, output)


def test_error_fusion_changes_nothing_where_its_inputs_agree():
    features = torch.randn(1, 4, 6, 6)
    assert torch.equal(Fusion(4, ErrorFeedbackConfig())(features, features), features)


@pytest.mark.parametrize("preset", ["shipped", "paper"])
@pytest.mark.parametrize("scale", [2, 4, 8])
def test_the_upscaler_sees_no_further_than_its_stated_reach(scale, preset):
    config = replace(scale_config(scale, preset), small_width=2, large_width=2)
    config = replace(config, blocks=min(config.blocks, 2))
    pixels = reach(asdict(config)) - INPUT_REACH
    size = 2 * pixels + 5
    image = torch.randn(1, config.in_channels, 1, size, requires_grad=True)
    large = torch.randn(1, config.out_channels, config.scale, size * config.scale)
    ErrorFeedbackNet(config)(image, large).unflatten(-1, (size, -1))[..., size // 2, :].sum().backward()
    assert (image.grad.abs().sum((0, 1, 2)).nonzero() - size // 2).abs().max() <= pixels


@pytest.mark.parametrize(("preset", "gigaflops"), [("paper", 7000), ("shipped", 29)])
def test_the_cost_of_a_slice_at_x2(preset, gigaflops):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        ErrorFeedbackNet(scale_config(2, preset))(torch.empty(1, 2, 512, 512), torch.empty(1, 1, 1024, 1024))
    assert counter.get_total_flops() / 1e9 == pytest.approx(gigaflops, rel=0.2)
