from itertools import permutations, product

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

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
