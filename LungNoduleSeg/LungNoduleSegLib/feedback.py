"""How the panel's parts show a message or a refusal, and ask before a signed report is edited."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Feedback:
    say: Callable[[str], None]
    warn: Callable[[str], None]
    report: Callable[[Exception], None]
    attempt: Callable[[Callable[[], object]], None]
    """Runs an action, and reports its refusal."""
    may_amend: Callable[[], bool]
    """Asks whether to amend the chosen CT's report, if that is signed, and starts the amendment."""
    begin: Callable[[], None]
    """Gives the reader's usual guideline to the chosen CT, if that has no results yet."""

    def edit(self, action: Callable[[], object]) -> None:
        """Attempts an action that changes the chosen CT's results."""

        def run() -> None:
            self.begin()
            action()

        if self.may_amend():
            self.attempt(run)
