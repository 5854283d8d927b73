"""One run's contours in the scene: a segmentation node, and a volume of its uncertainty. See docs/formats.md."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

import CTAssistLib
from ctassist.optic.checks import size_doubts
from ctassist.optic.repair import shortest_links
from ctassist.optic.result import Contour, Outlines
from ctassist.optic.structures import STRUCTURES, Structure
from ctassist.scan.grid import Grid, Point, as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.segment import Segment
from CTAssistLib.segments import add_segment, new_segmentation, read_mask
from CTAssistLib.volumes import add_volume, local_grid, scan_near
from CTAssistLib.watcher import Pair

FORMAT_VERSION = 1
CT_ROLE = "CTAssist.OpticPathwayOf"
UNCERTAINTY_ROLE = "CTAssist.Uncertainty"
PRV_ROLE = "CTAssist.Prvs"
RECORD_ATTRIBUTE = "CTAssist.Optic"
TERMINOLOGY = Path(CTAssistLib.__file__).parent.parent / "Resources" / "Terminology" / "CTAssist.term.json"


@dataclass(frozen=True)
class SceneContour:
    """A structure as it is now. `confidence` and `least_certain_mm` (world RAS) are of the network's outline."""

    structure: Structure = field(repr=False)
    name: str
    mask: Mask = field(repr=False, compare=False)
    volume_mm3: float
    gaps_mm: tuple[float, ...]
    """Before repair; after an edit, the gaps that are open now."""
    confidence: float
    doubts: tuple[str, ...]
    edited: bool
    least_certain_mm: tuple[Point, ...]


def all_segmentations() -> list[tuple[slicer.vtkMRMLScalarVolumeNode, slicer.vtkMRMLSegmentationNode]]:
    """Each run, oldest first, with its CT."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [(volume, node) for node in nodes if (volume := node.GetNodeReference(CT_ROLE)) and volume.GetImageData()]


def all_results() -> list[Pair]:
    """Every node of every run, with its CT."""
    return [
        (volume, node)
        for volume, run in all_segmentations()
        for node in (run, run.GetNodeReference(PRV_ROLE), run.GetNodeReference(UNCERTAINTY_ROLE))
        if node
    ]


def replace_prvs(run: slicer.vtkMRMLSegmentationNode, prvs: list[Segment]) -> None:
    """They have a node of their own: in the organs', a brush stroke on a PRV would erase the organ under it."""
    volume = run.GetNodeReference(CT_ROLE)
    if earlier := run.GetNodeReference(PRV_ROLE):
        slicer.mrmlScene.RemoveNode(earlier)
    if prvs:
        node = new_segmentation(volume, _("{contours} PRVs").format(contours=run.GetName()), "CTAssist.PrvsOn")
        node.GetDisplayNode().SetVisibility2DFill(False)
        node.SetDisplayVisibility(run.GetDisplayVisibility())
        for prv in prvs:
            add_segment(prv, volume, node, prv.name)
        run.SetNodeReferenceID(PRV_ROLE, node.GetID())


def add_run(volume: slicer.vtkMRMLScalarVolumeNode, scan: Scan, found: Outlines) -> slicer.vtkMRMLSegmentationNode:
    """Always a new node, so that running again cannot overwrite an edit."""
    node = new_segmentation(volume, _("{ct} optic pathway").format(ct=volume.GetName()), CT_ROLE)
    records = {}
    for structure, contour in zip(STRUCTURES, found.structures, strict=True):
        add_segment(structure.segment(contour.mask), volume, node, structure.name)
        records[structure.name] = _record(contour, read_mask(volume, node, structure.name), scan)
    record = {"format_version": FORMAT_VERSION, "weights": found.weights, "usual": found.usual, "structures": records}
    node.SetAttribute(RECORD_ATTRIBUTE, json.dumps(record))

    box = Mask(np.ones(found.uncertainty.shape, bool), found.uncertainty_start).box
    name = _("{contours} uncertainty").format(contours=node.GetName())
    overlay = add_volume(found.uncertainty, local_grid(volume).crop(box), name, volume)
    display = overlay.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeRed")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(-1, 1)
    display.SetThreshold(0.1, 2)
    display.SetApplyThreshold(True)
    node.SetNodeReferenceID(UNCERTAINTY_ROLE, overlay.GetID())
    return node


def list_contours(node: slicer.vtkMRMLSegmentationNode) -> list[SceneContour]:
    """A deleted segment counts as empty."""
    volume, segmentation = node.GetNodeReference(CT_ROLE), node.GetSegmentation()
    saved = json.loads(node.GetAttribute(RECORD_ATTRIBUTE))
    records = [saved["structures"][structure.name] for structure in STRUCTURES]
    masks = [read_mask(volume, node, structure.name) for structure in STRUCTURES]
    grids = [scan_near(volume, mask.box if mask.count else local_grid(volume).box).grid for mask in masks]
    volumes_mm3 = [mask.count * grid.voxel_mm3 for mask, grid in zip(masks, grids, strict=True)]
    edited = [mask.shape_key != record["shape_key"] for mask, record in zip(masks, records, strict=True)]
    contours = []
    for index, (structure, record, mask) in enumerate(zip(STRUCTURES, records, masks, strict=True)):
        gaps_mm, doubts = tuple(record["gaps_mm"]), dict.fromkeys(record["doubts"], True)
        if any(edited):
            doubts |= size_doubts(index, volumes_mm3, saved["usual"])
        # An edit to the chiasm can open or close a gap to a nerve too.
        if edited[index] or edited[2]:
            gaps_mm = _open_gaps(mask, masks[2] if index < 2 else None, grids[index])
            doubts |= {"gap": False, "edited_gap": bool(gaps_mm), "joined": "joined" in doubts and not edited[index]}
        segment = segmentation.GetSegment(structure.name)
        contours.append(
            SceneContour(
                structure=structure,
                name=segment.GetName() if segment else structure.name,
                mask=mask,
                volume_mm3=volumes_mm3[index],
                gaps_mm=gaps_mm,
                confidence=record["confidence"],
                doubts=tuple(doubt for doubt, applies in doubts.items() if applies),
                edited=edited[index],
                least_certain_mm=tuple(
                    as_point(grids[index].to_ras(np.array(v))) for v in record["least_certain_voxels"]
                ),
            )
        )
    return contours


def _record(contour: Contour, stored: Mask, scan: Scan) -> dict[str, object]:
    return {
        "shape_key": stored.shape_key,
        "gaps_mm": contour.gaps_mm,
        "confidence": contour.confidence,
        "doubts": contour.doubts,
        "least_certain_voxels": [scan.grid.to_index(np.array(p)).round(3).tolist() for p in contour.least_certain_mm],
    }


def _open_gaps(mask: Mask, chiasm: Mask | None, grid: Grid) -> tuple[float, ...]:
    if not mask.count:
        return ()
    indices = np.concatenate([mask.indices, chiasm.indices]) if chiasm else mask.indices
    box = tuple(map(slice, indices.min(0), indices.max(0) + 1))
    return tuple(
        link[0] for link in shortest_links(mask.within(box), chiasm.within(box) if chiasm else None, grid.spacing_mm)
    )
