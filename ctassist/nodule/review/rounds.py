"""A finding as the guidelines take it: its round in this scan, after those that its counterpart brings."""

from dataclasses import replace

from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.follow_up.matches import FollowUp, MatchStatus
from ctassist.nodule.guidelines import Comparison, Round, Timeline
from ctassist.nodule.measurement.appearance import NoduleType
from ctassist.nodule.measurement.size import Size
from ctassist.nodule.review.finding import LOBES, BenignFeature, Finding, Lobe
from ctassist.nodule.segmentation.doubts import Doubt


def round_of(finding: Finding, identity: StudyInfo) -> Round:
    """Gives a nodule's figures in its own scan, on day 0."""
    nodule, solid = finding.nodule, None
    if finding.solid_extent and finding.annotations.type != NoduleType.GROUND_GLASS:
        solid = Size(finding.solid_extent[0].length_mm, finding.solid_extent[1].length_mm)
    return Round(
        day=0,
        type=str(finding.type),
        sizes=nodule.sizes,
        volume_mm3=round(nodule.volume_mm3, 4),
        solid=solid,
        slice_mm=round(finding.slice_mm, 4),
        pixel_mm=round(finding.pixel_mm, 4),
        kernel=identity.kernel,
        whole=Doubt.CUT_OFF not in nodule.doubts,
        doubtful=nodule.doubtful,
        date=identity.study_date,
        volume_range_mm3=nodule.volume_range_mm3,
        diameter_range_mm=nodule.diameter_range_mm,
    )


def all_rounds(key: str, now: Round, follow_up: FollowUp | None) -> tuple[Round, ...]:
    """Puts the earlier rounds before a nodule's own, by its match, whether that is confirmed or only proposed."""
    match = follow_up.match_of(key) if follow_up else None
    if follow_up is None or match is None:
        return (now,)
    earlier = match.before.rounds if match.before else ()
    moved = (replace(then, day=then.day - follow_up.interval_days) for then in earlier)
    return (*moved, replace(now, is_new=match.status == MatchStatus.NEW))


def timeline_of(finding: Finding, now: Round, follow_up: FollowUp | None) -> Timeline:
    annotations, match = finding.annotations, follow_up.match_of(finding.key) if follow_up else None
    comparison = Comparison.MISSING if follow_up else Comparison.NONE
    if match:
        is_settled = match.confirmed and not (match.before and match.before.is_open)
        comparison = Comparison.CONFIRMED if is_settled else Comparison.UNCONFIRMED
    return Timeline(
        key=finding.key,
        name=finding.name,
        rounds=all_rounds(finding.key, now, follow_up) if match and match.confirmed else (now,),
        inputs=annotations.inputs,
        site=_site(finding),
        calcified_or_fat=bool({BenignFeature.CALCIFICATION, BenignFeature.FAT} & set(annotations.benign)),
        juxtapleural=BenignFeature.JUXTAPLEURAL in annotations.benign,
        upper_lobe=annotations.lobe in (Lobe.RUL, Lobe.LUL) if annotations.lobe else None,
        type_confirmed=annotations.type is not None,
        upscaled=Doubt.UPSCALED in finding.nodule.doubts,
        off_axial_long_mm=finding.nodule.off_axial_long_axis_mm,
        comparison=comparison,
    )


def _site(finding: Finding) -> str:
    if finding.annotations.lobe:
        return LOBES[finding.annotations.lobe].lower()
    return f"{finding.side} lung" if finding.side else "side unknown"
