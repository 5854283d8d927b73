"""The losses of the optic networks."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ctassist.networks.dsrf import Pass
from ctassist.optic.contouring.sella import OUTPUTS
from ctassist.optic.contouring.window import ORGANS
from ctassist.training.optic.orbit_samples import UNKNOWN

DICE_WEIGHTS = {"nerve": 0.5, "chiasm": 0.4, "eye": 0.25, "lens": 0.2}
_ORGAN_WEIGHTS = tuple(DICE_WEIGHTS[organ] for organ in ORGANS)
ENTROPY_WEIGHT = 20
SELLA_DICE_WEIGHTS = {"mass": 0.4, "chiasm": 0.6}
SELLA_ENTROPY_WEIGHT = 6
SMOOTHING_VOXELS = 10


def orbit_loss(logits: Tensor, _: Tensor, truth: Tensor) -> Tensor:
    return cross_entropy(logits, truth.long(), logits.new_tensor([1, 3]), ignore_index=UNKNOWN)


def contour_loss(output: Tensor | list[Pass], _: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Takes a U-Net's logits, or DSRF's passes, whose side outputs and residuals are supervised too."""
    if isinstance(output, Tensor):
        return _mask_loss(output.float(), target, known)
    losses = []
    for fused, sides, residual in output:
        losses.append(_mask_loss(fused, target, known))
        losses += [_mask_loss(side, target, known) / len(sides) for side in sides]
        if residual is not None:
            error = ((target - output[0].fused.detach().sigmoid()).abs() * known).amax(1, keepdim=True)
            losses.append(ENTROPY_WEIGHT * binary_cross_entropy_with_logits(residual, error))
    return torch.stack(losses).sum()


def sella_loss(logits: Tensor, _: Tensor, target: Tensor, known: Tensor) -> Tensor:
    return _mask_loss(logits, target, known, tuple(SELLA_DICE_WEIGHTS[each] for each in OUTPUTS), SELLA_ENTROPY_WEIGHT)


def _mask_loss(
    logits: Tensor,
    target: Tensor,
    known: Tensor,
    dice_weights: tuple[float, ...] = _ORGAN_WEIGHTS,
    entropy_weight: float = ENTROPY_WEIGHT,
) -> Tensor:
    """Adds Dice over the batch for each output, and cross entropy, where the truth is known."""
    probability, truth, summed = logits.sigmoid() * known, target * known, (0, 2, 3, 4)
    overlap, total = (probability * truth).sum(summed), (probability.square() + truth.square()).sum(summed)
    dice = (2 * overlap + SMOOTHING_VOXELS) / (total + SMOOTHING_VOXELS)
    missed = torch.stack([weight * (1 - each) for weight, each in zip(dice_weights, dice, strict=True)])
    return missed.sum() + entropy_weight * binary_cross_entropy_with_logits(logits, target, known)
