"""The turned and mirrored views in which the network is shown a slice. Averaging them cancels its bias."""

from dataclasses import dataclass
from types import EllipsisType

import numpy as np

from ctassist.nodule.segmentation.inputs import CONTEXT_MM, SLICE_DISTANCE

MIRRORS = (np.s_[..., :, :], np.s_[..., ::-1, ::-1], np.s_[..., :, ::-1], np.s_[..., ::-1, :])
CONTEXT = slice(len(CONTEXT_MM))


@dataclass(frozen=True)
class ClickView:
    """Slices are mirrored in turn, which costs nothing. A slice's second view is also transposed and upside down."""

    slices_from_click: int
    is_second: bool

    def shown(self, channels: np.ndarray) -> np.ndarray:
        """Gives one slice's input channels in this view."""
        if not self.is_second:
            return channels[self._mirror]
        upturned = channels.copy()
        upturned[CONTEXT], upturned[SLICE_DISTANCE] = channels[CONTEXT][::-1], -channels[SLICE_DISTANCE]
        return upturned[self._mirror].swapaxes(1, 2)

    def undone(self, probability: np.ndarray) -> np.ndarray:
        """Brings the network's answer to `shown` back onto the slice."""
        return (probability.T if self.is_second else probability)[self._mirror]

    @property
    def _mirror(self) -> tuple[EllipsisType, slice, slice]:
        return MIRRORS[(self.slices_from_click + self.is_second) % len(MIRRORS)]
