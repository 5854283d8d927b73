"""Follow-up on the real chest and a prior made from it by a known deformation. No real pair was available."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ctassist.datasets import samples
from ctassist.evaluation.markdown import table
from ctassist.nodule import Outliner, Request, ScanWorksheet, compare, segment_all
from ctassist.nodule.follow_up.registration import register
from ctassist.nodule.guidelines import Change
from ctassist.nodule.review.comparing import confirm_all, remove_comparison
from ctassist.scan.grid import Grid, as_point
from ctassist.scan.scan import Scan
from ctassist.worker.job import run_job

DAYS = 200
GROWTHS = (1.0, 1.15, 1.5, 2.0, 3.0)
SHRUNK_MM, FADE_MM = 18.0, 25.0
POINTS = 40


@dataclass(frozen=True)
class Deformation:
    """A breath, a turn and a table shift, with the nodule smaller by the factor `growth` in volume."""

    growth: float
    seed: int = 0

    def to_current(self, prior_mm: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        offsets = Rotation.from_euler("xyz", rng.uniform(-4, 4, 3), degrees=True).apply(
            (prior_mm - self.shift_mm - samples.CHEST_CLICK_MM).reshape(-1, 3)
        )
        distance_mm = np.linalg.norm(offsets, axis=1, keepdims=True)
        near = (1 + np.cos(np.pi * np.clip((distance_mm - SHRUNK_MM) / FADE_MM, 0, 1))) / 2
        # A nodule is stiffer than lung, so the breath does not deform it.
        breath = (5, 6, 12) * np.sin(offsets[:, [1, 2, 2]] / rng.uniform(55, 80, 3))
        moved = offsets * (1 + near * (np.cbrt(self.growth) - 1)) + (1 - near) * breath
        return (samples.CHEST_CLICK_MM + moved).reshape(prior_mm.shape)

    @property
    def shift_mm(self) -> np.ndarray:
        return np.random.default_rng([self.seed, 1]).uniform(-200, 200, 3)

    def prior(self, scan: Scan) -> Scan:
        """It covers less of the chest, starts between the original's slices, and has noise of its own."""
        steps = scan.grid.steps_mm
        grid = Grid(
            (len(scan.hu) - 25, *scan.hu.shape[1:]), scan.grid.to_ras(np.array([15.4, 0.3, 0.6])) + self.shift_mm, steps
        )
        hu, rng = np.empty(grid.shape, np.int16), np.random.default_rng(self.seed)
        source = scan.hu.clip(-1024, None)
        # The deformation is smooth, so it is worked out on every fourth pixel.
        lattice = np.indices([(n + 3) // 4 + 1 for n in grid.shape[1:]]).transpose(1, 2, 0) * 4
        fine = np.indices(grid.shape[1:]) / 4
        for k in range(len(hu)):
            index = scan.grid.to_index(self.to_current(grid.to_ras(np.insert(lattice, 0, k, axis=2))))
            where = [ndimage.map_coordinates(index[..., axis], fine, order=1) for axis in range(3)]
            hu[k] = ndimage.map_coordinates(source, where, np.float32, order=1, cval=-1024) + rng.normal(
                0, 12, hu.shape[1:]
            )
        return Scan(hu, grid)


@dataclass(frozen=True)
class FollowUpTrial:
    growth: float
    change: Change | None
    errors_mm: np.ndarray


def run_follow_ups(scan: Scan, weights: Path | None) -> list[FollowUpTrial]:
    worksheet, _ = segment_all(scan, [Request(samples.CHEST_CLICK_MM)], False, weights)
    trials = []
    for seed, growth in enumerate(GROWTHS):
        deformation = Deformation(growth, seed)
        prior = deformation.prior(scan)
        remove_comparison(worksheet)
        run_job(compare(worksheet, ScanWorksheet(prior), Outliner(weights), DAYS))
        confirm_all(worksheet)
        assessment = worksheet.assessment()
        change = assessment.change(assessment.entries[0])
        truth_mm = lung_points(prior, seed)
        places = register(scan, prior, [as_point(p) for p in deformation.to_current(truth_mm)], []).in_prior
        trials.append(FollowUpTrial(growth, change, np.linalg.norm([p.point_mm for p in places] - truth_mm, axis=1)))
    return trials


def lung_points(scan: Scan, seed: int, count: int = POINTS) -> np.ndarray:
    hu = scan.hu[:, ::4, ::4]
    lung = ndimage.binary_erosion(ndimage.binary_fill_holes(hu > -400, axes=(1, 2)) & (hu < -600), iterations=2)
    return scan.grid.to_ras(np.random.default_rng(seed).choice(np.argwhere(lung), count) * (1, 4, 4))


def follow_up_table(trials: list[FollowUpTrial]) -> str:
    rows = [
        (
            f"{t.growth - 1:+.0%}",
            f"{t.change.volume_ratio - 1:+.0%}" if t.change else "not matched",
            f"{DAYS / np.log2(t.growth):.0f}" if t.growth > 1 else "none",
            f"{t.change.doubling_days:.0f}" if t.change and t.change.doubling_days else "none",
            f"{np.median(t.errors_mm):.1f}, {t.errors_mm.max():.1f}",
        )
        for t in trials
    ]
    return table(
        ["True growth", "Measured", "True doubling time, days", "Reported", "Registration error: median, worst, mm"],
        rows,
    )
