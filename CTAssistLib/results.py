"""Keeps each module's results off the images of any other CT, whichever panel is shown."""

import slicer

from CTAssistLib import roles
from CTAssistLib.nodes import Volume
from CTAssistLib.sources import acquired

PUT_AWAY_ATTRIBUTE = "CTAssist.PutAway"


def show_results_of(volume: Volume) -> None:
    """Hides the results of other CTs, and brings back those of this one that were hidden so."""
    own = (volume, acquired(volume))
    for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
        ct = _ct_of(node)
        if ct is None:
            continue
        if ct not in own:
            _put_away(node)
        elif node.GetAttribute(PUT_AWAY_ATTRIBUTE):
            node.RemoveAttribute(PUT_AWAY_ATTRIBUTE)
            node.SetDisplayVisibility(True)


def _ct_of(node: slicer.vtkMRMLNode) -> Volume | None:
    for role in roles.OWNERS:
        owner = node.GetNodeReference(role)
        if owner:
            return owner if owner.IsA("vtkMRMLVolumeNode") else _ct_of(owner)
    return None


def _put_away(node: slicer.vtkMRMLDisplayableNode) -> None:
    if node.GetDisplayVisibility():
        node.SetAttribute(PUT_AWAY_ATTRIBUTE, "yes")
        node.SetDisplayVisibility(False)
    overlays = {node.GetNodeReferenceID(role) for role in (roles.UNCERTAINTY, roles.MR)} - {None}
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if layers.GetForegroundVolumeID() in overlays:
            layers.SetForegroundVolumeID(None)
