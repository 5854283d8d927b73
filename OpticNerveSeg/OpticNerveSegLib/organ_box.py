"""Which organs one press contours, and with which networks."""

from slicer.i18n import tr as _

from CTAssistLib.widgets import check_box, row


class OrganBox:
    """The pathway is always contoured."""

    def __init__(self) -> None:
        titles = {
            "eyes": _("Eyes"),
            "lenses": _("Lenses"),
            "brainstem": _("Brainstem"),
            "cochleae": _("Cochleae"),
            "hippocampi": _("Hippocampi"),
        }
        self.boxes = {group: check_box(title, lambda: None) for group, title in titles.items()}
        self.boxes["hippocampi"].toolTip = _("Only an MR shows them.")
        self.second_opinion_box = check_box(_("Average DSRF with a U-Net"), lambda: None)
        self.second_opinion_box.toolTip = _(
            "Two networks are more accurate than one, and a contour is doubted where they disagree. "
            "Untick this to contour the pathway, eyes and lenses with DSRF alone."
        )
        for box in (*self.boxes.values(), self.second_opinion_box):
            box.checked = True
        self.boxes["hippocampi"].checked = self.boxes["hippocampi"].enabled = False
        self.layout = row(*self.boxes.values())

    @property
    def chosen(self) -> list[str]:
        return ["pathway", *(group for group, box in self.boxes.items() if box.checked)]

    @property
    def dsrf_only(self) -> bool:
        return not self.second_opinion_box.checked

    def show(self, has_mr: bool) -> None:
        hippocampi = self.boxes["hippocampi"]
        if hippocampi.enabled != has_mr:
            hippocampi.checked = hippocampi.enabled = has_mr
