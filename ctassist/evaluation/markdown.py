"""Figures as Markdown."""

from collections.abc import Iterable, Sequence

import numpy as np


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def mean(values: Sequence[float], places: int = 3) -> str:
    return f"{np.mean(values):.{places}f}" if len(values) else "-"


def share(flags: Sequence[bool]) -> str:
    return f"{np.mean(flags):.1%} ({sum(flags)} of {len(flags)})" if flags else "-"
