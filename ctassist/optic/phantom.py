"""A generated head, for the sample data and the self-test. It shows no patient."""

import numpy as np

from ctassist.scan.grid import Point
from ctassist.scan.phantom import Phantom, Shape, ball, centred_grid, ellipsoid
from ctassist.scan.scan import Scan

FAT_HU, MUSCLE_HU, BRAIN_HU, FLUID_HU, BONE_HU, AIR_HU = -85.0, 55.0, 35.0, 5.0, 500.0, -1000.0
CISTERN_HU, ARTERY_HU = 12.0, 130.0
ORBITS_MM = (0.0, 50.0, 0.0)
# Where the four rectus muscles meet the globe: outwards and upwards of its centre.
RECTI_MM = ((-16, -2), (16, -2), (0, 14), (0, -14))


def _cone(start_mm: Point, end_mm: Point, start_radius_mm: float, end_radius_mm: float) -> Shape:
    def distance(points: np.ndarray) -> np.ndarray:
        along = np.subtract(end_mm, start_mm)
        share = np.clip((points - start_mm) @ along / (along @ along), 0, 1)
        radius_mm = start_radius_mm + share * (end_radius_mm - start_radius_mm)
        return np.linalg.norm(points - start_mm - share[..., None] * along, axis=-1) - radius_mm

    return distance


def nerve(side: int) -> Shape:
    """Returns the distance from a nerve's surface. `side` is -1 for the left and 1 for the right."""
    return _cone((side * 28, 61, 0), (side * 10, 22, 2), 3.0, 2.8)


def _muscle(side: int, across_mm: float, up_mm: float) -> Shape:
    apex_mm = (side * (17 + across_mm / 4), 38, 1 + up_mm / 4)
    return _cone(apex_mm, (side * (32 + across_mm), 69, up_mm - 3), 1.4, 2.0)


def _sella() -> list[tuple[Shape, float]]:
    """The pituitary in its fossa, and the cistern above it with the chiasm and the arteries."""
    layers = [
        (ellipsoid((0, 11, 2), (15, 12, 6)), CISTERN_HU),
        (ellipsoid((0, 11, -7), (12, 5, 3.5)), MUSCLE_HU),
        (ellipsoid((0, 3, -5), (8, 2, 6)), BONE_HU),
        (ellipsoid((0, -12, 0), (15, 11, 22)), BRAIN_HU),
        (ellipsoid((0, 0, 17), (2, 12, 9)), CISTERN_HU),
        (ellipsoid((0, 14, 4), (7, 4.5, 2.5)), BRAIN_HU + 5),
    ]
    for side in (-1, 1):
        layers += [
            (_cone((side * 10, 22, 2), (side * 3, 14, 4), 2.2, 2.4), BRAIN_HU + 5),
            (_cone((side * 12, 15, -4), (side * 14, 11, 5), 2, 1.8), ARTERY_HU),
            (_cone((side * 14, 11, 5), (side * 36, 15, 7), 1.6, 1.3), ARTERY_HU),
            (_cone((side * 14, 11, 5), (side * 1, 19, 10), 1.1, 1.1), ARTERY_HU),
        ]
    return layers


def head() -> Scan:
    """Makes a 90 mm slab through a head, at the orbits."""
    layers = [
        (ball((0, 0, 0), 1000), AIR_HU),
        (ellipsoid((0, -2, 5), (78, 96, 120)), MUSCLE_HU),
        (ellipsoid((0, -2, 5), (76, 94, 118)), FAT_HU),
        (ellipsoid((0, -2, 5), (73, 91, 115)), MUSCLE_HU),
        (ellipsoid((0, -4, 5), (68, 87, 110)), BONE_HU),
        (ellipsoid((0, -30, 22), (62, 56, 48)), BRAIN_HU),
        (ellipsoid((0, 20, 48), (55, 55, 30)), BRAIN_HU),
        (ellipsoid((0, 14, 22), (40, 26, 22)), BRAIN_HU),
        (ellipsoid((0, 50, -14), (11, 30, 15)), AIR_HU),
        (ellipsoid((0, 24, -16), (12, 13, 10)), AIR_HU),
    ]
    for side in (-1, 1):
        apex, eye = (side * 17, 38, 1), (side * 32, 73, 0)
        layers += [
            (ellipsoid((side * 38, 8, -5), (22, 26, 24)), BRAIN_HU),
            (ellipsoid((side * 60, 48, -5), (8, 20, 30)), MUSCLE_HU),
            (ellipsoid((side * 28, 58, -36), (14, 17, 15)), AIR_HU),
            (_cone(apex, (side * 32, 70, -3), 7, 18), FAT_HU),
            *((_muscle(side, across_mm, up_mm), MUSCLE_HU) for across_mm, up_mm in RECTI_MM),
            (nerve(side), BRAIN_HU),
            (ball(eye, 25), MUSCLE_HU + 15),
            (ball(eye, 22), FLUID_HU),
            (ellipsoid((side * 32, 81, 0), (4.5, 2, 4.5)), 100.0),
        ]
    layers += _sella()
    return Phantom(centred_grid((0, 0, 1.25), (90, 212, 176), (2.5, 1.2, 1.2))).scan(*layers, noise_hu=10, blur_mm=0.9)
