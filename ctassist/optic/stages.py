"""The stages of the optic job, and which of them draws each structure.

A stage that the scan does not reach leaves only its own structures empty. If the MR is refused, the CT's contours
stand. Each stage imports its code when it runs, since Slicer loads this file whenever it starts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ctassist.errors import InputError
from ctassist.optic.contouring.inputs import overview
from ctassist.optic.contouring.placed import PlacedChiasm
from ctassist.optic.contouring.pose import Orbits
from ctassist.optic.contouring.result import REACH_MM, OrbitRegion
from ctassist.optic.doubts import BEYOND_THE_SCAN
from ctassist.optic.found import FoundOrgans
from ctassist.optic.request import Mr, OpticRequest
from ctassist.optic.review.record import Origin
from ctassist.optic.structures import BRAINSTEM, CHIASM, LEFT, ON_MR, ONLY_ON_MR, ORBITAL, PATHWAY, RIGHT, SKULL_BASE
from ctassist.optic.uneven import UnevenScan
from ctassist.scan import Box, Scan
from ctassist.scan.grid import as_point
from ctassist.scan.slices import SliceLayout
from ctassist.worker.job import Job, in_worker

if TYPE_CHECKING:
    from ctassist.optic.mr.job import MrResult

ABOVE_CHIASM = np.array([33.0, -16.0, 0.0])
"""A place just above the chiasm, in the skull base's frame."""
AIR_HU = -900


@dataclass(frozen=True)
class Host:
    """What Slicer adds to the job."""

    scan_near: Callable[[Box], Scan] | None = None
    """Gives a scan that is held under a non-linear transform as it lies near a box of voxels."""
    on_step: Callable[[int, int], None] = lambda step, steps: None
    on_registered: Callable[[np.ndarray], None] = lambda mr_to_ct: None
    slices: SliceLayout | None = None
    """Where each slice lies, if no transform bends them."""


