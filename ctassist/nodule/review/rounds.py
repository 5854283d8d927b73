"""A finding as the guidelines take it: its round in this scan, after those that its counterpart brings."""

from dataclasses import replace

from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.follow_up.matches import FollowUp, MatchStatus
from ctassist.nodule.guidelines import Comparison, Round, Timeline
from ctassist.nodule.measurement.appearance import NoduleType
from ctassist.nodule.measurement.size import Size
from ctassist.nodule.review.finding import LOBES, BenignFeature, Finding, Lobe
from ctassist.nodule.segmentation.doubts import Doubt


def round_of(entry: Finding, identity: StudyInfo) -> Round:
    """Gives a nodule's figures in its own scan, on day 0."""
    nodule, solid = entry.nodule, None
    if entry.solid_extent and entry.notes.type != NoduleType.GROUND_GLASS:
        solid = Size(entry.solid_extent[0].length_mm, entry.solid_extent[1].length_mm)
    return Round(
        day=0,
        type=str(entry.type),
        sizes=nodule.sizes,
        volume_mm3=round(nodule.volume_mm3, 4),
        solid=solid,
        slice_mm=round(entry.slice_mm, 4),
        pixel_mm=round(entry.pixel_mm, 4),
        kernel=identity.kernel,
        whole=Doubt.CUT_OFF not in nodule.doubts,
        doubtful=nodule.doubtful,
        date=identity.study_date,
        volume_range_mm3=nodule.volume_range_mm3,
        diameter_range_mm=nodule.diameter_range_mm,
    )


def all_rounds(key: str, now: Round, follow_up: FollowUp | None) -> tuple[Round, ...]:
    """Puts the earlier rounds before a nodule's own, by its match, whether that is confirmed or only proposed."""
    link = follow_up.link_of(key) if follow_up else None
    if follow_up is None or link is None:
        return (now,)
    earlier = link.before.rounds if link.before else ()
    moved = (replace(then, day=then.day - follow_up.interval_days) for then in earlier)
    return (*moved, replace(now, is_new=link.status == MatchStatus.NEW))


def timeline_of(entry: Finding, now: Round, follow_up: FollowUp | None) -> Timeline:
    notes, link = entry.notes, follow_up.link_of(entry.key) if follow_up else None
    comparison = Comparison.MISSING if follow_up else Comparison.NONE
    if link:
        is_settled = link.confirmed and not (link.before and link.before.is_open)
        comparison = Comparison.CONFIRMED if is_settled else Comparison.UNCONFIRMED
    return Timeline(
        key=entry.key,
        name=entry.name,
        rounds=all_rounds(entry.key, now, follow_up) if link and link.confirmed else (now,),
        inputs=notes.inputs,
        site=_site(entry),
        calcified_or_fat=bool({BenignFeature.CALCIFICATION, BenignFeature.FAT} & set(notes.benign)),
        juxtapleural=BenignFeature.JUXTAPLEURAL in notes.benign,
        upper_lobe=notes.lobe in (Lobe.RUL, Lobe.LUL) if notes.lobe else None,
        type_confirmed=notes.type is not None,
        upscaled=Doubt.UPSCALED in entry.nodule.doubts,
        off_axial_long_mm=entry.nodule.off_axial_long_axis_mm,
        comparison=comparison,
    )


def _site(entry: Finding) -> str:
    if entry.notes.lobe:
        return LOBES[entry.notes.lobe].lower()
    return f"{entry.side} lung" if entry.side else "side unknown"
