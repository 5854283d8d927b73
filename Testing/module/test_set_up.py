"""First-run installation. Slicer's installer and the PyTorch extension are replaced, and nothing is downloaded."""

import os
import subprocess
import sys
import tomllib
import types
from urllib.request import urlopen

import numpy as np
import pytest
import slicer
from packaging.requirements import Requirement

from support.packaging import ROOT
from support.scans import CENTRE


@pytest.fixture
def dependencies(module):
    from CTAssistLib import dependencies

    return dependencies


@pytest.fixture
def missing(widget, dependencies, monkeypatch):
    names = ["onnxruntime", "safetensors"]
    monkeypatch.setattr(dependencies, "missing_packages", lambda: list(names))
    widget.enter()
    yield names
    names.clear()
    widget.enter()


def provide_installer(monkeypatch, install, accept=True):
    def pip_ensure(requirements, constraints=None, prompt_install=True, requester=None):
        install(requirements)

    packaging = types.SimpleNamespace(pip_ensure=pip_ensure)
    monkeypatch.setitem(sys.modules, "slicer.packaging", packaging)
    monkeypatch.setattr(slicer, "packaging", packaging, raising=False)
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: accept)


def provide_torch_extension(monkeypatch, install):
    class PyTorchUtilsLogic:
        def installTorch(self, askConfirmation=False, forceComputationBackend=None, torchVersionRequirement=None):
            assert askConfirmation
            install(f"torch{torchVersionRequirement}")

    monkeypatch.setitem(sys.modules, "PyTorchUtils", types.SimpleNamespace(PyTorchUtilsLogic=PyTorchUtilsLogic))


def constraints():
    with urlopen(os.environ["PIP_CONSTRAINT"].split()[-1]) as file:
        return file.read().decode().split()


def test_installing_holds_bundled_packages_at_their_versions(panel, volume, missing, monkeypatch):
    seen = []

    def install(requirements):
        seen.extend([*requirements, *constraints()])
        missing.clear()

    provide_installer(monkeypatch, install)
    assert panel.install_button.visible and not panel.add_button.enabled
    panel.install_button.click()
    assert {"onnxruntime>=1.23", f"numpy=={np.__version__}"} <= set(seen)
    assert not any(line.startswith(("pip", "torch")) for line in seen)
    assert panel.add_button.enabled and not panel.install_button.visible


OPENING_PANELS = """
import importlib, pathlib, sys
root, absent = pathlib.Path(sys.argv[1]), sys.argv[2:]
sys.modules.update(dict.fromkeys(absent))  # Now they can be neither found nor imported.
sys.path.insert(0, str(root / "Testing"))
from host import application
from support.packaging import MODULES
application.start(pathlib.Path.cwd())
import qt
for name in MODULES:
    sys.path.insert(0, str(root / name))
    parent = qt.QWidget()
    qt.QVBoxLayout(parent)
    widget = getattr(importlib.import_module(name), name + "Widget")(parent)
    widget.setup()
    widget.enter()
    assert widget.panel.install_button.isHidden() == (not absent), name
    assert all(package in widget.panel.device.text for package in absent), name
    widget.cleanup()
    heavy = [each for each in ("highdicom", "onnxruntime", "safetensors", "torch") if sys.modules.get(each)]
    assert not heavy, (name, heavy)
"""


@pytest.mark.parametrize("is_set_up", [False, True])
def test_each_panel_opens_without_a_heavy_package_and_offers_set_up_if_needed(dependencies, tmp_path, is_set_up):
    absent = [] if is_set_up else dependencies.REQUIREMENTS
    subprocess.run([sys.executable, "-I", "-c", OPENING_PANELS, ROOT, *absent], cwd=tmp_path, check=True)


def test_declining_installs_nothing(panel, missing, monkeypatch):
    provide_installer(monkeypatch, lambda _: missing.clear(), accept=False)
    panel.install_button.click()
    assert missing and panel.install_button.visible


def test_a_failure_is_shown_in_the_words_of_pip(panel, missing, monkeypatch):
    def install(requirements):
        """The real pip, with nowhere to look. Like Slicer, this prints its output and raises an error without it."""
        options = ["--isolated", "--no-index", "--dry-run", "--ignore-installed"]
        result = subprocess.run([sys.executable, "-m", "pip", "install", *options, *requirements], capture_output=True)
        print(result.stderr.decode())
        raise subprocess.CalledProcessError(result.returncode, "pip install")

    provide_installer(monkeypatch, install)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    panel.install_button.click()
    assert "No matching distribution found for onnxruntime" in panel.status.text


def test_the_console_says_what_is_missing(logic, volume, missing):
    logic.worker.stop()
    with pytest.raises(RuntimeError, match="onnxruntime, safetensors"):
        logic.segmentNodule(volume, CENTRE)


def test_a_package_that_is_too_old_or_half_installed_is_missing(dependencies, monkeypatch, tmp_path):
    assert dependencies.missing_packages() == []
    (tmp_path / "half_installed.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(dependencies, "REQUIREMENTS", {"numpy": ">=99", "scipy": ">=1", "half_installed": ">=1"})
    assert dependencies.missing_packages() == ["numpy", "half_installed"]


@pytest.mark.parametrize("build", ["gpu", "directml", "webgpu"])
def test_another_build_of_a_package_counts_as_installed(dependencies, monkeypatch, tmp_path, build):
    (tmp_path / "runtime.py").touch()
    record = tmp_path / f"runtime_{build}-1.24.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: runtime-{build}\nVersion: 1.24\n")
    (record / "RECORD").write_text("runtime.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    for versions, missing in ((">=1.23", []), (">=1.25", ["runtime"])):
        monkeypatch.setattr(dependencies, "REQUIREMENTS", {"runtime": versions})
        assert dependencies.missing_packages() == missing


def test_slicer_gets_all_that_the_engine_requires(dependencies):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = {each.name.lower(): str(each.specifier) for each in map(Requirement, project["dependencies"])}
    del required["pynetdicom"]  # Only the commands listen and send use it.
    assert {name: required[name] for name in required.keys() - dependencies.BUNDLED} == dependencies.REQUIREMENTS


@pytest.mark.parametrize(
    ("card", "wanted", "offered"), [(True, ">=99", True), (True, ">=2", False), (False, ">=99", False)]
)
def test_torch_is_offered_only_for_an_nvidia_card(dependencies, monkeypatch, card, wanted, offered):
    monkeypatch.setattr(dependencies, "has_nvidia_driver", lambda: card)
    monkeypatch.setattr(dependencies, "TORCH_VERSION", wanted)
    assert dependencies.can_use_gpu_with_torch() == offered


def test_torch_comes_from_its_extension(dependencies, monkeypatch):
    with pytest.raises(dependencies.SetUpError, match="Extensions Manager"):
        dependencies.install_torch()
    seen = []
    provide_torch_extension(monkeypatch, lambda requirement: seen.extend([requirement, *constraints()]))
    dependencies.install_torch()
    assert {"torch>=2.4.1", f"numpy=={np.__version__}"} <= set(seen)


def test_a_torch_that_cannot_be_loaded_is_reported(dependencies, monkeypatch):
    def install(_requirement):
        raise OSError("Error loading c10.dll")

    provide_torch_extension(monkeypatch, install)
    with pytest.raises(dependencies.SetUpError, match="stays on the CPU: Error loading c10"):
        dependencies.install_torch()
