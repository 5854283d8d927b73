"""The optic networks, loaded once: the orbit finder, DSRF, the U-Net that checks it, and two for diseases."""

from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from ctassist.errors import InputError
from ctassist.inference import SHIPPED, Runner, Weights, cached_model, describe_device, load_weights
from ctassist.inference.weights import unusable
from ctassist.optic.contouring.shape_model import ShapeModel

ORBITS_JOB, DSRF_JOB, UNET_JOB = "optic-orbits", "optic-dsrf", "optic-contours"
"""Until CTAssist 0.3.0 the last was the only contouring network, and could be a DSRF too."""
SELLA_JOB, ORBIT_DISEASE_JOB = DISEASE_JOBS = ("optic-sella", "optic-orbit-diseases")
JOBS = (ORBITS_JOB, DSRF_JOB, UNET_JOB, *DISEASE_JOBS)
SELLA_PIPELINE = "ctassist.optic.contouring.pipelines:SellaContours"
ORBIT_PIPELINE = "ctassist.optic.contouring.pipelines:OrbitProbability"
SIDE_PIPELINE = "ctassist.optic.contouring.pipelines:SideContours"
SLICE_PIPELINE = "ctassist.optic.contouring.pipelines:SliceContours"
FINDER_BATCH = 4
HELPERS = (*DISEASE_JOBS, "skull-base-", "mr-")
"""Prefixes of the networks that are trained separately. If a folder holds only those, the rest are shipped."""


class Contourer:
    """One contouring network."""

    def __init__(self, weights: Weights) -> None:
        self.is_slicewise = weights.job != ORBIT_DISEASE_JOB and "shape_model" not in weights.settings
        """Whether the weights are from CTAssist 0.2.0."""
        self._runner = Runner(SLICE_PIPELINE if self.is_slicewise else SIDE_PIPELINE, weights)

    def probabilities(self, windows: np.ndarray) -> np.ndarray:
        """Returns the probabilities in each window, with the network's outputs along the second axis."""
        return self._runner.map(windows, batch=1)[0]


class OpticModel:
    """The orbit finder, the contouring networks of a folder, and what was fitted to the training contours."""

    def __init__(self, folder: Path, dsrf_only: bool) -> None:
        stems = [path.stem for path in folder.glob("*.safetensors")]
        pathway = SHIPPED if stems and all(stem.startswith(HELPERS) for stem in stems) else folder
        orbits, contouring = _load(pathway, ORBITS_JOB), contouring_weights(pathway)
        sella, diseases = (_load(folder if job in stems else SHIPPED, job) for job in DISEASE_JOBS)
        if dsrf_only:
            contouring = [weights for weights in contouring if is_dsrf(weights)]
            if not contouring:
                raise unusable(folder, "no_dsrf")
        self.name = "; ".join(weights.name for weights in (orbits, *contouring, sella, diseases))
        try:
            self.finder_patients: set[str] = set(orbits.settings["patients"])
            self.disease_patients: set[str] = {*sella.settings["patients"], *diseases.settings["patients"]}
            self.patients: set[str] = set().union(*(weights.settings["patients"] for weights in contouring))
            """Those whom a contouring network has seen."""
            self.usual: dict[str, list[float]] = contouring[0].settings["usual"]
            self.shape = _shape_model(contouring[0].settings)
        except (KeyError, TypeError, ValueError) as error:
            raise unusable(contouring[0].path, "damaged") from error
        self._finder = Runner(ORBIT_PIPELINE, orbits)
        self._sella = Runner(SELLA_PIPELINE, sella)
        self.orbit_diseases = Contourer(diseases)
        self.contourers = tuple(map(Contourer, contouring))
        """DSRF first, and the quickest last."""

    @property
    def is_slicewise(self) -> bool:
        """Such weights know no eyes, so the shipped networks find those and the pose."""
        return self.contourers[-1].is_slicewise

    def orbits(self, channels: np.ndarray) -> np.ndarray:
        """Returns each pixel's probability of lying in an orbit."""
        return self._finder.map(channels, batch=FINDER_BATCH)[0]

    def sella(self, windows: np.ndarray) -> np.ndarray:
        """Returns each voxel's probability of lying in a mass, and in the chiasm."""
        return self._sella.map(windows, batch=1)[0]


def is_dsrf(weights: Weights) -> bool:
    return "encoder_widths" in weights.settings.get("network", ())


def contouring_weights(folder: Path) -> list[Weights]:
    """Reads the contouring networks that a folder holds. It must hold one."""
    weights = [_load(folder, job) for job in (DSRF_JOB, UNET_JOB) if weights_file(folder, job).exists()]
    if not weights:
        raise InputError("not_found", path=str(weights_file(folder, DSRF_JOB)))
    return weights


def weights_file(folder: Path, job: str) -> Path:
    return folder / f"{job}.safetensors"


def _load(folder: Path, job: str) -> Weights:
    return load_weights(weights_file(folder, job), job)


def _shape_model(settings: dict[str, Any]) -> ShapeModel:
    if "shape_model" in settings:
        return ShapeModel.from_settings(settings["shape_model"])
    return replace(load_model().shape, chiasm_mm3=geometric_mean(settings["usual"]["chiasm_mm3"]))


def load_model(weights: Path | None = None, dsrf_only: bool = False) -> OpticModel:
    """Returns the shipped networks, or those in the folder `weights`. They are read again only if a file changes.

    Any of the files stands for its folder.
    """
    folder = weights or SHIPPED
    if folder.is_file():
        if folder.stem not in JOBS and not folder.stem.startswith(HELPERS):
            raise unusable(folder, "not_optic")
        folder = folder.parent
    return cached_model(OpticModel, folder, dsrf_only, files=[weights_file(folder, job) for job in JOBS])


def weights_name(path: Path) -> str:
    return load_model(path).name


def warm_up() -> str:
    load_model()
    return describe_device()
