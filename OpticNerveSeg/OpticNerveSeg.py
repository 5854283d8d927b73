"""The OpticNerveSeg module. Its logic and panel are in OpticNerveSegLib."""

import sys
from pathlib import Path

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a checkout the shared packages are one folder up; in a built extension they are beside this file.
_ROOT = Path(__file__).resolve().parent.parent
if (_ROOT / "CTAssistLib").is_dir() and str(_ROOT) not in sys.path:
    sys.path.insert(0, str(_ROOT))

from CTAssistLib.panel import PanelWidget  # noqa: E402
from OpticNerveSegLib.logic import OpticNerveSegLogic  # noqa: E402
from OpticNerveSegLib.panel import Panel  # noqa: E402


class OpticNerveSeg(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        super().__init__(parent)
        parent.title = _("Optic Nerve Segmentation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.contributors = ["CTAssist maintainers"]
        parent.helpText = _(
            "Choose a head CT and press Contour to get both optic nerves and the chiasm, then export them as "
            "an RT Structure Set. This is research software, trained on 18 patients: review every result."
        )
        parent.acknowledgementText = _(
            "The networks were trained on expert contours from PDDCA (Raudaschl et al., Med Phys 44:2020, 2017) "
            "and DeepMind's TCIA set (Nikolov et al., 2021; CC BY 4.0), with images from TCIA."
        )


class OpticNerveSegWidget(PanelWidget):
    def createPanel(self) -> Panel:
        return Panel(OpticNerveSegLogic())
