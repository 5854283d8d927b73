"""The OpticNerveSeg module. Its logic and panel are in OpticNerveSegLib."""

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
    from CTAssistLib.panel import ModulePanel, PanelWidget
    from OpticNerveSegLib.dicom_plugin import OpticPlugin
    from OpticNerveSegLib.logic import OpticNerveSegLogic
else:
    from CTAssistLib.version import TooOldWidget as PanelWidget


class OpticNerveSeg(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        super().__init__(parent)
        parent.title = _("Optic Nerve Segmentation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.contributors = ["CTAssist maintainers"]
        parent.helpText = _(
            "Choose a head CT, and a T1 MR if there is one, and press Contour to get the optic nerves, chiasm, eyes, "
            "lenses, brainstem, cochleae and hippocampi. Review them, then export an RT Structure Set. This is "
            "research software, trained on few patients: review every result."
        )
        parent.acknowledgementText = _(
            "The networks were trained on expert contours from PDDCA (Raudaschl et al., Med Phys 44:2020, 2017) "
            "and DeepMind's TCIA set (Nikolov et al., 2021; CC BY 4.0), with images from TCIA."
        )
        if is_supported():
            register(OpticPlugin)


class OpticNerveSegWidget(PanelWidget):
    def createPanel(self) -> "ModulePanel":
        # Slicer loads this file whenever it starts, and most users never open this panel.
        from OpticNerveSegLib.panel import OpticPanel

        return OpticPanel(OpticNerveSegLogic())


class OpticNerveSegTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        from OpticNerveSegLib.self_test import run_self_test

        run_self_test(self)
