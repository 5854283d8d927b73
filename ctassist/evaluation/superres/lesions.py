"""Whether upscaling brings a nodule's size, and a faint lesion's contrast, back to those of the original."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import Crop
from ctassist.datasets.slices import HU_RANGE, THIN_MM
from ctassist.evaluation.markdown import mean
from ctassist.evaluation.superres.trials import (
    DECONVOLVED,
    LANCZOS,
    OURS,
    interpolated,
    label_of,
    reduced,
    upscaled,
    whole_voxels,
)
from ctassist.nodule.measurement.axes import measure_axes
from ctassist.scan import Grid, Mask
from ctassist.superres.mode import Mode
from ctassist.superres.task import MIN_THICK_SLICES

LESION_HEADER = ["Mode", "Method", "Volume error", "Diameter error, mm", "Length error, mm", "Lost", "Contrast kept"]
COARSE = "The coarse scan itself"
SOLID_HU = -400
LESION_MM, LESION_HU = 3.0, 60.0


def lesion_rows(
    crops: Iterable[Crop], mode: Mode, weights: Path | None, by_spacing: bool = False
) -> list[list[object]]:
    """Scores solid nodules, as what lies above `SOLID_HU` near the readers' mask, and a faint ball in clear lung."""
    scores = defaultdict(list)
    for crop in crops:
        truth, mask = (whole_voxels(array, mode) for array in (crop.hu.clip(*HU_RANGE).astype(np.float32), crop.mask))
        near = ndimage.binary_dilation(mask, iterations=2)
        is_unfit = crop.slice_thickness_mm > THIN_MM or len(truth) < MIN_THICK_SLICES * mode.scale
        if (mode.through_plane and is_unfit) or crop.texture < 4 or not (truth[near] > SOLID_HU).any():
            continue
        lesion, size = _faint_lesion(truth, crop.spacing_mm), _size(near & (truth > SOLID_HU), crop.scan.grid)
        plain, marked = (_restorations(hu, mode, weights, by_spacing) for hu in (truth, truth + lesion))
        for method, result in plain.items():
            found = _size(near & (result > SOLID_HU), crop.scan.grid)
            contrast = ((marked[method] - result) * lesion).sum() / (lesion**2).sum()
            scores[method].append((*np.abs(found - size) / (size[0], 1, 1), found[0] == 0, contrast))
    rows: list[list[object]] = []
    for method, values in scores.items():
        volume, diameter, length, lost, contrast = np.transpose(values)
        label = f"{label_of(mode, by_spacing)} ({len(values)} nodules)" if method == OURS else ""
        errors = [f"{volume.mean():.1%}", mean(diameter, 2), mean(length, 2)]
        rows.append([label, method, *errors, int(lost.sum()), f"{contrast.mean():.1%}"])
    return rows


def _restorations(truth: np.ndarray, mode: Mode, weights: Path | None, by_spacing: bool) -> dict[str, np.ndarray]:
    small = reduced(truth, mode)
    others = interpolated(small, mode)
    return {
        OURS: upscaled(small, mode, weights, by_spacing),
        COARSE: np.kron(small, np.ones(mode.factors, np.float32)),
        **{method: others[method] for method in (LANCZOS, DECONVOLVED)},
    }


def _size(solid: np.ndarray, grid: Grid) -> np.ndarray:
    """Returns the voxels, the mean axial diameter as a report gives it, and the length along the patient in mm."""
    if not solid.any():
        return np.zeros(3)
    long, short, *_ = measure_axes(Mask.of(solid), grid)
    return np.array([solid.sum(), (long.length_mm + short.length_mm) / 2, solid.any((1, 2)).sum() * grid.spacing_mm[0]])


def _faint_lesion(hu: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Makes a ball in the middle slice, where the lung is clearest."""
    busy = ndimage.uniform_filter(np.abs(hu[len(hu) // 2] + 850), 9)[8:-8, 8:-8]
    centre = (len(hu) // 2, *np.add(np.unravel_index(busy.argmin(), busy.shape), 8))
    distance_mm = np.linalg.norm((np.moveaxis(np.indices(hu.shape), 0, -1) - centre) * spacing_mm, axis=-1)
    return (LESION_HU * np.clip(0.5 + (LESION_MM / 2 - distance_mm) / spacing_mm[1], 0, 1)).astype(np.float32)
