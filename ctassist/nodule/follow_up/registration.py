"""Where a point of one chest CT lies in another. Points are RAS mm."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import fft, ndimage

from ctassist.errors import InputError
from ctassist.nodule.follow_up.alignment import Alignment
from ctassist.nodule.lungs import lungs_of
from ctassist.scan.grid import PATIENT_AXES, Grid, Point, as_point, lps_to_ras
from ctassist.scan.scan import Scan
from ctassist.scan.section import resample

HU_RANGE = (-1000, 100)
FINE_MM, COARSE_MM = 4.0, 8.0
MIN_OVERLAP = 0.3
PATCH_MM, PATCH_VOXELS, SEARCH_VOXELS = 1.5, 29, 5
INNER = (slice(SEARCH_VOXELS, -SEARCH_VOXELS),) * 3
MIN_CORRELATION, MIN_AGREEMENT = 0.6, 0.95
MIN_HEIGHT_MM, SURE_HEIGHT_MM = 20.0, 50.0
PROBES, MIN_PROBES, PROBE_DEPTH_MM, MIN_VESSEL_CONTRAST_HU = 12, 5, 18.0, 20.0
# Pairs of different patients gave 0.26 to 0.48; a simulated prior with noisy 5 mm slices gave 0.81.
MIN_SAME_PATIENT_CORRELATION = 0.55


@dataclass(frozen=True)
class MappedPoint:
    """Where a point of one scan lies in the other."""

    point_mm: Point
    inside: bool
    unsure: bool


@dataclass(frozen=True)
class Registration:
    in_prior: list[MappedPoint]
    in_current: list[MappedPoint]
    vessel_correlation: float | None
    """How well the lungs' vessels match: the median over places in them. None if too little lung is shared."""

    @property
    def anatomy_differs(self) -> bool:
        """Any two chests can be registered, but only one patient's vessels branch alike."""
        return self.vessel_correlation is not None and self.vessel_correlation < MIN_SAME_PATIENT_CORRELATION


@dataclass(frozen=True)
class _Fit:
    moves: Alignment
    unsure_outside: bool
    vessel_correlation: float | None


_last_fit: dict[object, _Fit] = {}
"""A reader compares one pair again after each nodule that they add, and scrolls through it."""


def align(current: Scan, prior: Scan) -> Alignment:
    return _fit(current, prior).moves


def register(current: Scan, prior: Scan, current_mm: list[Point], prior_mm: list[Point]) -> Registration:
    """Finds where `current_mm` lie in the prior scan, and `prior_mm` in the current one."""
    fit = _fit(current, prior)
    moves, unsure_outside = fit.moves, fit.unsure_outside
    in_prior = [_refined(current, prior, mm, moves.to_prior(_lattice(mm)), unsure_outside) for mm in current_mm]
    in_current = [_refined(prior, current, mm, moves.to_current(_lattice(mm)), unsure_outside) for mm in prior_mm]
    return Registration(in_prior, in_current, fit.vessel_correlation)


def _fit(current: Scan, prior: Scan) -> _Fit:
    key = tuple(
        (each.content_key, each.grid.origin_mm.tobytes(), each.grid.steps_mm.tobytes()) for each in (current, prior)
    )
    if key in _last_fit:
        return _last_fit[key]
    height_mm = min(np.abs(scan.grid.steps_mm[:, 2]) @ scan.grid.shape for scan in (current, prior))
    if height_mm < MIN_HEIGHT_MM:
        raise InputError("too_short", mm=f"{MIN_HEIGHT_MM:g}")
    try:
        moves = _register(current, prior)
    except RuntimeError as error:
        raise InputError("no_registration") from error
    if not np.isfinite(moves.field).all():
        raise InputError("no_registration")

    # Nothing near a point that lies outside can confirm that it does, and a thin slab fits in many places.
    unsure_outside = bool(height_mm < SURE_HEIGHT_MM or _agreement(current, prior, moves) < MIN_AGREEMENT)
    _last_fit.clear()
    _last_fit[key] = _Fit(moves, unsure_outside, _vessel_correlation(current, prior, moves))
    return _last_fit[key]


def _agreement(current: Scan, prior: Scan, moves: Alignment) -> float:
    """Gives the share of the scans' overlap that is air in both, or tissue in both."""
    points_mm = moves.grid.to_ras(np.moveaxis(np.indices(moves.grid.shape), 0, -1)[::2, ::2, ::2])
    ours, theirs = _nearest(current, points_mm), _nearest(prior, moves.to_prior(points_mm))
    both = np.isfinite(ours + theirs)
    agree = (ours[both] > -500) == (theirs[both] > -500)
    return float(agree.mean()) if both.any() else 0.0


def _nearest(scan: Scan, points_mm: np.ndarray) -> np.ndarray:
    index = np.moveaxis(scan.grid.to_index(points_mm), -1, 0)
    return ndimage.map_coordinates(scan.hu, index, float, order=0, cval=np.nan)


