"""The stages of an upscaling. Each runs one network on the tiles of a slice, and puts whole slices together."""

import math
from typing import Any

import numpy as np
from scipy import ndimage

from ctassist.inference import Runner, Weights
from ctassist.superres.running.back_projection import round_trip_inverse
from ctassist.superres.running.extremes import FLOOR_HU, METAL_HU, PADDING_HU, without_extremes
from ctassist.superres.running.lanczos import enlarged
from ctassist.superres.running.tiles import REGION_PIXELS, STRIDE, lean_reach, reach, tiled_detail
from ctassist.superres.slice_profile import NEIGHBOURS, TERMS, linear_guess, terms_at
from ctassist.superres.steps import Steps, centres
from ctassist.wording import mark as _

PIXEL_SCALE = 2
FLOOR_PIXELS = 5
TILE_PIXELS = 256
RIPPLE_PIXELS, UNIFORM_HU = 3, 30.0


class Stage:
    title: str
    """What the network is called. The worker passes it on, and the panel translates it."""
    pipelines: tuple[str, ...]
    """The one that runs the network on a tile, and then any that puts the slices together."""
    multiple = STRIDE
    """The network takes only multiples of this many rows and columns."""
    graph_only = False
    """Whether the network has no code left, and so cannot run on a GPU."""

    def __init__(self, weights: Weights) -> None:
        self.name, self.file_name = weights.name, weights.path.name
        detail, *others = self.pipelines
        self._detail = Runner(detail, weights, in_parts=True, graph_only=self.graph_only)
        self._whole = [Runner(pipeline, weights) for pipeline in others]
        self._config = weights.settings["network"]
        self._reach = self.reach(self._config)

    def upscale(self, slices: np.ndarray, heights: np.ndarray, steps: Steps) -> np.ndarray:
        """Maps a `Section`'s context, or what the stage before made of it, to int16 (slices, rows, columns)."""
        raise NotImplementedError

    @staticmethod
    def reach(config: dict[str, Any]) -> int:
        return lean_reach(config)

    def _added(self, context: np.ndarray, channels: int, scale: int, *told: np.ndarray) -> np.ndarray:
        """Returns the network's output for (slices, rows, columns) of HU."""

        def run(tiles: list[np.ndarray]) -> list[np.ndarray]:
            return [detail for (detail,) in self._detail.run_each([[tile, *told] for tile in tiles])]

        rows, columns = context.shape[1:]
        padded = np.pad(context, ((0, 0), (0, -rows % self.multiple), (0, -columns % self.multiple)), "symmetric")
        shape = (channels, padded.shape[1] * scale, padded.shape[2] * scale)
        # The more a network enlarges, the more memory a tile takes.
        size = min(TILE_PIXELS, round(TILE_PIXELS * math.sqrt(2 / scale)))
        return tiled_detail(run, padded, size, self._reach, shape)[:, : rows * scale, : columns * scale]

    def _put_together(self, *inputs: np.ndarray, shared: tuple[np.ndarray, ...] = ()) -> np.ndarray:
        batch = (np.ascontiguousarray(array, np.float32)[None] for array in inputs)
        return self._whole[0].run(*batch, *shared)[0][0]


class SliceStage(Stage):
    """Makes thinner slices, at any ratio."""

    title = _("the error-feedback network for thinner slices")
    pipelines = ("ctassist.superres.pipelines:SliceDetail", "ctassist.superres.pipelines:ThinnerSlices")

    @staticmethod
    def reach(config: dict[str, Any]) -> int:
        return lean_reach(config) + REGION_PIXELS // 2

    def upscale(self, slices: np.ndarray, heights: np.ndarray, steps: Steps) -> np.ndarray:
        tissue = np.stack([without_extremes(hu) for hu in slices])
        series = self._added(tissue, TERMS, 1, steps.thinning.conditions[None])
        terms = terms_at(heights)
        return self._put_together(slices[NEIGHBOURS, None], tissue, series, terms, terms @ linear_guess(steps.thinning))


class PixelStage(Stage):
    """Makes the pixels of a native scan finer, at any ratio."""

    title = _("the error-feedback network for finer pixels")
    pipelines = ("ctassist.superres.pipelines:PixelDetail",)

    def upscale(self, slices: np.ndarray, heights: np.ndarray, steps: Steps) -> np.ndarray:
        return np.stack([self._finer(hu, steps.ratios[1:]) for hu in slices])

    def _finer(self, hu: np.ndarray, ratios: tuple[float, ...]) -> np.ndarray:
        tissue = without_extremes(hu)
        large = enlarged(tissue, (PIXEL_SCALE, PIXEL_SCALE)) + self._added(tissue[None], 1, PIXEL_SCALE)[0]
        # Sharpening an edge must not push the air beside it below what the scan holds there.
        floor = np.minimum(ndimage.minimum_filter(tissue, FLOOR_PIXELS), FLOOR_HU)
        large = np.maximum(large, floor.repeat(PIXEL_SCALE, 0).repeat(PIXEL_SCALE, 1))
        result = enlarged(large, ratios, hu.shape).clip(PADDING_HU + 1, METAL_HU)
        if hu.min() <= PADDING_HU or hu.max() > METAL_HU:
            rows, columns = (np.floor(places + 0.5).astype(int) for places in map(centres, hu.shape, ratios))
            divided = hu[rows][:, columns]
            result = np.where((divided <= PADDING_HU) | (divided > METAL_HU), divided, result)
        return np.rint(result).astype(np.int16)


class ScaleStage(Stage):
    """Undoes a bicubic reduction by one scale, as the paper does."""

    title = _("the paper's error-feedback network, for shrunk images (on native scans it sharpens noise)")
    pipelines = ("ctassist.superres.pipelines:InPlaneDetail", "ctassist.superres.pipelines:InPlaneSlices")
    multiple = 1
    reach = staticmethod(reach)

    def upscale(self, slices: np.ndarray, heights: np.ndarray, steps: Steps) -> np.ndarray:
        (hu,), scale = slices, self._config["scale"]
        tissue = without_extremes(hu)
        added = self._added(tissue[None], 1, scale)
        if scale > 2:
            added *= _trust(tissue).repeat(scale, 0).repeat(scale, 1)
        inverses = tuple(round_trip_inverse(size, scale) for size in hu.shape)
        return self._put_together(slices, tissue[None], added, shared=inverses)


def _trust(hu: np.ndarray) -> np.ndarray:
    """Returns 1, but 0 in uniform tissue beside the image's edge, where the x4 and x8 networks draw a ripple."""
    variance = ndimage.uniform_filter((hu - ndimage.uniform_filter(hu, 5)) ** 2, 5)
    trust = variance**2 / (variance**2 + UNIFORM_HU**4)
    trust[RIPPLE_PIXELS:-RIPPLE_PIXELS, RIPPLE_PIXELS:-RIPPLE_PIXELS] = 1
    return trust
