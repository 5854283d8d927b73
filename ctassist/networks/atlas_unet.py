"""A small 3D U-Net for windows that are aligned with an atlas, in which a voxel's place says much about it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ctassist.networks.layers import conv_norm_3d


@dataclass(frozen=True)
class AtlasUNetConfig:
    outputs: int
    widths: tuple[int, int, int]
    """From the finest level to the coarsest."""
    is_full_size: bool = True
    """Whether the output has the input's voxels, or half as many along each axis."""


def _doubled(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0)


class AtlasUNet(nn.Module):
    """Maps (n, 1, planes, rows, columns), each a multiple of 8, to (n, outputs, ...).

    No layer works at full size: the stem halves each axis, and the last layer draws eight voxels from each.
    """

    def __init__(self, config: AtlasUNetConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.widths
        self.fine = nn.Sequential(
            conv_norm_3d(1, fine, 4, 2), conv_norm_3d(fine, fine) if config.is_full_size else nn.Identity()
        )
        self.to_middle = conv_norm_3d(fine, middle, 2, 2)
        self.place = nn.Conv3d(3, middle, 1)
        self.middle = conv_norm_3d(middle, middle)
        self.coarse = nn.Sequential(
            conv_norm_3d(middle, coarse, 2, 2),
            conv_norm_3d(coarse, coarse),
            conv_norm_3d(coarse, coarse),
            conv_norm_3d(coarse, middle, 1),
        )
        self.middle_up = nn.Sequential(conv_norm_3d(middle, middle), conv_norm_3d(middle, fine, 1))
        self.fine_up = conv_norm_3d(fine, 2 * fine if config.is_full_size else fine, 3 if config.is_full_size else 1)
        if config.is_full_size:
            self.head: nn.Module = nn.ConvTranspose3d(2 * fine, config.outputs, 2, 2)
            # Nearly every voxel is background.
            self.head.bias = nn.Parameter(torch.full((config.outputs,), -4.0))
        else:
            self.head = nn.Conv3d(fine, config.outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.to_middle(fine)
        axes = [torch.linspace(-1, 1, length, device=image.device) for length in middle.shape[2:]]
        middle = self.middle(middle + self.place(torch.stack(torch.meshgrid(axes, indexing="ij"))[None]))
        middle = self.middle_up(middle + _doubled(self.coarse(middle)))
        return self.head(self.fine_up(fine + _doubled(middle)))
