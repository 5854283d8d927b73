"""Gives slicer-core what the desktop application adds: a scene, module logics, `qt` and `slicer.app`."""

import os
import shlex
import sys
import time
import types
from collections import namedtuple

import slicer
import vtk
from PySide6.QtCore import QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from host import dicom_database, layout_manager, pythonqt, scripted_module, widgets
from host.main_window import MainWindow

# Base/QTCore/qSlicerCoreApplication.h and qSlicerAbstractCoreModule.h.
Application = namedtuple(
    "Application", "applicationLogic connect layoutManager processEvents topLevelWidgets majorVersion minorVersion"
)
Module = namedtuple("Module", "logic")

LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Transforms": "vtkSlicerTransformLogic",
}

indexed_files = dicom_database.indexed_files
answers = []
"""What the user will answer to the next questions: True for OK."""
selected_modules = []
"""The names given to `slicer.util.selectModule`."""


def start(folder, version=(5, 12)):
    qt_application = QApplication([])
    qt_application.setOrganizationName("host")
    QSettings.setDefaultFormat(QSettings.IniFormat)
    QSettings.setPath(QSettings.IniFormat, QSettings.UserScope, str(folder))
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(folder / "cache"))
    io_manager = slicer.vtkDataIOManager()
    io_manager.SetCacheManager(cache)
    scene.SetDataIOManager(io_manager)
    scene.SetCacheManager(cache)

    logic = slicer.vtkSlicerApplicationLogic()
    logic.SetMRMLScene(scene)
    logic.SetTemporaryPath(str(folder))
    logic.SetSliceLogics(vtk.vtkCollection())
    logic.SetViewLogics(vtk.vtkCollection())
    window = pythonqt.wrap(MainWindow())
    slicer.app = Application(
        applicationLogic=lambda: logic,
        connect=lambda _signal, _slot: None,
        layoutManager=layout_manager.LayoutManager,
        processEvents=qt_application.processEvents,
        topLevelWidgets=lambda: [window],
        majorVersion=version[0],
        minorVersion=version[1],
    )
    slicer.dicomDatabase = dicom_database.Database()
    slicer.modules = types.SimpleNamespace()
    for name, class_name in LOGICS.items():
        module_logic = getattr(slicer, class_name)()
        module_logic.SetMRMLApplicationLogic(logic)
        logic.SetModuleLogic(name, module_logic)
        module_logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), Module(lambda found=module_logic: found))
    scene.AddObserver(scene.NodeAddedEvent, _add_to_hierarchy)

    sys.modules["qt"] = pythonqt.make_module()
    ctk = sys.modules["ctk"] = types.ModuleType("ctk")
    ctk.ctkCollapsibleButton = pythonqt.ProxyClass(widgets.CollapsibleButton)
    ctk.ctkDICOMIndexer = dicom_database.Indexer
    slicer.qMRMLNodeComboBox = pythonqt.ProxyClass(widgets.NodeComboBox)
    _add_module("ScriptedLoadableModule", scripted_module)
    i18n = types.ModuleType("slicer.i18n")
    i18n.tr, i18n.translate = lambda text: text, lambda context, text: text
    _add_module("i18n", i18n)
    # These go through the main window.
    slicer.util.confirmOkCancelDisplay = slicer.util.confirmYesNoDisplay = _confirm
    slicer.util.selectModule = selected_modules.append
    slicer.util.selectedModule = lambda: selected_modules[-1] if selected_modules else ""
    slicer.util.getModuleWidget = _module_widget

    # CTK's Base/ctkAppLauncher.cpp runs the interpreter as its child, which outlives a killed launcher.
    launcher = folder / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\nunset PYTHONPATH\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def wait_until(condition, seconds=120):
    """Runs the event loop as Slicer does when idle: without releasing the GIL."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        QTest.qWait(10)


def _confirm(text, *_arguments, **_options):
    assert answers, f"the test has no answer to: {text}"
    return answers.pop(0)


def _module_widget(name):
    """A scripted module's widget is made on first use, and then appears in `slicer.modules`."""
    assert name == "SegmentEditor"
    if not hasattr(slicer.modules, "SegmentEditorWidget"):
        slicer.modules.SegmentEditorWidget = widgets.SegmentEditorModuleWidget()
    return slicer.modules.SegmentEditorWidget


def _add_module(name, module):
    sys.modules[f"slicer.{name}"] = module
    setattr(slicer, name, module)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _add_to_hierarchy(scene, _event, node):
    if node.IsA("vtkMRMLDisplayableNode") and not node.GetHideFromEditors() and not scene.IsImporting():
        hierarchy = scene.GetSubjectHierarchyNode()
        hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)
