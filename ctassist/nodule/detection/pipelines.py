"""The finder's networks as they are run. After a change, run `ctassist.inference.export` on this module."""

from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.finder import Finder, FinderConfig
from ctassist.nodule.detection.levels import PATCH_SHAPE
from ctassist.nodule.detection.model import JOB
from ctassist.nodule.segmentation.inputs import HU_RANGE


def normalised(hu: Tensor) -> Tensor:
    """Maps clipped HU to -1..1."""
    low, high = HU_RANGE
    return (hu - low) * (2 / (high - low)) - 1


class _FinderPart(Pipeline):
    network: Finder

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = Finder(FinderConfig(**config))

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(JOB)]


class ProposedCells(_FinderPart):
    """Gives the proposer's output for a block of clipped HU."""

    def forward(self, hu: Tensor) -> Tensor:
        return self.network.proposer(normalised(hu))

    def inputs(self) -> list[Input]:
        return [Input((1, 1, 26, 30, 34), free_axes=(2, 3, 4))]


class ClassifiedPatches(_FinderPart):
    """Gives the classifier's output for patches of clipped HU."""

    def forward(self, hu: Tensor) -> Tensor:
        return self.network.classifier(normalised(hu))

    def inputs(self) -> list[Input]:
        return [Input((2, 1, *PATCH_SHAPE))]
