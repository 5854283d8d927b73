"""The contoured heads and the shape maps, in the layout that docs/training.md describes."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.datasets import samples
from ctassist.errors import InputError
from ctassist.io.read import read_scan
from ctassist.optic.pose import Orbits, nerve_landmarks, orbit_centre
from ctassist.scan.grid import Grid
from ctassist.scan.scan import Scan

FOLDS = 3


@dataclass(frozen=True, eq=False)
class Shape:
    """A label map without its CT: 1 left nerve, 2 right nerve, 3 chiasm."""

    patient: str
    observer: str
    labels: np.ndarray
    grid: Grid

    @classmethod
    def read(cls, path: Path) -> "Shape":
        image, (patient, observer) = sitk.ReadImage(path), path.stem.split("_")
        # A letter after the number marks another scan of the same patient.
        return cls(patient.rstrip("ab"), observer, sitk.GetArrayFromImage(image), Grid.of(image))

    @property
    def volumes_mm3(self) -> list[float]:
        return [float((self.labels == label).sum() * self.grid.voxel_mm3) for label in (1, 2, 3)]

    @property
    def landmarks_mm(self) -> np.ndarray:
        """(side, third, 3)."""
        return np.stack([nerve_landmarks(self.grid.to_ras(np.argwhere(self.labels == label))) for label in (1, 2)])


@dataclass(frozen=True, eq=False)
class Head:
    id: str
    scan: Scan
    labels: np.ndarray
    landmarks_mm: np.ndarray
    """Of the whole nerves, also where the CT ends inside them."""
    has_chiasm: bool
    original_labels: bool
    fold: int | None
    """None for a partial case, which is only ever trained on."""
    patient: str
    in_val: bool

    def is_held_out(self, fold: int | None) -> bool:
        return self.in_val or (fold is not None and self.fold == fold)

    @property
    def shape(self) -> Shape:
        return Shape(self.id, "own", self.labels, self.scan.grid)

    @property
    def orbits(self) -> Orbits:
        return Orbits(*orbit_centre(self.landmarks_mm))


def load_heads(data: Path) -> list[Head]:
    folder = data / "optic"
    if not (folder / "index.csv").is_file():
        raise InputError("no_data", path=str(folder), split="train")
    rows = list(csv.DictReader((folder / "index.csv").read_text(encoding="utf-8-sig").splitlines()))
    complete = [row["id"] for row in rows if row["coverage"] == "complete"]
    heads = []
    for row in rows:
        name = row["id"]
        ct, labels = folder / f"{name}_ct.nrrd", Shape.read(folder / f"{name}_labels.nrrd")
        whole = labels if name in complete else Shape.read(folder / "shapes" / f"{name}_{row['labelled_by']}.nrrd")
        heads.append(
            Head(
                patient=row.get("patient") or name,
                in_val=row.get("split") == "val",
                id=name,
                scan=read_scan(ct) if ct.exists() else samples.read_series(data / f"series/head-{name}.tar.bz2"),
                labels=np.where(labels.labels <= 3, labels.labels, 0),
                landmarks_mm=whole.landmarks_mm,
                has_chiasm=row["chiasm_labelled"] == "1",
                original_labels=not row["first_windowed_slice"],
                fold=complete.index(name) % FOLDS if name in complete else None,
            )
        )
    return heads


def load_shapes(data: Path, folder: str = "shapes") -> list[Shape]:
    return [Shape.read(path) for path in sorted((data / "optic" / folder).glob("*.nrrd"))]
