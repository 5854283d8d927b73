"""The panel's tools that take a click in the views: Add nodule, Include and Exclude."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from ctassist.errors import NoNoduleError
from ctassist.nodule import Request
from ctassist.scan import Point
from CTAssistLib.picker import Picker
from CTAssistLib.signals import Signal
from CTAssistLib.widgets import button, main_button, shortcut
from LungNoduleSegLib import side_by_side
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import Volume


class Pointer:
    """One tool is in hand at a time, for one click or drag."""

    def __init__(
        self, logic: LungNoduleSegLogic, feedback: Feedback, chosen_ct: Callable[[], Volume | None], panel: qt.QWidget
    ) -> None:
        self.taken_up = Signal()
        """Emits a tool's button before it is used."""
        self.adding = Signal()
        """Emitted before a nodule is outlined."""
        self.added = Signal()
        """Emits the new nodule."""
        self.corrected = Signal()
        """Emits the point that Include or Exclude has taken, and its button."""
        self._logic, self._feedback, self._chosen_ct = logic, feedback, chosen_ct
        self._tool: qt.QAbstractButton | None = None
        self._refused: Request | None = None
        self.add_button = main_button(_("Add nodule"), lambda: self.toggle(self.add_button), "N")
        self.add_button.checkable = True
        self.force_button = button(_("Segment anyway"), self._force)
        self.force_button.visible = False
        self.picker = Picker(side_by_side.is_prior_view)
        self.picker.clicked.connect(self._clicked)
        self.picker.dragged.connect(lambda *ends_mm: self._segment(Request(diameter_mm=ends_mm)))
        self.picker.stopped.connect(self._stopped)
        self.picker.pressed_prior.connect(
            lambda: feedback.say(_("That view shows the prior. Click in the current CT."))
        )
        self._escape = shortcut(panel, "Esc", self.picker.stop)
        self._escape.enabled = False

    def toggle(self, tool: qt.QAbstractButton) -> None:
        wanted = tool.checked
        self.picker.stop()
        if not (wanted and self._feedback.may_amend()):
            tool.checked = False
            return
        self.taken_up.emit(tool)
        self._tool, tool.checked, self._escape.enabled = tool, True, True
        self.picker.start(takes_drags=tool is self.add_button)
        if tool is self.add_button:
            self._feedback.say(_("Click the nodule, or drag across its longest diameter. Esc cancels."))
        else:
            self._feedback.say(_("Click the place in a slice view. Esc cancels."))

    def forget_refusal(self) -> None:
        self._refused, self.force_button.visible = None, False

    def _stopped(self) -> None:
        if self._tool:
            self._tool.checked = False
        self._escape.enabled = False
        self._feedback.say("")

    def _clicked(self, point_mm: Point) -> None:
        if self._tool is self.add_button:
            self._segment(Request(point_mm))
        else:
            self.corrected.emit(point_mm, self._tool)

    def _force(self) -> None:
        if self._refused:
            self._segment(self._refused, force=True)

    def _segment(self, request: Request, force: bool = False) -> None:
        volume = self._chosen_ct()
        listed: set[str] = set()

        def done(nodule: SceneNodule | None, error: Exception | None) -> None:
            is_current = volume is self._chosen_ct()
            if error:
                self._feedback.report(error)
                if isinstance(error, NoNoduleError) and is_current:
                    self._refused, self.force_button.visible = request, True
            elif nodule and is_current:
                text = _("That is {name}, already listed.") if nodule.segmentId in listed else ""
                self._feedback.say(text.format(name=nodule.name))
                self.added.emit(nodule)
            else:
                self._logic.hideNodulesOf(volume)

        def start() -> None:
            listed.update(nodule.segmentId for nodule in self._logic.nodules(volume))
            self.adding.emit()
            self._logic.startNodule(volume, request.click_mm, done, force, request.diameter_mm)
            self._feedback.say(_("Segmenting..."))

        self._feedback.edit(start)
