"""The job that draws the brainstem and the cochleae on a CT."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ctassist.optic.contouring.inputs import overview
from ctassist.optic.contouring.result import StageResult
from ctassist.optic.skull_base.draw import draw_skull_base
from ctassist.optic.skull_base.locate import find_skull_base
from ctassist.optic.skull_base.region import SkullBaseRegion, region_box
from ctassist.scan import Box, Scan
from ctassist.worker.job import Job, in_worker


def drawing_skull_base(
    scan: Scan, names: Iterable[str], weights: Path | None = None, scan_near: Callable[[Box], Scan] | None = None
) -> Job[StageResult]:
    """Draws those of `names` that lie at the skull base. One that the scan does not show is empty, with the reason.

    `scan_near` gives the scan as it lies near a box of voxels, if it is under a non-linear transform.

    Raises:
        InputError: The scan shows none of these organs, or lacks a slice in one that is asked for.
    """
    frame = yield from in_worker(find_skull_base, overview(scan), weights)
    if scan_near:
        near = scan_near(region_box(scan.grid, frame))
        scan, frame = near, frame.moved(scan.grid, near.grid)
    result = yield from in_worker(draw_skull_base, SkullBaseRegion.around(scan, frame), weights, tuple(names))
    return result.checked_against(scan)
