"""An upscaling network, loaded once and run on one slice at a time."""

import time
from functools import lru_cache
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ctassist.networks.device import choose_device, describe_device, for_inference
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.networks.weights import SHIPPED, load_weights, modified
from ctassist.superres import in_plane, through_plane
from ctassist.superres.mode import NEIGHBOURS, Mode

# Scanners pad with -1500 or less; ringing beside real air stays above this.
PADDING_HU = -1400
METAL_HU = 3071
TILE = 192
FLOOR_ROUNDS = 2


class UpscaleModel:
    def __init__(self, path: Path, mode: Mode) -> None:
        weights = load_weights(path, mode.job)
        self.name, self.mode = weights.name, mode
        self.device = choose_device()
        self.device_name = describe_device(self.device)
        self.config = ErrorFeedbackConfig(**weights.settings["network"])
        self._network = for_inference(ErrorFeedbackNet(self.config), weights.tensors)

    @torch.inference_mode()
    def upscale(self, context: np.ndarray) -> np.ndarray:
        """From a slice, between its neighbours if the mode needs them, to the int16 slices that it becomes."""
        own = context[NEIGHBOURS if self.mode.through_plane else 0]
        tissue = torch.from_numpy(np.stack([_without_extremes(hu) for hu in context]))[None].to(self.device)
        predict = self._thin if self.mode.through_plane else self._fine
        result = predict(tissue)[0].clamp(PADDING_HU + 1, METAL_HU).cpu().numpy()
        # Padding and metal are not predicted: each such voxel is only divided.
        divided = np.kron(own, np.ones(self.mode.factors[1:], own.dtype))
        return np.rint(np.where((divided <= PADDING_HU) | (divided > METAL_HU), divided, result)).astype(np.int16)

    def _fine(self, small: Tensor) -> Tensor:
        large = in_plane.predict(self._tiled, small, self.mode.scale)
        # Sharpening an edge must not push the air beside it below what the scan holds there.
        floor = in_plane.enlarge(_floor(small), self.mode.scale)
        for _ in range(FLOOR_ROUNDS):
            large = in_plane.make_faithful(torch.maximum(large, floor), small)
        return large

    def _thin(self, thick: Tensor) -> Tensor:
        thin = through_plane.predict(self._tiled, thick, self.mode.scale)
        raised = torch.maximum(thin, _floor(thick.amin(1, keepdim=True)))
        # Raising only the dips would brighten noisy air.
        return raised - in_plane.local_mean((raised - thin).mean(1, keepdim=True), through_plane.REGION_PIXELS)

    def _tiled(self, image: Tensor, interpolated: Tensor) -> Tensor:
        """Tiles overlap by the network's whole reach, so the result is as if there were none."""
        result, scale, reach = torch.empty_like(interpolated), self.config.scale, self.config.reach

        def spans(size: int) -> list[tuple[slice, ...]]:
            ends = np.linspace(0, size, -(-size // TILE) + 1).astype(int).tolist()
            found: list[tuple[slice, ...]] = []
            for start, stop in pairwise(ends):
                low, high = max(start - reach, 0), min(stop + reach, size)
                large = ((low, high), (start - low, stop - low), (start, stop))
                found.append((slice(low, high), *(slice(a * scale, b * scale) for a, b in large)))
            return found

        for rows, columns in product(*map(spans, image.shape[2:])):
            read, read_large, keep, write = ((..., *pair) for pair in zip(rows, columns, strict=True))
            result[write] = self._network(image[read], interpolated[read_large])[keep]
        return result


def _floor(hu: Tensor) -> Tensor:
    return -torch.nn.functional.max_pool2d(-hu, 5, 1, 2).clamp(min=-in_plane.FLOOR_HU)


def _without_extremes(hu: np.ndarray) -> np.ndarray:
    """Padding takes the nearest real value, so that it has no edge that could ring."""
    padding = hu <= PADDING_HU
    if padding.any() and not padding.all():
        hu = hu[tuple(ndimage.distance_transform_edt(padding, return_distances=False, return_indices=True))]
    return hu.clip(PADDING_HU, METAL_HU).astype(np.float32)


def load_model(mode: Mode, weights: Path | None = None) -> UpscaleModel:
    """The shipped network, or the one in `weights`. It is read again only if the file changes."""
    path = weights or SHIPPED / f"{mode.job}.safetensors"
    return _cached(path, mode, modified(path))


@lru_cache(maxsize=5)
def _cached(path: Path, mode: Mode, _modified: int) -> UpscaleModel:
    return UpscaleModel(path, mode)


def weights_name(mode: Mode) -> str:
    return load_model(mode).name


def upscale_contexts(contexts: list[np.ndarray], mode: Mode) -> np.ndarray:
    return np.concatenate([load_model(mode).upscale(context) for context in contexts])


def seconds_per_voxel(mode: Mode) -> float:
    """Of the input, as measured now on one tile."""
    model = load_model(mode)
    context = np.zeros((len(mode.context(0, 1)), TILE, TILE), np.int16)
    model.upscale(context[:, :32, :32])
    started = time.perf_counter()
    model.upscale(context)
    return (time.perf_counter() - started) * (1 + model.config.reach / TILE) ** 2 / TILE**2


def warm_up() -> str:
    return load_model(Mode(2)).device_name
