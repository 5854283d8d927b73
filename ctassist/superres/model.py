"""An upscaling network, loaded once and run on a few slices at a time."""

import time
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice, pairwise, product
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from ctassist.files import modified
from ctassist.inference.device import choose_device, describe_device
from ctassist.inference.runner import Runner
from ctassist.inference.weights import SHIPPED, load_weights
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.superres import in_plane, through_plane
from ctassist.superres.mode import MODES, NEIGHBOURS, Mode

# Scanners pad with -1500 or less; ringing beside real air stays above this.
PADDING_HU = -1400
METAL_HU = 3071
TILE, GPU_TILE = 192, 1024
FLOOR_ROUNDS = 2
GPU_OUTPUT_PIXELS = 32 * 1024**2


class UpscaleModel:
    def __init__(self, path: Path, mode: Mode) -> None:
        weights = load_weights(path, mode.job)
        self.name, self.mode = weights.name, mode
        network = weights.build(lambda config: ErrorFeedbackNet(ErrorFeedbackConfig(**config)))
        self.config = network.config
        widths = self.config.small_width + self.config.large_width * self.config.scale**2
        self._runner = Runner(network, pixel_bytes=64 * widths, half=True)

    def slices_at_once(self, pixels: int) -> int:
        return (
            1
            if choose_device().type == "cpu"
            else max(1, GPU_OUTPUT_PIXELS // (pixels * int(np.prod(self.mode.factors))))
        )

    def stream(self, contexts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """For each context, the slices that it becomes."""
        remaining = iter(contexts)
        for first in remaining:
            group = np.stack([first, *islice(remaining, self.slices_at_once(first[0].size) - 1)])
            yield from np.split(self.upscale(group), len(group))

    def upscale(self, contexts: np.ndarray) -> np.ndarray:
        """From (n, context, rows, columns), each slice with the neighbours that the mode needs, to int16 slices."""
        tissue = np.array([[_without_extremes(hu) for hu in context] for context in contexts])
        own = contexts[:, NEIGHBOURS if self.mode.through_plane else 0, None].astype(np.float32)
        return (
            self._runner.map(self._predict, np.concatenate([own, tissue], 1), 1).flatten(0, 1).to(torch.int16).numpy()
        )

    def _predict(self, network: nn.Module, batch: Tensor) -> Tensor:
        own, tissue = batch[:, :1], batch[:, 1:].contiguous()
        result = (self._thin if self.mode.through_plane else self._fine)(partial(self._tiled, network), tissue)
        # Padding and metal are not predicted: each such voxel is only divided.
        divided = nn.functional.interpolate(own, result.shape[2:], mode="nearest-exact")
        extreme = (divided <= PADDING_HU) | (divided > METAL_HU)
        return torch.where(extreme, divided, result.clamp(PADDING_HU + 1, METAL_HU)).round()

    def _fine(self, network: in_plane.Network, small: Tensor) -> Tensor:
        large = in_plane.predict(network, small, self.mode.scale)
        # Sharpening an edge must not push the air beside it below what the scan holds there.
        floor = in_plane.enlarge(_floor(small), self.mode.scale)
        for _ in range(FLOOR_ROUNDS):
            large = in_plane.make_faithful(torch.maximum(large, floor), small)
        return large

    def _thin(self, network: in_plane.Network, thick: Tensor) -> Tensor:
        thin = through_plane.predict(network, thick, self.mode.scale)
        raised = torch.maximum(thin, _floor(thick.amin(1, keepdim=True)))
        # Raising only the dips would brighten noisy air.
        return raised - in_plane.local_mean((raised - thin).mean(1, keepdim=True), through_plane.REGION_PIXELS)

    def _tiled(self, network: nn.Module, image: Tensor, interpolated: Tensor) -> Tensor:
        """Tiles overlap by the network's whole reach, so the result is as if there were none."""
        result, scale, reach = torch.empty_like(interpolated), self.config.scale, self.config.reach

        def spans(size: int) -> list[tuple[slice, ...]]:
            ends = np.linspace(0, size, -(-size // (TILE if image.is_cpu else GPU_TILE)) + 1).astype(int).tolist()
            found: list[tuple[slice, ...]] = []
            for start, stop in pairwise(ends):
                low, high = max(start - reach, 0), min(stop + reach, size)
                large = ((low, high), (start - low, stop - low), (start, stop))
                found.append((slice(low, high), *(slice(a * scale, b * scale) for a, b in large)))
            return found

        for rows, columns in product(*map(spans, image.shape[2:])):
            read, read_large, keep, write = ((..., *pair) for pair in zip(rows, columns, strict=True))
            result[write] = network(image[read], interpolated[read_large])[keep]
        return result


def _floor(hu: Tensor) -> Tensor:
    return -torch.nn.functional.max_pool2d(-hu, 5, 1, 2).clamp(min=-in_plane.FLOOR_HU)


def _without_extremes(hu: np.ndarray) -> np.ndarray:
    """Padding takes the nearest real value, so that it has no edge that could ring."""
    padding = hu <= PADDING_HU
    if padding.any() and not padding.all():
        hu = hu.take(_nearest_real(padding.tobytes(), padding.shape))
    return hu.clip(PADDING_HU, METAL_HU).astype(np.float32)


@lru_cache(maxsize=2)
def _nearest_real(padding: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """All slices of a scan have the same padding."""
    inside = np.frombuffer(padding, bool).reshape(shape)
    return np.ravel_multi_index(
        tuple(ndimage.distance_transform_edt(inside, return_distances=False, return_indices=True)), shape
    )


def load_model(mode: Mode, weights: Path | None = None) -> UpscaleModel:
    """The shipped network, or the one in `weights`. It is read again only if the file changes."""
    path = weights or SHIPPED / f"{mode.job}.safetensors"
    return _cached(path, mode, modified(path))


@lru_cache(maxsize=5)
def _cached(path: Path, mode: Mode, _modified: object) -> UpscaleModel:
    return UpscaleModel(path, mode)


def weights_name(path: Path) -> str:
    """Of weights for any mode."""
    job = load_weights(path, *(mode.job for mode in MODES)).job
    return load_model(next(mode for mode in MODES if mode.job == job), path).name


def describe(mode: Mode, weights: Path | None, pixels: int) -> tuple[str, int]:
    """The weights' name, and how many slices of this size to send at once."""
    model = load_model(mode, weights)
    return model.name, model.slices_at_once(pixels)


def upscale_contexts(contexts: list[np.ndarray], mode: Mode, weights: Path | None) -> np.ndarray:
    return load_model(mode, weights).upscale(np.stack(contexts))


def seconds_per_voxel(mode: Mode, weights: Path | None) -> float:
    """Of the input, as measured now on one tile."""
    model = load_model(mode, weights)
    contexts = np.zeros((1, len(mode.context(0, 1)), TILE, TILE), np.int16)
    model.upscale(contexts[..., :32, :32])
    started = time.perf_counter()
    model.upscale(contexts)
    return (time.perf_counter() - started) * (1 + model.config.reach / TILE) ** 2 / TILE**2


def warm_up() -> str:
    load_model(Mode(2))
    return describe_device()
