"""The healthy heads that the sella's network learns from: real CTs, and CTs generated from label maps."""

import numpy as np
from scipy import ndimage

from ctassist.datasets.heads import Head
from ctassist.datasets.label_maps import LabelMap
from ctassist.optic.contouring.inputs import HU_RANGE, fine_field, in_hu
from ctassist.optic.contouring.pose import Orbits, head_axes
from ctassist.optic.structures import CHIASM
from ctassist.scan.section import resample
from ctassist.training.optic.sella_samples import HealthySella

REACH_MM = 48.0
# The label maps' numbers.
AIR, CHIASM_LABEL, NERVES, ORBITAL_FAT, BONE, VESSELS = 0, 85, 530, 506, (515, 516), (502, 514)
FLUID, WHITE_MATTER = (4, 5, 14, 15, 24, 43, 44, 72), (2, 16, 28, 41, 60)


def real_sella(head: Head) -> HealthySella:
    grid, chiasm = head.scan.grid, head.mask(CHIASM)
    box = grid.box_around(chiasm.indices.mean(0), REACH_MM)
    field = fine_field(head.scan.hu[box], grid.crop(box))
    share = resample(chiasm.within(box).astype(np.float32), grid.crop(box), field.grid, 0)
    return HealthySella.of(
        in_hu(field.values), share, field.grid, head_axes(head.orbits, grid.to_ras(chiasm.indices.mean(0)))
    )


def generated_sellas(label_map: LabelMap, count: int, rng: np.random.Generator) -> list[HealthySella]:
    """Returns CTs of a 1 mm label map, each with its own contrast and slices. A map without a chiasm gives none."""
    labels, grid = label_map.labels, label_map.grid
    if not (labels == CHIASM_LABEL).any():
        return []
    centre = np.argwhere(labels == CHIASM_LABEL).mean(0)
    nerves_mm, chiasm_mm = grid.to_ras(np.argwhere(labels == NERVES)), grid.to_ras(centre)
    in_orbits_mm = nerves_mm[nerves_mm[:, 1] > chiasm_mm[1] + 20]
    is_left = in_orbits_mm[:, 0] < chiasm_mm[0]
    axes = head_axes(Orbits(in_orbits_mm[is_left].mean(0), in_orbits_mm[~is_left].mean(0)), chiasm_mm)

    box = grid.box_around(centre, REACH_MM)
    labels, grid = labels[box].astype(int), grid.crop(box)
    # The maps' chiasm is a third of a planner's, and their sella and cavernous sinuses are labelled as fluid.
    chiasm = ndimage.distance_transform_edt(labels != CHIASM_LABEL, (1, 0.6, 1)) < 1.25
    height_mm = (grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) - chiasm_mm) @ axes[0]
    sellas = []
    for _ in range(count):
        hu = _tissues_hu(rng)[labels]
        hu[np.isin(labels, FLUID) & (height_mm < -rng.uniform(4, 9))] = rng.uniform(25, 75)
        hu = ndimage.gaussian_filter(hu, (rng.uniform(0.8, 1.5), 0.7, 0.7)).clip(*HU_RANGE)
        sellas.append(HealthySella.of(hu, chiasm, grid, axes))
    return sellas


def _tissues_hu(rng: np.random.Generator) -> np.ndarray:
    """Returns the HU of each label."""
    grey = rng.uniform(33, 45)
    hu = rng.normal(grey, 1.5, NERVES + 100).astype(np.float32)
    hu[list(WHITE_MATTER)] -= rng.uniform(2, 11)
    hu[list(FLUID)] = grey - rng.uniform(8, 32)
    hu[list(VESSELS)] = rng.uniform(80, 300) if rng.random() < 0.5 else rng.uniform(35, 50)
    hu[list(BONE)] = rng.uniform(350, 1100), rng.uniform(200, 600)
    hu[[AIR, ORBITAL_FAT]] = -900, -70
    return hu
