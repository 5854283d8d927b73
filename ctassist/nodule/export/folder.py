"""A study as a folder of results. The masks and nodules.json are the record; the rest is made from them."""

import json
from dataclasses import asdict
from pathlib import Path

from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.io.dicom.objects import is_ours
from ctassist.io.dicom.read import reopen
from ctassist.io.dicom.study_info import StudyInfo, image_number
from ctassist.io.label_maps import read_segments
from ctassist.io.picture import NOTICE
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.io.table import write_csv
from ctassist.nodule.assessment.assessment import Assessment, Review
from ctassist.nodule.assessment.finding import Annotations, Finding
from ctassist.nodule.assessment.follow_up import FollowUp
from ctassist.nodule.export.html_report import write_report
from ctassist.nodule.export.picture import write_overlay
from ctassist.nodule.export.style import nodule_segment
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.measurement.measure import measure
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.scan import Scan
from ctassist.scan.segment import Segment

FORMAT_VERSION = 1
MASKS, TABLE, PICTURE, RECORD, REPORT = "nodules.seg.nrrd", "nodules.csv", "nodules.png", "nodules.json", "report.html"
DICOM_FILES = ("seg.dcm", "sr.dcm")
OUTPUTS = (MASKS, TABLE, PICTURE, RECORD, REPORT, *DICOM_FILES)


def new_entry(number: int, nodule: Nodule) -> Finding:
    return entry_of(f"Nodule_{number}", f"Nodule {number}", nodule, Annotations(), {})


def entry_of(key: str, name: str, nodule: Nodule, notes: Annotations, dragged: dict[str, Axis]) -> Finding:
    middle_mm = dragged.get("long", nodule.long_axis).middle_mm
    return Finding.of(key, name, nodule, notes, image_number(nodule.scan, middle_mm), dragged)


def number_of(entry: Finding) -> int:
    return int(entry.key.rpartition("_")[2])


def write_study(folder: Path, study: Assessment, scan: Scan, heading: str = NOTICE, masks: bool = True) -> list[str]:
    """Returns remarks on what could not be written. Without `masks`, the segmentation file stays as it is."""
    for name in DICOM_FILES:
        if (folder / name).is_file() and not is_ours(folder / name):
            raise InputError("not_ours", path=str(folder / name))
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier run's would pass for this one's.
    for name in (*DICOM_FILES, REPORT):
        (folder / name).unlink(missing_ok=True)
    segments = {e.key: nodule_segment(e.name, number_of(e), e.nodule.mask, e.side, e.notes.lobe) for e in study.entries}
    if masks:
        write_seg_nrrd(
            folder / MASKS, scan.grid, {number_of(e): segments[e.key] for e in study.entries}, list(segments)
        )
    with replacing(folder / RECORD) as partial:
        partial.write_text(json.dumps(_record(study, scan), indent=1), encoding="utf-8")
    write_csv(folder / TABLE, nodule_rows(study))
    write_overlay(folder / PICTURE, {number_of(e): e.nodule for e in study.entries}, heading)
    write_report(folder / REPORT, study)
    try:
        _write_dicom(folder, study, scan, segments)
    except InputError as error:
        return [f"No DICOM SEG or report: {error}"] if scan.dicom else []
    return []


def read_study(folder: Path, scan: Scan) -> Assessment:
    """Measures the masks as they are now, so that edits made in Slicer count."""
    path = folder / RECORD
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    try:
        saved = json.loads(path.read_text(encoding="utf-8"))
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError("newer_format", path=str(path))
        if saved["scan"] != scan.content_key:
            raise InputError("other_ct", path=str(folder))
        drawn = {segment.id: segment for segment in read_segments(folder / MASKS, scan.grid) if segment.mask.count}
        if unknown := sorted(drawn[key].name for key in drawn.keys() - saved["nodules"].keys()):
            raise InputError("unknown_segment", path=str(folder / MASKS), name=unknown[0])
        entries = []
        for key, own in saved["nodules"].items():
            if segment := drawn.get(key):
                same = segment.mask.shape_key == own["shape_key"]
                nodule = Nodule(
                    **vars(measure(scan, segment.mask)),
                    scan=scan,
                    mask=segment.mask,
                    click_mm=tuple(own["click_mm"]),
                    doubts=tuple(own["doubts"]),
                    weights=own["weights"],
                    edited=own["edited"] or not same,
                )
                dragged = {kind: Axis.between(*ends) for kind, ends in own["dragged"].items() if same}
                entries.append(entry_of(key, segment.name, nodule, Annotations(**own["notes"]), dragged))
        follow_up = saved["follow_up"] and FollowUp.load(saved["follow_up"])
        review = saved["review"] and Review(**saved["review"])
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError("damaged_record", path=str(path)) from error
    return Assessment(StudyInfo.of(scan), tuple(entries), saved["setting"], follow_up, review)


def _write_dicom(folder: Path, study: Assessment, scan: Scan, segments: dict[str, Segment]) -> None:
    if scan.dicom is None:
        raise InputError("no_dicom")
    from ctassist.io.dicom.seg import on_slices  # These import highdicom, which takes a second.
    from ctassist.nodule.export.structured_report import write_dicom

    slices = reopen(scan.dicom)
    write_dicom(folder, study, slices, {key: on_slices(s, scan.grid, slices) for key, s in segments.items()})


def _record(study: Assessment, scan: Scan) -> dict[str, object]:
    nodules = {
        entry.key: {
            **{name: getattr(entry.nodule, name) for name in ("click_mm", "doubts", "weights", "edited")},
            "shape_key": entry.nodule.mask.shape_key,
            "notes": asdict(entry.notes),
            "dragged": {kind: (axis.start_mm, axis.end_mm) for kind, axis in entry.dragged.items()},
        }
        for entry in study.entries
    }
    return {
        "format_version": FORMAT_VERSION,
        "scan": scan.content_key,
        "nodules": nodules,
        "setting": study.setting,
        "follow_up": study.follow_up and asdict(study.follow_up),
        "review": study.review and asdict(study.review),
    }
