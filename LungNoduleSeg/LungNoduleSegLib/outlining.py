"""Jobs that outline a nodule, and correct it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer

from ctassist.errors import InputError
from ctassist.files import modified
from ctassist.nodule.segmentation.correction import Click, Loosening, Painting, Step, clicks_of, corrected
from ctassist.nodule.segmentation.region import REACHES_MM, Outline, Region, checked_click, require_complete
from ctassist.scan.grid import as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan, require_hounsfield
from ctassist.worker.job import Job
from CTAssistLib.segments import read_mask, replace_mask
from CTAssistLib.volumes import index_at, local_grid, scan_near, voxel_sizes_mm
from LungNoduleSegLib import store
from LungNoduleSegLib.edits import write_edits
from LungNoduleSegLib.store import SceneNodule

# A non-linear parent transform is approximated over this distance from the click.
FIT_REACH_MM = 8.0
KEPT_OUTLINES = 40

Change = Callable[[list[Step]], list[Step]]


class Outliner:
    """Keeps the network's recent answers, so that the slider and undo need not wait for it."""

    def __init__(self, weights: Callable[[], Path | None]) -> None:
        self._weights = weights
        self._kept: dict[tuple[object, ...], Outline] = {}

    def add(
        self,
        volume: slicer.vtkMRMLScalarVolumeNode,
        click_mm: Sequence[float],
        force: bool,
        accept: Callable[[Scan, Outline], bool] = lambda scan, outline: True,
    ) -> Job[SceneNodule]:
        click = checked_click(click_mm)
        index = index_at(volume, click)
        if not local_grid(volume).contains(index):
            raise InputError("click_outside")
        outline = yield from self._outline(volume, index, force, ())
        scan = _scan_at(volume, index)
        require_complete(scan, outline.mask)
        if not accept(scan, outline):
            raise InputError("no_nodule")
        listed = store.nodules_of(volume)
        mask = outline.mask.unclaimed(nodule.mask for nodule in listed)
        if mask is None:
            return max(listed, key=lambda nodule: outline.mask.shared_with(nodule.mask))
        nodule = store.add_nodule(volume, outline, mask, as_point(click), index)
        self._keep(self._key(nodule, ()), outline)
        return nodule

    def correct(self, nodule: SceneNodule, change: Change) -> Job[SceneNodule]:
        """Starts afresh after each wait for the network, so that nothing done meanwhile is lost."""
        while True:
            nodule = store.refreshed(nodule)
            steps = list(nodule.edits.steps)
            # An axis stands only on the mask that it was placed on, so placing it was the last thing done.
            if change is undoing and nodule.entry and nodule.entry.dragged:
                return store.change_edits(
                    nodule, replace(nodule.edits, dragged=dict([*nodule.edits.dragged.items()][:-1]))
                )
            if nodule.painted:
                if (outline := self._kept.get(self._key(nodule, steps))) is None:
                    yield from self._fetch(nodule, steps)
                    continue
                unpainted = corrected(outline.likelihood, steps, local_grid(nodule.volumeNode), _others(nodule))
                steps.append(Painting(nodule.mask - unpainted, unpainted - nodule.mask))
            steps = change(steps)
            if (outline := self._kept.get(self._key(nodule, steps))) is not None:
                return self._write(nodule, outline, steps)
            yield from self._fetch(nodule, steps)

    def _write(self, nodule: SceneNodule, outline: Outline, steps: list[Step]) -> SceneNodule:
        volume, node, grid = nodule.volumeNode, nodule.segmentationNode, local_grid(nodule.volumeNode)
        others, new = _others(nodule), [step for step in steps[-1:] if step not in nodule.edits.steps]
        included = [Mask.at(np.array([step.voxel])) for step in new if isinstance(step, Click) and step.include]
        if any(voxel.shared_with(other) for voxel in included for other in others):
            raise InputError("in_other_nodule")
        mask = corrected(outline.likelihood, steps, grid, others)
        require_complete(scan_near(volume, mask.box), mask)
        replace_mask(mask, volume, node, nodule.segmentId)
        click = tuple(_first_click(nodule).tolist())
        edits = replace(
            nodule.edits,
            click=click,
            steps=tuple(steps),
            written_key=read_mask(volume, node, nodule.segmentId).shape_key,
            doubts=outline.doubts,
            weights=outline.weights,
        )
        write_edits(node, nodule.segmentId, grid, edits)
        return store.refreshed(nodule)

    def _fetch(self, nodule: SceneNodule, steps: list[Step]) -> Job[None]:
        key = self._key(nodule, steps)
        self._keep(key, (yield from self._outline(nodule.volumeNode, _first_click(nodule), True, clicks_of(steps))))

    def _outline(
        self, volume: slicer.vtkMRMLScalarVolumeNode, index: np.ndarray, force: bool, clicks: tuple[Click, ...]
    ) -> Job[Outline]:
        """Most nodules need little of the scan, and sending more would take as long as outlining them."""
        scan = _scan_at(volume, index)
        for reach_mm in REACHES_MM:
            region = Region.around(scan, as_point(scan.grid.to_ras(index)), reach_mm)
            if region.is_narrow and not region.hu.min() < -500:
                continue
            require_hounsfield(region.hu)
            if outline := (
                yield "ctassist.nodule.segmentation.outline:outline_within", (region, force, self._weights(), clicks)
            ):
                break
        return replace(outline, doubts=outline.doubts_on(scan))

    def _key(self, nodule: SceneNodule, steps: Sequence[Step]) -> tuple[object, ...]:
        volume, weights = nodule.volumeNode, self._weights()
        sizes_mm = voxel_sizes_mm(volume, _first_click(nodule)).round(4).tolist()
        network = weights and (weights, modified(weights))
        return nodule.segmentId, volume.GetImageData().GetMTime(), *sizes_mm, network, clicks_of(steps)

    def _keep(self, key: tuple[object, ...], outline: Outline) -> None:
        self._kept = dict([*self._kept.items(), (key, outline)][-KEPT_OUTLINES:])


def clicking(volume: slicer.vtkMRMLScalarVolumeNode, point_mm: Sequence[float], include: bool) -> Change:
    click = Click.at(local_grid(volume), index_at(volume, checked_click(point_mm)), include)
    return lambda steps: [*steps, click]


def loosening(looseness: float) -> Change:
    """One drag of the slider is one step to undo."""
    step = Loosening(looseness)
    return lambda steps: [*(steps[:-1] if steps and isinstance(steps[-1], Loosening) else steps), step]


def undoing(steps: list[Step]) -> list[Step]:
    return steps[:-1]


def _scan_at(volume: slicer.vtkMRMLScalarVolumeNode, index: np.ndarray) -> Scan:
    grid = local_grid(volume)
    return scan_near(volume, grid.box_around(index, max(FIT_REACH_MM, grid.spacing_mm.max())))


def _first_click(nodule: SceneNodule) -> np.ndarray:
    if nodule.edits.click:
        return np.array(nodule.edits.click)
    indices = nodule.mask.indices
    if not len(indices):
        raise InputError("nothing_left")
    return indices[np.linalg.norm(indices - indices.mean(0), axis=1).argmin()].astype(float)


def _others(nodule: SceneNodule) -> list[Mask]:
    return [other.mask for other in store.nodules_of(nodule.volumeNode) if other.segmentId != nodule.segmentId]
