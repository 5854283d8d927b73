"""How a nodule's mask came about, so that it can be corrected later."""

from dataclasses import dataclass, replace

import numpy as np

from ctassist.nodule.segmentation.correction import Painting, Step, looseness_of
from ctassist.nodule.segmentation.ranges import ErrorMargins, hash_in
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
    expected_dice: float | None = None
    margins: ErrorMargins | None = None
    """How sure the network was of its first outline, and the error that follows. A correction makes it surer of
    itself, whether or not the mask has become right. There are no margins for weights that were not calibrated."""
    checked_key: str = ""
    """The shape that the reader has checked."""

    @property
    def by_hand(self) -> bool:
        """Whether the mask was drawn without the network."""
        return not self.weights

    def is_edited(self, mask: Mask) -> bool:
        return mask.shape_key != self.first_key

    def is_painted(self, mask: Mask) -> bool:
        """Whether the mask was changed by hand since the network last outlined it."""
        return not self.by_hand and mask.shape_key != self.written_key

    def is_checked(self, mask: Mask) -> bool:
        return bool(self.checked_key) and mask.shape_key == self.checked_key

    def has_readers_edge(self, mask: Mask) -> bool:
        """Whether a person decided where the mask ends: by drawing, painting or the slider. Clicks only steer."""
        was_painted = self.is_painted(mask) or any(isinstance(step, Painting) for step in self.steps)
        return self.by_hand or (self.is_edited(mask) and (was_painted or looseness_of(self.steps) != 0))

    def outlined_again(self, mask: Mask, doubts: tuple[str, ...], weights: str, span_mm: float) -> "History":
        """Notes the network's latest outline, which the reader has yet to check."""
        margins = self.margins if hash_in(weights) == hash_in(self.weights) else None
        latest = replace(self, written_key=mask.shape_key, doubts=doubts, weights=weights, span_mm=span_mm)
        return replace(latest, margins=margins, checked_key="")


def central_voxel(mask: Mask) -> np.ndarray:
    """Finds the mask's voxel that is nearest to its centre."""
    indices = mask.indices
    return indices[np.linalg.norm(indices - indices.mean(0), axis=1).argmin()].astype(float)
