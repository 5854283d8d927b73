"""The module's panel, in the order of the work: choose, preview, upscale, compare."""

from dataclasses import asdict
from enum import IntEnum
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from ctassist.errors import InputError
from ctassist.nodule import phantom
from ctassist.scan import Point, Scan
from ctassist.superres.preview import WINDOW_HU, Preview
from ctassist.superres.task import Task
from CTAssistLib import dialogs, views
from CTAssistLib.batch_box import BatchOptions
from CTAssistLib.database import add_to_database
from CTAssistLib.messages import describe_error
from CTAssistLib.panel import ModulePanel
from CTAssistLib.widgets import (
    WARNING_STYLE,
    add_parts,
    column,
    hint,
    label,
    main_button,
    node_selector,
    pixmap,
    row,
    tool_button,
)
from CTSuperResLib.batch_list import BatchList
from CTSuperResLib.choice import ModeChoice
from CTSuperResLib.estimate import TimeEstimate, describe_result
from CTSuperResLib.logic import CTSuperResLogic, Volume
from CTSuperResLib.network_label import NetworkLabel
from CTSuperResLib.region import add_roi_in_view
from CTSuperResLib.wipe import Wipe

PREVIEW_PIXELS = 140
WIPE_STEPS = 200


class Output(IntEnum):
    """The rows of the 'Write to' list."""

    VOLUME = 0
    FILE = 1
    DICOM = 2


