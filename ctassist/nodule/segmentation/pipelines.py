"""The nodule network with its post-processing. After a change, run `ctassist.inference.export` on this module."""

from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.dfnet import DFNet, DFNetConfig
from ctassist.nodule.segmentation.inputs import CHANNELS, CLICK_SIGMA_MM, IN_PLANE_DISTANCE


def presence_logits(channels: Tensor, output: Tensor) -> Tensor:
    """Gives, per slice, the logit that the click is on a lesion: the second output, averaged round the click.

    The first output outlines the lesion supposing there is one. Keeping the two apart stops doubt
    about a faint nodule from shrinking its mask, and lets the user segment anyway.
    """
    distance_mm = channels[:, IN_PLANE_DISTANCE] * 10
    # The limit keeps out denormal numbers, which are slow.
    weights = (-(distance_mm / CLICK_SIGMA_MM).square().clamp(max=40) / 2).exp()
    return (output[:, 1] * weights).sum((1, 2)) / weights.sum((1, 2))


class ClickedSlices(Pipeline):
    """Gives, per slice, each pixel's probability of being lesion, and the logit of a nodule at the click."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = DFNet(DFNetConfig(**config))

    def forward(self, channels: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(channels)
        return output[:, 0].sigmoid(), presence_logits(channels, output)

    def inputs(self) -> list[Input]:
        return [Input((2, CHANNELS, 48, 48), free_axes=(0, 2, 3))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config("nodule") | {"in_channels": CHANNELS}]


class CentredSlices(Pipeline):
    """Gives the logits of the `paper` preset, which segments single slices with a nodule at their centre."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = DFNet(DFNetConfig(**config))

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    def inputs(self) -> list[Input]:
        return [Input((2, 1, 64, 64), free_axes=(0, 2, 3))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return []
