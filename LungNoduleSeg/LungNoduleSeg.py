"""The LungNoduleSeg module. Its logic and panel are in LungNoduleSegLib."""

import sys
from pathlib import Path

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a checkout the shared packages are one folder up; in a built extension they are beside this file.
_ROOT = Path(__file__).resolve().parent.parent
if (_ROOT / "CTAssistLib").is_dir() and str(_ROOT) not in sys.path:
    sys.path.insert(0, str(_ROOT))

from CTAssistLib.version import _, is_supported, translate  # noqa: E402

if is_supported():
    from CTAssistLib.dicom_plugin import register
    from CTAssistLib.panel import PanelWidget
    from LungNoduleSegLib.dicom_plugin import NodulePlugin
    from LungNoduleSegLib.logic import LungNoduleSegLogic
    from LungNoduleSegLib.LungNoduleEffect import register_effect
    from LungNoduleSegLib.panel import NodulePanel
    from LungNoduleSegLib.self_test import run_self_test
    from LungNoduleSegLib.signature_guard import guard_signatures
else:
    from CTAssistLib.version import TooOldWidget as PanelWidget


class LungNoduleSeg(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        super().__init__(parent)
        parent.title = _("Lung Nodule Segmentation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.contributors = ["CTAssist maintainers"]
        parent.helpText = _(
            "Choose a CT, press Add nodule, and click a nodule or drag across it to get its 3D mask and measurements. "
            "Then correct, describe and compare it, sign and export. This is research software: review every result."
        )
        parent.acknowledgementText = _(
            "The network was trained on LIDC-IDRI (CC BY 3.0), outlined by its thoracic radiologists: "
            "Armato et al., Med Phys 38:915, 2011; doi:10.7937/K9/TCIA.2015.LO9QL9SX."
        )
        if is_supported():
            slicer.app.connect("startupCompleted()", register_effect)
            slicer.app.connect("startupCompleted()", guard_signatures)
            register(NodulePlugin)


class LungNoduleSegWidget(PanelWidget):
    def createPanel(self) -> "NodulePanel":
        return NodulePanel(LungNoduleSegLogic())


class LungNoduleSegTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        run_self_test(self)
