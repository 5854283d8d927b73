"""The nodule network with its post-processing. After a change, run `ctassist.inference.export` on this module."""

from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.dfnet import DFNet, DFNetConfig
from ctassist.nodule.segmentation.inputs import CHANNELS, presence_logits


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
