"""Thinner slices, as training and inference both make them.

A thick slice and its neighbours are the network's input channels, and its outputs are a series in the height within
that slice. So any ratio takes one pass, and a scan can be processed one slice at a time.
"""

import torch
from torch import Tensor, nn

from ctassist.superres.slice_profile import CONTEXT, NEIGHBOURS
from ctassist.superres.with_torch.features import added_hu, local_mean

CHANNELS = CONTEXT + 3


def mixed(matrices: Tensor, images: Tensor) -> Tensor:
    """Multiplies each pixel's channels by a matrix: (n, outputs, inputs) by (n, inputs, rows, columns)."""
    return (matrices @ images.flatten(2)).unflatten(2, images.shape[2:])


def added_series(network: nn.Module, thick: Tensor, conditions: Tensor) -> Tensor:
    """Returns what the network adds to the linear guess, from (n, context, rows, columns) of HU."""
    own = thick[:, NEIGHBOURS : NEIGHBOURS + 1]
    steps, mean = thick - own, local_mean(own, 3)
    differences = torch.cat([steps[:, :NEIGHBOURS], steps[:, NEIGHBOURS + 1 :], own - mean], 1)
    return added_hu(network, differences, mean, conditions)


def thin_slices(thick: Tensor, series: Tensor, terms: Tensor, guess: Tensor) -> Tensor:
    """`terms` are `terms_at` the thin slices' heights, and `guess` is the `linear_guess` at them."""
    own = thick[:, NEIGHBOURS : NEIGHBOURS + 1]
    return own + mixed(guess, thick - own) + mixed(terms, series)
