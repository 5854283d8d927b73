"""The module's panel. It shows what the logic reports and holds no results of its own."""

from collections.abc import Callable
from subprocess import CalledProcessError

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError, NoNoduleError
from ctassist.nodule.style import LUNG_WINDOW_HU
from ctassist.scan.grid import Point
from CTAssistLib import dependencies
from CTAssistLib.messages import describe_error
from CTAssistLib.widgets import button, ct_selector, label, row
from CTAssistLib.worker import WorkerDiedError, WorkerError
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.picker import PointPicker
from LungNoduleSegLib.store import SceneNodule
from LungNoduleSegLib.table import NoduleTable, details

CHOSEN_CT_ROLE = "CT"


class Panel:
    def __init__(self, logic: LungNoduleSegLogic) -> None:
        self.logic = logic
        self._picker = PointPicker(self._picked, self._picking_stopped)
        self._refused: tuple[slicer.vtkMRMLScalarVolumeNode, Point] | None = None
        self._missing = dependencies.missing_packages()

        self.ct_selector = ct_selector()
        self.install_button = button(_("Install PyTorch and safetensors"), self._install)
        self.add_button = button(_("Add nodule"), self._toggle_picking)
        self.add_button.checkable = True
        self.cancel_button = button(_("Cancel"), logic.cancel)
        self.force_button = button(_("Segment anyway"), self._force)
        self.table = NoduleTable()
        self.jump_button = button(_("Go to"), self._with_selected(self._jump))
        self.edit_button = button(_("Edit mask"), self._with_selected(self._edit))
        self.delete_button = button(_("Delete"), self._with_selected(self._delete))
        self.export_button = button(_("Export CSV"), self._export)
        self.status, self.details, self.device = label(), label(), label()
        self.notice = label(_("Research software, not a medical device. Review every result on the images."))
        self.notice.styleSheet = "font-weight: bold"

        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.addWidget(self.notice)
        form = qt.QFormLayout()
        form.addRow(_("CT:"), self.ct_selector)
        layout.addLayout(form)
        layout.addWidget(self.install_button)
        layout.addLayout(row(self.add_button, self.cancel_button))
        for widget in (self.status, self.force_button, self.table.widget, self.details):
            layout.addWidget(widget)
        layout.addLayout(row(self.jump_button, self.edit_button, self.delete_button, self.export_button))
        layout.addWidget(self.device)

        self.ct_selector.connect("currentNodeChanged(vtkMRMLNode*)", self._ct_changed)
        self.ct_selector.connect("nodeActivated(vtkMRMLNode*)", self._show_ct)
        self.table.widget.connect("itemSelectionChanged()", self._show_selection)
        self.table.widget.connect("cellClicked(int,int)", self._with_selected(self._jump))
        logic.onChanged, logic.onWorkerError = self.refresh, self._report
        self.refresh()

    def enter(self) -> None:
        self._missing = dependencies.missing_packages()
        if not self._missing:
            try:
                self.logic.prepare()
            except WorkerError as error:
                self._report(error)
        self.refresh()

    def exit(self) -> None:
        self._picker.stop()

    def close(self) -> None:
        self._picker.stop()
        self.ct_selector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._ct_changed)
        self.logic.onChanged, self.logic.onWorkerError = lambda: None, lambda error: None

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        # A scene that has just been opened remembers which CT was being worked on.
        if chosen := self.logic.getParameterNode().GetNodeReference(CHOSEN_CT_ROLE):
            self.ct_selector.setCurrentNode(chosen)
        volume = self.ct_selector.currentNode()
        self.table.show(self.logic.nodules(volume))
        self.install_button.visible = bool(self._missing)
        self.add_button.enabled = volume is not None and not self._missing
        self.cancel_button.visible = self.logic.pendingClicks > 0
        self.export_button.enabled = any(nodule.measurements for nodule in self.table.nodules)
        if self._missing:
            self.device.text = _("Not installed yet: {names}.").format(names=", ".join(self._missing))
        elif self.logic.deviceName:
            self.device.text = _("Running on: {device}").format(device=self.logic.deviceName)
        else:
            self.device.text = _("Loading the network...") if self.logic.worker.pid else _("The network is not loaded.")
        self.force_button.visible = self._refused is not None
        self._show_selection()

    def _say(self, text: str) -> None:
        self.status.text = text
        self._refused = None
        self.force_button.visible = False

    def _report(self, error: Exception) -> None:
        if isinstance(error, WorkerDiedError):
            self._say(_("The background process stopped unexpectedly. Your nodules are safe; click again to go on."))
        else:
            self._say(describe_error(error))

    def _ct_changed(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        self._picker.stop()
        self._say("")
        if not slicer.mrmlScene.IsBatchProcessing():
            self.logic.getParameterNode().SetNodeReferenceID(CHOSEN_CT_ROLE, volume.GetID() if volume else None)
            self.refresh()

    def _show_ct(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        """The user must be looking at the CT that the click goes to, and only at its own nodules."""
        if volume is not None:
            views = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
            if any(view.GetBackgroundVolumeID() != volume.GetID() for view in views):
                slicer.util.setSliceViewerLayers(background=volume)
            display = volume.GetDisplayNode()
            if display and display.GetAutoWindowLevel():
                display.SetAutoWindowLevel(False)
                display.SetWindowLevelMinMax(*LUNG_WINDOW_HU)
            self.logic.showOnlyNodulesOf(volume)

    def _show_selection(self) -> None:
        nodule = self.table.selected
        self.details.text = details(nodule) if nodule else ""
        for control in (self.jump_button, self.edit_button, self.delete_button):
            control.enabled = nodule is not None

    def _toggle_picking(self) -> None:
        if self._picker.active:
            self._picker.stop()
            return
        self._show_ct(self.ct_selector.currentNode())
        self._picker.start()
        self._say(_("Click the nodule in a slice view."))

    def _picking_stopped(self) -> None:
        self.add_button.checked = False
        self._say("")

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
                self._say(text.format(name=nodule.name))
                self.table.select(nodule)
            elif error:
                self._report(error)
                if isinstance(error, NoNoduleError) and volume is self.ct_selector.currentNode():
                    self._refused = (volume, click_mm)
                    self.force_button.visible = True

        try:
            self.logic.startNodule(volume, click_mm, done, force)
            self._say(_("Segmenting..."))
        except (InputError, WorkerError, dependencies.SetUpError, OSError) as error:
            self._report(error)

    def _with_selected(self, action: Callable[[SceneNodule], None]) -> Callable[[], None]:
        return lambda: action(nodule) if (nodule := self.table.selected) else None

    def _jump(self, nodule: SceneNodule) -> None:
        self._show_ct(nodule.volumeNode)
        self.logic.jumpToNodule(nodule)

    def _edit(self, nodule: SceneNodule) -> None:
        self._jump(nodule)
        # Segment Editor is set up first: entered with nothing chosen, it picks a segmentation itself.
        editor = slicer.util.getModuleWidget("SegmentEditor")
        editor.selectParameterNode()
        editor.editor.setSegmentationNode(nodule.segmentationNode)
        editor.editor.setSourceVolumeNode(nodule.volumeNode)
        editor.editor.setCurrentSegmentID(nodule.segmentId)
        slicer.util.selectModule("SegmentEditor")

    def _delete(self, nodule: SceneNodule) -> None:
        if not nodule.edited or slicer.util.confirmOkCancelDisplay(_("Delete this nodule and your edits to it?")):
            self.logic.removeNodule(nodule)
            self._say(_("Deleted {name}.").format(name=nodule.name))

    def _export(self) -> None:
        path = qt.QFileDialog.getSaveFileName(self.widget, _("Export measurements"), "nodules.csv", "CSV (*.csv)")
        if path:
            try:
                self.logic.exportCsv(self.ct_selector.currentNode(), path)
                self._say(_("Wrote {path}.").format(path=path))
            except OSError as error:
                self._report(error)

    def _install(self) -> None:
        try:
            dependencies.install_missing()
        except dependencies.SetUpError as error:
            self._report(error)
        except CalledProcessError:
            self._say(_("The installation failed. Check the internet connection; the Python console has details."))
        self.enter()
