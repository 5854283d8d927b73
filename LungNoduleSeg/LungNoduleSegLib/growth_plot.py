"""A small plot of a nodule's volume in the prior scan and in this one."""

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Change

WIDTH, HEIGHT = 150, 96
OVERSAMPLING = 2
"""The plot is shown at WIDTH x HEIGHT, and so stays sharp on a dense screen."""
LEFT, RIGHT, TOP, BOTTOM = 30, 120, 20, 78
LINE_COLOUR = (58, 141, 222)


def plot_growth(change: Change, text_colour: qt.QColor) -> qt.QPixmap:
    """Draws the two volumes above a zero line, so that the slope shows the change in proportion."""
    pixmap = qt.QPixmap(WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING)
    pixmap.fill(qt.QColor(0, 0, 0, 0))
    volumes_mm3 = change.before.volume_mm3, change.after.volume_mm3
    heights = [round(BOTTOM - (BOTTOM - TOP) * volume / max(volumes_mm3)) for volume in volumes_mm3]
    times = _("{days} days").format(days=f"-{change.days:g}"), _("Now")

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
    painter.drawLine(LEFT, heights[0], RIGHT, heights[1])
    for x, y in zip((LEFT, RIGHT), heights, strict=True):
        painter.drawEllipse(x - 3, y - 3, 6, 6)
    painter.setPen(qt.QPen(text_colour))
    for x, y, volume, time in zip((LEFT, RIGHT), heights, volumes_mm3, times, strict=True):
        # The lower point's text goes under it, clear of the line, if there is room.
        is_under = y == max(heights) and y < BOTTOM - 18
        _write(painter, x, y + 15 if is_under else y - 7, f"{volume:.0f} mm³")
        _write(painter, x, BOTTOM + 14, time)
    painter.end()
    return pixmap


def _write(painter: qt.QPainter, x: int, y: int, text: str) -> None:
    width = painter.fontMetrics().boundingRect(text).width()
    painter.drawText(min(max(x - width // 2, 0), WIDTH - width - 1), y, text)
