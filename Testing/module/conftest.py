import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import slicer
from PySide6.QtCore import QSettings

from host import application
from support.desktop import main_window
from support.scans import lung, solid
from support.scene import load_volume

ROOT = Path(__file__).parents[2]


def use_own_display():
    """Processes on one display would take the keyboard from each other. This one ends with its last client."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24", "-nolisten", "tcp", "-terminate"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """Also keeps the worker process warm from one test file to the next."""
    if "PYTEST_XDIST_WORKER" in os.environ and shutil.which("Xvfb"):
        use_own_display()
    application.start(tmp_path_factory.mktemp("slicer"))
    from CTAssistLib.worker import shared_worker

    shared_worker().attach("tests")
    yield
    shared_worker().stop()


@pytest.fixture(scope="module")
def module(started, request):
    """The file of the module that a test file names as MODULE, imported as Slicer does: from its own folder."""
    name = getattr(request.module, "MODULE", "LungNoduleSeg")
    sys.path.insert(0, str(ROOT / name))
    return importlib.import_module(name)


@pytest.fixture(autouse=True)
def clean_scene(module, monkeypatch):
    """Exceptions in slots and VTK observers reach only sys.excepthook, so they are collected there."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda _type, error, _traceback: errors.append(error))
    yield errors
    application.answers.clear()
    QSettings().remove("CTAssist/Reader")
    application.indexed_files.clear()
    slicer.mrmlScene.Clear(False)
    slicer.app.processEvents()
    if errors:
        raise errors[0]


def open_widget(module):
    import qt

    parent = qt.QWidget()
    qt.QVBoxLayout(parent)
    widget = getattr(module, f"{module.__name__}Widget")(parent)
    widget.setup()
    return widget


@pytest.fixture(scope="module")
def shared_widget(module):
    """One panel serves most tests, as it serves a day's scenes."""
    widget = open_widget(module)
    yield widget
    widget.cleanup()


@pytest.fixture
def widget(shared_widget):
    main_window().add_module(shared_widget)
    yield shared_widget
    main_window().remove_module(shared_widget)


@pytest.fixture
def fresh_widget(module):
    """A panel as it is when Slicer has just started."""
    widget = open_widget(module)
    main_window().add_module(widget)
    yield widget
    main_window().remove_module(widget)
    widget.cleanup()


@pytest.fixture
def logic(widget):
    return widget.logic


@pytest.fixture
def panel(widget):
    return widget.panel


@pytest.fixture(scope="session")
def view(started):
    from host.slice_view import SliceView

    return SliceView()


@pytest.fixture(scope="session")
def yellow_view(view):
    from host.slice_view import SliceView

    return SliceView(name="Yellow")


@pytest.fixture(scope="session")
def two_nodules():
    return lung(64).scan(solid(10), solid(7, 18, 0, 0))


@pytest.fixture
def volume(two_nodules, tmp_path):
    return load_volume(two_nodules, tmp_path / "CT.nrrd")
