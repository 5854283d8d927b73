"""Training batches of simulated clicks: on a lesion, just beside it, and on everything else."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ctassist.datasets.chests import Chest
from ctassist.datasets.crops import Crop
from ctassist.nodule.segmentation.inputs import WINDOW_SIZES, Prompt, network_input
from ctassist.scan.mask import Mask
from ctassist.training.nodule import augment, sources
from ctassist.training.nodule.lesions import shape_models
from ctassist.training.nodule.sources import ClickSource

GENERATED_LESIONS, NORMAL_BLOCKS = 1600, 900
CORRECTED_SHARE = 0.36
DIAMETER_SHARE = 0.16
NEIGHBOUR_SHARE = 0.08
CLICK_JITTER_MM = 0.6
ON_LESION = {"centre": 0.5, "inner": 0.22, "any": 0.12, "near": 0.16}
OFF_LESION = {"clear": 0.24, "vessel": 0.14, "section": 0.32, "dense": 0.18, "bulge": 0.12}
OFF_LESION_IN_WIDE_WINDOW = {"clear": 0.15, "vessel": 0.08, "section": 0.07, "dense": 0.35, "bulge": 0.35}


@dataclass(frozen=True)
class _Recipe:
    """The batches of one window size."""

    share: float
    positives: int
    negatives: int
    generated_share: float
    zoomed_share: float


RECIPES = {WINDOW_SIZES[0]: _Recipe(0.7, 12, 7, 0.2, 0.14), WINDOW_SIZES[1]: _Recipe(0.3, 6, 4, 0.66, 0.08)}


class _Pool:
    """Sources, and how often each is drawn."""

    def __init__(self, groups: list[tuple[float, list[ClickSource], np.ndarray]]) -> None:
        """Each group has its share of the draws, its sources and their weights."""
        groups = [group for group in groups if group[1]]
        self._sources = [source for _, members, _ in groups for source in members]
        odds = np.concatenate([share * weights / weights.sum() for share, _, weights in groups])
        self._odds = odds / odds.sum()

    def draw(self, count: int, rng: np.random.Generator) -> list[ClickSource]:
        return [self._sources[index] for index in rng.choice(len(self._odds), count, p=self._odds)]


class ClickSampler:
    def __init__(
        self, crops: list[Crop], chests: list[Chest], corrected: bool = True, lesions: int = GENERATED_LESIONS
    ) -> None:
        rng = np.random.default_rng(0)
        real = [sources.from_crop(crop, corrected, rng) for crop in crops]
        halved = [sources.zoomed(source, rng.uniform(1.7, 2.1)) for source in real if source.extent >= 7]
        halved = [source for source in halved if source.extent]
        reduced = [sources.zoomed(source, rng.uniform(1.1, 1.55)) for source in real if source.extent >= 18]
        generated, normal = [], []
        if chests:
            models = shape_models(crops)
            for index in range(lesions):
                generated.append(sources.with_lesion(chests[index % len(chests)], models, rng))
            for index in range(lesions * NORMAL_BLOCKS // GENERATED_LESIONS):
                normal.append(sources.without_lesion(chests[index % len(chests)], rng))

        self._neighbours = [source for source in real if source.extent >= 5] or real
        self._positives, self._negatives = {}, {}
        for (size, recipe), coarse in zip(RECIPES.items(), (halved + reduced, reduced), strict=True):
            share = recipe.generated_share
            groups = ((1 - share - recipe.zoomed_share, real), (recipe.zoomed_share, coarse), (share, generated))
            self._positives[size] = _Pool([(part, found, _suitability(found, size)) for part, found in groups])
            groups = ((1 - 1.3 * share, real), (0.9 * share, normal), (0.4 * share, generated))
            self._negatives[size] = _Pool([(part, found, _negative_odds(found, size)) for part, found in groups])

    def batch(self, rng: np.random.Generator, factor: float = 1.0) -> list[np.ndarray]:
        """Returns channels, target masks, whether each click is on a lesion, and that lesion's typical area.

        `factor` multiplies the batch's size.
        """
        size = int(rng.choice(list(RECIPES), p=[recipe.share for recipe in RECIPES.values()]))
        positives, negatives = np.ceil(np.multiply(factor, (RECIPES[size].positives, RECIPES[size].negatives)))
        drawn = self._positives[size].draw(int(positives), rng)
        samples = [_positive(source, size, self._neighbours, rng) for source in drawn]
        samples += [_negative(source, size, rng) for source in self._negatives[size].draw(int(negatives), rng)]
        return [np.concatenate(part, dtype=np.float32) for part in zip(*samples, strict=True)]


def _suitability(candidates: list[ClickSource], size: int) -> np.ndarray:
    """Each window mostly sees the lesions that it will be chosen for, and some that overflow it."""
    extent, zoom, weight = np.array([(s.extent, s.zoom, s.weight) for s in candidates]).reshape(-1, 3).T
    if size == WINDOW_SIZES[0]:
        return weight * np.where(extent < 24, 1, 0.5) * np.where(zoom < 2.4, 1, 0.02)
    return weight * np.where((extent > 18) | (zoom > 2), 1, 0.04)


def _negative_odds(candidates: list[ClickSource], size: int) -> np.ndarray:
    zoom = np.array([source.zoom for source in candidates])
    return np.where(zoom < 2.4, 1, 0.02) if size == WINDOW_SIZES[0] else np.where(zoom > 1.3, 1, 0.5)


def _pick_click(source: ClickSource, odds: dict[str, float], rng: np.random.Generator) -> np.ndarray:
    kind = rng.choice(list(odds), p=list(odds.values()))
    # A crop that the nodule fills has no clear voxel; its corner is the furthest place from it.
    found = source.clicks.get(kind, source.clicks.get("any" if kind in ON_LESION else "clear", np.zeros((1, 3))))
    click = found[rng.integers(len(found))]
    if kind == "centre":
        return click + rng.normal(0, (0.15, 0.5, 0.5)) * (1 if source.is_real else 2.5)
    return click + rng.uniform(-0.5, 0.5, 3) * (rng.random() < 0.5, 1, 1)


def drawn_diameter(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns the ends of the longest chord in one of the largest sections, as a hand would place them."""
    height = int((mask.sum((1, 2)) * rng.uniform(0.85, 1, len(mask))).argmax())
    edge = np.argwhere(mask[height] & ~ndimage.binary_erosion(mask[height]))
    ends = edge[list(divmod(int(cdist(edge, edge).argmax()), len(edge)))].astype(float)
    length = np.linalg.norm(ends[1] - ends[0])
    # A chord between pixel centres is a pixel short.
    ends += (ends - ends.mean(0)) / max(length, 1) + rng.normal(0, 0.25 + 0.015 * length, (2, 2))
    return np.insert(ends, 0, height, axis=1)


