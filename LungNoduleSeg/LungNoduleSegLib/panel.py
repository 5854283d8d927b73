"""The module's panel. Until there is a nodule it shows only the CT and one button."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.errors import NoNoduleError
from ctassist.nodule import phantom
from ctassist.nodule.export.style import LUNG_WINDOW_HU
from ctassist.scan.grid import Point
from ctassist.scan.scan import Scan
from CTAssistLib.panel import ModulePanel
from CTAssistLib.views import open_segment_editor, set_default_window
from CTAssistLib.widgets import button, column, label, row, shortcut
from LungNoduleSegLib import outlining
from LungNoduleSegLib.correct_box import CorrectBox
from LungNoduleSegLib.describe_box import DescribeBox
from LungNoduleSegLib.follow_up_box import FollowUpBox
from LungNoduleSegLib.logic import LungNoduleSegLogic, Volume
from LungNoduleSegLib.picker import PointPicker
from LungNoduleSegLib.sign_off_box import SignOffBox
from LungNoduleSegLib.store import SceneNodule
from LungNoduleSegLib.table import NoduleTable, details


class Panel(ModulePanel[LungNoduleSegLogic]):
    def __init__(self, logic: LungNoduleSegLogic) -> None:
        super().__init__(logic)
        self._picker = PointPicker(self._picked, self._picking_stopped)
        self._picking_for = None
        self._refused: tuple[Volume, Point] | None = None
        self._study, self._can_run = logic.study(None), False
        self.add_button = button(_("Add nodule"), lambda: self._toggle_picking(self.add_button))
        self.add_button.checkable, self.add_button.toolTip = True, _("Then click the nodule in a slice view (N)")
        self.force_button = button(_("Segment anyway"), self._force)
        self.table, self.details = NoduleTable(), label()
        self.jump_button = button(_("Go to"), self._with_selected(self._jump))
        self.edit_button = button(_("Edit mask"), self._with_selected(self._edit))
        self.delete_button = button(_("Delete"), self._with_selected(self._delete))
        self.correct = CorrectBox(self._toggle_picking, self._correct)
        self.describe, self.follow_up, self.sign_off = (
            DescribeBox(logic, self.attempt),
            FollowUpBox(self),
            SignOffBox(self),
        )

        actions = row(self.jump_button, self.edit_button, self.delete_button)
        self.results = column(self.table.widget, self.details, actions, self.correct.widget, self.describe.fold.widget)
        self.layout.addLayout(row(self.add_button, self.cancel_button))
        for widget in (
            self.status,
            self.force_button,
            self.results,
            self.follow_up.fold.widget,
            self.sign_off.fold.widget,
        ):
            self.layout.addWidget(widget)
        self.table.widget.connect("itemSelectionChanged()", self._show_selection)
        self.table.widget.connect("cellClicked(int,int)", self._with_selected(self._jump))
        keys = {"N": self.add_button.click, **self.correct.shortcuts}
        self._shortcuts = [shortcut(self.widget, key, action) for key, action in keys.items()]
        self.finish()

    def sample(self) -> tuple[Scan, Point]:
        return phantom.chest(), phantom.NODULE_CENTRE_MM

    def exit(self) -> None:
        self._picker.stop()

    def close(self) -> None:
        self.follow_up.close()
        super().close()

    def show(self, volume: Volume | None, can_run: bool) -> None:
        self._study, self._can_run = self.logic.study(volume), can_run
        self.table.show(self.logic.nodules(volume), reviewed=self._study.review is not None)
        self.add_button.enabled = can_run
        self.force_button.visible = self._refused is not None
        self.results.visible = bool(self.table.nodules)
        self.follow_up.fold.widget.visible = bool(self.table.nodules) or self.logic.hasOtherNodules(volume)
        self.sign_off.fold.widget.visible = bool(self._study.entries or self._study.gone)
        self.follow_up.show(volume, self._study, can_run)
        self.sign_off.show(self._study)
        self._show_selection()

    def show_ct(self, volume: Volume | None) -> None:
        super().show_ct(volume)
        set_default_window(volume, LUNG_WINDOW_HU)
        self.logic.showOnlyNodulesOf(volume)

    def say(self, text: str) -> None:
        super().say(text)
        self._refused = None
        self.force_button.visible = False

    def attempt(self, action: Callable[[], object]) -> None:
        with self.reporting():
            self.say("")
            action()

    def _show_selection(self) -> None:
        nodule = self.table.selected
        lines = [details(nodule, self._study)] if nodule else []
        if names := self.logic.foreignSegments(self.ct_selector.currentNode()):
            lines.append(_("Not added by a click, and so in no report: {names}.").format(names=", ".join(names)))
        self.details.text = "\n".join(lines)
        for control in (self.jump_button, self.edit_button, self.delete_button):
            control.enabled = nodule is not None
        self.correct.show(nodule, self._can_run, busy=self.logic.pendingJobs > 0)
        self.describe.show(nodule, self._study)

    def _toggle_picking(self, source: qt.QPushButton) -> None:
        wanted = source.checked
        self._picker.stop()
        if wanted:
            self.show_ct(self.ct_selector.currentNode())
            self._picking_for, source.checked = source, True
            self._picker.start()
            self.say(
                _("Click the nodule in a slice view.")
                if source is self.add_button
                else _("Click the place in a slice view.")
            )

    def _picking_stopped(self) -> None:
        for source in (self.add_button, self.correct.include_button, self.correct.exclude_button):
            source.checked = False
        self.say("")

    def _picked(self, point_mm: Point) -> None:
        volume = self.ct_selector.currentNode()
        if self._picking_for is self.add_button:
            self._segment(volume, point_mm, force=False)
            return
        with self.reporting():
            self._correct(outlining.clicking(volume, point_mm, self._picking_for is self.correct.include_button))

    def _force(self) -> None:
        if self._refused:
            self._segment(*self._refused, force=True)

    def _segment(self, volume: Volume, click_mm: Point, force: bool) -> None:
        listed = {nodule.segmentId for nodule in self.table.nodules}

        def done(nodule: SceneNodule | None, error: Exception | None) -> None:
            if nodule:
                text = _("That is {name}, already listed.") if nodule.segmentId in listed else _("Added {name}.")
                self.say(text.format(name=nodule.name))
                self.table.select(nodule)
            elif error:
                self.report(error)
                if isinstance(error, NoNoduleError) and volume is self.ct_selector.currentNode():
                    self._refused = (volume, click_mm)
                    self.force_button.visible = True

        with self.reporting():
            self.logic.startNodule(volume, click_mm, done, force)
            self.say(_("Segmenting..."))

    def _correct(self, change: outlining.Change) -> None:
        if nodule := self.table.selected:
            self.attempt(
                lambda: self.logic.startCorrection(
                    nodule, change, lambda _, error: self.report(error) if error else None
                )
            )

    def _with_selected(self, action: Callable[[SceneNodule], None]) -> Callable[[], None]:
        return lambda: action(nodule) if (nodule := self.table.selected) else None

    def _jump(self, nodule: SceneNodule) -> None:
        self.show_ct(nodule.volumeNode)
        self.logic.jumpToNodule(nodule)

    def _edit(self, nodule: SceneNodule) -> None:
        self._jump(nodule)
        open_segment_editor(nodule.volumeNode, nodule.segmentationNode, nodule.segmentId)

    def _delete(self, nodule: SceneNodule) -> None:
        notes = nodule.edits.notes
        has_work = nodule.edited or notes.type or notes.lobe or notes.comment or notes.benign or self._study.review
        if not has_work or slicer.util.confirmOkCancelDisplay(_("Delete this nodule and your edits to it?")):
            self.logic.removeNodule(nodule)
            self.say(_("Deleted {name}.").format(name=nodule.name))
