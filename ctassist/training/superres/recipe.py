"""What each upscaling network's training has of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn


class UpscalingRecipe(NamedTuple):
    """The functions are those of a `Plan`, but `draw` is given the batch's size."""

    draw: Callable[[np.random.Generator, int], Sequence[np.ndarray]]
    forward: Callable[[nn.Module, Tensor], Tensor]
    loss: Callable[..., Tensor]
    prepare: Callable[..., Sequence[Tensor]] = lambda *batch: batch


def turned(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.rot90(patch[..., :: rng.choice((-1, 1))], int(rng.integers(4)), (-2, -1))
