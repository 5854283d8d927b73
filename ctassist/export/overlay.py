"""Pictures of nodules: three planes each, in the lung window, with outline and axes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ctassist.files import replacing
from ctassist.nodule import style
from ctassist.nodule.doubts import DOUBTS
from ctassist.nodule.segment import Nodule
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.section import PLANES, plane_grid, resample

TILE = 320
LINE = 20
OUTLINE, REFERENCE, AXES, WARNING = (255, 194, 8), (60, 220, 90), (80, 200, 255), (255, 120, 100)
EDGE_LABELS = {"axial": ("A", "R"), "coronal": ("S", "R"), "sagittal": ("S", "A")}
NOTICE = "CTAssist is research software. Review every result."


def summary(nodule: Nodule) -> str:
    other = nodule.off_axial_long_axis
    return (
        f"{nodule.side or 'side undetermined'}, {nodule.long_axis_mm:.1f} x {nodule.short_axis_mm:.1f} mm "
        f"(mean {nodule.mean_diameter_mm:.1f}{f'; {other.plane} {other.length_mm:.1f}' if other else ''}), "
        f"{nodule.volume_mm3:.0f} mm3, {nodule.mean_hu:.0f} HU ({nodule.min_hu:.0f} to {nodule.max_hu:.0f})"
    )


def write_overlay(path: Path, nodules: Mapping[int, Nodule], heading: str = NOTICE) -> None:
    parts = [caption([heading], len(PLANES) * TILE)]
    for number, nodule in nodules.items():
        parts.append(caption([f"Nodule {number}: {summary(nodule)}"], len(PLANES) * TILE))
        parts.append(caption([f"Doubtful: {DOUBTS[key]}" for key in nodule.doubts], len(PLANES) * TILE, WARNING))
        parts.append(np.hstack([tile(nodule, plane) for plane in PLANES]))
    write_picture(path, np.vstack(parts))


def write_picture(path: Path, rgb: np.ndarray) -> None:
    with replacing(path) as partial:
        Image.fromarray(rgb).save(partial)


def caption(lines: Sequence[str], width: int, colour: tuple[int, int, int] = (255, 255, 255)) -> np.ndarray:
    image = Image.new("RGB", (width, LINE * len(lines) + 1))
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((6, LINE * index + 2), line, colour, ImageFont.load_default(14))
    return np.asarray(image)


def tile(nodule: Nodule, plane: str, reference: Mask | None = None) -> np.ndarray:
    """The plane that was measured, or the one through the centre. `reference` is outlined in green."""
    axes = [a for a in (nodule.long_axis, nodule.short_axis, nodule.off_axial_long_axis) if a and a.plane == plane]
    centre_mm = np.array(nodule.centre_mm)
    if axes:
        normal = PLANES[plane][0]
        middle_mm = np.add(axes[0].start_mm, axes[0].end_mm) / 2
        centre_mm = centre_mm + normal * ((middle_mm - centre_mm) @ normal)
    width_mm = max(40.0, 2 * (nodule.off_axial_long_axis_mm or nodule.long_axis_mm))
    grid = plane_grid(plane, centre_mm, TILE, width_mm / TILE)

    low, high = style.LUNG_WINDOW_HU
    hu = resample(nodule.scan.hu, nodule.scan.grid, grid, low)[0]
    rgb = np.repeat(np.interp(hu, (low, high), (0, 255)).astype(np.uint8)[..., None], 3, axis=2)
    for mask, colour in ((reference, REFERENCE), (nodule.mask, OUTLINE)):
        if mask:
            rgb[_edge(mask, nodule.scan.grid, grid)] = colour

    image = Image.fromarray(rgb)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    for axis in axes if reference is None else ():
        draw.line(grid.to_index(np.array([axis.start_mm, axis.end_mm]))[:, :0:-1].ravel().tolist(), AXES)
    draw.line([10, TILE - 10, 10 + 10 * TILE / width_mm, TILE - 10], "white", 2)
    top, left = EDGE_LABELS[plane]
    for text, place in ((plane, (6, 4)), (top, (TILE // 2, 4)), (left, (6, TILE // 2)), ("10 mm", (10, TILE - 30))):
        draw.text(place, text, "white", font, stroke_width=1, stroke_fill="black")
    return np.asarray(image)


def _edge(mask: Mask, grid: Grid, plane: Grid) -> np.ndarray:
    inside = resample(mask.voxels.astype(np.float32), grid.crop(mask.box), plane, 0)[0] > 0.5
    return inside & ~ndimage.binary_erosion(inside, iterations=2)
