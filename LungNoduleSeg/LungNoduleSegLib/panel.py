"""The module's panel, in the order of the reader's steps: add or find, correct, describe, compare, sign."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.batch import batch_of
from ctassist.errors import InputError, NoNoduleError
from ctassist.nodule import LUNG_WINDOW_HU, Request, holds_results, phantom
from ctassist.scan import Point, Scan
from CTAssistLib import dialogs
from CTAssistLib.batch_box import BatchOptions
from CTAssistLib.panel import ModulePanel
from CTAssistLib.picker import Picker
from CTAssistLib.views import fit_views, set_default_window
from CTAssistLib.volumes import add_volume
from CTAssistLib.widgets import add_parts, button, column, main_button, row, shortcut, tool_button
from CTAssistLib.worklist import WorklistBox
from LungNoduleSegLib import side_by_side
from LungNoduleSegLib.adopt_box import AdoptBox
from LungNoduleSegLib.advice_box import AdviceBox
from LungNoduleSegLib.axis_lines import lines_of
from LungNoduleSegLib.candidate_box import CandidateBox
from LungNoduleSegLib.candidate_ring import find_ring
from LungNoduleSegLib.correct_box import CorrectBox
from LungNoduleSegLib.describe_box import DescribeBox
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.folders import tie_to_folder
from LungNoduleSegLib.follow_up_box import FollowUpBox
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.sign_off_box import SignOffBox
from LungNoduleSegLib.table import NoduleTable
from LungNoduleSegLib.worksheet import Volume, worksheet_of


class Panel(ModulePanel[LungNoduleSegLogic]):
    def __init__(self, logic: LungNoduleSegLogic) -> None:
        super().__init__(logic)
        feedback = Feedback(self.say, self.report, self.attempt, lambda: self._may_edit(self.ct_selector.currentNode()))
        self._study, self._can_run = logic.study(None), False
        self._picker = Picker(side_by_side.is_prior_view)
        self._tool: qt.QAbstractButton | None = None
        self._refused: Request | None = None

        self.add_button = main_button(_("Add nodule"), lambda: self._toggle_tool(self.add_button), "N")
        self.add_button.checkable = True
        self.open_button = tool_button(_("Open results"), "open", self._open, tip=_("A results folder, or a batch"))
        self.force_button = button(_("Segment anyway"), self._force)
        self.table = NoduleTable()
        self.correct = CorrectBox(logic, feedback, self._toggle_tool, self.outlines_button)
        self.adopt = AdoptBox(logic, feedback)
        self.describe = DescribeBox(logic, feedback)
        self.follow_up = FollowUpBox(logic, feedback)
        self.advice = AdviceBox(logic, feedback)
        self.sign_off = SignOffBox(logic, feedback)
        self.candidates = CandidateBox(logic, feedback, self.follow_up.prior_selector.currentNode)
        later_steps = [self.describe.widget, self.follow_up.widget, self.advice.widget]
        self._steps = [self.candidates.widget, *later_steps, self.sign_off.widget]
        self._later_steps = column(*later_steps)
        self.worklist = WorklistBox(
            "nodule", self._open_case, self._save_case, self.report, self._nodes_of, self._batch_options
        )

        top = row()
        top.addWidget(self.add_button, 3)
        top.addWidget(self.candidates.find_button, 1)
        top.addWidget(self.cancel_button, 1)
        top.addWidget(self.open_button, 1)
        add_parts(self.layout, top, self.progress, self.status, self.force_button, self.candidates.widget)
        add_parts(self.layout, self.table.widget, self.correct.widget, self.adopt.widget)
        add_parts(self.layout, self._later_steps, self.sign_off.widget, self.worklist.widget)
        self._escape = shortcut(self.widget, "Esc", self._picker.stop)
        self._escape.enabled = False
        self._connect()
        self.finish()

    def sample(self) -> tuple[Scan, Point]:
        return phantom.chest(), phantom.NODULE_CENTRE_MM

    def result_nodes(self) -> list[slicer.vtkMRMLDisplayableNode]:
        volume = self.ct_selector.currentNode()
        return [*self._nodes_of(volume), *self._nodes_of(self.logic.priorNode(volume)), find_ring()]

    def exit(self) -> None:
        self._picker.stop()
        self.candidates.deselect()

    def leave(self) -> None:
        """Slicer also calls this before it quits, and then stores the layout for its next start."""
        if side_by_side.is_shown():
            self.show_ct(self.ct_selector.currentNode())
        super().leave()

    def close(self) -> None:
        self.follow_up.close()
        self.worklist.close()
        self.logic.signedAxisDragged.disconnect(self._signed_axis_dragged)
        super().close()

    def show(self, volume: Volume | None, can_run: bool) -> None:
        self._can_run = can_run
        self.add_button.enabled = can_run
        self.force_button.visible = self._refused is not None
        # Should the records be unreadable, nothing of the CT before may stay in view.
        self._study, nodules = self.logic.study(None), []
        with self.reporting():
            self._study, nodules = self.logic.study(volume), self.logic.nodules(volume)
        self.table.show(nodules, self._study)
        self.candidates.show(volume, self._study, can_run)
        # Cancel stands in its place, so that the row fits a small screen.
        self.candidates.find_button.visible = not self.logic.pendingJobs
        self._make_room()
        self.adopt.show(volume)
        self.advice.show(volume, self._study)
        self.sign_off.show(volume, self._study)
        self.worklist.refresh()

    def show_ct(self, volume: Volume | None) -> None:
        super().show_ct(volume)
        set_default_window(volume, LUNG_WINDOW_HU)
        self.logic.showOnlyNodulesOf(volume)

    def say(self, text: str) -> None:
        super().say(text)
        self._refused = None
        self.force_button.visible = False

    def _connect(self) -> None:
        self._picker.clicked.connect(self._clicked)
        self._picker.dragged.connect(lambda *ends_mm: self._segment(Request(diameter_mm=ends_mm)))
        self._picker.stopped.connect(self._tool_stopped)
        self.table.selected_anew.connect(self._show_selection)
        self.table.chosen.connect(self._look_at_selection)
        self.correct.restored.connect(self._present)
        self.correct.editing.connect(lambda: self.show_ct(self.ct_selector.currentNode()))
        self.candidates.looking.connect(self._prepare_views)
        self.candidates.accepted.connect(self._present)
        self.candidates.decided.connect(self.correct.remember)
        self.candidates.turning.connect(self._turn_within_pair)
        self.adopt.adopted.connect(self._present)
        self.follow_up.left_side_by_side.connect(self._show_alone)
        self.sign_off.undecided.connect(self._show_undecided)
        self.sign_off.unconfirmed.connect(self._show_unconfirmed)
        self.logic.signedAxisDragged.connect(self._signed_axis_dragged)
        self.sample_button.connect("clicked()", self._load_sample_prior)
        for step in self._steps:
            step.connect("contentsCollapsed(bool)", partial(self._close_other_steps, step))
        self._picker.pressed_prior.connect(lambda: self.say(_("That view shows the prior. Click in the current CT.")))
        self.ct_box.ct_changed.connect(self._end_side_by_side_of_other_ct)

    def _may_edit(self, volume: Volume | None) -> bool:
        """Asks before a signed report is changed, and starts its amendment."""
        review = worksheet_of(volume).exam().review if self.logic.segmentationNode(volume) else None
        if review is None:
            return True
        question = _("{name} signed this report on {time}. Amend it? The signed version is kept.")
        if dialogs.confirm(question.format(name=review.name, time=review.minute)):
            self.logic.amend(volume)
            return True
        # The control that was touched goes back.
        self.refresh()
        return False

    def _signed_axis_dragged(self, volume: Volume, place: Callable[[], None]) -> None:
        def ask() -> None:
            if self._may_edit(volume):
                place()

        # The view is still handling the mouse.
        qt.QTimer.singleShot(0, ask)

    def _show_undecided(self, key: str | None) -> None:
        """Opens the step in which a nodule, or else the exam, gets its category."""
        for nodule in self.table.nodules:
            if nodule.segmentId == key:
                self._present(nodule)
        (self.describe if key else self.advice).widget.collapsed = False

    def _show_unconfirmed(self) -> None:
        self.follow_up.widget.collapsed = False
        waiting = [index for index, each in enumerate(self.table.rows) if not (each.link and each.link.confirmed)]
        self.table.view.selectRow(waiting[0])
        self.follow_up.show_side_by_side()

    def _load_sample_prior(self) -> None:
        scan = phantom.prior_chest()
        self.follow_up.prior_selector.setCurrentNode(add_volume(scan.hu, scan.grid, _("Generated prior")))

    def _close_other_steps(self, step: qt.QWidget, collapsed: bool) -> None:
        """Keeps one step open at a time, so that the panel fits a small screen."""
        if not collapsed:
            for other in self._steps:
                if other is not step:
                    other.collapsed = True
        self._make_room()

    def _make_room(self) -> None:
        """Puts away the steps that come after the candidates while those are gone through, to fit a small screen."""
        is_reviewing = self.candidates.is_reviewing
        self._later_steps.visible = self.more.visible = not is_reviewing
        self.table.set_short(is_reviewing)

    def _end_side_by_side_of_other_ct(self) -> None:
        volume = self.ct_selector.currentNode()
        if side_by_side.is_shown() and not side_by_side.is_shown_for(volume) and not self.ct_box.is_loading_scene:
            self.show_ct(volume)

    def _show_selection(self) -> None:
        volume, nodule = self.ct_selector.currentNode(), self.table.selected
        candidates = self._study.candidates
        self.correct.show(volume, nodule, self._can_run, has_candidates=bool(candidates and candidates.entries))
        self.describe.show(nodule, self._study)
        self.advice.show_rule(nodule, self._study)
        self.follow_up.show(volume, self._study, self.table.row, self._can_run)

    def _look_at_selection(self) -> None:
        self.candidates.deselect()
        wants_prior = side_by_side.is_shown() or self.table.selected is None
        if not (wants_prior and self.follow_up.show_side_by_side()):
            self._show_alone()

    def _show_alone(self) -> None:
        self.show_ct(self.ct_selector.currentNode())
        if self.table.selected:
            self.logic.jumpToNodule(self.table.selected)

    def _prepare_views(self) -> None:
        self._picker.stop()
        self.show_ct(self.ct_selector.currentNode())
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
        self.candidates.deselect()
        self.table.select(nodule)
        if side_by_side.is_shown():
            self._look_at_selection()
        else:
            self.logic.jumpToNodule(nodule)

    def _toggle_tool(self, tool: qt.QAbstractButton) -> None:
        wanted = tool.checked
        self._picker.stop()
        if not (wanted and self._may_edit(self.ct_selector.currentNode())):
            tool.checked = False
            return
        # The pointer may already be on the place, so the views must not move.
        if not side_by_side.is_shown_for(self.ct_selector.currentNode()):
            self.show_ct(self.ct_selector.currentNode())
        self._tool, tool.checked, self._escape.enabled = tool, True, True
        self._picker.start(takes_drags=tool is self.add_button)
        if tool is self.add_button:
            self.say(_("Click the nodule, or drag across its longest diameter. Esc cancels."))
        else:
            self.say(_("Click the place in a slice view. Esc cancels."))

    def _tool_stopped(self) -> None:
        for tool in (self.add_button, self.correct.include_button, self.correct.exclude_button):
            tool.checked = False
        self._escape.enabled = False
        self.say("")

    def _clicked(self, point_mm: Point) -> None:
        if self._tool is self.add_button:
            self._segment(Request(point_mm))
        else:
            self.correct.click_at(point_mm, include=self._tool is self.correct.include_button)

    def _force(self) -> None:
        if self._refused:
            self._segment(self._refused, force=True)

    def _segment(self, request: Request, force: bool = False) -> None:
        volume = self.ct_selector.currentNode()
        if not self._may_edit(volume):
            return
        listed = {nodule.segmentId for nodule in self.table.nodules}

        def done(nodule: SceneNodule | None, error: Exception | None) -> None:
            is_current = volume is self.ct_selector.currentNode()
            if error:
                self.report(error)
                if isinstance(error, NoNoduleError) and is_current:
                    self._refused, self.force_button.visible = request, True
            elif nodule and is_current:
                self.say(
                    _("That is {name}, already listed.").format(name=nodule.name) if nodule.segmentId in listed else ""
                )
                self._present(nodule)
            else:
                self.logic.hideNodulesOf(volume)

        self.correct.forget_undoable()
        with self.reporting():
            self.logic.startNodule(volume, request.click_mm, done, force, request.diameter_mm)
            self.say(_("Segmenting..."))

    def _open(self) -> None:
        folder = dialogs.choose_folder(self.widget, _("Open a results folder or a batch"))
        if folder and batch_of(folder):
            self.say("")
            self.worklist.open_batch(folder)
            self.refresh()
        elif folder:
            self.attempt(lambda: self._open_folder(folder))

    def _open_folder(self, folder: Path) -> None:
        try:
            volume = self.logic.openResults(folder)
        except InputError as error:
            if error.kind != "which_ct":
                raise
            path = dialogs.open_path(self.widget, _("Choose the CT of these results, or one of its DICOM files"))
            if path is None:
                raise
            volume = self.logic.openResults(folder, path)
        self._turn_to(volume)

    def _batch_options(self) -> BatchOptions:
        words = _("Each chest is searched for nodules. The points of a markups file beside a scan are outlined too.")
        return BatchOptions({"find": True, "weights": self.logic.weights}, words)

    def _open_case(self, folder: Path, volume: Volume) -> None:
        """Opens a case of a batch. If every click was refused, its folder holds no results yet."""
        if holds_results(folder):
            self.logic.openResults(folder, volume)
        else:
            tie_to_folder(worksheet_of(volume), folder)
        self._turn_to(volume)

    def _save_case(self, folder: Path, volume: Volume) -> None:
        """Saves a case of a batch, unless it has no results and the reader has added none."""
        if self.logic.segmentationNode(volume):
            self.say(" ".join(self.logic.saveResults(volume, folder)))

    def _nodes_of(self, volume: Volume | None) -> list[slicer.vtkMRMLDisplayableNode]:
        node = self.logic.segmentationNode(volume)
        return [*lines_of(node), node] if node else []

    def _turn_to(self, volume: Volume) -> None:
        self.ct_selector.setCurrentNode(volume)
        self.show_ct(volume)
        fit_views()
        self._show_alone()
        if self._study.unreviewed:
            self.candidates.widget.collapsed = False
