"""A worksheet: one CT with its stored nodules. Every nodule job works on one, in memory or in Slicer's scene."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo, image_number
from ctassist.nodule.follow_up.comparison import ComparisonRecord
from ctassist.nodule.follow_up.deciding_matches import is_at
from ctassist.nodule.guidelines import Setting
from ctassist.nodule.lungs import Coverage, Lobes, find_lungs, find_side
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.measurement.measure import Measurements, measure
from ctassist.nodule.review.assessing import assess
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.candidates import CandidateList, ListedCandidate, Place, SearchRecord
from ctassist.nodule.review.finding import AxisKind, Finding
from ctassist.nodule.review.handing_on import handed_on, last_number, out_of_view, prior_picture
from ctassist.nodule.review.key_image import width_for
from ctassist.nodule.review.records import ExamRecord, NoduleRecord
from ctassist.nodule.segmentation.ct import Ct
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.grid import Point, as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan


class Worksheet(ABC):
    """Holds masks and records by key, and measures them when asked. Reading from it changes nothing that is stored."""

    def __init__(self) -> None:
        self._findings: dict[str, tuple[object, Finding]] = {}
        self._places: dict[Point, tuple[object, Place]] = {}
        self._pictures: dict[str, tuple[Finding, float, str]] = {}
        self._coverage: tuple[object, Coverage] | None = None
        self.lobes: tuple[object, Lobes] | None = None
        """What `locate` has found, and the state of the CT then."""
        self.remarks: list[str] = []
        """What its reader should know of the DICOM objects that it was opened from."""

    @property
    @abstractmethod
    def ct(self) -> Ct: ...

    @property
    @abstractmethod
    def identity(self) -> StudyInfo: ...

    @abstractmethod
    def image_number(self, scan: Scan, point_mm: np.ndarray) -> str:
        """Gives the number of the source image at a point, or nothing."""

    @abstractmethod
    def records(self) -> dict[str, NoduleRecord]:
        """Lists every nodule's record by key, also those whose mask is erased."""

    @abstractmethod
    def name(self, key: str) -> str: ...

    @abstractmethod
    def mask(self, key: str) -> Mask: ...

    @abstractmethod
    def exam(self) -> ExamRecord: ...

    @abstractmethod
    def search(self) -> SearchRecord | None:
        """Gives the stored candidates and decisions. None if the CT was not searched."""

    @abstractmethod
    def prior(self) -> "Worksheet | None":
        """Gives the worksheet of the CT that this one was compared with, if that is at hand."""

    @abstractmethod
    def next_number(self) -> int:
        """Gives the next nodule's number. A deleted nodule's is not given out again: a report may speak of it."""

    @abstractmethod
    def store_prior(self, prior: "Worksheet | None") -> None: ...

    @abstractmethod
    def _add(self, key: str, name: str, mask: Mask, record: NoduleRecord) -> None: ...

    @abstractmethod
    def _remove(self, key: str) -> None: ...

    @abstractmethod
    def _rename(self, key: str, name: str, record: NoduleRecord) -> None:
        """Stores a nodule's name, and its record with another number."""

    @abstractmethod
    def _store_mask(self, key: str, mask: Mask) -> None: ...

    @abstractmethod
    def _store_record(self, key: str, record: NoduleRecord) -> None: ...

    @abstractmethod
    def _store_exam(self, exam: ExamRecord) -> None: ...

    @abstractmethod
    def _store_search(self, search: SearchRecord | None) -> None: ...

    # Every edit passes one of these.

    def add(self, key: str, name: str, mask: Mask, record: NoduleRecord) -> None:
        with self._editing():
            self._add(key, name, mask, record)

    def remove(self, key: str) -> None:
        with self._editing():
            self._remove(key)

    def store_mask(self, key: str, mask: Mask) -> None:
        with self._editing():
            self._store_mask(key, mask)

    def store_record(self, key: str, record: NoduleRecord) -> None:
        with self._editing():
            self._store_record(key, record)

    def store_exam(self, exam: ExamRecord) -> None:
        with self._editing():
            self._store_exam(exam)

    def change_exam(self, **changes: Any) -> None:
        """Sets fields of the exam's record."""
        with self._editing():
            self._store_exam(replace(self.exam(), **changes))

    def store_search(self, search: SearchRecord | None) -> None:
        with self._editing():
            self._store_search(search)

    def measure(self, key: str, scan: Scan, mask: Mask) -> Measurements:
        return measure(scan, mask)

    def record(self, key: str) -> NoduleRecord:
        """Gives one nodule's record, or refuses."""
        records = self.records()
        if key not in records:
            raise InputError("no_such_nodule", name=key)
        return records[key]

    def masks(self) -> dict[str, Mask]:
        return {key: self.mask(key) for key in self.records()}

    def finding(self, key: str) -> Finding | None:
        """Measures one nodule as its mask is now. None if that is erased."""
        return self._finding(key, self.record(key))

    def findings(self) -> tuple[Finding, ...]:
        found = [self._finding(key, record) for key, record in self.records().items()]
        return tuple(finding for finding in found if finding)

    def candidates(self) -> CandidateList | None:
        """Gives the search's candidates, each in the state that the nodules as they are now leave it in."""
        return self._candidates(self.findings())

    def coverage(self) -> Coverage:
        """Tells how much of the lungs the CT shows."""
        ct = self.ct
        if self._coverage is None or self._coverage[0] != ct.key:
            self._coverage = ct.key, find_lungs(ct.whole_scan()).coverage
        return self._coverage[1]

    def comparison(self, later: tuple["Worksheet", ...] = ()) -> ComparisonRecord | None:
        """Gives the comparison, with the prior's nodules as they are now if its worksheet is at hand.

        `later` are the worksheets that are asking, so that two which name each other as prior do not ask for ever.
        """
        stored, prior = self.exam().comparison, self.prior()
        if stored is None or prior is None or prior in later:
            return stored
        return self.with_nodules_of(prior, stored, later)

    def with_nodules_of(
        self, prior: "Worksheet", comparison: ComparisonRecord, later: tuple["Worksheet", ...] = ()
    ) -> ComparisonRecord:
        """Puts the prior's nodules into a comparison. Each picture has its counterpart's scale, so growth shows."""
        then, listed, nodules = prior.assessment((*later, self)), self.findings(), {}
        places_mm = {key: place.point_mm for key, place in comparison.in_prior.items()}
        for old in then.entries:
            nodule = handed_on(then, old)
            near = [finding for finding in listed if finding.key in places_mm and is_at(places_mm[finding.key], nodule)]
            width_mm = max(width_for(finding.nodule) for finding in (old, *near))
            nodules[old.key] = replace(nodule, picture=prior._picture(old.key, width_mm))
        return replace(comparison, nodules=nodules | out_of_view(then), last_number=last_number(then))

    def assessment(self, later: tuple["Worksheet", ...] = ()) -> Assessment:
        """Gives what a report says: what was signed, or else what follows from this CT and its prior as they are."""
        return self._assessment(self.comparison(later))

    def settle(self) -> Assessment:
        """Stores what has followed from edits: the prior's nodules, the lifelong numbers and the end of a signature.

        Every edit through the worksheet calls it. Call it after any other, so that undoing that does not bring the
        signature back. Returns the assessment.
        """
        comparison = self.comparison()
        exam, assessment = self.exam(), self._assessment(comparison)
        settled = replace(exam, comparison=comparison, signature=assessment.signature, superseded=assessment.superseded)
        if settled != exam:
            self._store_exam(settled)
        records = self.records()
        for finding in assessment.entries:
            if finding.number != records[finding.key].number:
                self._rename(finding.key, finding.name, replace(records[finding.key], number=finding.number))
        return assessment

    @contextmanager
    def _editing(self) -> Iterator[None]:
        signature = self.exam().signature
        # What an old signature covered can be worked out only from the facts that were signed.
        if signature and signature.old_record is not None:
            self.settle()
        yield
        exam = self.exam()
        if exam.signature or exam.comparison:
            self.settle()

    def _assessment(self, comparison: ComparisonRecord | None) -> Assessment:
        exam, listed = self.exam(), self.findings()
        # Screening, and advice that rests on there being no nodule, vouch for all of the lungs.
        needs_all = exam.setting == Setting.SCREENING or (exam.setting is not None and not listed)
        lacks_lung = needs_all and self.coverage() != Coverage.WHOLE
        return assess(self.identity, listed, self._candidates(listed), replace(exam, comparison=comparison), lacks_lung)

    def _picture(self, key: str, width_mm: float) -> str:
        finding = self.finding(key)
        assert finding
        drawn, drawn_mm, _ = self._pictures.get(key, (None, 0, ""))
        if drawn is not finding or drawn_mm != width_mm:
            self._pictures[key] = finding, width_mm, prior_picture(finding, width_mm)
        return self._pictures[key][2]

    def _candidates(self, findings: tuple[Finding, ...]) -> CandidateList | None:
        search = self.search()
        if search is None:
            return None
        ct = self.ct
        listed = [ListedCandidate.of(record, self._place(ct, record.voxel), findings) for record in search.candidates]
        return CandidateList(search.weights, search.cautions, tuple(listed))

    def _place(self, ct: Ct, voxel: Point) -> Place:
        scan = ct.scan_at(np.array(voxel))
        state = ct.key, scan.grid.origin_mm.tobytes(), scan.grid.steps_mm.tobytes()
        if voxel not in self._places or self._places[voxel][0] != state:
            centre_mm = scan.grid.to_ras(np.array(voxel))
            place = Place(as_point(centre_mm), find_side(scan, centre_mm), self.image_number(scan, centre_mm), scan)
            self._places[voxel] = state, place
        return self._places[voxel][1]

    def _finding(self, key: str, record: NoduleRecord) -> Finding | None:
        ct, name, mask = self.ct, self.name(key), self.mask(key)
        if not mask.count:
            return None
        scan = ct.scan_near(mask.box)
        place = scan.grid.origin_mm.tobytes(), scan.grid.steps_mm.tobytes(), scan.upscaling
        state = ct.key, place, name, record, mask.box, mask.voxels.tobytes()
        if key not in self._findings or self._findings[key][0] != state:
            nodule = Nodule.of(scan, mask, record.history, self.measure(key, scan, mask))
            dragged = {}
            for kind, ends in record.dragged_on(mask).items():
                dragged[kind] = Axis.between(*scan.grid.to_ras(np.array(ends)))
            image = self.image_number(scan, dragged.get(AxisKind.LONG, nodule.long_axis).middle_mm)
            finding = Finding.of(key, name, nodule, record.annotations, image, dragged, record.number)
            self._findings[key] = state, replace(finding, location=record.location_of(mask))
        return self._findings[key][1]


