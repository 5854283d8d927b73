"""The two optic networks, loaded once."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ctassist.networks.deeplab import DeepLab, DeepLabConfig
from ctassist.networks.device import choose_device, describe_device, for_inference
from ctassist.networks.dsrf import DSRF, DSRFConfig
from ctassist.networks.weights import SHIPPED, load_weights, modified

JOBS = ("optic-orbits", "optic-contours")
BATCH = 16


class OpticModel:
    def __init__(self, folder: Path) -> None:
        orbits, contours = (load_weights(folder / f"{job}.safetensors", job) for job in JOBS)
        self.name = f"{orbits.name}; {contours.name}"
        self.patients: set[str] = {*orbits.settings["patients"], *contours.settings["patients"]}
        self.usual: dict[str, list[float]] = contours.settings["usual"]
        self.device = choose_device()
        self.device_name = describe_device(self.device)
        self._locator = for_inference(DeepLab(DeepLabConfig(**orbits.settings["network"])), orbits.tensors)
        self._contourer = for_inference(DSRF(DSRFConfig(**contours.settings["network"])), contours.tensors)

    @torch.inference_mode()
    def orbits(self, channels: np.ndarray) -> np.ndarray:
        """Each pixel's probability of lying in an orbit."""
        return torch.cat([self._locator(x).softmax(1)[:, 1].cpu() for x in self._batches(channels)]).numpy()

    @torch.inference_mode()
    def contours(self, channels: np.ndarray) -> np.ndarray:
        """Probabilities (n, structure, y, x)."""
        return torch.cat([self._contourer(x)[-1].fused.sigmoid().cpu() for x in self._batches(channels)]).numpy()

    def _batches(self, channels: np.ndarray) -> tuple[torch.Tensor, ...]:
        return torch.from_numpy(channels).to(self.device, memory_format=torch.channels_last).split(BATCH)


def load_model(weights: Path | None = None) -> OpticModel:
    """The shipped networks, or those in the folder `weights`. They are read again only if a file changes."""
    folder = weights or SHIPPED
    return _cached(folder, tuple(modified(folder / f"{job}.safetensors") for job in JOBS))


@lru_cache(maxsize=2)
def _cached(folder: Path, _modified: tuple[int, ...]) -> OpticModel:
    return OpticModel(folder)


def warm_up() -> str:
    return load_model().device_name
