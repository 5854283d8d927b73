"""Nodules as a DICOM Segmentation, and a TID 1500 measurement report that refers to it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

import ctassist
from ctassist.errors import InputError
from ctassist.files import require_replaceable
from ctassist.io.dicom import objects
from ctassist.io.dicom.identity import item, quietly, valid_identity
from ctassist.io.dicom.seg import label, write_seg
from ctassist.io.dicom.source import SourceSeries
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import BENIGN, CONTRADICTION, Finding
from ctassist.nodule.assessment.follow_up import STATUSES
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.segmentation.doubts import DOUBTS
from ctassist.scan.segment import Segment
from ctassist.scan.slices import Slices

SEG_FILE, SR_FILE = "seg.dcm", "sr.dcm"
SCHEME = "99CTASSIST"
DEVICE_UID = "2.25.176290436817403965520958344417092210431"
MM, MM3 = Code("mm", "UCUM", "millimeter"), Code("mm3", "UCUM", "cubic millimeter")
HU, DAYS, PERCENT = Code("[hnsf'U]", "UCUM", "Hounsfield unit"), Code("d", "UCUM", "day"), Code("%", "UCUM", "percent")


def write_dicom(folder: Path, study: Assessment, slices: Slices, segments: Mapping[str, Segment]) -> None:
    """`segments` are by entry key, and lie on the source's pixels."""
    if not study.entries and not _gone(study):
        raise InputError("no_nodules")
    state = "reviewed" if study.review else "draft"
    tracked = [replace(segments[entry.key], tracking_uid=study.tracking_uid(entry)) for entry in study.entries]
    source = SourceSeries.of(slices)
    # Should the second fail, no report is left that refers to a replaced segmentation.
    require_replaceable(folder / SR_FILE)
    (folder / SR_FILE).unlink(missing_ok=True)
    seg = write_seg(folder / SEG_FILE, source, tracked, f"CTAssist lung nodules, {state}") if tracked else None
    used = sorted({k for segment in tracked for k in range(segment.mask.box[0].start, segment.mask.box[0].stop)})
    with quietly():
        report = _report(study, tracked, seg, _evidence(source, used or [0]), f"CTAssist nodule measurements, {state}")
    objects.export(report, folder / SR_FILE)


def _evidence(source: SourceSeries, indices: list[int]) -> list[Dataset]:
    identity, images = valid_identity(source.header), []
    for reference in source.instances(indices):
        image = item(
            SOPClassUID=reference.ReferencedSOPClassUID,
            SOPInstanceUID=reference.ReferencedSOPInstanceUID,
            SeriesInstanceUID=source.series_uid,
        )
        image.update(identity)
        images.append(image)
    return images


def _own(value: str, meaning: str) -> Code:
    """For what neither DICOM's nor its SNOMED subset has a code."""
    return Code(value, SCHEME, meaning)


def _report(
    study: Assessment, segments: list[Segment], seg: Dataset | None, images: list[Dataset], description: str
) -> Dataset:
    review = study.review
    person = (
        sr.ObserverContext(codes.DCM.Person, sr.PersonObserverIdentifyingAttributes(review.name)) if review else None
    )
    device = sr.ObserverContext(codes.DCM.Device, sr.DeviceObserverIdentifyingAttributes(DEVICE_UID, "CTAssist"))
    groups = [
        _group(study, entry, segment, seg, number, images[0])
        for number, (entry, segment) in enumerate(zip(study.entries, segments, strict=True), start=1)
        if seg
    ]
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_person_context=person, observer_device_context=device),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=[*groups, *_gone(study)],
        title=codes.DCM.ImagingMeasurementReport,
    )
    data = sr.EnhancedSR(
        evidence=[*images, *filter(None, [seg])],
        content=content[0],
        series_instance_uid=objects.new_uid(),
        series_number=301,
        sop_instance_uid=objects.new_uid(),
        instance_number=1,
        manufacturer="CTAssist",
        series_description=description,
        is_complete=bool(review),
        is_final=bool(review),
        is_verified=bool(review),
        verifying_observer_name=review.name if review else None,
        verifying_organization=(review.organisation or "Not stated") if review else None,
    )
    if review:
        data.VerifyingObserverSequence[0].VerificationDateTime = f"{datetime.fromisoformat(review.time):%Y%m%d%H%M%S%z}"
    data.CodingSchemeIdentificationSequence = [item(CodingSchemeDesignator=SCHEME, CodingSchemeName="CTAssist")]
    return data


