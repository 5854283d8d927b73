"""The Muon optimiser for convolutions. torch's own takes only matrices, and works in bfloat16."""

import torch
from torch import Tensor, nn

MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Steps each kernel along its orthogonalised momentum, and each vector much as Adam does."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        super().__init__(network.parameters(), {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._move(parameter, parameter.grad, group["lr"], group["weight_decay"])

    def _move(self, parameter: Tensor, gradient: Tensor, rate: float, weight_decay: float) -> None:
        state = self.state[parameter]
        if not state:
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(gradient), exp_avg_sq=gradient.square())
        state["step"] += 1
        direction = gradient.lerp(state["exp_avg"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        if parameter.ndim == 1:
            squares = state["exp_avg_sq"].lerp_(gradient.square(), 1 - SQUARES_MOMENTUM)
            parameter.addcdiv_(direction, squares.sqrt() + 1e-8, value=-rate)
        else:
            matrix = _orthogonalised(direction.flatten(1))
            parameter.mul_(1 - rate * weight_decay)
            # This factor gives the step the size of Adam's, so that one learning rate serves both.
            parameter.add_(matrix.reshape(parameter.shape), alpha=-rate * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
