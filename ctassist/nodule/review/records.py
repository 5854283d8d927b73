"""What is stored besides the masks, in a scene and in a results folder alike. docs/reference/formats.md describes it.

Every key is written by name, so that renaming a field cannot change what users have stored.
"""

import base64
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.detection import SearchCaution
from ctassist.nodule.follow_up.comparison import ComparisonRecord
from ctassist.nodule.follow_up.stored import (
    comparison_from_json,
    comparison_to_json,
    follow_up_from_json,
    follow_up_to_json,
)
from ctassist.nodule.guidelines import Conclusions, ExamInputs, NoduleInputs, Round
from ctassist.nodule.lungs import Lobe, Side
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.measurement.measure import Measurements
from ctassist.nodule.review.candidates import CandidateRecord, SearchRecord
from ctassist.nodule.review.finding import Annotations
from ctassist.nodule.review.old_signatures import records as old_records
from ctassist.nodule.review.signature import Signature
from ctassist.nodule.segmentation.correction import Click, Loosening, Painting, Step
from ctassist.nodule.segmentation.history import History
from ctassist.nodule.segmentation.ranges import ErrorMargins
from ctassist.scan.grid import Grid, Point, as_point
from ctassist.scan.mask import Mask

FORMAT_VERSION = 6

Json = dict[str, Any]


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


def require_known_version(saved: Json, source: str) -> None:
    """Refuses a record that a later release wrote."""
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError("newer_format", path=source)


def frame_of(grid: Grid) -> list[int]:
    """Gives the shape and handedness of the grid that a record's array indices refer to."""
    return [*grid.shape, int(np.sign(np.linalg.det(grid.steps_mm)))]


def nodule_to_json(record: NoduleRecord, grid: Grid) -> Json:
    history, annotations, location = record.history, record.annotations, record.location
    return {
        "frame": frame_of(grid),
        "number": record.number,
        "click_mm": history.click_mm,
        "click": history.click,
        "diameter": history.diameter,
        "first_doubts": history.first_doubts,
        "first_key": history.first_key,
        "steps": [_step_to_json(step) for step in history.steps],
        "written_key": history.written_key,
        "doubts": history.doubts,
        "weights": history.weights,
        "span_mm": history.span_mm,
        "expected_dice": history.expected_dice,
        "margins": history.margins and history.margins.stored(),
        "checked_key": history.checked_key,
        "notes": {
            "type": annotations.type,
            "lobe": annotations.lobe,
            "side": annotations.side,
            "benign": annotations.benign,
            "comment": annotations.comment,
            "tracking_uid": annotations.tracking_uid,
            "inputs": annotations.inputs.stored(),
        },
        "dragged": dict(record.dragged),
        "dragged_key": record.dragged_key,
        "location": {"lobes": location.lobes, "on_pleura": location.on_pleura, "mask_key": location.mask_key},
    }


def nodule_from_json(saved: Json, grid: Grid) -> NoduleRecord:
    """Reads a nodule's record, and puts its array indices on `grid`. Before version 5 it has fewer keys."""
    history = History(
        click_mm=as_point(saved["click_mm"]),
        click=saved["click"] and as_point(saved["click"]),
        diameter=saved["diameter"] and _ends(saved["diameter"]),
        first_doubts=tuple(saved["first_doubts"]),
        first_key=saved["first_key"],
        steps=tuple(map(_step_from_json, saved["steps"])),
        written_key=saved["written_key"],
        doubts=tuple(saved["doubts"]),
        weights=saved["weights"],
        span_mm=saved["span_mm"],
        expected_dice=saved.get("expected_dice"),
        margins=ErrorMargins.from_stored(saved["margins"]) if saved.get("margins") else None,
        checked_key=saved.get("checked_key", ""),
    )
    dragged = {kind: _ends(ends) for kind, ends in saved["dragged"].items()}
    record = NoduleRecord(
        saved["number"], history, _annotations_from_json(saved["notes"]), dragged, saved["dragged_key"]
    )
    if location := saved.get("location"):
        lobes = tuple(map(Lobe, location["lobes"]))
        record = replace(record, location=Location(lobes, location["on_pleura"], location["mask_key"]))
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
    return {
        "setting": exam.setting,
        "inputs": exam.inputs.stored(),
        "comparison": exam.comparison and comparison_to_json(exam.comparison),
        "review": exam.signature and _signature_to_json(exam.signature),
        "superseded": [_signature_to_json(signature) for signature in exam.superseded],
    }


def exam_from_json(saved: Json) -> ExamRecord:
    """Reads the exam's record, of any version. Version 1 has no `inputs`."""
    setting, inputs = saved["setting"], ExamInputs.from_stored(saved.get("inputs", {}))
    if "comparison" not in saved:
        return ExamRecord(setting, old_records.comparison_of(saved), old_records.signature_of(saved), inputs)
    comparison = saved["comparison"] and comparison_from_json(saved["comparison"])
    signature = saved["review"] and _signature_from_json(saved["review"])
    return ExamRecord(setting, comparison, signature, inputs, tuple(map(_signature_from_json, saved["superseded"])))


def search_to_json(search: SearchRecord, grid: Grid) -> Json:
    return {
        "frame": frame_of(grid),
        "weights": search.weights,
        "threshold": search.threshold,
        "cautions": search.cautions,
        "candidates": [_candidate_to_json(candidate) for candidate in search.candidates],
    }


def search_from_json(saved: Json, grid: Grid) -> SearchRecord:
    """Reads the record of a search, and puts its array indices on `grid`."""
    candidates = tuple(map(_candidate_from_json, saved["candidates"]))
    search = SearchRecord(
        saved["weights"], saved["threshold"], tuple(map(SearchCaution, saved["cautions"])), candidates
    )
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


