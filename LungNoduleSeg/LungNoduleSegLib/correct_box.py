"""The panel's tools for correcting and deleting the selected nodule."""

from collections.abc import Callable
from dataclasses import replace

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Nodule
from ctassist.nodule.review.editing import can_undo
from ctassist.nodule.segmentation.doubts import LIMITATIONS
from ctassist.scan import Point
from CTAssistLib.editor import open_segment_editor
from CTAssistLib.signals import Signal
from CTAssistLib.widgets import add_parts, check_box, column, row, shortcut, tool_button
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import Volume, worksheet_of

SLIDER_STEPS = 20


class CorrectBox:
    def __init__(
        self,
        logic: LungNoduleSegLogic,
        feedback: Feedback,
        pick: Callable[[qt.QAbstractButton], None],
    ) -> None:
        """`pick` is called with Include or Exclude when it is pressed."""
        self.restored = Signal()
        """Emits a deleted nodule that Undo has brought back."""
        self.editing = Signal()
        """Emitted before Segment Editor opens."""
        self._logic, self._feedback = logic, feedback
        self._volume: Volume | None = None
        self._nodule: SceneNodule | None = None
        self._undoable: list[Callable[[], object]] = []
        """What takes back each deletion and decision. Undo does that before it turns to the nodule's corrections."""
        self.include_button = tool_button(
            _("Include"), "include", lambda: pick(self.include_button), "I", True, _("Click a part that was missed")
        )
        self.exclude_button = tool_button(
            _("Exclude"), "exclude", lambda: pick(self.exclude_button), "X", True, _("Click a part that is not nodule")
        )
        self.undo_button = tool_button(_("Undo"), "undo", self._undo, "Ctrl+Z", tip=_("The last change"))
        self.edit_button = tool_button(_("Paint"), "edit", self._edit, tip=_("Edit the mask in Segment Editor"))
        self.delete_button = tool_button(_("Delete"), "delete", self._delete, tip=_("Undo brings it back"))
        self.slider = qt.QSlider(qt.Qt.Horizontal)
        self.slider.setRange(-SLIDER_STEPS, SLIDER_STEPS)
        self.slider.pageStep = 2
        self.slider.connect("valueChanged(int)", self._loosen)
        shortcut(self.slider, "-", lambda: self._slide(-1))
        for key in ("+", "="):
            shortcut(self.slider, key, lambda: self._slide(1))
        self.slider.toolTip = _("Tighter (-) or looser (+)")
        looseness = row(qt.QLabel(_("Tight")))
        looseness.addWidget(self.slider, 1)
        add_parts(looseness, qt.QLabel(_("Loose")), self.undo_button)
        self.checked_box = check_box(_("It is a nodule, and its outline is right on every slice"), self._check)
        self.checked_box.toolTip = _("This settles its doubts, until the outline changes")
        self.widget = column(
            self.checked_box,
            row(self.include_button, self.exclude_button, self.edit_button, self.delete_button),
            looseness,
        )

    def show(self, volume: Volume | None, nodule: SceneNodule | None, can_run: bool, has_candidates: bool) -> None:
        if volume is not self._volume or _was_edited(self._nodule, nodule):
            self._undoable = []
        self._volume, self._nodule = volume, nodule
        can_correct = can_run and nodule is not None and not nodule.record.history.by_hand
        for control in (self.include_button, self.exclude_button, self.slider):
            control.enabled = can_correct
        # The question about amending must not come up while the mouse holds the slider.
        self.slider.tracking = nodule is None or worksheet_of(volume).exam().signature is None
        self.edit_button.enabled = self.delete_button.enabled = nodule is not None
        has_steps = can_run and nodule is not None and can_undo(worksheet_of(volume), nodule.segmentId)
        self.undo_button.enabled = has_steps or bool(self._undoable)
        self._show_check(volume, nodule.measurements if nodule else None)
        # Undo serves the candidates too.
        self.widget.visible = nodule is not None or bool(self._undoable) or has_candidates
        if not self._logic.pendingJobs:
            self.slider.blockSignals(True)
            self.slider.value = round(SLIDER_STEPS * nodule.looseness) if nodule else 0
            self.slider.blockSignals(False)

    def click_at(self, point_mm: Point, include: bool) -> None:
        nodule = self._nodule
        if nodule:
            self.forget_undoable()
            self._feedback.edit(lambda: self._logic.startClick(nodule, point_mm, include, self._done))

    def remember(self, take_back: Callable[[], object]) -> None:
        """Makes this what Undo does next."""
        self._undoable.append(take_back)
        self.undo_button.enabled = self.widget.visible = True

    def forget_undoable(self) -> None:
        """Call it when something else becomes the last thing done."""
        self._undoable = []

    def _show_check(self, volume: Volume | None, found: Nodule | None) -> None:
        """Offers the check where it settles something. A signature settles all that it could."""
        self.checked_box.checked = found is not None and found.checked
        is_open = found is not None and (found.checked or not LIMITATIONS.issuperset(found.doubts))
        self.checked_box.visible = is_open and worksheet_of(volume).exam().signature is None

    def _check(self) -> None:
        nodule, checked = self._nodule, self.checked_box.checked
        if nodule:
            self._feedback.edit(lambda: self._logic.checkOutline(nodule, checked))

    def _slide(self, steps: int) -> None:
        self.slider.setValue(self.slider.value + steps)

    def _loosen(self, value: int) -> None:
        nodule = self._nodule
        if nodule:
            self.forget_undoable()
            self._feedback.edit(lambda: self._logic.startLoosening(nodule, value / SLIDER_STEPS, self._done))

    def _undo(self) -> None:
        nodule = self._nodule
        if self._undoable:
            self._feedback.edit(lambda: self._undoable.pop()())
        elif nodule:
            self._feedback.edit(lambda: self._logic.startUndoing(nodule, self._done))

    def _edit(self) -> None:
        nodule = self._nodule
        if nodule and self._feedback.may_amend():
            self.forget_undoable()
            self.editing.emit()
            open_segment_editor(nodule.volumeNode, nodule.segmentationNode, nodule.segmentId)

    def _delete(self) -> None:
        nodule = self._nodule
        if nodule and self._feedback.may_amend():
            self.remember(lambda: self.restored.emit(self._logic.restoreNodule(nodule.volumeNode)))
            self._logic.removeNodule(nodule)
            self._feedback.say(_("Deleted {name}. Undo brings it back.").format(name=nodule.name))

    def _done(self, _nodule: SceneNodule | None, error: Exception | None) -> None:
        if error:
            self._feedback.report(error)


def _was_edited(before: SceneNodule | None, now: SceneNodule | None) -> bool:
    """Tells whether the selected nodule was described, painted or measured by hand. Undo must not delete that work."""
    if before is None or now is None or before.segmentId != now.segmentId:
        return False
    return (
        replace(before.record, location=now.record.location) != now.record
        or before.mask.shape_key != now.mask.shape_key
    )
