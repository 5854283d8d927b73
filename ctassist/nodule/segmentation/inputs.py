"""What the nodule network is shown and how its output is read. Training and inference share this."""

import numpy as np
import torch
from torch import Tensor

# Most training crops are clipped at 300 HU, so the network has never seen anything denser.
HU_RANGE = (-1000.0, 300.0)
CONTEXT_MM = (-5.0, -2.5, -1.25, 0.0, 1.25, 2.5, 5.0)
CHANNELS = len(CONTEXT_MM) + 9
# A network without the last two channels takes no corrections.
UNCORRECTED_CHANNELS = CHANNELS - 2
NO_CORRECTIONS = np.empty((0, 4))
CORRECTION_REACH_MM = 3.0
WINDOW_SIZES = (32, 48, 64)
CLICK_SIGMA_MM = 2.5
CLICK_BLOB, _IN_PLANE_DISTANCE = len(CONTEXT_MM) + 2, len(CONTEXT_MM) + 3


def normalise(hu: np.ndarray) -> np.ndarray:
    """HU to -1..1."""
    low, high = HU_RANGE
    return (np.clip(hu, low, high).astype(np.float32) - low) * (2 / (high - low)) - 1


def sample_window(stack: np.ndarray, corner: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """A square window of every slice: its pixel (y, x) is the stack's at `corner + steps @ (y, x)`.

    Beyond its edges the stack is mirrored, which looks like anatomy. A flat band would tell the
    network where a training crop ends, and so where its nodule is.
    """
    points = np.indices((size, size)).transpose(1, 2, 0) @ steps.T + corner
    grid = (2 * points + 1) / stack.shape[1:] - 1
    return torch.nn.functional.grid_sample(
        torch.from_numpy(np.ascontiguousarray(stack, np.float32))[None],
        torch.from_numpy(grid[None, ..., ::-1].astype(np.float32)),
        padding_mode="reflection",
        align_corners=False,
    )[0].numpy()


def network_input(
    window: np.ndarray,
    slice_mm: float,
    pixel_mm: float,
    click: np.ndarray,
    slices: np.ndarray,
    corrections: np.ndarray = NO_CORRECTIONS,
) -> np.ndarray:
    """The channels (len(slices), CHANNELS, y, x) for `slices` of a normalised window; `click` is z y x.

    They are the slice's neighbours at CONTEXT_MM, the clicked slice, the slice halfway to it, a blob
    at the click, the in-plane and the signed through-plane distance to the click, both spacings,
    and peaks at the include and at the exclude clicks. A row of `corrections` is z, y, x and 1 or -1.
    """
    z = np.column_stack(
        [
            slices[:, None] + np.array(CONTEXT_MM) / slice_mm,
            np.full(len(slices), click[0]),
            (slices + click[0]) / 2,
        ]
    ).clip(0, len(window) - 1)
    below = z.astype(int)
    share = (z - below).astype(np.float32)[..., None, None]
    images = window[below] * (1 - share) + window[np.minimum(below + 1, len(window) - 1)] * share

    y, x = np.indices(window.shape[1:])
    across_mm = np.hypot(y - click[1], x - click[2]) * pixel_mm
    along_mm = ((slices - click[0]) * slice_mm)[:, None, None]
    cues = (
        2 * np.exp(-(across_mm**2 + along_mm**2) / (2 * CLICK_SIGMA_MM**2)),
        across_mm / 10,
        np.tanh(along_mm / 12) * 2,
        min(slice_mm, 5.0) / 2 - 1,
        (pixel_mm - 0.7) * 4,
    )
    channels = np.zeros((len(slices), CHANNELS, *window.shape[1:]), np.float32)
    channels[:, : images.shape[1]] = images
    for index, cue in enumerate(cues, start=images.shape[1]):
        channels[:, index] = cue
    for at_z, at_y, at_x, sign in corrections:
        away_mm = np.hypot(np.hypot(y - at_y, x - at_x) * pixel_mm, ((slices - at_z) * slice_mm)[:, None, None])
        peaks = channels[:, UNCORRECTED_CHANNELS + int(sign < 0)]
        np.maximum(peaks, 4 * np.exp(-away_mm / CORRECTION_REACH_MM), out=peaks)
    return channels


def presence_logits(channels: Tensor, output: Tensor) -> Tensor:
    """Per slice, the logit that the click is on a nodule: the second output, averaged round the click.

    The first output outlines the lesion supposing there is one. Keeping the two apart stops doubt
    about a faint nodule from shrinking its mask, and lets the user segment anyway.
    """
    weights = torch.exp(-((channels[:, _IN_PLANE_DISTANCE] * 10 / CLICK_SIGMA_MM) ** 2) / 2)
    return (output[:, 1] * weights).sum((1, 2)) / weights.sum((1, 2))
