"""Draws text as pixels, in any script.

Pillow's own font has only ASCII. Other words are drawn in a font of the system, and transliterated if none has them.
So are words that need shaping: within Slicer, Pillow's shaping engine meets Qt's copy of HarfBuzz, and goes wrong.
"""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow looks for these in the system's font folders.
SYSTEM_FONTS = (
    *("segoeui.ttf", "msyh.ttc", "YuGothR.ttc", "malgun.ttf"),  # Windows
    *("Helvetica.ttc", "Arial Unicode.ttf"),  # macOS
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "NotoSansCJK-Regular.ttc", "DroidSansFallbackFull.ttf"),  # Linux
)
NO_LETTER = "\U0010ffff"
RIGHT_TO_LEFT = ("R", "AL")


def line_height(size: int) -> int:
    return round(size * 10 / 7)


def row_width(row: str, size: int) -> int:
    return sum(_width(word, size) + _space(size) for word in row.split())


def row_ink(row: str, size: int) -> np.ndarray:
    """Draws a row of words, white on black."""
    space = np.zeros((line_height(size), _space(size)), np.uint8)
    parts = [space[:, :0]]
    for word in row.split():
        parts += [_word(word, size), space]
    return np.hstack(parts)


@cache
def own_font(size: int) -> Font:
    return ImageFont.load_default(size)


def _space(size: int) -> int:
    return round(size / 4)


@lru_cache(maxsize=4096)
def _word(word: str, size: int) -> np.ndarray:
    """Draws one word. Reports repeat theirs, so putting these together is far quicker than drawing each line."""
    font, letters = _setting(word, size)
    image = Image.new("L", (_width(word, size), line_height(size)))
    ImageDraw.Draw(image).text((0, size + 2), letters, 255, font, anchor="ls")
    return np.asarray(image)


@lru_cache(maxsize=4096)
def _width(word: str, size: int) -> int:
    font, letters = _setting(word, size)
    return round(font.getlength(letters)) + 1


def _setting(word: str, size: int) -> tuple[Font, str]:
    """Chooses the font for a word, and the letters to draw in it."""
    font = own_font(size) if word.isascii() else _system_font(word, size)
    if font is not None:
        return font, word
    from anyascii import anyascii  # Slicer lacks it until CTAssist is set up.

    return own_font(size), anyascii(word)


def _system_font(word: str, size: int) -> Font | None:
    if _needs_shaping(word):
        return None
    for font in _system_fonts(size):
        if all(_has(font, letter) for letter in word):
            return font
    return None


def _system_fonts(size: int) -> Iterator[Font]:
    return filter(None, (_opened(name, size) for name in SYSTEM_FONTS))


@cache
def _opened(name: str, size: int) -> Font | None:
    with suppress(OSError):
        return ImageFont.truetype(name, size, layout_engine=ImageFont.Layout.BASIC)
    return None


@cache
def _has(font: Font, letter: str) -> bool:
    """A font draws every letter that it lacks as the same box."""
    return bytes(font.getmask(letter)) != bytes(font.getmask(NO_LETTER))


def _needs_shaping(word: str) -> bool:
    """Tells if letters join, change places or run from right to left."""
    return any(
        unicodedata.bidirectional(letter) in RIGHT_TO_LEFT or unicodedata.category(letter).startswith("M")
        for letter in word
    )
