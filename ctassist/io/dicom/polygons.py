"""Outlines that run along voxel edges, so that they enclose exactly the voxels' area."""

import numpy as np

Corner = tuple[int, int]

# Going clockwise round a pixel: the direction of each side, the corner it starts at, and the neighbour beyond it.
SIDES = (((0, 1), (0, 0), (-1, 0)), ((1, 0), (0, 1), (0, 1)), ((0, -1), (1, 1), (1, 0)), ((-1, 0), (1, 0), (0, -1)))


def trace(section: np.ndarray) -> list[np.ndarray]:
    """Closed polygons of (row, column), first point not repeated. A hole's runs the other way round."""
    padded = np.pad(section, 1)
    edges: set[tuple[Corner, int]] = set()
    for side, (_, start, beyond) in enumerate(SIDES):
        exposed = padded & ~np.roll(padded, np.negative(beyond), (0, 1))
        edges |= {((row, column), side) for row, column in (np.argwhere(exposed) + start).tolist()}

    polygons = []
    while edges:
        first = edge = min(edges)
        corners: list[Corner] = []
        while not corners or edge != first:
            (row, column), side = edge
            end = (row + SIDES[side][0][0], column + SIDES[side][0][1])
            # Turning inward first keeps apart two pixels that touch only at a corner.
            edge = next(e for turn in (1, 0, 3) if (e := (end, (side + turn) % 4)) in edges)
            edges.remove(edge)
            if edge[1] != side:
                corners.append(end)
        polygons.append(np.array(corners) - 1.5)
    return polygons
