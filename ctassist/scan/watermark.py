"""The upscaling mark, kept in the voxels themselves.

Slicer's Save dialog, like most converters, drops a header's own keys. So the mark is also written into the lowest bit
of a block of 8 x 14 voxels, in the middle of the first and the last slice. No voxel changes by more than 1 HU.
"""

import struct

import numpy as np

from ctassist.scan.upscaling_mark import Upscaling

SIGNATURE = b"CTAssist"
# The signature, then the acquired spacing in micrometres.
PAYLOAD = struct.Struct("<8s3H")
BLOCK = (8, 14)
# Padding and metal keep their exact values.
TISSUE_HU = (-1399, 3071)


def write_watermark(hu: np.ndarray, mark: Upscaling) -> None:
    """Marks one slice of whole HU in place, unless it is too small or has padding or metal in its middle."""
    block = _middle(hu)
    if block.shape != BLOCK or block.min() <= TISSUE_HU[0] or block.max() >= TISSUE_HU[1]:
        return
    micrometres = [min(round(1000 * mm), 0xFFFF) for mm in mark.acquired_spacing_mm or (0, 0, 0)]
    bits = np.unpackbits(np.frombuffer(PAYLOAD.pack(SIGNATURE, *micrometres), np.uint8)).reshape(BLOCK)
    towards_median = np.where(block > np.median(block), -1, 1)
    block[:] = np.where(block % 2 == bits, block, block + towards_median)


def read_watermark(hu: np.ndarray) -> Upscaling | None:
    """Returns the mark that a volume's voxels hold, or None."""
    for end in (hu[0], hu[-1]):
        block = _middle(end)
        if block.shape != BLOCK or not np.isfinite(block).all():
            continue
        signature, *micrometres = PAYLOAD.unpack(np.packbits(block.astype(np.int64) % 2).tobytes())
        if signature == SIGNATURE:
            return Upscaling(tuple(value / 1000 for value in micrometres if value))
    return None


def _middle(hu: np.ndarray) -> np.ndarray:
    top, left = (max((size - side) // 2, 0) for size, side in zip(hu.shape, BLOCK, strict=True))
    return hu[top : top + BLOCK[0], left : left + BLOCK[1]]
