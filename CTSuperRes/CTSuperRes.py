"""The CTSuperRes module. Its logic and panel are in CTSuperResLib."""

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
    from CTAssistLib.panel import PanelWidget
    from CTSuperResLib.logic import CTSuperResLogic
    from CTSuperResLib.panel import UpscalingPanel
    from CTSuperResLib.self_test import run_self_test
else:
    from CTAssistLib.version import TooOldWidget as PanelWidget


class CTSuperRes(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        super().__init__(parent)
        parent.title = _("CT Super-Resolution")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Filtering")]
        parent.contributors = ["CTAssist maintainers"]
        parent.helpText = _(
            "Makes a CT's slices thinner or its pixels finer. The added detail is a network's guess, and is "
            "unproven on patients' native scans. The result is not for measurement or dose calculation."
        )
        parent.acknowledgementText = _(
            "The networks were trained on public CT, most of it from The Cancer Imaging Archive (CC BY 3.0 "
            "and 4.0): Clark et al., J Digit Imaging 26:1045, 2013."
        )


class CTSuperResWidget(PanelWidget):
    def createPanel(self) -> "UpscalingPanel":
        return UpscalingPanel(CTSuperResLogic())


class CTSuperResTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        run_self_test(self)
