"""The size of each upscaling network that can be trained."""

from dataclasses import asdict, replace
from typing import Any

from ctassist.networks.error_feedback import ErrorFeedbackConfig
from ctassist.networks.lean_feedback import LeanFeedbackConfig
from ctassist.superres.running.stages import PIXEL_SCALE
from ctassist.superres.slice_profile import TERMS
from ctassist.superres.with_torch import finer, in_plane, thinner

SLICES = LeanFeedbackConfig(thinner.CHANNELS, TERMS)
PIXELS = LeanFeedbackConfig(finer.CHANNELS, PIXEL_SCALE**2)
COMPACT = ErrorFeedbackConfig(small_width=32, large_width=8, blocks=2, iterations=1, fusion_kernel=1, up_margin=0)
INNER_WIDTH = 16


def scale_config(scale: int, preset: str) -> ErrorFeedbackConfig:
    if preset == "paper":
        config = ErrorFeedbackConfig()
    elif scale == 2:
        config = replace(COMPACT, inner_width=INNER_WIDTH)
    else:
        # At x4 and x8 most of the work is at full size, so a second iteration at the small size costs little.
        config = replace(COMPACT, small_width=48, blocks=1, iterations=2)
    return replace(config, scale=scale, in_channels=in_plane.CHANNELS)


def stored_config(config: ErrorFeedbackConfig | LeanFeedbackConfig) -> dict[str, Any]:
    """Leaves out an unused `inner_width`, so that the graphs of earlier weights serve."""
    stored = asdict(config)
    if stored.get("inner_width") == 0:
        del stored["inner_width"]
    return stored
