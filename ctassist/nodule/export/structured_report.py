"""The nodules as a DICOM measurement report (TID 1500) that refers to their Segmentation."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

import ctassist
from ctassist.io.dicom import objects
from ctassist.io.dicom.headers import quietly
from ctassist.io.dicom.identity import cut, item, one_line, person_name, valid_identity
from ctassist.io.dicom.seg import label
from ctassist.io.dicom.source import SourceSeries
from ctassist.nodule.assessment import guidelines
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import BENIGN, Finding
from ctassist.nodule.assessment.follow_up import STATUSES, Match
from ctassist.nodule.export import text
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.scan import Algorithm, Segment

SCHEME = "99CTASSIST"
SERIES_NUMBER = 301
MAX_TEXT = 2**16
DEVICE_UID = "2.25.176290436817403965520958344417092210431"
ENGLISH = Code("en-US", "RFC5646", "English (United States)")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
MM, MM3 = Code("mm", "UCUM", "millimeter"), Code("mm3", "UCUM", "cubic millimeter")
HU, DAYS, PERCENT = Code("[hnsf'U]", "UCUM", "Hounsfield unit"), Code("d", "UCUM", "day"), Code("%", "UCUM", "percent")


def write_report(
    path: Path,
    study: Assessment,
    source: SourceSeries,
    segments: Sequence[Segment],
    seg: Dataset | None,
    title: str,
) -> None:
    """Writes an Enhanced SR. `segments` are the findings', in order, and `seg` is the Segmentation that holds them."""
    review = study.review
    with quietly():
        groups: list[sr.templates.Template] = []
        if seg is not None:
            columns = [measurement.name for measurement in _measurements(study, study.entries[0])]
            for number, (entry, segment) in enumerate(zip(study.entries, segments, strict=True), start=1):
                series = sr.SourceSeriesForSegmentation(source.series_uid)
                reference = sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series)
                groups.append(_group(study, entry, segment, reference, columns))
        groups += [_gone(study, link) for link in study.gone if link.confirmed]
        data = sr.EnhancedSR(
            evidence=_evidence(source, seg),
            content=_content(study, groups),
            series_instance_uid=objects.new_uid(),
            series_number=SERIES_NUMBER,
            sop_instance_uid=objects.new_uid(),
            instance_number=1,
            manufacturer="CTAssist",
            series_description=title,
            is_complete=bool(review),
            is_final=bool(review),
            is_verified=bool(review),
            verifying_observer_name=person_name(review.name) if review else None,
            verifying_organization=(review.organisation or "Not stated") if review else None,
        )
    if review:
        data.VerifyingObserverSequence[0].VerificationDateTime = f"{datetime.fromisoformat(review.time):%Y%m%d%H%M%S%z}"
    data.CodingSchemeIdentificationSequence = [item(CodingSchemeDesignator=SCHEME, CodingSchemeName="CTAssist")]
    objects.export(data, path)


def _evidence(source: SourceSeries, seg: Dataset | None) -> list[Dataset]:
    """Lists the Segmentation and the images under it. Without one, the first image stands for the series."""
    references = source.instances([0]) if seg is None else seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence
    identity, evidence = valid_identity(source.header), []
    for reference in references:
        image = item(
            SOPClassUID=reference.ReferencedSOPClassUID,
            SOPInstanceUID=reference.ReferencedSOPInstanceUID,
            SeriesInstanceUID=source.series_uid,
        )
        image.update(identity)
        evidence.append(image)
    return evidence if seg is None else [*evidence, seg]


def _content(study: Assessment, groups: list[sr.templates.Template]) -> sr.ContainerContentItem:
    """Builds the root, since highdicom's own has no place for the exam's category, and needs a nodule."""
    person = None
    if study.review:
        reviewer = sr.PersonObserverIdentifyingAttributes(person_name(study.review.name))
        person = sr.ObserverContext(codes.DCM.Person, reviewer)
    device = sr.ObserverContext(codes.DCM.Device, sr.DeviceObserverIdentifyingAttributes(DEVICE_UID, "CTAssist"))
    items = [
        *sr.LanguageOfContentItemAndDescendants(ENGLISH),
        *sr.ObservationContext(observer_person_context=person, observer_device_context=device),
        sr.CodeContentItem(codes.DCM.ProcedureReported, codes.LN.CTUnspecifiedBodyRegion, "HAS CONCEPT MOD"),
    ]
    if groups:
        items.append(_container(codes.DCM.ImagingMeasurements, [group[0] for group in groups]))
    evaluations = _texts(
        (codes.DCM.Impression, "\n".join(text.impression_lines(study))),
        (codes.DCM.Recommendation, guidelines.recommendation(study.advice)),
    )
    if study.advice.category:
        evaluations.insert(0, sr.CodeContentItem(*_category(guidelines.exam_category(study.advice)), "CONTAINS"))
    items.append(_container(EVALUATIONS, evaluations))
    root = sr.ContainerContentItem(codes.DCM.ImagingMeasurementReport, template_id="1500")
    root.ContentSequence = sr.ContentSequence(items)
    return root


