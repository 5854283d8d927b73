"""A small 3D U-Net for voxels that are about cubic."""

from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class CubicUNetConfig:
    channels: int
    outputs: int
    widths: tuple[int, int, int]
    """From the finest level to the coarsest."""
    full_size: bool = True
    """Otherwise there is one output for each cell of 2 x 2 x 2 voxels."""


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class CubicUNet(nn.Module):
    """Maps (n, channels, planes, rows, columns) to (n, outputs, ...). Each side must be a multiple of 8.

    No layer works at full size: the stem halves every side, and the last layer draws eight voxels from each cell.
    """

    def __init__(self, config: CubicUNetConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.widths
        self.fine = nn.Sequential(_layer(config.channels, fine, 4, 2), _layer(fine, fine))
        self.middle = nn.Sequential(_layer(fine, middle, 2, 2), _layer(middle, middle))
        self.coarse = nn.Sequential(
            _layer(middle, coarse, 2, 2),
            _layer(coarse, coarse),
            _layer(coarse, coarse),
            nn.ConvTranspose3d(coarse, middle, 2, 2),
        )
        self.middle_up = nn.Sequential(_layer(middle, middle), nn.ConvTranspose3d(middle, fine, 2, 2))
        self.fine_up = _layer(fine, fine)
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
