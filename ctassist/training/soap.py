"""SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each kernel's gradient covariances.

A kernel's outputs, inputs and taps each have their own covariance, which keeps them small.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
STEPS_PER_BASIS = 20
EPSILON = 1e-8
AXES = ("outputs", "inputs", "taps")


class Soap(Optimizer):
    """On small networks it needs far fewer steps than Adam, for little more time a step."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    gradient = parameter.grad.reshape(*(*parameter.shape, 1)[:2], -1).contiguous()
                    update = _update(self.state[parameter], gradient)
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.sub_(update.reshape(parameter.shape), alpha=group["lr"])


def _update(state: dict[str, Tensor], gradient: Tensor) -> Tensor:
    """Returns the step for one gradient, and brings `state` up to date."""
    if not state:
        state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        for axis, covariance in zip(AXES, _covariances(gradient), strict=True):
            state.update({axis: covariance, f"{axis}_basis": _eigenvectors(covariance)})
        return torch.zeros_like(gradient)
    step = int(state["step"].add_(1))
    bases = [state[f"{axis}_basis"] for axis in AXES]
    turned = _along_axes(gradient, bases)
    mean = state["mean"].lerp_(turned, 1 - MEAN_DECAY) / (1 - MEAN_DECAY**step)
    square = state["square"].lerp_(turned.square(), 1 - SQUARE_DECAY) / (1 - SQUARE_DECAY**step)
    for axis, covariance in zip(AXES, _covariances(gradient), strict=True):
        state[axis].lerp_(covariance, 1 - SQUARE_DECAY)
    if step % STEPS_PER_BASIS == 0:
        state.update({f"{axis}_basis": _eigenvectors(state[axis]) for axis in AXES})
        # The moments follow their directions into the new basis.
        changes = [old.T @ state[f"{axis}_basis"] for axis, old in zip(AXES, bases, strict=True)]
        state["mean"] = _along_axes(state["mean"], changes)
        state["square"] = _along_axes(state["square"], [change.square() for change in changes])
    return _along_axes(mean / (square.sqrt() + EPSILON), [basis.T for basis in bases])


def _along_axes(x: Tensor, matrices: list[Tensor]) -> Tensor:
    """Multiplies each axis by its matrix. Each product moves the first axis to the end."""
    shape = x.shape
    for matrix in matrices:
        x = x.reshape(len(matrix), -1).T @ matrix
    return x.reshape(shape)


def _covariances(gradient: Tensor) -> list[Tensor]:
    unfolded = (gradient.movedim(axis, 0).flatten(1) for axis in range(len(AXES)))
    return [rows @ rows.T for rows in unfolded]


def _eigenvectors(covariance: Tensor) -> Tensor:
    return torch.linalg.eigh(covariance.double()).eigenvectors.float()