class ScanWorksheet(Worksheet):
    """A worksheet in memory, for the command line, batches and Python.

    Example:
        >>> worksheet = ScanWorksheet(ctassist.read_scan("CT"))
        >>> key = run_job(add_nodule(worksheet, Outliner(), Request((-56.2, -86.4, -115.0))))
        >>> describe(worksheet, key, type="solid")
        >>> sign(worksheet, "Your Name")
        >>> write_results(Path("results"), worksheet)
    """

    def __init__(self, scan: Scan) -> None:
        super().__init__()
        self.scan = scan
        self.unlisted: dict[str, Mask] = {}
        """Segments, by name, that were drawn into a results folder's mask file and are not nodules yet."""
        self.last_number = 0
        self.deleted = 0
        """How many nodules a reader has deleted. That is work too, which a batch must not undo."""
        self._identity = StudyInfo.of(scan)
        self._names: dict[str, str] = {}
        self._masks: dict[str, Mask] = {}
        self._records: dict[str, NoduleRecord] = {}
        self._exam = ExamRecord()
        self._search: SearchRecord | None = None
        self._prior: Worksheet | None = None

    @property
    def ct(self) -> Ct:
        return Ct.of(self.scan)

    @property
    def identity(self) -> StudyInfo:
        return self._identity

    def image_number(self, scan: Scan, point_mm: np.ndarray) -> str:
        return image_number(scan, point_mm)

    def records(self) -> dict[str, NoduleRecord]:
        return dict(self._records)

    def name(self, key: str) -> str:
        return self._names[key]

    def mask(self, key: str) -> Mask:
        return self._masks[key]

    def exam(self) -> ExamRecord:
        return self._exam

    def search(self) -> SearchRecord | None:
        return self._search

    def prior(self) -> Worksheet | None:
        return self._prior

    def next_number(self) -> int:
        return self.last_number + 1

    def _add(self, key: str, name: str, mask: Mask, record: NoduleRecord) -> None:
        self._names[key], self._masks[key], self._records[key] = name, mask, record
        self.last_number = max(self.last_number, record.number)

    def _remove(self, key: str) -> None:
        del self._names[key], self._masks[key], self._records[key]
        self.deleted += 1

    def _rename(self, key: str, name: str, record: NoduleRecord) -> None:
        self._add(key, name, self._masks[key], record)

    def _store_mask(self, key: str, mask: Mask) -> None:
        self._masks[key] = mask

    def _store_record(self, key: str, record: NoduleRecord) -> None:
        self._records[key] = record

    def _store_exam(self, exam: ExamRecord) -> None:
        self._exam = exam

    def _store_search(self, search: SearchRecord | None) -> None:
        self._search = search

    def store_prior(self, prior: Worksheet | None) -> None:
        self._prior = prior
