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
from ctassist.nodule.review.records import ExamRecord
from ctassist.nodule.review.worksheet import ScanWorksheet, Worksheet
from ctassist.records import Json
from ctassist.scan import Mask, Scan, Slices
from ctassist.scan.segment import Segment


def report_record(worksheet: Worksheet) -> Json:
    """Gives all that a worksheet stores besides its masks, less what can change under one signature."""
    assessment, grid, search = worksheet.settle(), worksheet.ct.grid, worksheet.search()
    nodules = {}
    for finding in assessment.entries:
        record = replace(worksheet.record(finding.key), location=Location())
        nodules[finding.key] = {"name": finding.name, **records.nodule_to_json(record, grid)}
    exam = _as_signed(worksheet.exam()) if assessment.grounds_changed else worksheet.exam()
    return {
        "format_version": records.FORMAT.version,
        "shape": grid.shape,
        "last_number": worksheet.next_number() - 1,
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
    worksheet = ScanWorksheet(scan)
    for key, own in record["nodules"].items():
        if masks[key].count:
            worksheet.add(key, own["name"], masks[key], records.nodule_from_json(own, scan.grid))
    worksheet.last_number = max(worksheet.last_number, record["last_number"])
    worksheet.store_search(record["search"] and records.search_from_json(record["search"], scan.grid))
    worksheet.store_exam(records.exam_from_json(record))
    return worksheet


def _as_signed(exam: ExamRecord) -> ExamRecord:
    """Puts the prior's nodules back as the reader saw them."""
    if not (exam.comparison and exam.signature and exam.signature.follow_up):
        return exam
    signed = exam.signature.follow_up
    nodules = {
        match.prior: match.before for match in signed.links if match.prior and match.before and not match.in_retrospect
    }
    return replace(exam, comparison=replace(exam.comparison, nodules=nodules, last_number=signed.last_number))


def _without_pictures(saved: Any) -> Any:
    """Drops the prior's pictures, which are large, and pixels of another study. The key images show them."""
    if isinstance(saved, dict):
        return {key: "" if key == "picture" else _without_pictures(part) for key, part in saved.items()}
    return [_without_pictures(part) for part in saved] if isinstance(saved, list) else saved
