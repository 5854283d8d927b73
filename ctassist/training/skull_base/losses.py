"""The losses of the networks of the skull base."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

PLACE_WEIGHT = 6
SMOOTHING_VOXELS = 10


def finder_loss(output: Tensor, _: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Adds cross entropy for being at the skull base, and the error of the places there."""
    near = target[:, :1] * known
    errors = smooth_l1_loss(output[:, 1:], target[:, 1:], reduction="none", beta=0.03)
    entropy = binary_cross_entropy_with_logits(output[:, :1], target[:, :1], known)
    return 3 * entropy + PLACE_WEIGHT * (errors * near).sum() / (3 * near.sum() + 1)


def organ_loss(logits: Tensor, _: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Adds Dice over the batch, and cross entropy for each voxel that the organ has, where the truth is known."""
    probability = logits.sigmoid()
    overlap, total = (known * probability * target).sum(), (known * (probability.square() + target.square())).sum()
    entropy = binary_cross_entropy_with_logits(logits, target, known, reduction="sum")
    size = (known * target).sum() + SMOOTHING_VOXELS * len(target)
    return 1 - (2 * overlap + SMOOTHING_VOXELS) / (total + SMOOTHING_VOXELS) + 0.5 * entropy / size
