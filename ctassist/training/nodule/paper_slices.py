"""The DFNet paper's task: single slices of four-reader nodules, already centred on the truth."""

import numpy as np

from ctassist.datasets.crops import Crop
from ctassist.nodule.segmentation.inputs import normalise
from ctassist.training.nodule.augment import turned_window

SIZE = 64


def centred_slices(crops: list[Crop]) -> tuple[np.ndarray, np.ndarray]:
    """Normalised images (n, 1, 64, 64) and their masks (n, 64, 64)."""
    images, masks = [], []
    for crop in crops:
        if crop.readers < 4:
            continue
        for z in np.flatnonzero(crop.mask.any((1, 2))):
            corner = np.rint(np.argwhere(crop.mask[z]).mean(0)) - SIZE // 2
            image, mask = turned_window(np.stack([normalise(crop.hu[z]), crop.mask[z]]), corner, np.eye(2), SIZE)
            images.append(image[None])
            masks.append(mask > 0.5)
    return np.stack(images), np.stack(masks)
