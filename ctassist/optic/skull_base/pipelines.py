"""The networks of the skull base, as they run. After a change, run `ctassist.inference.export` on this module."""

from dataclasses import asdict

import torch
from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline
from ctassist.networks.cubic_unet import CubicUNet, CubicUNetConfig
from ctassist.optic.skull_base.model import EAR_JOB, FINDER_JOB, STEM_JOB
from ctassist.optic.skull_base.windows import EAR, FINDER, FINDER_REACH_MM, STEM, SkullBaseWindow

NETWORKS = {
    FINDER_JOB: CubicUNetConfig(2, 4, (16, 32, 40), full_size=False),
    STEM_JOB: CubicUNetConfig(2, 1, (16, 32, 40)),
    EAR_JOB: CubicUNetConfig(2, 1, (16, 32, 32)),
}


class _OnWindow(Pipeline):
    """Maps windows to each voxel's probability of lying in the organ."""

    job: str
    window: SkullBaseWindow

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = CubicUNet(CubicUNetConfig(**config))

    def forward(self, channels: Tensor) -> Tensor:
        return self.network(channels).sigmoid()[:, 0]

    def inputs(self) -> list[Input]:
        return [Input((2, 2, *self.window.shape))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [asdict(NETWORKS[cls.job])]


class BrainstemProbability(_OnWindow):
    job, window = STEM_JOB, STEM


class CochleaProbability(_OnWindow):
    job, window = EAR_JOB, EAR


class SkullBasePlaces(_OnWindow):
    """Gives each cell its probability of lying at the skull base, and its place in the head from `FINDER.centre`."""

    job, window = FINDER_JOB, FINDER

    def forward(self, channels: Tensor) -> Tensor:
        output = self.network(channels)
        return torch.cat([output[:, :1].sigmoid(), output[:, 1:] * FINDER_REACH_MM], 1)
