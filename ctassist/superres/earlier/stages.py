"""The stages for the residual U-Nets of 0.3.0, and for the paper's network between slices."""

from typing import Any

import numpy as np

from ctassist.inference import Weights
from ctassist.superres.earlier.configs import NEIGHBOURS
from ctassist.superres.mode import UpscalingNetwork
from ctassist.superres.running.extremes import without_extremes
from ctassist.superres.running.stages import PixelStage, SliceStage, Stage
from ctassist.superres.running.tiles import reach
from ctassist.superres.steps import Steps
from ctassist.wording import mark as _

UNET_REACH = 18


def earlier_stage(weights: Weights) -> type[Stage] | None:
    """Returns None for weights that one of today's stages runs."""
    config = weights.settings.get("network", {})
    if config.get("scale") == 1:
        return ThroughPlaneStage
    if "blocks_down" in config:
        return UNetPixelStage if weights.job == UpscalingNetwork.PIXELS.job else UNetSliceStage
    return None


class _UNetStage(Stage):
    """Only the graphs are left of the U-Nets. They have the inputs and outputs of today's networks."""

    title = _("a residual U-Net from CTAssist 0.3.0")
    graph_only = True

    @staticmethod
    def reach(config: dict[str, Any]) -> int:
        return UNET_REACH


class UNetSliceStage(_UNetStage, SliceStage):
    pipelines = (":ThinnerSeries", SliceStage.pipelines[1])


class UNetPixelStage(_UNetStage, PixelStage):
    pipelines = (":FinerDetail",)


class ThroughPlaneStage(Stage):
    """Divides each slice by the one scale that it was trained for."""

    title = _("the paper's error-feedback network, for one scale between slices")
    pipelines = (
        "ctassist.superres.earlier.pipelines:ThroughPlaneDetail",
        "ctassist.superres.earlier.pipelines:ThroughPlaneSlices",
    )
    multiple = 1
    reach = staticmethod(reach)

    def upscale(self, slices: np.ndarray, heights: np.ndarray, steps: Steps) -> np.ndarray:
        middle = len(slices) // 2
        tissue = np.stack([without_extremes(hu) for hu in slices[middle - NEIGHBOURS : middle + NEIGHBOURS + 1]])
        return self._put_together(slices[middle, None], tissue, self._added(tissue, self._config["out_channels"], 1))
