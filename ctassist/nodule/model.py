"""The nodule network, loaded once and run on slices of a window."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ctassist.errors import InputError
from ctassist.networks.device import choose_device, describe_device, for_inference
from ctassist.networks.dfnet import DFNet, DFNetConfig
from ctassist.networks.weights import SHIPPED, load_weights, modified
from ctassist.nodule.inputs import CHANNELS, presence_logits

BATCH_PIXELS = 32 * 64 * 64


class NoduleModel:
    def __init__(self, path: Path) -> None:
        weights = load_weights(path, "nodule")
        self.name = weights.name
        self.device = choose_device()
        self.device_name = describe_device(self.device)
        self.config = DFNetConfig(**weights.settings["network"])
        self.network = for_inference(DFNet(self.config), weights.tensors)

    @property
    def takes_clicks(self) -> bool:
        """The `paper` preset does not: it segments single, centred slices."""
        return self.config.in_channels == CHANNELS

    @torch.inference_mode()
    def run(self, channels: np.ndarray) -> torch.Tensor:
        batches = torch.from_numpy(channels).split(max(1, BATCH_PIXELS // channels[0, 0].size))
        return torch.cat(
            [self.network(batch.to(self.device, memory_format=torch.channels_last)).cpu() for batch in batches]
        )

    def predict(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per slice: each pixel's probability of being lesion, and the logit of a nodule at the click."""
        output = self.run(channels)
        return output[:, 0].sigmoid().numpy(), presence_logits(torch.from_numpy(channels), output).numpy()


def load_model(weights: Path | None = None) -> NoduleModel:
    """The shipped model, or the click model in `weights`. It is read again only if the file changes."""
    path = weights or SHIPPED / "nodule.safetensors"
    model = _cached(path, modified(path))
    if not model.takes_clicks:
        raise InputError("bad_weights", path=str(path), reason="its network takes no click")
    return model


@lru_cache(maxsize=2)
def _cached(path: Path, _modified: int) -> NoduleModel:
    return NoduleModel(path)
