"""LIDC-IDRI nodule crops, in the layout that docs/researcher/training.md describes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.index import index_rows
from ctassist.scan.grid import PATIENT_AXES, Grid
from ctassist.scan.scan import Scan


@dataclass(frozen=True)
class Crop:
    """Arrays are z y x on the scan's own grid."""

    id: str
    patient: str
    hu: np.ndarray
    mask: np.ndarray
    """Marked by at least half of the readers."""
    reader_bits: np.ndarray
    others: np.ndarray
    spacing_mm: np.ndarray
    readers: int
    diameter_mm: float
    texture: float
    slice_thickness_mm: float

    @property
    def scan(self) -> Scan:
        return Scan(self.hu, Grid(self.hu.shape, np.zeros(3), PATIENT_AXES * self.spacing_mm[:, None]))

    @property
    def reader_masks(self) -> np.ndarray:
        return np.stack([(self.reader_bits >> i) & 1 for i in range(self.readers)]).astype(bool)

    @cached_property
    def inner_voxels(self) -> np.ndarray:
        """Indices of the voxels at least half as far from the surface as the deepest one."""
        depth = ndimage.distance_transform_edt(np.pad(self.mask, 1), self.spacing_mm)[1:-1, 1:-1, 1:-1]
        return np.argwhere(depth >= depth.max() / 2)

    def distance_mm(self, mask: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(~mask, self.spacing_mm)


def crops_folder(data: Path) -> Path:
    """`data` holds `nodules/`, or is that folder."""
    return data / "nodules" if (data / "nodules").is_dir() else data


def load_crops(data: Path, split: str) -> list[Crop]:
    folder = crops_folder(data)
    return [_load(folder, row) for row in index_rows(folder, split)]


def _load(folder: Path, row: dict[str, str]) -> Crop:
    with np.load(folder / row["split"] / f"{row['id']}.npz", allow_pickle=False) as arrays:
        return Crop(
            id=row["id"],
            patient=row["patient"],
            hu=arrays["image"],
            mask=arrays["mask"] > 0,
            reader_bits=arrays["readers"],
            others=arrays["others"] > 0,
            spacing_mm=arrays["spacing_zyx"],
            readers=int(row["readers"]),
            diameter_mm=float(row["diameter_mm"]),
            texture=float(row["texture"]),
            slice_thickness_mm=float(row["slice_thickness_mm"]),
        )
