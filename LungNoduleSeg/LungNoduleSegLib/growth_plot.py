"""A small plot of a nodule's volume in all its rounds."""

from collections.abc import Sequence
from itertools import pairwise

import qt
from slicer.i18n import tr as _

from ctassist.nodule.guidelines import Round

WIDTH, HEIGHT = 150, 96
OVERSAMPLING = 2
"""The plot is shown at WIDTH x HEIGHT, and so stays sharp on a dense screen."""
LEFT, RIGHT, TOP, BOTTOM = 30, 120, 20, 78
LINE_COLOUR = (58, 141, 222)


def places(rounds: Sequence[Round]) -> list[tuple[int, int]]:
    """Puts the volumes on a time scale above a zero line, so that each slope shows the change in proportion."""
    first, days, largest_mm3 = rounds[0].day, rounds[-1].day - rounds[0].day, max(each.volume_mm3 for each in rounds)
    points = []
    for each in rounds:
        x = LEFT + (RIGHT - LEFT) * (each.day - first) / days
        points.append((round(x), round(BOTTOM - (BOTTOM - TOP) * each.volume_mm3 / largest_mm3)))
    return points


def plot_growth(rounds: Sequence[Round], text_colour: qt.QColor) -> qt.QPixmap:
    """Draws two or more rounds. There is room for the figures of the first and the last."""
    pixmap = qt.QPixmap(WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING)
    pixmap.fill(qt.QColor(0, 0, 0, 0))
    points = places(rounds)

    painter = qt.QPainter(pixmap)
    painter.scale(OVERSAMPLING, OVERSAMPLING)
    painter.setRenderHint(qt.QPainter.Antialiasing)
    font = painter.font()
    font.setPixelSize(11)
    painter.setFont(font)
    painter.setPen(qt.QPen(qt.QColor(128, 128, 128)))
    painter.drawLine(0, BOTTOM, WIDTH, BOTTOM)
    pen = qt.QPen(qt.QColor(*LINE_COLOUR))
    pen.setWidth(2)
    painter.setPen(pen)
    painter.setBrush(qt.QBrush(qt.QColor(*LINE_COLOUR)))
    for start, end in pairwise(points):
        painter.drawLine(*start, *end)
    for x, y in points:
        painter.drawEllipse(x - 3, y - 3, 6, 6)
    painter.setPen(qt.QPen(text_colour))
    times = {0: _("{days} days").format(days=f"{rounds[0].day - rounds[-1].day:g}"), -1: _("Now")}
    lowest = max(y for _x, y in points)
    for index, time in times.items():
        x, y = points[index]
        # The lowest point's text goes under it, clear of the line, if there is room.
        is_under = y == lowest and y < BOTTOM - 18
        _write(painter, x, y + 15 if is_under else y - 7, f"{rounds[index].volume_mm3:.0f} mm³")
        _write(painter, x, BOTTOM + 14, time)
    painter.end()
    return pixmap


def _write(painter: qt.QPainter, x: int, y: int, text: str) -> None:
    width = painter.fontMetrics().boundingRect(text).width()
    painter.drawText(min(max(x - width // 2, 0), WIDTH - width - 1), y, text)
