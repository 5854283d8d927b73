"""The nodules as a DICOM measurement report (TID 1500) that refers to their Segmentation."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

import highdicom
from highdicom.sr import ContentItem, Measurement, TrackingIdentifier
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

import ctassist
from ctassist.io.dicom import sr
from ctassist.io.dicom.headers import quietly
from ctassist.io.dicom.objects import NewSeries, derived_uid
from ctassist.io.dicom.seg import label
from ctassist.io.dicom.source import SourceSeries
from ctassist.io.dicom.sr import private
from ctassist.nodule.export import text
from ctassist.nodule.export.style import LUNG
from ctassist.nodule.follow_up.matches import STATUSES, Match
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.finding import BENIGN, Finding
from ctassist.scan.segment import Segment

MM, MM3 = Code("mm", "UCUM", "millimeter"), Code("mm3", "UCUM", "cubic millimeter")
HU, DAYS, PERCENT = Code("[hnsf'U]", "UCUM", "Hounsfield unit"), Code("d", "UCUM", "day"), Code("%", "UCUM", "percent")
COUNT = Code("1", "UCUM", "no units")
UNREVIEWED = private("unreviewed", "Unreviewed candidate, not a finding")
MEAN_DIAMETER = Code("RID50155", "RADLEX", "average diameter")
TYPES = {
    "solid": Code("RID50151", "RADLEX", "solid pulmonary nodule"),
    "part-solid": Code("RID50152", "RADLEX", "part-solid pulmonary nodule"),
    "ground-glass": Code("RID50153", "RADLEX", "non-solid pulmonary nodule"),
}
LUNG_RADS = Code("RID50134", "RADLEX", "Lung-RADS assessment")
LUNG_RADS_IDS = {
    "1": "RID50136",
    "2": "RID50137",
    "3": "RID50138",
    "4A": "RID50139",
    "4B": "RID50140",
    "4X": "RID50141",
    "S": "RID50710",
}


def write_structured_report(
    path: Path,
    assessment: Assessment,
    source: SourceSeries,
    segments: Sequence[Segment],
    seg: Dataset | None,
    series: NewSeries,
    predecessors: Sequence[Dataset],
    record: str,
) -> None:
    """Writes the report. `segments` are the findings', in order, and `seg` is the Segmentation that holds them."""
    signature = assessment.signature
    verifier = (
        sr.Verifier(signature.name, signature.organisation, datetime.fromisoformat(signature.time))
        if signature
        else None
    )
    with quietly():
        groups = [_no_nodules(source)] if seg is None else _groups(assessment, segments, seg)
        report = sr.ReportContent(groups, _exam(assessment), verifier, predecessors, record)
    sr.write_report(path, source, seg, report, series)


def _groups(assessment: Assessment, segments: Sequence[Segment], seg: Dataset) -> Sequence[sr.Group]:
    groups, columns = [], _measurements(assessment, assessment.entries[0])
    for number, (finding, segment) in enumerate(zip(assessment.entries, segments, strict=True), start=1):
        terms, nodule = segment.terminology, finding.nodule
        how = ["Drawn by hand" if nodule.by_hand else "Semi-automatic", nodule.weights]
        in_columns, further = _split(_measurements(assessment, finding), columns)
        group = highdicom.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            TrackingIdentifier(assessment.tracking_uid(finding), label(finding.name)),
            referenced_segment=sr.referenced_segment(seg, number),
            finding_type=terms.type,
            finding_sites=[highdicom.sr.FindingSite(terms.region or LUNG, terms.region_modifier)],
            algorithm_id=highdicom.sr.AlgorithmIdentification("CTAssist", ctassist.__version__, [*filter(None, how)]),
            measurements=in_columns,
        )
        if further:
            figures = [figure for (figure,) in further]
            group[0].ContentSequence.append(sr.container(private("further", "Further measurements"), figures))
        group[0].ContentSequence.extend([*_evaluations(assessment, finding), *_remarks(assessment, finding)])
        groups.append(group)
    return groups


def _no_nodules(source: SourceSeries) -> sr.Group:
    """Makes the one group of a report without nodules. highdicom and Slicer's loader both need a group."""
    return highdicom.sr.MeasurementsAndQualitativeEvaluations(
        TrackingIdentifier(derived_uid("lungs", source.key), "Lungs"),
        finding_sites=[highdicom.sr.FindingSite(LUNG)],
        measurements=[Measurement(private("nodule-count", "Nodules reported"), 0, COUNT)],
    )


def _exam(assessment: Assessment) -> list[ContentItem]:
    """Only a nodule with a segment is a measurement group: Slicer pairs groups with segments, in order."""
    due = assessment.conclusions.due
    return [
        *_category(assessment.conclusions.category),
        *_texts(
            (codes.DCM.Addendum, "\n".join(assessment.notices())),
            (codes.DCM.Impression, "\n".join(text.impression_lines(assessment))),
            (codes.DCM.Recommendation, assessment.conclusions.recommendation),
            *((UNREVIEWED, text.candidate_line(assessment, candidate)) for candidate in assessment.unreviewed),
        ),
        *([sr.day(codes.DCM.RecommendedFollowUpDate, date.fromisoformat(due))] if due else []),
        *(_gone(assessment, match) for match in assessment.gone if match.confirmed),
    ]


