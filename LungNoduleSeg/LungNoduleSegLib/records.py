"""Where a scene keeps the engine's records. docs/reference/formats.md describes it."""

import json
from dataclasses import replace
from functools import lru_cache

import slicer
import vtk

from ctassist.nodule import Measurements
from ctassist.nodule.review import migration, records
from ctassist.nodule.review.candidates import SearchRecord
from ctassist.nodule.review.finding import number_in
from ctassist.nodule.review.records import FORMAT, ExamRecord, NoduleRecord
from ctassist.records import Json
from ctassist.scan import Grid

FIRST_RECORD_TAG = "CTAssist.Nodule"
"""It marks a segment as a nodule. Segment Editor's Undo restores tags, so later changes go to an attribute."""
RECORD_ATTRIBUTE = "CTAssist.Edits."
MEASUREMENTS_ATTRIBUTE = "CTAssist.Measurements."
EXAM_ATTRIBUTE = "CTAssist.Study"
SEARCH_ATTRIBUTE = "CTAssist.Search"
ADOPTED_ATTRIBUTE = "CTAssist.AdoptedAs."
"""On the user's own segmentation: the nodule that a segment was copied to."""


def tag_of(segment: slicer.vtkSegment, name: str) -> str:
    text = vtk.reference("")
    return str(text) if segment.GetTag(name, text) else ""


def record_text(node: slicer.vtkMRMLSegmentationNode, key: str) -> tuple[str, str]:
    """Gives a segment's tag and attribute. The tag is empty unless the segment is a nodule."""
    segment = node.GetSegmentation().GetSegment(key)
    return tag_of(segment, FIRST_RECORD_TAG), node.GetAttribute(RECORD_ATTRIBUTE + key) or ""


def read_record(node: slicer.vtkMRMLSegmentationNode, key: str, grid: Grid) -> NoduleRecord:
    first, latest = (_parsed(text, node) for text in record_text(node, key))
    assert first
    saved = latest or first
    if saved["format_version"] == 1:
        number = number_in(node.GetSegmentation().GetSegment(key).GetName())
        number = number or node.GetSegmentation().GetSegmentIndex(key) + 1
        saved = migration.from_scene_version_1(first, latest, key, number, grid)
    return records.nodule_from_json(saved, grid)


def write_record(node: slicer.vtkMRMLSegmentationNode, key: str, record: NoduleRecord, grid: Grid) -> None:
    text = _dumped(records.nodule_to_json(record, grid))
    node.SetAttribute(RECORD_ATTRIBUTE + key, text)
    segment = node.GetSegmentation().GetSegment(key)
    if not tag_of(segment, FIRST_RECORD_TAG):
        segment.SetTag(FIRST_RECORD_TAG, _dumped(records.nodule_to_json(_without_text(record), grid)))


def read_exam(node: slicer.vtkMRMLSegmentationNode) -> ExamRecord:
    text = node.GetAttribute(EXAM_ATTRIBUTE)
    return _exam(text, node.GetName()) if text else ExamRecord()


def write_exam(node: slicer.vtkMRMLSegmentationNode, exam: ExamRecord) -> None:
    node.SetAttribute(EXAM_ATTRIBUTE, _dumped(records.exam_to_json(exam)))


def read_search(node: slicer.vtkMRMLSegmentationNode, grid: Grid) -> SearchRecord | None:
    saved = _parsed(node.GetAttribute(SEARCH_ATTRIBUTE), node)
    return records.search_from_json(saved, grid) if saved else None


def write_search(node: slicer.vtkMRMLSegmentationNode, search: SearchRecord | None, grid: Grid) -> None:
    if search is None:
        node.RemoveAttribute(SEARCH_ATTRIBUTE)
    else:
        node.SetAttribute(SEARCH_ATTRIBUTE, _dumped(records.search_to_json(search, grid)))


def read_measurements(node: slicer.vtkMRMLSegmentationNode, key: str, mask_key: str) -> Measurements | None:
    """Gives the stored figures, which stand until the mask or its place changes, and `mask_key` with them."""
    saved = _parsed(node.GetAttribute(MEASUREMENTS_ATTRIBUTE + key), node)
    # Earlier releases stored fewer axes. Measuring again gives their other figures unchanged.
    if saved is None or "other_planes" not in saved["measurements"] or saved["key"] != mask_key:
        return None
    return FORMAT.from_json(Measurements, saved["measurements"])


def write_measurements(node: slicer.vtkMRMLSegmentationNode, figures: dict[str, tuple[str, Measurements]]) -> None:
    """Stores these nodules' figures, each with its mask's key, and removes all others."""
    for name in node.GetAttributeNames():
        if name.startswith(MEASUREMENTS_ATTRIBUTE) and name.removeprefix(MEASUREMENTS_ATTRIBUTE) not in figures:
            node.RemoveAttribute(name)
    for key, (mask_key, measured) in figures.items():
        if read_measurements(node, key, mask_key) is None:
            saved = {"key": mask_key, "measurements": FORMAT.fields_to_json(measured, Measurements)}
            node.SetAttribute(MEASUREMENTS_ATTRIBUTE + key, _dumped(saved))


def _without_text(record: NoduleRecord) -> NoduleRecord:
    """Leaves out the comment, since a .seg.nrrd file cannot hold every character in a tag."""
    return replace(record, annotations=replace(record.annotations, comment=""))


@lru_cache(maxsize=8)
def _exam(text: str, source: str) -> ExamRecord:
    with FORMAT.reading(text, source) as saved:
        return records.exam_from_json(saved)


def _parsed(text: str | None, node: slicer.vtkMRMLSegmentationNode) -> Json | None:
    if not text:
        return None
    with FORMAT.reading(text, node.GetName()) as saved:
        return saved


def _dumped(saved: Json) -> str:
    return json.dumps(FORMAT.stamped(saved))
