"""The optic networks with their post-processing. After a change, run `ctassist.inference.export` on this module."""

from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.deeplab import DeepLab, DeepLabConfig
from ctassist.networks.dsrf import DSRF, DSRFConfig
from ctassist.optic.inputs import COARSE, FINE


class OrbitProbability(Pipeline):
    """Maps coarse windows to each pixel's probability of lying in an orbit."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = DeepLab(DeepLabConfig(**config))

    def forward(self, channels: Tensor) -> Tensor:
        return self.network(channels).softmax(1)[:, 1]

    def inputs(self) -> list[Input]:
        return [Input((2, len(COARSE.context_mm), COARSE.pixels, COARSE.pixels))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config("optic-orbits")]


class SliceContours(Pipeline):
    """Maps fine windows to probabilities (n, structure, y, x)."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = DSRF(DSRFConfig(**config))

    def forward(self, channels: Tensor) -> Tensor:
        return self.network(channels)[-1].fused.sigmoid()

    def inputs(self) -> list[Input]:
        return [Input((2, len(FINE.context_mm), FINE.pixels, FINE.pixels))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config("optic-contours")]
