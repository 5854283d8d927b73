"""Where a point of one chest CT lies in another. Points are RAS mm."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, signal

from ctassist.errors import InputError
from ctassist.scan.grid import LPS_RAS, PATIENT_AXES, Grid, Point, as_point
from ctassist.scan.scan import Scan
from ctassist.scan.section import resample

HU_RANGE = (-1000, 100)
FINE_MM, COARSE_MM = 4.0, 8.0
MIN_OVERLAP = 0.3
PATCH_MM, PATCH_VOXELS, SEARCH_VOXELS = 1.5, 29, 5
MIN_LIKENESS, MIN_WHOLE_LIKENESS = 0.6, 0.95
MIN_HEIGHT_MM, SURE_HEIGHT_MM = 20.0, 50.0


@dataclass(frozen=True)
class MappedPoint:
    point_mm: Point
    inside: bool
    unsure: bool


def counterparts(
    current: Scan, prior: Scan, current_mm: list[Point], prior_mm: list[Point]
) -> tuple[list[MappedPoint], list[MappedPoint]]:
    """Where `current_mm` lie in the prior scan, and `prior_mm` in the current one."""
    heights_mm = [np.abs(scan.grid.steps_mm[:, 2]) @ scan.grid.shape for scan in (current, prior)]
    if min(heights_mm) < MIN_HEIGHT_MM:
        raise InputError("too_short", mm=f"{MIN_HEIGHT_MM:g}")
    try:
        field, grid = _register(current, prior)
    except RuntimeError as error:
        raise InputError("no_registration") from error
    if not np.isfinite(field).all():
        raise InputError("no_registration")

    def forwards(points_mm: np.ndarray) -> np.ndarray:
        index = np.moveaxis(grid.to_index(points_mm), -1, 0)
        return points_mm + np.stack([ndimage.map_coordinates(f, index, order=1, mode="nearest") for f in field], -1)

    def backwards(points_mm: np.ndarray) -> np.ndarray:
        guess = points_mm - field.mean((1, 2, 3))
        for _ in range(12):
            guess = guess + 0.7 * (points_mm - forwards(guess))
        return guess

    places = (
        [_refined(current, prior, point, forwards(_lattice(point))) for point in current_mm],
        [_refined(prior, current, point, backwards(_lattice(point))) for point in prior_mm],
    )
    # Nothing near a point that lies outside can confirm that it does, and a thin slab fits in many places.
    unsure = min(heights_mm) < SURE_HEIGHT_MM or _likeness(current, prior, grid, forwards) < MIN_WHOLE_LIKENESS
    now, then = ([p if p.inside else replace(p, unsure=bool(unsure)) for p in found] for found in places)
    return now, then


def _likeness(current: Scan, prior: Scan, grid: Grid, forwards: Callable[[np.ndarray], np.ndarray]) -> float:
    points_mm = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)[::2, ::2, ::2])
    ours, theirs = (
        ndimage.map_coordinates(scan.hu, np.moveaxis(scan.grid.to_index(mm), -1, 0), float, order=0, cval=np.nan)
        for scan, mm in ((current, points_mm), (prior, forwards(points_mm)))
    )
    both = np.isfinite(ours + theirs)
    agree = (ours[both] > -500) == (theirs[both] > -500)
    return float(agree.mean()) if both.any() else 0.0


def _register(current: Scan, prior: Scan) -> tuple[np.ndarray, Grid]:
    """Displacements (3, ...) from the current scan to the prior: a shift, a rigid turn, then demons."""
    (fixed, fixed_known), (moving, moving_known) = _coarse(current), _coarse(prior)
    small = [sitk.BinShrink(image, [min(2, n) for n in image.GetSize()]) for image in (fixed, moving)]
    transform: sitk.Transform = _shift(fixed, moving, fixed_known, moving_known)
    if min(*small[0].GetSize(), *small[1].GetSize()) >= 8:
        transform = _rigid(small[0], small[1], transform)
    # Where the prior scan shows nothing, the two agree by construction and pull nowhere.
    known = sitk.Resample(moving_known, fixed, transform) * fixed_known
    warped = sitk.Resample(moving, fixed, transform) * known + fixed * (1 - known)
    field = None
    for shrink, iterations in ((4, 40), (2, 40), (1, 12)):
        images = [
            sitk.BinShrink(image, [max(1, min(shrink, n // 2)) for n in image.GetSize()]) for image in (fixed, warped)
        ]
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(iterations)
        demons.SetStandardDeviations(1.5)
        start: list[sitk.Image] = (
            [sitk.Resample(field, images[0], useNearestNeighborExtrapolator=True)] if field else []
        )
        field = demons.Execute(*images, *start)
    whole = sitk.CompositeTransform([transform, sitk.DisplacementFieldTransform(field)])
    geometry = fixed.GetSize(), fixed.GetOrigin(), fixed.GetSpacing(), fixed.GetDirection()
    total = sitk.GetArrayFromImage(sitk.TransformToDisplacementField(whole, sitk.sitkVectorFloat32, *geometry))
    return np.moveaxis(total * LPS_RAS, -1, 0), Grid.of(fixed)


def _coarse(scan: Scan) -> tuple[sitk.Image, sitk.Image]:
    """The scan on the patient's axes, and where that is within it."""
    factors = np.clip(np.rint(FINE_MM / scan.grid.spacing_mm), 1, scan.grid.shape).astype(int)
    image = sitk.BinShrink(scan.grid.to_sitk(scan.hu.clip(*HU_RANGE).astype(np.int16)), factors[::-1].tolist())
    hu, source = sitk.GetArrayFromImage(image).astype(np.float32), Grid.of(image)
    steps = PATIENT_AXES * FINE_MM
    extent = source.to_ras(np.array(list(product(*[(0, n - 1) for n in source.shape])))) @ np.linalg.inv(steps)
    grid = Grid(tuple((np.ptp(extent, axis=0) + 1).astype(int).tolist()), extent.min(0) @ steps, steps)
    known = (resample(np.ones_like(hu), source, grid, 0) > 0.9).astype(np.float32)
    return grid.to_sitk(resample(hu, source, grid, HU_RANGE[0])), grid.to_sitk(known)


