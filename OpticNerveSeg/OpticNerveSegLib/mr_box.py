"""Checking the chiasm on an MR."""

import qt
import slicer
from slicer.i18n import tr as _

from CTAssistLib import dialogs, views
from CTAssistLib.sources import dicom_value
from CTAssistLib.widgets import hide_overlays, hint, node_selector, row, section
from OpticNerveSegLib import display, store
from OpticNerveSegLib.context import Context
from OpticNerveSegLib.store import Segmentation, Volume


class MrBox:
    def __init__(self, context: Context) -> None:
        self._context, self._is_showing = context, False
        self.selector = node_selector("vtkMRMLScalarVolumeNode", _("Choose this patient's MR"))
        self.selector.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.selector.connect("nodeActivated(vtkMRMLNode*)", self._chosen)
        self.blend = qt.QSlider(qt.Qt.Horizontal)
        self.blend.setRange(0, 100)
        self.blend.value = 100
        self.blend.connect("valueChanged(int)", lambda _value: self._show_mr())
        self.widget = section(
            _("Check the chiasm on MR"),
            self.selector,
            row(qt.QLabel(_("CT")), self.blend, qt.QLabel(_("MR"))),
            hint(_("The MR is registered rigidly. Slide between the two, and check the globes and the brainstem.")),
        )

    def show(self, can_run: bool) -> None:
        run = self._context.run()
        mr = run.GetNodeReference(display.MR_ROLE) if run else None
        self._is_showing = True
        hide_overlays(self.selector)
        if not self._context.logic.pendingJobs:
            self.selector.setCurrentNode(mr)
        self._is_showing = False
        self.selector.enabled = can_run and run is not None
        self.blend.enabled = mr is not None

    def close(self) -> None:
        self.selector.disconnect("nodeActivated(vtkMRMLNode*)", self._chosen)
        self.selector.setMRMLScene(None)

    def _chosen(self, mr: Volume | None) -> None:
        run = self._context.run()
        if self._is_showing or run is None:
            return
        if mr is None:
            run.SetNodeReferenceID(display.MR_ROLE, None)
            self._show_mr()
        elif mr is run.GetNodeReference(display.MR_ROLE):
            self._show_chiasm(run)
        elif _is_same_patient(mr, store.ct_of(run)) or dialogs.confirm(_("The MR has another patient ID. Use it?")):
            self._context.attempt(lambda: self._register(run, mr))
        self._context.logic.changed.emit()

    def _register(self, run: Segmentation, mr: Volume) -> None:
        def done(_transform: slicer.vtkMRMLLinearTransformNode | None, error: Exception | None) -> None:
            if error:
                self._context.report(error)
            elif run is self._context.run():
                self._context.say(_("The MR is registered. Check the alignment before you rely on it."))
                self._show_chiasm(run)

        self._context.logic.startRegisteringMr(run, mr, done)
        self._context.say(_("Registering the MR..."))

    def _show_chiasm(self, run: Segmentation) -> None:
        self._context.show_run()
        self._show_mr()
        views.centre_on(display.chiasm_mm(store.read_run(run)), display.MIN_WIDTH_MM)

    def _show_mr(self) -> None:
        run = self._context.run()
        display.show_over_ct(run.GetNodeReference(display.MR_ROLE) if run else None, self.blend.value / 100)


def _is_same_patient(one: Volume, other: Volume) -> bool:
    """A volume without an ID could be anybody's."""
    return len({dicom_value(one, "PatientID"), dicom_value(other, "PatientID")} - {""}) < 2
