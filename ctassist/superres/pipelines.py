"""Upscaling in two steps: the network adds detail, tile by tile, and then whole slices are put together.

After a change, run `ctassist.inference.export` on this module.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.networks.lean_feedback import LeanFeedbackConfig, LeanFeedbackNet
from ctassist.superres import finer, in_plane, thinner
from ctassist.superres.finishing import floor, not_below_air, with_extremes, without_dips_beside_bone, without_shift
from ctassist.superres.mode import UpscalingNetwork
from ctassist.superres.presets import scale_config, stored_config
from ctassist.superres.slice_profile import CONTEXT, TERMS

FLOOR_ROUNDS = 2
ROWS, COLUMNS = 24, 40


def slices_input(channels: int, scale: int = 1) -> Input:
    return Input((2, channels, ROWS * scale, COLUMNS * scale), free_axes=(0, 2, 3))


class _Lean(Pipeline):
    NETWORK: UpscalingNetwork

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = LeanFeedbackNet(LeanFeedbackConfig(**config))

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(cls.NETWORK.job)]


class SliceDetail(_Lean):
    NETWORK = UpscalingNetwork.SLICES

    def forward(self, thick: Tensor, conditions: Tensor) -> Tensor:
        return without_shift(thinner.added_series(self.network, thick, conditions))

    def inputs(self) -> list[Input]:
        return [slices_input(CONTEXT), Input((2, 2))]


class ThinnerSlices(Pipeline):
    @classmethod
    def shipped_configs(cls) -> list[Config]:
        """The second is the U-Net's of 0.3.0."""
        unet = {"widths": [32, 48, 64], "blocks_down": [1, 1, 1], "blocks_up": [2, 1, 1]}
        return [
            shipped_config(UpscalingNetwork.SLICES.job),
            {"in_channels": thinner.CHANNELS, "out_channels": TERMS, **unet},
        ]

    def forward(self, own: Tensor, thick: Tensor, series: Tensor, terms: Tensor, guess: Tensor) -> Tensor:
        """`own` is the middle slice of `thick`, with its extremes."""
        thin = not_below_air(thinner.thin_slices(thick, series, terms, guess), thick)
        return with_extremes(without_dips_beside_bone(thin, thick), own)

    def inputs(self) -> list[Input]:
        matrices = [Input((2, 3, length), free_axes=(0, 1)) for length in (TERMS, CONTEXT)]
        return [slices_input(1), slices_input(CONTEXT), slices_input(TERMS), *matrices]


class PixelDetail(_Lean):
    NETWORK = UpscalingNetwork.PIXELS

    def forward(self, small: Tensor) -> Tensor:
        return finer.added_detail(self.network, small)

    def inputs(self) -> list[Input]:
        return [slices_input(1)]


class _InPlane(Pipeline):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.scale = config["scale"]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        """Lists those of the `shipped` preset, and the unfactorised x2 that users trained with CTAssist 0.2.0."""
        configs = [scale_config(scale, "shipped") for scale in (2, 4, 8)]
        return [stored_config(config) for config in (*configs, replace(configs[0], inner_width=0))]


class InPlaneDetail(_InPlane):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = ErrorFeedbackNet(ErrorFeedbackConfig(**config))

    def forward(self, small: Tensor) -> Tensor:
        return in_plane.added_detail(self.network, small, self.scale)

    def inputs(self) -> list[Input]:
        return [slices_input(1)]


class InPlaneSlices(_InPlane):
    def forward(self, own: Tensor, small: Tensor, added: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """`own` is `small` with its extremes. `rows` and `columns` are the matrices of back-projection."""
        large = in_plane.back_project(added, small, self.scale, (rows, columns))
        # Sharpening an edge must not push the air beside it below what the scan holds there.
        lowest = in_plane.enlarge(floor(small), self.scale)
        for _ in range(FLOOR_ROUNDS):
            large = in_plane.back_project(torch.maximum(large, lowest), small, self.scale, (rows, columns))
        return with_extremes(large, interpolate(own, scale_factor=self.scale, mode="nearest"))

    def inputs(self) -> list[Input]:
        matrices = [Input((size, size), free_axes=(0, 1)) for size in (ROWS, COLUMNS)]
        return [slices_input(1), slices_input(1), slices_input(1, self.scale), *matrices]
