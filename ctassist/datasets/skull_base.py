"""The CTs with brainstem and cochleae, in the layout that docs/researcher/training.md describes."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctassist.datasets import samples
from ctassist.errors import InputError
from ctassist.io.images.files import read_image
from ctassist.io.read import read_scan
from ctassist.optic.structures import BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA, SKULL_BASE, Structure
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.section import move_mask

FOLDS = 3


@dataclass(frozen=True, eq=False)
class SkullBase:
    id: str
    patient: str
    scan: Scan
    contours: dict[Structure, dict[str, Mask]]
    """By observer. Of a structure that nobody drew, nothing is known."""
    fold: int | None = None
    in_val: bool = False

    def is_held_out(self, fold: int | None) -> bool:
        return self.in_val or (fold is not None and self.fold == fold)

    def points_mm(self, structure: Structure) -> np.ndarray:
        """Returns the voxels of every observer's contour."""
        return self.scan.grid.to_ras(np.concatenate([mask.indices for mask in self.contours[structure].values()]))

    @property
    def has_all(self) -> bool:
        return all(structure in self.contours for structure in (BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA))


def load_skull_bases(data: Path) -> list[SkullBase]:
    """Reads skull_base/, and adds what optic/ and series/ hold: higher slices, and other heads."""
    folder = data / "skull_base"
    names = sorted(path.name.removesuffix("_ct.nrrd") for path in folder.glob("*_ct.nrrd"))
    if not names:
        raise InputError("no_data", path=str(folder), split="train")
    index = folder / "index.csv"
    lines = index.read_text(encoding="utf-8-sig").splitlines() if index.is_file() else []
    rows = {row["id"]: row for row in csv.DictReader(lines)}
    cases = []
    for name in names:
        scan, paths, row = read_scan(folder / f"{name}_ct.nrrd"), _label_maps(folder, name), rows.get(name, {})
        contours = _contours(paths, scan.grid)
        cases.append(SkullBase(name, row.get("patient", name), scan, contours, in_val=row.get("split") == "val"))
    if not rows:
        cases = [_extended(case, data) for case in cases] + _other_heads(data / "optic", names)
    # The folds get like shares of the heads with cochleae, and of the long scans.
    order = sorted(cases, key=lambda case: (case.has_all, case.scan.grid.shape[0], case.id))
    patients = list(dict.fromkeys(case.patient for case in order))
    return [replace(case, fold=patients.index(case.patient) % FOLDS) for case in cases]


def _label_maps(folder: Path, name: str) -> dict[str, Path]:
    paths = {path.stem.removeprefix(f"{name}_"): path for path in sorted(folder.glob(f"{name}_*.nrrd"))}
    return {observer: path for observer, path in paths.items() if observer != "ct"}


def _contours(paths: dict[str, Path], grid: Grid) -> dict[Structure, dict[str, Mask]]:
    contours: dict[Structure, dict[str, Mask]] = {}
    for observer, path in paths.items():
        labels, header = read_image(path)
        for structure in SKULL_BASE:
            mask = move_mask(Mask.of(labels == structure.label), header.grid, grid)
            if mask.count:
                contours.setdefault(structure, {})[observer] = mask
    return contours


def _extended(case: SkullBase, data: Path) -> SkullBase:
    """Puts the same scan's higher slices on top, where the data has them, and the whole brainstems."""
    crop, series = data / "optic" / f"{case.id}_ct.nrrd", data / "series" / f"head-{case.id}.tar.bz2"
    if not (crop.is_file() or series.is_file()):
        return case
    other, grid = read_scan(crop) if crop.is_file() else samples.read_series(series), case.scan.grid
    top, row, column = np.rint(other.grid.to_index(grid.to_ras(np.array([grid.shape[0], 0, 0])))).astype(int)
    above = other.hu[top:, row : row + grid.shape[1], column : column + grid.shape[2]]
    if not len(above):
        return case
    hu = np.concatenate([case.scan.hu, above])
    grid = replace(grid, shape=hu.shape)
    whole = _contours(_label_maps(data / "optic" / "shapes", case.id), grid)[BRAINSTEM]
    brainstems = {observer: mask for observer, mask in whole.items() if observer in case.contours[BRAINSTEM]}
    return replace(case, scan=Scan(hu, grid), contours=case.contours | {BRAINSTEM: brainstems})


def _other_heads(folder: Path, known: list[str]) -> list[SkullBase]:
    """They serve the finder only. Their brainstems were recovered from overlays, and the lower slices are broken."""
    paths = {path.name.removesuffix("_ct.nrrd"): path for path in sorted(folder.glob("*_ct.nrrd"))}
    return [SkullBase(name, name, read_scan(path), {}) for name, path in paths.items() if name not in known]
