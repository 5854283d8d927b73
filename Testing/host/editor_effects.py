"""Stand-ins for Segment Editor's scripted effects, over the real editing logic and undo history."""

import importlib.util
import sys
import types
from pathlib import Path

import slicer
import vtk

registered = []


class AbstractScriptedSegmentEditorEffect:
    """Modules/Loadable/Segmentations/EditorEffects/Python/SegmentEditorEffects, the file of this name."""

    def __init__(self, scriptedEffect):
        self.scriptedEffect = scriptedEffect

    def register(self):
        registered.append(self.scriptedEffect)


class ScriptedEffect:
    """qSlicerSegmentEditorScriptedEffect.h and qSlicerSegmentEditorAbstractEffect.h, in that module."""

    __slots__ = ("_python", "editor_logic", "name", "options", "title")

    def __init__(self, _parent):
        self.options = []

    def setPythonSource(self, path):
        """The real one, too, loads the file under the name of its folder, in place of any module of that name."""
        path = Path(path)
        module = sys.modules.get(path.parent.name)
        if not hasattr(module, path.stem):
            spec = importlib.util.spec_from_file_location(path.parent.name, path)
            module = sys.modules[path.parent.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        self._python = getattr(module, path.stem)(self)

    def self(self):
        return self._python

    def addOptionsWidget(self, widget):
        self.options.append(widget)

    def parameterSetNode(self):
        return self.editor_logic.GetSegmentEditorNode()

    def defaultModifierLabelmap(self):
        assert self.editor_logic.ResetModifierLabelmapToDefault()
        return self.editor_logic.GetModifierLabelmap()

    def saveStateForUndo(self):
        self.editor_logic.SaveStateForUndo()

    def modifySelectedSegmentByLabelmap(self, labelmap, mode):
        editor = self.parameterSetNode()
        self.editor_logic.ModifySegmentByLabelmap(
            editor.GetSegmentationNode(), editor.GetSelectedSegmentID(), labelmap, mode, True, False
        )


def install(monkeypatch):
    modules = {
        "SegmentEditorEffects": {"AbstractScriptedSegmentEditorEffect": AbstractScriptedSegmentEditorEffect},
        "qSlicerSegmentationsEditorEffectsPythonQt": {"qSlicerSegmentEditorScriptedEffect": ScriptedEffect},
    }
    for name, members in modules.items():
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(**members))
    modes = types.SimpleNamespace(ModificationModeAdd=slicer.vtkSlicerSegmentEditorLogic.ModificationModeAdd)
    monkeypatch.setattr(slicer, "qSlicerSegmentEditorAbstractEffect", modes, raising=False)


def activate(effect, volume, segmentation, segment_id, slice_widget):
    """Does what qMRMLSegmentEditorWidget.cxx does when the user picks the effect. Returns the observer's tag."""
    logic = effect.editor_logic = slicer.vtkSlicerSegmentEditorLogic()
    logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    logic.SetMRMLScene(slicer.mrmlScene)
    logic.SetSegmentEditorNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode"))
    logic.SetSegmentationNode(segmentation)
    logic.SetSourceVolumeNode(volume)
    logic.SetCurrentSegmentID(segment_id)
    effect.self().setupOptionsFrame()
    effect.self().activate()

    def forward(interactor, _event):
        effect.self().processInteractionEvents(interactor, vtk.vtkCommand.LeftButtonPressEvent, slice_widget)

    return slice_widget.interactor().AddObserver("LeftButtonPressEvent", forward, 1.0)
