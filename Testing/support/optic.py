"""A real head, optic contours made without the networks, and a second contrast made from a CT."""

import shutil
from dataclasses import replace

import numpy as np

from ctassist.datasets.heads import load_heads
from ctassist.optic import Preferences
from ctassist.optic.contouring.result import StageContour, StageResult
from ctassist.optic.found import FoundOrgans
from ctassist.optic.structures import BY_NAME
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.section import resample

BOXES = {
    "OpticNrv_L": np.s_[7:9, 22:46, 40:44],
    "OpticNrv_R": np.s_[7:9, 22:46, 16:20],
    "OpticChiasm": np.s_[7:9, 46:52, 16:44],
    "Eye_L": np.s_[4:12, 6:22, 34:50],
    "Eye_R": np.s_[4:12, 6:22, 10:26],
    "Lens_L": np.s_[7:9, 7:11, 38:46],
    "Lens_R": np.s_[7:9, 7:11, 14:22],
}
NAMES = list(BOXES)
BOXES |= {
    "Brainstem": np.s_[1:8, 54:62, 24:36],
    "Cochlea_L": np.s_[2:4, 52:56, 46:50],
    "Cochlea_R": np.s_[2:4, 52:56, 10:14],
    "Hippocampus_L": np.s_[5:7, 53:62, 40:44],
    "Hippocampus_R": np.s_[5:7, 53:62, 16:20],
}
MODELLED = np.s_[7:9, 38:46, 40:44]
WEIGHTS = "optic-contours.safetensors 0123456789ab"


def real_head(data, folder):
    """A patient who has all seven structures. Through a data folder of their own, the other heads are not read."""
    (folder / "optic/with_lenses").mkdir(parents=True)
    for path in [*data.glob("optic/0522c0659_*"), *data.glob("optic/with_lenses/0522c0659_*")]:
        shutil.copyfile(path, folder / path.relative_to(data))
    header, *rows = (data / "optic/index.csv").read_text(encoding="utf-8").splitlines()
    (folder / "optic/index.csv").write_text("\n".join([header, *(x for x in rows if "0522c0659" in x)]), "utf-8")
    return load_heads(folder)[0]


def small_head(seed=0):
    hu = np.random.default_rng(seed).integers(-100, 100, (16, 64, 60)).astype(np.int16)
    hu[:, :2] = -1000
    return Scan(hu, Grid(hu.shape, np.array([30.0, 30, -16]), PATIENT_AXES * [[2], [0.977], [0.977]]))


def box_mask(box):
    return Mask(np.ones([part.stop - part.start for part in box], bool), tuple(part.start for part in box))


def drawn_contours(scan, names=NAMES, site=None, empty=None):
    """An unbroken pathway of boxes. The last 8 rows of the left nerve rest on the shape model."""
    return (
        FoundOrgans().add(drawn_outlines(scan.grid, names, empty), scan.grid).as_contours(scan, site or Preferences())
    )


def without_chiasm(scan, names=NAMES[:3]):
    return drawn_contours(scan, names, empty={"OpticChiasm": ("not_found", "sellar_mass")})


def drawn_outlines(grid, names, empty=None):
    """`empty` gives the doubts of the structures that are withheld."""
    structures = []
    for name in names:
        mask = box_mask(BOXES[name])
        points = tuple(tuple(grid.to_ras(voxel).tolist()) for voxel in mask.indices[[0, -1]])
        contour = StageContour(name, mask, mask.count * grid.voxel_mm3, (), 0.8, (), points)
        if name == "OpticNrv_L":
            contour = replace(contour, modelled=box_mask(MODELLED), doubts=("modelled",))
        if name in (empty or {}):
            contour = StageContour(name, Mask.empty(), 0, (), 0.1, empty[name], ())
        structures.append(contour)
    usual = {"nerve_mm3": [250, 1100], "chiasm_mm3": [300, 900], "ratio": [0.7, 1.4]}
    return StageResult(tuple(structures), np.full((4, 12, 12), 0.8, np.float32), (6, 42, 24), WEIGHTS, usual)


def with_mask(contours, key, mask, part="segments"):
    """As after an edit of a segment, or with `part="prvs"` of an organ's PRV."""
    drawn = getattr(contours.drawing, part)
    return replace(
        contours, drawing=replace(contours.drawing, **{part: {**drawn, key: replace(drawn[key], mask=mask)}})
    )


def cut(name="OpticNrv_L", rows=slice(30, 33)):
    assert name in BY_NAME
    return box_mask(BOXES[name]) - box_mask(np.s_[0:16, rows, 0:60])


def second_contrast(ct, centre_mm, rotation, shift_mm, seed=0):
    """Like a T1 MR: fat bright, bone and fluid dark, with a bias field and Rician noise.

    The CT's point p lies at `p @ rotation + shift_mm` in it.
    """
    rng, shape, steps_mm = np.random.default_rng(seed), (40, 110, 90), PATIENT_AXES * [[2.5], [2], [2]]
    signal = np.interp(ct.hu, [-1000, -300, -100, 0, 15, 35, 60, 150, 400], [0, 20, 900, 300, 150, 550, 420, 200, 40])
    slab = Grid(shape, centre_mm - np.divide(shape, 2) @ steps_mm @ rotation.T, steps_mm @ rotation.T)
    values = resample(signal, ct.grid, slab, 0) * np.linspace(0.75, 1.25, shape[1])[:, None]
    values = np.hypot(values + rng.normal(0, 30, shape), rng.normal(0, 30, shape))
    return Scan(values.astype(np.float32), Grid(shape, slab.origin_mm @ rotation + shift_mm, steps_mm))
