"""The two networks that search a chest for nodules: a cheap one proposes places, and a larger one classifies them.

Both look at the chest at several levels, each with voxels twice as large as the last, and have a head for each.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class FinderConfig:
    levels: int = 4
    proposer_widths: tuple[int, int] = (16, 32)
    classifier_widths: tuple[int, int, int] = (32, 64, 96)


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1, padding: tuple[int, int] = (0, 0)) -> nn.Sequential:
    """`padding` is across slices, and within them."""
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (padding[0], padding[1], padding[1]), bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class _Stem(nn.Module):
    """The first layer, which halves each side."""

    def __init__(self, outputs: int, padding: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(1, outputs, 4, 2, padding, bias=False)
        self.norm = nn.BatchNorm3d(outputs)

    def forward(self, image: Tensor) -> Tensor:
        # One channel does not tell torch which layout is wanted, and training is slower in the other.
        return self.norm(self.conv(image).contiguous(memory_format=torch.channels_last_3d)).relu()


class Proposer(nn.Module):
    """Maps (n, 1, z, y, x) to (n, levels, 4, cells...): a logit, and the offset to the nodule's centre in voxels.

    A cell is 4 voxels wide and sees 18. Nothing is padded, so a cell's answer does not depend on where it lies.
    """

    def __init__(self, config: FinderConfig) -> None:
        super().__init__()
        fine, coarse = config.proposer_widths
        self.body = nn.Sequential(
            _Stem(fine, 0),
            _layer(fine, fine, 3),
            _layer(fine, coarse, 2, 2),
            _layer(coarse, coarse, 3),
            _layer(coarse, 2 * coarse, 1),
        )
        self.heads = nn.Conv3d(2 * coarse, 4 * config.levels, 1)
        # Nearly every cell is empty.
        self.heads.bias = nn.Parameter(self.heads.weight.new_tensor([-4.0, 0, 0, 0]).repeat(config.levels))

    def forward(self, image: Tensor) -> Tensor:
        return self.heads(self.body(image)).unflatten(1, (-1, 4))


class Classifier(nn.Module):
    """Maps patches (n, 1, 16, 28, 28) to (n, levels, 5): a logit, the offset, and the log of the diameter in voxels."""

    def __init__(self, config: FinderConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.classifier_widths
        self.fine = nn.Sequential(_Stem(fine, 1), _layer(fine, fine, 3, 1, (1, 0)), _layer(fine, middle, 2, 2))
        self.middle = nn.Sequential(_layer(middle, middle, 3, 1, (1, 1)), _layer(middle, middle, 3, 1, (1, 1)))
        self.coarse = _layer(middle, coarse, 2, 2)
        self.heads = nn.Sequential(
            nn.Flatten(), nn.Linear(2 * 3 * 3 * coarse, 128), nn.ReLU(inplace=True), nn.Linear(128, 5 * config.levels)
        )

    def forward(self, patches: Tensor) -> Tensor:
        features = self.fine(patches)
        return self.heads(self.coarse(features + self.middle(features))).unflatten(1, (-1, 5))


class Finder(nn.Module):
    """Holds both networks, so that they are one weights file."""

    def __init__(self, config: FinderConfig) -> None:
        super().__init__()
        self.proposer = Proposer(config)
        self.classifier = Classifier(config)