class UpscalingPanel(ModulePanel[CTSuperResLogic]):
    def __init__(self, logic: CTSuperResLogic) -> None:
        super().__init__(logic)
        self._estimate = TimeEstimate(logic, self.refresh)
        self._running: Task | None = None
        self._roi_observer = VTKObservationMixin()
        self.wipe = Wipe()
        self._add_settings()
        self._add_actions()
        self._add_comparison()
        self.batch_list = BatchList(self._batch_options, self._show_pair, self.attempt)
        self.layout.addWidget(self.batch_list.widget)
        self.finish()
        logic.progressed.connect(self._show_time_left)

    def _add_settings(self) -> None:
        self.choice, self.output_selector = ModeChoice(self._settings_changed), qt.QComboBox()
        self.output_selector.addItems([_("A new volume"), _("A NRRD or NIfTI file"), _("A DICOM series")])
        self.roi_selector = node_selector("vtkMRMLMarkupsROINode", _("Whole volume"))
        self.roi_button = tool_button(
            _("New box"), "region", self._add_roi, key="N", tip=_("Add a box in the red view, and drag its handles")
        )
        self.estimate, self.networks = label(), NetworkLabel(self.logic)
        self.form.addRow(_("Make:"), self.choice.layout)
        region = row(self.roi_selector, self.roi_button)
        region.setStretch(0, 1)
        self.form.addRow(_("Region:"), region)
        self.form.addRow(_("Write to:"), self.output_selector)
        self.form.addRow(self.estimate)
        self.output_selector.connect("currentIndexChanged(int)", self.refresh)
        self.roi_selector.connect("currentNodeChanged(vtkMRMLNode*)", self._settings_changed)

    def _add_actions(self) -> None:
        self.preview_button = tool_button(
            _("Preview"), "search", self._preview, key="P", tip=_("Try it on the middle of the red view")
        )
        self.start_button = main_button(_("Upscale"), self._upscale)
        self.preview = qt.QLabel()
        self.preview.setAlignment(qt.Qt.AlignCenter)
        self.preview_box = column(self.preview, _ends(_("Original"), _("Upscaled")))
        self.preview_box.visible = False
        actions = row(self.preview_button)
        actions.setStretch(0, 1)
        actions.addWidget(self.start_button, 2)
        actions.addWidget(self.cancel_button)
        add_parts(self.layout, actions, self.progress, self.status, self.preview_box)

    def _add_comparison(self) -> None:
        self.wipe_button = tool_button(
            _("Compare with the original"), "compare", self._toggle_wipe, key="W", checkable=True
        )
        self.wipe_slider = qt.QSlider(qt.Qt.Horizontal)
        self.wipe_slider.maximum, self.wipe_slider.value = WIPE_STEPS, WIPE_STEPS // 2
        self.wipe_slider.connect("valueChanged(int)", lambda value: self.wipe.move_to(value / WIPE_STEPS))
        self.wipe.stopped.connect(self._show_wipe)
        self.wipe_box = column(row(self.wipe_slider, qt.QLabel(_("Left: original"))))
        self.wipe_box.toolTip = _("The original is left of the line, and the upscaled scan right of it.")
        comparison = row(self.wipe_button, self.wipe_box)
        comparison.setStretch(1, 1)
        self.caveat = hint(
            _(
                "The result is not for measurement or dose calculation. "
                "The added detail is a network's guess, and is unproven on patients' native scans."
            )
        )
        add_parts(self.layout, comparison, self.networks.label, self.caveat)

    def sample(self) -> tuple[Scan, Point]:
        return phantom.chest(), phantom.NODULE_CENTRE_MM

    def enter(self) -> None:
        self._estimate.forget()
        super().enter()

    def exit(self) -> None:
        self.preview_box.visible = False
        self.wipe.stop()

    def close(self) -> None:
        self.batch_list.close()
        self._roi_observer.removeObservers()
        self.roi_selector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._settings_changed)
        self.roi_selector.setMRMLScene(None)
        super().close()

    def show(self, volume: Volume | None, can_run: bool) -> None:
        self.preview_button.enabled = self.start_button.enabled = can_run and not self.logic.pendingJobs
        self.roi_button.enabled = volume is not None
        self.wipe_button.visible = volume is not None and bool(self.logic.results(volume))
        self._show_wipe()
        self.estimate.text = self.estimate.styleSheet = ""
        task = self._planned(volume) if volume else None
        # A hidden panel does not take the worker's time.
        self.networks.show(task.steps if task and self.widget.visible else None)
        if task:
            duration = self._estimate.duration(task) if self.widget.visible else ""
            self.estimate.text = f"{describe_result(task)} {duration}"

    def _planned(self, volume: Volume) -> Task | None:
        """Returns what the settings would do, or else shows why they cannot."""
        try:
            task = self.logic.plan(volume, self.choice.request, self.roi_selector.currentNode())
            if self.output_selector.currentIndex == Output.VOLUME and not self.logic.pendingJobs:
                task.require_memory(self.logic.availableMemory())
        except InputError as error:
            self.estimate.text, self.estimate.styleSheet = describe_error(error), WARNING_STYLE
            self.start_button.enabled = False
            self.preview_button.enabled &= error.kind in ("no_memory", "empty_region", "too_wide")
            return None
        return task

    def _settings_changed(self) -> None:
        self.preview_box.visible = False
        self._roi_observer.removeObservers()
        roi = self.roi_selector.currentNode()
        if roi:
            for event in (roi.PointModifiedEvent, "ModifiedEvent"):
                self._roi_observer.addObserver(roi, event, self._roi_changed)
        self.refresh()

    def _roi_changed(self, *_event: object) -> None:
        self.refresh()

    def _add_roi(self) -> None:
        self.attempt(lambda: self.roi_selector.setCurrentNode(add_roi_in_view(self.ct_selector.currentNode())))

    def _preview(self) -> None:
        volume, request = self.ct_selector.currentNode(), self.choice.request

        def done(preview: Preview | None, error: Exception | None) -> None:
            if error:
                self.report(error)
            elif preview and (volume, request) == (self.ct_selector.currentNode(), self.choice.request):
                self.preview.setPixmap(pixmap(preview.picture(PREVIEW_PIXELS, views.window_of(volume) or WINDOW_HU)))
                self.preview_box.visible = True

        self.attempt(lambda: self.logic.startPreview(volume, request, done))

    def _upscale(self) -> None:
        volume, roi = self.ct_selector.currentNode(), self.roi_selector.currentNode()
        path = None
        if self.output_selector.currentIndex != Output.VOLUME:
            path = self._ask_for_path()
            if path is None:
                return

        def done(result: Volume | Path | None, error: Exception | None) -> None:
            self._running = None
            if error:
                self.report(error)
            elif isinstance(result, Path):
                self._say_written(result)
            elif result:
                self._show_result(volume, result, roi)

        with self.reporting():
            task = self.logic.plan(volume, self.choice.request, roi)
            self.logic.startUpscaling(volume, self.choice.request, roi, path, done)
            self._running = task
            self.say(_("Upscaling..."))

    def _ask_for_path(self) -> Path | None:
        if self.output_selector.currentIndex == Output.FILE:
            return dialogs.save_path(self.widget, _("A new file"), "upscaled.nrrd", ".nii", ".nii.gz")
        folder = dialogs.choose_folder(self.widget, _("Where to make the series' folder"))
        return folder / f"AI-upscaled-{self.choice.request.tag}" if folder else None

    def _show_time_left(self, done: int, _total: int) -> None:
        text = self._estimate.time_left(self._running, done) if self._running else ""
        self.progress.format = text or "%p%"

    def _say_written(self, path: Path) -> None:
        if path.is_dir() and add_to_database(path.iterdir(), copy=False):
            self.say(_("Wrote {path}, and added it to the DICOM database.").format(path=path))
        else:
            self.say(_("Wrote {path}.").format(path=path))

    def _show_result(self, source: Volume, result: Volume, roi: slicer.vtkMRMLMarkupsROINode | None) -> None:
        self.say(_("Added {name}.").format(name=result.GetName()))
        # The user may have gone on to another module or patient meanwhile, whose views must stay.
        if not self.widget.visible or source is not self.ct_selector.currentNode():
            return
        if roi:
            roi.SetDisplayVisibility(False)
        self.preview_box.visible = False
        point_mm = views.viewed_point()
        self.wipe.start(source, result)
        views.fit_views(point_mm)
        self._show_wipe()

    def _batch_options(self) -> BatchOptions:
        is_dicom = self.output_selector.currentIndex == Output.DICOM
        values = asdict(self.choice.request) | {
            "format": "dicom" if is_dicom else "nrrd",
            "weights": self.logic.weights,
        }
        words = _("{make}, of each whole scan, as {output}.")
        output = _("a DICOM series") if is_dicom else _("a NRRD file")
        return BatchOptions(values, words.format(make=self.choice.words, output=output))

    def _show_pair(self, source: Volume, result: Volume) -> None:
        self.ct_selector.setCurrentNode(source)
        self.show_ct(source)
        self._show_result(source, result, None)
        self.refresh()

    def _toggle_wipe(self) -> None:
        volume = self.ct_selector.currentNode()
        results = self.logic.results(volume)
        if self.wipe_button.checked and results:
            viewed = views.viewed_volume()
            self.wipe.start(volume, viewed if viewed in results else results[-1])
        else:
            self.wipe.stop()
        self._show_wipe()

    def _show_wipe(self) -> None:
        self.wipe_button.checked = self.wipe_box.visible = self.wipe.is_on


def _ends(left: str, right: str) -> qt.QHBoxLayout:
    """Two captions, each centred in its half."""
    captions = hint(left), hint(right)
    for caption in captions:
        caption.setAlignment(qt.Qt.AlignCenter)
    return row(*captions)
