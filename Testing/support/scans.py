import csv
from itertools import permutations, product

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ctassist.nodule import Nodule
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.phantom import Phantom, ball, centred_grid

CENTRE = (-70.3, 20.4, -310.2)
ORIENTATIONS = list(product(permutations(range(3)), product((False, True), repeat=3)))


def offset(*mm):
    return tuple(np.add(CENTRE, mm))


def lung(size_mm=48, spacing_mm=(1.25, 0.7, 0.7), degrees=(0, 0, 0)):
    """A cube of lung round CENTRE, which falls between voxels."""
    axes = Rotation.from_euler("xyz", degrees, degrees=True).apply(PATIENT_AXES)
    return Phantom(centred_grid(offset(0.2, -0.15, 0.3), (size_mm,) * 3, spacing_mm, axes))


def solid(diameter_mm, *offset_mm):
    return ball(offset(*offset_mm or (0, 0, 0)), diameter_mm), 30


def stored_as(image, order, flips):
    """The same anatomy with its voxels in another order."""
    return sitk.Flip(sitk.PermuteAxes(image, order), flips)


def array_on(image, reference):
    return sitk.GetArrayFromImage(sitk.Resample(image, reference, interpolator=sitk.sitkNearestNeighbor)) > 0


def array_of(nodule):
    return sitk.GetArrayFromImage(nodule.to_sitk()) > 0


def write_crops(folder):
    """Generated crops in the documented layout."""
    phantom, rows = lung(40, (2, 0.7, 0.7)), []
    for index, split in enumerate(["train"] * 3 + ["val"] * 2):
        layer = solid(6 + 2 * index)
        mask = phantom.mask(layer[0]).astype(np.uint8)
        (folder / split).mkdir(parents=True, exist_ok=True)
        arrays = {"image": phantom.scan(layer).hu, "mask": mask, "readers": mask * 15, "others": mask * 0}
        np.savez(folder / split / f"n{index}", **arrays, spacing_zyx=phantom.grid.spacing_mm)
        rows.append([f"n{index}", f"p{index}", split, 4, 6 + 2 * index, 5, 2])
    with (folder / "index.csv").open("w", newline="") as file:
        header = ["id", "patient", "split", "readers", "diameter_mm", "texture", "slice_thickness_mm"]
        csv.writer(file).writerows([header, *rows])
    return folder


def remeasured(nodule, mask):
    """Gives the same nodule with another mask, as after painting."""
    return Nodule.of(nodule.scan, mask, nodule.history)
