"""Label maps of the lung lobes, in the layout that docs/researcher/training.md describes."""

from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.scan import Grid
from ctassist.scan.grid import PATIENT_AXES

VOXEL_MM = 3.0


def load_lobe_maps(data: Path, split: str) -> list[np.ndarray]:
    """Returns a split's maps, z y x: 1 LUL, 2 LLL, 3 RUL, 4 RML and 5 RLL."""
    path = data / "lobes" / f"{split}.npz"
    if not path.is_file():
        raise InputError("no_data", path=str(path.parent), split=split)
    with np.load(path, allow_pickle=False) as file:
        return [file[name].astype(np.uint8) for name in file.files]


def grid_of(labels: np.ndarray) -> Grid:
    return Grid(labels.shape, np.zeros(3), PATIENT_AXES * VOXEL_MM)
