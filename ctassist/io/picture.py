"""Pictures of planes through a CT, with outlines. They are RGB arrays."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ctassist.files import replacing
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.section import plane_grid, resample

Colour = tuple[int, ...]

TILE = 320
LINE = 20
WHITE, REFERENCE, AXES, WARNING = (255, 255, 255), (60, 220, 90), (80, 200, 255), (255, 120, 100)
EDGE_LABELS = {"axial": ("A", "R"), "coronal": ("S", "R"), "sagittal": ("S", "A")}
NOTICE = "CTAssist is research software. Review every result."


def write_picture(path: Path, rgb: np.ndarray) -> None:
    with replacing(path) as partial:
        Image.fromarray(rgb).save(partial)


def caption(lines: Sequence[str], width: int, colour: Colour = WHITE) -> np.ndarray:
    image = Image.new("RGB", (width, LINE * len(lines) + 1))
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((6, LINE * index + 2), line, colour, ImageFont.load_default(14))
    return np.asarray(image)


def grey(hu: np.ndarray, window_hu: tuple[float, float]) -> np.ndarray:
    return np.repeat(np.interp(hu, window_hu, (0, 255)).astype(np.uint8)[..., None], 3, axis=2)


def plane_tile(
    scan: Scan,
    plane: str,
    centre_mm: np.ndarray,
    width_mm: float,
    window_hu: tuple[float, float],
    outlines: Iterable[tuple[Mask, Colour]],
    lines_mm: Iterable[np.ndarray] = (),
) -> np.ndarray:
    grid = plane_grid(plane, centre_mm, TILE, width_mm / TILE)
    rgb = grey(resample(scan.hu, scan.grid, grid, window_hu[0])[0], window_hu)
    for mask, colour in outlines:
        if mask.count:
            inside = resample(mask.voxels.astype(np.float32), scan.grid.crop(mask.box), grid, 0)[0] > 0.5
            rgb[inside & ~ndimage.binary_erosion(inside, iterations=2)] = colour

    image = Image.fromarray(rgb)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    for ends_mm in lines_mm:
        draw.line(grid.to_index(ends_mm)[:, :0:-1].ravel().tolist(), AXES)
    draw.line([10, TILE - 10, 10 + 10 * TILE / width_mm, TILE - 10], "white", 2)
    top, left = EDGE_LABELS[plane]
    for text, place in ((plane, (6, 4)), (top, (TILE // 2, 4)), (left, (6, TILE // 2)), ("10 mm", (10, TILE - 30))):
        draw.text(place, text, "white", font, stroke_width=1, stroke_fill="black")
    return np.asarray(image)


def before_and_after(
    before: np.ndarray, after: np.ndarray, window_hu: tuple[float, float], size: tuple[int, int]
) -> np.ndarray:
    """Two images of one extent, side by side, both interpolated linearly to `size` as a viewer would."""
    resized = (Image.fromarray(hu.astype(np.float32)).resize(size, Image.Resampling.BILINEAR) for hu in (before, after))
    left, right = (grey(np.asarray(image), window_hu) for image in resized)
    return np.hstack([left, np.zeros((size[1], 4, 3), np.uint8), right])
