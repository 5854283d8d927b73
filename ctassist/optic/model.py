"""The two optic networks, loaded once."""

from pathlib import Path

import numpy as np

from ctassist.inference import SHIPPED, Runner, cached_model, describe_device, load_weights
from ctassist.inference.weights import unusable

JOBS = ("optic-orbits", "optic-contours")
BATCH = 4


class OpticModel:
    def __init__(self, folder: Path) -> None:
        orbits, contours = (load_weights(folder / f"{job}.safetensors", job) for job in JOBS)
        self.name = f"{orbits.name}; {contours.name}"
        self.patients: set[str] = {*orbits.settings["patients"], *contours.settings["patients"]}
        self.usual: dict[str, list[float]] = contours.settings["usual"]
        self._locator = Runner("ctassist.optic.pipelines:OrbitProbability", orbits)
        self._contourer = Runner("ctassist.optic.pipelines:SliceContours", contours)

    def orbits(self, channels: np.ndarray) -> np.ndarray:
        """Each pixel's probability of lying in an orbit."""
        return self._locator.map(channels, batch=BATCH)[0]

    def contours(self, channels: np.ndarray) -> np.ndarray:
        """Probabilities (n, structure, y, x)."""
        return self._contourer.map(channels, batch=BATCH)[0]


def load_model(weights: Path | None = None) -> OpticModel:
    """The shipped networks, or those in the folder `weights`. They are read again only if a file changes.

    Either of the two files stands for its folder.
    """
    folder = weights or SHIPPED
    if folder.is_file():
        if folder.stem not in JOBS:
            raise unusable(folder, "not_optic")
        folder = folder.parent
    return cached_model(OpticModel, folder, files=[folder / f"{job}.safetensors" for job in JOBS])


def weights_name(path: Path) -> str:
    return load_model(path).name


def warm_up() -> str:
    load_model()
    return describe_device()
