"""The networks for T1 with their post-processing. After a change, run `ctassist.inference.export` on this module."""

from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.atlas_unet import AtlasUNet, AtlasUNetConfig
from ctassist.optic.mr.model import LOCATOR_JOB, OUTLINER_JOB
from ctassist.optic.mr.windows import HEAD, SHAPE, SHIFT_UNIT_MM


class AtlasShifts(Pipeline):
    """Maps windows of the head to each cell's shift to the atlas in mm, and its probability of brain."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = AtlasUNet(AtlasUNetConfig(**config))

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(windows)
        return output[:, :3] * SHIFT_UNIT_MM, output[:, 3].sigmoid()

    def inputs(self) -> list[Input]:
        return [Input((2, 1, *HEAD.shape))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(LOCATOR_JOB)]


class MrOrgans(Pipeline):
    """Maps the organs' windows to probabilities (n, output, planes, rows, columns)."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = AtlasUNet(AtlasUNetConfig(**config))

    def forward(self, windows: Tensor) -> Tensor:
        return self.network(windows).sigmoid()

    def inputs(self) -> list[Input]:
        return [Input((2, 1, *SHAPE))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(OUTLINER_JOB)]
