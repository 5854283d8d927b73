"""What the networks are shown: differences, which low precision keeps, and the level."""

import torch
from torch import Tensor
from torch.nn.functional import pad

# The unit of what a network adds.
DETAIL_HU = 100.0
# Halfway between lung and soft tissue. Centred inputs of like size are learnt from several times as fast.
MIDDLE_HU = -475.0
UNIT_HU = 200.0
# Less than any scan's noise.
FLAT_HU = 0.5


def added_hu(network: torch.nn.Module, differences: Tensor, level: Tensor, conditions: Tensor) -> Tensor:
    """Runs a network on images of HU, and on `conditions` (n, count), which hold for a whole image."""
    told = conditions[..., None, None].expand(-1, -1, *level.shape[2:])
    channels = torch.cat([differences / UNIT_HU, (level - MIDDLE_HU) / UNIT_HU, told], 1)
    return network(channels).float() * (DETAIL_HU * where_varied(differences))


def where_varied(differences: Tensor) -> Tensor:
    """Returns 0 where the input is flat, and nearly 1 elsewhere. It keeps a network from drawing a ripple there."""
    variation = local_mean(differences.square().mean(1, keepdim=True), 3)
    return variation / (variation + FLAT_HU**2)


def local_mean(hu: Tensor, width: int) -> Tensor:
    """Averages over the part of a square round each pixel that lies in the image."""
    return _local_sum(hu, width) / _local_sum(torch.ones_like(hu), width)


def _local_sum(x: Tensor, width: int) -> Tensor:
    """Adds shifted copies, which ONNX Runtime does many times faster than it pools."""
    rows, columns = x.shape[-2:]
    padded = pad(x, [width // 2] * 4)
    tall = sum((padded[..., shift : shift + rows, :] for shift in range(1, width)), padded[..., :rows, :])
    return sum((tall[..., shift : shift + columns] for shift in range(1, width)), tall[..., :columns])
