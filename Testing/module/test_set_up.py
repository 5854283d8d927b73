"""First-run installation, with the PyTorch extension and slicer.packaging replaced: nothing is downloaded."""

import sys
import types

import numpy as np
import pytest
import slicer

from support.scans import CENTRE


@pytest.fixture
def missing(widget, monkeypatch):
    from CTAssistLib import dependencies

    names = ["torch", "safetensors"]
    monkeypatch.setattr(dependencies, "missing_packages", lambda: list(names))
    widget.enter()
    return names


def provide_installers(monkeypatch, missing, accept):
    constraints_seen = []

    class PyTorchUtilsLogic:
        def installTorch(self, askConfirmation=False, forceComputationBackend=None, torchVersionRequirement=None):
            assert askConfirmation
            if accept:
                missing.remove("torch")
            return object() if accept else None

    def pip_ensure(requirements, constraints=None, prompt_install=True, requester=None):
        constraints_seen.extend(constraints.read_text().split())
        missing.remove("safetensors")

    packaging = types.SimpleNamespace(pip_ensure=pip_ensure)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", types.SimpleNamespace(PyTorchUtilsLogic=PyTorchUtilsLogic))
    monkeypatch.setitem(sys.modules, "slicer.packaging", packaging)
    monkeypatch.setattr(slicer, "packaging", packaging, raising=False)
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: True)
    return constraints_seen


def test_installing_holds_bundled_packages_at_their_versions(panel, volume, missing, monkeypatch):
    constraints = provide_installers(monkeypatch, missing, accept=True)
    assert panel.install_button.visible and not panel.add_button.enabled
    panel.install_button.click()
    assert f"numpy=={np.__version__}" in constraints
    assert panel.add_button.enabled and not panel.install_button.visible


def test_declining_installs_nothing(panel, missing, monkeypatch):
    provide_installers(monkeypatch, missing, accept=False)
    panel.install_button.click()
    assert missing == ["torch", "safetensors"]
    assert panel.install_button.visible


def test_without_the_pytorch_extension_the_panel_says_what_to_do(panel, missing):
    panel.install_button.click()
    assert "Extensions Manager" in panel.status.text


def test_the_console_says_what_is_missing(logic, volume, missing):
    with pytest.raises(RuntimeError, match="torch, safetensors"):
        logic.segmentNodule(volume, CENTRE)
