"""The networks that a task's steps need, loaded once and run on a few slices at a time."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctassist.inference import SHIPPED, Device, Weights, cached_model, choose_device, describe_device, load_weights
from ctassist.inference.weights import unusable
from ctassist.superres.earlier.stages import earlier_stage
from ctassist.superres.mode import MODES, UpscalingNetwork
from ctassist.superres.running.stages import PixelStage, ScaleStage, SliceStage, Stage
from ctassist.superres.steps import Section, Steps, centres

TIMED_PIXELS = 192
GPU_OUTPUT_PIXELS = 4 * 1024**2
JOBS = tuple(each.job for each in (*UpscalingNetwork, *MODES))


def load_stage(path: Path) -> tuple[str, Stage]:
    """Returns a weights file's job, and its stage. The file is read again only if it changes."""
    return cached_model(_load, path, files=[path])


def _load(path: Path) -> tuple[str, Stage]:
    weights = load_weights(path, *JOBS)
    try:
        return weights.job, stage_class(weights)(weights)
    except KeyError as error:
        raise unusable(path, "damaged") from error


def stage_class(weights: Weights) -> type[Stage]:
    if earlier := earlier_stage(weights):
        return earlier
    if "scale" in weights.settings.get("network", {}):
        return ScaleStage
    return PixelStage if weights.job == UpscalingNetwork.PIXELS.job else SliceStage


def stages_for(steps: Steps, weights: Path | None) -> list[Stage]:
    """Returns the stages in the order in which they run. `weights` replace the network that they were trained as."""
    jobs = steps.jobs
    own: dict[str, Stage] = {}
    if weights:
        found, stage = load_stage(weights)
        job = UpscalingNetwork.SLICES.job if isinstance(stage, SliceStage) else found
        if steps.mode and found == steps.mode.job:
            job = jobs[0]
        if job not in jobs:
            raise unusable(weights, "for_other_job", found=found, wanted=" or ".join(jobs))
        own[job] = stage
    return [own.get(job) or load_stage(SHIPPED / f"{job}.safetensors")[1] for job in jobs]


def weights_name(path: Path) -> str:
    """Names weights for any kind of upscaling."""
    return load_stage(path)[1].name


def names_for(steps: Steps, weights: Path | None) -> str:
    return ", ".join(stage.name for stage in stages_for(steps, weights))


def networks_for(steps: Steps, weights: Path | None) -> list[tuple[str, str]]:
    """Returns what each network that runs is, as a marked text, and the name of its weights file."""
    return [(stage.title, stage.file_name) for stage in stages_for(steps, weights)]


def describe(steps: Steps, weights: Path | None, pixels: int) -> tuple[str, int]:
    """Returns the weights' names, and how many slices of this size to send at once."""
    name = names_for(steps, weights)
    if choose_device() is Device.CPU:
        return name, 1
    return name, max(1, int(GPU_OUTPUT_PIXELS / (pixels * math.prod(steps.ratios))))


def upscale_sections(sections: Sequence[Section], steps: Steps, weights: Path | None) -> list[np.ndarray]:
    """Returns, for each section, the int16 slices that it becomes."""
    results = [section.context for section in sections]
    for stage in stages_for(steps, weights):
        results = [stage.upscale(hu, section.heights, steps) for hu, section in zip(results, sections, strict=True)]
    return results


def seconds_per_voxel(steps: Steps, weights: Path | None) -> float:
    """Measures the time for a voxel of the input, on one tile."""
    context = np.zeros((len(steps.context(0, 1)), TIMED_PIXELS, TIMED_PIXELS), np.int16)
    heights = centres(1, round(steps.ratios[0]))
    upscale_sections([Section(context[:, :32, :32], heights)], steps, weights)
    started = time.perf_counter()
    upscale_sections([Section(context, heights)], steps, weights)
    return (time.perf_counter() - started) / TIMED_PIXELS**2


def warm_up() -> str:
    load_stage(SHIPPED / f"{UpscalingNetwork.SLICES.job}.safetensors")
    return describe_device()
