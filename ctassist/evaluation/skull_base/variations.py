"""A contoured skull base as another scanner, pose or patient would have shown it."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ctassist.datasets.skull_base import SkullBase
from ctassist.evaluation.varied import Varied, noisy, reordered, with_ball, with_hu
from ctassist.optic.contouring.inputs import HU_RANGE, Field
from ctassist.optic.structures import BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import Reorientation
from ctassist.scan.section import move_mask
from ctassist.scan.slices import Slices
from ctassist.scan.stack import stack_slices

EXTENT_MM = np.array([120.0, 230.0, 190.0])
SAGITTAL = Reorientation((2, 0, 1), (0, 1))


def _ears_mm(case: SkullBase) -> np.ndarray:
    return np.array([case.points_mm(cochlea).mean(0) for cochlea in (LEFT_COCHLEA, RIGHT_COCHLEA)])


def rescanned(
    case: SkullBase,
    slice_mm: float = 2.0,
    pixel_mm: float = 1.0,
    degrees: tuple[float, float, float] = (0, 0, 0),
    tilt: float = 0,
    size: float = 1,
) -> Varied:
    """The head is pitched, rolled and turned by `degrees`, or the gantry is tilted. Thick slices are averages."""
    own, pivot_mm = case.scan.grid, _ears_mm(case).mean(0)
    spacing_mm = np.array([slice_mm, pixel_mm, pixel_mm])
    steps_mm = own.directions * spacing_mm[:, None]
    steps_mm[1:] = Rotation.from_euler("x", tilt, True).apply(steps_mm[1:])
    shape = np.rint(EXTENT_MM * size / spacing_mm).astype(int)
    scanner = Grid(tuple(shape.tolist()), pivot_mm - (shape / 2 - 0.3) @ steps_mm, steps_mm)
    pose = Rotation.from_euler("xyz", degrees, True)

    def in_source(grid: Grid) -> Grid:
        return Grid(
            grid.shape, pivot_mm + pose.apply(grid.origin_mm - pivot_mm) / size, pose.apply(grid.steps_mm) / size
        )

    hu = case.scan.hu.astype(np.float32)
    beside = max(slice_mm / size / own.spacing_mm[0] - 1, 0) / 2
    hu = ndimage.correlate1d(hu, np.array([beside, 1, beside]) / (1 + 2 * beside), 0) if beside else hu
    scan = stack_slices(Slices.of(Field(hu, own).on(in_source(scanner)), scanner))
    return Varied(scan, in_source(scan.grid))


def in_source(mask: Mask, varied: Varied, case: SkullBase) -> Mask:
    """Brings a mask that was found on a varied scan back onto the head's own grid."""
    return move_mask(mask, varied.in_source, case.scan.grid)


def without_left_ear(case: SkullBase) -> Varied:
    return with_ball(case.scan, _ears_mm(case)[0], 18, 40)


def below_brainstem(case: SkullBase, margin_mm: float) -> Scan:
    """The neck alone: it ends this far below the brainstem."""
    grid = case.scan.grid
    lowest = min(mask.start[0] for mask in case.contours[BRAINSTEM].values())
    box = (slice(0, max(round(lowest - margin_mm / grid.spacing_mm[0]), 1)), *grid.box[1:])
    return Scan(case.scan.hu[box], grid.crop(box))


VARIATIONS: dict[str, Callable[[SkullBase], Varied]] = {
    "As scanned": lambda case: with_hu(case.scan, case.scan.hu),
    "1 mm slices, 0.7 mm pixels": lambda case: rescanned(case, 1.0, 0.7),
    "5 mm slices": lambda case: rescanned(case, 5.0),
    "Pitched +25 degrees": lambda case: rescanned(case, degrees=(25, 0, 0)),
    "Pitched -25 degrees": lambda case: rescanned(case, degrees=(-25, 0, 0)),
    "Turned 30 and rolled 10 degrees": lambda case: rescanned(case, degrees=(0, 10, 30)),
    "Gantry tilt 20 degrees": lambda case: rescanned(case, tilt=20),
    "0.7 of the size": lambda case: rescanned(case, pixel_mm=0.8, size=0.7),
    "Sharpened, with 30 HU of noise": lambda case: noisy(case.scan, 30, 1.5),
    "40 HU too high": lambda case: with_hu(case.scan, case.scan.hu + 40),
    "Stored sagittally, origin 300 mm off": lambda case: reordered(case.scan, SAGITTAL, (300, 300, 300)),
    "Clipped to -160..240 HU": lambda case: with_hu(case.scan, case.scan.hu.clip(*HU_RANGE)),
    "The left inner ear taken out": without_left_ear,
}
