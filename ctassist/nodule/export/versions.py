"""Telling the DICOM objects of one version of a report from those of another.

A signed version's UIDs derive from its signature. So exporting it twice gives an archive nothing new, and an amendment
can name the report that it replaces without any record of where that went.
"""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from enum import IntEnum
from pathlib import Path

import pydicom
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.uid import EnhancedSRStorage

from ctassist.io.dicom.headers import DAMAGE, quietly
from ctassist.io.dicom.identity import item
from ctassist.io.dicom.objects import NewSeries, date_time, derived_uid
from ctassist.io.dicom.source import SourceSeries
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.signature import Signature

SR_FILE = "sr.dcm"
NUMBERS_PER_VERSION = 10

ReportFile = Path | zipfile.Path


class Kind(IntEnum):
    """The values are the first version's series numbers."""

    SEG = 300
    SR = 301
    KEY_IMAGES = 302


TITLES = {Kind.SEG: "lung nodules", Kind.SR: "nodule measurements", Kind.KEY_IMAGES: "nodule report"}


def series_of(assessment: Assessment, source: SourceSeries, kind: Kind, content_key: str = "") -> NewSeries:
    """Numbers and describes a series. `content_key` is for content that can vary under one signature."""
    number = kind + NUMBERS_PER_VERSION * len(assessment.superseded)
    title = f"CTAssist {TITLES[kind]}, {_state(assessment)}"
    if assessment.signature is None:
        return NewSeries(number, title)
    uid = _series_uid(assessment.signature, source, kind, content_key)
    return NewSeries(number, title, uid, datetime.fromisoformat(assessment.signature.time))


def predecessors(assessment: Assessment, source: SourceSeries, earlier: Iterable[ReportFile]) -> list[Dataset]:
    """Names the signed reports that this one replaces, the latest first.

    Those signed with 0.3.0 or before had random UIDs, so they are looked for among the `earlier` files.
    """
    signatures = [*assessment.superseded, *filter(None, [assessment.signature])]
    at_hand = [] if all(signature.uid for signature in signatures) else list(_verified_reports(earlier, source))
    named = {}
    for signature in reversed(signatures):
        signed_at = date_time(datetime.fromisoformat(signature.time))
        found = [report for time, report in at_hand if time == signed_at and not signature.uid]
        for report in found or [_report_of(signature, source)]:
            named[report.SOPInstanceUID] = report
    if assessment.signature:
        named.pop(_report_of(assessment.signature, source).SOPInstanceUID, None)
    return list(named.values())


def reports_in(folder: Path) -> Iterator[ReportFile]:
    """Yields a folder's report, and those among its files as they were signed."""
    yield folder / SR_FILE
    for path in sorted(folder.glob("signed-*.zip")):
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            yield zipfile.Path(archive, SR_FILE)


def _state(assessment: Assessment) -> str:
    """Words the state for the series description. The guard against replacing a signed export reads its first word."""
    if assessment.signature is None:
        return f"draft{' amendment' if assessment.superseded else ''} {datetime.now():%Y-%m-%d %H:%M}"
    state = f"amended (version {len(assessment.superseded) + 1})" if assessment.superseded else "reviewed"
    return f"{state}, prior changed" if assessment.grounds_changed else state


def _series_uid(signature: Signature, source: SourceSeries, kind: Kind, content_key: str = "") -> str:
    """Derives the UID from the signature and the CT, since an anonymised copy of the CT has the same signature."""
    version = signature.uid or signature.time + signature.content_key
    return derived_uid(version, source.identity.StudyInstanceUID, source.key, kind.name, content_key)


def _report_of(signature: Signature, source: SourceSeries) -> Dataset:
    if signature.restored_from:
        return _reference(source, *signature.restored_from)
    series = NewSeries(Kind.SR, "", _series_uid(signature, source, Kind.SR))
    return _reference(source, series.uid, series.instance_uid())


def _reference(source: SourceSeries, series_uid: str, instance_uid: str) -> Dataset:
    return item(
        StudyInstanceUID=source.identity.StudyInstanceUID,
        SeriesInstanceUID=series_uid,
        SOPClassUID=EnhancedSRStorage,
        SOPInstanceUID=instance_uid,
    )


def _verified_reports(files: Iterable[ReportFile], source: SourceSeries) -> Iterator[tuple[str, Dataset]]:
    """Yields our signed reports of this study, each with the time of signing. Any other file is passed over."""
    for file in files:
        with suppress(*DAMAGE, InvalidDicomError, zipfile.BadZipFile, AttributeError, LookupError), quietly():
            with file.open("rb") as stream:
                report = pydicom.dcmread(stream)
            if (report.Manufacturer, report.StudyInstanceUID) == ("CTAssist", source.identity.StudyInstanceUID):
                time = str(report.VerifyingObserverSequence[0].VerificationDateTime)
                yield time, _reference(source, report.SeriesInstanceUID, report.SOPInstanceUID)
