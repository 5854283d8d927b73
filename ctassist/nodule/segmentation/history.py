"""How a nodule's mask came about, so that it can be corrected later."""

from dataclasses import dataclass

import numpy as np

from ctassist.nodule.segmentation.correction import Step
from ctassist.scan.grid import Point
from ctassist.scan.mask import Mask


@dataclass(frozen=True)
class History:
    """What the user asked for, and what the network answered.

    `click` and `diameter` are array indices of the CT, which no transform changes. Keys are `Mask.shape_key`.
    """

    click_mm: Point
    """Where the user clicked, or the middle of the diameter that the user drew."""
    click: Point | None = None
    """None if the CT was resampled since, or the release that stored the nodule did not keep it."""
    diameter: tuple[Point, Point] | None = None
    first_doubts: tuple[str, ...] = ()
    first_key: str = ""
    """The doubts and the shape of the first outline."""
    steps: tuple[Step, ...] = ()
    written_key: str = ""
    """The shape that the steps gave. A mask of another shape has been painted since."""
    doubts: tuple[str, ...] = ()
    weights: str = ""
    span_mm: float | None = None
    """The doubts, the weights and the longest side of the latest outline."""

    @property
    def by_hand(self) -> bool:
        """Whether the mask was drawn without the network."""
        return not self.weights

    def is_edited(self, mask: Mask) -> bool:
        return mask.shape_key != self.first_key

    def is_painted(self, mask: Mask) -> bool:
        """Whether the mask was changed by hand since the network last outlined it."""
        return not self.by_hand and mask.shape_key != self.written_key


def central_voxel(mask: Mask) -> np.ndarray:
    """Finds the mask's voxel that is nearest to its centre."""
    indices = mask.indices
    return indices[np.linalg.norm(indices - indices.mean(0), axis=1).argmin()].astype(float)
