"""How the panel's parts speak to the user."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Feedback:
    say: Callable[[str], None]
    report: Callable[[Exception], None]
    attempt: Callable[[Callable[[], object]], None]
    """Runs an action, and reports its refusal."""
