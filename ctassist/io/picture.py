"""Pictures of planes through a CT, with outlines, and of text. They are RGB arrays."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ctassist.files import replacing
from ctassist.scan import Grid, Mask, Scan, plane_grid, resample

Colour = tuple[int, ...]

TILE = 320
FONT_SIZE, LABEL_SIZE = 14, 19
MARGIN = 6
WHITE, REFERENCE, AXES, WARNING = (255, 255, 255), (60, 220, 90), (80, 200, 255), (255, 120, 100)
EDGE_LABELS = {"axial": ("A", "R"), "coronal": ("S", "R"), "sagittal": ("S", "A")}
NOTICE = "CTAssist is research software. Review every result."
LOOK_ALIKES = str.maketrans({"“": '"', "”": '"', "ß": "ss", "\N{MULTIPLICATION SIGN}": "x", "\N{EN DASH}": "-"})


def write_picture(path: Path, rgb: np.ndarray) -> None:
    with replacing(path) as partial:
        Image.fromarray(rgb).save(partial, compress_level=1)


def caption(lines: Sequence[str], width: int, colour: Colour = WHITE, size: int = FONT_SIZE) -> np.ndarray:
    """Draws lines of text on black. One that is too long goes on in the next."""
    rows = [row for line in lines for row in wrapped(line, width, size)]
    height = line_height(size)
    ink = np.zeros((height * len(rows) + 1, width), np.uint8)
    for index, row in enumerate(rows):
        if row:
            letters = np.hstack([_glyph(letter, size) for letter in row])[:, : width - MARGIN]
            ink[index * height : (index + 1) * height, MARGIN : MARGIN + letters.shape[1]] = letters
    shades = np.outer(np.arange(256), colour) // 255
    return shades.astype(np.uint8).take(ink, axis=0)


def line_height(size: int) -> int:
    return round(size * 10 / 7)


def wrapped(line: str, width: int, size: int = FONT_SIZE) -> list[str]:
    """Breaks a line to fit a width in pixels. Pillow's own font has only ASCII, so accents are dropped."""
    letters = unicodedata.normalize("NFKD", line.translate(LOOK_ALIKES))
    text = (
        "".join(letter for letter in letters if not unicodedata.combining(letter)).encode("ascii", "replace").decode()
    )
    rows, used, room = [""], 0, width - 2 * MARGIN
    for word in text.split():
        pieces = [f"{word} "] if _length(word, size) <= room else [*word, " "]
        for piece in pieces:
            if used + _length(piece.rstrip(), size) > room:
                rows.append("")
                used = 0
            rows[-1] += piece
            used += _length(piece, size)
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
        ImageDraw.Draw(image).text(place, text, "white", _font(LABEL_SIZE), stroke_width=1, stroke_fill="black")
    return image


def _length(text: str, size: int) -> int:
    return sum(_glyph(letter, size).shape[1] for letter in text)


@cache
def _glyph(letter: str, size: int) -> np.ndarray:
    """Draws one letter. Putting these together is far quicker than having Pillow draw each line."""
    image = Image.new("L", (max(round(_font(size).getlength(letter)), size // 4), line_height(size)))
    ImageDraw.Draw(image).text((0, 2), letter, 255, _font(size))
    return np.asarray(image)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
