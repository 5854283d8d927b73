"""A small U-Net that divides the lungs into lobes by their shape."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class LobeNetConfig:
    lobes: int = 5
    widths: tuple[int, int, int] = (16, 32, 40)
    """From the finest level to the coarsest."""


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class LobeNet(nn.Module):
    """Maps a mask (n, 1, *shape) to logits (n, lobes, *shape / 2). Each side of `shape` is a multiple of 8.

    The lungs always fill the same frame, so each place in it has a learnt bias, and sees the mean of all places.
    """

    def __init__(self, config: LobeNetConfig, shape: tuple[int, ...]) -> None:
        super().__init__()
        fine, middle, coarse = config.widths
        self.stem = _layer(1, fine, 4, 2)
        self.middle = nn.Sequential(_layer(fine, middle, 2, 2), _layer(middle, middle))
        self.down = _layer(middle, coarse, 2, 2)
        self.places = nn.Parameter(torch.zeros(1, coarse, *(length // 8 for length in shape)))
        self.near = _layer(coarse, coarse)
        self.whole = nn.Conv3d(coarse, coarse, 1)
        self.coarse = nn.Sequential(
            _layer(coarse, coarse), _layer(coarse, coarse), nn.ConvTranspose3d(coarse, middle, 2, 2)
        )
        self.middle_up = nn.Sequential(_layer(middle, middle), nn.ConvTranspose3d(middle, fine, 2, 2))
        self.head = nn.Sequential(_layer(fine, fine), nn.Conv3d(fine, config.lobes, 1))

    def forward(self, mask: Tensor) -> Tensor:
        # One channel does not tell torch which layout is wanted, and training is slower in the other.
        fine = self.stem(mask).contiguous(memory_format=torch.channels_last_3d)
        middle = self.middle(fine)
        coarse = self.near(self.down(middle) + self.places)
        coarse = self.coarse(coarse + self.whole(coarse.mean((2, 3, 4), keepdim=True)))
        return self.head(fine + self.middle_up(middle + coarse))