def _vessel_correlation(current: Scan, prior: Scan, moves: Alignment) -> float | None:
    """Matches the vessels at places deep in the lungs, where no wall can make two patients look alike."""
    lungs = lungs_of(current)
    sparse = np.pad(lungs.mask[::2, ::2, ::2], 1)
    depth_mm = ndimage.distance_transform_edt(sparse, 2 * lungs.grid.spacing_mm)[1:-1, 1:-1, 1:-1]
    places_mm = lungs.grid.to_ras(2 * np.argwhere(depth_mm > PROBE_DEPTH_MM + 1))
    places_mm = places_mm[np.isfinite(_nearest(prior, moves.to_prior(places_mm)))]
    correlations, weights = [], _distances_mm() < PROBE_DEPTH_MM - FINE_MM
    for place_mm in np.random.default_rng(0).permutation(places_mm)[:PROBES]:
        lattice_mm = _lattice(as_point(place_mm))
        patch = _sample(current, lattice_mm[INNER])
        if patch[weights].std() > MIN_VESSEL_CONTRAST_HU:
            around = _sample(prior, moves.to_prior(lattice_mm))
            correlations.append(_correlations(patch, around, weights.astype(float)).max())
    return float(np.median(correlations)) if len(correlations) >= MIN_PROBES else None


def _register(current: Scan, prior: Scan) -> Alignment:
    """Registers by translation, then rigidly, then by demons."""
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
    return Alignment(np.moveaxis(lps_to_ras(total), -1, 0), Grid.of(fixed))


def _coarse(scan: Scan) -> tuple[sitk.Image, sitk.Image]:
    """Resamples the scan coarsely on the patient's axes. The second image marks what lies within the scan."""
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
    correlation = sitk.GetArrayFromImage(
        sitk.MaskedFFTNormalizedCorrelation(*map(sitk.GetImageFromArray, arrays), overlap)
    )
    voxels = np.array(np.unravel_index(correlation.argmax(), correlation.shape)) - arrays[1].shape + 1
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


def _distances_mm() -> np.ndarray:
    """Gives each voxel of a patch its distance from the middle."""
    return np.linalg.norm(_lattice((0, 0, 0))[INNER], axis=-1)


def _correlations(patch: np.ndarray, around: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Correlates the weighted patch with `around`, at every shift."""
    patch = (patch - np.average(patch, weights=weights)) * weights
    total, squares = (_correlate(values, weights) for values in (around, around**2))
    spread = np.sqrt(np.maximum(squares - total**2 / weights.sum(), 1) * max((patch**2).sum(), 1))
    return _correlate(around, patch) / spread


def _correlate(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Correlates at the shifts that keep `kernel` inside `values`.

    Those never wrap round, so this pads far less than scipy.signal, which also takes half a second to import.
    """
    shape = [fft.next_fast_len(size, real=True) for size in values.shape]
    circular = fft.irfftn(fft.rfftn(values, shape) * fft.rfftn(kernel, shape).conj(), shape)
    return np.asarray(circular[tuple(map(slice, np.subtract(values.shape, kernel.shape) + 1))])


def _refined(source: Scan, target: Scan, point_mm: Point, mapped_mm: np.ndarray, unsure_outside: bool) -> MappedPoint:
    """Matches the vessels round the point. `mapped_mm` is its lattice as the registration places it in `target`."""
    middle = (len(mapped_mm) // 2,) * 3
    if not target.grid.contains(target.grid.to_index(mapped_mm[middle])):
        return MappedPoint(as_point(mapped_mm[middle]), inside=False, unsure=unsure_outside)
    patch = _sample(source, _lattice(point_mm)[INNER])
    # The nodule itself is left out: it may have changed, and would be drawn to any bright thing nearby.
    weights = (_distances_mm() > _dense_radius_mm(patch)).astype(float)
    correlations = _correlations(patch, _sample(target, mapped_mm), weights)
    offsets = np.moveaxis(np.indices(correlations.shape), 0, -1) - SEARCH_VOXELS
    # Along a smooth wall all shifts look alike, and then the registration's own place wins.
    best = np.unravel_index((correlations - 0.01 * np.linalg.norm(offsets, axis=-1)).argmax(), correlations.shape)
    unsure = bool(correlations[best] < MIN_CORRELATION)
    found_mm = mapped_mm[middle if unsure else tuple(offsets[best] + middle)]
    inside = target.grid.contains(target.grid.to_index(found_mm))
    return MappedPoint(as_point(found_mm), inside, unsure if inside else unsure_outside)


def _dense_radius_mm(patch: np.ndarray) -> float:
    middle = (PATCH_VOXELS // 2,) * 3
    dense = patch > (patch[middle] + HU_RANGE[0]) / 2
    return float(min(ndimage.distance_transform_edt(np.pad(dense, 1), PATCH_MM)[1:, 1:, 1:][middle] + 3, 18))
