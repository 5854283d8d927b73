"""The module's logic. It opens no dialog and works without the panel."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import slicer

from ctassist.errors import InputError
from ctassist.io.dicom import rtstruct
from ctassist.optic.prv import checked_margin, planning_risk_volume
from ctassist.optic.result import REACH_MM, Region
from ctassist.optic.structures import SEG_TITLE, STRUCTURES
from ctassist.scan.scan import require_hounsfield
from ctassist.scan.segment import Segment
from ctassist.scan.slices import Slices
from ctassist.worker.job import Job
from CTAssistLib.logic import Done, WorkerLogic
from CTAssistLib.sources import dicom_slices
from CTAssistLib.volumes import local_grid, scan_near
from CTAssistLib.watcher import SceneWatcher
from OpticNerveSegLib import store
from OpticNerveSegLib.store import SceneContour

MARGIN_ATTRIBUTE = "CTAssist.PrvMargin"
STAGES = 3

Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode
PathLike = str | os.PathLike[str]


class OpticNerveSegLogic(WorkerLogic):
    WARM_UP = "ctassist.optic.model:warm_up"
    NAME_WEIGHTS = "ctassist.optic.model:weights_name"

    def __init__(self) -> None:
        super().__init__()
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(store.TERMINOLOGY))
        self._watcher = SceneWatcher(store.all_results, lambda: self.onChanged())

    def contourOptic(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> Segmentation:
        """Returns a new segmentation with OpticNrv_L, OpticNrv_R and OpticChiasm."""
        return self._wait_for(self._contour(volumeNode), volumeNode)

    def startContouring(self, volumeNode: slicer.vtkMRMLScalarVolumeNode, onDone: Done[Segmentation]) -> None:
        """As `contourOptic`, but returns at once; `onDone(segmentationNode, error)` gets one or the other."""
        self._start(self._contour(volumeNode), volumeNode, onDone)

    def segmentationNodes(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> list[Segmentation]:
        """One for each run on this CT, oldest first."""
        return [node for volume, node in store.all_segmentations() if volume is volumeNode]

    def contours(self, segmentationNode: Segmentation) -> list[SceneContour]:
        """The three structures and their checks, as the masks are now."""
        return store.list_contours(segmentationNode)

    def prvMargin(self, segmentationNode: Segmentation) -> float | None:
        text = segmentationNode.GetAttribute(MARGIN_ATTRIBUTE)
        return float(text) if text else None

    def setPrvMargin(self, segmentationNode: Segmentation, margin_mm: float | None) -> list[Segment]:
        """Builds the PRVs from the organs as they are now, and returns them. None removes them."""
        segmentationNode.SetAttribute(MARGIN_ATTRIBUTE, "" if margin_mm is None else str(checked_margin(margin_mm)))
        volume = segmentationNode.GetNodeReference(store.CT_ROLE)
        prvs = [
            planning_risk_volume(contour.structure, contour.mask, scan_near(volume, contour.mask.box).grid, margin_mm)
            for contour in self.contours(segmentationNode)
            if margin_mm is not None and contour.mask.count
        ]
        store.replace_prvs(segmentationNode, prvs)
        self._watcher.watch()
        return prvs

    def prvNode(self, segmentationNode: Segmentation) -> Segmentation:
        """None without PRVs."""
        return segmentationNode.GetNodeReference(store.PRV_ROLE)

    def exportRtstruct(
        self, segmentationNode: Segmentation, path: PathLike, addTo: PathLike | None = None
    ) -> list[str]:
        """Writes the organs as edited, and rebuilt PRVs. Returns the names that they got.

        With `addTo`, the file is a copy of that structure set with these added.
        """
        slices, segments = self._for_dicom(segmentationNode)
        rois = [(segment, rtstruct.outlines_on_slices(segment.mask, slices)) for segment in segments]
        return rtstruct.write_rtstruct(Path(path), slices, rois, None if addTo is None else Path(addTo))

    def exportSeg(self, segmentationNode: Segmentation, path: PathLike) -> None:
        """The same structures as a DICOM Segmentation."""
        from ctassist.io.dicom.seg import write_seg  # Imports highdicom, which takes a second.

        write_seg(Path(path), *self._for_dicom(segmentationNode), SEG_TITLE)

    def saveSegmentation(self, segmentationNode: Segmentation, path: PathLike) -> None:
        """The organs, then the rebuilt PRVs, as one .seg.nrrd."""
        prvs = self.setPrvMargin(segmentationNode, self.prvMargin(segmentationNode))
        both = slicer.vtkMRMLSegmentationNode()
        both.GetSegmentation().DeepCopy(segmentationNode.GetSegmentation())
        for prv in prvs:
            both.GetSegmentation().CopySegmentFromSegmentation(
                self.prvNode(segmentationNode).GetSegmentation(), prv.name
            )
        storage = slicer.vtkMRMLSegmentationStorageNode()
        storage.SetFileName(str(path))
        if not storage.WriteData(both):
            raise InputError("unwritable", path=str(path))

    def showOnly(self, segmentationNode: Segmentation | None, withUncertainty: bool = False) -> None:
        """Hides the other runs, whose outlines would look like this one's."""
        runs = [node for _, node in store.all_segmentations()]
        for node in runs:
            for shown in filter(None, (node, self.prvNode(node))):
                shown.SetDisplayVisibility(node is segmentationNode)
        overlays = {node: node.GetNodeReferenceID(store.UNCERTAINTY_ROLE) for node in runs}
        for view in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            if withUncertainty and segmentationNode:
                view.SetForegroundVolumeID(overlays[segmentationNode])
                view.SetForegroundOpacity(0.7)
            elif view.GetForegroundVolumeID() in overlays.values():
                view.SetForegroundVolumeID(None)

    def close(self) -> None:
        self._watcher.close()
        super().close()

    def _for_dicom(self, segmentationNode: Segmentation) -> tuple[Slices, list[Segment]]:
        contours = [contour for contour in self.contours(segmentationNode) if contour.mask.count]
        if not contours:
            raise InputError("nothing_to_export")
        used = {k for contour in contours for k in range(contour.mask.box[0].start, contour.mask.box[0].stop)}
        slices = dicom_slices(segmentationNode.GetNodeReference(store.CT_ROLE), used)
        segments = [_as_named(contour) for contour in contours]
        segments += self.setPrvMargin(segmentationNode, self.prvMargin(segmentationNode))
        return slices, segments

    def _contour(self, volume: slicer.vtkMRMLScalarVolumeNode) -> Job[Segmentation]:
        grid, weights = local_grid(volume), self.weights
        whole = scan_near(volume, grid.box)
        whole.require_acquired()
        require_hounsfield(whole.hu)
        self.onProgress(1, STAGES)
        orbits = yield "ctassist.optic.locate:find_orbits", (whole, weights)

        # A non-linear parent transform is now fitted where it matters.
        scan = scan_near(volume, grid.box_around(whole.grid.to_index(orbits.middle_mm), REACH_MM / 2))
        self.onProgress(2, STAGES)
        found = yield (
            "ctassist.optic.outline:outline_optic",
            (Region.around(scan, orbits.moved(whole.grid, scan.grid)), weights),
        )
        node = store.add_run(volume, scan, found.checked_against(scan))
        self._watcher.watch()
        return node


def _as_named(contour: SceneContour) -> Segment:
    """A clinic's own name is kept. The other side's name would contradict the structure's code and PRV."""
    others = {structure.name.casefold() for structure in STRUCTURES if structure is not contour.structure}
    if contour.name.casefold() in others or not re.fullmatch(r"[\w^~-]{1,16}", contour.name, re.ASCII):
        raise InputError("bad_name", name=contour.name)
    return replace(contour.structure.segment(contour.mask, contour.edited), name=contour.name)