def _shift(fixed: sitk.Image, moving: sitk.Image, *known: sitk.Image) -> sitk.Euler3DTransform:
    """Tries every shift at once, since two scans may start anywhere and cover different lengths."""
    arrays = [sitk.GetArrayFromImage(image)[::2, ::2, ::2] for image in (moving, fixed, *known[::-1])]
    # Counting only voxels in or near the body keeps a shift that overlaps nothing but air from winning.
    for index in (0, 1):
        body = ndimage.binary_fill_holes(arrays[index] > -900, axes=(1, 2))
        arrays[index + 2] = arrays[index + 2] * ndimage.binary_dilation(body, iterations=3)
    overlap = int(MIN_OVERLAP * min(arrays[2].sum(), arrays[3].sum()))
    likeness = sitk.GetArrayFromImage(
        sitk.MaskedFFTNormalizedCorrelation(*map(sitk.GetImageFromArray, arrays), overlap)
    )
    voxels = np.array(np.unravel_index(likeness.argmax(), likeness.shape)) - arrays[1].shape + 1
    transform = sitk.Euler3DTransform()
    transform.SetCenter(fixed.TransformContinuousIndexToPhysicalPoint([n / 2 for n in fixed.GetSize()]))
    transform.SetTranslation(np.subtract(moving.GetOrigin(), fixed.GetOrigin()) + voxels[::-1] * COARSE_MM)
    return transform


def _rigid(fixed: sitk.Image, moving: sitk.Image, start: sitk.Transform) -> sitk.Transform:
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricSamplingStrategy(method.REGULAR)
    method.SetMetricSamplingPercentage(0.3, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.1, 40, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(start)
    method.Execute(fixed, moving)
    return start


def _lattice(centre_mm: Point) -> np.ndarray:
    size = PATCH_VOXELS + 2 * SEARCH_VOXELS
    return centre_mm + (np.moveaxis(np.indices((size,) * 3), 0, -1) - size // 2) * PATCH_MM


def _sample(scan: Scan, points_mm: np.ndarray) -> np.ndarray:
    index = np.moveaxis(scan.grid.to_index(points_mm), -1, 0)
    hu = ndimage.map_coordinates(scan.hu, index, np.float64, order=1, mode="nearest")
    return ndimage.gaussian_filter(hu.clip(*HU_RANGE), 0.8)


def _refined(source: Scan, target: Scan, point_mm: Point, mapped_mm: np.ndarray) -> MappedPoint:
    """Matches the vessels round the point. `mapped_mm` is its lattice as the registration places it in `target`."""
    middle, inner = (len(mapped_mm) // 2,) * 3, (slice(SEARCH_VOXELS, -SEARCH_VOXELS),) * 3
    if not target.grid.contains(target.grid.to_index(mapped_mm[middle])):
        return MappedPoint(as_point(mapped_mm[middle]), inside=False, unsure=False)
    patch, around = _sample(source, _lattice(point_mm)[inner]), _sample(target, mapped_mm)
    # The nodule itself is left out: it may have changed, and would be drawn to any bright thing nearby.
    weights = (np.linalg.norm(_lattice((0, 0, 0))[inner], axis=-1) > _dense_radius_mm(patch)).astype(float)
    patch = (patch - np.average(patch, weights=weights)) * weights
    total, squares = (signal.correlate(values, weights, "valid") for values in (around, around**2))
    spread = np.sqrt(np.maximum(squares - total**2 / weights.sum(), 1) * max((patch**2).sum(), 1))
    likeness = signal.correlate(around, patch, "valid") / spread
    offsets = np.moveaxis(np.indices(likeness.shape), 0, -1) - SEARCH_VOXELS
    # Along a smooth wall all shifts look alike, and then the registration's own place wins.
    best = np.unravel_index((likeness - 0.01 * np.linalg.norm(offsets, axis=-1)).argmax(), likeness.shape)
    unsure = bool(likeness[best] < MIN_LIKENESS)
    found_mm = mapped_mm[middle if unsure else tuple(offsets[best] + middle)]
    return MappedPoint(as_point(found_mm), target.grid.contains(target.grid.to_index(found_mm)), unsure)


def _dense_radius_mm(patch: np.ndarray) -> float:
    middle = (PATCH_VOXELS // 2,) * 3
    dense = patch > (patch[middle] + HU_RANGE[0]) / 2
    return float(min(ndimage.distance_transform_edt(np.pad(dense, 1), PATCH_MM)[1:, 1:, 1:][middle] + 3, 18))
