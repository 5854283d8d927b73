"""The sizes of the error-feedback network, for each scale."""

from dataclasses import asdict, replace
from typing import Any

from ctassist.networks.error_feedback import ErrorFeedbackConfig
from ctassist.superres import in_plane, through_plane
from ctassist.superres.mode import Mode

COMPACT = ErrorFeedbackConfig(small_width=32, large_width=8, blocks=2, iterations=1, fusion_kernel=1, up_margin=0)
INNER_WIDTH = 16


def network_config(mode: Mode, preset: str) -> ErrorFeedbackConfig:
    if preset == "paper":
        config = ErrorFeedbackConfig()
    elif mode.through_plane or mode.scale == 2:
        config = replace(COMPACT, inner_width=INNER_WIDTH)
    else:
        # At x4 and x8 most of the work is at full size, so a second iteration at the small size costs little.
        config = replace(COMPACT, small_width=48, blocks=1, iterations=2)
    if mode.through_plane:
        width = config.small_width
        return replace(config, scale=1, in_channels=through_plane.CHANNELS, out_channels=mode.scale, large_width=width)
    return replace(config, scale=mode.scale, in_channels=in_plane.CHANNELS)


def stored_config(config: ErrorFeedbackConfig) -> dict[str, Any]:
    """Leaves out an unused `inner_width`, so that the graphs of earlier weights serve."""
    stored = asdict(config)
    if not config.inner_width:
        del stored["inner_width"]
    return stored
