"""An upscaling network, loaded once and run on a few slices at a time."""

import math
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ctassist.inference import SHIPPED, Device, Runner, cached_model, choose_device, describe_device, load_weights
from ctassist.superres.back_projection import round_trip_inverse
from ctassist.superres.extremes import without_extremes
from ctassist.superres.mode import MODES, NEIGHBOURS, Mode
from ctassist.superres.tiles import reach, tiles

IN_PLANE = ("ctassist.superres.pipelines:InPlaneDetail", "ctassist.superres.pipelines:InPlaneSlices")
THROUGH_PLANE = ("ctassist.superres.pipelines:ThroughPlaneDetail", "ctassist.superres.pipelines:ThroughPlaneSlices")
# The longest side of a tile, by how much its pixels are enlarged.
TILE_PIXELS = {1: 256, 2: 256, 4: 192, 8: 128}
TIMED_PIXELS = 192
GPU_OUTPUT_PIXELS = 4 * 1024**2


def pipelines(mode: Mode) -> tuple[str, str]:
    """Names the pipeline that runs the network on a tile, and the one that puts the slices together."""
    return THROUGH_PLANE if mode.through_plane else IN_PLANE


class UpscaleModel:
    def __init__(self, path: Path, mode: Mode) -> None:
        weights = load_weights(path, mode.job)
        self.name, self.mode = weights.name, mode
        detail, slices = pipelines(mode)
        self._detail, self._slices = Runner(detail, weights, in_parts=True), Runner(slices, weights)
        self.reach = reach(weights.settings["network"])

    def slices_at_once(self, pixels: int) -> int:
        if choose_device() is Device.CPU:
            return 1
        return max(1, GPU_OUTPUT_PIXELS // (pixels * math.prod(self.mode.factors)))

    def stream(self, contexts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yields, for each context, the slices that it becomes."""
        remaining = iter(contexts)
        for first in remaining:
            group = np.stack([first, *islice(remaining, self.slices_at_once(first[0].size) - 1)])
            yield from np.split(self.upscale(group), len(group))

    def upscale(self, contexts: np.ndarray) -> np.ndarray:
        """Maps (n, context, rows, columns), each slice with the neighbours that the mode needs, to int16 slices."""
        slices = contexts.reshape(-1, *contexts.shape[2:])
        tissue = np.stack([without_extremes(hu) for hu in slices]).reshape(contexts.shape)
        own = contexts[:, NEIGHBOURS if self.mode.through_plane else 0, None].astype(np.float32)
        inputs = [own, tissue, np.stack([self._added_detail(context) for context in tissue])]
        if not self.mode.through_plane:
            inputs += [round_trip_inverse(size, self.mode.scale) for size in contexts.shape[2:]]
        (result,) = self._slices.run(*inputs)
        return result.reshape(-1, *result.shape[2:])

    def _added_detail(self, context: np.ndarray) -> np.ndarray:
        """Runs the network on tiles. They overlap by its whole reach, so they leave no seam."""
        _, rows, columns = context.shape
        thin_slices, scale, _ = self.mode.factors
        added = np.zeros((thin_slices, rows * scale, columns * scale), np.float32)
        boxes = tiles(context, TILE_PIXELS[scale])
        seen = [[slice(max(span.start - self.reach, 0), span.stop + self.reach) for span in box] for box in boxes]
        details = self._detail.run_each([[context[None, :, y, x]] for y, x in seen])
        for (y, x), (seen_y, seen_x), (detail,) in zip(boxes, seen, details, strict=True):
            kept = detail[0, :, _enlarged(y, scale, seen_y.start), _enlarged(x, scale, seen_x.start)]
            added[:, _enlarged(y, scale), _enlarged(x, scale)] = kept
        return added


def _enlarged(span: slice, scale: int, origin: int = 0) -> slice:
    return slice((span.start - origin) * scale, (span.stop - origin) * scale)


def load_model(mode: Mode, weights: Path | None = None) -> UpscaleModel:
    """Loads the shipped network, or the one in `weights`. It is read again only if the file changes."""
    path = weights or SHIPPED / f"{mode.job}.safetensors"
    return cached_model(UpscaleModel, path, mode, files=[path])


def weights_name(path: Path) -> str:
    """Names weights for any mode."""
    job = load_weights(path, *(mode.job for mode in MODES)).job
    return load_model(next(mode for mode in MODES if mode.job == job), path).name


def describe(mode: Mode, weights: Path | None, pixels: int) -> tuple[str, int]:
    """Returns the weights' name, and how many slices of this size to send at once."""
    model = load_model(mode, weights)
    return model.name, model.slices_at_once(pixels)


def upscale_contexts(contexts: list[np.ndarray], mode: Mode, weights: Path | None) -> np.ndarray:
    return load_model(mode, weights).upscale(np.stack(contexts))


def seconds_per_voxel(mode: Mode, weights: Path | None) -> float:
    """Measures the time for a voxel of the input, on one tile."""
    model = load_model(mode, weights)
    contexts = np.zeros((1, len(mode.context(0, 1)), TIMED_PIXELS, TIMED_PIXELS), np.int16)
    model.upscale(contexts[..., :32, :32])
    started = time.perf_counter()
    model.upscale(contexts)
    return (time.perf_counter() - started) / TIMED_PIXELS**2


def warm_up() -> str:
    load_model(Mode(2))
    return describe_device()
