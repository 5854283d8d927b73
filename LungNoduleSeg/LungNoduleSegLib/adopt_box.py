"""The panel's offers to open this CT's report from the DICOM database, and to adopt other segments as nodules.

Each part shows only while there is something to offer.
"""

from collections.abc import Callable, Iterator
from functools import partial

import slicer
from slicer.i18n import tr as _

from CTAssistLib import roles
from CTAssistLib.database import file_of_instance
from CTAssistLib.signals import Signal
from CTAssistLib.sources import UIDS_ATTRIBUTE, dicom_value
from CTAssistLib.widgets import Choice, column, hint, row, set_text, tool_button, warning
from LungNoduleSegLib import archive, folders
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.records import ADOPTED_ATTRIBUTE, FIRST_RECORD_TAG
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import CT_ROLE, SceneWorksheet, Segmentation, Volume, find_segmentation, worksheet_of

Offer = tuple[str, str, Callable[[], SceneNodule]]
"""A segment's key among all offers, its name, and what adopts it."""


class AdoptBox:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback) -> None:
        self.adopted = Signal()
        """Emits the new nodule."""
        self._logic, self._feedback = logic, feedback
        self._volume: Volume | None = None
        self._offers: dict[str | None, Callable[[], SceneNodule]] = {}
        self._chosen: str | None = None
        self.remarks, self.archived = warning(), warning()
        self.restore_button = tool_button(_("Open it"), "open", self._restore)
        self.choice = Choice(self._choose)
        self.adopt_button = tool_button(_("Adopt as a nodule"), "add", self._adopt)
        self.segments = column(
            hint(_("Other segments on this CT, which are in no report:")), row(self.choice.widget, self.adopt_button)
        )
        self.widget = column(self.remarks, self.archived, self.restore_button, self.segments)

    def show(self, volume: Volume | None) -> None:
        # A volume that is being loaded has no voxels yet.
        self._volume = volume = volume if volume and volume.GetImageData() else None
        offers = [*self._in_scene(volume), *self._in_database(volume)] if volume else []
        self._offers = {key: adopt for key, _name, adopt in offers}
        if self._chosen not in self._offers:
            self._chosen = next(iter(self._offers), None)
        self.choice.show({key: name for key, name, _adopt in offers}, self._chosen)
        worksheet = worksheet_of(volume) if volume else None
        remarks, archived = (" ".join(worksheet.remarks), _archived(worksheet)) if worksheet else ("", "")
        set_text(self.remarks, remarks)
        set_text(self.archived, archived)
        self.restore_button.visible = bool(worksheet and archived and not folders.is_read(worksheet))
        self.segments.visible = bool(offers)
        self.widget.visible = bool(remarks or archived or offers)

    def _in_scene(self, volume: Volume) -> Iterator[Offer]:
        """Offers this CT's segments, and those of a loaded SEG that Slicer has tied to no volume node."""
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if _is_of_other_module(node):
                continue
            owner = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
            if owner is volume or (owner is None and file_of_instance(node.GetAttribute(UIDS_ATTRIBUTE) or "")):
                for key in node.GetSegmentation().GetSegmentIDs():
                    segment = node.GetSegmentation().GetSegment(key)
                    if not segment.HasTag(FIRST_RECORD_TAG) and not self._is_listed(node, key):
                        adopt = partial(self._logic.adoptSegment, volume, node, key)
                        yield f"{node.GetID()} {key}", segment.GetName(), adopt

    def _in_database(self, volume: Volume) -> Iterator[Offer]:
        """Offers other programs' SEGs without loading them, which Slicer cannot do if they are fractional."""
        series_uid = dicom_value(volume, "SeriesInstanceUID")
        loaded = {node.GetAttribute(UIDS_ATTRIBUTE) for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")}
        for seg in filter(None, map(archive.seg_in, archive.files_beside(series_uid, "SEG"))):
            if series_uid not in seg.ct_series or seg.uid in loaded:
                continue
            if not (seg.is_of_other_job or archive.is_reported(seg)):
                for number, label in seg.labels.items():
                    if not self._is_listed(find_segmentation(volume), f"{seg.uid}.{number}"):
                        name = _("{segment}, in series {number}").format(segment=label, number=seg.number)
                        yield (
                            f"{seg.uid} {number}",
                            name,
                            partial(self._logic.adoptDicomSegment, volume, seg.path, number),
                        )

    def _is_listed(self, node: Segmentation | None, key: str) -> bool:
        """Tells whether a segment has been adopted, by the note on a segmentation."""
        return node is not None and node.GetAttribute(ADOPTED_ATTRIBUTE + key) in worksheet_of(self._volume).records()

    def _choose(self, value: str | None) -> None:
        self._chosen = value

    def _adopt(self) -> None:
        adopt = self._offers[self._chosen]
        self._feedback.edit(lambda: self.adopted.emit(adopt()))

    def _restore(self) -> None:
        def run() -> None:
            slicer.util.setSliceViewerLayers(background=self._logic.restoreResults(self._volume))

        self._feedback.attempt(run)


def _is_of_other_module(node: Segmentation) -> bool:
    """Tells whether a segmentation holds another CTAssist module's results, or was loaded from a SEG of them."""
    if any(node.GetNodeReference(role) for role in roles.OWNERS if role != CT_ROLE):
        return True
    file = file_of_instance(node.GetAttribute(UIDS_ATTRIBUTE) or "")
    seg = archive.seg_in(file) if file else None
    return seg is not None and seg.is_of_other_job


def _archived(worksheet: SceneWorksheet) -> str:
    if folders.is_read(worksheet):
        rival = _("The DICOM database has another signed report on this CT. To open that, load the study again.")
        return str(rival) if archive.has_rival(worksheet) else ""
    state = archive.results_state(dicom_value(worksheet.volume, "SeriesInstanceUID"))
    if state == "reviewed":
        return str(_("The DICOM database has a signed report on this CT."))
    return str(_("The DICOM database has a draft report on this CT.")) if state else ""
