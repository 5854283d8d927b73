"""Placing the chiasm with one click, on the CT or on the MR over it."""

from collections.abc import Callable, Iterable

import qt
from slicer.i18n import tr as _

from ctassist.optic import OpticContours
from ctassist.optic.structures import CHIASM, PATHWAY
from ctassist.scan import Point
from CTAssistLib import dialogs
from CTAssistLib.picker import Picker
from CTAssistLib.widgets import shortcut, tool_button
from OpticNerveSegLib import store
from OpticNerveSegLib.context import Context
from OpticNerveSegLib.organ_box import OrganBox


def replaces_edits(contours: OpticContours, names: Iterable[str]) -> bool:
    """Asks whether those of these structures that were edited or deleted are to be drawn anew too.

    A chiasm is erased to make way for a better one, but a nerve or another organ because it is not wanted.
    """
    own = [contours[name] for name in names]
    edited = ", ".join(each.name for each in own if each.edited and (each.mask.count or each.structure is not CHIASM))
    question = _("You have edited {names}. Draw that anew too, and lose the edits? With No, it stays as it is.")
    return not edited or dialogs.yes_or_no(question.format(names=edited))


class ChiasmTool:
    def __init__(
        self, context: Context, organs: OrganBox, panel: qt.QWidget, on_redrawn: Callable[[str], None]
    ) -> None:
        self._context, self._organs, self._on_redrawn = context, organs, on_redrawn
        self._picker = Picker()
        self.button = tool_button(
            _("Place chiasm"),
            "add",
            self._toggle,
            "C",
            checkable=True,
            tip=_("Click the middle of the chiasm, on the CT or the MR. It is drawn there, and the nerves follow."),
        )
        self._escape = shortcut(panel, "Esc", self._picker.stop)
        self._escape.enabled = False
        self._picker.stopped.connect(self._stopped)
        self._picker.clicked.connect(lambda point_mm: context.attempt(lambda: self._place(point_mm)))

    def show(self, contours: OpticContours | None, can_run: bool) -> None:
        is_possible = bool(contours and CHIASM.name in contours.record.structures)
        self.button.visible, self.button.enabled = is_possible, can_run
        if not (is_possible and can_run):
            self.stop()

    def stop(self) -> None:
        self._picker.stop()

    def _toggle(self) -> None:
        if not self.button.checked:
            self.stop()
            return
        self._context.show_run()
        self._picker.start(takes_drags=False)
        self._escape.enabled = True
        self._context.say(
            _("Click the middle of the chiasm. A sagittal or coronal view shows its height. Esc cancels.")
        )

    def _stopped(self) -> None:
        self.button.checked = self._escape.enabled = False
        self._context.say("")

    def _place(self, point_mm: Point) -> None:
        run = self._context.run()
        if run is None:
            return
        contours = store.read_run(run)
        chiasm = contours[CHIASM.name]
        question = _("You have edited {name}. Draw it anew, and lose the edits?").format(name=chiasm.name)
        if chiasm.edited and chiasm.mask.count and not dialogs.confirm(question):
            return
        nerves = [each.name for each in PATHWAY if each.side and each.name in contours.record.structures]

        def done(_result: None, error: Exception | None) -> None:
            if error:
                self._context.report(error)
            elif run is self._context.run():
                self._on_redrawn(_("The chiasm is placed. Review it and the nerves."))

        logic = self._context.logic
        logic.startPlacingChiasm(run, point_mm, done, replaces_edits(contours, nerves), self._organs.dsrf_only)
