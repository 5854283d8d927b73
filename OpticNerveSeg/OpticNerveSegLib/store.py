"""One run's contours in the scene: a segmentation node, and a volume of its uncertainty. See docs/formats.md."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

import CTAssistLib
from ctassist.optic.checks import gap_doubts
from ctassist.optic.repair import shortest_links
from ctassist.optic.result import Contour, Outlines
from ctassist.optic.structures import STRUCTURES, Structure
from ctassist.scan.grid import Grid, Point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from CTAssistLib.segments import add_segment, new_segmentation, read_mask, shape_key
from CTAssistLib.volumes import add_volume, local_grid, scan_near

FORMAT_VERSION = 1
CT_ROLE = "CTAssist.OpticPathwayOf"
UNCERTAINTY_ROLE = "CTAssist.Uncertainty"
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


def add_run(volume: slicer.vtkMRMLScalarVolumeNode, scan: Scan, found: Outlines) -> slicer.vtkMRMLSegmentationNode:
    """Always a new node, so that running again cannot overwrite an edit."""
    node = new_segmentation(volume, _("{ct} optic pathway").format(ct=volume.GetName()), CT_ROLE)
    records = {}
    for structure, contour in zip(STRUCTURES, found.structures, strict=True):
        add_segment(structure.segment(contour.mask), volume, node, structure.name)
        records[structure.name] = _record(contour, read_mask(volume, node, structure.name), scan, local_grid(volume))
    record = {"format_version": FORMAT_VERSION, "weights": found.weights, "structures": records}
    node.SetAttribute(RECORD_ATTRIBUTE, json.dumps(record))

    if found.uncertainty.size:
        box = Mask(np.ones(found.uncertainty.shape, bool), found.uncertainty_start).box
        name = _("{contours} uncertainty").format(contours=node.GetName())
        overlay = add_volume(found.uncertainty, local_grid(volume).crop(box), name, volume)
        display = overlay.GetDisplayNode()
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileInferno.txt")
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(-0.5, 1)
        display.SetThreshold(0.1, 2)
        display.SetApplyThreshold(True)
        node.SetNodeReferenceID(UNCERTAINTY_ROLE, overlay.GetID())
    return node


def list_contours(node: slicer.vtkMRMLSegmentationNode) -> list[SceneContour]:
    """A deleted segment counts as empty."""
    volume, segmentation = node.GetNodeReference(CT_ROLE), node.GetSegmentation()
    records = json.loads(node.GetAttribute(RECORD_ATTRIBUTE))["structures"]
    masks = [read_mask(volume, node, structure.name) for structure in STRUCTURES]
    contours = []
    for index, (structure, mask) in enumerate(zip(STRUCTURES, masks, strict=True)):
        record, segment = records[structure.name], segmentation.GetSegment(structure.name)
        grid = scan_near(volume, mask.box).grid if mask.count else local_grid(volume)
        edited = shape_key(mask) != record["shape_key"]
        gaps_mm, doubts = tuple(record["gaps_mm"]), tuple(record["doubts"])
        # An edit to the chiasm can open or close a gap to a nerve too.
        if edited or shape_key(masks[2]) != records[STRUCTURES[2].name]["shape_key"]:
            gaps_mm = _open_gaps(mask, masks[2] if index < 2 else None, grid)
            stale = {*gap_doubts(()), "not_found"} - (set() if edited else {"joined"})
            now = ["edited_gap"] * bool(gaps_mm) + ["not_found"] * (not mask.count)
            doubts = (*now, *(doubt for doubt in doubts if doubt not in stale))
        contours.append(
            SceneContour(
                structure=structure,
                name=segment.GetName() if segment else structure.name,
                mask=mask,
                volume_mm3=mask.count * grid.voxel_mm3,
                gaps_mm=gaps_mm,
                confidence=record["confidence"],
                doubts=doubts,
                edited=edited,
                least_certain_mm=tuple(_to_world(volume, point) for point in record["least_certain_mm"]),
            )
        )
    return contours


def _record(contour: Contour, stored: Mask, scan: Scan, local: Grid) -> dict[str, object]:
    return {
        "shape_key": shape_key(stored),
        "gaps_mm": contour.gaps_mm,
        "confidence": contour.confidence,
        "doubts": contour.doubts,
        "least_certain_mm": [local.to_ras(scan.grid.to_index(np.array(p))).tolist() for p in contour.least_certain_mm],
    }


def _to_world(volume: slicer.vtkMRMLScalarVolumeNode, local_mm: list[float]) -> Point:
    world = [0.0] * 3
    volume.TransformPointToWorld(local_mm, world)
    return world[0], world[1], world[2]


def _open_gaps(mask: Mask, chiasm: Mask | None, grid: Grid) -> tuple[float, ...]:
    if not mask.count:
        return ()
    indices = np.concatenate([mask.indices, chiasm.indices]) if chiasm else mask.indices
    box = tuple(map(slice, indices.min(0), indices.max(0) + 1))
    return tuple(
        link[0] for link in shortest_links(mask.within(box), chiasm.within(box) if chiasm else None, grid.spacing_mm)
    )
