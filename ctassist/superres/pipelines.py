"""Upscaling in two steps: the network adds detail, tile by tile, and then whole slices are put together.

After a change, run `ctassist.inference.export` on this module.
"""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.networks.lean_feedback import LeanFeedbackConfig, LeanFeedbackNet
from ctassist.superres.earlier.configs import SLICE_UNET, UNFACTORISED_X2
from ctassist.superres.mode import UpscalingNetwork
from ctassist.superres.slice_profile import CONTEXT, TERMS
from ctassist.superres.with_torch import finer, in_plane, thinner
from ctassist.superres.with_torch.examples import COLUMNS, ROWS, slices_input
from ctassist.superres.with_torch.finishing import (
    floor,
    not_below_air,
    with_extremes,
    without_dips_beside_bone,
    without_shift,
)
from ctassist.superres.with_torch.presets import scale_config, stored_config

FLOOR_ROUNDS = 2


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
        return [shipped_config(UpscalingNetwork.SLICES.job), SLICE_UNET]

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
        shipped = [stored_config(scale_config(scale, "shipped")) for scale in (2, 4, 8)]
        return [*shipped, UNFACTORISED_X2]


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
