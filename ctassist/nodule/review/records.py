"""What is stored besides the masks, in a scene, a results folder and a DICOM report (docs/reference/formats.md)."""

import base64
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ctassist.nodule.follow_up.comparison import Answer, ComparisonRecord, Counterplace
from ctassist.nodule.follow_up.matches import FollowUp, Match, MatchStatus
from ctassist.nodule.guidelines import ExamInputs, NoduleInputs, Round
from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.review.candidates import CandidateRecord, SearchRecord
from ctassist.nodule.review.finding import Annotations
from ctassist.nodule.review.old_signatures import records as old_records
from ctassist.nodule.review.signature import Signature
from ctassist.nodule.segmentation.correction import Click, Painting, Step
from ctassist.nodule.segmentation.history import History
from ctassist.nodule.segmentation.ranges import ErrorMargins
from ctassist.records import ADDED, Format, Json, Key
from ctassist.scan.grid import Grid, Point, as_point
from ctassist.scan.mask import Mask


@dataclass(frozen=True)
class NoduleRecord:
    """All that is stored about a nodule besides its name and its mask."""

    number: int
    history: History
    annotations: Annotations = field(default_factory=Annotations)
    dragged: Mapping[str, tuple[Point, Point]] = field(default_factory=dict)
    """The ends of the axes that were placed by hand, as array indices of the CT, in the order of placing."""
    dragged_key: str | None = None
    """The shape of the mask that they were placed on. They stand only while it has that shape."""
    location: Location = field(default_factory=Location)
    """Only a suggestion. It is empty until `locate` has run."""

    def dragged_on(self, mask: Mask) -> dict[str, tuple[Point, Point]]:
        return dict(self.dragged) if self.dragged and self.dragged_key == mask.shape_key else {}

    def location_of(self, mask: Mask) -> Location:
        """What was suggested for another mask says nothing of this one."""
        return self.location if self.location.mask_key == mask.shape_key else Location()


@dataclass(frozen=True)
class ExamRecord:
    """All that is stored about the CT as a whole."""

    setting: str | None = None
    comparison: ComparisonRecord | None = None
    signature: Signature | None = None
    inputs: ExamInputs = field(default_factory=ExamInputs)
    superseded: tuple[Signature, ...] = ()
    """The signatures that an amendment has followed, oldest first."""


def packed_mask(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(mask.indices.T.astype("<i4").tobytes())).decode()


