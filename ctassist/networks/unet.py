"""A small 3D U-Net for thick slices."""

from dataclasses import dataclass

from torch import Tensor, nn

IN_PLANE, CUBE, HALVING = (1, 3, 3), (3, 3, 3), (2, 2, 2)


@dataclass(frozen=True)
class UNetConfig:
    classes: int = 4
    widths: tuple[int, int, int] = (16, 32, 64)
    """From the finest level to the coarsest."""


def _layer(
    inputs: int, outputs: int, kernel: tuple[int, int, int], stride: tuple[int, int, int] = (1, 1, 1)
) -> nn.Sequential:
    planes, rows, columns = ((size - step) // 2 for size, step in zip(kernel, stride, strict=True))
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (planes, rows, columns), bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Maps (n, 1, planes, rows, columns) to logits (n, classes, planes, rows, columns).

    No layer works at full size: the stem halves rows and columns, which makes voxels about cubic, and the last
    layer draws four pixels from each. Planes must be a multiple of 4, and rows and columns of 8.
    """

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.widths
        self.fine = nn.Sequential(_layer(1, fine, (3, 4, 4), (1, 2, 2)), _layer(fine, fine, IN_PLANE))
        self.middle = nn.Sequential(_layer(fine, middle, HALVING, HALVING), _layer(middle, middle, CUBE))
        self.coarse = nn.Sequential(
            _layer(middle, coarse, HALVING, HALVING),
            _layer(coarse, coarse, CUBE),
            _layer(coarse, coarse, CUBE),
            nn.ConvTranspose3d(coarse, middle, HALVING, HALVING),
        )
        self.middle_up = nn.Sequential(_layer(middle, middle, CUBE), nn.ConvTranspose3d(middle, fine, HALVING, HALVING))
        self.fine_up = nn.Sequential(_layer(fine, fine, (3, 1, 3)), _layer(fine, fine, IN_PLANE))
        self.head = nn.Conv3d(fine, 4 * config.classes, (1, 3, 3), padding=(0, 1, 1))
        # Nearly every voxel is background.
        self.head.bias = nn.Parameter(self.head.weight.new_full((4 * config.classes,), -4.0))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.middle(fine)
        logits = self.head(self.fine_up(fine + self.middle_up(middle + self.coarse(middle))))
        return nn.functional.pixel_shuffle(logits.transpose(1, 2), 2).transpose(1, 2)
