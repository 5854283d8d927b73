"""Self-contained, printable pages. They load nothing and run nothing."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from ctassist.files import exporting

STYLE = """
body { font: 14px/1.4 system-ui, sans-serif; max-width: 62em; margin: 1.5em auto; padding: 0 1em; color: #111 }
h1 { font-size: 1.5em; margin-bottom: .3em } h2 { font-size: 1.15em; margin: .6em 0 .3em }
section { border-top: 1px solid #bbb; margin-top: .8em; break-inside: avoid }
th { text-align: left; font-weight: normal; color: #555; padding-right: 1.5em; white-space: nowrap }
th, td { vertical-align: top } td, p, h2 { white-space: pre-wrap; overflow-wrap: anywhere } p { margin: .3em 0 }
.pictures { display: flex; gap: 4px; margin: .5em 0 } figure { margin: 0; flex: 0 1 240px }
figure.wide { flex: 0 1 auto } img { max-width: 100% } figcaption, .small { font-size: .85em; color: #555 }
.alert { border-left: 4px solid #c60; background: #fff3e0; padding: .2em .6em; font-weight: 600 }
@page { margin: 15mm }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def data_address(rgb: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, "JPEG", quality=92, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"


def text(tag: str, content: str, style: str = "") -> str:
    return f'<{tag} class="{style}">{escape(content)}</{tag}>' if content else ""


def facts(rows: Iterable[tuple[str, str]]) -> str:
    """Rows without a value are left out."""
    cells = (text("th", name) + text("td", value) for name, value in rows if value)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def pictures(figures: Iterable[tuple[str, str]], style: str = "") -> str:
    """Each is a data address and a caption."""
    cells = (
        f'<figure class="{style}"><img src="{escape(address)}" alt="{escape(caption or "Overlay")}">'
        f"{text('figcaption', caption)}</figure>"
        for address, caption in figures
        if address
    )
    return f'<div class="pictures">{"".join(cells)}</div>'


def section(*parts: str) -> str:
    return f"<section>{''.join(parts)}</section>"


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    """The parts are written as they come, so a long page need not fit in memory."""
    with exporting(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(
            '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
            f"<title>{escape(title)}</title><style>{STYLE}</style>{text('h1', title)}\n"
        )
        file.writelines(f"{part}\n" for part in parts)
        file.write("</html>\n")
