"""The jobs that outline one nodule and correct it. They are generators, which yield each call to the network."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctassist.errors import ClickError, InputError, NoNoduleError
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
from ctassist.nodule.segmentation.doubts import Doubt, scan_doubts, span_mm
from ctassist.nodule.segmentation.history import History, central_voxel
from ctassist.nodule.segmentation.neighbours import (
    gap_mm,
    has_strayed,
    is_larger_neighbour,
    stands_apart,
    taken_in,
    without,
)
from ctassist.nodule.segmentation.outline import outline_within
from ctassist.nodule.segmentation.region import (
    REACHES_MM,
    ClickRegion,
    Outline,
    checked_click,
    require_slices,
    require_volume,
)
from ctassist.nodule.segmentation.surroundings import is_outside_lungs
from ctassist.scan import Mask, Point, Scan
from ctassist.scan.grid import as_point
from ctassist.scan.hounsfield import require_hounsfield, require_unwindowed
from ctassist.worker.job import Job, in_worker

KEPT_OUTLINES = 40
LUNG_HU = -500
NEAR_MISS_MM = 3.5
"""A click this close to a listed nodule means that one, unless it is on a lesion of its own."""


@dataclass(frozen=True)
class Request:
    """A nodule that the user asks for, by a click in it or by its longest diameter. Points are RAS mm."""

    click_mm: Sequence[float] | None = None
    include: Sequence[Sequence[float]] = ()
    exclude: Sequence[Sequence[float]] = ()
    looseness: float = 0.0
    diameter_mm: Sequence[Sequence[float]] | None = None
    rough_mm: float = np.inf
    """The size of a candidate that is accepted, whose centre the click is. A user's click has none."""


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
        assert history.click
        outline = yield from self._ask(ct, history, (), force)
        hidden = taken_in(outline.mask, neighbours().values())
        if not hidden and is_larger_neighbour(outline.mask, history.click, request.rough_mm, ct.grid):
            hidden = [outline.mask]
        if hidden:
            outline = (yield from self._ask_apart(ct, history, force, hidden)) or outline
        if not {Doubt.FORCED, Doubt.MAY_BE_NORMAL} & set(outline.doubts):
            is_outside = yield from is_outside_lungs(ct, outline.mask)
            outline = replace(outline, doubts=(Doubt.MAY_BE_NORMAL, *outline.doubts)) if is_outside else outline
        others = neighbours()
        whole = corrected(outline.likelihood, (), ct.grid, diameter=history.diameter)
        if taken_in(whole, others.values()):
            raise _same_lesion(history, whole, others)
        mask = corrected(outline.likelihood, (), ct.grid, list(others.values()), history.diameter)
        history = _answered(ct, history, outline, mask)
        history = replace(history, first_doubts=history.doubts, first_key=history.written_key)
        history = replace(history, expected_dice=outline.expected_dice, margins=outline.margins)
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
                outline = yield from self._known(ct, history, steps, mask, others)
                if outline is None:
                    continue
                unpainted = corrected(outline.likelihood, steps, ct.grid, others, history.diameter)
                steps.append(Painting(added=mask - unpainted, removed=unpainted - mask))
            steps = correction(steps)
            _require_unclaimed([step for step in steps if step not in history.steps], others)
            outline = yield from self._known(ct, history, steps, mask, others)
            if outline is not None:
                mask = corrected(outline.likelihood, steps, ct.grid, others, history.diameter)
                return mask, _answered(ct, replace(history, steps=tuple(steps)), outline, mask)

    def _known(
        self, ct: Ct, history: History, steps: Sequence[Step], own: Mask, others: Sequence[Mask]
    ) -> Job[Outline | None]:
        """Gives the answer for these steps, apart from the neighbours. If that needs the network, it asks, and gives
        None: the caller must read the masks again.
        """
        assert history.click
        hidden: list[Mask] = []
        outline = self._kept.get(self._key(ct, history, steps, hidden))
        if outline is not None:
            hidden = taken_in(outline.mask, others)
            if not hidden and has_strayed(outline.mask, own, history.click, ct.grid):
                hidden = [outline.mask]
            outline = self._kept.get(self._key(ct, history, steps, hidden))
        if outline is None:
            yield from self._ask(ct, history, steps, True, hidden)
        return outline

    def _ask_apart(self, ct: Ct, history: History, force: bool, hidden: Sequence[Mask]) -> Job[Outline | None]:
        """Outlines what is left at the click without the `hidden` nodules. None if the click means one of those."""
        assert history.click
        away_mm = gap_mm(Mask.union(hidden), history.click, ct.grid)
        if away_mm == 0:
            return None
        if history.diameter or away_mm > NEAR_MISS_MM:
            return (yield from self._ask(ct, history, (), force, hidden))
        try:
            outline = yield from self._ask(ct, history, (), False, hidden)
        except NoNoduleError:
            return None
        is_at_click = gap_mm(outline.mask, history.click, ct.grid) == 0
        return outline if is_at_click and stands_apart(outline.mask, Mask.union(hidden), ct.grid) else None

    def _ask(
        self, ct: Ct, history: History, steps: Sequence[Step], force: bool, hidden: Sequence[Mask] = ()
    ) -> Job[Outline]:
        """Asks the network. Most nodules need little of the scan, so it is sent more only if it asks for that."""
        key, weights = self._key(ct, history, steps, hidden), self.weights
        scan = ct.scan_at(np.array(history.click))
        if ct.key != self._checked:
            require_hounsfield(scan.hu)
            require_unwindowed(scan.hu)
            self._checked = ct.key
        for reach_mm in REACHES_MM:
            region = _region(scan, history, reach_mm)
            if region.is_narrow and not region.hu.min() < LUNG_HU:
                continue
            outline = yield from in_worker(outline_within, without(region, hidden), force, weights, clicks_of(steps))
            if outline is not None:
                break
        assert outline  # The last region is never narrow.
        self._kept[key] = outline
        if len(self._kept) > KEPT_OUTLINES:
            del self._kept[next(iter(self._kept))]
        return outline

    def _key(self, ct: Ct, history: History, steps: Sequence[Step], hidden: Sequence[Mask]) -> Hashable:
        """Names everything that the network's answer depends on."""
        spacing_mm = tuple(ct.scan_at(np.array(history.click)).grid.spacing_mm.round(4))
        network = (self.weights, modified(self.weights)) if self.weights else None
        neighbours = frozenset((mask.start, mask.shape_key) for mask in hidden)
        return ct.key, spacing_mm, network, history.click, history.diameter, clicks_of(steps), neighbours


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


def _region(scan: Scan, history: History, reach_mm: float) -> ClickRegion:
    if history.diameter is None:
        return ClickRegion.around(scan, scan.grid.to_ras(np.array(history.click)).tolist(), reach_mm)
    start_mm, end_mm = scan.grid.to_ras(np.array(history.diameter)).tolist()
    return ClickRegion.across(scan, start_mm, end_mm, reach_mm)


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
    return history.outlined_again(mask, doubts, outline.weights, span_mm(scan, unpainted))


def _same_lesion(history: History, outlined: Mask, others: Mapping[str, Mask]) -> ClickError:
    """Makes the refusal for an outline that is a listed nodule's lesion, which would be listed twice or in parts."""
    key = max(others, key=lambda key: outlined.shared_with(others[key]))
    if history.diameter and outlined.shared_with(others[key]) < outlined.count / 2:
        return ClickError("crosses_nodule")
    return AlreadyListedError("already_listed", key=key)


def _require_unclaimed(steps: Iterable[Step], others: Sequence[Mask]) -> None:
    for step in steps:
        if isinstance(step, Click) and step.include:
            voxel = Mask.at(np.array([step.voxel]))
            if any(voxel.shared_with(other) for other in others):
                raise ClickError("in_other_nodule")