def _measurements(assessment: Assessment, finding: Finding) -> list[Measurement]:
    nodule, now, change = finding.nodule, assessment.round_of(finding), assessment.change(finding)
    method = codes.DCM.SumOfSegmentedVoxelMethodForVolume
    found = [Measurement(codes.SCT.Volume, round(now.volume_mm3), MM3, method=method)]
    figures: list[tuple[Code, float | None, int | None, Code]] = [
        (codes.SCT.LongAxis, nodule.long_axis_mm, 1, MM),
        (codes.SCT.ShortAxis, nodule.short_axis_mm, 1, MM),
        (MEAN_DIAMETER, now.mean_diameter_mm, 1, MM),
        (codes.DCM.MeanAttenuationCoefficient, nodule.mean_hu, None, HU),
    ]
    if change:
        figures += [
            (private("diameter-change", "Change in mean diameter"), change.diameter_mm, 1, MM),
            (private("volume-change", "Change in volume"), change.volume_percent, None, PERCENT),
            (private("doubling-time", "Volume doubling time"), change.doubling_days, None, DAYS),
        ]
    figures.append((private("solid-part", "Long axis of the solid part"), finding.solid_part_mm, 1, MM))
    if change:
        figures.append((private("solid-change", "Change in the solid part"), change.solid_mm, 1, MM))
    for name, value, places, unit in figures:
        if value is not None:
            found.append(Measurement(name, round(float(value), places), unit))
    return found


def _split(measurements: list[Measurement], columns: list[Measurement]) -> tuple[list[Measurement], list[Measurement]]:
    """Parts off the figures that would come under a wrong heading in Slicer.

    Slicer takes its table's headings from the first group, and fills the other rows by position.
    """
    for index, measurement in enumerate(measurements):
        if index == len(columns) or measurement.name != columns[index].name:
            return measurements[:index], measurements[index:]
    return measurements, []


def _evaluations(assessment: Assessment, finding: Finding) -> list[ContentItem]:
    annotations, match = finding.annotations, assessment.match(finding)
    items = [sr.code(private("marked-as", "Marked as"), private(mark, BENIGN[mark])) for mark in annotations.benign]
    name = private("type", "Nodule type") if annotations.type else private("suggested-type", "Suggested nodule type")
    items.append(sr.code(name, TYPES[finding.type]))
    if annotations.inputs.spiculated:
        items.append(sr.code(codes.DCM.BorderShape, codes.DCM.Spiculated))
    if match and match.confirmed:
        items.append(_comparison(match))
    return items + _category(assessment.conclusions.nodules[finding.key].category)


def _remarks(assessment: Assessment, finding: Finding) -> list[ContentItem]:
    plane = assessment.round_of(finding).size.plane
    return _texts(
        (private("plane", "Plane of the average diameter"), "" if plane == "axial" else plane),
        (private("range", "90% range of diameter and volume"), text.ranges(assessment, finding)),
        (private("size-band", "Size band"), assessment.size_band(finding)),
        (private("guideline", "Guideline"), assessment.rule(finding)),
        (private("change", "Change"), text.course(assessment, finding)),
        *((private("doubt", "Doubtful"), doubt) for doubt in text.doubts(assessment, finding)),
        (codes.DCM.Comment, finding.annotations.comment),
    )


def _gone(assessment: Assessment, match: Match) -> ContentItem:
    """Lists a prior nodule that has no counterpart, under its tracking UID."""
    assert match.before
    tracking = TrackingIdentifier(assessment.gone_uid(match), label(f"Prior {match.before.name}"))
    return sr.container(private("prior-nodule", "Prior nodule without a counterpart"), [*tracking, _comparison(match)])


def _comparison(match: Match) -> ContentItem:
    return sr.code(private("comparison", "Against the prior scan"), private(match.status, STATUSES[match.status]))


def _category(category: str) -> list[ContentItem]:
    """Codes a category such as 4AS whole, with the edition that RadLex does not name, and then in RadLex's parts."""
    if not category:
        return []
    items = [sr.code(private("category", "Lung-RADS v2022 category"), private(category, f"Lung-RADS {category}"))]
    for part in category.partition("S"):
        if part in LUNG_RADS_IDS:
            items.append(sr.code(LUNG_RADS, Code(LUNG_RADS_IDS[part], "RADLEX", f"Lung-RADS {part}")))
    return items


def _texts(*named: tuple[Code, str]) -> list[ContentItem]:
    """Makes an item of each text that is not empty."""
    return [sr.text(name, words) for name, words in named if words.strip()]
