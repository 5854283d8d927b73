"""Overlap of two boolean masks."""

import numpy as np


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    """0 if both are empty: two refusals do not agree on a nodule."""
    return float(2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1))


def overlap(found: np.ndarray, truth: np.ndarray) -> tuple[float, float, float, float]:
    """Dice, IoU, precision and recall. `truth` must not be empty."""
    both = (found & truth).sum()
    return dice(found, truth), both / (found | truth).sum(), both / max(found.sum(), 1), both / truth.sum()
