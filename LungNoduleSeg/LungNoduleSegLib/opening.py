"""Opening results from the panel: a results folder, or the cases of a batch."""

from collections.abc import Callable
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from ctassist.batch.worklist import batch_of
from ctassist.errors import InputError
from ctassist.nodule.export.read_folder import holds_results
from CTAssistLib import dialogs
from CTAssistLib.batch_box import BatchOptions
from CTAssistLib.widgets import tool_button
from CTAssistLib.worklist import WorklistBox
from LungNoduleSegLib.axis_lines import lines_of
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.folders import is_read, tie_to_folder
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.worksheet import LOADED_AS_PRIOR, Volume, find_segmentation, worksheet_of


class Opening:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback, turn_to: Callable[[Volume], None]) -> None:
        self._logic, self._feedback, self._turn_to = logic, feedback, turn_to
        self._before_case: set[str] = set()
        """The IDs of the volumes that the scene had when the worklist's case was opened."""
        self.button = tool_button(_("Open results"), "open", self._open, tip=_("A results folder, or a batch"))
        self.worklist = WorklistBox(
            "nodule", self._open_case, self._save_case, feedback.report, self._case_nodes, self._batch_options
        )

    def _case_nodes(self, volume: Volume | None) -> list[slicer.vtkMRMLDisplayableNode]:
        """The priors that were loaded for a case leave with it, but for unsigned work that it did not save."""
        nodes = nodes_of(volume)
        for prior in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
            if prior.GetAttribute(LOADED_AS_PRIOR) and prior.GetID() not in self._before_case:
                worksheet = worksheet_of(prior)
                if prior is self._logic.priorNode(volume) or not is_read(worksheet) or worksheet.exam().signature:
                    nodes += [*nodes_of(prior), prior]
        return nodes

    def _open(self) -> None:
        folder = dialogs.choose_folder(self.button, _("Open a results folder or a batch"))
        if folder and batch_of(folder):
            self._feedback.say("")
            self.worklist.open_batch(folder)
            self._logic.changed.emit()
        elif folder:
            self._feedback.attempt(lambda: self._open_folder(folder))

    def _open_folder(self, folder: Path) -> None:
        try:
            volume = self._logic.openResults(folder)
        except InputError as error:
            if error.kind != "which_ct":
                raise
            path = dialogs.open_path(self.button, _("Choose the CT of these results, or one of its DICOM files"))
            if path is None:
                raise
            volume = self._logic.openResults(folder, path)
        self._turn_to(volume)

    def _batch_options(self) -> BatchOptions:
        words = _("Each chest is searched for nodules. The points of a markups file beside a scan are outlined too.")
        return BatchOptions({"find": True, "weights": self._logic.weights}, words)

    def _open_case(self, folder: Path, volume: Volume) -> None:
        """Opens a case of a batch. If every click was refused, its folder holds no results yet."""
        self._before_case = {each.GetID() for each in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")}
        if holds_results(folder):
            self._logic.openResults(folder, volume)
        else:
            tie_to_folder(worksheet_of(volume), folder)
        self._turn_to(volume)

    def _save_case(self, folder: Path, volume: Volume) -> None:
        """Saves a case of a batch, unless it has no results and the reader has added none."""
        if self._logic.segmentationNode(volume):
            self._feedback.say(" ".join(self._logic.saveResults(volume, folder)))


def nodes_of(volume: Volume | None) -> list[slicer.vtkMRMLDisplayableNode]:
    """Lists the nodes that hold a CT's results."""
    node = find_segmentation(volume)
    return [*lines_of(node), node] if node else []
