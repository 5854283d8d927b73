"""Choosing weights from `ctassist train` in place of the shipped ones. The choice outlasts a restart."""

from collections.abc import Callable
from pathlib import Path

import qt
from slicer.i18n import tr as _

from CTAssistLib.dialogs import open_path
from CTAssistLib.logic import WorkerLogic
from CTAssistLib.widgets import button, row, set_text, warning


class WeightsBox:
    """The two buttons, in `row`, and the `label` that warns while other weights are in use."""

    def __init__(self, logic: WorkerLogic, on_error: Callable[[Exception], None]) -> None:
        self._logic, self._on_error = logic, on_error
        self._setting = f"CTAssist/{logic.moduleName}Weights"
        self.label = warning()
        self.choose_button = button(_("Use other weights"), self._choose)
        self.reset_button = button(_("Use the shipped weights"), lambda: self._use(None))
        self.row = row(self.choose_button, self.reset_button)
        # If the file has gone, jobs are refused: falling back would change results unnoticed.
        saved = qt.QSettings().value(self._setting)
        if saved:
            logic.weights = Path(saved)

    def show(self, can_run: bool) -> None:
        weights = self._logic.weights
        set_text(self.label, _("Not the shipped weights: {path}").format(path=weights) if weights else "")
        self.reset_button.enabled = weights is not None
        self.choose_button.enabled = can_run

    def _choose(self) -> None:
        path = open_path(self.choose_button, _("Weights from ctassist train"), "*.safetensors")
        if path:
            self._use(str(path))

    def _use(self, path: str | None) -> None:
        def done(_name: str | None, error: Exception | None) -> None:
            if error:
                self._on_error(error)
            else:
                qt.QSettings().setValue(self._setting, path or "")

        self._logic.startSettingWeights(path, done)
