"""A small residual U-Net, for super-resolution.

It has only convolutions, ReLUs and sums, which ONNX Runtime merges, and so runs near the processor's peak rate.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


@dataclass(frozen=True)
class ResidualUNetConfig:
    in_channels: int
    out_channels: int
    widths: tuple[int, ...] = (32, 48, 64)
    """From the input's size down. Each level is half as large as the one before."""
    blocks_down: tuple[int, ...] = (1, 1, 1)
    blocks_up: tuple[int, ...] = (2, 1, 1)


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial, self.pixelwise = _conv(width, width, 3), _conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.pixelwise(self.spatial(x).relu_())


class _Level(nn.Module):
    def __init__(self, config: ResidualUNetConfig, depth: int) -> None:
        super().__init__()
        width, *lower = config.widths[depth:]
        self.before = nn.Sequential(*(_Block(width) for _ in range(config.blocks_down[depth])))
        self.below = None
        if lower:
            self.below = nn.Sequential(
                _conv(width, lower[0], 2, 2), _Level(config, depth + 1), _conv(lower[0], width, 1)
            )
        self.after = nn.Sequential(*(_Block(width) for _ in range(config.blocks_up[depth])))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        if self.below is not None:
            x = x + interpolate(self.below(x), scale_factor=2)
        return self.after(x)


class ResidualUNet(nn.Module):
    def __init__(self, config: ResidualUNetConfig) -> None:
        super().__init__()
        self.stem = _conv(config.in_channels, config.widths[0], 3)
        self.levels = _Level(config, 0)
        self.head = _conv(config.widths[0], config.out_channels, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, x: Tensor) -> Tensor:
        """Maps (n, in_channels, rows, columns) to (n, out_channels, rows, columns), which every level must divide."""
        return self.head(self.levels(self.stem(x.contiguous(memory_format=torch.channels_last))))