def _window(
    source: ClickSource, prompt: Prompt, size: int, scale: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Prompt, np.ndarray]:
    """A randomly turned window round the click: image, target, the prompt in it, and its spacing."""
    exact = scale == 1
    angle = rng.integers(4) * np.pi / 2 if exact else rng.uniform(0, 2 * np.pi)
    steps = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / scale
    steps *= (rng.choice((-1, 1)), 1 if exact else rng.uniform(0.9, 1.1))
    corner = np.rint(prompt.click[1:] - steps @ (size / 2 + rng.uniform(-3, 2, 2)))
    stack = np.concatenate([source.image, source.target], dtype=np.float32)
    image, target = np.split(augment.turned_window(stack, corner, steps, size), 2)
    # The mirrored margin can hold the lesion's reflection, which is a neighbour and not the target.
    points = np.indices((size, size)).transpose(1, 2, 0) @ steps.T + corner
    target = target * ((points > -1) & (points < source.image.shape[1:])).all(-1)
    to_window = np.linalg.inv(steps).T
    prompt = prompt.moved(lambda p: np.column_stack([p[:, 0], (p[:, 1:] - corner) @ to_window]))
    if rng.random() < 0.5:
        image, target = image[::-1], target[::-1]
        prompt = prompt.moved(lambda p: p * (-1, 1, 1) + (len(image) - 1, 0, 0))
    # Magnifying stands partly for finer pixels, and partly for a larger lesion.
    growth = scale ** rng.uniform(0.5, 1)
    spacing_mm = source.spacing_mm * (growth, growth / scale, growth / scale)
    if rng.random() < 0.08 and spacing_mm[0] < 2.7 and len(image) >= 6:
        image, target = augment.thicken(image, target)
        prompt = prompt.moved(lambda p: np.column_stack([((p[:, 0] - 0.5) / 2).clip(0, len(image) - 1), p[:, 1:]]))
        spacing_mm[0] *= 2
    return image, target, prompt, spacing_mm


