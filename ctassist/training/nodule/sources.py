"""The images that training windows are cut from, each with the places where a user might click."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from ctassist.datasets.chests import Chest
from ctassist.datasets.crops import Crop
from ctassist.nodule.segmentation.inputs import normalise
from ctassist.nodule.segmentation.resampling import resample_block
from ctassist.scan.mask import Mask
from ctassist.training.nodule.corrections import Opinion, opinions
from ctassist.training.nodule.lesions import Block, LesionKind, add_lesion, choose_place

NEAR_MM = 2.8
CLEAR_MM = 4.5
CLICKS = 300
READER_WEIGHTS = (0.25, 0.45, 1.0, 1.0)
SUBSOLID_WEIGHT = 2.5
BLOCK_PIXELS = 72
MAX_ZOOM = 7.0
KIND_ODDS = {LesionKind.MASS: 0.58, LesionKind.GROUND_GLASS: 0.24, LesionKind.PART_SOLID: 0.18}
DIAMETERS_MM = {LesionKind.MASS: (16, 115), LesionKind.GROUND_GLASS: (7, 48), LesionKind.PART_SOLID: (9, 48)}


@dataclass(frozen=True, eq=False)
class ClickSource:
    image: np.ndarray
    """Normalised."""
    target: np.ndarray
    spacing_mm: np.ndarray
    """As the network is told it: the true spacing divided by `zoom`."""
    zoom: float
    clicks: dict[str, np.ndarray]
    """Indices, by the kind of place."""
    opinions: list[Opinion] = field(default_factory=list)
    weight: float = 1.0
    is_real: bool = False

    @property
    def extent(self) -> int:
        """The lesion's width in pixels."""
        inside = self.target > 0.5
        return int(max(inside.any((0, 1)).sum(), inside.any((0, 2)).sum()))


def from_crop(crop: Crop, corrected: bool, rng: np.random.Generator) -> ClickSource:
    mask = ndimage.binary_fill_holes(crop.mask, axes=(1, 2))
    # Where the readers disagree the target is less sure, but stays on the consensus's side of 0.5.
    target = 0.6 * mask + 0.4 * np.where(mask & ~crop.mask, 1, crop.reader_masks.mean(0))
    clear = ~_grown(mask | crop.others, crop.spacing_mm, CLEAR_MM) & (crop.hu > -1024)
    # Stay in the nodule's slices and off the crop's edge, or the padding would give these clicks away.
    clear &= mask.any((1, 2))[:, None, None] & ndimage.binary_erosion(np.ones(mask.shape[1:], bool), iterations=9)
    places = _on_lesion(mask, crop.others, crop.spacing_mm) | _off_lesion(crop.hu, clear)
    return ClickSource(
        image=normalise(crop.hu),
        target=target.astype(np.float32),
        spacing_mm=crop.spacing_mm,
        zoom=1.0,
        clicks=_chosen(places, rng),
        opinions=opinions(crop, rng) if corrected else [],
        weight=READER_WEIGHTS[min(crop.readers, 4) - 1] * (SUBSOLID_WEIGHT if crop.texture < 4 else 1),
        is_real=True,
    )


