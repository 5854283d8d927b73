"""DICOM measurement reports (TID 1500), as Enhanced SR, and the content items that they are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import EnhancedSRStorage

import ctassist
from ctassist.io.dicom import objects
from ctassist.io.dicom.identity import cut, item, person_name
from ctassist.io.dicom.objects import coded
from ctassist.io.dicom.source import SourceSeries

SCHEME = "99CTASSIST"
SERIES_NUMBER = 301
MAX_TEXT = 2**16
DEVICE_UID = "2.25.176290436817403965520958344417092210431"
ENGLISH = Code("en-US", "RFC5646", "English (United States)")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")


class Relation(StrEnum):
    """How a content item relates to its parent."""

    CONTAINS = "CONTAINS"
    MODIFIER = "HAS CONCEPT MOD"
    CONTEXT = "HAS OBS CONTEXT"


@dataclass(frozen=True)
class Verifier:
    """Who signed a report."""

    name: str
    organisation: str
    time: datetime


def private(value: str, meaning: str) -> Code:
    """Makes a code of our own, for what neither DICOM nor its subset of SNOMED has one."""
    return Code(str(value), SCHEME, meaning)


def text(name: Code, words: str, relation: Relation = Relation.CONTAINS) -> Dataset:
    return _content_item("TEXT", name, relation, TextValue=cut("\r\n".join(words.strip().splitlines()), MAX_TEXT))


def code(name: Code, value: Code, relation: Relation = Relation.CONTAINS, children: Sequence[Dataset] = ()) -> Dataset:
    return _content_item("CODE", name, relation, children, ConceptCodeSequence=[coded(value)])


def number(name: Code, value: float, unit: Code, children: Sequence[Dataset] = ()) -> Dataset:
    measured = item(MeasurementUnitsCodeSequence=[coded(unit)], NumericValue=objects.decimals([value])[0])
    return _content_item("NUM", name, Relation.CONTAINS, children, MeasuredValueSequence=[measured])


def container(name: Code, children: Sequence[Dataset], template: str = "") -> Dataset:
    data = _content_item("CONTAINER", name, Relation.CONTAINS, children, ContinuityOfContent="SEPARATE")
    if template:
        data.ContentTemplateSequence = [item(MappingResource="DCMR", TemplateIdentifier=template)]
    return data


def tracking(name: str, uid: str) -> list[Dataset]:
    """Makes the items with which a measurement group starts."""
    return [
        text(codes.DCM.TrackingIdentifier, name, Relation.CONTEXT),
        _content_item("UIDREF", codes.DCM.TrackingUniqueIdentifier, Relation.CONTEXT, UID=uid),
    ]


def algorithm(*parameters: str) -> list[Dataset]:
    return [
        text(codes.DCM.AlgorithmName, "CTAssist", Relation.MODIFIER),
        text(codes.DCM.AlgorithmVersion, ctassist.__version__, Relation.MODIFIER),
        *(text(codes.DCM.AlgorithmParameters, words, Relation.MODIFIER) for words in parameters if words),
    ]


def referenced_segment(seg: Dataset, segment_number: int) -> list[Dataset]:
    """Makes the items that tie a group to one segment of a Segmentation."""
    reference = objects.reference(seg)
    reference.ReferencedSegmentNumber = segment_number
    series_uid = seg.ReferencedSeriesSequence[0].SeriesInstanceUID
    return [
        _content_item("IMAGE", codes.DCM.ReferencedSegment, Relation.CONTAINS, ReferencedSOPSequence=[reference]),
        _content_item("UIDREF", codes.DCM.SourceSeriesForSegmentation, Relation.CONTAINS, UID=series_uid),
    ]


def write_measurement_report(
    path: Path,
    source: SourceSeries,
    seg: Dataset | None,
    groups: Sequence[Dataset],
    evaluations: Sequence[Dataset],
    title: str,
    verifier: Verifier | None,
) -> None:
    """Writes measurement groups, and `evaluations` of the whole exam. Without a verifier it is a preliminary report."""
    content = [
        code(codes.DCM.LanguageOfContentItemAndDescendants, ENGLISH, Relation.MODIFIER),
        *_observers(verifier),
        code(codes.DCM.ProcedureReported, codes.LN.CTUnspecifiedBodyRegion, Relation.MODIFIER),
    ]
    if groups:
        content.append(container(codes.DCM.ImagingMeasurements, groups))
    content.append(container(EVALUATIONS, evaluations))

    data = objects.new_series(source.header, EnhancedSRStorage, "SR", SERIES_NUMBER, title)
    data.update(container(codes.DCM.ImagingMeasurementReport, content, "1500"))
    del data.RelationshipType, data.FrameOfReferenceUID, data.PositionReferenceIndicator
    evidence = item(StudyInstanceUID=data.StudyInstanceUID, ReferencedSeriesSequence=_evidence(source, seg))
    data.update(
        item(
            CompletionFlag="COMPLETE" if verifier else "PARTIAL",
            VerificationFlag="VERIFIED" if verifier else "UNVERIFIED",
            PreliminaryFlag="FINAL" if verifier else "PRELIMINARY",
            CurrentRequestedProcedureEvidenceSequence=[evidence],
            CodingSchemeIdentificationSequence=[item(CodingSchemeDesignator=SCHEME, CodingSchemeName="CTAssist")],
            ReferencedPerformedProcedureStepSequence=[],
            PerformedProcedureCodeSequence=[],
        )
    )
    if verifier:
        data.VerifyingObserverSequence = [
            item(
                VerifyingObserverName=person_name(verifier.name),
                VerifyingOrganization=verifier.organisation or "Not stated",
                VerificationDateTime=f"{verifier.time:%Y%m%d%H%M%S%z}",
                VerifyingObserverIdentificationCodeSequence=[],
            )
        ]
    objects.export(data, path)


def _observers(verifier: Verifier | None) -> list[Dataset]:
    device = [
        code(codes.DCM.ObserverType, codes.DCM.Device, Relation.CONTEXT),
        _content_item("UIDREF", codes.DCM.DeviceObserverUID, Relation.CONTEXT, UID=DEVICE_UID),
        text(codes.DCM.DeviceObserverName, "CTAssist", Relation.CONTEXT),
    ]
    if verifier is None:
        return device
    return [
        code(codes.DCM.ObserverType, codes.DCM.Person, Relation.CONTEXT),
        _content_item("PNAME", codes.DCM.PersonObserverName, Relation.CONTEXT, PersonName=person_name(verifier.name)),
        *device,
    ]


def _evidence(source: SourceSeries, seg: Dataset | None) -> list[Dataset]:
    """Lists the Segmentation and the images under it. Without one, the first image stands for the series."""
    if seg is None:
        return [item(SeriesInstanceUID=source.series_uid, ReferencedSOPSequence=source.instances([0]))]
    images = list(seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence)
    return [
        item(SeriesInstanceUID=source.series_uid, ReferencedSOPSequence=images),
        item(SeriesInstanceUID=seg.SeriesInstanceUID, ReferencedSOPSequence=[objects.reference(seg)]),
    ]


def _content_item(
    kind: str, name: Code, relation: Relation, children: Sequence[Dataset] = (), **value: object
) -> Dataset:
    data = item(RelationshipType=str(relation), ValueType=kind, ConceptNameCodeSequence=[coded(name)], **value)
    if children:
        data.ContentSequence = list(children)
    return data
