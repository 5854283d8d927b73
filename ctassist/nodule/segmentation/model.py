"""The nodule network, loaded once and run on slices of a window."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ctassist.errors import InputError
from ctassist.errors.networks import REASONS
from ctassist.files import modified
from ctassist.inference.runner import Runner
from ctassist.inference.weights import SHIPPED, load_weights
from ctassist.networks.dfnet import DFNet, DFNetConfig
from ctassist.nodule.segmentation.inputs import CHANNELS, UNCORRECTED_CHANNELS, presence_logits

BATCH_PIXELS = 32 * 64 * 64


class NoduleModel:
    def __init__(self, path: Path) -> None:
        weights = load_weights(path, "nodule")
        self.name = weights.name
        network = weights.build(lambda config: DFNet(DFNetConfig(**config)))
        self.config = network.config
        self._runner = Runner(network, pixel_bytes=64 * self.config.widths[0], half=True)

    @property
    def takes_clicks(self) -> bool:
        """The `paper` preset does not: it segments single, centred slices."""
        return self.config.in_channels in (CHANNELS, UNCORRECTED_CHANNELS)

    def run(self, channels: np.ndarray) -> torch.Tensor:
        batch = max(1, BATCH_PIXELS // channels[0, 0].size)
        return self._runner.map(lambda network, x: network(x).float(), channels[:, : self.config.in_channels], batch)

    def predict(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per slice: each pixel's probability of being lesion, and the logit of a nodule at the click."""
        output = self.run(channels)
        return output[:, 0].sigmoid().numpy(), presence_logits(torch.from_numpy(channels), output).numpy()


def load_model(weights: Path | None = None) -> NoduleModel:
    """The shipped model, or the click model in `weights`. It is read again only if the file changes."""
    path = weights or SHIPPED / "nodule.safetensors"
    model = _cached(path, modified(path))
    if not model.takes_clicks:
        raise InputError("bad_weights", path=str(path), reason=REASONS["no_click"])
    return model


def weights_name(path: Path) -> str:
    return load_model(path).name


@lru_cache(maxsize=2)
def _cached(path: Path, _modified: object) -> NoduleModel:
    return NoduleModel(path)
