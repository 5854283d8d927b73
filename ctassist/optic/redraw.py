"""Drawing some contours again: the chiasm from a click, or organs from an MR. The rest stays as it is."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ctassist.errors import InputError
from ctassist.optic.found import FoundOrgans
from ctassist.optic.request import Mr, OpticRequest, checked_point
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.preferences import Preferences
from ctassist.optic.review.record import Origin
from ctassist.optic.stages import Host, Stages
from ctassist.optic.structures import BY_NAME, CHIASM, ON_MR, ORBITAL, PATHWAY, Structure
from ctassist.worker.job import Job, run_job


def place_chiasm(
    contours: OpticContours,
    chiasm_at: Sequence[float],
    *,
    replace_edited: bool = False,
    weights: str | os.PathLike[str] | None = None,
    dsrf_only: bool = False,
) -> OpticContours:
    """Returns the contours with their chiasm drawn anew round a point, in RAS mm. The nerves and the PRVs follow.

    A nerve that somebody edited stays as it is, unless `replace_edited`. So do all other organs and their reviews.

    Example:
        >>> contours = ctassist.optic.place_chiasm(contours, (1.5, 12.0, -31.0))
    """
    request = OpticRequest((), weights=None if weights is None else Path(weights), dsrf_only=dsrf_only)
    return run_job(placing_chiasm(lambda: contours, chiasm_at, request, replace_edited, Host(slices=contours.slices)))


def placing_chiasm(
    read: Callable[[], OpticContours],
    chiasm_at: Sequence[float],
    options: OpticRequest,
    replace_edited: bool,
    host: Host,
) -> Job[OpticContours]:
    """The job behind `place_chiasm`. `read` gives the contours as they are now, since they may be edited meanwhile."""
    before = read()
    if CHIASM.name not in before.record.structures:
        raise InputError("chiasm_without_pathway")
    request = replace(options, structures=_present(before, ORBITAL), chiasm_mm=checked_point(chiasm_at))
    gathered = yield from Stages(before.scan, request, None, host).run()
    gathered.note(CHIASM.name, {"mr_mass"}.intersection(before[CHIASM.name].doubts))
    names = [each.name for each in _present(before, PATHWAY)]
    return _redrawn(before, read(), gathered, names, names if replace_edited else [CHIASM.name], Preferences())


def taken_from_mr(contours: OpticContours) -> list[str]:
    """Names the structures that an MR would replace. A chiasm that was clicked stays, with its nerves."""
    chiasm = contours.record.structures.get(CHIASM.name)
    pathway = PATHWAY if chiasm and chiasm.origin is not Origin.CLICK else ()
    others = [structure for structure in ON_MR if structure is not CHIASM]
    return [each.name for each in _present(contours, (*pathway, *others))]


def taking_from_mr(
    read: Callable[[], OpticContours],
    mr: Mr,
    options: OpticRequest,
    replace_edited: bool,
    preferences: Preferences,
    host: Host,
) -> Job[OpticContours]:
    """Draws `taken_from_mr` anew, and adds `options.structures`. A refusal of the MR is raised, and changes nothing."""
    before = read()
    names = taken_from_mr(before)
    names += [each.name for each in options.structures if each.name not in (*names, *before.drawing.segments)]
    if not names:
        raise InputError("nothing_from_mr")
    wanted = {BY_NAME[name] for name in names}
    if CHIASM in wanted:  # The eyes are drawn again only for their uncertainty, which lies in the pathway's box.
        wanted.update(_present(before, ORBITAL))
    request = replace(options, structures=tuple(each for each in BY_NAME.values() if each in wanted))
    stages = Stages(before.scan, request, mr, host)
    gathered = yield from stages.run()
    if stages.mr_refusal:
        raise stages.mr_refusal
    now = read()
    not_shown = tuple(name for name in now.record.not_shown if name not in names)
    now = replace(now, record=replace(now.record, mr_refusal="", not_shown=not_shown))
    return _redrawn(before, now, gathered, names, names if replace_edited else [], preferences)


def _present(contours: OpticContours, group: Collection[Structure]) -> tuple[Structure, ...]:
    return tuple(structure for structure in group if structure.name in contours.record.structures)


def _redrawn(
    before: OpticContours,
    now: OpticContours,
    gathered: FoundOrgans,
    names: list[str],
    given_up: Collection[str],
    preferences: Preferences,
) -> OpticContours:
    """Replaces the structures in `names`, but keeps those that were edited.

    The user has agreed to lose the edits of those in `given_up`, so these are kept only if edited while the job ran.
    """
    kept = set()
    for name in now.record.structures:
        if now[name].edited and (name not in given_up or now[name].content_key != before[name].content_key):
            kept.add(name)
    if CHIASM.name in kept:  # New nerves would lead to another chiasm.
        kept.update(part.name for part in PATHWAY)
    return gathered.put_into(now, [name for name in names if name not in kept], preferences)
