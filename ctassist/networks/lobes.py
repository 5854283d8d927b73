"""A small U-Net that divides the lungs into lobes by their shape."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ctassist.networks.layers import conv_norm_3d


@dataclass(frozen=True)
class LobeNetConfig:
    lobes: int = 5
    widths: tuple[int, int, int] = (16, 32, 40)
    """From the finest level to the coarsest."""


class LobeNet(nn.Module):
    """Maps a mask (n, 1, *shape) to logits (n, lobes, *shape / 2). Each side of `shape` is a multiple of 8.

    The lungs always fill the same frame, so each place in it has a learnt bias, and sees the mean of all places.
    """

    def __init__(self, config: LobeNetConfig, shape: tuple[int, ...]) -> None:
        super().__init__()
        fine, middle, coarse = config.widths
        self.stem = conv_norm_3d(1, fine, 4, 2)
        self.middle = nn.Sequential(conv_norm_3d(fine, middle, 2, 2), conv_norm_3d(middle, middle))
        self.down = conv_norm_3d(middle, coarse, 2, 2)
        self.places = nn.Parameter(torch.zeros(1, coarse, *(length // 8 for length in shape)))
        self.near = conv_norm_3d(coarse, coarse)
        self.whole = nn.Conv3d(coarse, coarse, 1)
        self.coarse = nn.Sequential(
            conv_norm_3d(coarse, coarse), conv_norm_3d(coarse, coarse), nn.ConvTranspose3d(coarse, middle, 2, 2)
        )
        self.middle_up = nn.Sequential(conv_norm_3d(middle, middle), nn.ConvTranspose3d(middle, fine, 2, 2))
        self.head = nn.Sequential(conv_norm_3d(fine, fine), nn.Conv3d(fine, config.lobes, 1))

    def forward(self, mask: Tensor) -> Tensor:
        # One channel does not tell torch which layout is wanted, and training is slower in the other.
        fine = self.stem(mask).contiguous(memory_format=torch.channels_last_3d)
        middle = self.middle(fine)
        coarse = self.near(self.down(middle) + self.places)
        coarse = self.coarse(coarse + self.whole(coarse.mean((2, 3, 4), keepdim=True)))
        return self.head(fine + self.middle_up(middle + coarse))
