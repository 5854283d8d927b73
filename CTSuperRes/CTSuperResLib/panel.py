"""The module's panel."""

import tempfile
from pathlib import Path

import numpy as np
import qt
from PIL import Image
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from ctassist.errors import InputError
from ctassist.nodule import phantom
from ctassist.scan.grid import Point
from ctassist.scan.scan import Scan
from ctassist.superres.mode import MODES, Mode
from ctassist.superres.volume import wants_dicom
from CTAssistLib.messages import describe_error
from CTAssistLib.panel import ModulePanel
from CTAssistLib.widgets import button, label, node_selector, row
from CTSuperResLib.logic import CTSuperResLogic, Volume

TO_SCENE, TO_FILE, TO_DICOM = range(3)


class Panel(ModulePanel[CTSuperResLogic]):
    def __init__(self, logic: CTSuperResLogic) -> None:
        super().__init__(logic)
        self._speeds: dict[Mode, float] = {}
        self._measuring: tuple[Mode, int | None] | None = None
        self._roi_observer = VTKObservationMixin()
        self.mode_selector, self.output_selector = qt.QComboBox(), qt.QComboBox()
        texts = {False: _("Finer pixels, x{scale}"), True: _("Thinner slices, x{scale}")}
        self.mode_selector.addItems([texts[mode.through_plane].format(scale=mode.scale) for mode in MODES])
        self.output_selector.addItems([_("A new volume"), _("A NRRD or NIfTI file"), _("A DICOM series")])
        self.roi_selector = node_selector("vtkMRMLMarkupsROINode", _("Whole volume"))
        self.caveat = label(
            _(
                "The gain is measured on artificially reduced scans and is unproven on native ones. "
                "The result is not for measurement or dose calculation."
            )
        )
        self.estimate, self.preview, self.preview_caption = label(), qt.QLabel(), label()
        self.preview_button = button(_("Preview"), self._preview)
        self.start_button = button(_("Upscale"), self._upscale)

        self.form.addRow(_("Make:"), self.mode_selector)
        self.form.addRow(_("Region:"), self.roi_selector)
        self.form.addRow(_("Write to:"), self.output_selector)
        for widget in (self.caveat, self.estimate):
            self.layout.addWidget(widget)
        self.layout.addLayout(row(self.preview_button, self.start_button, self.cancel_button))
        for widget in (self.progress, self.status, self.preview, self.preview_caption):
            self.layout.addWidget(widget)
        self.mode_selector.connect("currentIndexChanged(int)", self._settings_changed)
        self.output_selector.connect("currentIndexChanged(int)", self.refresh)
        self.roi_selector.connect("currentNodeChanged(vtkMRMLNode*)", self._settings_changed)
        self.finish()

    @property
    def mode(self) -> Mode:
        return MODES[self.mode_selector.currentIndex]

    def sample(self) -> tuple[Scan, Point]:
        return phantom.chest(), phantom.NODULE_CENTRE_MM

    def exit(self) -> None:
        """A preview must not outlast the CT or the settings that it shows."""
        self.preview.clear()
        self.preview_caption.text = ""

    def close(self) -> None:
        self._roi_observer.removeObservers()
        self.roi_selector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._settings_changed)
        self.roi_selector.setMRMLScene(None)
        super().close()

    def show(self, volume: Volume | None, can_run: bool) -> None:
        self.preview_button.enabled = self.start_button.enabled = can_run and not self.logic.pendingJobs
        self.estimate.text = ""
        if volume is None:
            return
        try:
            task = self.logic.plan(volume, self.mode, self.roi_selector.currentNode())
            if self.output_selector.currentIndex == TO_SCENE and not self.logic.pendingJobs:
                task.require_memory(self.logic.availableMemory())
        except InputError as error:
            self.estimate.text, self.start_button.enabled = describe_error(error), False
            return
        size = _("Result: {shape} voxels, {megabytes} MB.").format(
            shape=" x ".join(map(str, task.layout.shape[::-1])), megabytes=f"{task.output_bytes / 1e6:,.0f}"
        )
        speed = self._speed()
        self.estimate.text = f"{size} {_duration(speed * np.prod(task.source.shape))}" if speed else size

    def _speed(self) -> float | None:
        """Asks the worker once for each mode."""
        mode, request = self.mode, (self.mode, self.logic.worker.pid)
        if mode not in self._speeds and self.logic.deviceName and self._measuring != request:
            self._measuring = request

            def measured(seconds: float) -> None:
                self._speeds[mode] = seconds
                self.refresh()

            self.logic.measureSpeed(mode, measured)
        return self._speeds.get(mode)

    def _settings_changed(self) -> None:
        self.exit()
        self._roi_observer.removeObservers()
        if roi := self.roi_selector.currentNode():
            for event in (roi.PointModifiedEvent, "ModifiedEvent"):
                self._roi_observer.addObserver(roi, event, self._roi_changed)
        self.refresh()

    def _roi_changed(self, *_: object) -> None:
        self.refresh()

    def _preview(self) -> None:
        volume, mode = self.ct_selector.currentNode(), self.mode

        def done(picture: np.ndarray | None, error: Exception | None) -> None:
            if error:
                self.report(error)
            elif picture is not None and (volume, mode) == (self.ct_selector.currentNode(), self.mode):
                with tempfile.TemporaryDirectory() as folder:
                    Image.fromarray(picture).save(path := Path(folder, "preview.png"))
                    self.preview.setPixmap(qt.QPixmap(str(path)))
                self.preview_caption.text = _("Left: original. Right: upscaled. At the middle of the red view.")

        with self.reporting():
            self.say("")
            self.logic.startPreview(volume, mode, done)

    def _upscale(self) -> None:
        def done(result: Volume | Path | None, error: Exception | None) -> None:
            if error:
                self.report(error)
            elif isinstance(result, Path):
                self.say(_("Wrote {path}.").format(path=result))
            elif result:
                self.show_ct(result)
                self.say(_("Added {name}.").format(name=result.GetName()))

        path = self._ask_for_path()
        if path != "":
            with self.reporting():
                self.logic.startUpscaling(
                    self.ct_selector.currentNode(), self.mode, self.roi_selector.currentNode(), path, done
                )
                self.say(_("Upscaling..."))

    def _ask_for_path(self) -> str | None:
        """None for a new volume; empty if the user cancels."""
        if self.output_selector.currentIndex == TO_FILE:
            path = qt.QFileDialog.getSaveFileName(
                self.widget, _("A new file"), "upscaled.nrrd", "*.nrrd *.nii *.nii.gz"
            )
            return f"{path}.nrrd" if path and wants_dicom(Path(path)) else str(path)
        if self.output_selector.currentIndex == TO_DICOM:
            folder = qt.QFileDialog.getExistingDirectory(self.widget, _("Where to make the series' folder"))
            return str(Path(folder, f"AI-upscaled-{self.mode.job[-2:]}")) if folder else ""
        return None


def _duration(seconds: float) -> str:
    if seconds < 90:
        return str(_("About {seconds} s.")).format(seconds=max(1, round(seconds)))
    return str(_("About {minutes} min.")).format(minutes=round(seconds / 60))
