"""Steering the views to a nodule, or to a nodule and its counterpart."""

from ctassist.errors import InputError
from ctassist.nodule import Finding, Match
from ctassist.nodule.review.candidates import ListedCandidate
from ctassist.nodule.review.key_image import LUNG_WINDOW_HU
from CTAssistLib import views
from LungNoduleSegLib import side_by_side
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import SceneWorksheet, Volume, all_segmentations, worksheet_of

MIN_WIDTH_MM, CHEST_WIDTH_MM = 80.0, 340.0
WIDTH_IN_DIAMETERS = 3.0


def look_at(nodule: SceneNodule) -> None:
    """Centres and zooms the slice views and the 3D view."""
    if nodule.entry is None:
        views.jump_to(nodule.click_mm)
        return
    measured, width_mm = nodule.entry.nodule, _width_mm(nodule.entry)
    views.centre_on(measured.long_axis.middle_mm, width_mm)
    views.show_in_3d(nodule.segmentationNode, measured.centre_mm, width_mm / 2)


def look_at_candidate(candidate: ListedCandidate) -> None:
    views.centre_on(candidate.centre_mm, max(MIN_WIDTH_MM, WIDTH_IN_DIAMETERS * candidate.diameter_mm))
    views.snap_to_slices()


def show_only(volume: Volume | None) -> None:
    side_by_side.leave()
    for owner, node in all_segmentations():
        node.SetDisplayVisibility(owner is volume)


def show_side_by_side(worksheet: SceneWorksheet, match: Match | None) -> None:
    prior = worksheet.prior_volume()
    if prior is None:
        raise InputError("removed")
    for volume in (worksheet.volume, prior):
        views.set_default_window(volume, LUNG_WINDOW_HU)
    if match is None:
        side_by_side.show((worksheet.volume, _middle_of_slice(worksheet.volume)), (prior, None), CHEST_WIDTH_MM)
        return
    panes, pin_mm, width_mm = [], [], MIN_WIDTH_MM
    for volume, key in ((worksheet.volume, match.current), (prior, match.prior)):
        own = worksheet_of(volume)
        finding = own.finding(key) if key and key in own.records() else None
        panes.append((volume, finding.nodule.long_axis.middle_mm if finding else match.place_mm))
        pin_mm.append(finding.nodule.centre_mm if finding else match.place_mm)
        width_mm = max(width_mm, _width_mm(finding)) if finding else width_mm
    known_mm = [each for each in pin_mm if each is not None]
    side_by_side.show(panes[0], panes[1], width_mm, known_mm if len(known_mm) == len(panes) else None)


def _middle_of_slice(volume: Volume) -> tuple[float, float, float]:
    """Keeps the height that the reader is at, if that is in the scan."""
    bounds_mm, viewed_mm = [0.0] * 6, views.viewed_point()
    volume.GetRASBounds(bounds_mm)
    right, anterior, superior = ((bounds_mm[axis] + bounds_mm[axis + 1]) / 2 for axis in (0, 2, 4))
    return right, anterior, viewed_mm[2] if viewed_mm is not None and views.holds(volume, viewed_mm) else superior


def _width_mm(finding: Finding) -> float:
    return max(MIN_WIDTH_MM, WIDTH_IN_DIAMETERS * finding.nodule.long_axis_mm)
