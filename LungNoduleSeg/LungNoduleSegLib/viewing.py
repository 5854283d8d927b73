"""The part of the module's logic that steers the views."""

from ctassist.nodule import Match
from ctassist.nodule.review.candidates import ListedCandidate
from LungNoduleSegLib import display
from LungNoduleSegLib.priors import PriorLogic
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import Volume, find_segmentation, worksheet_of


class ViewingLogic(PriorLogic):
    def jumpToNodule(self, nodule: SceneNodule) -> None:
        """Centres and zooms the views on the section that was measured, and shows the nodule in 3D."""
        display.look_at(nodule)

    def jumpToCandidate(self, candidate: ListedCandidate) -> None:
        """Centres and zooms the slice views on it."""
        display.look_at_candidate(candidate)

    def showSideBySide(self, volumeNode: Volume, match: Match | None = None) -> None:
        """Shows a match, or else both chests whole, in views that move together."""
        display.show_side_by_side(worksheet_of(volumeNode), match)
        self.update()

    def showOnlyNodulesOf(self, volumeNode: Volume | None) -> None:
        """Hides other CTs' outlines, which would look like wrong results on this one."""
        display.show_only(volumeNode)
        self.update()

    def hideNodulesOf(self, volumeNode: Volume | None) -> None:
        node = find_segmentation(volumeNode)
        if node:
            node.SetDisplayVisibility(False)
            self.update()