def _group(
    study: Assessment, entry: Finding, segment: Segment, seg: Dataset, number: int, image: Dataset
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    terms = segment.terminology
    notes, link = entry.notes, study.link(entry)
    evaluations = [(_own("marked-as", "Marked as"), _own(mark, BENIGN[mark])) for mark in notes.benign]
    name = _own("type", "Nodule type") if notes.type else _own("suggested-type", "Suggested nodule type")
    evaluations.append((name, _own(entry.type, TYPES[entry.type])))
    if link and link.confirmed:
        evaluations.append((_own("comparison", "Against the prior scan"), _own(link.status, STATUSES[link.status])))
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(segment.tracking_uid, label(entry.name)),
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID,
            seg.SOPInstanceUID,
            number,
            source_series=sr.SourceSeriesForSegmentation(image.SeriesInstanceUID),
        ),
        finding_type=terms.type,
        algorithm_id=sr.AlgorithmIdentification(
            "CTAssist", ctassist.__version__, ["Semi-automatic", entry.nodule.weights]
        ),
        finding_sites=[sr.FindingSite(terms.region, terms.region_modifier)],
        measurements=_measurements(study, entry),
        qualitative_evaluations=[sr.QualitativeEvaluation(name, value) for name, value in evaluations],
    )
    texts = [
        (_own("size-band", "Size band"), study.size_band(entry)),
        (_own("change", "Change"), study.comparison(link)),
        *((_own("doubt", "Doubtful"), DOUBTS[doubt]) for doubt in entry.nodule.doubts),
        (_own("doubt", "Doubtful"), CONTRADICTION * entry.lobe_contradicts_side),
        (codes.DCM.Comment, "\r\n".join(line.expandtabs(1) for line in notes.comment.strip().splitlines())),
    ]
    group[0].ContentSequence.extend([sr.TextContentItem(name, text, "CONTAINS") for name, text in texts if text])
    return group


def _measurements(study: Assessment, entry: Finding) -> list[sr.Measurement]:
    nodule, change = entry.nodule, study.change(entry)
    mean = codes.SCT.Mean
    found = [
        sr.Measurement(
            codes.SCT.Volume, round(nodule.volume_mm3), MM3, method=codes.DCM.SumOfSegmentedVoxelMethodForVolume
        ),
        sr.Measurement(codes.SCT.LongAxis, round(nodule.long_axis_mm, 1), MM),
        sr.Measurement(codes.SCT.ShortAxis, round(nodule.short_axis_mm, 1), MM),
        sr.Measurement(codes.SCT.Diameter, round(nodule.mean_diameter_mm, 1), MM, derivation=mean),
        sr.Measurement(codes.DCM.AttenuationCoefficient, round(nodule.mean_hu), HU, derivation=mean),
    ]
    optional = [(_own("solid-part", "Long axis of the solid part"), entry.solid_part_mm, 1, MM)]
    if change:
        optional += [
            (_own("diameter-change", "Change in mean diameter"), change.diameter_mm, 1, MM),
            (_own("volume-change", "Change in volume"), 100 * (change.volume_ratio - 1), 0, PERCENT),
            (_own("solid-change", "Change in the solid part"), change.solid_mm, 1, MM),
            (_own("doubling-time", "Volume doubling time"), change.doubling_days, 0, DAYS),
        ]
    return found + [sr.Measurement(name, round(v, places), unit) for name, v, places, unit in optional if v is not None]


def _gone(study: Assessment) -> list[sr.MeasurementsAndQualitativeEvaluations]:
    """A resolved nodule has no segment, but its tracking UID says what became of it."""
    return [
        sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(study.gone_uid(link), label(f"Prior {link.before.name}")),
            finding_type=codes.SCT.Nodule,
            qualitative_evaluations=[
                sr.QualitativeEvaluation(
                    _own("comparison", "Against the prior scan"), _own(link.status, STATUSES[link.status])
                )
            ],
        )
        for link in study.gone
        if link.confirmed and link.before
    ]
