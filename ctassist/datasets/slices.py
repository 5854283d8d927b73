"""Whole CT slices, and stacks of thin ones, in the layout that docs/researcher/training.md describes."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ctassist.datasets.crops import load_crops
from ctassist.datasets.index import index_rows
from ctassist.io import read_scan
from ctassist.superres.task import slice_axis_first

HU_RANGE = (-1024, 3071)
THIN_MM = 1.25


@dataclass(frozen=True)
class Stack:
    id: str
    patient: str
    native: np.ndarray
    """HU, z y x, with any padding."""
    spacing_mm: np.ndarray
    contiguous: bool
    region: str = "chest"

    @cached_property
    def hu(self) -> np.ndarray:
        return self.native.clip(*HU_RANGE)


def load_slices(data: Path, split: str) -> list[Stack]:
    stacks = []
    for row in index_rows(data / "slices", split):
        with np.load(data / "slices" / split / f"{row['id']}.npz", allow_pickle=False) as arrays:
            hu, spacing_mm = arrays["image"], arrays["spacing_zyx"]
        stacks.append(Stack(row["id"], row["patient"], hu, spacing_mm, row["contiguous"] == "yes", row["body_region"]))
    return stacks


def load_bodies(data: Path) -> list[Stack]:
    """Returns the train split's slices of anything but the head. A site's data has none."""
    stacks = load_slices(data, "train") if any((data / "slices" / "train").glob("*.npz")) else []
    return [stack for stack in stacks if "head" not in stack.region]


def load_thin_crops(data: Path, split: str) -> list[Stack]:
    """Loads the nodule crops that have thin slices. Most are clipped at 300 HU."""
    if not (data / "nodules").is_dir():
        return []
    return [
        Stack(crop.id, crop.patient, crop.hu, crop.spacing_mm, True)
        for crop in load_crops(data, split)
        if max(crop.slice_thickness_mm, crop.spacing_mm[0]) <= THIN_MM + 0.01
    ]


def load_whole_scans(data: Path, folder: Path | None, split: str) -> list[Stack]:
    """Loads a split's chests from `folder`, or else those that the data folder holds, which may be none."""
    if folder is None and not (data / "chests" / "index.csv").is_file():
        return []
    folder = folder or data / "chests"
    return [_stack(folder / f"{row['id']}.nrrd", row["patient"], "chest") for row in index_rows(folder, split)]


def load_head_scans(data: Path) -> list[Stack]:
    """Loads the optic job's training heads that are image files in true HU, which may be none."""
    folder = data / "optic"
    if not (folder / "index.csv").is_file():
        return []
    with (folder / "index.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.get("split", "train") == "train"]
    paths = [folder / f"{row['id']}_ct.nrrd" for row in rows if not row["first_windowed_slice"]]
    paths += sorted(folder.glob("more/*_ct.nrrd"))
    return [_stack(path, path.stem, "head") for path in paths if path.is_file()]


def _stack(path: Path, patient: str, region: str) -> Stack:
    scan = read_scan(path)
    order = slice_axis_first(scan.grid)
    hu, spacing_mm = order.array(scan.hu).astype(np.int16, copy=False), order.grid(scan.grid).spacing_mm
    return Stack(path.stem, patient, hu, spacing_mm, True, region)
