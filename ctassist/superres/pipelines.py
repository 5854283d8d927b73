"""Upscaling in two steps: the network adds detail, tile by tile, and then whole slices are put together.

After a change, run `ctassist.inference.export` on this module.
"""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, max_pool2d

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.superres import in_plane, through_plane
from ctassist.superres.extremes import METAL_HU, PADDING_HU
from ctassist.superres.mode import MODES, NEIGHBOURS

FLOOR_ROUNDS = 2
ROWS, COLUMNS = 24, 40
CONTEXT = 2 * NEIGHBOURS + 1


def _slices(channels: int, scale: int = 1) -> Input:
    return Input((2, channels, ROWS * scale, COLUMNS * scale), free_axes=(0, 2, 3))


def _shipped_configs(through_plane: bool) -> list[Config]:
    """Lists those of the shipped weights, and of the unfactorised ones that users trained with CTAssist 0.2.0."""
    configs = []
    for mode in MODES:
        if mode.through_plane == through_plane:
            config = shipped_config(mode.job)
            configs.append(config)
            if "inner_width" in config:
                configs.append({key: value for key, value in config.items() if key != "inner_width"})
    return configs


class _InPlane(Pipeline):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.scale = config["scale"]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return _shipped_configs(through_plane=False)


class InPlaneDetail(_InPlane):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = ErrorFeedbackNet(ErrorFeedbackConfig(**config))

    def forward(self, small: Tensor) -> Tensor:
        return in_plane.added_detail(self.network, small, self.scale)

    def inputs(self) -> list[Input]:
        return [_slices(1)]


class InPlaneSlices(_InPlane):
    def forward(self, own: Tensor, small: Tensor, added: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """`own` is `small` with its extremes. `rows` and `columns` are the matrices of back-projection."""
        large = in_plane.back_project(added, small, self.scale, (rows, columns))
        # Sharpening an edge must not push the air beside it below what the scan holds there.
        floor = in_plane.enlarge(_floor(small), self.scale)
        for _ in range(FLOOR_ROUNDS):
            large = in_plane.back_project(torch.maximum(large, floor), small, self.scale, (rows, columns))
        return _with_extremes(large, interpolate(own, scale_factor=self.scale, mode="nearest"))

    def inputs(self) -> list[Input]:
        matrices = [Input((size, size), free_axes=(0, 1)) for size in (ROWS, COLUMNS)]
        return [_slices(1), _slices(1), _slices(1, self.scale), *matrices]


class _ThroughPlane(Pipeline):
    matrix: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.scale = config["out_channels"]
        self.register_buffer("matrix", through_plane.interpolation(self.scale).clone(), persistent=False)

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return _shipped_configs(through_plane=True)


class ThroughPlaneDetail(_ThroughPlane):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = ErrorFeedbackNet(ErrorFeedbackConfig(**config))

    def forward(self, thick: Tensor) -> Tensor:
        return through_plane.added_detail(self.network, thick, self.matrix)

    def inputs(self) -> list[Input]:
        return [_slices(CONTEXT)]


class ThroughPlaneSlices(_ThroughPlane):
    def forward(self, own: Tensor, thick: Tensor, added: Tensor) -> Tensor:
        """`own` is the middle slice of `thick`, with its extremes."""
        thin = through_plane.thin_slices(thick, added, self.matrix)
        raised = torch.maximum(thin, _floor(thick.amin(1, keepdim=True)))
        # Raising only the dips would brighten noisy air.
        return _with_extremes(thin + through_plane.without_region_mean(raised - thin), own)

    def inputs(self) -> list[Input]:
        return [_slices(1), _slices(CONTEXT), _slices(self.scale)]


def _floor(hu: Tensor) -> Tensor:
    """Returns the lowest value near each pixel, or that of air if it is lower."""
    return -max_pool2d(-hu, 5, 1, 2).clamp(min=-in_plane.FLOOR_HU)


def _with_extremes(result: Tensor, divided: Tensor) -> Tensor:
    """Rounds to HU. Padding and metal are not predicted: each such voxel is only divided."""
    extreme = (divided <= PADDING_HU) | (divided > METAL_HU)
    return torch.where(extreme, divided, result.clamp(PADDING_HU + 1, METAL_HU)).round().to(torch.int16)
