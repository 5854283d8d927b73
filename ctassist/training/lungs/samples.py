"""Batches for the lobes' network."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation
from torch import from_numpy
from torch.nn.functional import grid_sample

from ctassist.datasets.lobes import VOXEL_MM, grid_of
from ctassist.nodule.lungs.lobes import framed, output_grid
from ctassist.scan import Grid
from ctassist.scan.grid import PATIENT_AXES
from ctassist.training.lungs.shapes import as_found, cut_slices, without_dense_parts

MARGIN_VOXELS = 4
SAMPLE_MM = 5.5
TURN_RADIANS = 0.07
CUT_SHARE = 0.35


@dataclass(frozen=True, eq=False)
class LobeMap:
    lung: np.ndarray
    """Filled as our own mask is."""
    labels: np.ndarray
    """They reach `MARGIN_VOXELS` beyond the lung, since a lesion at its edge may."""

    @classmethod
    def of(cls, labels: np.ndarray) -> "LobeMap":
        labels = np.pad(labels, MARGIN_VOXELS)
        lung = as_found(labels)
        for _ in range(MARGIN_VOXELS):
            for axis in range(3):
                for shift in (-1, 1):
                    labels = labels + (labels == 0) * np.roll(labels, shift, axis)
        return cls(lung, labels)


def batch(maps: list[LobeMap], size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Gives the network's inputs, and for each voxel of its output the lobe's channel, or -1."""
    rows = [_sample(maps[rng.integers(len(maps))], rng) for _ in range(size)]
    return [np.array(column) for column in zip(*rows, strict=True)]


def _sample(lobes: LobeMap, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    source = grid_of(lobes.labels)
    shape = tuple(int(length * VOXEL_MM / SAMPLE_MM) + 2 for length in source.shape)
    turn = Rotation.from_rotvec(rng.normal(0, TURN_RADIANS, 3)).as_matrix()
    steps_mm = SAMPLE_MM * np.exp(rng.normal(0, 0.03, (3, 1))) * PATIENT_AXES @ turn
    middle_mm = source.to_ras(np.array(source.shape) / 2 + rng.uniform(-1, 1, 3))
    grid = Grid(shape, middle_mm - np.array(shape) / 2 @ steps_mm, steps_mm)
    whole = _nearest(lobes.lung, source, grid) > 0
    lung = without_dense_parts(whole, rng)
    if rng.random() < CUT_SHARE:
        kept = cut_slices(lung, rng)
        lung, grid = lung[kept], grid.crop((kept, *grid.box[1:]))
    shares, frame = framed(lung, grid)
    output = output_grid(frame)
    target = _nearest(lobes.labels, source, output).astype(np.int64) - 1
    heights = grid.to_index(output.to_ras(np.arange(output.shape[0])[:, None] * [1, 0, 0]))[:, 0]
    target[(heights < -3) | (heights > len(lung) + 2)] = -1
    return shares[None], target


def _nearest(array: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    # torch counts from -1 to 1, and x first.
    scale = 2 / np.array(source.shape)
    corner = ((source.to_index(target.origin_mm) + 0.5) * scale - 1)[::-1].astype(np.float32)
    steps = (target.steps_mm @ np.linalg.inv(source.steps_mm) * scale)[:, ::-1].astype(np.float32)
    z, y, x = (
        np.arange(length, dtype=np.float32)[:, None] * step for length, step in zip(target.shape, steps, strict=True)
    )
    points = (corner + z).reshape(-1, 1, 3) + (y[:, None] + x).reshape(1, -1, 3)
    voxels = from_numpy(array.astype(np.float32))[None, None]
    places = from_numpy(points).view(1, *target.shape, 3)
    return grid_sample(voxels, places, "nearest", align_corners=False)[0, 0].numpy()
