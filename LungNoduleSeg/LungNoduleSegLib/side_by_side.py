"""This CT in the red view, and its prior in the yellow one. The two move together."""

import json
from collections.abc import Iterable

import slicer
import vtk
from slicer.i18n import tr as _

from CTAssistLib.sources import identity_of
from CTAssistLib.views import is_side_by_side, jump_to, viewed_volume
from LungNoduleSegLib.view_link import Pin, ViewLink, middle_of
from LungNoduleSegLib.worksheet import Segmentation, Volume, all_segmentations

RED, YELLOW = "vtkMRMLSliceNodeRed", "vtkMRMLSliceNodeYellow"
ATTRIBUTE = "CTAssist.BeforeSideBySide"
CURRENT_ROLE, PRIOR_ROLE = "CTAssist.SideBySideOf", "CTAssist.SideBySidePrior"
OWN_GROUP = 28
"""The yellow view's, so that Slicer does not send it to the red view's coordinates, which are not the prior's."""
TALLNESS = 1.5
"""About how much taller than wide each of the two views is."""

Pane = tuple[Volume, Iterable[float] | None]
"""A CT, and the point to centre on."""

_link: ViewLink | None = None
_watched: list[tuple[slicer.vtkMRMLSliceCompositeNode, int]] = []


def is_shown() -> bool:
    yellow = slicer.mrmlScene.GetNodeByID(YELLOW)
    return bool(yellow and yellow.GetAttribute(ATTRIBUTE))


def is_shown_for(volume: Volume | None) -> bool:
    """Whether the views still show this CT beside its prior. The user can choose another layout or volume."""
    if not is_shown() or not is_side_by_side():
        return False
    return slicer.mrmlScene.GetNodeByID(YELLOW).GetNodeReference(CURRENT_ROLE) is volume is viewed_volume()


def is_prior_view(view: slicer.vtkMRMLSliceNode) -> bool:
    return is_shown() and view.GetID() == YELLOW


def show(current: Pane, prior: Pane, width_mm: float, pin_mm: Pin | None = None) -> None:
    """Shows each CT with its own nodules, at one scale, under its role and date."""
    layout, yellow = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"), slicer.mrmlScene.GetNodeByID(YELLOW)
    if layout is None or yellow is None:
        return
    _unlink()
    # On the node, so that a scene saved like this can still be put back.
    if not is_shown():
        yellow.SetAttribute(ATTRIBUTE, json.dumps([layout.GetViewArrangement(), yellow.GetOrientation()]))
    yellow.SetNodeReferenceID(CURRENT_ROLE, current[0].GetID())
    yellow.SetNodeReferenceID(PRIOR_ROLE, prior[0].GetID())
    layout.SetViewArrangement(layout.SlicerLayoutSideBySideView)
    views = {current[0]: RED, prior[0]: YELLOW}
    for volume, node in all_segmentations():
        node.SetDisplayVisibility(volume in views)
        _restrict(node, views.get(volume))
    for (volume, point_mm), view in zip((current, prior), _views(), strict=True):
        layers = _layers(view)
        layers.SetLinkedControl(False)
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetForegroundVolumeID(None)
        view.SetOrientation("Axial")
        width, height, depth = view.GetFieldOfView()
        # By its height, which a view keeps when the new layout gives it its shape.
        view.SetFieldOfView(TALLNESS * width_mm * width / height, TALLNESS * width_mm, depth)
        if point_mm is not None:
            view.JumpSliceByCentering(*point_mm)
    resume(pin_mm)


def resume(pin_mm: Pin | None = None) -> ViewLink | None:
    """Titles and links the views for as long as they show the two CTs. A saved scene keeps neither."""
    global _link
    if not is_shown() or slicer.mrmlScene.IsBatchProcessing():
        _unlink()
        return None
    red, yellow = views = _views()
    if not _watched:
        for layers in map(_layers, views):
            _watched.append((layers, layers.AddObserver("ModifiedEvent", lambda *_event: resume())))
    shown = [slicer.mrmlScene.GetNodeByID(_layers(view).GetBackgroundVolumeID() or "") for view in views]
    # Earlier releases did not name the prior.
    volumes = yellow.GetNodeReference(CURRENT_ROLE), yellow.GetNodeReference(PRIOR_ROLE) or shown[1]
    is_pair = all(volumes) and tuple(shown) == volumes and volumes[0] is not volumes[1]
    if _link and (not is_pair or _link.volumes != volumes):
        _link.close()
        _link = None
    if _link is None:
        for view, volume, title in zip(views, volumes, (_("Now"), _("Prior")), strict=True):
            _set_title(view, title if is_pair else "", identity_of(volume).study_date)
        if is_pair:
            yellow.SetViewGroup(OWN_GROUP)
            _link = ViewLink((red, yellow), volumes, pin_mm)
    return _link


def leave() -> None:
    """Puts back the layout that the user had."""
    _unlink()
    if not is_shown():
        return
    red, yellow = _views()
    arrangement, orientation = json.loads(yellow.GetAttribute(ATTRIBUTE))
    yellow.RemoveAttribute(ATTRIBUTE)
    for role in (CURRENT_ROLE, PRIOR_ROLE):
        yellow.RemoveNodeReferenceIDs(role)
    yellow.SetViewGroup(red.GetViewGroup())
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout and layout.GetViewArrangement() == layout.SlicerLayoutSideBySideView:
        layout.SetViewArrangement(arrangement)
    for view in (red, yellow):
        _set_title(view, "", "")
    # It may have followed the yellow one into another plane.
    red.SetOrientation("Axial")
    if yellow.HasSliceOrientationPreset(orientation):
        yellow.SetOrientation(orientation)
    # Without its title, the prior must not stay in view.
    _layers(yellow).SetBackgroundVolumeID(_layers(red).GetBackgroundVolumeID())
    # The yellow view is still at the prior's coordinates, and the hidden ones wherever they were left.
    jump_to(middle_of(red))
    for _volume, node in all_segmentations():
        _restrict(node, None)


def _views() -> tuple[slicer.vtkMRMLSliceNode, slicer.vtkMRMLSliceNode]:
    return slicer.mrmlScene.GetNodeByID(RED), slicer.mrmlScene.GetNodeByID(YELLOW)


def _layers(view: slicer.vtkMRMLSliceNode) -> slicer.vtkMRMLSliceCompositeNode:
    return slicer.mrmlScene.GetSingletonNode(view.GetLayoutName(), "vtkMRMLSliceCompositeNode")


def _unlink() -> None:
    global _link
    if _link:
        _link.close()
    _link = None
    while _watched:
        layers, observer = _watched.pop()
        layers.RemoveObserver(observer)


def _set_title(view: slicer.vtkMRMLSliceNode, role: str, date: str) -> None:
    """A view's bar has room for one word, so the date goes over the image. Without a role it has neither."""
    view.SetLayoutLabel(role or view.GetLayoutName()[0])
    manager = slicer.app.layoutManager()
    widget = manager.sliceWidget(view.GetLayoutName()) if manager else None
    if widget:
        annotation = widget.sliceView().cornerAnnotation()
        annotation.SetText(vtk.vtkCornerAnnotation.UpperEdge, f"{role}  {date}".strip() if role else "")
        # The text is white, and so is the chest wall in a lung window.
        annotation.GetTextProperty().SetBackgroundOpacity(0.7 if role else 0)


def _restrict(node: Segmentation, view_id: str | None) -> None:
    display = node.GetDisplayNode()
    if display:
        display.RemoveAllViewNodeIDs()
        if view_id:
            display.AddViewNodeID(view_id)
