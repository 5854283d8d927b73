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
from ctassist.nodule.review.records import Json
from ctassist.scan import Scan, Slices
from ctassist.scan.segment import Segment

SEG_FILE, KEY_IMAGES = "seg.dcm", "key-image-*.dcm"
DICOM_NAMES = (SEG_FILE, SR_FILE, KEY_IMAGES)


def write_dicom(
    folder: Path,
    study: Assessment,
    ct: Scan | Slices,
    segments: Mapping[str, Segment],
    record: Json,
    earlier: Iterable[ReportFile] = (),
) -> list[str]:
    """Writes the DICOM objects together, in place of earlier ones. Returns remarks for the user.

    A study without nodules has no Segmentation. A CT without UIDs gets only key images, which refer to nothing.

    Args:
        segments: By finding key. For a `Scan` they lie on its grid, and for `Slices` on their pixels.
        record: The worksheet's `report_record`, from which the results open again.
        earlier: Reports outside `folder` that this one may replace. Only those of 0.3.0 and before are needed.
    """
    if study.review and study.review.restored_from:  # New ones would say less than those, under the same signature.
        raise InputError("exported_before", release=study.review.release)
    source, remarks, record = SourceSeries.of(ct), [], record | unplaced_masks(ct, segments)
    with replacing_results(folder, DICOM_NAMES) as new:
        try:
            _write_measurements(new, study, source, segments, record, chain(reports_in(folder), earlier))
        except InputError as error:
            if error.kind != "missing_attribute" or (folder / SR_FILE).exists():
                raise
            remarks.append(f"No DICOM SEG or report: {error}")
        _write_key_images(new, study, source)
    return remarks


def _write_measurements(
    folder: Path,
    study: Assessment,
    source: SourceSeries,
    segments: Mapping[str, Segment],
    record: Json,
    earlier: Iterable[ReportFile],
) -> None:
    from ctassist.io.dicom.seg import write_seg  # highdicom is needed only now.
    from ctassist.nodule.export.structured_report import write_structured_report

    # These keep their UIDs, so they say only what was signed, and nothing of later changes to the prior.
    study = replace(study, amendment=None)
    tracked = [replace(segments[entry.key], tracking_uid=study.tracking_uid(entry)) for entry in study.entries]
    seg = write_seg(folder / SEG_FILE, source, tracked, series_of(study, source, Kind.SEG)) if tracked else None
    series, replaced = series_of(study, source, Kind.SR), predecessors(study, source, earlier)
    text = record_text(record, folder / SEG_FILE if seg else None)
    write_structured_report(folder / SR_FILE, study, source, tracked, seg, series, replaced, text)


def _write_key_images(folder: Path, study: Assessment, source: SourceSeries) -> None:
    from ctassist.io.dicom.secondary_capture import write_captures

    pages, content = list(key_images(study)), hashlib.sha256()
    for rgb, _ in pages:
        content.update(rgb.tobytes())
    paths = [folder / KEY_IMAGES.replace("*", f"{number + 1:03}") for number in range(len(pages))]
    write_captures(paths, source, pages, series_of(study, source, Kind.KEY_IMAGES, content.hexdigest()), "CHEST")
