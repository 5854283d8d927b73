"""Pictures of planes through a CT, with outlines, and of text. They are RGB arrays."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ctassist.files import replacing
from ctassist.io.lettering import line_height, own_font, row_ink, row_width
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.section import plane_grid, resample

Colour = tuple[int, ...]

TILE = 320
FONT_SIZE, LABEL_SIZE = 14, 19
MARGIN = 6
WHITE, REFERENCE, AXES, WARNING = (255, 255, 255), (60, 220, 90), (80, 200, 255), (255, 120, 100)
EDGE_LABELS = {"axial": ("A", "R"), "coronal": ("S", "R"), "sagittal": ("S", "A")}
NOTICE = "CTAssist is research software. Review every result."


def write_picture(path: Path, rgb: np.ndarray) -> None:
    with replacing(path) as partial:
        Image.fromarray(rgb).save(partial, compress_level=1)


def caption(lines: Sequence[str], width: int, colour: Colour = WHITE, size: int = FONT_SIZE) -> np.ndarray:
    """Draws lines of text on black. One that is too long goes on in the next."""
    rows = [row for line in lines for row in wrapped(line, width, size)]
    height = line_height(size)
    ink = np.zeros((height * len(rows) + 1, width), np.uint8)
    for index, row in enumerate(rows):
        letters = row_ink(row, size)[:, : width - MARGIN]
        ink[index * height : (index + 1) * height, MARGIN : MARGIN + letters.shape[1]] = letters
    shades = np.outer(np.arange(256), colour) // 255
    return shades.astype(np.uint8).take(ink, axis=0)


def wrapped(line: str, width: int, size: int = FONT_SIZE) -> list[str]:
    """Breaks a line to fit a width in pixels: between words, and within one that is too long."""
    rows, room = [""], width - 2 * MARGIN
    for word in unicodedata.normalize("NFC", line).split():
        pieces = [word] if row_width(word, size) <= room else list(word)
        for piece in pieces:
            if row_width(rows[-1] + piece, size) > room:
                rows.append("")
            rows[-1] += piece
        rows[-1] += " "
    return rows


def grey(hu: np.ndarray, window_hu: tuple[float, float]) -> np.ndarray:
    low, high = window_hu
    levels = ((hu.astype(np.float32) - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
    return np.stack([levels] * 3, axis=-1)


def plane_tile(
    scan: Scan,
    plane: str,
    centre_mm: np.ndarray,
    width_mm: float,
    window_hu: tuple[float, float],
    outlines: Iterable[tuple[Mask, Colour]],
    lines_mm: Iterable[np.ndarray] = (),
) -> np.ndarray:
    """Draws a square of one plane as radiologists view it, with outlines, lines, edge labels and a scale."""
    # Two samples to a voxel lose nothing, and enlarging them costs far less than sampling the volume again.
    samples = min(math.ceil(2 * width_mm / scan.grid.spacing_mm.min()), TILE)
    coarse = plane_grid(plane, centre_mm, samples, width_mm / samples)
    rgb = grey(_enlarged(scan.hu, scan.grid, coarse, window_hu[0]), window_hu)
    for mask, colour in outlines:
        if mask.count:
            inside = _enlarged(mask.voxels.astype(np.float32), scan.grid.crop(mask.box), coarse, 0) > 0.5
            rgb[inside & ~_eroded(_eroded(inside))] = colour

    image, grid = Image.fromarray(rgb), plane_grid(plane, centre_mm, TILE, width_mm / TILE)
    draw = ImageDraw.Draw(image)
    for ends_mm in lines_mm:
        draw.line(grid.to_index(ends_mm)[:, :0:-1].ravel().tolist(), AXES)
    for fill, thickness in (("black", 4), ("white", 2)):
        draw.line([10, TILE - 10, 10 + 10 * TILE / width_mm, TILE - 10], fill, thickness)
    labels = _labels(plane)
    image.paste(labels, mask=labels)
    return np.asarray(image)


def _enlarged(array: np.ndarray, grid: Grid, plane: Grid, outside: float) -> np.ndarray:
    section = Image.fromarray(resample(array, grid, plane, outside)[0])
    return np.asarray(section.resize((TILE, TILE), Image.Resampling.BILINEAR))


def _eroded(inside: np.ndarray) -> np.ndarray:
    padded = np.pad(inside, 1)
    return inside & padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]


@cache
def _labels(plane: str) -> Image.Image:
    image, (top, left) = Image.new("RGBA", (TILE, TILE)), EDGE_LABELS[plane]
    for text, place in ((plane, (6, 4)), (top, (TILE // 2, 4)), (left, (6, TILE // 2)), ("10 mm", (10, TILE - 36))):
        ImageDraw.Draw(image).text(place, text, "white", own_font(LABEL_SIZE), stroke_width=1, stroke_fill="black")
    return image
