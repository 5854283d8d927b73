"""The losses of the two networks for MR."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

CROSS_ENTROPY_WEIGHTS = (40, 5, 8, 4, 8)
"""For each of `windows.OUTPUTS`. The smaller the organ, the fewer voxels tell of it."""
SMOOTHING_VOXELS = 20


def outline_loss(logits: Tensor, _windows: Tensor, targets: Tensor, counts: Tensor) -> Tensor:
    """Dice and cross entropy, for the outputs that count in each window."""
    weights = logits.new_tensor(CROSS_ENTROPY_WEIGHTS).expand(counts.shape)[counts]
    logits, targets = logits[counts].flatten(1), targets[counts].flatten(1)
    found = logits.sigmoid()
    dice = (found - targets).square().sum(1) / ((found.square() + targets.square()).sum(1) + SMOOTHING_VOXELS)
    return (dice + weights * cross_entropy(logits, targets, reduction="none").mean(1)).sum() / len(counts)


def locator_loss(output: Tensor, _windows: Tensor, targets: Tensor) -> Tensor:
    """The shifts count only within the brain. So does telling a T1, which is only a side task for the training."""
    brain = targets[:, 3]
    distance = torch.sqrt((output[:, :3] - targets[:, :3]).square().sum(1) + 0.003)
    sequence = cross_entropy(output[:, 4], targets[:, 4], reduction="none")
    within = ((distance + 0.3 * sequence) * brain).sum((1, 2, 3)) / (brain.sum((1, 2, 3)) + 100)
    return within.mean() + cross_entropy(output[:, 3], brain)
