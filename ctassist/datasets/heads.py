"""The contoured heads and the shape maps, in the layout that docs/researcher/training.md describes."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ctassist.datasets import samples
from ctassist.errors import InputError
from ctassist.io.images.files import read_image
from ctassist.io.read import read_scan
from ctassist.optic.contouring.pose import Orbits, nerve_landmarks, orbit_centre
from ctassist.optic.structures import CHIASM, LEFT, LEFT_EYE, LEFT_LENS, RIGHT, RIGHT_EYE, RIGHT_LENS, Structure
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan

FOLDS = 3


@dataclass(frozen=True, eq=False)
class Shape:
    """A label map without its CT, with the labels of the table of structures."""

    patient: str
    observer: str
    labels: np.ndarray
    grid: Grid

    @classmethod
    def read(cls, path: Path) -> "Shape":
        (labels, header), (patient, observer) = read_image(path), path.stem.split("_")
        # A letter after the number marks another scan of the same patient.
        return cls(patient.rstrip("ab"), observer, labels, header.grid)

    @property
    def is_recovered(self) -> bool:
        """Whether the labels were recovered from overlays, which leaves the nerves undersized."""
        return self.observer.endswith("from-overlay")

    def volume_mm3(self, structure: Structure) -> float:
        return float((self.labels == structure.label).sum() * self.grid.voxel_mm3)

    def points_mm(self, structure: Structure) -> np.ndarray:
        return self.grid.to_ras(np.argwhere(self.labels == structure.label))

    @cached_property
    def landmarks_mm(self) -> np.ndarray:
        """(side, third, 3)."""
        return np.stack([nerve_landmarks(self.points_mm(nerve)) for nerve in (LEFT, RIGHT)])


@dataclass(frozen=True, eq=False)
class Head:
    id: str
    scan: Scan
    labels: np.ndarray
    """1 and 2 the left and right nerve, 3 the chiasm, 4 and 5 the eyes round their lenses, 7 and 8 the lenses."""
    landmarks_mm: np.ndarray
    """Of the whole nerves, also where the CT ends inside them."""
    organs: frozenset[str]
    """Those that were contoured. Of any other, `labels` says nothing."""
    original_labels: bool
    fold: int | None
    """None for a partial case, which is only ever trained on."""
    patient: str
    in_val: bool
    is_model_labelled: bool = False
    """Whether a network drew even the nerves."""

    @property
    def has_chiasm(self) -> bool:
        return "chiasm" in self.organs

    def mask(self, structure: Structure) -> Mask:
        """Returns a structure's contour. An eye includes its lens."""
        lens = {LEFT_EYE: LEFT_LENS, RIGHT_EYE: RIGHT_LENS}.get(structure, structure)
        return Mask.of((self.labels == structure.label) | (self.labels == lens.label))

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
        ct, drawn = folder / f"{name}_ct.nrrd", Shape.read(folder / f"{name}_labels.nrrd")
        whole = drawn if name in complete else Shape.read(folder / "shapes" / f"{name}_{row['labelled_by']}.nrrd")
        labels, organs = _with_eyes(drawn.labels, sorted((folder / "with_lenses").glob(f"{name}_*.nrrd")))
        organs |= {"nerve", "chiasm"} if row["chiasm_labelled"] == "1" else {"nerve"}
        heads.append(
            Head(
                patient=row.get("patient") or name,
                in_val=row.get("split") == "val",
                id=name,
                scan=read_scan(ct) if ct.exists() else samples.read_series(data / f"series/head-{name}.tar.bz2"),
                labels=labels,
                landmarks_mm=whole.landmarks_mm,
                organs=frozenset(organs),
                original_labels=not row["first_windowed_slice"],
                fold=complete.index(name) % FOLDS if name in complete else None,
            )
        )
    return heads


def _with_eyes(labels: np.ndarray, with_lenses: list[Path]) -> tuple[np.ndarray, set[str]]:
    """Returns the pathway's labels with those of eyes and lenses, and which of these two were contoured."""
    pathway = np.where(labels <= CHIASM.label, labels, 0)
    eyes = Shape.read(with_lenses[0]).labels if with_lenses else labels
    organs = set()
    for organ, pair in (("eye", (LEFT_EYE.label, RIGHT_EYE.label)), ("lens", (LEFT_LENS.label, RIGHT_LENS.label))):
        if with_lenses or all((eyes == label).any() for label in pair):
            pathway = np.where((pathway == 0) & np.isin(eyes, pair), eyes, pathway)
            organs.add(organ)
    return pathway, organs


def load_shapes(data: Path, folder: str = "shapes") -> list[Shape]:
    return [Shape.read(path) for path in sorted((data / "optic" / folder).glob("*.nrrd"))]


def load_unlabelled(data: Path) -> dict[str, Scan]:
    """Reads the heads that have no contours to train on, by patient."""
    paths = sorted((data / "optic" / "more").glob("*_ct.nrrd"))
    return {path.name.removesuffix("_ct.nrrd"): read_scan(path) for path in paths}
