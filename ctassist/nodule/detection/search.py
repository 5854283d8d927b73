"""The job that searches a chest: it finds the lungs, then goes through them level by level and slab by slab."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.detection.candidate import Candidate, Detection, SearchCaution
from ctassist.nodule.detection.levels import VOXELS_MM, cubic_grid, halved_grid
from ctassist.nodule.detection.merging import merged
from ctassist.nodule.detection.model import finder_name
from ctassist.nodule.detection.place import placed
from ctassist.nodule.detection.slab import Slab, search_slab
from ctassist.nodule.lungs import Coverage, Lungs, coarse_scan
from ctassist.nodule.lungs.model import find_lungs
from ctassist.nodule.segmentation.region import require_volume
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import Reorientation
from ctassist.scan.hounsfield import require_hounsfield, require_unwindowed
from ctassist.scan.scan import THICK_SLICE_MM
from ctassist.worker.job import Job, in_worker

DEFAULT_THRESHOLD = 0.75
MAX_CANDIDATES = 500
SLAB_SLICES, CONTEXT_SLICES = 96, 12


def search_chest(
    scan: Scan,
    weights: Path | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    progress: Callable[[int, int], None] | None = None,
) -> Job[Detection]:
    """Lists the places that score at least `threshold`. `progress` is told the slabs done, and their number."""
    if not 0 <= threshold <= 1:
        raise InputError("bad_threshold")
    scan.require_acquired()
    require_volume(scan.grid)
    require_hounsfield(scan.hu)
    require_unwindowed(scan.hu)
    weights_name = yield from in_worker(finder_name, weights)
    upright = Reorientation.towards(scan.grid)
    source = Scan(upright.array(scan.hu), upright.grid(scan.grid))
    lungs = yield from in_worker(find_lungs, coarse_scan(source))
    if lungs.coverage is Coverage.NONE:
        raise InputError("no_lungs")

    found = yield from _search_levels(source, lungs, weights, progress)
    weighed = (placed(candidate, source, lungs) for candidate in found if candidate.score >= threshold)
    candidates = merged([candidate for candidate in weighed if candidate and candidate.score >= threshold], source)
    applies = {
        SearchCaution.THICK_SLICES: scan.coarsest_mm(scan.grid.box) > THICK_SLICE_MM,
        SearchCaution.PARTIAL_CHEST: lungs.coverage is not Coverage.WHOLE,
        SearchCaution.MISSING_SLICES: bool(scan.gaps),
        SearchCaution.DENSE_LUNG: lungs.has_dense_part,
        SearchCaution.AIRLESS_LUNG: lungs.has_airless_part,
        SearchCaution.TOO_MANY: len(candidates) > MAX_CANDIDATES,
    }
    cautions = tuple(caution for caution in SearchCaution if applies[caution])
    return Detection(_listed(candidates), weights_name, threshold, cautions)


def _listed(candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
    """Cuts a list that is too long. Half the room goes to the largest, which often do not score best."""
    kept = set(sorted(candidates, key=lambda each: -each.diameter_mm)[: MAX_CANDIDATES // 2])
    kept.update([each for each in candidates if each not in kept][: MAX_CANDIDATES - len(kept)])
    return tuple(each for each in candidates if each in kept)


def _search_levels(
    source: Scan, lungs: Lungs, weights: Path | None, progress: Callable[[int, int], None] | None
) -> Job[list[Candidate]]:
    box = lungs.box_in(source.grid) or source.grid.box
    source = Scan(source.hu[box], source.grid.crop(box))
    grids = [cubic_grid(source.grid, VOXELS_MM[0])]
    while len(grids) <= len(VOXELS_MM):
        grids.append(halved_grid(grids[-1]))
    done, total = 0, sum(len(_own_slices(grid)) for grid in grids[:-1])
    found = []
    for level, grid in enumerate(grids[:-1]):
        next_level = []
        for own in _own_slices(grid):
            if progress:
                progress(done, total)
            candidates, hu = yield from in_worker(search_slab, _slab(level, source, grid, own), lungs, weights)
            found += candidates
            next_level.append(hu)
            done += 1
        source = Scan(np.concatenate(next_level), grids[level + 1])
    if progress:
        progress(total, total)
    return found


def _own_slices(grid: Grid) -> list[slice]:
    length = grid.shape[0]
    return [slice(first, min(first + SLAB_SLICES, length)) for first in range(0, length, SLAB_SLICES)]


def _slab(level: int, source: Scan, grid: Grid, own: slice) -> Slab:
    """Cuts out only the slices that a slab needs, since they are sent to the worker."""
    first, stop = max(own.start - CONTEXT_SLICES, 0), min(own.stop + CONTEXT_SLICES, grid.shape[0])
    step = grid.spacing_mm[0] / source.grid.spacing_mm[0]
    needed = slice(max(int((first - 1) * step), 0), min(int(stop * step) + 2, len(source.hu)))
    part = Scan(source.hu[needed], source.grid.crop((needed, *source.grid.box[1:])))
    return Slab(level, part, grid.crop((slice(first, stop), *grid.box[1:])), slice(own.start - first, own.stop - first))
