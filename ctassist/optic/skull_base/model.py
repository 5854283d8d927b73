"""The networks of the skull base, loaded once: the finder, the brainstem's and the cochlea's."""

from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.inference import SHIPPED, Runner, Weights, cached_model, load_weights
from ctassist.inference.weights import unusable

FINDER_JOB, STEM_JOB, EAR_JOB = JOBS = ("skull-base-finder", "skull-base-brainstem", "skull-base-cochlea")
PIPELINES = {
    FINDER_JOB: "ctassist.optic.skull_base.pipelines:SkullBasePlaces",
    STEM_JOB: "ctassist.optic.skull_base.pipelines:BrainstemProbability",
    EAR_JOB: "ctassist.optic.skull_base.pipelines:CochleaProbability",
}


class SkullBaseNetwork:
    def __init__(self, weights: Weights) -> None:
        self.name = weights.name
        try:
            self.patients: set[str] = set(weights.settings["patients"])
            self.usual: dict[str, list[float]] = dict(weights.settings["usual"])
        except (KeyError, TypeError, ValueError) as error:
            raise unusable(weights.path, "damaged") from error
        self._runner = Runner(PIPELINES[weights.job], weights, in_parts=True)

    def __call__(self, windows: list[np.ndarray]) -> np.ndarray:
        """Returns the answer for each window."""
        return self._runner.map(np.stack(windows), batch=1)[0]


def weights_file(weights: Path | None, job: str) -> Path:
    """Returns a network's file in a folder of weights, for which any of its files may stand.

    The shipped network stands in for one that the folder lacks.
    """
    if weights is not None and not weights.exists():
        raise InputError("not_found", path=str(weights))
    folder = SHIPPED if weights is None else weights.parent if weights.is_file() else weights
    path = folder / f"{job}.safetensors"
    return path if path.exists() else SHIPPED / path.name


def _read(path: Path, job: str) -> SkullBaseNetwork:
    return SkullBaseNetwork(load_weights(path, job))


def load_network(weights: Path | None, job: str) -> SkullBaseNetwork:
    """Reads the network again only if its file has changed."""
    path = weights_file(weights, job)
    return cached_model(_read, path, job, files=[path])


def load_model(weights: Path | None = None) -> dict[str, SkullBaseNetwork]:
    """Returns all three networks, by job."""
    return {job: load_network(weights, job) for job in JOBS}
