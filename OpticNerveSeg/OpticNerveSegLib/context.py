"""What the panel's parts share."""

from collections.abc import Callable
from dataclasses import dataclass

from CTAssistLib.nodes import Segmentation
from OpticNerveSegLib.logic import OpticNerveSegLogic


@dataclass(frozen=True)
class Context:
    logic: OpticNerveSegLogic
    run: Callable[[], Segmentation | None]
    """Gives the run that the panel shows."""
    show_run: Callable[[], None]
    """Puts that run and its CT into the views."""
    attempt: Callable[[Callable[[], object]], None]
    """Runs an action, and shows its refusal."""
    say: Callable[[str], None]
    report: Callable[[Exception], None]
