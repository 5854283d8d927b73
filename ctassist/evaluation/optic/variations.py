"""A contoured head as another scanner, pose or protocol would have recorded it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ctassist.datasets.heads import Head
from ctassist.evaluation.varied import Varied, noisy, reordered, with_ball
from ctassist.optic.structures import PATHWAY
from ctassist.scan.grid import Grid, Reorientation
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.section import resample
from ctassist.scan.slices import Slices
from ctassist.scan.stack import AIR_HU, stack_slices

HALF_WIDTH_MM = 130.0
HALF_HEIGHT_MM = 60.0
MASS_HU = 60
PRONE_FEET_FIRST = Reorientation((0, 1, 2), (0, 1))
SAGITTAL = Reorientation((2, 0, 1), (1,))


def rescanned(
    head: Head, slice_mm: float = 0, pixel_mm: float = 0, pitch: float = 0, turn: float = 0, tilt: float = 0
) -> Varied:
    """Angles are degrees: the head is pitched or turned in the scanner, or the gantry is tilted."""
    own = head.scan.grid
    spacing_mm = np.array([slice_mm or own.spacing_mm[0], *[pixel_mm or own.spacing_mm[1]] * 2])
    steps_mm = own.directions * spacing_mm[:, None]
    steps_mm[1:] = Rotation.from_euler("x", tilt, True).apply(steps_mm[1:])
    shape = np.rint(2 * np.array([HALF_HEIGHT_MM, HALF_WIDTH_MM, HALF_WIDTH_MM]) / spacing_mm).astype(int)
    pivot_mm = own.to_ras(np.rint(own.to_index(head.orbits.middle_mm)))
    scanner = Grid(tuple(shape), pivot_mm - shape // 2 * np.array([1, 0.6, 1]) @ steps_mm, steps_mm)
    pose = Rotation.from_euler("xz", (pitch, turn), True)

    def in_source(grid: Grid) -> Grid:
        return Grid(grid.shape, pivot_mm + pose.apply(grid.origin_mm - pivot_mm), pose.apply(grid.steps_mm))

    scan = stack_slices(Slices.of(resample(head.scan.hu, own, in_source(scanner), AIR_HU), scanner))
    return Varied(scan, in_source(scan.grid))


def stitched(head: Head, below: list[Scan]) -> Varied:
    """The head on top of other people's trunks, each resampled to its voxels and centred under it."""
    own = head.scan.grid
    margin = np.maximum(np.ceil(400 / own.spacing_mm[1:] - own.shape[1:]) // 2, 0).astype(int)
    parts = [np.pad(head.scan.hu, [(0, 0), *zip(margin, margin, strict=True)], constant_values=AIR_HU)]
    for scan in below:
        shape = (round(scan.grid.shape[0] * scan.grid.spacing_mm[0] / own.spacing_mm[0]) - 1, *parts[0].shape[1:])
        origin_mm = scan.grid.to_ras((np.array(scan.grid.shape) - 1) / 2) - (np.array(shape) - 1) / 2 @ own.steps_mm
        parts.insert(0, resample(scan.hu, scan.grid, Grid(shape, origin_mm, own.steps_mm), AIR_HU))
    hu = np.concatenate(parts, dtype=np.float32)
    grid = Grid(hu.shape, own.to_ras(np.array([own.shape[0] - len(hu), *-margin])), own.steps_mm)
    return Varied(Scan(hu, grid), grid)


def with_mass(head: Head, diameter_mm: float) -> Varied:
    """Soft tissue in place of the left orbit's apex, which hides that stretch of the nerve."""
    return with_ball(head.scan, head.landmarks_mm[0, 1:].mean(0), diameter_mm, MASS_HU)


def recropped(head: Head, rng: np.random.Generator) -> Head:
    """In the data the structures always start at one height, and in the middle of the slice."""
    shape = head.scan.grid.shape
    lowest = Mask.of(head.labels > 0).start[0]
    box = (
        slice(min(rng.integers(8), max(lowest - 1, 0)), shape[0]),
        *(slice(rng.integers(25), n - rng.integers(25)) for n in shape[1:]),
    )
    return replace(head, scan=Scan(head.scan.hu[box], head.scan.grid.crop(box)), labels=head.labels[box])


def cut_below_orbits(head: Head, margin_mm: float) -> Scan:
    """Ends this far below the pathway."""
    grid, contoured = head.scan.grid, [structure for structure in PATHWAY if head.mask(structure).count]
    slices = int(min(head.mask(structure).start[0] for structure in contoured) - margin_mm / grid.spacing_mm[0]) + 1
    box = tuple(slice(0, n) for n in (max(slices, 1), *grid.shape[1:]))
    return Scan(head.scan.hu[box], grid.crop(box))


VARIATIONS: dict[str, Callable[[Head], Varied]] = {
    "0.5 mm slices": lambda head: rescanned(head, slice_mm=0.5),
    "3 mm slices, 1.3 mm pixels": lambda head: rescanned(head, slice_mm=3, pixel_mm=1.3),
    "0.4 mm pixels": lambda head: rescanned(head, pixel_mm=0.4),
    "Pitched +20 degrees": lambda head: rescanned(head, pitch=20),
    "Pitched -20 degrees": lambda head: rescanned(head, pitch=-20),
    "Turned +15 degrees": lambda head: rescanned(head, turn=15),
    "Turned -15 degrees": lambda head: rescanned(head, turn=-15),
    "Gantry tilt 18 degrees": lambda head: rescanned(head, tilt=18),
    "Noise of 25 HU added": lambda head: noisy(head.scan, 25),
    "A 20 mm mass over the left apex": lambda head: with_mass(head, 20),
    "Prone, feet first, origin 300 mm off": lambda head: reordered(head.scan, PRONE_FEET_FIRST, (300, 0, 0)),
    "Stored sagittally, origin -300 mm off": lambda head: reordered(head.scan, SAGITTAL, (-300, 0, 0)),
}