def measurements_to_json(measured: Measurements) -> Json:
    return {
        "volume_mm3": measured.volume_mm3,
        "long_axis": _axis_to_json(measured.long_axis),
        "short_axis": _axis_to_json(measured.short_axis),
        "off_axial_long_axis": measured.off_axial_long_axis and _axis_to_json(measured.off_axial_long_axis),
        "off_axial_short_axis": measured.off_axial_short_axis and _axis_to_json(measured.off_axial_short_axis),
        "mean_hu": measured.mean_hu,
        "min_hu": measured.min_hu,
        "max_hu": measured.max_hu,
        "side": measured.side,
        "centre_mm": measured.centre_mm,
        "other_planes": [[_axis_to_json(axis) for axis in axes] for axes in measured.other_planes],
    }


def measurements_from_json(saved: Json) -> Measurements:
    return Measurements(
        volume_mm3=saved["volume_mm3"],
        long_axis=_axis_from_json(saved["long_axis"]),
        short_axis=_axis_from_json(saved["short_axis"]),
        off_axial_long_axis=saved["off_axial_long_axis"] and _axis_from_json(saved["off_axial_long_axis"]),
        off_axial_short_axis=saved["off_axial_short_axis"] and _axis_from_json(saved["off_axial_short_axis"]),
        mean_hu=saved["mean_hu"],
        min_hu=saved["min_hu"],
        max_hu=saved["max_hu"],
        side=saved["side"] and Side(saved["side"]),
        centre_mm=as_point(saved["centre_mm"]),
        other_planes=tuple((_axis_from_json(long), _axis_from_json(short)) for long, short in saved["other_planes"]),
    )


def _with_slices_reversed(index: np.ndarray, grid: Grid) -> np.ndarray:
    """Slicer reverses the slices of a left-handed volume on loading it."""
    return index * (-1, 1, 1) + (grid.shape[0] - 1, 0, 0)


def _candidate_to_json(candidate: CandidateRecord) -> Json:
    return {
        "number": candidate.number,
        "centre_mm": candidate.centre_mm,
        "voxel": candidate.voxel,
        "score": candidate.score,
        "diameter_mm": candidate.diameter_mm,
        "rejected": candidate.rejected,
        "nodule": candidate.nodule,
        "outlined": candidate.outlined,
    }


def _candidate_from_json(saved: Json) -> CandidateRecord:
    return CandidateRecord(
        number=int(saved["number"]),
        centre_mm=as_point(saved["centre_mm"]),
        voxel=as_point(saved["voxel"]),
        score=float(saved["score"]),
        diameter_mm=float(saved["diameter_mm"]),
        rejected=saved["rejected"],
        nodule=saved["nodule"],
        outlined=saved["outlined"],
    )


def _axis_to_json(axis: Axis) -> Json:
    return {"plane": axis.plane, "start_mm": axis.start_mm, "end_mm": axis.end_mm}


def _axis_from_json(saved: Json) -> Axis:
    return Axis(saved["plane"], as_point(saved["start_mm"]), as_point(saved["end_mm"]))


def _ends(points: Any) -> tuple[Point, Point]:
    return as_point(points[0]), as_point(points[1])


def _annotations_from_json(saved: Json) -> Annotations:
    return Annotations(
        type=saved["type"],
        lobe=saved["lobe"],
        side=saved.get("side"),
        benign=saved["benign"],
        # Version 1 could store bytes that are not text.
        comment=saved["comment"].encode(errors="replace").decode(),
        tracking_uid=saved["tracking_uid"],
        inputs=NoduleInputs.from_stored(saved.get("inputs", {})),
    )


def _step_to_json(step: Step) -> Json:
    if isinstance(step, Click):
        return {"voxel": step.voxel, "include": step.include}
    if isinstance(step, Loosening):
        return {"looseness": step.looseness}
    return {"added": packed_mask(step.added), "removed": packed_mask(step.removed)}


def _step_from_json(saved: Json) -> Step:
    if "voxel" in saved:
        return Click(tuple(saved["voxel"]), saved["include"])
    if "looseness" in saved:
        return Loosening(saved["looseness"])
    return Painting(unpacked_mask(saved["added"]), unpacked_mask(saved["removed"]))


def packed_mask(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(mask.indices.T.astype("<i4").tobytes())).decode()


def unpacked_mask(text: str) -> Mask:
    return Mask.at(np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i4").reshape(3, -1).T)


def _signature_to_json(signature: Signature) -> Json:
    assert signature.old_record is None
    return {
        "name": signature.name,
        "organisation": signature.organisation,
        "time": signature.time,
        "content_key": signature.content_key,
        "uid": signature.uid,
        "release": signature.release,
        "conclusions": signature.conclusions.stored(),
        "rounds": {key: own.stored() for key, own in signature.rounds.items()},
        "numbers": signature.numbers,
        "follow_up": signature.follow_up and follow_up_to_json(signature.follow_up),
        "restored_from": signature.restored_from,
    }


def _signature_from_json(saved: Json) -> Signature:
    return Signature(
        name=saved["name"],
        organisation=saved["organisation"],
        time=saved["time"],
        content_key=saved["content_key"],
        uid=saved["uid"],
        release=saved["release"],
        conclusions=Conclusions.from_stored(saved["conclusions"]),
        rounds={key: Round.from_stored(own) for key, own in saved["rounds"].items()},
        numbers=tuple(saved["numbers"]),
        follow_up=saved["follow_up"] and follow_up_from_json(saved["follow_up"]),
        restored_from=tuple(saved.get("restored_from", ())),
    )
