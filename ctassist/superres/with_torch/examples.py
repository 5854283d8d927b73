"""The examples with which the pipelines are exported."""

from ctassist.inference.pipeline import Input

ROWS, COLUMNS = 24, 40


def slices_input(channels: int, scale: int = 1) -> Input:
    return Input((2, channels, ROWS * scale, COLUMNS * scale), free_axes=(0, 2, 3))
