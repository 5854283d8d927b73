"""Going to Segment Editor, and back."""

from functools import cache
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.segments import read_mask
from CTAssistLib.transforms import straighten
from CTAssistLib.volumes import local_grid
from CTAssistLib.widgets import main_button, revealer


def open_segment_editor(volume: Volume, node: Segmentation, segment_id: str) -> None:
    """Opens a segment with the brush in hand, under a button that leads back to the module that is shown."""
    mask = read_mask(volume, node, segment_id)
    straighten(volume, node, mask.box if mask.count else local_grid(volume).box)
    # Segment Editor is set up first: entered with nothing chosen, it picks a segmentation itself.
    module = slicer.util.getModuleWidget("SegmentEditor")
    module.selectParameterNode()
    module.editor.setSegmentationNode(node)
    module.editor.setSourceVolumeNode(volume)
    module.editor.setCurrentSegmentID(segment_id)
    # This clears its history, so that Undo takes back only what is done from now on.
    module.editor.setUndoEnabled(True)
    origin = slicer.util.selectedModule()
    slicer.util.selectModule("SegmentEditor")
    module.editor.setActiveEffectByName("Paint")
    _way_back(module).lead_to(origin)


class _WayBack:
    """A button at the top of Segment Editor."""

    def __init__(self, layout: qt.QBoxLayout) -> None:
        self._module = ""
        self._button = main_button(_("Done: back to CTAssist"), self._go)
        self._reveal = revealer(self._button)
        layout.insertWidget(0, self._button)

    def lead_to(self, module: str) -> None:
        self._module, self._button.visible = module, True
        self._reveal()

    def _go(self) -> None:
        self._button.visible = False
        slicer.util.selectModule(self._module)


@cache
def _way_back(editor_module: Any) -> _WayBack:
    return _WayBack(editor_module.layout)
