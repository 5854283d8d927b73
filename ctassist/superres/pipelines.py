"""Upscaling in two steps: the network adds detail, tile by tile, and then whole slices are put together.

After a change, run `ctassist.inference.export` on this module.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import interpolate, max_pool2d

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.networks.residual_unet import ResidualUNet, ResidualUNetConfig
from ctassist.superres import finer, in_plane, slice_profile, thinner, through_plane
from ctassist.superres.extremes import FLOOR_HU, METAL_HU, PADDING_HU
from ctassist.superres.mode import MODES, Network
from ctassist.superres.paper_model import NEIGHBOURS
from ctassist.superres.presets import network_config, stored_config

FLOOR_ROUNDS = 2
ROWS, COLUMNS = 24, 40
CONTEXT = 2 * NEIGHBOURS + 1


def _slices(channels: int, scale: int = 1) -> Input:
    return Input((2, channels, ROWS * scale, COLUMNS * scale), free_axes=(0, 2, 3))


def _shipped_configs(through_plane: bool) -> list[Config]:
    """Lists those of the `shipped` preset, and the unfactorised ones that users trained with CTAssist 0.2.0."""
    configs = []
    for mode in MODES:
        if mode.through_plane == through_plane:
            config = network_config(mode, "shipped")
            configs.append(stored_config(config))
            if config.inner_width:
                configs.append(stored_config(replace(config, inner_width=0)))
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
        return _with_extremes(_without_dips(through_plane.thin_slices(thick, added, self.matrix), thick), own)

    def inputs(self) -> list[Input]:
        return [_slices(1), _slices(CONTEXT), _slices(self.scale)]


class _ForSpacing(Pipeline):
    NETWORK = Network.SLICES

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(cls.NETWORK.job)]


class ThinnerSeries(_ForSpacing):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = ResidualUNet(ResidualUNetConfig(**config))

    def forward(self, thick: Tensor, conditions: Tensor) -> Tensor:
        return thinner.added_series(self.network, thick, conditions)

    def inputs(self) -> list[Input]:
        return [_slices(slice_profile.CONTEXT), Input((2, 2))]


class ThinnerSlices(_ForSpacing):
    def forward(self, own: Tensor, thick: Tensor, series: Tensor, terms: Tensor, guess: Tensor) -> Tensor:
        """`own` is the middle slice of `thick`, with its extremes."""
        return _with_extremes(_without_dips(thinner.thin_slices(thick, series, terms, guess), thick), own)

    def inputs(self) -> list[Input]:
        lengths = (slice_profile.TERMS, slice_profile.CONTEXT)
        matrices = [Input((2, 3, length), free_axes=(0, 1)) for length in lengths]
        return [_slices(1), _slices(slice_profile.CONTEXT), _slices(slice_profile.TERMS), *matrices]


class FinerDetail(_ForSpacing):
    NETWORK = Network.PIXELS

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = ResidualUNet(ResidualUNetConfig(**config))

    def forward(self, small: Tensor) -> Tensor:
        return finer.added_detail(self.network, small)

    def inputs(self) -> list[Input]:
        return [_slices(1)]


def _without_dips(thin: Tensor, thick: Tensor) -> Tensor:
    raised = torch.maximum(thin, _floor(thick.amin(1, keepdim=True)))
    # Raising only the dips would brighten noisy air.
    return thin + through_plane.without_region_mean(raised - thin)


def _floor(hu: Tensor) -> Tensor:
    """Returns the lowest value near each pixel, or that of air if it is lower."""
    return -max_pool2d(-hu, 5, 1, 2).clamp(min=-FLOOR_HU)


def _with_extremes(result: Tensor, divided: Tensor) -> Tensor:
    """Rounds to HU. Padding and metal are not predicted: each such voxel is only divided."""
    extreme = (divided <= PADDING_HU) | (divided > METAL_HU)
    return torch.where(extreme, divided, result.clamp(PADDING_HU + 1, METAL_HU)).round().to(torch.int16)
