"""The optic networks with their post-processing. After a change, run `ctassist.inference.export` on this module."""

from torch import Tensor

from ctassist.inference.pipeline import Config, Input, Pipeline, shipped_config
from ctassist.networks.deeplab import DeepLab, DeepLabConfig
from ctassist.networks.dsrf import DSRF, DSRFConfig, StackDSRF
from ctassist.networks.unet import UNet, UNetConfig
from ctassist.optic.contouring import sella
from ctassist.optic.contouring.inputs import COARSE
from ctassist.optic.contouring.model import DSRF_JOB, ORBITS_JOB, SELLA_JOB, UNET_JOB
from ctassist.optic.contouring.slicewise import SLICEWISE_CONFIG, WINDOW
from ctassist.optic.contouring.window import SHAPE


class OrbitProbability(Pipeline):
    """Maps coarse windows to each pixel's probability of lying in an orbit."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = DeepLab(DeepLabConfig(**config))

    def forward(self, channels: Tensor) -> Tensor:
        return self.network(channels).softmax(1)[:, 1]

    def inputs(self) -> list[Input]:
        return [Input((2, len(COARSE.context_mm), COARSE.pixels, COARSE.pixels))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(ORBITS_JOB)]


class SideContours(Pipeline):
    """Maps one side's windows to probabilities (n, organ, planes, rows, columns)."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = UNet(UNetConfig(**config)) if "widths" in config else StackDSRF(DSRFConfig(**config))

    def forward(self, windows: Tensor) -> Tensor:
        output = self.network(windows)
        return (output if isinstance(output, Tensor) else output[-1].fused).sigmoid()

    def inputs(self) -> list[Input]:
        return [Input((2, 1, *SHAPE))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(DSRF_JOB), shipped_config(UNET_JOB)]


class SellaContours(Pipeline):
    """Maps windows on the sella to probabilities (n, mass and chiasm, planes, rows, columns)."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = UNet(UNetConfig(**config))

    def forward(self, windows: Tensor) -> Tensor:
        return self.network(windows).sigmoid()

    def inputs(self) -> list[Input]:
        return [Input((2, 1, *sella.SHAPE))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [shipped_config(SELLA_JOB)]


class SliceContours(Pipeline):
    """Maps the windows of weights from CTAssist 0.2.0 to probabilities (n, structure, rows, columns)."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.network = DSRF(DSRFConfig(**config))

    def forward(self, channels: Tensor) -> Tensor:
        return self.network(channels)[-1].fused.sigmoid()

    def inputs(self) -> list[Input]:
        return [Input((2, len(WINDOW.context_mm), WINDOW.pixels, WINDOW.pixels))]

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        return [SLICEWISE_CONFIG]
