"""The module's panel, in the order of the reader's steps: add or find, correct, describe, compare, sign."""

from collections.abc import Callable
from functools import partial

import qt
import slicer

from ctassist.nodule import phantom
from ctassist.nodule.review.key_image import LUNG_WINDOW_HU
from ctassist.nodule.review.suggestions import Question
from ctassist.scan import Point, Scan
from CTAssistLib.panel import ModulePanel
from CTAssistLib.views import fit_views, set_default_window
from CTAssistLib.widgets import WARNING_STYLE, add_parts, column, revealer, row
from LungNoduleSegLib import side_by_side, usual
from LungNoduleSegLib.adopt_box import AdoptBox
from LungNoduleSegLib.advice_box import AdviceBox
from LungNoduleSegLib.candidate_box import CandidateBox
from LungNoduleSegLib.candidate_ring import find_ring
from LungNoduleSegLib.confirm_box import ConfirmBox
from LungNoduleSegLib.correct_box import CorrectBox
from LungNoduleSegLib.describe_box import DescribeBox
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.finish_box import FinishBox
from LungNoduleSegLib.follow_up_box import FollowUpBox
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.opening import Opening, nodes_of
from LungNoduleSegLib.pointer import Pointer
from LungNoduleSegLib.sample import add_prior
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.sign_off_box import SignOffBox
from LungNoduleSegLib.signature_guard import guard_signatures, wants_to_amend
from LungNoduleSegLib.signing import PanelStep, Signing
from LungNoduleSegLib.table import ROWS_SHOWN, NoduleTable
from LungNoduleSegLib.view_box import ViewBox
from LungNoduleSegLib.worksheet import Volume, worksheet_of

ROWS_BESIDE_CANDIDATES, ROWS_BESIDE_A_STEP = 2, 4
ANSWERED_IN = {
    Question.OUTLINE: PanelStep.CORRECT,
    Question.TYPE: PanelStep.DESCRIBE,
    Question.LOBE: PanelStep.DESCRIBE,
}
"""The other questions are about the match."""


