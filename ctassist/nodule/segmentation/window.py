"""One look at the CT: a window round a point, and the lesion that the network sees in it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.nodule.segmentation.inputs import (
    CLICK_SIGMA_MM,
    CONTEXT_MM,
    NO_CORRECTIONS,
    WINDOW_SIZES,
    network_input,
    normalise,
    sample_window,
)
from ctassist.nodule.segmentation.model import NoduleModel

# Pixels in this range, that of the training scans, are used as they are. Others are resampled.
NATIVE_PIXEL_MM = (0.45, 1.0)
USUAL_PIXEL_MM = 0.7
THINNEST_SLICE_MM = 0.6
SNAP_MM = 4.0
# The share of a window's width that a lesion may fill.
FILL = 0.68
# Probabilities below this are noise, not a faint lesion.
FAINTEST = 0.05
SLICES_PER_STEP_MM = 3.0
# Whether the slices are reversed, and which of their axes are.
MIRRORS = ((False, ()), (True, (-1,)), (False, (-2, -1)), (True, (-2,)))
IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class Level:
    """A window of `size` pixels. With `zoom` above 1 a mass is shown as if it were that much smaller."""

    size: int
    zoom: float = 1.0

    def steps(self, spacing_mm: np.ndarray) -> np.ndarray:
        """Scan voxels per window voxel."""
        pixels = spacing_mm[1:]
        native = NATIVE_PIXEL_MM[0] <= pixels.min() and pixels.max() <= min(NATIVE_PIXEL_MM[1], 1.1 * pixels.min())
        in_plane = np.ones(2) if native else USUAL_PIXEL_MM / pixels
        thinnest_mm = THINNEST_SLICE_MM if self.zoom == 1 else 2 * THINNEST_SLICE_MM * self.zoom
        return np.array([max(1, round(thinnest_mm / spacing_mm[0])), *(in_plane * self.zoom)])

    def half_width_mm(self, spacing_mm: np.ndarray) -> float:
        return float(self.size / 2 * (self.steps(spacing_mm) * spacing_mm)[1:].min())

    def reach_mm(self, spacing_mm: np.ndarray) -> np.ndarray:
        """A view reads nothing further from its point than this, along each axis."""
        margin_mm = 4 * self.steps(spacing_mm) * spacing_mm
        return 1.1 * self.half_width_mm(spacing_mm) + max(CONTEXT_MM) * self.zoom * np.array([1, 0, 0]) + margin_mm


class View:
    """`hu` is slices first; `point` is a fractional index into it, as are the first three of a row of `corrections`."""

    def __init__(
        self,
        model: NoduleModel,
        hu: np.ndarray,
        spacing_mm: np.ndarray,
        point: np.ndarray,
        level: Level,
        corrections: np.ndarray = NO_CORRECTIONS,
    ) -> None:
        self._model = model
        self._scan_shape = np.array(hu.shape)
        self._steps = level.steps(spacing_mm)
        self._spacing_mm = spacing_mm * self._steps / level.zoom
        stride = int(self._steps[0])
        depth_mm = level.half_width_mm(spacing_mm) / level.zoom + max(CONTEXT_MM)
        depth = int(np.ceil(depth_mm / self._spacing_mm[0])) + 1
        z = int(np.rint(point[0])) + stride * np.arange(-depth, depth + 1)
        z = z[(z >= 0) & (z < len(hu))]
        corner = np.rint(point[1:] - self._steps[1:] * (level.size - 1) / 2)
        self._origin = np.array([z[0], *corner])
        self._point = (point - self._origin) / self._steps
        self._corrections = np.column_stack([(corrections[:, :3] - self._origin) / self._steps, corrections[:, 3]])

        low = np.maximum(self._origin - self._steps - 1, 0).astype(int)
        high = np.ceil(self._origin + self._steps * (len(z) + 1, level.size + 1, level.size + 1)).astype(int)
        block = normalise(hu[tuple(map(slice, low, high))])
        # Blur as a scan with voxels this large would be.
        block = ndimage.gaussian_filter(block, 0.4 * np.sqrt(np.maximum(self._steps**2 - 1, 0)))
        self._window = sample_window(block[z - low[0]], corner - low[1:], np.diag(self._steps[1:]), level.size)

        axes = [o + s * np.arange(n) for o, s, n in zip(self._origin, self._steps, self._window.shape, strict=True)]
        _, rows, columns = ((a > -0.5) & (a < n - 0.5) for a, n in zip(axes, hu.shape, strict=True))
        self._in_scan = rows[:, None] & columns
        y, x = np.indices(self._window.shape[1:])
        self._across_mm = np.hypot(
            (y - self._point[1]) * self._spacing_mm[1], (x - self._point[2]) * self._spacing_mm[2]
        )
        # A large lesion gains little from more mirror images, and each costs more.
        self._mirrors = len(MIRRORS) >> WINDOW_SIZES.index(level.size)
        self._probability = np.zeros((self._mirrors, *self._window.shape), np.float32)
        self._presence, self._known = np.zeros((self._mirrors, len(z))), np.zeros((self._mirrors, len(z)), bool)
        included = np.rint(self._corrections[corrections[:, 3] > 0, :3]).astype(int)
        self._included = included[((included >= 0) & (included < self._window.shape)).all(1)]
        self._slice = int(np.clip(np.rint(self._point[0]), 0, len(z) - 1))

    def presence(self) -> float:
        """The logit that the point is on a nodule."""
        self._evaluate(np.array([self._slice]), self._mirrors)
        return float(self._presence[:, self._slice].mean())

    def outline(self, mirrored: bool = False, lenient: bool = False) -> tuple[ProbabilityMap, float]:
        """The lesion at the point, on the scan's grid, and how sure the network is of it (0 to 1).

        Only the slices that the lesion reaches are evaluated. `mirrored` averages mirror images; without
        it, the look ends as soon as the lesion is seen to need a wider view. `lenient` takes the likeliest place
        near the point for certain.
        """
        mirrors, peak = self._mirrors if mirrored else 1, 1.0
        wanted = np.isin(np.arange(len(self._window)), [self._slice, *self._included[:, 0]])
        if lenient:
            self.presence()
            own = self._probability[:, self._slice].mean(0)
            peak = max(float(own[self._distance_mm(np.array([self._slice]))[0] <= SNAP_MM].max()), FAINTEST)
        done, reach = np.zeros_like(wanted), max(1, round(SLICES_PER_STEP_MM / self._spacing_mm[0]))
        new = ndimage.binary_dilation(wanted, iterations=reach) | self._known[0] & (mirrors > 1)
        while new.any():
            self._evaluate(np.flatnonzero(new), mirrors)
            done |= new
            first, last = np.flatnonzero(done)[[0, -1]]
            probability = np.minimum(self._probability[:mirrors, first : last + 1].mean(0) / peak, 1)
            lesion = self._pick(probability, first)
            wanted[first : last + 1] = lesion.any((1, 2))
            widest = max(int(lesion.any((0, axis)).sum()) for axis in (1, 2))
            if not mirrored and widest > FILL * lesion.shape[1] + 2:
                break
            # A lesion that is still wide at the last slice goes on for about its radius.
            ends_mm = np.sqrt(lesion[[0, -1]].sum((1, 2)) / np.pi) * self._spacing_mm[1]
            new = ndimage.binary_dilation(wanted) & ~done
            for index, side, end_mm in zip((first, last), (-1, 1), ends_mm, strict=True):
                beyond = side * (np.arange(len(new)) - index)
                new |= (beyond > 0) & (beyond <= np.ceil(end_mm / self._spacing_mm[0]))
        if not lesion.any():
            return ProbabilityMap(np.zeros((1, 1, 1), np.float32), (0, 0, 0)), 0.0
        nearby = ndimage.binary_dilation(lesion, iterations=3 if mirrored else 1) & ~lesion
        own = np.where(lesion | (nearby & (probability < 0.5)), probability, 0)
        own[lesion & (probability < 0.5)] = 1
        expected_dice = 2 * own[lesion].sum() / (lesion.sum() + own[lesion].sum() + probability[nearby].sum())
        return self._to_scan(own, first), float(expected_dice)

    def _evaluate(self, slices: np.ndarray, mirrors: int) -> None:
        """Runs the network on those of these slices, in that many mirror images, that it has not seen."""
        spacing_mm, last = (self._spacing_mm[0], self._spacing_mm[1:].mean()), len(self._window) - 1
        todo = [(m, new) for m in range(mirrors) if len(new := slices[~self._known[m, slices]])]
        batches = []
        for mirror, new in todo:
            upturned, axes = MIRRORS[mirror]
            sign, shift = (
                (np.array([-1, 1, 1, 1]), np.array([last, 0, 0, 0]))
                if upturned
                else (np.ones(4, int), np.zeros(4, int))
            )
            point, corrections = self._point * sign[:3] + shift[:3], self._corrections * sign + shift
            channels = network_input(
                self._window[:: sign[0]], *spacing_mm, point, new * sign[0] + shift[0], corrections
            )
            batches.append(np.flip(channels, axes))
        if batches:
            starts = np.cumsum([len(batch) for batch in batches[:-1]], dtype=int)
            parts = (np.split(values, starts) for values in self._model.predict(np.concatenate(batches)))
            for (mirror, new), probability, presence in zip(todo, *parts, strict=True):
                self._probability[mirror, new] = np.flip(probability, MIRRORS[mirror][1]) * self._in_scan
                self._presence[mirror, new], self._known[mirror, new] = presence, True

    def _distance_mm(self, slices: np.ndarray) -> np.ndarray:
        """A click is anywhere within its slice's thickness."""
        along_mm = np.maximum(np.abs(slices - self._point[0]) - 0.5, 0) * self._spacing_mm[0]
        return np.hypot(along_mm[:, None, None], self._across_mm)

    def _pick(self, probability: np.ndarray, first: int) -> np.ndarray:
        """The connected piece with the most weight near the point, and any that the user included, with cavities."""
        outside, _ = ndimage.label(np.pad(probability <= 0.5, ((0, 0), (1, 1), (1, 1)), constant_values=True), IN_SLICE)
        labels, count = ndimage.label((outside != outside[:, :1, :1])[:, 1:-1, 1:-1])
        distance_mm = self._distance_mm(first + np.arange(len(labels)))
        near = distance_mm <= SNAP_MM
        scores = np.bincount(labels[near], np.exp(-((distance_mm[near] / CLICK_SIGMA_MM) ** 2)), count + 1)
        scores[0] = 0
        chosen = np.isin(np.arange(count + 1), [scores.argmax(), *labels[tuple((self._included - (first, 0, 0)).T)]])
        chosen[0] = False
        return chosen[labels]

    def _to_scan(self, probability: np.ndarray, first: int) -> ProbabilityMap:
        box = ndimage.find_objects((probability > 0).view(np.uint8))[0]
        origin = self._origin + self._steps * np.add([part.start for part in box], (first, 0, 0))
        low = np.maximum(np.floor(origin - self._steps / 2), 0).astype(int)
        high = np.minimum(np.ceil(origin + self._steps * probability[box].shape), self._scan_shape).astype(int)
        on_scan = ndimage.affine_transform(
            probability[box], 1 / self._steps, (low - origin) / self._steps, high - low, order=1, mode="grid-constant"
        )
        return ProbabilityMap(on_scan, tuple(low.tolist()))
