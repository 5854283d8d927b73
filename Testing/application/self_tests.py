"""Runs in Slicer's desktop application: opens each panel and runs its self-test. See docs/testing.md."""

import importlib
import sys
import tempfile
import traceback

import slicer


def run():
    # An exception in a slot, a timer or a VTK observer reaches no caller.
    uncaught = []
    sys.excepthook = lambda _type, error, _traceback: uncaught.append(error)
    for name in ("LungNoduleSeg", "OpticNerveSeg", "CTSuperRes"):
        slicer.util.selectModule(name)
        slicer.util.getModuleWidget(name).panel.sample_button.click()
        getattr(importlib.import_module(name), f"{name}Test")().runTest()
        print(f"{name} passed.")

    from ctassist.nodule.phantom import NODULE_CENTRE_MM
    from CTAssistLib.batch import run_batch

    chest = slicer.util.getNode("Generated phantom")
    slicer.util.getModuleWidget("LungNoduleSeg").logic.segmentNodule(chest, NODULE_CENTRE_MM)
    with tempfile.TemporaryDirectory() as folder:
        assert run_batch("nodule", [(chest, NODULE_CENTRE_MM)], folder).ok
    slicer.mrmlScene.Clear(False)
    slicer.app.processEvents()
    if uncaught:
        raise uncaught[0]


if __name__ == "__main__":
    try:
        run()
    except Exception:
        traceback.print_exc()
        slicer.util.exit(1)
    else:
        slicer.util.exit(0)
