"""A small 3D U-Net for voxels that are about cubic."""

from dataclasses import dataclass

from torch import Tensor, nn

from ctassist.networks.layers import conv_norm_3d


@dataclass(frozen=True)
class CubicUNetConfig:
    channels: int
    outputs: int
    widths: tuple[int, int, int]
    """From the finest level to the coarsest."""
    full_size: bool = True
    """Otherwise there is one output for each cell of 2 x 2 x 2 voxels."""


class CubicUNet(nn.Module):
    """Maps (n, channels, planes, rows, columns) to (n, outputs, ...). Each side must be a multiple of 8.

    No layer works at full size: the stem halves every side, and the last layer draws eight voxels from each cell.
    """

    def __init__(self, config: CubicUNetConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.widths
        self.fine = nn.Sequential(conv_norm_3d(config.channels, fine, 4, 2), conv_norm_3d(fine, fine))
        self.middle = nn.Sequential(conv_norm_3d(fine, middle, 2, 2), conv_norm_3d(middle, middle))
        self.coarse = nn.Sequential(
            conv_norm_3d(middle, coarse, 2, 2),
            conv_norm_3d(coarse, coarse),
            conv_norm_3d(coarse, coarse),
            nn.ConvTranspose3d(coarse, middle, 2, 2),
        )
        self.middle_up = nn.Sequential(conv_norm_3d(middle, middle), nn.ConvTranspose3d(middle, fine, 2, 2))
        self.fine_up = conv_norm_3d(fine, fine)
        self.head = nn.Conv3d(fine, config.outputs * (8 if config.full_size else 1), 1)
        if config.full_size:  # Nearly every voxel is background.
            self.head.bias = nn.Parameter(self.head.weight.new_full((8 * config.outputs,), -4.0))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.middle(fine)
        cells = self.head(self.fine_up(fine + self.middle_up(middle + self.coarse(middle))))
        if not self.config.full_size:
            return cells
        voxels = cells.unflatten(1, (-1, 2, 2, 2)).permute(0, 1, 5, 2, 6, 3, 7, 4)
        return voxels.flatten(6, 7).flatten(4, 5).flatten(2, 3)
