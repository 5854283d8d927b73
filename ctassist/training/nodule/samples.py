"""Training batches of simulated clicks: on a nodule, just beside it, and on everything else."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import Crop
from ctassist.nodule.segmentation.inputs import NO_CORRECTIONS, WINDOW_SIZES, network_input, normalise, sample_window
from ctassist.training.nodule import augment
from ctassist.training.nodule.corrections import Opinion, opinions

# By window size: the share of batches, and the slices in one.
BATCH_SHARES = (0.72, 0.18, 0.10)
BATCH_SIZES = (32, 20, 14)
NEGATIVE_SHARE = 0.2
CORRECTED_SHARE = 0.4
SLICES_PER_CLICK = 2
NEAR_MM = 2.8
CLEAR_MM = 4.5
READER_WEIGHTS = (0.25, 0.45, 1.0, 1.0)


@dataclass(frozen=True)
class _Source:
    crop: Crop
    image: np.ndarray
    target: np.ndarray
    centre: np.ndarray
    extent: int
    clicks: dict[str, np.ndarray]
    opinions: list[Opinion]

    @classmethod
    def of(cls, crop: Crop, corrected: bool, rng: np.random.Generator) -> "_Source":
        mask = ndimage.binary_fill_holes(crop.mask, axes=(1, 2))
        # Where the readers disagree the target is less sure, but stays on the consensus's side of 0.5.
        target = 0.6 * mask + 0.4 * np.where(mask & ~crop.mask, 1, crop.reader_masks.mean(0))
        voxels = np.argwhere(mask)
        distance_mm = crop.distance_mm(mask)
        clear = (crop.distance_mm(mask | crop.others) > CLEAR_MM) & (crop.hu > -1024)
        # Stay in the nodule's slices and off the crop's edge, or the padding would give these clicks away.
        clear &= mask.any((1, 2))[:, None, None] & ndimage.binary_erosion(np.ones(mask.shape[1:], bool), iterations=9)
        in_lung = ndimage.uniform_filter(crop.hu, (1, 13, 13)) < -450
        # Recentring takes a click on a vessel to the middle of its section, where it looks most like a nodule.
        smooth = ndimage.gaussian_filter(crop.hu.astype(np.float32), 1.2, axes=(1, 2))
        peaks = (smooth == ndimage.maximum_filter(smooth, (1, 5, 5))) & (smooth > -450)
        clicks = {
            "inner": crop.inner_voxels,
            "any": voxels,
            "near": np.argwhere(~mask & ~crop.others & (distance_mm <= NEAR_MM)),
            "clear": np.argwhere(clear),
            "vessel": np.argwhere(clear & in_lung & (crop.hu > -450)),
            "section": np.argwhere(clear & in_lung & peaks),
            "dense": np.argwhere(clear & (crop.hu > -200)),
        }
        return cls(
            crop,
            normalise(crop.hu),
            target.astype(np.float32),
            voxels.mean(0),
            int(np.ptp(voxels[:, 1:], axis=0).max()) + 1,
            {kind: rng.choice(found, 600).astype(np.int16) for kind, found in clicks.items() if len(found)},
            opinions(crop, rng) if corrected else [],
        )


class ClickSampler:
    def __init__(self, crops: list[Crop], corrected: bool = True) -> None:
        rng = np.random.default_rng(0)
        self._sources = [_Source.of(crop, corrected, rng) for crop in crops]
        extent = np.array([source.extent for source in self._sources])
        trust = np.array([READER_WEIGHTS[min(crop.readers, 4) - 1] for crop in crops])
        # Each window mostly sees the lesions that it will be chosen for, and some that overflow it.
        suits = (np.where(extent < 24, 1, 0.4), np.where(extent > 15, 1, 0.04), np.where(extent > 24, 1, 0.02))
        self._odds = [trust * suit / (trust * suit).sum() for suit in suits]

    def batch(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Channels, target masks, whether each click is on a nodule, and that nodule's typical area."""
        level = rng.choice(len(WINDOW_SIZES), p=BATCH_SHARES)
        size, count = WINDOW_SIZES[level], BATCH_SIZES[level]
        negatives = round(count * NEGATIVE_SHARE)
        positives = rng.choice(len(self._sources), (count - negatives) // SLICES_PER_CLICK, p=self._odds[level])
        samples = [_positive(self._sources[i], size, rng) for i in positives]
        samples += [_negative(self._sources[i], size, rng) for i in rng.choice(len(self._sources), negatives)]
        return [np.concatenate(part, dtype=np.float32) for part in zip(*samples, strict=True)]


def _pick_click(source: _Source, odds: dict[str, float], rng: np.random.Generator) -> np.ndarray:
    kind = rng.choice(list(odds), p=list(odds.values()))
    if kind == "centre":
        return source.centre + rng.normal(0, (0.15, 0.5, 0.5))
    # A crop that the nodule fills has no clear voxel; its corner is the furthest place from it.
    found = source.clicks.get(kind, source.clicks.get("clear", np.zeros((1, 3))))
    return found[rng.integers(len(found))] + rng.uniform(-0.5, 0.5, 3) * (rng.random() < 0.5, 1, 1)


def _view(
    source: _Source, clicks: np.ndarray, size: int, scale: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A randomly turned window round the first click: image, target, the clicks in it, and its spacing."""
    exact = scale == 1
    angle = rng.integers(4) * np.pi / 2 if exact else rng.uniform(0, 2 * np.pi)
    steps = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / scale
    steps *= (rng.choice((-1, 1)), 1 if exact else rng.uniform(0.9, 1.1))
    corner = np.rint(clicks[0, 1:] - steps @ (size / 2 + rng.uniform(-3, 2, 2)))
    image, target = np.split(sample_window(np.concatenate([source.image, source.target]), corner, steps, size), 2)
    # The mirrored margin can hold the nodule's reflection, which is a neighbour and not the target.
    points = np.indices((size, size)).transpose(1, 2, 0) @ steps.T + corner
    target = target * ((points > -1) & (points < source.image.shape[1:])).all(-1)
    clicks = np.column_stack([clicks[:, 0], np.linalg.solve(steps, (clicks[:, 1:] - corner).T).T])
    if rng.random() < 0.5:
        image, target, clicks[:, 0] = image[::-1], target[::-1], len(image) - 1 - clicks[:, 0]
    # Magnifying stands partly for finer pixels, and partly for a larger lesion.
    growth = scale ** rng.uniform(0.5, 1)
    spacing_mm = source.crop.spacing_mm * (growth, growth / scale, growth / scale)
    if rng.random() < 0.08 and spacing_mm[0] < 2.7 and len(image) >= 6:
        image, target = augment.thicken(image, target)
        clicks[:, 0], spacing_mm[0] = np.clip((clicks[:, 0] - 0.5) / 2, 0, len(image) - 1), 2 * spacing_mm[0]
    return image, target, clicks, spacing_mm


def _positive(source: _Source, size: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    click = _pick_click(source, {"centre": 0.5, "inner": 0.22, "any": 0.1, "near": 0.18}, rng)
    corrections = NO_CORRECTIONS
    if source.opinions and rng.random() < CORRECTED_SHARE:
        opinion = source.opinions[rng.integers(len(source.opinions))]
        source = replace(source, target=opinion.wanted.to_array(source.target.shape).astype(np.float32))
        click = _pick_click(source, {"centre": 1.0}, rng)
        corrections = rng.choice(opinion.clicks, rng.choice((1, 2, 3, 6), p=(0.4, 0.35, 0.15, 0.1)))
    largest = 1.3 if size == WINDOW_SIZES[0] else np.clip(0.85 * size / source.extent, 1.1, 1.9)
    scale = 1.0 if rng.random() < 0.5 else rng.uniform(0.82, largest)
    image, target, clicks, spacing_mm = _view(source, np.vstack([click, corrections[:, :3]]), size, scale, rng)
    click, corrections = clicks[0], np.column_stack([clicks[1:], corrections[:, 3]])
    mask = target > 0.5
    if mask.any() and source.crop.diameter_mm * scale > 8 and rng.random() < 0.12:
        image = augment.add_cavity(image, mask, spacing_mm, rng)
    elif mask.any() and source.crop.diameter_mm * scale > 8 and rng.random() < 0.16:
        image = augment.add_haze(image, mask, spacing_mm, rng)
    elif mask.any() and size < WINDOW_SIZES[-1] and rng.random() < 0.08:
        image = augment.add_neighbour(image, mask, spacing_mm, rng)

    area = mask.sum((1, 2))
    inside = area > 0
    beyond = ndimage.binary_dilation(inside, iterations=max(1, round(2 / spacing_mm[0]))) & ~inside
    odds = 0.62 * inside / max(inside.sum(), 1) + 0.28 * beyond / max(beyond.sum(), 1) + 0.1 / len(area)
    np.add.at(odds, np.rint(corrections[:, 0]).astype(int), 0.4 / max(len(corrections), 1))
    slices = rng.choice(len(area), SLICES_PER_CLICK, p=odds / odds.sum())
    image = augment.vary_reconstruction(image, rng)
    channels = network_input(image, spacing_mm[0], spacing_mm[1], click, slices, corrections)
    return channels, target[slices], np.ones(len(slices)), np.full(len(slices), area.sum() / max(inside.sum(), 1))


def _negative(source: _Source, size: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    click = _pick_click(source, {"clear": 0.3, "vessel": 0.15, "section": 0.33, "dense": 0.22}, rng)
    scale = 1.0 if rng.random() < 0.5 else rng.uniform(0.82, 1.3 if size == WINDOW_SIZES[0] else 1.9)
    image, target, (click,), spacing_mm = _view(source, click[None], size, scale, rng)
    if rng.random() < 0.04:  # Air round the patient, or the inside of an organ.
        image = np.full_like(image, rng.choice((-1, rng.uniform(0.35, 0.8))))
    slices = np.rint([click[0] + rng.uniform(-2, 2) / spacing_mm[0]]).clip(0, len(image) - 1).astype(int)
    image = augment.vary_reconstruction(image, rng)
    channels = network_input(image, spacing_mm[0], spacing_mm[1], click, slices)
    return channels, np.zeros_like(target[slices]), np.zeros(1), np.ones(1)
