"""The record that a measurement report carries, so that it and its SEG open as a worksheet again."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pydicom

from ctassist.io.dicom import checksums
from ctassist.io.dicom.headers import quietly
from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.review import records
from ctassist.nodule.review.records import ExamRecord, Json
from ctassist.nodule.review.worksheet import ScanWorksheet, Worksheet
from ctassist.scan import Mask, Scan, Slices
from ctassist.scan.segment import Segment


def report_record(sheet: Worksheet) -> Json:
    """Gives all that a worksheet stores besides its masks, less what can change under one signature."""
    study, grid, search = sheet.settle(), sheet.ct.grid, sheet.search()
    nodules = {}
    for entry in study.entries:
        record = replace(sheet.record(entry.key), location=Location())
        nodules[entry.key] = {"name": entry.name, **records.nodule_to_json(record, grid)}
    exam = _as_signed(sheet.exam()) if study.grounds_changed else sheet.exam()
    return {
        "format_version": records.FORMAT_VERSION,
        "shape": grid.shape,
        "last_number": sheet.next_number() - 1,
        "nodules": nodules,
        **_without_pictures(records.exam_to_json(exam)),
        "search": search and records.search_to_json(search, grid),
    }


def unplaced_masks(ct: Scan | Slices, segments: Mapping[str, Segment]) -> Json:
    """Gives the masks of a resampled CT, which its SEG holds only as nearly as the series' own slices can."""
    if not (isinstance(ct, Scan) and ct.resampled):
        return {}
    return {"scan": ct.content_key, "masks": {key: records.packed_mask(each.mask) for key, each in segments.items()}}


def record_text(record: Json, seg: Path | None) -> str:
    """Adds the checksum of the SEG as written. The text is plain, so that it hides nothing from an anonymiser."""
    with quietly():
        return json.dumps({**record, "seg": checksums.of_seg(pydicom.dcmread(seg)) if seg else None})


def worksheet_from(record: Json, scan: Scan, masks: Mapping[str, Mask]) -> ScanWorksheet:
    """Puts a record and the masks, by key, together. A signature that does not fit them is superseded."""
    sheet = ScanWorksheet(scan)
    for key, own in record["nodules"].items():
        if masks[key].count:
            sheet.add(key, own["name"], masks[key], records.nodule_from_json(own, scan.grid))
    sheet.last_number = max(sheet.last_number, record["last_number"])
    sheet.store_search(record["search"] and records.search_from_json(record["search"], scan.grid))
    sheet.store_exam(records.exam_from_json(record))
    return sheet


def _as_signed(exam: ExamRecord) -> ExamRecord:
    """Puts the prior's nodules back as the reader saw them."""
    if not (exam.comparison and exam.review and exam.review.follow_up):
        return exam
    signed = exam.review.follow_up
    nodules = {
        link.prior: link.before for link in signed.links if link.prior and link.before and not link.in_retrospect
    }
    return replace(exam, comparison=replace(exam.comparison, nodules=nodules, last_number=signed.last_number))


def _without_pictures(saved: Any) -> Any:
    """They would be most of the report, and are pixels of another study. The key images show them."""
    if isinstance(saved, dict):
        return {key: "" if key == "picture" else _without_pictures(part) for key, part in saved.items()}
    return [_without_pictures(part) for part in saved] if isinstance(saved, list) else saved
