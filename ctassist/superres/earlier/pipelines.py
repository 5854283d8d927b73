"""The paper's network between slices, at one scale.

A thick slice and its neighbours are its input channels, and the thin slices within it its output channels.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from ctassist.inference.pipeline import Config, Input, Pipeline
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.superres.earlier.configs import NEIGHBOURS, THROUGH_PLANE
from ctassist.superres.running.extremes import FLOOR_HU
from ctassist.superres.slice_profile import sensitivity
from ctassist.superres.with_torch.examples import slices_input
from ctassist.superres.with_torch.features import DETAIL_HU, local_mean
from ctassist.superres.with_torch.finishing import not_below_air, with_extremes, without_region_mean
from ctassist.superres.with_torch.in_plane import LEVEL_HU, resize

CONTEXT = 2 * NEIGHBOURS + 1
PROFILE_BLUR = 0.25


class _ThroughPlane(Pipeline):
    matrix: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.scale = config["out_channels"]
        self.register_buffer("matrix", _interpolation(self.scale)[..., None, None], persistent=False)

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return THROUGH_PLANE


class ThroughPlaneDetail(_ThroughPlane):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = ErrorFeedbackNet(ErrorFeedbackConfig(**config))

    def forward(self, thick: Tensor) -> Tensor:
        own = thick[:, NEIGHBOURS : NEIGHBOURS + 1]
        steps, mean = (thick - own) / DETAIL_HU, local_mean(own, 3)
        within = [(own - mean) / DETAIL_HU, (mean - FLOOR_HU) / LEVEL_HU]
        channels = torch.cat([steps[:, :NEIGHBOURS], steps[:, NEIGHBOURS + 1 :], *within], 1)
        return self.network(channels, conv2d(steps, self.matrix)) * DETAIL_HU

    def inputs(self) -> list[Input]:
        return [slices_input(CONTEXT)]


class ThroughPlaneSlices(_ThroughPlane):
    def forward(self, own: Tensor, thick: Tensor, added: Tensor) -> Tensor:
        """`own` is the middle slice of `thick`, with its extremes."""
        middle = thick[:, NEIGHBOURS : NEIGHBOURS + 1]
        thin = middle + conv2d(thick - middle, self.matrix) + without_region_mean(added)
        return with_extremes(not_below_air(thin, thick), own)

    def inputs(self) -> list[Input]:
        return [slices_input(1), slices_input(CONTEXT), slices_input(self.scale)]


def _interpolation(scale: int) -> Tensor:
    """Returns (scale, context): the cubic interpolation whose slice profile gives back the thick slices."""
    heights = (np.arange(CONTEXT * scale) + 0.5) / scale - (np.arange(CONTEXT)[:, None] + 0.5)
    profile = torch.from_numpy(sensitivity(heights, 1, PROFILE_BLUR)).float()
    cubic = resize(torch.eye(CONTEXT)[None, None], (CONTEXT * scale, CONTEXT))[0, 0]
    return (cubic @ torch.linalg.inv(profile @ cubic))[NEIGHBOURS * scale : (NEIGHBOURS + 1) * scale]
