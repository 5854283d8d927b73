"""The module's panel."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.errors import NoNoduleError
from ctassist.nodule.style import LUNG_WINDOW_HU
from ctassist.scan.grid import Point
from CTAssistLib.panel import ModulePanel
from CTAssistLib.views import open_segment_editor, set_default_window
from CTAssistLib.widgets import button, label, row
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.picker import PointPicker
from LungNoduleSegLib.store import SceneNodule
from LungNoduleSegLib.table import NoduleTable, details


class Panel(ModulePanel[LungNoduleSegLogic]):
    def __init__(self, logic: LungNoduleSegLogic) -> None:
        super().__init__(logic)
        self._picker = PointPicker(self._picked, self._picking_stopped)
        self._refused: tuple[slicer.vtkMRMLScalarVolumeNode, Point] | None = None
        self.add_button = button(_("Add nodule"), self._toggle_picking)
        self.add_button.checkable = True
        self.force_button = button(_("Segment anyway"), self._force)
        self.table, self.details = NoduleTable(), label()
        self.jump_button = button(_("Go to"), self._with_selected(self._jump))
        self.edit_button = button(_("Edit mask"), self._with_selected(self._edit))
        self.delete_button = button(_("Delete"), self._with_selected(self._delete))
        self.export_button = button(_("Export CSV"), self._export)

        self.layout.addLayout(row(self.add_button, self.cancel_button))
        for widget in (self.status, self.force_button, self.table.widget, self.details):
            self.layout.addWidget(widget)
        self.layout.addLayout(row(self.jump_button, self.edit_button, self.delete_button, self.export_button))
        self.table.widget.connect("itemSelectionChanged()", self._show_selection)
        self.table.widget.connect("cellClicked(int,int)", self._with_selected(self._jump))
        self.finish()

    def exit(self) -> None:
        self._picker.stop()

    def show(self, volume: slicer.vtkMRMLScalarVolumeNode | None, can_run: bool) -> None:
        self.table.show(self.logic.nodules(volume))
        self.add_button.enabled = can_run
        self.export_button.enabled = any(nodule.measurements for nodule in self.table.nodules)
        self.force_button.visible = self._refused is not None
        self._show_selection()

    def show_ct(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        super().show_ct(volume)
        set_default_window(volume, LUNG_WINDOW_HU)
        self.logic.showOnlyNodulesOf(volume)

    def say(self, text: str) -> None:
        super().say(text)
        self._refused = None
        self.force_button.visible = False

    def _show_selection(self) -> None:
        nodule = self.table.selected
        self.details.text = details(nodule) if nodule else ""
        for control in (self.jump_button, self.edit_button, self.delete_button):
            control.enabled = nodule is not None

    def _toggle_picking(self) -> None:
        if self._picker.active:
            self._picker.stop()
            return
        self.show_ct(self.ct_selector.currentNode())
        self._picker.start()
        self.say(_("Click the nodule in a slice view."))

    def _picking_stopped(self) -> None:
        self.add_button.checked = False
        self.say("")

    def _picked(self, click_mm: Point) -> None:
        self._segment(self.ct_selector.currentNode(), click_mm, force=False)

    def _force(self) -> None:
        if self._refused:
            self._segment(*self._refused, force=True)

    def _segment(self, volume: slicer.vtkMRMLScalarVolumeNode, click_mm: Point, force: bool) -> None:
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

    def _with_selected(self, action: Callable[[SceneNodule], None]) -> Callable[[], None]:
        return lambda: action(nodule) if (nodule := self.table.selected) else None

    def _jump(self, nodule: SceneNodule) -> None:
        self.show_ct(nodule.volumeNode)
        self.logic.jumpToNodule(nodule)

    def _edit(self, nodule: SceneNodule) -> None:
        self._jump(nodule)
        open_segment_editor(nodule.volumeNode, nodule.segmentationNode, nodule.segmentId)

    def _delete(self, nodule: SceneNodule) -> None:
        if not nodule.edited or slicer.util.confirmOkCancelDisplay(_("Delete this nodule and your edits to it?")):
            self.logic.removeNodule(nodule)
            self.say(_("Deleted {name}.").format(name=nodule.name))

    def _export(self) -> None:
        path = qt.QFileDialog.getSaveFileName(self.widget, _("Export measurements"), "nodules.csv", "CSV (*.csv)")
        if path:
            with self.reporting():
                self.logic.exportCsv(self.ct_selector.currentNode(), path)
                self.say(_("Wrote {path}.").format(path=path))
