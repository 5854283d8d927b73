"""The lobes' network as it is run. After a change, run `ctassist.inference.export` on this module."""

from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.lobes import LobeNet, LobeNetConfig
from ctassist.nodule.lungs.lobes import FRAME_SHAPE, JOB


class LobeLogits(Pipeline):
    """Gives each lobe's logit, for the share of lung in each voxel of the frame."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = LobeNet(LobeNetConfig(**config), FRAME_SHAPE)

    def forward(self, shares: Tensor) -> Tensor:
        return self.network(shares)

    def inputs(self) -> list[Input]:
        return [Input((1, 1, *FRAME_SHAPE), free_axes=())]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(JOB)]
