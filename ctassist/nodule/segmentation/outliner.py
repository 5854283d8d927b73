"""The jobs that outline one nodule and correct it. They are generators, which yield each call to the network."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctassist.errors import ClickError, InputError
from ctassist.files import modified
from ctassist.nodule.segmentation.correction import (
    Click,
    Correction,
    Loosening,
    Painting,
    Step,
    clicks_of,
    corrected,
    looseness_of,
)
from ctassist.nodule.segmentation.ct import Ct
from ctassist.nodule.segmentation.doubts import scan_doubts, span_mm
from ctassist.nodule.segmentation.history import History, central_voxel
from ctassist.nodule.segmentation.region import (
    REACHES_MM,
    Outline,
    Region,
    checked_click,
    require_slices,
    require_volume,
)
from ctassist.scan import Mask, Point, Scan, as_point, require_hounsfield, require_unwindowed
from ctassist.worker.job import Job

OUTLINE_WITHIN = "ctassist.nodule.segmentation.outline:outline_within"
KEPT_OUTLINES = 40
LUNG_HU = -500


@dataclass(frozen=True)
class Request:
    """A nodule that the user asks for, by a click in it or by its longest diameter. Points are RAS mm."""

    click_mm: Sequence[float] | None = None
    include: Sequence[Sequence[float]] = ()
    exclude: Sequence[Sequence[float]] = ()
    looseness: float = 0.0
    diameter_mm: Sequence[Sequence[float]] | None = None


class AlreadyListedError(ClickError):
    """The click is on a nodule that is in the list. `values["key"]` says which."""


class Outliner:
    """Outlines nodules with one set of weights. It keeps recent answers, so the slider and undo need no network."""

    def __init__(self, weights: Path | None = None) -> None:
        self.weights = weights
        self._kept: dict[Hashable, Outline] = {}
        self._checked: Hashable = None

    def segment(
        self, ct: Ct, request: Request, force: bool, neighbours: Callable[[], Mapping[str, Mask]] = dict
    ) -> Job[tuple[Mask, History]]:
        """Outlines a new nodule, leaving out what belongs to `neighbours`, and makes the request's corrections."""
        require_volume(ct.grid)
        history, steps = _asked(ct, request), _steps(ct, request)
        outline = yield from self._ask(ct, history, (), force)
        others = neighbours()
        whole = corrected(outline.likelihood, (), ct.grid, diameter=history.diameter)
        mask = whole.unclaimed(others.values())
        if mask is None:
            raise AlreadyListedError("already_listed", key=max(others, key=lambda key: whole.shared_with(others[key])))
        if history.diameter:
            _require_own_lesion(whole, others.values())
        history = _answered(ct, history, outline, mask)
        history = replace(history, first_doubts=history.doubts, first_key=history.written_key)
        if not steps:
            return mask, history
        return (yield from self.correct(ct, lambda: (mask, history, list(others.values())), lambda _: steps))

    def correct(
        self, ct: Ct, read: Callable[[], tuple[Mask, History, list[Mask]]], correction: Correction
    ) -> Job[tuple[Mask, History]]:
        """Outlines a nodule again. `read` gives its mask, its history and its neighbours' masks.

        It starts afresh after each wait for the network, so that nothing that was done meanwhile is lost.
        """
        while True:
            mask, history, others = read()
            history = _with_click(history, mask)
            steps = list(history.steps)
            if history.is_painted(mask):
                outline = self._kept.get(self._key(ct, history, steps))
                if outline is None:
                    yield from self._ask(ct, history, steps, force=True)
                    continue
                unpainted = corrected(outline.likelihood, steps, ct.grid, others, history.diameter)
                steps.append(Painting(added=mask - unpainted, removed=unpainted - mask))
            steps = correction(steps)
            _require_unclaimed([step for step in steps if step not in history.steps], others)
            outline = self._kept.get(self._key(ct, history, steps))
            if outline is not None:
                mask = corrected(outline.likelihood, steps, ct.grid, others, history.diameter)
                return mask, _answered(ct, replace(history, steps=tuple(steps)), outline, mask)
            yield from self._ask(ct, history, steps, force=True)

    def _ask(self, ct: Ct, history: History, steps: Sequence[Step], force: bool) -> Job[Outline]:
        """Asks the network. Most nodules need little of the scan, so it is sent more only if it asks for that."""
        key, weights = self._key(ct, history, steps), self.weights
        scan = ct.scan_at(np.array(history.click))
        if ct.key != self._checked:
            require_hounsfield(scan.hu)
            require_unwindowed(scan.hu)
            self._checked = ct.key
        for reach_mm in REACHES_MM:
            region = _region(scan, history, reach_mm)
            if region.is_narrow and not region.hu.min() < LUNG_HU:
                continue
            outline = yield OUTLINE_WITHIN, (region, force, weights, clicks_of(steps))
            if outline is not None:
                break
        self._kept[key] = outline
        if len(self._kept) > KEPT_OUTLINES:
            del self._kept[next(iter(self._kept))]
        return outline

    def _key(self, ct: Ct, history: History, steps: Sequence[Step]) -> Hashable:
        """Names everything that the network's answer depends on."""
        spacing_mm = tuple(ct.scan_at(np.array(history.click)).grid.spacing_mm.round(4))
        network = (self.weights, modified(self.weights)) if self.weights else None
        return ct.key, spacing_mm, network, history.click, history.diameter, clicks_of(steps)


