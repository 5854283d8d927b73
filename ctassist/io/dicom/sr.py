"""DICOM measurement reports (TID 1500), as Enhanced SR. highdicom writes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import highdicom
import pydicom
from highdicom.sr import ContentItem, ObserverContext
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ctassist.io.dicom import checksums, objects
from ctassist.io.dicom.content import descendants
from ctassist.io.dicom.headers import quietly
from ctassist.io.dicom.identity import cut, person_name
from ctassist.io.dicom.objects import NewSeries
from ctassist.io.dicom.source import SourceSeries

SCHEME = "99CTASSIST"
MAX_TEXT = 2**16
DEVICE_UID = "2.25.176290436817403965520958344417092210431"
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
CONTAINS = highdicom.sr.RelationshipTypeValues.CONTAINS

Group = (
    highdicom.sr.VolumetricROIMeasurementsAndQualitativeEvaluations | highdicom.sr.MeasurementsAndQualitativeEvaluations
)


@dataclass(frozen=True)
class Verifier:
    """Who signed a report."""

    name: str
    organisation: str
    time: datetime


@dataclass(frozen=True)
class ReportContent:
    """What a measurement report says. Without a verifier it is a preliminary one."""

    groups: Sequence[Group]
    """One or more."""
    evaluations: Sequence[ContentItem]
    """Of the whole exam."""
    verifier: Verifier | None
    predecessors: Sequence[Dataset]
    """The reports that it replaces. Only their UIDs are used."""
    record: str
    """What CTAssist needs to open the results again, in ASCII."""


def private(value: str, meaning: str) -> Code:
    """Makes a code of our own, for what no standard has one."""
    return Code(str(value), SCHEME, meaning)


def text(name: Code, words: str) -> ContentItem:
    return highdicom.sr.TextContentItem(name, cut("\r\n".join(words.strip().splitlines()), MAX_TEXT), CONTAINS)


def code(name: Code, value: Code) -> ContentItem:
    return highdicom.sr.CodeContentItem(name, objects.fitted(value), CONTAINS)


def day(name: Code, value: date) -> ContentItem:
    return highdicom.sr.DateContentItem(name, value, CONTAINS)


def container(name: Code, children: Iterable[Dataset]) -> ContentItem:
    data = highdicom.sr.ContainerContentItem(name, is_content_continuous=False, relationship_type=CONTAINS)
    data.ContentSequence = pydicom.Sequence(children)
    return data


def referenced_segment(seg: Dataset, number: int) -> highdicom.sr.ReferencedSegment:
    """Ties a group to one segment of a Segmentation."""
    series = highdicom.sr.SourceSeriesForSegmentation(seg.ReferencedSeriesSequence[0].SeriesInstanceUID)
    return highdicom.sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series)


def write_report(
    path: Path, source: SourceSeries, seg: Dataset | None, report: ReportContent, series: NewSeries
) -> None:
    """Writes a report on a Segmentation and the images under it. Without one, the first image stands for the series."""
    verifier = report.verifier
    images = source.instances([0]) if seg is None else seg.SourceImageSequence
    evidence = [source.stand_in(image.ReferencedSOPClassUID, image.ReferencedSOPInstanceUID) for image in images]
    with quietly():
        (content,) = highdicom.sr.MeasurementReport(
            _observers(verifier), codes.LN.CTUnspecifiedBodyRegion, report.groups
        )
        content.ContentSequence.append(container(EVALUATIONS, [*report.evaluations, _for_reopening(report.record)]))
        data = highdicom.sr.EnhancedSR(
            evidence if seg is None else [*evidence, seg],
            content,
            is_complete=verifier is not None,
            is_final=verifier is not None,
            is_verified=verifier is not None,
            verifying_observer_name=person_name(verifier.name) if verifier else None,
            verifying_organization=(verifier.organisation or "Not stated") if verifier else None,
            previous_versions=report.predecessors or None,
            coding_schemes=[highdicom.coding_schemes.CodingSchemeIdentificationItem(SCHEME, "CTAssist")],
            **series.arguments(),
        )
    if verifier:
        data.VerifyingObserverSequence[0].VerificationDateTime = objects.date_time(verifier.time)

    def add_checksum(stored: Dataset) -> None:
        (item,) = descendants(data, checksums.CHECKSUM)
        item.TextValue = f"{checksums.of_text(report.record)} {checksums.of_report(stored)}"

    objects.export(data, source.identity, series, path, add_checksum)


def _for_reopening(record: str) -> ContentItem:
    """It is content, since archives strip private tags, and it comes last, since viewers show it."""
    parts = [
        text(private(checksums.CHECKSUM, "Checksums"), "None yet"),
        highdicom.sr.TextContentItem(private("record", "Record"), record, CONTAINS),
    ]
    return container(private("reopening", "Not part of the findings: CTAssist reopens them from this"), parts)


def _observers(verifier: Verifier | None) -> highdicom.sr.ObservationContext:
    device = highdicom.sr.DeviceObserverIdentifyingAttributes(DEVICE_UID, "CTAssist")
    person = None
    if verifier:
        name = highdicom.sr.PersonObserverIdentifyingAttributes(person_name(verifier.name))
        person = ObserverContext(codes.DCM.Person, name)
    return highdicom.sr.ObservationContext(person, ObserverContext(codes.DCM.Device, device))
