"""Layers that several networks share."""

from torch import Tensor, nn


def conv_norm(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    """Makes a convolution that keeps the size (apart from its stride), a batch norm and, as a rule, a ReLU."""
    conv = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, groups, bias=False)
    layers = nn.Sequential(conv, nn.BatchNorm2d(outputs))
    if relu:
        layers.append(nn.ReLU(inplace=True))
    return layers


def conv_norm_3d(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Makes a convolution that divides each side by its stride, a batch norm and a ReLU."""
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


def resized(x: Tensor, like: Tensor) -> Tensor:
    """Resizes `x` to the rows and columns of `like`."""
    return x if x.shape[2:] == like.shape[2:] else nn.functional.interpolate(x, like.shape[2:], mode="bilinear")
