"""One look at the CT: a window round a point, and the lesion that the network sees in it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.nodule.inputs import CLICK_SIGMA_MM, CONTEXT_MM, network_input, normalise, sample_window
from ctassist.nodule.model import NoduleModel
from ctassist.scan.mask import Mask

# Pixels in this range, that of the training scans, are used as they are. Others are resampled.
NATIVE_PIXEL_MM = (0.45, 1.0)
USUAL_PIXEL_MM = 0.7
THINNEST_SLICE_MM = 0.6
SNAP_MM = 4.0
# Probabilities below this are noise, not a faint lesion.
FAINTEST = 0.05
SLICES_PER_STEP_MM = 3.0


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


class View:
    """`hu` is slices first; `point` is a fractional index into it."""

    def __init__(
        self, model: NoduleModel, hu: np.ndarray, spacing_mm: np.ndarray, point: np.ndarray, level: Level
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

        low = np.maximum(self._origin - self._steps - 1, 0).astype(int)
        high = np.ceil(self._origin + self._steps * (len(z) + 1, level.size + 1, level.size + 1)).astype(int)
        block = normalise(hu[tuple(map(slice, low, high))])
        # Blur as a scan with voxels this large would be.
        block = ndimage.gaussian_filter(block, 0.4 * np.sqrt(np.maximum(self._steps**2 - 1, 0)))
        self._window = sample_window(block[z - low[0]], corner - low[1:], np.diag(self._steps[1:]), level.size)

        axes = [o + s * np.arange(n) for o, s, n in zip(self._origin, self._steps, self._window.shape, strict=True)]
        _, rows, columns = ((a > -0.5) & (a < n - 0.5) for a, n in zip(axes, hu.shape, strict=True))
        self._in_scan = rows[:, None] & columns
        offsets = np.indices(self._window.shape).transpose(1, 2, 3, 0) - self._point
        # A click is anywhere within its slice's thickness.
        offsets[..., 0] = np.maximum(np.abs(offsets[..., 0]) - 0.5, 0)
        self._distance_mm = np.linalg.norm(offsets * self._spacing_mm, axis=-1)
        self._slice = int(np.clip(np.rint(self._point[0]), 0, len(z) - 1))

    def presence(self) -> float:
        """The logit that the point is on a nodule."""
        return float(self._predict(np.array([self._slice]), mirrored=True)[1].mean())

    def outline(self, mirrored: bool = False, lenient: bool = False) -> tuple[Mask, float]:
        """The lesion at the point, on the scan's grid, and how sure the network is of it (0 to 1).

        Only the slices that the lesion reaches are evaluated. `mirrored` averages four mirror images.
        `lenient` takes the likeliest place near the point for certain.
        """
        probability = np.zeros_like(self._window)
        done = np.zeros(len(probability), bool)
        wanted = np.arange(len(done)) == self._slice
        step = max(1, round(SLICES_PER_STEP_MM / self._spacing_mm[0]))
        lesion = np.zeros(probability.shape, bool)
        peak = 1.0
        if lenient:
            own = self._predict(np.array([self._slice]), mirrored)[0].mean(0)[0] * self._in_scan
            peak = max(float(own[self._distance_mm[self._slice] <= SNAP_MM].max()), FAINTEST)
        while (ndimage.binary_dilation(wanted) & ~done).any():
            slices = np.flatnonzero(ndimage.binary_dilation(wanted, iterations=step) & ~done)
            probability[slices] = np.minimum(self._predict(slices, mirrored)[0].mean(0) / peak, 1) * self._in_scan
            done[slices] = True
            lesion = self._pick(probability)
            wanted = lesion.any((1, 2))
        if not lesion.any():
            return Mask.of(lesion), 0.0
        own = np.where(ndimage.binary_dilation(lesion) & (lesion | (probability < 0.5)), probability, 0)
        own[lesion & (probability < 0.5)] = 1
        nearby = ndimage.binary_dilation(lesion, iterations=3) & ~lesion
        expected_dice = 2 * own[lesion].sum() / (lesion.sum() + own[lesion].sum() + probability[nearby].sum())
        return self._to_scan(own), float(expected_dice)

    def _predict(self, slices: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities and presence logits, with the mirror images along the first axis."""
        channels = network_input(self._window, self._spacing_mm[0], self._spacing_mm[1:].mean(), self._point, slices)
        if not mirrored:
            probability, presence = self._model.predict(channels)
            return probability[None], presence[None]
        last = len(self._window) - 1
        point = np.array([last - self._point[0], *self._point[1:]])
        upturned = network_input(
            self._window[::-1], self._spacing_mm[0], self._spacing_mm[1:].mean(), point, last - slices
        )
        mirrors = ((channels, ()), (channels, (-2, -1)), (upturned, (-2,)), (upturned, (-1,)))
        probability, presence = self._model.predict(np.concatenate([np.flip(c, axes) for c, axes in mirrors]))
        parts = zip(np.split(probability, len(mirrors)), mirrors, strict=True)
        return np.stack([np.flip(part, axes) for part, (_, axes) in parts]), presence.reshape(len(mirrors), -1)

    def _pick(self, probability: np.ndarray) -> np.ndarray:
        """The connected piece with the most weight near the point, with its cavities."""
        labels, count = ndimage.label(ndimage.binary_fill_holes(probability > 0.5, axes=(1, 2)))
        weight = np.exp(-((self._distance_mm / CLICK_SIGMA_MM) ** 2)) * (self._distance_mm <= SNAP_MM)
        scores = np.bincount(labels.ravel(), weight.ravel(), count + 1)
        scores[0] = 0
        return (labels == scores.argmax()) & (labels > 0)

    def _to_scan(self, probability: np.ndarray) -> Mask:
        low = np.maximum(np.floor(self._origin - self._steps / 2), 0).astype(int)
        high = np.minimum(np.ceil(self._origin + self._steps * probability.shape), self._scan_shape).astype(int)
        offset = (low - self._origin) / self._steps
        on_scan = ndimage.affine_transform(
            probability, 1 / self._steps, offset, tuple(high - low), order=1, mode="grid-constant"
        )
        return Mask.of(on_scan > 0.5, tuple(low))
