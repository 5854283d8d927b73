"""Making a batch of samples."""

from collections.abc import Iterable

import numpy as np


def stacked(samples: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Returns an array for each part of a sample, such as its input and its target."""
    return [np.stack(part, dtype=np.float32) for part in zip(*samples, strict=True)]