class NodulePanel(ModulePanel[LungNoduleSegLogic]):
    def __init__(self, logic: LungNoduleSegLogic) -> None:
        super().__init__(logic)
        feedback = Feedback(
            self.say, self._warn, self.report, self.attempt, lambda: self._may_amend(self._ct()), self._begin
        )
        self._assessment, self._can_run = logic.study(None), False
        self.pointer = Pointer(logic, feedback, self._ct, self.widget)
        self.add_button, self.force_button = self.pointer.add_button, self.pointer.force_button
        opening = Opening(logic, feedback, self._turn_to)
        self.open_button, self.worklist = opening.button, opening.worklist
        self.view_tools = ViewBox(lambda: [self._ct(), logic.priorNode(self._ct())], self.outlines_button)
        self.table = NoduleTable()
        self.confirm = ConfirmBox(logic, feedback, self.table, self.widget)
        self.correct = CorrectBox(logic, feedback, self.pointer.toggle)
        self.adopt = AdoptBox(logic, feedback)
        self.describe = DescribeBox(logic, feedback)
        self.follow_up = FollowUpBox(logic, feedback)
        self.advice = AdviceBox(logic, feedback)
        self._signing = Signing(logic, feedback, self._prior_waits)
        self.sign_off = SignOffBox(logic, feedback, self._signing)
        self.finishing = FinishBox(logic, feedback, self.sign_off, self.worklist)
        self.candidates = CandidateBox(
            logic, feedback, self.follow_up.prior_selector.currentNode, self.follow_up.compare_if_due
        )
        self._sections = {
            PanelStep.DESCRIBE: self.describe.widget,
            PanelStep.COMPARE: self.follow_up.widget,
            PanelStep.RECOMMEND: self.advice.widget,
            PanelStep.SIGN: self.sign_off.widget,
        }
        self._steps = [self.candidates.widget, *self._sections.values()]
        self._later_steps = column(*self._sections.values(), self.finishing.widget)
        self._reveal_finishing = revealer(self.finishing.widget)

        top = row()
        top.addWidget(self.add_button, 3)
        top.addWidget(self.candidates.find_button, 1)
        top.addWidget(self.cancel_button, 1)
        top.addWidget(self.open_button, 1)
        add_parts(self.layout, top, self.view_tools.widget, self.progress, self.status, self.force_button)
        add_parts(self.layout, self.candidates.widget, self.table.widget, self.correct.widget, self.confirm.widget)
        add_parts(self.layout, self.adopt.widget, self._later_steps, self.worklist.widget)
        guard_signatures()
        self._connect()
        self.finish()

    def sample(self) -> tuple[Scan, Point]:
        return phantom.chest(), phantom.NODULE_CENTRE_MM

    def result_nodes(self) -> list[slicer.vtkMRMLDisplayableNode]:
        volume = self._ct()
        return [*nodes_of(volume), *nodes_of(self.logic.priorNode(volume)), find_ring()]

    def exit(self) -> None:
        self.view_tools.show_slices()
        self.pointer.picker.stop()
        self.candidates.deselect()

    def leave(self) -> None:
        """Slicer also calls this before it quits, and then stores the layout for its next start."""
        if side_by_side.is_shown():
            self.show_ct(self._ct())
        super().leave()

    def close(self) -> None:
        self.follow_up.close()
        self.worklist.close()
        self.logic.signedAxisDragged.disconnect(self._signed_axis_dragged)
        super().close()

    def show(self, volume: Volume | None, can_run: bool) -> None:
        self._can_run = can_run
        self.add_button.enabled = can_run
        self.view_tools.show(volume)
        # Should the records be unreadable, nothing of the CT before may stay in view.
        self._assessment, nodules = self.logic.study(None), []
        with self.reporting():
            self._assessment, nodules = self.logic.study(volume), self.logic.nodules(volume)
        self.table.show(nodules, self._assessment)
        self.candidates.show(volume, self._assessment, can_run)
        # Cancel stands in its place, so that the row fits a small screen.
        self.candidates.find_button.visible = not self.logic.pendingJobs
        self._make_room()
        self.adopt.show(volume)
        self.advice.show(volume, self._assessment)
        self.sign_off.show(volume, self._assessment)
        self.finishing.show(volume, self._assessment)
        self.worklist.refresh()

    def show_ct(self, volume: Volume | None) -> None:
        super().show_ct(volume)
        set_default_window(volume, LUNG_WINDOW_HU)
        self.logic.showOnlyNodulesOf(volume)

    def say(self, text: str) -> None:
        super().say(text)
        self.pointer.forget_refusal()

    def _warn(self, text: str) -> None:
        self.say(text)
        self.status.styleSheet = WARNING_STYLE

    def _connect(self) -> None:
        self.pointer.taken_up.connect(self._tool_taken_up)
        self.pointer.adding.connect(self.correct.forget_undoable)
        self.pointer.added.connect(self._present)
        self.pointer.corrected.connect(self._corrected)
        self.table.selected_anew.connect(self._show_selection)
        self.table.chosen.connect(self._look_at_selection)
        self.correct.restored.connect(self._present)
        self.correct.editing.connect(lambda: self.show_ct(self._ct()))
        self.candidates.looking.connect(self._prepare_views)
        self.candidates.accepted.connect(self._present)
        self.candidates.decided.connect(self.correct.remember)
        self.candidates.turning.connect(self._turn_within_pair)
        self.adopt.adopted.connect(self._present)
        for signal in (self.pointer.added, self.adopt.adopted, self.candidates.reviewed):
            signal.connect(self._compare_once_decided)
        self.candidates.reviewed.connect(self._look_at_proposal)
        self.follow_up.left_side_by_side.connect(self._show_alone)
        self.candidates.selected_anew.connect(self._show_suggestion)
        self.confirm.asking.connect(lambda question: self._go_to(ANSWERED_IN.get(question, PanelStep.COMPARE)))
        self.confirm.finished.connect(self._all_confirmed)
        self._signing.sent_back.connect(self._sent_back)
        self.finishing.turning.connect(self._turn_to)
        self.finishing.finished.connect(self._close_later_steps)
        self.logic.signedAxisDragged.connect(self._signed_axis_dragged)
        self.sample_button.connect("clicked()", self._load_sample_prior)
        for step in self._steps:
            step.connect("contentsCollapsed(bool)", partial(self._close_other_steps, step))
        self.ct_box.ct_changed.connect(self._end_side_by_side_of_other_ct)

    def _ct(self) -> Volume | None:
        return self.ct_selector.currentNode()

    def _may_amend(self, volume: Volume | None) -> bool:
        """Asks before a signed report is changed, and starts its amendment."""
        signature = worksheet_of(volume).exam().signature if self.logic.segmentationNode(volume) else None
        if signature is None:
            return True
        if wants_to_amend(signature):
            self.logic.amend(volume)
            return True
        # The control that was touched goes back.
        self.refresh()
        return False

    def _begin(self) -> None:
        setting = usual.guideline()
        if setting:
            self.logic.presumeSetting(self._ct(), setting)

    def _signed_axis_dragged(self, volume: Volume, place: Callable[[], None]) -> None:
        def ask() -> None:
            if self._may_amend(volume):
                place()

        # The view is still handling the mouse.
        qt.QTimer.singleShot(0, ask)

    def _prior_waits(self) -> bool:
        return self.follow_up.is_prior_waiting

    def _compare_once_decided(self, *_what: object) -> None:
        """Compares with the prior, without a press, when a nodule was added and no candidate waits."""
        if self._assessment.entries and not self._assessment.unreviewed:
            self.follow_up.compare_if_due(self._look_at_proposal)

    def _look_at_proposal(self) -> None:
        # With a tool in hand, the reader is about to click, and the views must not move.
        if self.confirm.has_work and not self.pointer.picker.is_active:
            self._look_at_selection()

    def _go_to(self, step: PanelStep, key: str | None = None) -> None:
        """Opens a step, for a nodule or else for the selected one."""
        for nodule in self.table.nodules:
            if nodule.segmentId == key:
                self._present(nodule)
        if step is PanelStep.CORRECT:
            self._show_alone()
            return
        self._sections[step].collapsed = False
        if step is PanelStep.COMPARE:
            self.follow_up.show_side_by_side()
        elif step is PanelStep.SIGN:
            self.sign_off.name.setFocus()

    def _all_confirmed(self) -> None:
        """Goes to the next candidate, or else shows what the guideline gives, above the button that signs it."""
        if self.candidates.has_next:
            self.candidates.go_to_next()
            return
        self._go_to(PanelStep.COMPARE if self._prior_waits() else PanelStep.RECOMMEND)
        self._reveal_finishing()

    def _sent_back(self, step: PanelStep, key: str | None) -> None:
        waiting = [each for each in self.table.rows if not (each.match and each.match.confirmed)]
        if step is PanelStep.COMPARE and waiting:
            self.table.choose(waiting[0])
        self._go_to(step, key)

    def _load_sample_prior(self) -> None:
        add_prior(self._ct())
        self.refresh()

    def _close_other_steps(self, step: qt.QWidget, collapsed: bool) -> None:
        """Keeps one step open at a time, so that the panel fits a small screen."""
        if not collapsed:
            for other in self._steps:
                if other is not step:
                    other.collapsed = True
        self._make_room()

    def _close_later_steps(self) -> None:
        for section in self._sections.values():
            section.collapsed = True

    def _make_room(self) -> None:
        """Puts away what the open step does not need, to fit a small screen."""
        is_reviewing, is_in_step = self.candidates.is_reviewing, any(not step.collapsed for step in self._steps)
        self._later_steps.visible = not is_reviewing
        # These two steps scroll the patient's line at the top out of a small screen.
        self.finishing.patient.visible = not (self.advice.widget.collapsed and self.sign_off.widget.collapsed)
        self.more.visible = has_room = self._ct() is None or not is_in_step
        self.worklist.widget.visible = has_room or self.worklist.worklist is not None
        self.table.limit_rows(
            ROWS_BESIDE_CANDIDATES if is_reviewing else ROWS_BESIDE_A_STEP if is_in_step else ROWS_SHOWN
        )

    def _end_side_by_side_of_other_ct(self) -> None:
        volume = self._ct()
        if side_by_side.is_shown() and not side_by_side.is_shown_for(volume) and not self.ct_box.is_loading_scene:
            self.show_ct(volume)

    def _show_selection(self) -> None:
        volume, nodule = self._ct(), self.table.selected
        candidates = self._assessment.candidates
        self.correct.show(volume, nodule, self._can_run, has_candidates=bool(candidates and candidates.listed))
        self.describe.show(nodule, self._assessment)
        self.advice.show_rule(nodule, self._assessment)
        self.follow_up.show(volume, self._assessment, self.table.row, self._can_run)
        self._show_suggestion()

    def _show_suggestion(self) -> None:
        self.confirm.show(self._ct(), self._assessment, is_on_candidate=self.candidates.selected is not None)
        # The one gives way to the other, so that the panel fits a small screen.
        self.finishing.widget.visible = self._ct() is not None and not self.confirm.has_work

    def _look_at_selection(self) -> None:
        self.candidates.deselect()
        self.view_tools.show_slices()
        match = self.table.row.match
        wants_prior = side_by_side.is_shown() or self.table.selected is None or (match and not match.confirmed)
        if not (wants_prior and self.follow_up.show_side_by_side()):
            self._show_alone()

    def _show_alone(self) -> None:
        self.view_tools.show_slices()
        self.show_ct(self._ct())
        if self.table.selected:
            self.logic.jumpToNodule(self.table.selected)

    def _prepare_views(self) -> None:
        self.pointer.picker.stop()
        self.show_ct(self._ct())
        self._unhide()

    def _unhide(self) -> None:
        if self.outlines_button.checked:
            self.outlines_button.click()

    def _turn_within_pair(self, volume: Volume, prior: Volume | None) -> None:
        self._turn_to(volume)
        if prior:
            self.follow_up.prior_selector.setCurrentNode(prior)

    def _present(self, nodule: SceneNodule) -> None:
        self._unhide()
        self.view_tools.show_slices()
        self.candidates.deselect()
        self.table.select(nodule)
        if side_by_side.is_shown():
            self._look_at_selection()
        else:
            self.logic.jumpToNodule(nodule)

    def _tool_taken_up(self, tool: qt.QAbstractButton) -> None:
        if tool is not self.add_button:
            self.view_tools.show_slices()
        # The pointer may already be on the place, so the views must not move.
        if not side_by_side.is_shown_for(self._ct()):
            self.show_ct(self._ct())

    def _corrected(self, point_mm: Point, tool: qt.QAbstractButton) -> None:
        self.correct.click_at(point_mm, include=tool is self.correct.include_button)

    def _turn_to(self, volume: Volume) -> None:
        self.ct_selector.setCurrentNode(volume)
        self.show_ct(volume)
        fit_views()
        self._show_alone()
        if self._assessment.unreviewed:
            self.candidates.widget.collapsed = False
