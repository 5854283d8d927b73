"""Multi-atlas registration: what the networks have to beat. It is given the orbits' place, which they must find."""

import numpy as np
import SimpleITK as sitk

from ctassist.datasets.heads import Head
from ctassist.optic.contouring.inputs import normalise
from ctassist.scan.grid import Box, ras_to_lps

ATLASES = 5
REACH_MM = 55.0


def atlas_labels(head: Head, atlases: list[Head]) -> np.ndarray:
    """Affine, then B-spline, from each of five atlases; then a vote."""
    box = _box(head)
    fixed, votes = _image(head, normalise(head.scan.hu[box])), []
    for atlas in atlases[:ATLASES]:
        shift = ras_to_lps(atlas.orbits.middle_mm - head.orbits.middle_mm)
        affine = sitk.AffineTransform(np.eye(3).ravel(), shift, ras_to_lps(head.orbits.middle_mm))
        moving = _image(atlas, normalise(atlas.scan.hu[_box(atlas)]))
        transform = _register(fixed, moving, affine)
        masks = [_image(atlas, (atlas.labels[_box(atlas)] == label).astype(np.float32)) for label in (1, 2, 3)]
        votes.append([sitk.GetArrayFromImage(sitk.Resample(mask, fixed, transform)) for mask in masks])
    share = np.mean(votes, 0)
    # Thin structures seldom win a strict majority, so each is cut at half of its own highest vote.
    share = share / np.maximum(share.max((1, 2, 3), keepdims=True), 1e-6)
    labels = np.zeros_like(head.labels)
    labels[box] = np.where(share.max(0) > 0.5, share.argmax(0) + 1, 0)
    return labels


def _box(head: Head) -> Box:
    return head.scan.grid.box_around(head.scan.grid.to_index(head.orbits.middle_mm - (0, 15, 0)), REACH_MM)


def _image(head: Head, array: np.ndarray) -> sitk.Image:
    return head.scan.grid.crop(_box(head)).to_sitk(array)


def _mean_squares(sampled_share: float) -> sitk.ImageRegistrationMethod:
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMeanSquares()
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(sampled_share, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    return method


def _register(fixed: sitk.Image, moving: sitk.Image, affine: sitk.AffineTransform) -> sitk.Transform:
    method = _mean_squares(0.1)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([3, 1])
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.02, 60)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(affine)
    method.Execute(fixed, moving)

    spline = sitk.BSplineTransformInitializer(fixed, [4, 4, 4])
    method = _mean_squares(0.05)
    method.SetOptimizerAsLBFGSB(numberOfIterations=20)
    method.SetMovingInitialTransform(affine)
    method.SetInitialTransform(spline)
    method.Execute(fixed, moving)
    return sitk.CompositeTransform([affine, spline])
