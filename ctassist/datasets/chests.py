"""Whole chest CTs, in the layout that docs/researcher/training.md describes. Lesions are generated in them."""

import csv
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.index import index_rows
from ctassist.errors import InputError
from ctassist.io.label_maps import read_mask
from ctassist.io.read import read_scan
from ctassist.nodule.lungs import Lungs, find_lungs
from ctassist.nodule.segmentation.inputs import HU_RANGE
from ctassist.nodule.segmentation.resampling import resample_block
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import PATIENT_AXES, Reorientation

COARSE_MM = 3.0
MIN_LUNG_DEPTH_MM = 20.0
FOLDS = 2


@dataclass(frozen=True, eq=False)
class Chest:
    """Arrays are z y x, on the scan's own axial grid. `hu` is clipped as the nodule network's input is."""

    id: str
    hu: np.ndarray
    spacing_mm: np.ndarray
    nodules: np.ndarray
    """The indices (n, 3) of the voxels of its marked nodules."""
    other_marks: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """The indices (n, 3) of specks and scars that a reader marked, and that count neither as nodules nor as none."""

    @property
    def coarse_steps(self) -> np.ndarray:
        """Voxels of `hu` for each of `coarse_hu`. Both start at the same place."""
        return COARSE_MM / self.spacing_mm

    @cached_property
    def coarse_hu(self) -> np.ndarray:
        shape = tuple(((np.array(self.hu.shape) - 1) // self.coarse_steps + 1).astype(int).tolist())
        return resample_block(self.hu, np.zeros(3), self.coarse_steps, shape)

    @cached_property
    def lungs(self) -> Lungs:
        """Their points are in the axes of an ordinary axial CT, from the first voxel."""
        return find_lungs(Scan(self.hu, Grid(self.hu.shape, np.zeros(3), PATIENT_AXES * self.spacing_mm[:, None])))

    @cached_property
    def lung_depth_mm(self) -> np.ndarray:
        """How far each coarse voxel lies inside the lungs. It is negative outside them."""
        grid, shape = self.lungs.grid, self.coarse_hu.shape
        mask, origin = self.lungs.mask.astype(np.float32), grid.to_index(np.zeros(3))
        lung = ndimage.affine_transform(mask, COARSE_MM / grid.spacing_mm, origin, shape, order=1, mode="nearest") > 0.5
        if not lung.any():
            return np.full(shape, -np.inf, np.float32)
        return (_depth_mm(lung) - _depth_mm(~lung)).astype(np.float32)


def find_chests(data: Path, folder: Path | None, split: str) -> list[Chest]:
    """Returns a split's chests from `folder`, or else those that the data folder holds, which may be none."""
    if folder:
        return load_chests(folder, split)
    try:
        return load_chests(data / "chests", split)
    except InputError as error:
        if error.kind != "no_data":
            raise
        return []


def load_chests(folder: Path, split: str) -> list[Chest]:
    """Leaves out a scan that shows too little lung to hold a mass."""
    chests = (_load(folder, row["id"]) for row in index_rows(folder, split))
    return [chest for chest in chests if chest.lung_depth_mm.max() >= MIN_LUNG_DEPTH_MM]


def other_scans(folder: Path) -> list[Chest]:
    """Returns the split `other`, which may be empty: scans of any part of the body, in which nothing is marked."""
    return [_load(folder, row["id"]) for row in rows_if_any(folder, "other")]


def rows_if_any(folder: Path, split: str) -> list[dict[str, str]]:
    try:
        return index_rows(folder, split)
    except InputError:
        return []


def left_out(folder: Path, fold: int) -> dict[str, str]:
    """Returns the training chests that a fold leaves out, each as its id and its patient."""
    patients = {row["id"]: row.get("patient") or row["id"] for row in index_rows(folder, "train")}
    chosen = sorted(set(patients.values()))[fold::FOLDS]
    return {name: patient for name, patient in patients.items() if patient in chosen}


def _load(folder: Path, name: str) -> Chest:
    scan, marked = read_scan(folder / f"{name}.nrrd"), folder / f"{name}_nodules.nrrd"
    upright = Reorientation.towards(scan.grid)
    grid = upright.grid(scan.grid)
    nodules = read_mask(marked, grid).indices if marked.is_file() else np.empty((0, 3), int)
    hu = np.ascontiguousarray(upright.array(scan.hu).clip(-1024, HU_RANGE[1]), np.int16)
    return Chest(name, hu, grid.spacing_mm, nodules, grid.to_index(other_marks_mm(folder, name)))


def other_marks_mm(folder: Path, name: str) -> np.ndarray:
    """Returns the RAS points (n, 3) of what readers marked in a chest besides its nodules."""
    rows = marks(folder / f"{name}_other_marks.csv")
    return np.array([[row[axis] for axis in "ras"] for row in rows], float).reshape(-1, 3)


def marks(path: Path) -> list[dict[str, str]]:
    """Reads a table of a chest's marks, which may be absent."""
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())) if path.is_file() else []


def _depth_mm(inside: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(inside, COARSE_MM)
