"""The top of every panel: which CT is worked on, and whose it is."""

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from CTAssistLib.logic import WorkerLogic
from CTAssistLib.nodes import Volume
from CTAssistLib.signals import Signal
from CTAssistLib.sources import acquired, describe_patient, dicom_value
from CTAssistLib.views import is_side_by_side, overlay_ids, viewed_volume
from CTAssistLib.widgets import column, ct_selector, hide_overlays, label, row, set_text, warning

CHOSEN_CT_ROLE = "CT"


class CtBox:
    """The CT selector. The scene remembers its choice, and it follows the CT that the red view shows."""

    def __init__(self, logic: WorkerLogic) -> None:
        self.ct_changed = Signal()
        """Emitted when another CT is selected, for whatever reason."""
        self.ct_chosen = Signal()
        """Emits the CT that the user wants to work on, for the views to show."""
        self.scene_changed = Signal()
        """Emitted when the panel should be refreshed."""
        self._logic = logic
        self._is_following = self.is_loading_scene = self._keeps_views = False
        self._viewed: Volume | None = None
        self._observers = VTKObservationMixin()
        self._later = qt.QTimer()
        self._later.setSingleShot(True)
        self._later.connect("timeout()", self._scene_settled)

        self.patient, self.other_volume = label(), warning()
        # Not a style sheet, which would keep the colours of the theme that Slicer had at the time.
        font = self.patient.font
        font.setBold(True)
        self.patient.setFont(font)
        self.selector = ct_selector()
        self.selector.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        choice = row(qt.QLabel(_("CT:")))
        choice.addWidget(self.selector, 1)
        self.widget = column(self.patient, choice, self.other_volume)
        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self._selected)
        self.selector.connect("nodeActivated(vtkMRMLNode*)", self._activated)
        self._observe()

    def refresh(self) -> None:
        # The selector may be calling this in the middle of changing its list, which a new filter would upset.
        if list(self.selector.sortFilterProxyModel().hiddenNodeIDs) != overlay_ids():
            self._settle_later()
        # A scene that has just been opened remembers which CT was being worked on.
        chosen = self._logic.getParameterNode().GetNodeReference(CHOSEN_CT_ROLE)
        if chosen and chosen is not self.selector.currentNode():
            self._select(chosen, keep_views=True)
        volume, viewed = self.selector.currentNode(), viewed_volume()
        self.patient.text = describe_patient(volume) if volume else _("Load a CT to begin.")
        text = ""
        if volume and viewed and volume not in (viewed, acquired(viewed)):
            text = _("The views show {name}, not this CT.").format(name=viewed.GetName())
        set_text(self.other_volume, text)

    def follow_views(self, is_following: bool) -> None:
        """Starts or stops following the views. Only the panel that is shown does."""
        self._is_following, self._viewed = is_following, None
        self._observe()
        self._follow()

    def close(self) -> None:
        self._observers.removeObservers()
        self._later.stop()
        self.selector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._selected)
        self.selector.setMRMLScene(None)

    def _follow(self) -> None:
        """Selects the volume that the views have turned to, so that no patient's results stand beside another's CT."""
        if not self._is_following or self.is_loading_scene or slicer.mrmlScene.IsBatchProcessing():
            return
        volume, viewed = self.selector.currentNode(), viewed_volume()
        has_turned, self._viewed = viewed is not self._viewed, viewed
        if not has_turned or viewed is None:
            return
        if viewed is not volume and not _accompanies(viewed, volume):
            self._select(acquired(viewed), keep_views=is_side_by_side() or acquired(viewed) is not viewed)

    def _select(self, volume: Volume, keep_views: bool) -> None:
        self._keeps_views = keep_views
        self.selector.setCurrentNode(volume)
        self._keeps_views = False

    def _activated(self, volume: Volume | None) -> None:
        # The selector says so also when code sets it, and a scene's saved views must stay.
        if not (self._keeps_views or self.is_loading_scene):
            self.ct_chosen.emit(volume)

    def _selected(self, volume: Volume | None) -> None:
        self.ct_changed.emit()
        self._observe()
        # While a scene loads, the selector picks some volume; that must not replace the saved choice.
        if not self.is_loading_scene and not slicer.mrmlScene.IsBatchProcessing():
            self._logic.getParameterNode().SetNodeReferenceID(CHOSEN_CT_ROLE, volume.GetID() if volume else None)
            self.scene_changed.emit()
            # The DICOM module names a volume's patient only after adding it.
            self._settle_later()

    def _observe(self) -> None:
        scene, volume = slicer.mrmlScene, self.selector.currentNode()
        self._observers.removeObservers()
        self._observers.addObserver(scene, scene.StartImportEvent, self._loading_started)
        self._observers.addObserver(scene, scene.EndBatchProcessEvent, self._settle_later)
        if volume is not None:
            self._observers.addObserver(volume, volume.ImageDataModifiedEvent, self._settle_later)
        red = scene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
        if red and self._is_following:
            self._observers.addObserver(red, "ModifiedEvent", self._layers_changed)

    def _loading_started(self, *_event: object) -> None:
        self.is_loading_scene = True

    def _layers_changed(self, *_event: object) -> None:
        if viewed_volume() is not self._viewed:
            self._settle_later()

    def _settle_later(self, *_event: object) -> None:
        self._later.start(0)

    def _scene_settled(self) -> None:
        self.is_loading_scene = slicer.mrmlScene.IsImporting()
        hide_overlays(self.selector)
        self.scene_changed.emit()
        self._follow()


def _accompanies(viewed: Volume, ct: Volume | None) -> bool:
    """Whether a volume is only looked at beside the CT: an overlay, its upscaling, or the same patient's MR or PET."""
    if ct is None:
        return False
    if viewed.GetID() in overlay_ids() or acquired(viewed) is ct:
        return True
    patient = dicom_value(ct, "PatientID")
    is_same_patient = bool(patient) and dicom_value(viewed, "PatientID") == patient
    return is_same_patient and dicom_value(viewed, "Modality") not in ("CT", "")
