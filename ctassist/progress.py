"""A progress bar with the time left."""

import math
import sys
import time
from datetime import timedelta

WIDTH = 24
REDRAW_SECONDS, QUIET_SECONDS = 0.2, 5.0


class Pace:
    """Works out the time left from the steps done so far."""

    def __init__(self, done: int = 0) -> None:
        self._started, self._first = time.monotonic(), done

    def seconds_per_step(self, done: int) -> float | None:
        """None until a step has been done."""
        if done <= self._first:
            return None
        return (time.monotonic() - self._started) / (done - self._first)


class ProgressBar:
    """Prints progress. On a terminal it redraws itself; elsewhere it prints a line now and then."""

    def __init__(self, unit: str) -> None:
        self._unit, self._shown_at = unit, -math.inf
        self._pace: Pace | None = None

    def __call__(self, done: int, total: int, restart: bool = False, note: str = "") -> None:
        """`restart` says that the work so far tells nothing about the pace."""
        if self._pace is None or restart:
            self._pace = Pace(done)
        is_terminal = sys.stdout.isatty()
        interval = REDRAW_SECONDS if is_terminal else QUIET_SECONDS
        if done < total and time.monotonic() - self._shown_at < interval:
            return
        self._shown_at = time.monotonic()

        bar = "#" * (WIDTH * done // max(total, 1))
        text = f"[{bar:{WIDTH}}] {done} of {total} {self._unit}"
        seconds = self._pace.seconds_per_step(done)
        if seconds is not None and done < total:
            text += f", {timedelta(seconds=round(seconds * (total - done)))} left"
        text = f"{text} {note}".rstrip()
        if is_terminal:
            print(f"\r{text:90}", end="" if done < total else "\n", flush=True)
        else:
            print(text, flush=True)
