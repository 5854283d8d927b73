"""The two optic networks, loaded once."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.errors.networks import REASONS
from ctassist.files import modified
from ctassist.inference.device import describe_device
from ctassist.inference.runner import Runner
from ctassist.inference.weights import SHIPPED, load_weights
from ctassist.networks.deeplab import DeepLab, DeepLabConfig
from ctassist.networks.dsrf import DSRF, DSRFConfig

JOBS = ("optic-orbits", "optic-contours")
BATCH = 16


class OpticModel:
    def __init__(self, folder: Path) -> None:
        orbits, contours = (load_weights(folder / f"{job}.safetensors", job) for job in JOBS)
        self.name = f"{orbits.name}; {contours.name}"
        self.patients: set[str] = {*orbits.settings["patients"], *contours.settings["patients"]}
        self.usual: dict[str, list[float]] = contours.settings["usual"]
        locator = orbits.build(lambda config: DeepLab(DeepLabConfig(**config)))
        contourer = contours.build(lambda config: DSRF(DSRFConfig(**config)))
        self._locator = Runner(locator, pixel_bytes=16 * locator.config.head_width, half=True)
        self._contourer = Runner(contourer, pixel_bytes=128 * contourer.config.decoder_widths[0], half=True)

    def orbits(self, channels: np.ndarray) -> np.ndarray:
        """Each pixel's probability of lying in an orbit."""
        return self._locator.map(lambda network, x: network(x).float().softmax(1)[:, 1], channels, BATCH).numpy()

    def contours(self, channels: np.ndarray) -> np.ndarray:
        """Probabilities (n, structure, y, x)."""
        return self._contourer.map(lambda network, x: network(x)[-1].fused.sigmoid(), channels, BATCH).numpy()


def load_model(weights: Path | None = None) -> OpticModel:
    """The shipped networks, or those in the folder `weights`. They are read again only if a file changes.

    Either of the two files stands for its folder.
    """
    folder = weights or SHIPPED
    if folder.is_file():
        if folder.stem not in JOBS:
            raise InputError("bad_weights", path=str(folder), reason=REASONS["not_optic"])
        folder = folder.parent
    return _cached(folder, tuple(modified(folder / f"{job}.safetensors") for job in JOBS))


@lru_cache(maxsize=2)
def _cached(folder: Path, _modified: object) -> OpticModel:
    return OpticModel(folder)


def weights_name(path: Path) -> str:
    return load_model(path).name


def warm_up() -> str:
    load_model()
    return describe_device()
