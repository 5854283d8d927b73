"""Smooth polygons round the pixels of a section.

Each vertex lies between the centres of a pixel inside and its neighbour outside, and moves only along that line. So
a reader that fills the polygons gets the same pixels back, and no two polygons cross.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

# Going clockwise round a pixel: the way to the neighbour beyond each side. A side runs along the next of these.
OUTWARD = ((-1, 0), (0, 1), (1, 0), (0, -1))
SMOOTHING_ROUNDS = 6
# How near a vertex may come to a pixel's centre, in pixels.
CLEARANCE, DEPTH_CLEARANCE = 0.15, 0.01


@dataclass(frozen=True)
class _Loops:
    """The pixel sides that make up all outlines, loop after loop."""

    inside: np.ndarray
    outward: np.ndarray
    loop: np.ndarray
    """Each side's loop."""
    following: np.ndarray
    preceding: np.ndarray

    def points(self, reach: np.ndarray) -> np.ndarray:
        return self.inside + reach[:, None] * self.outward

    def areas(self, reach: np.ndarray) -> np.ndarray:
        points = self.points(reach)
        return np.bincount(self.loop, _cross(points[self.following], points)) / 2


def trace(section: np.ndarray, depth: np.ndarray | None = None) -> list[np.ndarray]:
    """Returns a closed polygon of (row, column) for each piece, with the area of the piece's pixels.

    The first point is not repeated. A hole is joined to its piece by a channel of no width, as DICOM's keyhole
    technique asks. With `depth`, which has one more row and column on each side, the vertices lie where it crosses 0.
    """
    padded = np.pad(section, 1)
    if not padded.any():
        return []
    loops = _follow(padded)
    # The area within the pixels' own sides. A hole's is negative.
    sides = loops.points(np.full(len(loops.loop), 0.5))
    areas = np.bincount(loops.loop, sides[:, 0] * loops.outward[:, 0])
    if depth is None:
        reach = _smooth(loops, areas)
    else:
        within, beyond = depth[tuple(loops.inside.T)], depth[tuple((loops.inside + loops.outward).T)]
        reach = (within / (within - beyond)).clip(DEPTH_CLEARANCE, 1 - DEPTH_CLEARANCE)

    starts = np.flatnonzero(np.diff(loops.loop, prepend=-1))
    polygons = np.split(loops.points(reach) - 1, starts[1:])
    piece = ndimage.label(padded)[0][tuple(loops.inside[starts].T)]
    joined = []
    for outer in np.flatnonzero(areas > 0):
        holes = np.flatnonzero((piece == piece[outer]) & (areas < 0))
        joined.append(_with_keyholes(polygons[outer], [polygons[hole] for hole in holes]))
    return joined


def _follow(padded: np.ndarray) -> _Loops:
    """Walks along the pixel sides that part inside from outside, and strings them into loops."""
    exposed: set[tuple[int, int, int]] = set()
    for side, outward in enumerate(OUTWARD):
        pixels = np.argwhere(padded & ~np.roll(padded, np.negative(outward), (0, 1)))
        exposed.update((row, column, side) for row, column in pixels.tolist())

    found: list[tuple[int, ...]] = []
    following: list[int] = []
    loop: list[int] = []
    for row, column, side in sorted(exposed):
        first = len(found)
        while (row, column, side) in exposed:
            exposed.remove((row, column, side))
            found.append((row, column, *OUTWARD[side]))
            following.append(len(found))
            loop.append(loop[first - 1] + 1 if first else 0)
            out, along = OUTWARD[side], OUTWARD[(side + 1) % 4]
            # Turning inward first keeps apart two pixels that touch only at a corner.
            if not padded[row + along[0], column + along[1]]:
                side = (side + 1) % 4
            elif not padded[row + along[0] + out[0], column + along[1] + out[1]]:
                row, column = row + along[0], column + along[1]
            else:
                row, column, side = row + along[0] + out[0], column + along[1] + out[1], (side - 1) % 4
        if len(found) > first:
            following[-1] = first
    table = np.array(found)
    return _Loops(table[:, :2], table[:, 2:], np.array(loop), np.array(following), np.argsort(following))


def _smooth(loops: _Loops, areas: np.ndarray) -> np.ndarray:
    """Returns how far out each vertex lies. Each is drawn towards its neighbours' chord, and the area restored."""
    reach = np.full(len(loops.loop), 0.5)
    for round_number in range(2 * SMOOTHING_ROUNDS):
        points = loops.points(reach)
        before, after = points[loops.preceding], points[loops.following]
        area_per_reach = _cross(after - before, loops.outward) / 2
        change = np.zeros(len(reach))
        if round_number < SMOOTHING_ROUNDS:
            bulge = _cross(after - before, (before + after) / 2 - points) / 2
            change = 0.5 * bulge * area_per_reach / (((after - before) ** 2).sum(1) / 4)
        missing = areas - loops.areas((reach + change).clip(CLEARANCE, 1 - CLEARANCE))
        change += (missing / np.bincount(loops.loop, area_per_reach))[loops.loop]
        reach = (reach + change).clip(CLEARANCE, 1 - CLEARANCE)
    return reach


def _with_keyholes(polygon: np.ndarray, holes: list[np.ndarray]) -> np.ndarray:
    """Joins the holes nearest first, so that no channel runs through another hole."""
    while holes:
        distances, nearest = KDTree(polygon).query(np.concatenate(holes))
        closest = int(distances.argmin())
        starts = np.cumsum([0, *map(len, holes)])
        index = int(np.searchsorted(starts, closest, "right")) - 1
        hole = np.roll(holes.pop(index), starts[index] - closest, axis=0)
        polygon = np.concatenate([polygon[: nearest[closest] + 1], hole, hole[:1], polygon[nearest[closest] :]])
    return polygon


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
