"""What the user has done to a nodule, as the scene stores it. docs/formats.md describes it.

Places are array indices of the CT, which no transform changes.
"""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import slicer

from ctassist.errors import InputError
from ctassist.nodule.assessment.finding import Annotations
from ctassist.nodule.segmentation.correction import Click, Loosening, Painting, Step
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask

FORMAT_VERSION = 1
ATTRIBUTE = "CTAssist.Edits."


@dataclass(frozen=True)
class Edits:
    notes: Annotations = field(default_factory=Annotations)
    click: tuple[float, ...] | None = None
    """The first click. None in a scene from before corrections."""
    steps: tuple[Step, ...] = ()
    written_key: str | None = None
    """The shape that the steps gave. If the mask has another, it has been painted since."""
    doubts: tuple[str, ...] | None = None
    weights: str | None = None
    """These two are of the last correction."""
    dragged: dict[str, list[list[float]]] = field(default_factory=dict)
    dragged_key: str | None = None
    """The shape that they were dragged on."""


def write_edits(node: slicer.vtkMRMLSegmentationNode, segment_id: str, grid: Grid, edits: Edits) -> None:
    saved = vars(edits) | {"notes": asdict(edits.notes), "steps": list(map(_saved_step, edits.steps))}
    node.SetAttribute(
        ATTRIBUTE + segment_id, json.dumps({"format_version": FORMAT_VERSION, "frame": _frame(grid), **saved})
    )


def read_edits(node: slicer.vtkMRMLSegmentationNode, segment_id: str, grid: Grid) -> Edits:
    """Makes the record if there is none, so that the nodule keeps one tracking UID."""
    text = node.GetAttribute(ATTRIBUTE + segment_id)
    if not text:
        write_edits(node, segment_id, grid, edits := Edits())
        return edits
    saved = json.loads(text)
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError("newer_format", path=node.GetName())
    edits = Edits(
        Annotations(**saved["notes"]), doubts=saved["doubts"] and tuple(saved["doubts"]), weights=saved["weights"]
    )
    if saved["frame"][:3] != _frame(grid)[:3]:  # The CT was resampled.
        return replace(edits, written_key="")
    # Slicer reverses the slices of a left-handed volume on loading it.
    reversed_slices = saved["frame"] != _frame(grid)

    def moved(points: Any) -> np.ndarray:
        return np.array(points) * (-1, 1, 1) + (grid.shape[0] - 1, 0, 0) if reversed_slices else np.array(points)

    def step(own: dict[str, Any]) -> Step:
        if "voxel" in own:
            return Click(tuple(moved(own["voxel"]).tolist()), own["include"])
        if "looseness" in own:
            return Loosening(own["looseness"])
        return Painting(*(Mask.at(moved(_unpacked(own[part]))) for part in ("added", "removed")))

    return replace(
        edits,
        click=saved["click"] and tuple(moved(saved["click"]).tolist()),
        steps=tuple(map(step, saved["steps"])),
        written_key=saved["written_key"],
        dragged={kind: moved(ends).tolist() for kind, ends in saved["dragged"].items()},
        dragged_key=saved["dragged_key"],
    )


def _frame(grid: Grid) -> list[int]:
    return [*grid.shape, int(np.sign(np.linalg.det(grid.steps_mm)))]


def _saved_step(step: Step) -> dict[str, Any]:
    return {part: _packed(mask) for part, mask in vars(step).items()} if isinstance(step, Painting) else asdict(step)


def _packed(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(mask.indices.T.astype("<i4").tobytes())).decode()


def _unpacked(text: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i4").reshape(3, -1).T