class Stages:
    """Runs the stages for one request. If `Host.scan_near` is given, it replaces `scan` once the orbits are found."""

    def __init__(self, scan: Scan, request: OpticRequest, mr: Mr | None, host: Host) -> None:
        self.scan, self._request, self._host = scan, request, host
        self._mr = mr if request.names_in((*PATHWAY, *ON_MR)) else None
        self.mr_refusal: InputError | None = None
        self._gathered = FoundOrgans()
        self._refusals: list[InputError] = []
        self._orbits: Orbits | None = None
        self._on_mr: MrResult | None = None

    def run(self) -> Job[FoundOrgans]:
        """Raises the first stage's refusal if nothing at all could be drawn."""
        self.scan.require_acquired()
        has_orbital = bool(self._request.names_in(ORBITAL))
        stages = []
        if has_orbital or self._mr:
            stages.append(self._find_orbits)
        if self._request.names_in(SKULL_BASE):
            stages.append(self._draw_skull_base)
        if self._mr:
            stages.append(self._draw_on_mr)
        if has_orbital:  # Last, since the nerves must lead to the MR's chiasm.
            stages.append(self._draw_orbital)
        for number, stage in enumerate(stages, start=1):
            self._host.on_step(number, len(stages) + 1)
            yield from stage()
        if self._refusals and not any(map(self._gathered.is_filled, self._gathered.structures)):
            raise self._refusals[0]
        if any("no_orbits" in each.record.doubts for each in self._gathered.structures.values()):
            yield from self._explain_missing_orbits()
        self._leave_out_what_is_not_shown()
        self._gathered.keep_apart()
        return self._gathered

    def _find_orbits(self) -> Job[None]:
        from ctassist.optic.contouring.locate import find_orbits

        try:
            orbits = yield from in_worker(find_orbits, overview(self.scan), self._request.weights)
        except InputError as refusal:
            self._without_orbits(refusal)
            return
        if self._host.scan_near:
            grid = self.scan.grid
            self.scan = self._host.scan_near(grid.box_around(grid.to_index(orbits.middle_mm), REACH_MM / 2))
            orbits = orbits.moved(grid, self.scan.grid)
        self._orbits = orbits

    def _without_orbits(self, refusal: InputError) -> None:
        if refusal.kind != "no_orbits" or self._request.chiasm_mm:
            raise refusal
        if self._request.names_in(ORBITAL):
            self._refusals.append(refusal)
            self._gathered.add_empty(self._request.names_in(ORBITAL), "no_orbits")

    def _explain_missing_orbits(self) -> Job[None]:
        """The orbits were not found. If the skull base shows that the scan reaches the chiasm, the doubt says so."""
        from ctassist.optic.skull_base.locate import find_skull_base

        try:
            frame = yield from in_worker(find_skull_base, overview(self.scan), self._request.weights)
        except InputError as refusal:
            if refusal.kind != "no_skull_base":
                raise
            return
        index = self.scan.grid.to_index(frame.to_ras(ABOVE_CHIASM))
        if self.scan.grid.contains(index) and self.scan.hu[tuple(np.ceil(index - 0.5).clip(0).astype(int))] > AIR_HU:
            self._gathered.add_empty(self._request.names_in(ORBITAL), "orbits_unclear")

    def _draw_skull_base(self) -> Job[None]:
        from ctassist.optic.skull_base.job import drawing_skull_base

        names = self._request.names_in(SKULL_BASE)
        try:
            result = yield from drawing_skull_base(self.scan, names, self._request.weights, self._host.scan_near)
        except InputError as refusal:
            if refusal.kind not in ("no_skull_base", "missing_slice"):
                raise
            self._refusals.append(refusal)
            self._gathered.add_empty(names, refusal.kind)
        else:
            self._gathered.add(result, self.scan.grid)

    def _draw_on_mr(self) -> Job[None]:
        from ctassist.optic.mr.job import drawing_on_mr

        assert self._mr
        names = self._request.names_in(structure for structure in ON_MR if structure is not CHIASM)
        if self._orbits and self._request.names_in(PATHWAY):
            names += (CHIASM.name,)
        uneven = UnevenScan.of(self.scan, self._host.slices)
        ct = uneven.even_scan if uneven else self.scan
        try:
            mr_to_ct = yield from self._register(ct, self._mr)
            on_mr = yield from drawing_on_mr(ct, self._mr.scan, mr_to_ct, names, self._request.weights)
        except InputError as refusal:
            if not refusal.kind.startswith("mr_"):
                raise
            self._refusals.append(refusal)
            self.mr_refusal, self._gathered.mr_refusal = refusal, str(refusal)
            self._gathered.add_empty(self._request.names_in(ONLY_ON_MR))
            return
        self._on_mr = uneven.on_own_slices(on_mr) if uneven else on_mr
        result = self._on_mr.outlines
        partial = {each.name for each in result.structures if not each.mask.count or "mr_ends" in each.doubts}
        from_ct = set(filter(self._gathered.is_filled, partial))
        on_ct = self._gathered.structures.get(BRAINSTEM.name)
        self._gathered.add(result, self.scan.grid, Origin.MR, set(names) - from_ct)
        if on_ct:  # The MR's network knows no such mass either.
            self._gathered.note(BRAINSTEM.name, {"brainstem_mass"}.intersection(on_ct.record.doubts))
        for name in from_ct:
            self._gathered.note(name, ["ct_instead"])

    def _register(self, ct: Scan, mr: Mr) -> Job[np.ndarray]:
        from ctassist.optic.mr.registration import registering_mr

        if mr.has_other_id:
            raise InputError("mr_other_patient")
        centre_mm = as_point(self._orbits.middle_mm) if self._orbits else None
        mr_to_ct = yield from registering_mr(ct, mr.scan, centre_mm, np.eye(4) if mr.is_placed else None)
        self._host.on_registered(mr_to_ct)
        return mr_to_ct

    def _draw_orbital(self) -> Job[None]:
        """A click beats the MR, and the MR beats the CT."""
        if not self._orbits:
            return
        click_mm, on_mr = self._request.chiasm_mm, self._on_mr
        placed = on_mr.chiasm if on_mr else None
        if click_mm:
            placed = self._clicked(np.array(click_mm), placed)
        doubts = list(on_mr.chiasm_doubts) if on_mr else []
        try:
            yield from self._draw_orbital_with(placed)
        except InputError as refusal:
            if refusal.kind != "chiasm_point" or click_mm:
                raise
            placed = None
            doubts.append("mr_unsure")
            yield from self._draw_orbital_with(None)
        if click_mm:
            self._gathered.note(CHIASM.name, ["mr_mass"] if on_mr and on_mr.sees_mass else [], Origin.CLICK)
        elif on_mr:
            self._gathered.note(CHIASM.name, doubts, Origin.MR if placed else None, on_mr.outlines.weights)

    def _clicked(self, point_mm: np.ndarray, on_mr: PlacedChiasm | None) -> PlacedChiasm:
        uneven = UnevenScan.of(self.scan, self._host.slices)
        centre_mm = uneven.on_grid(point_mm) if uneven else point_mm
        return PlacedChiasm(centre_mm, "click", mass=on_mr.mass if on_mr else None)

    def _draw_orbital_with(self, placed: PlacedChiasm | None) -> Job[None]:
        from ctassist.optic.contouring.outline import outline_optic

        assert self._orbits
        request, region = self._request, OrbitRegion.around(self.scan, self._orbits)
        # Beside a mass that only the MR shows, the CT's chiasm would lie in it.
        withhold = placed is None and bool(self._on_mr and self._on_mr.sees_mass)
        names = request.names_in(ORBITAL)
        # A nerve must say so if it leads to no chiasm, also when it alone is asked for.
        needed = (*names, CHIASM.name) if request.names_in((LEFT, RIGHT)) else names
        try:
            result = yield from in_worker(
                outline_optic, region, request.weights, needed, request.dsrf_only, placed, withhold
            )
        except InputError as refusal:
            self._without_orbits(refusal)
            return
        self._gathered.add(result.checked_against(self.scan), self.scan.grid, names=names)
        for chiasm in (contour for contour in result.structures if contour.name == CHIASM.name):
            doubts = [] if chiasm.mask.count else ["no_chiasm"]
            if CHIASM.name not in names:  # Nothing else would tell of the mass that the nerves run over.
                doubts += {"sellar_mass"}.intersection(chiasm.doubts)
                doubts += ["mr_mass"] if self._on_mr and self._on_mr.sees_mass else []
            for nerve in filter(self._gathered.is_filled, (LEFT.name, RIGHT.name)):
                self._gathered.note(nerve, doubts)

    def _leave_out_what_is_not_shown(self) -> None:
        gathered, optional = self._gathered, self._request.optional
        for structure in self._request.structures:
            if structure not in optional or gathered.is_filled(structure.name):
                continue
            doubts = set(gathered.structures[structure.name].record.doubts)
            if structure in ONLY_ON_MR and gathered.mr_refusal:
                del gathered.structures[structure.name]
            elif doubts.intersection(BEYOND_THE_SCAN) or (structure in ONLY_ON_MR and "mr_ends" in doubts):
                del gathered.structures[structure.name]
                gathered.not_shown += (structure.name,)
