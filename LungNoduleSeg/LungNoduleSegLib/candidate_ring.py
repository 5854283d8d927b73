"""The ring round the candidate that is being reviewed.

It is the section of a sphere, so it shows in every slice view, takes no mouse event, and is never saved.
"""

import slicer
import vtk
from slicer.i18n import tr as _

from ctassist.nodule.review.candidates import ListedCandidate
from ctassist.nodule.review.key_image import ring_radius_mm

ATTRIBUTE = "CTAssist.CandidateRing"
COLOUR = (0.3, 0.8, 1.0)
FACETS = 48


def find_ring() -> slicer.vtkMRMLModelNode | None:
    return next(
        (node for node in slicer.util.getNodesByClass("vtkMRMLModelNode") if node.GetAttribute(ATTRIBUTE)), None
    )


def show_ring(candidate: ListedCandidate | None) -> None:
    """Puts the ring round a candidate, or with None removes it."""
    ring = find_ring()
    if candidate is None:
        if ring:
            slicer.mrmlScene.RemoveNode(ring.GetDisplayNode())
            slicer.mrmlScene.RemoveNode(ring)
        return
    ring, radius_mm = ring or _new_ring(), ring_radius_mm(candidate)
    place = f"{candidate.centre_mm} {radius_mm}"
    if ring.GetAttribute(ATTRIBUTE) == place:
        return
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter(*candidate.centre_mm)
    sphere.SetRadius(radius_mm)
    sphere.SetThetaResolution(FACETS)
    sphere.SetPhiResolution(FACETS)
    sphere.Update()
    ring.SetAndObservePolyData(sphere.GetOutput())
    ring.SetAttribute(ATTRIBUTE, place)


def _new_ring() -> slicer.vtkMRMLModelNode:
    display = slicer.vtkMRMLModelDisplayNode()
    display.SetSaveWithScene(False)
    display.SetColor(*COLOUR)
    display.SetVisibility2D(True)
    display.SetVisibility3D(False)
    display.SetSliceIntersectionThickness(2)
    slicer.mrmlScene.AddNode(display)
    ring = slicer.vtkMRMLModelNode()
    ring.SetName(_("Candidate"))
    ring.SetAttribute(ATTRIBUTE, "unplaced")
    ring.SetHideFromEditors(True)
    ring.SetSaveWithScene(False)
    ring.SetSelectable(False)
    ring.SetAndObserveDisplayNodeID(display.GetID())
    slicer.mrmlScene.AddNode(ring)
    return ring
