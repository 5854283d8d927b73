"""The report's two kinds of plot, as SVG."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

INK, FLAG, FAINT, PUBLISHED = "#111", "#c60", "#ccc", "#0b62c4"


class Dot(NamedTuple):
    value: float
    case: str
    is_flagged: bool


class Strip(NamedTuple):
    name: str
    dots: Sequence[Dot]
    poor_under: float
    published: float | None


def dice_strips(strips: Sequence[Strip]) -> str:
    """Draws a row of dots for each structure, from Dice 0 to 1."""
    left, length, row = 110, 570, 22
    bottom, parts = row * len(strips), []
    for index, strip in enumerate(strips):
        top, middle = row * index, row * (index + 0.5)
        parts.append(
            f'<rect x="{left}" y="{top + 2}" width="{length * strip.poor_under:.0f}" height="18" fill="#eee"/>'
        )
        parts.append(_text(0, middle + 4, strip.name, "start"))
        if strip.published is not None:
            x = left + length * strip.published
            parts.append(_line(x, top + 1, x, top + row - 1, PUBLISHED, 2))
        for number, dot in enumerate(sorted(strip.dots)):
            parts.append(_dot(left + length * dot.value, middle + (0, -5, 5)[number % 3], dot))
    for tick in np.linspace(0, 1, 6):
        x = left + length * tick
        parts += [_line(x, bottom, x, bottom + 4, INK), _text(x, bottom + 15, f"{tick:.1f}")]
    parts += [_line(left, bottom, left + length, bottom, INK), _text(0, bottom + 15, "Dice", "start")]
    return _svg(700, bottom + 20, parts, "100%")


def differences(title: str, sizes_mm: Sequence[float], dots: Sequence[Dot], levels: Sequence[float]) -> str:
    """Draws differences against the reference's size, with a line at each of `levels`."""
    left, top, length, height = 40, 20, 290, 130
    reach = 1.1 * max(*(abs(dot.value) for dot in dots), *map(abs, levels), 1)
    longest_mm = 10 * np.ceil(max(sizes_mm) / 10)

    def y(value: float) -> float:
        return top + height * (1 - value / reach) / 2

    parts = [_text(left, 11, title, "start"), _line(left, top, left, top + height, INK)]
    parts += [_line(left, y(0), left + length, y(0), INK), _text(left - 4, y(0) + 4, "0", "end")]
    for sign in (-1, 1):
        tick = sign * float(f"{reach / 1.1:.2g}")
        parts += [_line(left - 3, y(tick), left, y(tick), INK), _text(left - 5, y(tick) + 4, f"{tick:+g}", "end")]
    parts += [_line(left, y(level), left + length, y(level), FAINT, 2) for level in levels]
    parts += [_dot(left + length * mm / longest_mm, y(dot.value), dot) for mm, dot in zip(sizes_mm, dots, strict=True)]
    parts += [_text(left + length * share, top + height + 13, f"{longest_mm * share:g}") for share in (0, 0.5, 1)]
    parts.append(_text(left + length / 2, top + height + 27, "The reference's long axis, mm"))
    return _svg(345, top + height + 32, parts, "49%")


def _svg(width: int, height: int, parts: list[str], share: str) -> str:
    return f'<svg viewBox="0 0 {width} {height}" width="{share}" font-size="11">{"".join(parts)}</svg>'


def _dot(x: float, y: float, dot: Dot) -> str:
    """A flagged one is hollow, so that a page in black and white shows it too."""
    paint = f'fill="#fff" stroke="{FLAG}" stroke-width="1.6"' if dot.is_flagged else f'fill="{INK}"'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.8" {paint}><title>{escape(dot.case)}</title></circle>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-width="{width}"/>'


def _text(x: float, y: float, content: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(content)}</text>'
