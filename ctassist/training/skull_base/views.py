"""Windows into a scan as another head would fill them: moved, turned, stretched and bent."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn.functional import grid_sample, interpolate

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.windows import SkullBaseWindow


@dataclass(frozen=True)
class Spread:
    """Standard deviations, and for sizes the range of the head's in the window."""

    shift_mm: tuple[float, float, float]
    degrees: tuple[float, float, float]
    """Yaw, roll and pitch."""
    sizes: tuple[float, float]
    stretch: float
    bend_mm: float


@cache
def _offsets_mm(window: SkullBaseWindow) -> torch.Tensor:
    lines = [(torch.arange(n) - (n - 1) / 2) * mm for n, mm in zip(window.shape, window.voxel_mm, strict=True)]
    return torch.stack(torch.meshgrid(*lines, indexing="ij")).movedim(0, -1)


def random_places(
    window: SkullBaseWindow, spread: Spread, rng: np.random.Generator, mirror: bool = True
) -> torch.Tensor:
    """Returns the place in the head's frame that each voxel of a window shows."""
    turn = Rotation.from_rotvec(rng.normal(0, spread.degrees), degrees=True).as_matrix()
    stretch = np.eye(3) + rng.normal(0, spread.stretch, (3, 3)) * (0.4 + 0.6 * np.eye(3))
    matrix = turn @ stretch / np.exp(rng.uniform(*np.log(spread.sizes)))
    if mirror and rng.random() < 0.5:
        matrix[:, 2] *= -1
    shift = rng.normal(0, spread.shift_mm).clip(-2 * np.array(spread.shift_mm), 2 * np.array(spread.shift_mm))
    knots = torch.tensor(rng.normal(0, spread.bend_mm, (1, 3, 5, 4, 4)), dtype=torch.float32)
    bend = interpolate(knots, window.shape, mode="trilinear", align_corners=True)[0].movedim(0, -1)
    return _affine(_offsets_mm(window), matrix, shift @ matrix + window.centre) + bend


def _affine(points: torch.Tensor, matrix: np.ndarray, offset: np.ndarray) -> torch.Tensor:
    """Keeps each coordinate together in memory, which is several times quicker."""
    moved = matrix.T.astype(np.float32) @ points.movedim(-1, 0).flatten(1).numpy()
    moved += offset.astype(np.float32)[:, None]
    return torch.from_numpy(moved).unflatten(1, points.shape[:-1]).movedim(0, -1)


def look(field: Field, frame: Frame, places: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Returns the values at the places, as `Field.on` gives them, and whether the field holds each place."""
    grid, shape = field.grid, np.array(field.grid.shape)
    matrix = frame.size * frame.axes @ np.linalg.inv(grid.steps_mm) * 2 / shape
    offset = (2 * grid.to_index(frame.origin_mm) + 1) / shape - 1
    where = _affine(places, matrix[:, ::-1], offset[::-1])
    values = grid_sample(torch.from_numpy(field.values)[None, None], where[None], "bilinear", "border", False)
    across = np.abs(where.numpy())
    return values[0, 0].numpy(), np.maximum(np.maximum(across[..., 0], across[..., 1]), across[..., 2]) <= 1


def between_ends(places: torch.Tensor, ends_mm: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """Tells which places a shorter scan would hold. It ends within `ends_mm` of the ears, above or below or both."""
    heights_mm = places.numpy() @ np.array([1, rng.normal(0, 0.25), rng.normal(0, 0.05)], np.float32)
    one, other = rng.uniform(*ends_mm, 2)
    kind = rng.random()
    if kind < 0.2:
        return (heights_mm > min(one, other) - 10) & (heights_mm < max(one, other) + 10)
    return heights_mm < one if kind < 0.6 else heights_mm > one
