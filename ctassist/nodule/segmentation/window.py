"""A window on the CT round a point, and what the network sees in it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.nodule.segmentation.denoising import denoised
from ctassist.nodule.segmentation.inputs import CLICK_SIGMA_MM, CONTEXT_MM, Prompt, network_input, normalise
from ctassist.nodule.segmentation.model import NoduleModel
from ctassist.nodule.segmentation.necks import parted
from ctassist.nodule.segmentation.resampling import resample_block, resample_hu
from ctassist.nodule.segmentation.views import ClickView

# Pixels in this range, that of the training scans, are used as they are. Others are resampled.
NATIVE_PIXEL_MM = (0.45, 1.0)
USUAL_PIXEL_MM = 0.7
# A window is this many times as deep as it is wide.
DEPTH = 1.3
FILL = 0.76
# A click may miss its lesion by this much.
SNAP_MM = 4.0
# No probability is lower, so that the user can insist where the network is quite sure that there is nothing.
FLOOR = 1e-20
AERATED = float(normalise(np.array(-720)))
FACES = ndimage.generate_binary_structure(3, 1)
IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class Scale:
    """A window of `size` pixels, which shows a lesion as if it were `zoom` times smaller."""

    size: int
    zoom: float = 1.0
    slice_mm: float = 1.2
    """Thinner slices than this, at the apparent size, are merged."""
    fill: float = FILL
    """The share of the window's width that a lesion may fill."""
    views: int = 1
    """The last outline is the mean of this many views of each slice: one or two."""
    is_scout: bool = False
    """A scout only finds a lesion's centre and size. It stops as soon as the lesion is seen to overflow it."""

    def steps(self, spacing_mm: np.ndarray) -> np.ndarray:
        """Returns the scan's voxels for each of the window's."""
        pixels = spacing_mm[1:]
        native = NATIVE_PIXEL_MM[0] <= pixels.min() and pixels.max() <= min(NATIVE_PIXEL_MM[1], 1.1 * pixels.min())
        in_plane = np.ones(2) if native and self.zoom == 1 else USUAL_PIXEL_MM * self.zoom / pixels
        return np.array([max(1, round(self.slice_mm * self.zoom / spacing_mm[0])), *in_plane])

    def half_width_mm(self, spacing_mm: np.ndarray) -> float:
        return float(self.size / 2 * (self.steps(spacing_mm) * spacing_mm)[1:].min())

    def half_depth_mm(self, spacing_mm: np.ndarray) -> float:
        return DEPTH * self.half_width_mm(spacing_mm) + max(CONTEXT_MM) * self.zoom

    def reach_mm(self, spacing_mm: np.ndarray) -> np.ndarray:
        """Returns how far from its centre a window reads the scan, along each axis."""
        voxel_mm = self.steps(spacing_mm) * spacing_mm
        return np.array([self.half_depth_mm(spacing_mm), *(voxel_mm[1:] * self.size / 2)]) + 2.5 * voxel_mm


