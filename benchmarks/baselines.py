"""What each job is timed against. Each function returns seconds."""

import time
import timeit
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from benchmarks.rival_networks import vdsr
from ctassist import Scan
from ctassist.datasets import samples
from ctassist.datasets.heads import load_heads
from ctassist.evaluation.optic.atlas import atlas_labels


def level_set_seconds(scan: Scan, click_mm: Sequence[float], turns: int) -> float:
    """Runs 100 iterations on up to 64 x 64 x 32 voxels, from a ball of three voxels' radius at the click."""
    click = np.rint(scan.grid.to_index(np.array(click_mm))).astype(int)[::-1]
    first, last = np.maximum(click - (32, 32, 16), 0), click + np.array((32, 32, 16))
    image = sitk.Cast(scan.to_sitk()[tuple(map(slice, first.tolist(), last.tolist()))], sitk.sitkFloat32)

    def run() -> sitk.Image:
        seed = sitk.Image(image.GetSize(), sitk.sitkUInt8)
        seed.CopyInformation(image)
        seed[(click - first).tolist()] = 1
        start = sitk.SignedMaurerDistanceMap(sitk.BinaryDilate(seed, [3, 3, 3]), useImageSpacing=True)
        return sitk.ThresholdSegmentationLevelSet(start, image, -500, 500, 0, 1, 1, 100) < 0

    return min(timeit.repeat(run, number=1, repeat=turns))


def atlas_seconds(data: Path) -> float:
    """Registers the other folds' heads to the one that is timed, once."""
    heads = [head for head in load_heads(data) if head.fold is not None]
    head = next(head for head in heads if head.id in samples.HEAD_ARCHIVE)
    started = time.perf_counter()
    atlas_labels(head, [other for other in heads if other.fold != head.fold])
    return time.perf_counter() - started


@torch.inference_mode()
def vdsr_seconds(hu: np.ndarray) -> float:
    """Upscales one slice by 2, once."""
    network = vdsr().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    network(torch.zeros(1, 1, 64, 64))
    started = time.perf_counter()
    small = torch.from_numpy(hu[None, None] / np.float32(1000))
    large = torch.nn.functional.interpolate(small, scale_factor=2, mode="bicubic")
    large += network(large)
    return time.perf_counter() - started
