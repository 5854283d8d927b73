"""Starting a factorised network from a whole one, so that on real data the two compute nearly the same."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, unfold

from ctassist.networks.error_feedback import FactorisedConv

# As a share of the mean variance. It keeps channels that are nearly constant from being magnified.
RIDGE = 1e-5


@torch.no_grad()
def factorise(whole: nn.Module, factorised: nn.Module, run_whole: Callable[[], object]) -> None:
    """Sets the weights of `factorised`. `run_whole` runs `whole` on typical inputs."""
    factorised.load_state_dict(whole.state_dict(), strict=False)
    hooks = []
    for name, target in factorised.named_modules():
        if isinstance(target, FactorisedConv):

            def fit(conv: nn.Module, inputs: tuple[Tensor], output: Tensor, target: FactorisedConv = target) -> None:
                _fit(target, conv.get_parameter("weight"), inputs[0], output)

            hooks.append(whole.get_submodule(name).register_forward_hook(fit))
    run_whole()
    for hook in hooks:
        hook.remove()


def _fit(target: FactorisedConv, kernel: Tensor, inputs: Tensor, outputs: Tensor) -> None:
    """Keeps the outputs' main components and the inputs that matter most to those, joined by least squares."""
    inner, size = target.core.out_channels, kernel.shape[-1]
    widen = torch.linalg.eigh(_covariance(_by_channel(outputs))).eigenvectors[:, -inner:]
    root = torch.linalg.cholesky(_covariance(_by_channel(inputs)))
    whitened = torch.einsum("oa,oiyx,ij->jayx", widen, kernel, root).flatten(1)
    narrow = torch.linalg.eigh(whitened @ whitened.T).eigenvectors[:, -inner:].T @ torch.linalg.inv(root)
    narrow = torch.linalg.qr(narrow.T).Q.T
    patches = _by_channel(unfold(conv2d(inputs, narrow[..., None, None]), size, padding=size // 2))
    wanted = widen.T @ _by_channel(outputs)
    core = torch.linalg.solve(_covariance(patches), patches @ wanted.T / patches.shape[1]).T
    for conv, weight in ((target.narrow, narrow), (target.core, core), (target.widen, widen)):
        conv.weight.copy_(weight.reshape(conv.weight.shape))


def _by_channel(x: Tensor) -> Tensor:
    return x.transpose(0, 1).flatten(1)


def _covariance(samples: Tensor) -> Tensor:
    matrix = samples @ samples.T / samples.shape[1]
    return matrix + RIDGE * matrix.diagonal().mean() * torch.eye(len(matrix))
