"""Rigid registration of an MR to the CT, by mutual information."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import SimpleITK as sitk

from ctassist.errors import InputError
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.mr import search
from ctassist.optic.mr.read import require_mr
from ctassist.optic.mr.verdict import NO_EVIDENCE, FitEvidence, evidence
from ctassist.optic.mr.volume import averaged, middle_of_head_mm, seen_on
from ctassist.optic.mr.windows import affine, moved, moved_grid
from ctassist.scan import Grid, Point, Scan
from ctassist.scan.grid import as_point, ras_to_lps
from ctassist.worker.job import Job, in_worker

REACH_MM = 95.0
"""How much of the CT round the skull base is used. The neck bends between two scans, so it is left out."""
CT_RANGE_HU = (-200.0, 600.0)
FIT_VOXEL_MM = 2.0
ROUGH_POINTS, FIT_POINTS = 2500, 20_000
SEARCHES = ((4, 1000), (14, 4000))
"""How many starts are tried, and how many points choose them. The second is for when the first fails."""
MIN_RIVAL_SHARE = 0.5
MAX_GIVEN_ERROR_MM, GIVEN_REACH_MM = 3.0, 30.0
"""A user's own transform may differ from the best fit by this much, this far from the skull base's middle."""
MIN_SLICES = 8


@dataclass(frozen=True, eq=False)
class Fit:
    mr_to_ct: np.ndarray
    evidence: FitEvidence


def registering_mr(
    ct: Scan, mr: Scan, centre_mm: Point | None = None, given: np.ndarray | None = None
) -> Job[np.ndarray]:
    """`register_mr` as a job. It hands over only the part of the CT that is used."""
    centre_mm = _middle_of_head_mm(ct) if centre_mm is None else centre_mm
    box = ct.grid.box_around(ct.grid.to_index(np.array(centre_mm)), REACH_MM)
    part = Scan(ct.hu[box], ct.near(box).grid.crop(box))
    return (yield from in_worker(register_mr, part, Scan(mr.hu, mr.grid), centre_mm, given))


def register_mr(ct: Scan, mr: Scan, centre_mm: Point | None = None, given: np.ndarray | None = None) -> np.ndarray:
    """Registers an MR of the head to a CT, rigidly. It may have any contrast, thick slices and another frame.

    Args:
        ct: The CT.
        mr: The MR, with its signal in `hu`.
        centre_mm: A point near the skull base on the CT, such as the chiasm, in RAS. By default, the head's middle.
        given: The user's own matrix. It is checked, and returned as it is.

    Returns:
        The 4 x 4 matrix that moves the MR's RAS points onto the CT's.

    Raises:
        InputError: The MR is a CT, mirrored, or not clearly of this head, or `given` does not fit.
    """
    require_mr(mr)
    centre = np.array(_middle_of_head_mm(ct) if centre_mm is None else centre_mm)
    fit = fit_mr(ct, mr if given is None else Scan(mr.hu, moved_grid(mr.grid, given)), centre)
    if not fit.evidence.is_same_head:
        raise InputError("mr_mirrored" if fit.evidence.is_mirrored else "mr_not_aligned")
    if given is None:
        return fit.mr_to_ct
    points_mm = centre + GIVEN_REACH_MM * np.vstack([np.eye(3), -np.eye(3)])
    error_mm = np.linalg.norm(moved(points_mm, fit.mr_to_ct) - points_mm, axis=1).max()
    if error_mm > MAX_GIVEN_ERROR_MM:
        raise InputError("mr_misplaced", distance_mm=f"{error_mm:.1f}")
    return given


def fit_mr(ct: Scan, mr: Scan, centre_mm: np.ndarray) -> Fit:
    """Fits the MR and its mirror image, and compares the two."""
    box = ct.grid.box_around(ct.grid.to_index(centre_mm), REACH_MM)
    if min(*ct.hu[box].shape, *mr.grid.shape) < MIN_SLICES:
        raise InputError("mr_not_aligned")
    fixed = _scaled(averaged(np.clip(ct.hu[box], *CT_RANGE_HU), ct.near(box).grid.crop(box), FIT_VOXEL_MM), 0)
    moving = _scaled(averaged(mr.hu, mr.grid, FIT_VOXEL_MM), 0.5)
    rough = averaged(fixed.values, fixed.grid, search.VOXEL_MM), averaged(moving.values, moving.grid, search.VOXEL_MM)
    symmetry = search.symmetry(rough[0])

    def refined(starts: list[np.ndarray]) -> np.ndarray:
        fits = [_fitted(*rough, start, centre_mm, ROUGH_POINTS) for start in starts]
        best = max(fits, key=partial(search.information, *rough))
        overlap = np.mean(~np.isnan(seen_on(rough[1], moved_grid(rough[0].grid, best))))
        return _fitted(fixed, moving, best, centre_mm, round(FIT_POINTS / max(overlap, 0.2)))

    for count, points in SEARCHES:
        own = refined([np.eye(4), *search.rough_poses(*rough, count, points)])
        mirrored = refined([own @ symmetry])
        # A head is so nearly symmetric that its mirror image fits almost as well. If not, that fit has failed.
        has_rival = search.information(*rough, mirrored) >= MIN_RIVAL_SHARE * search.information(*rough, own)
        fit_evidence = evidence(fixed, moving, own, mirrored) if has_rival else NO_EVIDENCE
        if fit_evidence.is_same_head or fit_evidence.is_mirrored:
            break
    return Fit(np.linalg.inv(own), fit_evidence)


def _middle_of_head_mm(ct: Scan) -> Point:
    steps = np.maximum(np.rint(search.VOXEL_MM / ct.grid.spacing_mm), 1).astype(int)
    is_tissue = ct.hu[:: steps[0], :: steps[1], :: steps[2]] > CT_RANGE_HU[0] / 2
    grid = Grid(is_tissue.shape, ct.grid.origin_mm, ct.grid.steps_mm * steps[:, None])
    return as_point(middle_of_head_mm(Field(is_tissue, grid)))


def _scaled(field: Field, outlier_percent: float) -> Field:
    """Returns values from 0 to 1."""
    low, high = np.percentile(field.values[::2, ::2, ::2], (outlier_percent, 100 - outlier_percent))
    if low == high:
        raise InputError("mr_not_aligned")
    return Field(((field.values - low) / (high - low)).clip(0, 1).astype(np.float32), field.grid)


def _fitted(ct: Field, mr: Field, start: np.ndarray, centre_mm: np.ndarray, points: int) -> np.ndarray:
    """Refines a matrix from CT to MR, which may be a reflection, with ITK's optimiser. ITK works in LPS."""
    centre_lps = ras_to_lps(centre_mm).tolist()
    transform = sitk.Euler3DTransform()
    transform.SetCenter(centre_lps)
    voxel_mm = float(np.median(ct.grid.spacing_mm))
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32 if points >= FIT_POINTS else 16)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, points / ct.values.size), seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetOptimizerAsRegularStepGradientDescent(voxel_mm / 2, voxel_mm / 25, 60, 0.6, 1e-9)
    # A rotation of one radian moves the skull by about 70 mm.
    method.SetOptimizerScales([70.0**2] * 3 + [1.0] * 3)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(ct.grid.to_sitk(ct.values), moved_grid(mr.grid, np.linalg.inv(start)).to_sitk(mr.values))
    except RuntimeError:  # The images do not overlap.
        return start
    flip = np.diag([*ras_to_lps(np.ones(3)), 1])
    change = affine(np.reshape(transform.GetMatrix(), (3, 3)), np.array(transform.TransformPoint((0, 0, 0))))
    return start @ flip @ change @ flip
