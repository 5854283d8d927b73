"""A mask that stores only its bounding box, so that its cost does not grow with the scan."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import Box


@dataclass(frozen=True, eq=False)
class Mask:
    voxels: np.ndarray
    """Boolean, trimmed to the bounding box."""
    start: tuple[int, ...]
    """The scan's array index of `voxels[0, 0, 0]`."""

    @classmethod
    def of(cls, array: np.ndarray, start: tuple[int, ...] = (0, 0, 0)) -> "Mask":
        inside = array != 0
        if not inside.any():
            return cls(np.zeros((0, 0, 0), bool), (0, 0, 0))
        box = ndimage.find_objects(inside.view(np.uint8))[0]
        return cls(inside[box].copy(), tuple(int(a + b.start) for a, b in zip(start, box, strict=True)))

    @property
    def box(self) -> Box:
        return tuple(slice(a, a + n) for a, n in zip(self.start, self.voxels.shape, strict=True))

    @property
    def count(self) -> int:
        return int(self.voxels.sum())

    @property
    def indices(self) -> np.ndarray:
        return np.argwhere(self.voxels) + self.start

    def within(self, box: Box) -> np.ndarray:
        """The mask as an array that covers `box`."""
        array = np.zeros([part.stop - part.start for part in box], bool)
        indices = self.indices - [part.start for part in box]
        array[tuple(indices[((indices >= 0) & (indices < array.shape)).all(1)].T)] = True
        return array

    def to_array(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.within(tuple(slice(0, n) for n in shape))

    def shared_with(self, other: "Mask") -> int:
        return int((self.voxels & other.within(self.box)).sum())

    def unclaimed(self, others: Iterable["Mask"]) -> "Mask | None":
        """The part outside `others`. None if that is under half: a second click found the same lesion."""
        voxels = self.voxels.copy()
        for other in others:
            voxels &= ~other.within(self.box)
        return Mask.of(voxels, self.start) if voxels.sum() >= self.count / 2 else None
