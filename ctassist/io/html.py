"""Self-contained, printable pages. They load nothing and run nothing, and all text in them is escaped."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from ctassist.files import exporting

STYLE = """
body { font: 14px/1.4 "Segoe UI", Arial, sans-serif; max-width: 62em; margin: 1.5em auto; padding: 0 1em; color: #111 }
h1 { font-size: 1.5em; margin: .4em 0 .3em } h2 { font-size: 1.1em; margin: .5em 0 .2em } p { margin: .25em 0 }
section { border-top: 1px solid #bbb; margin-top: .6em; break-inside: avoid }
table { border-collapse: collapse } th, td { text-align: left; vertical-align: top; padding: 0 }
th { font-weight: normal; color: #555; padding-right: 1em; white-space: nowrap }
.facts td, p, h2 { white-space: pre-wrap; overflow-wrap: anywhere }
.grid, .page { width: 100% } .page { table-layout: fixed } .grid { margin: .6em 0 } .grid tr { break-inside: avoid }
.grid th, .grid td { border-bottom: 1px solid #ccc; padding: .15em .8em .15em 0 } .grid td { overflow-wrap: break-word }
.grid th { white-space: normal; vertical-align: bottom } .short { white-space: nowrap }
.running { border-bottom: 2px solid #111; padding-bottom: .2em }
.pictures { display: flex; gap: 4px; margin: .4em 0 } figure { margin: 0; flex: 0 1 240px }
figure.wide { flex: 0 1 auto } img { display: block; max-width: 100% }
figcaption, .small { font-size: .85em; color: #555 } .strong { font-weight: 600 }
.beside { display: flex; gap: 1em; align-items: flex-start } .beside > div:first-child { flex: 1 }
.beside .pictures { flex: none; margin: .4em 0 .15em } .beside figure { flex: none; width: 11em }
figure.tile { flex: 0 1 calc((100% - 20px) / 6) } .plot { flex: none; width: 24em; margin-top: .6em }
.plot text { font-size: 11px }
figure.half { flex: 0 1 calc(50% - 2px); break-inside: avoid }
.figures .grid { table-layout: fixed; break-inside: avoid }
.figures th:first-child { width: 22%; font-weight: 600; color: #111 }
.alert { border-left: 4px solid #c60; background: #fff3e0; padding: .15em .6em; font-weight: 600 }
@page { margin: 10mm 12mm }
@media print { body { font-size: 9pt; line-height: 1.3; margin: 0; padding: 0 } .beside figure { width: 27mm } }
"""
SHORT_CELL = 12
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
JPEG_ADDRESS = "data:image/jpeg;base64,"


def data_address(rgb: np.ndarray) -> str:
    """Encodes a picture so that a page or a record can hold it."""
    return jpeg_address(as_jpeg(rgb))


def as_jpeg(rgb: np.ndarray) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, "JPEG", quality=92, subsampling=0)
    return stream.getvalue()


def jpeg_address(jpeg: bytes) -> str:
    return JPEG_ADDRESS + base64.b64encode(jpeg).decode()


def picture_at(address: str) -> np.ndarray:
    """Decodes what `data_address` made."""
    stream = io.BytesIO(base64.b64decode(address.removeprefix(JPEG_ADDRESS)))
    return np.asarray(Image.open(stream, formats=["JPEG"]).convert("RGB"))


def text(tag: str, content: str, style: str = "") -> str:
    """Makes an element, or nothing if there is no content."""
    return f'<{tag} class="{style}">{escape(content)}</{tag}>' if content else ""


def facts(rows: Iterable[tuple[str, str]]) -> str:
    """Makes a table of names and values. Rows without a value are left out."""
    cells = [f"<tr>{text('th', name)}{text('td', value)}</tr>" for name, value in rows if value]
    return f'<table class="facts">{"".join(cells)}</table>'


def grid(rows: Sequence[dict[str, str]]) -> str:
    """Makes a table whose headings are the rows' keys. A column without any value is left out."""
    if not rows:
        return ""
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    lines = [f"<thead><tr>{''.join(text('th', heading) for heading in headings)}</tr></thead>"]
    for row in rows:
        lines.append(f"<tr>{''.join(_cell(row[heading]) for heading in headings)}</tr>")
    return f'<table class="grid">{"".join(lines)}</table>'


def _cell(content: str) -> str:
    """Keeps a short value, such as a date, on one line."""
    return f'<td class="short">{escape(content)}</td>' if len(content) <= SHORT_CELL else f"<td>{escape(content)}</td>"


def pictures(figures: Iterable[tuple[str, str]], style: str = "") -> str:
    """Makes a row of pictures. Each is a data address and a caption."""
    cells = []
    for address, caption in figures:
        if address:
            image = f'<img src="{escape(address)}" alt="{escape(caption or "Overlay")}">'
            cells.append(f'<figure class="{style}">{image}{text("figcaption", caption)}</figure>')
    return f'<div class="pictures">{"".join(cells)}</div>'


def beside(words: str, picture: str) -> str:
    return f'<div class="beside"><div>{words}</div>{picture}</div>'


def section(*parts: str) -> str:
    return f"<section>{''.join(parts)}</section>"


def write_page(path: Path, title: str, parts: Iterable[str], running_head: str = "", reviewed: bool = False) -> None:
    """Writes a page. The parts are written as they come, so a long one need not fit in memory.

    `running_head` is markup that is printed at the top of every sheet. `reviewed` is kept in a fixed field.
    """
    status = "reviewed" if reviewed else "draft"
    with exporting(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.write(
            f'<!doctype html>\n<html lang="en" data-status="{status}"><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
            f"<title>{escape(title)}</title><style>{STYLE}</style>\n"
        )
        if running_head:  # A table's head is what browsers repeat.
            file.write(f'<table class="page"><thead><tr><td class="running">{running_head}</td></tr></thead><tr><td>\n')
        file.write(text("h1", title))
        file.writelines(f"{part}\n" for part in parts)
        file.write("</td></tr></table></html>\n" if running_head else "</html>\n")
