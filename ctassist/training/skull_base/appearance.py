"""Makes a scan or a window look as other protocols, scanners and diseases would. Values are HU."""

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.scan.grid import Grid


def thickened(field: Field, first: int) -> Field:
    """Averages the slices two by two, from the first or the second on."""
    count = (len(field.values) - first) // 2
    values = field.values[first : first + 2 * count].reshape(count, 2, *field.grid.shape[1:]).mean(1, dtype=np.float32)
    origin_mm = field.grid.to_ras(np.array([first + 0.5, 0, 0]))
    return Field(values, Grid(values.shape, origin_mm, field.grid.steps_mm * [[2], [1], [1]]))


def with_kernel(hu: np.ndarray, rng: np.random.Generator, sharpest: float) -> np.ndarray:
    """Blurs or sharpens, within the planes and across them."""
    for axes in ((1, 2), (0,)):
        if rng.random() < 0.6:
            blurred = hu
            for axis in axes:
                blurred = ndimage.correlate1d(blurred, [0.25, 0.5, 0.25], axis, mode="nearest")
            hu = hu + np.float32(rng.uniform(-sharpest, 1)) * (blurred - hu)
    return hu


def noise(shape: tuple[int, ...], most_hu: float, rng: np.random.Generator) -> np.ndarray:
    return np.float32(most_hu * rng.random() ** 2) * rng.standard_normal(shape, np.float32)


def blob(shape: tuple[int, ...], centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Returns each voxel's share of an ellipsoid, which is given in voxels."""
    lines = np.ogrid[tuple(map(slice, shape))]
    squared = sum(np.square((line - c) / r, dtype=np.float32) for line, c, r in zip(lines, centre, radii, strict=True))
    return np.clip((1 - np.sqrt(squared)) * np.float32(radii.min() / 1.5) + 0.5, 0, 1)


def with_brain_varied(hu: np.ndarray, brainstem: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Adds masses and cavities beside the brainstem, vessels with contrast, and the streaks of the petrous bones."""
    shape = np.array(hu.shape)
    if rng.random() < 0.25:
        share = blob(hu.shape, rng.uniform(0.1, 0.9, 3) * shape, rng.uniform(3, 10) * rng.uniform(0.7, 1.3, 3))
        hu = hu + share * (1 - brainstem) * (hu < 150) * (np.float32(rng.uniform(0, 130)) - hu)
    if rng.random() < 0.3:
        along, drawn = np.linspace(0, 1, 60)[:, None], np.zeros(hu.shape, np.float32)
        for _ in range(rng.integers(2, 7)):
            start, middle, end = rng.uniform(0.15, 0.85, 3) * shape + rng.normal(0, 8, (3, 3))
            points = np.rint((1 - along) ** 2 * start + 2 * along * (1 - along) * middle + along**2 * end)
            drawn[tuple(points.clip(0, shape - 1).astype(int).T)] = rng.uniform(100, 700)
        hu = hu + ndimage.gaussian_filter(drawn, 0.7, radius=1) * (1 - brainstem)
    if rng.random() < 0.25:
        radii = np.array([rng.uniform(1.5, 4), rng.uniform(2, 6), 60])
        hu = hu + np.float32(rng.uniform(-35, 15)) * blob(hu.shape, rng.uniform(0.2, 0.7, 3) * shape, radii)
    return hu


def with_ear_varied(hu: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fills the middle ear and the mastoid with fluid, and gives the bone the density of another voltage or age."""
    if rng.random() < 0.2:
        hu = np.maximum(hu, np.float32(rng.uniform(0, 60)) + 0.15 * np.maximum(hu, 0))
    return np.where(hu > 0, hu * np.float32(np.exp(rng.uniform(-0.35, 0.28))), hu) + np.float32(rng.normal(0, 30))