class ClickWindow:
    """`hu` is slices first, and the prompt's points are indices into it. The window is centred on the click.

    The network is run only on the slices that are asked for, and on each view of them only once.
    """

    def __init__(
        self, model: NoduleModel, hu: np.ndarray, spacing_mm: np.ndarray, prompt: Prompt, scale: Scale
    ) -> None:
        self._model, self._scan_shape, self.scale = model, np.array(hu.shape), scale
        self.steps = scale.steps(spacing_mm)
        self.spacing_mm = spacing_mm * self.steps
        self._apparent_mm = self.spacing_mm / scale.zoom

        depth = int(np.ceil(scale.half_depth_mm(spacing_mm) / self.spacing_mm[0]))
        middle = int(np.clip(np.rint(prompt.click[0]), 0, len(hu) - 1))
        heights = middle + int(self.steps[0]) * np.arange(-depth, depth + 1)
        heights = heights[(heights >= 0) & (heights < len(hu))]
        corner = np.rint(prompt.click[1:] - self.steps[1:] * (scale.size - 1) / 2)
        self.origin = np.array([heights[0], *corner])
        self.prompt = prompt.moved(lambda points: (points - self.origin) / self.steps)
        self.image = denoised(resample_hu(hu, self.origin, self.steps, (len(heights), scale.size, scale.size)))
        self.ends_inside_scan = heights[0] >= self.steps[0], heights[-1] + self.steps[0] < len(hu)

        places = self.origin[1:, None] + self.steps[1:, None] * np.arange(scale.size)
        rows, columns = (places > -0.5) & (places < self._scan_shape[1:, None] - 0.5)
        self.in_scan = rows[:, None] & columns
        y, x = np.indices(self.in_scan.shape, sparse=True)
        self._across_mm = np.hypot(y - self.prompt.click[1], x - self.prompt.click[2]) * self._apparent_mm[1:].mean()
        self.clicked = int(np.flatnonzero(heights == middle)[0])
        self.pixel = tuple(np.rint(self.prompt.click[1:]).astype(int))
        included = np.rint(self.prompt.include).astype(int)
        self._included = included[((included >= 0) & (included < self.image.shape)).all(1)]
        self._probabilities = np.zeros((scale.views, *self.image.shape), np.float32)
        self._presences = np.zeros((scale.views, len(heights)))
        self._known = np.zeros((scale.views, len(heights)), bool)

    @property
    def is_mostly_air(self) -> bool:
        """Whether most of the clicked slice is aerated lung."""
        return bool((self.image[self.clicked] < AERATED).mean() > 0.5)

    def presence(self) -> float:
        """Returns the logit that the click is on a lesion."""
        self._evaluate(np.array([self.clicked]), views=1)
        return float(self._presences[self._known[:, self.clicked], self.clicked].mean())

    def section(self) -> np.ndarray:
        """Returns the lesion in the clicked slice alone."""
        self._evaluate(np.array([self.clicked]), views=1)
        return self._piece(self._probabilities[:1, self.clicked], self.clicked)[0]

    def outline(
        self, depth_mm: float = 0.0, insist_mm: float | None = None, is_last: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the lesion at the click, and the probabilities, both of the window's shape.

        The first call to the network takes the slices to `depth_mm` from the click, and one more. Others follow until
        the lesion ends. With `insist_mm`, the likeliest place that near the click is taken for certain.
        """
        peak, views = 1.0, self.scale.views if is_last else 1
        if insist_mm is not None:
            self._evaluate(np.array([self.clicked]), views)
            near = self._across_mm <= max(insist_mm, self._across_mm[self.pixel])
            peak = float(self._probabilities[:views, self.clicked].mean(0)[near].max(initial=FLOOR))
        lesion, probability = np.zeros(self.image.shape, bool), np.zeros(self.image.shape, np.float32)
        index = np.arange(len(self.image))
        done = np.zeros(len(index), bool)
        new = np.abs(index - self.prompt.click[0]) <= depth_mm / self.spacing_mm[0] + 1
        new[self._included[:, 0]] = True
        while new.any():
            self._evaluate(index[new], views)
            done |= new
            first, last = index[done][[0, -1]]
            seen = slice(first, last + 1)
            probability[seen] = np.minimum(self._probabilities[:views, seen].mean(0) / peak, 1)
            lesion[seen] = self._piece(probability[seen], first)
            if self.scale.is_scout and touches_side(lesion):
                break
            new = np.convolve(lesion.any((1, 2)), np.ones(3))[1:-1] > 0
            # A lesion that is still wide at the last slice goes on for a good part of its radius.
            for end, direction in ((first, -1), (last, 1)):
                radius_mm = np.sqrt(lesion[end].sum() / np.pi) * self.spacing_mm[1]
                beyond = direction * (index - end)
                new |= (beyond > 0) & (beyond <= np.ceil(0.6 * radius_mm / self.spacing_mm[0]))
            new &= ~done
        # A diameter says itself how far the lesion goes.
        parts = None if len(self.prompt.diameter) else parted(lesion, self.spacing_mm)
        return lesion if parts is None else self._chosen(parts, 0), probability

    def to_scan(self, probability: np.ndarray) -> ProbabilityMap:
        """Resamples values of the window onto the scan's voxels."""
        box = ndimage.find_objects((probability > 0).view(np.uint8))[0]
        origin = self.origin + self.steps * ([part.start for part in box] - np.ones(3))
        # The scan may go on for less than one of the window's slices; the last one stands for that too.
        values = np.pad(probability[box], 1)
        if box[0].start == 0 and not self.ends_inside_scan[0]:
            values[0] = values[1]
        if box[0].stop == len(probability) and not self.ends_inside_scan[1]:
            values[-1] = values[-2]
        low = np.maximum(np.floor(origin) + 1, 0).astype(int)
        high = np.minimum(np.ceil(origin + self.steps * np.subtract(values.shape, 1)), self._scan_shape).astype(int)
        on_scan = resample_block(values, (low - origin) / self.steps, 1 / self.steps, tuple(high - low))
        return ProbabilityMap(on_scan, tuple(low.tolist()))

    def _evaluate(self, slices: np.ndarray, views: int) -> None:
        """Runs the network on those of these slices' views that it has not seen."""
        slices = slices[~self._known[:views, slices].all(0)]
        if not len(slices):
            return
        channels = network_input(self.image, self._apparent_mm, self.scale.zoom, self.prompt, slices)
        numbers, places = np.nonzero(~self._known[:views, slices])
        unseen = numbers, slices[places]
        wanted = [ClickView(index - self.clicked, bool(number)) for number, index in zip(*unseen, strict=True)]
        shown = [view.shown(channels[place]) for view, place in zip(wanted, places, strict=True)]
        answers, self._presences[unseen] = self._model.predict(np.stack(shown))
        undone = [view.undone(answer) for view, answer in zip(wanted, answers, strict=True)]
        self._probabilities[unseen] = np.maximum(undone, FLOOR) * self.in_scan
        self._known[unseen] = True

    def _piece(self, probability: np.ndarray, first: int) -> np.ndarray:
        """The lesion in slices from `first` on, with its cavities."""
        unlikely = np.ones(np.add(probability.shape, (0, 2, 2)), bool)
        unlikely[:, 1:-1, 1:-1] = probability <= 0.5
        outside = ndimage.label(unlikely, IN_SLICE)[0]
        return self._chosen(ndimage.label((outside != outside[:, :1, :1])[:, 1:-1, 1:-1], FACES)[0], first)

    def _chosen(self, labels: np.ndarray, first: int) -> np.ndarray:
        """The piece that holds the click, or else has the most weight near it, and any that the user included."""
        chosen = np.zeros(labels.max() + 1, bool)
        chosen[labels[self.clicked - first][self.pixel] or self._nearest(labels, first)] = True
        included = self._included - (first, 0, 0)
        chosen[labels[tuple(included[(included[:, 0] >= 0) & (included[:, 0] < len(labels))].T)]] = True
        chosen[0] = False
        return chosen[labels]

    def _nearest(self, labels: np.ndarray, first: int) -> int:
        # A click is anywhere within its slice's thickness.
        slices_away = np.maximum(np.abs(first + np.arange(len(labels)) - self.prompt.click[0]) - 0.5, 0)
        distance_mm = np.hypot(slices_away[:, None, None] * self._apparent_mm[0], self._across_mm)
        near = (distance_mm <= SNAP_MM) & (labels > 0)
        return int(np.bincount(labels[near], np.exp(-((distance_mm[near] / CLICK_SIGMA_MM) ** 2)), 1).argmax())


def touches_side(lesion: np.ndarray) -> bool:
    """Whether a lesion reaches the side of its window."""
    return bool(lesion[..., [0, -1], :].any() or lesion[..., [0, -1]].any())
