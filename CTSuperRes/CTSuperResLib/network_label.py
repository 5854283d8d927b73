"""The line of the panel that says which networks will run."""

from pathlib import Path

from slicer.i18n import tr as _

from ctassist.superres.steps import Steps
from CTAssistLib.messages import describe_error, translated
from CTAssistLib.widgets import hint
from CTSuperResLib.logic import CTSuperResLogic


class NetworkLabel:
    """Only the worker can tell which network a user's own weights replace, so the text follows in a moment."""

    def __init__(self, logic: CTSuperResLogic) -> None:
        self.label = hint("")
        self._logic = logic
        self._asked: tuple[Steps, Path | None] | None = None

    def show(self, steps: Steps | None) -> None:
        asked = (steps, self._logic.weights) if steps and self._logic.deviceName else None
        if asked == self._asked:
            return
        self._asked, self.label.text = asked, ""

        def named(networks: list[tuple[str, str]] | None, error: Exception | None) -> None:
            if asked == self._asked:
                self.label.text = describe_error(error) if error else _words(networks or [])

        if asked:
            self._logic.nameNetworks(asked[0], named)


def _words(networks: list[tuple[str, str]]) -> str:
    lines = [_("Runs {network}: {file}.").format(network=translated(title), file=file) for title, file in networks]
    return "\n".join(lines)