def click_on(ct: Ct, point_mm: Sequence[float], include: bool) -> Click:
    """Makes the correction that includes or excludes a point."""
    voxel = np.rint(_index_of(ct, point_mm)).clip(0, np.subtract(ct.grid.shape, 1))
    return Click(tuple(voxel.astype(int).tolist()), include)


def _index_of(ct: Ct, point_mm: Sequence[float]) -> Point:
    index = ct.index_at(checked_click(point_mm))
    if not ct.grid.contains(index):
        raise ClickError("click_outside")
    return as_point(index)


def _asked(ct: Ct, request: Request) -> History:
    if request.click_mm is not None and request.diameter_mm is None:
        return History(as_point(checked_click(request.click_mm)), _index_of(ct, request.click_mm))
    if request.click_mm is not None or request.diameter_mm is None or len(request.diameter_mm) != 2:
        raise ClickError("click_or_diameter")
    start_mm, end_mm = request.diameter_mm
    ends = _index_of(ct, start_mm), _index_of(ct, end_mm)
    middle_mm = (checked_click(start_mm) + checked_click(end_mm)) / 2
    return History(as_point(middle_mm), as_point(np.mean(ends, axis=0)), ends)


def _steps(ct: Ct, request: Request) -> list[Step]:
    steps: list[Step] = [click_on(ct, point, include=True) for point in request.include]
    steps += [click_on(ct, point, include=False) for point in request.exclude]
    if request.looseness:
        steps.append(Loosening(request.looseness))
    return steps


def _region(scan: Scan, history: History, reach_mm: float) -> Region:
    if history.diameter is None:
        return Region.around(scan, scan.grid.to_ras(np.array(history.click)).tolist(), reach_mm)
    start_mm, end_mm = scan.grid.to_ras(np.array(history.diameter)).tolist()
    return Region.across(scan, start_mm, end_mm, reach_mm)


def _with_click(history: History, mask: Mask) -> History:
    """Gives a history that has lost its click one in the middle of the mask."""
    if history.by_hand:
        raise InputError("drawn_by_hand")
    if history.click is not None:
        return history
    if not mask.count:
        raise ClickError("nothing_left")
    return replace(history, click=as_point(central_voxel(mask)))


def _answered(ct: Ct, history: History, outline: Outline, mask: Mask) -> History:
    """Notes the network's latest answer. Refuses if a slice is missing in the lesion or next to it."""
    scan = ct.scan_near(mask.box)
    require_slices(scan, mask.box[0].start - 1, mask.box[0].stop)
    # The scan's doubts are kept too: a scene may be opened where the DICOM headers are not at hand.
    doubts = (*outline.doubts, *scan_doubts(scan, mask))
    # Where the network cut the lesion off does not depend on what the user painted.
    unpainted = mask
    if any(isinstance(step, Painting) for step in history.steps):
        unpainted = outline.likelihood.loosened(looseness_of(history.steps))
    return replace(
        history, written_key=mask.shape_key, doubts=doubts, weights=outline.weights, span_mm=span_mm(scan, unpainted)
    )


def _require_own_lesion(whole: Mask, others: Iterable[Mask]) -> None:
    """Refuses a diameter across a listed nodule whose outline is too small. The lesion would be listed in two parts."""
    for other in others:
        if whole.shared_with(other) > other.count / 2:
            raise ClickError("crosses_nodule")


def _require_unclaimed(steps: Iterable[Step], others: Sequence[Mask]) -> None:
    for step in steps:
        if isinstance(step, Click) and step.include:
            voxel = Mask.at(np.array([step.voxel]))
            if any(voxel.shared_with(other) for other in others):
                raise ClickError("in_other_nodule")
