"""A generated chest, for the demo and the self-test. It shows no patient."""

from ctassist.scan.phantom import LUNG_HU, Phantom, ball, centred_grid, ellipsoid, tube
from ctassist.scan.scan import Scan

TISSUE_HU = 30.0
NODULE_CENTRE_MM = (-70.0, -20.0, 0.0)
NODULE_DIAMETER_MM = 12.0


def prior_chest() -> Scan:
    """Makes the same chest as it was when its nodule had half the volume."""
    return chest(NODULE_DIAMETER_MM / 2 ** (1 / 3), seed=1)


def chest(diameter_mm: float = NODULE_DIAMETER_MM, seed: int = 0) -> Scan:
    """Makes a 40 mm slab through a chest, with a nodule at NODULE_CENTRE_MM in the left lung."""
    return Phantom(centred_grid((0, 0, 0), (40, 210, 290), (2.0, 0.8, 0.8))).scan(
        (ball((0, 0, 0), 1000), -1000),
        (ellipsoid((0, 0, 0), (140, 100, 1000)), TISSUE_HU),
        (ellipsoid((-68, 0, 0), (52, 72, 200)), LUNG_HU),
        (ellipsoid((68, 0, 0), (52, 72, 200)), LUNG_HU),
        (tube((-55, 5, 0), (0.3, 0.2, 1), 3), TISSUE_HU),
        (tube((60, -10, 0), (-0.5, 0.3, 1), 4), TISSUE_HU),
        (ball(NODULE_CENTRE_MM, diameter_mm), TISSUE_HU),
        seed=seed,
    )
