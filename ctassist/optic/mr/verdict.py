"""Whether a fitted MR is this head, the right way round.

Any two heads overlap well, so no score of the whole can tell. But only on the same head does each small part fit
best just where the whole does. And only there does the MR fit clearly better than its own mirror image.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.mr.volume import seen_on
from ctassist.optic.mr.windows import moved_grid

PART_MM, PROBE_MM = 24.0, 4.0
MIN_EDGE_PER_MM = 0.025
"""Of the CT's range."""
MIN_PART_VOXELS = 100
MIN_PARTS = 24
CHANCE_HOLDING = 1 / 7
"""A part is tried as it lies and in six shifts."""
MIN_HOLDING_ABOVE_CHANCE, MIN_STANDARD_ERRORS = 0.07, 3.0


@dataclass(frozen=True)
class FitEvidence:
    parts: int
    """Cubes of the head that both scans show."""
    holding: float
    """The share of them that fit worse after a shift in any direction."""
    mirror_holding: float
    handedness: float
    """By how many standard errors they fit the MR better than its mirror image."""

    @property
    def is_same_head(self) -> bool:
        return self._beats_chance(self.holding) and self.handedness >= MIN_STANDARD_ERRORS

    @property
    def is_mirrored(self) -> bool:
        return self._beats_chance(self.mirror_holding) and self.handedness <= -MIN_STANDARD_ERRORS

    def _beats_chance(self, holding: float) -> bool:
        error = np.sqrt(CHANCE_HOLDING * (1 - CHANCE_HOLDING) / max(self.parts, 1))
        return bool(holding - CHANCE_HOLDING >= max(MIN_HOLDING_ABOVE_CHANCE, MIN_STANDARD_ERRORS * error))


NO_EVIDENCE = FitEvidence(0, 0, 0, 0)


def evidence(ct: Field, mr: Field, ct_to_mr: np.ndarray, ct_to_mirrored: np.ndarray) -> FitEvidence:
    edges = _Edges(ct)
    own, mirrored = (edges.agreement(seen_on(mr, moved_grid(ct.grid, pose))) for pose in (ct_to_mr, ct_to_mirrored))
    is_shown = ~np.isnan(own[0] + mirrored[0])
    scores = np.stack([edges.by_part(each, is_shown) for each in (own, mirrored)])
    if scores.shape[2] < MIN_PARTS:
        return NO_EVIDENCE
    holding = (scores.argmax(1) == 0).mean(1)
    gains = scores[0, 0] - scores[1, 0]
    handedness = gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-9)
    return FitEvidence(len(gains), float(holding[0]), float(holding[1]), float(handedness))


class _Edges:
    """The CT's voxels that lie on an edge of bone, air or fat."""

    def __init__(self, ct: Field) -> None:
        self._spacing_mm = ct.grid.spacing_mm
        gradient = self._gradient(ct.values)
        steepness = np.sqrt(np.square(gradient).sum(0))
        self._probes = np.rint(PROBE_MM / self._spacing_mm).clip(1).astype(int)
        inner = tuple(slice(probe, -probe) for probe in self._probes)
        voxels = np.argwhere(steepness[inner] > MIN_EDGE_PER_MM) + self._probes
        self._voxels = np.ravel_multi_index(tuple(voxels.T), ct.grid.shape)
        self._normals = gradient.reshape(3, -1)[:, self._voxels] / steepness.ravel()[self._voxels]
        cubes = (voxels * self._spacing_mm // PART_MM).astype(int)
        self._parts = np.ravel_multi_index(tuple(cubes.T), cubes.max(0, initial=0) + 1)

    def agreement(self, signal: np.ndarray) -> np.ndarray:
        """Returns how parallel the MR's edges are to these (7, voxels): as it lies, and shifted each way."""
        gradient = self._gradient(signal).reshape(3, -1)
        squares = np.square(gradient).sum(0)
        at_edges = squares[self._voxels]
        faint = 0.25 * np.median(at_edges[at_edges > 0]) if (at_edges > 0).any() else 1
        # Where the MR was blanked, as by defacing, it tells nothing.
        gradient /= np.sqrt(np.where(squares > 1e-4 * faint, squares + faint, np.nan))
        strides = self._probes * (signal[0].size, signal.shape[2], 1)
        return np.square(
            [(gradient[:, self._voxels + shift] * self._normals).sum(0) for shift in (0, *strides, *-strides)]
        )

    def by_part(self, agreement: np.ndarray, is_shown: np.ndarray) -> np.ndarray:
        """Returns the mean in each part that is shown (7, parts). Beyond the MR, a shift changes nothing."""
        parts, agreement = self._parts[is_shown], agreement[:, is_shown]
        counts = np.bincount(parts)
        sums = np.array([np.bincount(parts, np.where(np.isnan(row), agreement[0], row)) for row in agreement])
        return sums[:, counts >= MIN_PART_VOXELS] / counts[counts >= MIN_PART_VOXELS]

    def _gradient(self, values: np.ndarray) -> np.ndarray:
        differences = [ndimage.correlate1d(values, (-0.5, 0, 0.5), axis, mode="nearest") for axis in range(3)]
        return np.stack(differences) / self._spacing_mm.astype(np.float32)[:, None, None, None]