def zoomed(source: ClickSource, zoom: float) -> ClickSource:
    """A crop as a coarser window shows it."""
    steps = np.array([max(1, round(zoom / source.spacing_mm[0])), zoom, zoom])
    shape = tuple(((np.array(source.image.shape) - 1) // steps + 1).astype(int).tolist())
    return replace(
        source,
        image=resample_block(source.image, np.zeros(3), steps, shape),
        target=resample_block(source.target, np.zeros(3), steps, shape),
        spacing_mm=source.spacing_mm * steps / zoom,
        zoom=zoom,
        clicks={kind: np.minimum(found / steps, np.subtract(shape, 1)) for kind, found in source.clicks.items()},
        opinions=[],
    )


def with_lesion(chest: Chest, models: list[np.ndarray], rng: np.random.Generator) -> ClickSource:
    """A generated lesion. Most fill a window as they would once found; some are small in it, and some overflow it."""
    while True:
        kind = LesionKind(rng.choice(list(KIND_ODDS), p=list(KIND_ODDS.values())))
        diameter_mm = float(np.exp(rng.uniform(*np.log(DIAMETERS_MM[kind]))))
        apparent_mm = rng.uniform(*((15, 24), (6, 15), (24, 50))[rng.choice(3, p=(0.62, 0.2, 0.18))])
        zoom = float(np.clip(diameter_mm / apparent_mm, 1, MAX_ZOOM))
        block = _block(chest, choose_place(chest, diameter_mm, rng), zoom, min(diameter_mm / zoom, 30), rng)
        hu, mask = add_lesion(block, kind, diameter_mm, models, rng)
        expected_mm3 = np.pi / 6 * min(diameter_mm, 30 * zoom) ** 3
        if mask.sum() * block.spacing_mm.prod() > 0.3 * expected_mm3 and not (mask & block.nodules).any():
            return _generated(block, hu, mask, zoom, rng)


def without_lesion(chest: Chest, rng: np.random.Generator) -> ClickSource:
    """Normal anatomy, mostly what bulges into the lungs as a mass does: heart, aorta, hila and diaphragm."""
    tried = rng.integers(0, chest.coarse_hu.shape, (300, 3))
    dense = chest.coarse_hu[tuple(tried.T)] > -200
    depth_mm = chest.lung_depth_mm[tuple(tried.T)]
    central = np.abs(tried[:, 2] / chest.coarse_hu.shape[2] - 0.5) < 0.22
    odds = 0.01 + 0.06 * dense + dense * (depth_mm > -35) * (0.2 + central) + 0.15 * (depth_mm > 0)
    place = rng.choice(tried, p=odds / odds.sum()) * chest.coarse_steps
    zoom = float(np.exp(rng.uniform(-0.3, np.log(MAX_ZOOM))).clip(1))
    block = _block(chest, place, zoom, 0, rng)
    return _generated(block, block.hu, np.zeros(block.hu.shape, bool), zoom, rng)


def _block(chest: Chest, place: np.ndarray, zoom: float, apparent_mm: float, rng: np.random.Generator) -> Block:
    stride = max(1, round(rng.uniform(1.0, 2.6) * zoom / chest.spacing_mm[0]))
    in_plane = zoom if zoom == 1 else zoom * rng.uniform(0.6, 0.9) / chest.spacing_mm[1]
    slices = 2 * int(np.ceil((0.65 * apparent_mm + 7) * zoom / (stride * chest.spacing_mm[0]))) + 1
    block = Block.around(chest, place, np.array([stride, in_plane, in_plane]), (slices, BLOCK_PIXELS, BLOCK_PIXELS))
    # More or less contrast in the blood. Bone stays bright.
    enhanced = np.interp(block.hu, (-1024, 45, 220, 300), (-1024, 45, 45 + 175 * rng.uniform(0, 1.45), 300))
    return replace(block, hu=enhanced.astype(np.float32))


def _generated(block: Block, hu: np.ndarray, mask: np.ndarray, zoom: float, rng: np.random.Generator) -> ClickSource:
    spacing_mm = block.spacing_mm / zoom
    clear = ~_grown(mask | block.nodules, spacing_mm, CLEAR_MM)
    clear &= ndimage.binary_erosion(np.ones(mask.shape[1:], bool), iterations=18)
    clear[np.abs(np.arange(len(mask)) - block.centre[0]) * spacing_mm[0] > 4] = False
    places, corrections = _off_lesion(hu, clear), []
    if mask.any():
        places |= _on_lesion(mask, block.nodules, spacing_mm)
        rim = np.argwhere(mask & _grown(~mask, spacing_mm, 3))
        touching = np.argwhere(_grown(mask, spacing_mm, 4) & ~mask & (hu > np.median(hu[mask]) - 150))
        clicks = [
            np.insert(rng.choice(found, 20), 3, sign, 1) for found, sign in ((rim, 1), (touching, -1)) if len(found)
        ]
        corrections = [Opinion(Mask.of(mask), np.concatenate(clicks))]
    image = normalise(hu).astype(np.float16)
    return ClickSource(image, mask, spacing_mm, zoom, _chosen(places, rng), corrections)


def _grown(mask: np.ndarray, spacing_mm: np.ndarray, margin_mm: float) -> np.ndarray:
    return ndimage.maximum_filter(mask, 2 * np.floor(margin_mm / spacing_mm).astype(int) + 1)


def _on_lesion(mask: np.ndarray, others: np.ndarray, spacing_mm: np.ndarray) -> dict[str, np.ndarray]:
    lesion = Mask.of(mask)
    margin = np.ceil(NEAR_MM / spacing_mm).astype(int)
    box = tuple(slice(max(part.start - m, 0), part.stop + m) for part, m in zip(lesion.box, margin, strict=True))
    start, inside = [part.start for part in box], mask[box]
    depth_mm = ndimage.distance_transform_edt(np.pad(inside, 1), spacing_mm)[1:-1, 1:-1, 1:-1]
    near = ~inside & ~others[box] & (ndimage.distance_transform_edt(~inside, spacing_mm) <= NEAR_MM)
    return {
        "centre": lesion.indices.mean(0)[None],
        "inner": np.argwhere(depth_mm >= depth_mm.max() / 2) + start,
        "any": lesion.indices,
        "near": np.argwhere(near) + start,
    }


def _off_lesion(hu: np.ndarray, clear: np.ndarray) -> dict[str, np.ndarray]:
    hu = hu.astype(np.float32)
    surroundings = ndimage.uniform_filter(hu, (1, 13, 13))
    # Recentring takes a click on a vessel to the middle of its section, where it looks most like a nodule.
    smooth = ndimage.gaussian_filter(hu, 1.2, axes=(1, 2))
    peaks = (smooth == ndimage.maximum_filter(smooth, (1, 5, 5))) & (smooth > -450)
    return {
        "clear": np.argwhere(clear),
        "vessel": np.argwhere(clear & (surroundings < -450) & (hu > -450)),
        "section": np.argwhere(clear & (surroundings < -450) & peaks),
        "dense": np.argwhere(clear & (hu > -200)),
        "bulge": np.argwhere(clear & (smooth > -100) & (ndimage.uniform_filter(hu, (1, 25, 25)) < -200)),
    }


def _chosen(places: dict[str, np.ndarray], rng: np.random.Generator) -> dict[str, np.ndarray]:
    return {kind: rng.choice(found, CLICKS).astype(np.float32) for kind, found in places.items() if len(found)}