def _group(
    study: Assessment,
    entry: Finding,
    segment: Segment,
    reference: sr.ReferencedSegment,
    columns: list[sr.CodedConcept],
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    # Slicer takes its table's headings from the first group, and fills the other rows by position. So a figure that
    # would come under another heading is nested instead.
    measurements, aligned = _measurements(study, entry), 0
    while aligned < min(len(measurements), len(columns)) and measurements[aligned].name == columns[aligned]:
        aligned += 1
    terms = segment.terminology
    assert terms.region is not None and segment.tracking_uid
    how = ["Drawn by hand"] if segment.algorithm == Algorithm.MANUAL else ["Semi-automatic", entry.nodule.weights]
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(segment.tracking_uid, label(entry.name)),
        referenced_segment=reference,
        finding_type=terms.type,
        algorithm_id=sr.AlgorithmIdentification("CTAssist", ctassist.__version__, list(filter(None, how))),
        finding_sites=[sr.FindingSite(terms.region, terms.region_modifier)],
        measurements=measurements[:aligned],
        qualitative_evaluations=[sr.QualitativeEvaluation(*pair) for pair in _evaluations(study, entry)],
    )
    items = _texts(
        (_own("size-band", "Size band"), guidelines.size_band(study.advice, entry.key)),
        (_own("guideline", "Guideline"), guidelines.nodule_line(study.advice, entry.key)),
        (_own("change", "Change"), study.comparison(study.link(entry))),
        *((_own("doubt", "Doubtful"), alert.removeprefix("Doubtful: ")) for alert in text.alerts(entry)),
        (codes.DCM.Comment, entry.notes.comment),
    )
    if measurements[aligned:]:
        items.append(_container(_own("further", "Further measurements"), [each[0] for each in measurements[aligned:]]))
    group[0].ContentSequence.extend(items)
    return group


def _evaluations(study: Assessment, entry: Finding) -> list[tuple[Code, Code]]:
    notes, link = entry.notes, study.link(entry)
    pairs = [(_own("marked-as", "Marked as"), _own(mark, BENIGN[mark])) for mark in notes.benign]
    name = _own("type", "Nodule type") if notes.type else _own("suggested-type", "Suggested nodule type")
    pairs.append((name, _own(entry.type, TYPES[entry.type])))
    if link and link.confirmed:
        pairs.append(_comparison(link))
    category = guidelines.category_of(study.advice, entry.key)
    if category:
        pairs.append(_category(category))
    return pairs


def _measurements(study: Assessment, entry: Finding) -> list[sr.Measurement]:
    nodule, change = entry.nodule, study.change(entry)
    # Slicer heads a column with the derivation's meaning alone.
    mean_diameter = codes.SCT.Mean._replace(meaning="Mean diameter")
    mean_attenuation = codes.SCT.Mean._replace(meaning="Mean attenuation")
    voxel_sum = codes.DCM.SumOfSegmentedVoxelMethodForVolume
    found = [
        sr.Measurement(codes.SCT.Volume, round(nodule.volume_mm3), MM3, method=voxel_sum),
        sr.Measurement(codes.SCT.LongAxis, round(nodule.long_axis_mm, 1), MM),
        sr.Measurement(codes.SCT.ShortAxis, round(nodule.short_axis_mm, 1), MM),
        sr.Measurement(codes.SCT.Diameter, round(nodule.mean_diameter_mm, 1), MM, derivation=mean_diameter),
        sr.Measurement(codes.DCM.AttenuationCoefficient, round(nodule.mean_hu), HU, derivation=mean_attenuation),
    ]
    optional: list[tuple[Code, float | None, int, Code]] = []
    if change:
        optional += [
            (_own("diameter-change", "Change in mean diameter"), change.diameter_mm, 1, MM),
            (_own("volume-change", "Change in volume"), 100 * (change.volume_ratio - 1), 0, PERCENT),
            (_own("doubling-time", "Volume doubling time"), change.doubling_days, 0, DAYS),
        ]
    optional.append((_own("solid-part", "Long axis of the solid part"), entry.solid_part_mm, 1, MM))
    if change:
        optional.append((_own("solid-change", "Change in the solid part"), change.solid_mm, 1, MM))
    for name, value, places, unit in optional:
        if value is not None:
            found.append(sr.Measurement(name, round(value, places), unit))
    return found


def _gone(study: Assessment, link: Match) -> sr.MeasurementsAndQualitativeEvaluations:
    """Makes the group of a prior nodule that has no counterpart. It has no segment, but keeps its tracking UID."""
    assert link.before
    return sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(study.gone_uid(link), label(f"Prior {link.before.name}")),
        finding_type=codes.SCT.Nodule,
        qualitative_evaluations=[sr.QualitativeEvaluation(*_comparison(link))],
    )


def _comparison(link: Match) -> tuple[Code, Code]:
    return _own("comparison", "Against the prior scan"), _own(link.status, STATUSES[link.status])


def _category(category: str) -> tuple[Code, Code]:
    return _own("category", "Lung-RADS v2022 category"), _own(category, f"Lung-RADS {category}")


def _texts(*named: tuple[Code, str]) -> list[sr.ContentItem]:
    """Makes an item of each text that is not empty."""
    items: list[sr.ContentItem] = []
    for name, words in named:
        if words.strip():
            items.append(sr.TextContentItem(name, cut("\r\n".join(words.strip().splitlines()), MAX_TEXT), "CONTAINS"))
    return items


def _container(name: Code, items: Sequence[sr.ContentItem]) -> sr.ContainerContentItem:
    container = sr.ContainerContentItem(name, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence(items)
    return container


def _own(value: str, meaning: str) -> Code:
    """Makes a private code, for what neither DICOM nor its subset of SNOMED has one."""
    return Code(str(value), SCHEME, one_line(meaning))
