"""What every module's panel has: the CT and its patient, set-up, progress, status and device."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from ctassist.errors import InputError
from ctassist.scan import Point, Scan
from ctassist.worker.child import CancelledError, WorkerError
from CTAssistLib import dependencies, views
from CTAssistLib.controls import ControlGuard, PromptSelector
from CTAssistLib.ct_box import CtBox
from CTAssistLib.logic import WorkerLogic
from CTAssistLib.messages import describe_error, translated
from CTAssistLib.nodes import Volume
from CTAssistLib.results import show_results_of
from CTAssistLib.sources import acquired
from CTAssistLib.transforms import unstraighten
from CTAssistLib.volumes import add_volume
from CTAssistLib.weights_box import WeightsBox
from CTAssistLib.widgets import (
    WARNING_STYLE,
    add_parts,
    button,
    hint,
    label,
    main_button,
    revealer,
    section,
    set_text,
    tool_button,
)

FIT_HEIGHT_MS = 50
# What a table of results needs. A panel is this wide from the start, so that a first result does not move the views.
WIDTH_IN_LINES = 28

Logic = TypeVar("Logic", bound=WorkerLogic)


class ModulePanel(Generic[Logic]):
    """A module's panel. It holds no results of its own.

    A subclass adds its rows to `form` and `layout`, with `cancel_button`, `progress`, `status` and `outlines_button`
    where it wants them, and then calls `finish`. It implements `sample` and `show`.
    """

    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self._missing = dependencies.missing_packages()
        self.ct_box = CtBox(logic)
        self.ct_selector = self.ct_box.selector
        self.install_button = main_button(_("Install the missing packages"), self._install)
        self.cancel_button = button(_("Cancel"), logic.cancel)
        self.outlines_button = tool_button(
            _("Hide"), "eye", self._toggle_outlines, key="H", checkable=True, tip=_("Hide the outlines")
        )
        self.progress = qt.QProgressBar()
        self.status, self.device = label(), hint()
        self._reveal_status, self._reveal_patient = revealer(self.status), revealer(self.ct_box.widget)
        self.notice = hint(_("Research software, not a medical device. Review every result on the images."))
        self.sample_button = button(_("Load sample data"), self._load_sample)
        self.weights_box = WeightsBox(logic, self.report)
        self.gpu_button = button(_("Use the NVIDIA card (installs PyTorch)"), self._install_for_gpu)
        self.gpu_button.visible = False
        self.more = section(
            _("Sample data and weights"), self.sample_button, self.weights_box.row, self.device, self.gpu_button
        )

        self.widget = qt.QWidget()
        self.layout, self.form = qt.QVBoxLayout(self.widget), qt.QFormLayout()
        self.layout.setContentsMargins(4, 4, 4, 0)
        self.layout.setSpacing(4)
        self.layout.addStrut(WIDTH_IN_LINES * self.widget.fontMetrics().height())
        self._prompts, self._guard = PromptSelector(self.widget), ControlGuard(self.widget)
        add_parts(self.layout, self.ct_box.widget, self.weights_box.label, self.install_button, self.form)

    def finish(self) -> None:
        self.layout.addWidget(self.more)
        self.layout.addStretch(1)
        self.layout.addWidget(self.notice)
        for field in self.widget.findChildren(qt.QLineEdit):
            field.connect("returnPressed()", self._guard.release_keys)
        self.ct_box.ct_changed.connect(self._ct_changed)
        self.ct_box.ct_chosen.connect(self.show_ct)
        self.ct_box.scene_changed.connect(self.refresh)
        self.logic.changed.connect(self.refresh)
        self.logic.workerFailed.connect(self.report)
        self.logic.progressed.connect(self._show_progress)
        set_text(self.status, "")
        self.refresh()

    def sample(self) -> tuple[Scan, Point]:
        """A generated scan, and where to look. It needs no network connection."""
        raise NotImplementedError

    def show(self, volume: Volume | None, can_run: bool) -> None:
        """Brings the subclass's own widgets up to date."""
        raise NotImplementedError

    def result_nodes(self) -> list[slicer.vtkMRMLDisplayableNode]:
        """The segmentations and markups that `outlines_button` hides in the slice views."""
        return []

    def enter(self) -> None:
        """Called when the user opens the module."""
        unstraighten()
        self._missing = dependencies.missing_packages()
        self.gpu_button.visible = not self._missing and dependencies.can_use_gpu_with_torch()
        if not self._missing:
            with self.reporting():
                self.logic.prepare()
        self.refresh()
        self.ct_box.follow_views(True)
        viewed = views.viewed_volume()
        if viewed and acquired(viewed) is self.ct_selector.currentNode() and not views.is_side_by_side():
            show_results_of(viewed)

    def exit(self) -> None:
        """Called when the user leaves the module or changes the CT. A subclass ends what it has under way."""

    def leave(self) -> None:
        """Called when the user leaves the module."""
        self.ct_box.follow_views(False)
        self.exit()
        if self.outlines_button.checked:
            self.outlines_button.checked = False
            self._toggle_outlines()

    def close(self) -> None:
        self.exit()
        self.ct_box.close()
        self._prompts.close()
        self._guard.close()
        self.logic.changed.disconnect(self.refresh)
        self.logic.workerFailed.disconnect(self.report)
        self.logic.close()

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self.ct_box.refresh()
        self.install_button.visible = bool(self._missing)
        self.cancel_button.visible = self.logic.pendingJobs > 0
        if not self.logic.pendingJobs:
            self.progress.visible = False
        self.device.text = self._device_text()
        self.weights_box.show(can_run=not self._missing)
        volume = self.ct_selector.currentNode()
        with self.reporting():
            self.show(volume, can_run=volume is not None and not self._missing)
        self._guard.cover()
        self.outlines_button.checked = any(not display.GetVisibility2D() for display in self._result_displays())

    def show_ct(self, volume: Volume | None) -> None:
        """Shows a CT in the slice views: the user must be looking at the one that is worked on."""
        if volume is None:
            return
        layers = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
        if any(view.GetBackgroundVolumeID() != volume.GetID() for view in layers):
            point_mm = views.viewed_point()
            slicer.util.setSliceViewerLayers(background=volume)
            if point_mm is not None and not views.holds(volume, point_mm):
                views.fit_views()
        show_results_of(volume)

    def say(self, text: str) -> None:
        self.status.styleSheet = ""
        set_text(self.status, text)
        if text:
            self._reveal_status()

    def warn(self, text: str) -> None:
        """Works like `say`, on amber."""
        self.say(text)
        self.status.styleSheet = WARNING_STYLE

    def report(self, error: Exception) -> None:
        show = self.say if isinstance(error, CancelledError) else self.warn
        show(describe_error(error))

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Shows a refusal as the status, in place of raising it."""
        try:
            yield
        except (InputError, WorkerError, dependencies.SetUpError, OSError, MemoryError) as error:
            self.report(error)

    def attempt(self, action: Callable[[], object]) -> None:
        """Clears the status, runs `action`, and shows its refusal."""
        with self.reporting():
            self.say("")
            action()

    def _device_text(self) -> str:
        if self._missing:
            return str(_("Not installed yet: {names}.")).format(names=", ".join(self._missing))
        if self.logic.deviceName:
            return str(_("Running on: {device}")).format(device=translated(self.logic.deviceName))
        if self.logic.worker.pid:
            return str(_("Loading the network..."))
        return str(_("The network is not loaded."))

    def _result_displays(self) -> list[slicer.vtkMRMLDisplayNode]:
        return [node.GetDisplayNode() for node in self.result_nodes() if node and node.GetDisplayNode()]

    def _toggle_outlines(self) -> None:
        visible = not self.outlines_button.checked
        for display in self._result_displays():
            display.SetVisibility2D(visible)

    def _load_sample(self) -> None:
        scan, point_mm = self.sample()
        volume = add_volume(scan.hu, scan.grid, _("Generated phantom"))
        self.ct_selector.setCurrentNode(volume)
        self.show_ct(volume)
        views.fit_views()
        views.jump_to(point_mm)
        self.more.collapsed = True
        self.say(_("This scan is generated. It shows no patient."))

    def _show_progress(self, done: int, total: int) -> None:
        self.progress.maximum, self.progress.value, self.progress.visible = total, done, True

    def _ct_changed(self) -> None:
        self.exit()
        self.say("")
        self._reveal_patient()

    def _install(self) -> None:
        with self.reporting():
            dependencies.install_missing()
        self.enter()

    def _install_for_gpu(self) -> None:
        with self.reporting():
            dependencies.install_torch()
            # The worker chooses its device when it starts.
            self.logic.worker.restart()
        self.enter()


class PanelWidget(ScriptedLoadableModuleWidget):
    """Slicer's side of a panel."""

    def createPanel(self) -> ModulePanel:
        raise NotImplementedError

    def setup(self) -> None:
        super().setup()
        self.panel = self.createPanel()
        self.logic = self.panel.logic
        self.layout.addWidget(self.panel.widget)
        self._fitting = qt.QTimer()
        self._fitting.connect("timeout()", self._fit_height)

    def enter(self) -> None:
        self.panel.enter()
        self._fit_height()
        self._fitting.start(FIT_HEIGHT_MS)

    def exit(self) -> None:
        self._fitting.stop()
        self.panel.leave()

    def cleanup(self) -> None:
        self._fitting.stop()
        self.panel.close()

    def _fit_height(self) -> None:
        """Keeps the panel as tall as its wrapped text needs.

        From a module's second visit on, Slicer's scroll area keeps the height that it first worked out, and would
        crush the panel. No signal tells of a new width or a longer label, so a timer calls this.
        """
        widget = self.panel.widget
        widget.setMinimumHeight(max(widget.heightForWidth(widget.width), 0))
