"""A Segment Editor effect: a click adds the nodule there to the selected segment of the user's own segmentation."""

from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk
from SegmentEditorEffects import AbstractScriptedSegmentEditorEffect  # type: ignore[import-not-found]
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule import Nodule
from ctassist.nodule.segmentation.doubts import NODULE_DOUBTS
from ctassist.scan import Point
from ctassist.worker.child import WorkerError
from CTAssistLib.dependencies import SetUpError
from CTAssistLib.messages import describe_error, translated
from CTAssistLib.picker import point_under_mouse
from CTAssistLib.segments import labelmap_of
from CTAssistLib.slab import seen_at
from CTAssistLib.widgets import ICONS, label
from LungNoduleSegLib.LungNoduleEffect import new_effect
from LungNoduleSegLib.outlining import OutliningLogic

WEIGHTS_SETTING = "CTAssist/LungNoduleSegWeights"
"""The weights that were chosen in the module's panel."""

Target = tuple[slicer.vtkMRMLScalarVolumeNode, slicer.vtkMRMLSegmentationNode, str]
"""The CT, the segmentation and the segment's ID."""


class SegmentEditorLungNoduleEffect(AbstractScriptedSegmentEditorEffect):
    def __init__(self, scriptedEffect: Any) -> None:
        scriptedEffect.name = "Lung nodule"  # Scripts find an effect by this name, so it is not translated.
        scriptedEffect.title = _("Lung nodule")
        super().__init__(scriptedEffect)
        self._logic: OutliningLogic | None = None

    def clone(self) -> Any:
        return new_effect()

    def icon(self) -> qt.QIcon:
        return qt.QIcon(str(ICONS / "target.svg"))

    def helpText(self) -> str:
        return str(_("Click a lung nodule on a CT to add it to the selected segment. Research software: review it."))

    def setupOptionsFrame(self) -> None:
        self.force = qt.QCheckBox(_("Segment even where the network sees no nodule"))
        self.status = label()
        self.scriptedEffect.addOptionsWidget(self.force)
        self.scriptedEffect.addOptionsWidget(self.status)

    def activate(self) -> None:
        self._logic = self._logic or OutliningLogic()
        weights = qt.QSettings().value(WEIGHTS_SETTING)
        self._logic.weights = Path(weights) if weights else None
        self.status.text = _("Not the shipped weights: {path}").format(path=weights) if weights else ""
        try:
            self._logic.prepare()
        except (SetUpError, WorkerError) as error:
            self.status.text = describe_error(error)

    def deactivate(self) -> None:
        if self._logic:
            self._logic.cancel()

    def cleanup(self) -> None:
        if self._logic:
            self._logic.close()
        self._logic = None

    def processInteractionEvents(self, callerInteractor: Any, eventId: int, viewWidget: Any) -> bool:
        """Takes a plain left click in a slice view, and leaves every other event to Slicer."""
        if eventId != vtk.vtkCommand.LeftButtonPressEvent or viewWidget.className() != "qMRMLSliceWidget":
            return False
        if callerInteractor.GetShiftKey() or callerInteractor.GetControlKey() or callerInteractor.GetAltKey():
            return False
        view = viewWidget.mrmlSliceNode()
        self._segment(*seen_at(view, point_under_mouse(view, callerInteractor)))
        return True

    def _target(self) -> Target:
        editor = self.scriptedEffect.parameterSetNode()
        return editor.GetSourceVolumeNode(), editor.GetSegmentationNode(), editor.GetSelectedSegmentID()

    def _segment(self, point_mm: Point) -> None:
        assert self._logic
        target = self._target()
        self.status.text = _("Segmenting...")
        try:
            self._logic.startOutlining(target[0], point_mm, self.force.checked, partial(self._done, target))
        except (InputError, SetUpError, WorkerError) as error:
            self.status.text = describe_error(error)

    def _done(self, target: Target, nodule: Nodule | None, error: Exception | None) -> None:
        if error:
            self.status.text = describe_error(error)
        elif target != self._target():
            self.status.text = _("Another segment was selected meanwhile. Click again.")
        elif nodule:
            self._add(nodule, *target)
            size = _("{long} x {short} mm, {volume} mm³.").format(
                long=f"{nodule.long_axis_mm:.1f}", short=f"{nodule.short_axis_mm:.1f}", volume=round(nodule.volume_mm3)
            )
            self.status.text = " ".join([size, *(translated(NODULE_DOUBTS[doubt]) for doubt in nodule.doubts)])

    def _add(
        self, nodule: Nodule, volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode, key: str
    ) -> None:
        """Goes through Segment Editor, so that its masking settings and its Undo apply."""
        # Masking by intensity needs the geometry of the editor's own label map.
        modifier = slicer.vtkOrientedImageData()
        slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(
            labelmap_of(nodule.mask, volume, node), self.scriptedEffect.defaultModifierLabelmap(), modifier
        )
        self.scriptedEffect.saveStateForUndo()
        adding = slicer.qSlicerSegmentEditorAbstractEffect.ModificationModeAdd
        self.scriptedEffect.modifySelectedSegmentByLabelmap(modifier, adding)
        # Without these, Slicer's DICOM export declares the segment to be drawn by hand.
        segment = node.GetSegmentation().GetSegment(key)
        segment.SetTag("DICOM.SegmentAlgorithmType", "SEMIAUTOMATIC")
        segment.SetTag("DICOM.SegmentAlgorithmName", "CTAssist")
