"""The panel's Confirm, which accepts the selected nodule's suggested type, lobe and match."""

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment
from ctassist.nodule.review.suggestions import QUESTIONS, Suggestion, suggestion_for
from CTAssistLib import slab, views
from CTAssistLib.messages import translated
from CTAssistLib.signals import Signal
from CTAssistLib.widgets import WARNING_STYLE, column, label, row, shortcut, tool_button
from LungNoduleSegLib import side_by_side
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.table import NoduleTable, Row
from LungNoduleSegLib.worksheet import Volume

NEAR_MM = 10.0


class ConfirmBox:
    """It confirms only what its text and the views have shown, and stays on a nodule that leaves a question."""

    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback, table: NoduleTable, panel: qt.QWidget) -> None:
        self.asking = Signal()
        """Emits the `Question` that the selected nodule leaves."""
        self.finished = Signal()
        """Emitted when no nodule is left to confirm."""
        self._logic, self._feedback, self._table = logic, feedback, table
        self._volume: Volume | None = None
        self._assessment = logic.study(None)
        self._fetched: object = None
        """The nodule that the last press brought into view."""
        self.has_work = False
        """Whether any nodule waits for the reader."""
        self.text = label()
        tip = _("Agree with this, and go to the next nodule")
        self.button = tool_button(_("Confirm"), "check", self._confirm, tip=tip)
        # The key is the whole panel's. One press too many would else go to the control that has the focus, and sign.
        shortcut(panel, "Space", self._space_pressed).autoRepeat = False
        parts = row()
        parts.addWidget(self.text, 5)
        parts.addWidget(self.button, 2)
        self.widget = column(parts)

    def show(self, volume: Volume | None, assessment: Assessment, is_on_candidate: bool) -> None:
        """While the views show a candidate, the reader does not see the selected nodule."""
        self._volume, self._assessment = volume, assessment
        suggestion, is_locating = self._suggestion(self._table.row), self._logic.isLocating(volume)
        self.has_work = self._next_row() is not None
        self.widget.visible = self.has_work and not is_on_candidate
        self.button.enabled = not (self._logic.pendingJobs or is_locating)
        words = suggestion.in_words(translated)
        texts = [f"{words[0].upper()}{words[1:]}?"] if words else []
        if suggestion.question:
            texts.append(translated(QUESTIONS[suggestion.question]))
        elif is_locating:
            texts.append(_("Finding the lobe..."))
        self.text.text = " ".join(texts) or _("Confirmed. Another nodule waits.")
        self.text.styleSheet = WARNING_STYLE if suggestion.question else ""
        self.button.text = _("Confirm (Space)") if suggestion.settles else _("Go on (Space)")

    def _suggestion(self, of: Row) -> Suggestion:
        finding = of.nodule.entry if of.nodule else None
        return suggestion_for(self._assessment, finding, of.match)

    def _next_row(self) -> Row | None:
        """Finds the next row that waits for the reader, going round from the selected one."""
        rows, keys = self._table.rows, [each.key for each in self._table.rows]
        after = keys.index(self._table.row.key) + 1 if self._table.row.key in keys else 0
        return next((each for each in rows[after:] + rows[:after] if self._suggestion(each).is_pending), None)

    def _is_in_view(self, of: Row, suggestion: Suggestion) -> bool:
        if suggestion.match and self._logic.priorNode(self._volume) and not side_by_side.is_shown_for(self._volume):
            return False
        found = of.nodule.measurements if of.nodule else None
        if found:
            return views.shows(found.centre_mm, found.long_axis_mm / 2 + NEAR_MM)
        return bool(of.match and of.match.place_mm and views.shows(of.match.place_mm, NEAR_MM))

    def _space_pressed(self) -> None:
        if self.button.visible:
            self.button.click()

    def _confirm(self) -> None:
        self._feedback.attempt(self._go_on)

    def _go_on(self) -> None:
        selected = self._table.row
        suggestion = self._suggestion(selected)
        was_fetched, self._fetched = self._fetched == (self._volume, selected.key), None
        if suggestion.settles and (slab.is_shown() or not (was_fetched or self._is_in_view(selected, suggestion))):
            self._table.choose(selected)
            self._fetched = self._volume, selected.key
            self._feedback.say(_("Here it is. Press Space again to confirm."))
            return
        if suggestion.settles:
            self._logic.confirmSuggestion(self._volume, selected.nodule, suggestion)
        if suggestion.question:
            self.asking.emit(suggestion.question)
            return
        following = self._next_row()
        if following:
            self._table.choose(following)
        else:
            self.finished.emit()
