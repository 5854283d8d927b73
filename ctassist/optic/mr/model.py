"""The two networks for T1: one finds how the head lies, and the other draws organs in windows of the atlas."""

from dataclasses import dataclass
from pathlib import Path

from ctassist.errors import InputError
from ctassist.inference import SHIPPED, Runner, cached_model, load_weights

LOCATOR_JOB, OUTLINER_JOB = JOBS = ("mr-pose", "mr-contours")
LOCATOR_PIPELINE = "ctassist.optic.mr.pipelines:AtlasShifts"
OUTLINER_PIPELINE = "ctassist.optic.mr.pipelines:MrOrgans"


@dataclass(frozen=True, eq=False)
class Model:
    locator: Runner
    outliner: Runner
    name: str


def load_model(weights: Path | None = None) -> Model:
    """Loads the networks from a folder, or from any file in it. The shipped ones stand in for those that it lacks."""
    weights = weights or SHIPPED
    if not weights.exists():
        raise InputError("not_found", path=str(weights))
    files = []
    for job in JOBS:
        own = (weights.parent if weights.is_file() else weights) / f"{job}.safetensors"
        files.append(own if own.is_file() else SHIPPED / own.name)
    return cached_model(_load, *files, files=files)


def _load(locator_file: Path, outliner_file: Path) -> Model:
    locator, outliner = load_weights(locator_file, LOCATOR_JOB), load_weights(outliner_file, OUTLINER_JOB)
    runners = Runner(LOCATOR_PIPELINE, locator), Runner(OUTLINER_PIPELINE, outliner)
    return Model(*runners, f"{locator.name}; {outliner.name}")
