"""Which organs one press contours, and with which networks."""

from slicer.i18n import tr as _

from ctassist.optic.structures import GROUPS
from CTAssistLib.messages import translated
from CTAssistLib.widgets import check_box, row


class OrganBox:
    """The pathway is always contoured."""

    def __init__(self) -> None:
        self.boxes = {
            word: check_box(translated(group.title), lambda: None)
            for word, group in GROUPS.items()
            if word != "pathway"
        }
        self._mr_boxes = [box for word, box in self.boxes.items() if GROUPS[word].needs_mr]
        self.second_opinion_box = check_box(_("Average DSRF with a U-Net"), lambda: None)
        self.second_opinion_box.toolTip = _(
            "Two networks are more accurate than one, and a contour is doubted where they disagree. "
            "Untick this to contour the pathway, eyes and lenses with DSRF alone."
        )
        for box in (*self.boxes.values(), self.second_opinion_box):
            box.checked = True
        for box in self._mr_boxes:
            box.toolTip = _("Only an MR shows them.")
            box.checked = box.enabled = False
        self.layout = row(*self.boxes.values())

    @property
    def chosen(self) -> list[str]:
        return ["pathway", *(group for group, box in self.boxes.items() if box.checked)]

    @property
    def dsrf_only(self) -> bool:
        return not self.second_opinion_box.checked

    def show(self, has_mr: bool) -> None:
        for box in self._mr_boxes:
            if box.enabled != has_mr:
                box.checked = box.enabled = has_mr