def unpacked_mask(text: str) -> Mask:
    return Mask.at(np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i4").reshape(3, -1).T)


def _range_to_json(ends: tuple[float, float] | None) -> list[float | None] | None:
    """JSON has no infinity, so an open end is null."""
    return [end if math.isfinite(end) else None for end in ends] if ends else None


def _range_from_json(saved: list[float | None] | None) -> tuple[float, ...] | None:
    return tuple(math.inf if end is None else end for end in saved) if saved else None


def _places_to_json(places: Mapping[Point, Counterplace]) -> list[Json]:
    return [{"centre_mm": centre_mm, **FORMAT.to_json(place)} for centre_mm, place in places.items()]


def _places_from_json(saved: list[Json]) -> dict[Point, Counterplace]:
    return {as_point(place["centre_mm"]): FORMAT.from_json(Counterplace, place) for place in saved}


def _match_to_json(match: Match) -> Json:
    """The prior's nodule has the picture, if there is one."""
    return FORMAT.fields_to_json(replace(match, picture="") if match.before else match)


def _match_from_json(saved: Json) -> Match:
    match = FORMAT.from_json(Match, saved)
    return replace(match, picture=match.before.picture) if match.before else match


def _comment_from_json(text: str) -> str:
    """Version 1 could store bytes that are not text."""
    return text.encode(errors="replace").decode()


RANGE = Key(is_added=True, write=_range_to_json, read=_range_from_json)
FORMAT: Format = Format(
    version=6,
    keys={
        NoduleRecord: {"history": None, "annotations": Key("notes"), "location": ADDED},
        History: {"expected_dice": ADDED, "margins": ADDED, "checked_key": ADDED},
        Annotations: {"comment": Key(read=_comment_from_json), "side": ADDED, "inputs": ADDED},
        ExamRecord: {"signature": Key("review"), "inputs": ADDED},
        Signature: {"old_record": None, "restored_from": ADDED},
        Round: {"volume_range_mm3": RANGE, "diameter_range_mm": RANGE},
        ComparisonRecord: {"in_current": Key(write=_places_to_json, read=_places_from_json), "rejected_before": ADDED},
        Answer: {"status": Key(read=MatchStatus)},
        FollowUp: {"rejected_before": ADDED},
        Match: {"status": Key(read=MatchStatus), "asked_again": None},
    },
    converters={
        Mask: (packed_mask, unpacked_mask),
        Match: (_match_to_json, _match_from_json),
        ErrorMargins: (ErrorMargins.stored, ErrorMargins.from_stored),
        NoduleInputs: (NoduleInputs.stored, lambda saved: NoduleInputs(**saved)),
        ExamInputs: (ExamInputs.stored, lambda saved: ExamInputs(**saved)),
    },
)


def frame_of(grid: Grid) -> list[int]:
    """Gives the shape and handedness of the grid that a record's array indices refer to."""
    return [*grid.shape, int(np.sign(np.linalg.det(grid.steps_mm)))]


def nodule_to_json(record: NoduleRecord, grid: Grid) -> Json:
    return {"frame": frame_of(grid), **FORMAT.to_json(record), **FORMAT.to_json(record.history)}


def nodule_from_json(saved: Json, grid: Grid) -> NoduleRecord:
    """Reads a nodule's record, and puts its array indices on `grid`."""
    history = FORMAT.from_json(History, saved)
    record = FORMAT.from_json(NoduleRecord, saved, history=history)
    if saved["frame"] == frame_of(grid):
        return record
    if saved["frame"][:3] == frame_of(grid)[:3]:
        return moved_record(record, lambda index: _with_slices_reversed(index, grid))
    # The CT was resampled, so its mask counts as painted.
    history = replace(history, click=None, diameter=None, steps=(), written_key="")
    return NoduleRecord(record.number, history, record.annotations)


def moved_record(record: NoduleRecord, move: Callable[[np.ndarray], np.ndarray]) -> NoduleRecord:
    """Puts a record on the same voxels in another order. `move` maps array indices, (n, 3), to the new ones."""

    def voxels(indices: object) -> np.ndarray:
        return np.rint(move(np.array(indices))).astype(int)

    steps: list[Step] = []
    for step in record.history.steps:
        if isinstance(step, Click):
            steps.append(Click(tuple(voxels(step.voxel).tolist()), step.include))
        elif isinstance(step, Painting):
            steps.append(Painting(Mask.at(voxels(step.added.indices)), Mask.at(voxels(step.removed.indices))))
        else:
            steps.append(step)
    history = replace(record.history, steps=tuple(steps))
    if history.click:
        history = replace(history, click=as_point(move(np.array(history.click))))
    if history.diameter:
        history = replace(history, diameter=_ends(move(np.array(history.diameter))))
    dragged = {kind: _ends(move(np.array(ends))) for kind, ends in record.dragged.items()}
    return replace(record, history=history, dragged=dragged)


def exam_to_json(exam: ExamRecord) -> Json:
    assert not any(signature and signature.old_record for signature in (exam.signature, *exam.superseded))
    return FORMAT.fields_to_json(exam)


def exam_from_json(saved: Json) -> ExamRecord:
    if "comparison" in saved:
        return FORMAT.from_json(ExamRecord, saved)
    inputs = ExamInputs(**saved.get("inputs", {}))
    return ExamRecord(saved["setting"], old_records.comparison_of(saved), old_records.signature_of(saved), inputs)


def search_to_json(search: SearchRecord, grid: Grid) -> Json:
    return {"frame": frame_of(grid), **FORMAT.to_json(search)}


def search_from_json(saved: Json, grid: Grid) -> SearchRecord:
    """Reads the record of a search, and puts its array indices on `grid`."""
    search = FORMAT.from_json(SearchRecord, saved)
    if saved["frame"] == frame_of(grid):
        return search
    if saved["frame"][:3] == frame_of(grid)[:3]:
        return moved_search(search, lambda candidate: _with_slices_reversed(np.array(candidate.voxel), grid))
    # The CT was resampled.
    last = np.subtract(grid.shape, 1)
    return moved_search(search, lambda candidate: grid.to_index(np.array(candidate.centre_mm)).clip(0, last))


def moved_search(search: SearchRecord, index_of: Callable[[CandidateRecord], np.ndarray]) -> SearchRecord:
    """Puts the candidates on another grid. `index_of` gives each one's array index there."""
    moved = [replace(candidate, voxel=as_point(index_of(candidate))) for candidate in search.candidates]
    return replace(search, candidates=tuple(moved))


def _with_slices_reversed(index: np.ndarray, grid: Grid) -> np.ndarray:
    """Slicer reverses the slices of a left-handed volume on loading it."""
    return index * (-1, 1, 1) + (grid.shape[0] - 1, 0, 0)


def _ends(points: np.ndarray) -> tuple[Point, Point]:
    return as_point(points[0]), as_point(points[1])