def _prompted(source: ClickSource, rng: np.random.Generator) -> tuple[ClickSource, Prompt]:
    """A click or a diameter, and perhaps corrections. With those, the target is what that user wants."""
    prompt = Prompt(_pick_click(source, ON_LESION, rng))
    if source.opinions and rng.random() < CORRECTED_SHARE * (1 if source.is_real else 0.5):
        opinion = source.opinions[rng.integers(len(source.opinions))]
        source = replace(source, target=opinion.wanted.to_array(source.target.shape))
        clicks = rng.choice(opinion.clicks, rng.choice((1, 2, 3, 6), p=(0.4, 0.35, 0.15, 0.1)))
        centre = _pick_click(source, {"centre": 1.0}, rng)
        prompt = Prompt(centre, clicks[clicks[:, 3] > 0, :3], clicks[clicks[:, 3] < 0, :3])
    if rng.random() < DIAMETER_SHARE * (1 if source.is_real else 1.6) and (source.target > 0.5).any():
        diameter = drawn_diameter(source.target > 0.5, rng)
        prompt = replace(prompt, click=diameter.mean(0), diameter=diameter)
    return source, prompt


def _neighbour(
    sources: list[ClickSource], spacing_mm: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The image and the mask of a real nodule, from slices about as thick as these."""
    tried = [sources[index] for index in rng.integers(len(sources), size=5)]
    source = min(tried, key=lambda each: abs(np.log(each.spacing_mm[0] / spacing_mm[0])))
    mask = source.target > 0.5
    box = tuple(slice(max(part.start - 2, 0), part.stop + 2) for part in Mask.of(mask).box)
    return source.image[box], mask[box]


def _positive(
    source: ClickSource, size: int, neighbours: list[ClickSource], rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """One slice, twice. The second is turned by half a turn, and has another dose and a slightly different click."""
    source, prompt = _prompted(source, rng)
    largest = 1.3 if source.is_real else 1.15
    if source.is_real and size > WINDOW_SIZES[0]:
        largest = np.clip(0.85 * size / max(source.extent, 1), 1.1, 1.9)
    scale = 1.0 if rng.random() < 0.5 else rng.uniform(0.82, largest)
    image, target, prompt, spacing_mm = _window(source, prompt, size, scale, rng)
    mask = target > 0.5
    if source.is_real and source.zoom == 1 and mask.any():
        image = augment.vary_nodule(image, mask, spacing_mm, rng)
    # A click beside the lesion could lie in the neighbour.
    is_inside = mask[tuple(np.rint(prompt.click).clip(0, np.subtract(mask.shape, 1)).astype(int))]
    if source.zoom < 2.2 and is_inside and rng.random() < NEIGHBOUR_SHARE:
        image = augment.add_neighbour(image, mask, spacing_mm, _neighbour(neighbours, spacing_mm, rng), rng)

    area = mask.sum((1, 2))
    inside = area > 0
    beyond = ndimage.binary_dilation(inside, iterations=max(1, round(2 / spacing_mm[0]))) & ~inside
    odds = 0.62 * inside / max(inside.sum(), 1) + 0.28 * beyond / max(beyond.sum(), 1) + 0.1 / len(area)
    corrected = np.rint(np.concatenate([prompt.include, prompt.exclude])[:, 0]).astype(int)
    np.add.at(odds, corrected, 0.4 / max(len(corrected), 1))
    if not source.is_real:
        # Presence is learnt at the click, which is a small part of a large lesion.
        odds[int(np.clip(np.rint(prompt.click[0]), 0, len(odds) - 1))] += 0.25
    slices = rng.choice(len(area), 1, p=odds / odds.sum())
    jitter = rng.normal(0, CLICK_JITTER_MM / spacing_mm) * (len(prompt.diameter) == 0)
    first, second = (
        network_input(augment.vary_reconstruction(image, source.zoom, rng), spacing_mm, source.zoom, each, slices)
        for each in (prompt, replace(prompt, click=prompt.click + jitter))
    )
    channels, targets = (np.concatenate([a, b[..., ::-1, ::-1]]) for a, b in ((first, second), [target[slices]] * 2))
    return channels, targets, np.ones(2), np.full(2, area.sum() / max(inside.sum(), 1))


def _negative(source: ClickSource, size: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    click = _pick_click(source, OFF_LESION if source.zoom < 1.5 else OFF_LESION_IN_WIDE_WINDOW, rng)
    scale = 1.0 if rng.random() < 0.5 else rng.uniform(0.82, 1.3 if source.is_real else 1.15)
    image, target, prompt, spacing_mm = _window(source, Prompt(click), size, scale, rng)
    if rng.random() < 0.03:  # Air round the patient, or the inside of an organ.
        image = np.full_like(image, rng.choice((-1, rng.uniform(0.35, 0.8))))
    slices = np.rint([prompt.click[0] + rng.uniform(-2, 2) / spacing_mm[0]]).clip(0, len(image) - 1).astype(int)
    channels = network_input(
        augment.vary_reconstruction(image, source.zoom, rng), spacing_mm, source.zoom, prompt, slices
    )
    return channels, np.zeros_like(target[slices]), np.zeros(1), np.ones(1)
