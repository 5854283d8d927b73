"""What a PACS gets: the nodules as a Segmentation, a measurement report, and key images."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ctassist.errors import InputError
from ctassist.files import replacing_results
from ctassist.io.dicom.source import SourceSeries
from ctassist.nodule.export.picture import key_images
from ctassist.nodule.export.report_record import record_text, unplaced_masks
from ctassist.nodule.export.versions import SR_FILE, Kind, ReportFile, predecessors, reports_in, series_of
from ctassist.nodule.review.assessment import Assessment
from ctassist.records import Json
from ctassist.scan import Scan, Slices
from ctassist.scan.segment import Segment

SEG_FILE, KEY_IMAGES = "seg.dcm", "key-image-*.dcm"
DICOM_NAMES = (SEG_FILE, SR_FILE, KEY_IMAGES)


def write_dicom(
    folder: Path,
    assessment: Assessment,
    ct: Scan | Slices,
    segments: Mapping[str, Segment],
    record: Json,
    earlier: Iterable[ReportFile] = (),
) -> list[str]:
    """Writes the DICOM objects together, in place of earlier ones. Returns remarks for the user.

    An exam without nodules has no Segmentation. A CT without UIDs gets only key images, which refer to nothing.

    Args:
        segments: By finding key. For a `Scan` they lie on its grid, and for `Slices` on their pixels.
        record: The worksheet's `report_record`, from which the results open again.
        earlier: Reports outside `folder` that this one may replace. Only those of 0.3.0 and before are needed.
    """
    if (
        assessment.signature and assessment.signature.restored_from
    ):  # New ones would say less than those, under the same signature.
        raise InputError("exported_before", release=assessment.signature.release)
    source, remarks, record = SourceSeries.of(ct), [], record | unplaced_masks(ct, segments)
    with replacing_results(folder, DICOM_NAMES) as new:
        try:
            _write_measurements(new, assessment, source, segments, record, chain(reports_in(folder), earlier))
        except InputError as error:
            if error.kind != "missing_attribute" or (folder / SR_FILE).exists():
                raise
            remarks.append(f"No DICOM SEG or report: {error}")
        _write_key_images(new, assessment, source)
    return remarks


def _write_measurements(
    folder: Path,
    assessment: Assessment,
    source: SourceSeries,
    segments: Mapping[str, Segment],
    record: Json,
    earlier: Iterable[ReportFile],
) -> None:
    from ctassist.io.dicom.seg import write_seg  # highdicom is needed only now.
    from ctassist.nodule.export.structured_report import write_structured_report

    # These keep their UIDs, so they say only what was signed, and nothing of later changes to the prior.
    assessment = replace(assessment, amendment=None)
    tracked = [
        replace(segments[finding.key], tracking_uid=assessment.tracking_uid(finding)) for finding in assessment.entries
    ]
    seg = write_seg(folder / SEG_FILE, source, tracked, series_of(assessment, source, Kind.SEG)) if tracked else None
    series, replaced = series_of(assessment, source, Kind.SR), predecessors(assessment, source, earlier)
    text = record_text(record, folder / SEG_FILE if seg else None)
    write_structured_report(folder / SR_FILE, assessment, source, tracked, seg, series, replaced, text)


def _write_key_images(folder: Path, assessment: Assessment, source: SourceSeries) -> None:
    from ctassist.io.dicom.secondary_capture import write_captures

    pages, content = list(key_images(assessment)), hashlib.sha256()
    for rgb, _ in pages:
        content.update(rgb.tobytes())
    paths = [folder / KEY_IMAGES.replace("*", f"{number + 1:03}") for number in range(len(pages))]
    write_captures(paths, source, pages, series_of(assessment, source, Kind.KEY_IMAGES, content.hexdigest()), "CHEST")
