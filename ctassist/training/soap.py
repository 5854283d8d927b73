"""SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each kernel's gradient covariances."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
STEPS_PER_BASIS = 20
EPSILON = 1e-8


class Soap(Optimizer):
    """On small networks it needs far fewer steps than Adam, for little more time a step."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = _update(self.state[parameter], parameter.grad.reshape(len(parameter), -1))
                    parameter.sub_(update.reshape(parameter.shape), alpha=group["lr"])


def _update(state: dict[str, Tensor], gradient: Tensor) -> Tensor:
    """Returns the step for one gradient, as a matrix, and brings `state` up to date."""
    if not state:
        state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state.update(rows=gradient @ gradient.T, columns=gradient.T @ gradient)
        state.update(left=_eigenvectors(state["rows"]), right=_eigenvectors(state["columns"]))
        return torch.zeros_like(gradient)
    step = int(state["step"].add_(1))
    left, right = state["left"], state["right"]
    state["mean"].lerp_(gradient, 1 - MEAN_DECAY)
    state["square"].lerp_((left.T @ gradient @ right).square(), 1 - SQUARE_DECAY)
    mean = left.T @ state["mean"] @ right / (1 - MEAN_DECAY**step)
    spread = (state["square"] / (1 - SQUARE_DECAY**step)).sqrt() + EPSILON
    state["rows"].lerp_(gradient @ gradient.T, 1 - SQUARE_DECAY)
    state["columns"].lerp_(gradient.T @ gradient, 1 - SQUARE_DECAY)
    if step % STEPS_PER_BASIS == 0:
        state.update(left=_eigenvectors(state["rows"]), right=_eigenvectors(state["columns"]))
        # The squares follow their directions into the new basis.
        state["square"] = (state["left"].T @ left).square() @ state["square"] @ (right.T @ state["right"]).square()
    return left @ (mean / spread) @ right.T


def _eigenvectors(covariance: Tensor) -> Tensor:
    return torch.linalg.eigh(covariance.double()).eigenvectors.float()
