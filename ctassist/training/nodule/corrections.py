"""Simulated include and exclude clicks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import Crop
from ctassist.scan.mask import Mask

CANDIDATES = 40


@dataclass(frozen=True)
class Opinion:
    """A mask that a user might want, and where they might click to get it from another."""

    wanted: Mask
    clicks: np.ndarray
    """Rows of z, y, x and a sign: 1 includes and -1 excludes."""


def opinions(crop: Crop, rng: np.random.Generator) -> list[Opinion]:
    """Readers disagree much as the network errs: at faint margins, end slices, vessels and the wall."""
    readers = [mask for mask in crop.reader_masks if (mask != crop.mask).any()]
    pairs = [(mask, crop.mask) for mask in readers]
    if readers:
        pairs += [(crop.mask, readers[rng.integers(len(readers))]), (crop.reader_masks.all(0), crop.mask)]
        pairs += [(crop.reader_masks.any(0), crop.mask)]
    pairs.append((_reshaped(crop, rng), crop.mask))
    found = (_opinion(wanted, shown, crop.spacing_mm, rng) for wanted, shown in pairs)
    return [opinion for opinion in found if opinion]


def worst_error(found: np.ndarray, truth: np.ndarray, spacing_mm: np.ndarray) -> tuple[np.ndarray, bool] | None:
    """For evaluation: the deepest voxel of the largest wrong region, and whether it should be included."""
    pieces = [ndimage.label(wrong)[0] for wrong in (truth & ~found, found & ~truth)]
    sizes = [np.bincount(labels.ravel(), minlength=2)[1:] for labels in pieces]
    kind = int(sizes[1].max() > sizes[0].max())
    if not sizes[kind].max():
        return None
    piece = pieces[kind] == sizes[kind].argmax() + 1
    # The blur only chooses among equally deep voxels.
    depth = ndimage.distance_transform_edt(piece, spacing_mm) + 1e-3 * _bulk(piece, spacing_mm)
    return np.array(np.unravel_index(depth.argmax(), depth.shape)), kind == 0


def _bulk(wrong: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(wrong.astype(np.float32), 1.2 / spacing_mm, mode="constant") * wrong


def _opinion(wanted: np.ndarray, shown: np.ndarray, spacing_mm: np.ndarray, rng: np.random.Generator) -> Opinion | None:
    both = Mask.of(wanted | shown)
    wanted, shown = (ndimage.binary_fill_holes(mask[both.box], axes=(1, 2)) for mask in (wanted, shown))
    wrong = np.argwhere(wanted != shown)
    if not len(wrong) or wanted.sum() < 0.2 * shown.sum():
        return None
    odds = (_bulk(wanted & ~shown, spacing_mm) + _bulk(shown & ~wanted, spacing_mm))[wanted != shown].astype(float) ** 5
    points = rng.choice(wrong, CANDIDATES, p=odds / odds.sum())
    signs = np.where(wanted[tuple(points.T)], 1, -1)
    return Opinion(Mask.of(wanted, both.start), np.column_stack([points + both.start, signs]))


def _reshaped(crop: Crop, rng: np.random.Generator) -> np.ndarray:
    """The nodule with a lump cut off, or with some of the tissue that touches it."""
    offsets_mm = (np.moveaxis(np.indices(crop.mask.shape), 0, -1) - np.argwhere(crop.mask).mean(0)) * crop.spacing_mm
    dense = (crop.hu > np.quantile(crop.hu[crop.mask], 0.25)) & ~crop.mask
    touching = dense & ndimage.binary_dilation(crop.mask)
    if rng.random() < 0.5 and touching.any():
        near = np.linalg.norm(offsets_mm - rng.choice(offsets_mm[touching]), axis=-1)
        added = dense & (near < rng.uniform(0.3, 0.7) * crop.diameter_mm + 1)
        return ndimage.binary_propagation(crop.mask, mask=crop.mask | added)
    height = offsets_mm @ rng.standard_normal(3)
    return crop.mask & (height <= np.quantile(height[crop.mask], rng.uniform(0.6, 0.9)))
