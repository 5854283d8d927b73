"""The panel's list of nodules, and the details of the selected one."""

import qt
from slicer.i18n import tr as _

from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import CONTRADICTION
from ctassist.nodule.segmentation.doubts import DOUBTS
from CTAssistLib.messages import translated
from CTAssistLib.widgets import highlight, read_only_table, set_rows, swatch
from LungNoduleSegLib.store import SceneNodule


class NoduleTable:
    def __init__(self) -> None:
        self.nodules: list[SceneNodule] = []
        headers = [
            _("Nodule"),
            _("Status"),
            _("Side"),
            _("Long\nmm"),
            _("Short\nmm"),
            _("Mean\nmm"),
            _("Volume\nmm³"),
            _("Mean\nHU"),
        ]
        self.widget = read_only_table(headers)

    @property
    def selected(self) -> SceneNodule | None:
        row = self.widget.currentRow()
        return self.nodules[row] if 0 <= row < len(self.nodules) and self.widget.selectedItems() else None

    def show(self, nodules: list[SceneNodule], reviewed: bool) -> None:
        selected = self.selected
        self.nodules = nodules
        set_rows(self.widget, len(nodules))
        for row, nodule in enumerate(nodules):
            for column, text in enumerate(_cells(nodule, reviewed)):
                self.widget.setItem(row, column, qt.QTableWidgetItem(text))
            colour = nodule.segmentationNode.GetSegmentation().GetSegment(nodule.segmentId).GetColor()
            swatch(self.widget.item(row, 0), colour)
            if nodule.doubts:
                highlight(self.widget.item(row, 1))
        self.select(selected)

    def select(self, nodule: SceneNodule | None) -> None:
        rows = [row for row, listed in enumerate(self.nodules) if nodule and listed.segmentId == nodule.segmentId]
        if rows:
            self.widget.setCurrentCell(rows[0], 0)
        else:
            self.widget.clearSelection()


def details(nodule: SceneNodule, study: Assessment) -> str:
    lines = [_("Doubtful: {reason}").format(reason=translated(DOUBTS[doubt])) for doubt in nodule.doubts]
    if found := nodule.measurements:
        lines.append(
            _("Attenuation: mean {mean} HU, minimum {low}, maximum {high}.").format(
                mean=round(found.mean_hu), low=round(found.min_hu), high=round(found.max_hu)
            )
        )
        if other := found.off_axial_long_axis:
            texts = {"coronal": _("Coronal long axis: {mm} mm."), "sagittal": _("Sagittal long axis: {mm} mm.")}
            lines.append(texts[other.plane].format(mm=f"{other.length_mm:.1f}"))
    if entry := nodule.entry:
        lines += [translated(CONTRADICTION)] * entry.lobe_contradicts_side
        if axes := entry.solid_axes:
            long_mm, short_mm = (f"{axis.length_mm:.1f}" for axis in axes)
            lines.append(_("Solid part: {long} x {short} mm.").format(long=long_mm, short=short_mm))
        if entry.image_number:
            place = _("Series {series}, image {image}.")
            lines.append(place.format(series=study.identity.series_number, image=entry.image_number))
    return "\n".join(lines)


def _cells(nodule: SceneNodule, reviewed: bool) -> list[str]:
    found = nodule.measurements
    if found is None or nodule.entry is None:
        return [nodule.name, _("Empty"), *[""] * 6]
    marks = ((_("Doubtful"), nodule.doubts), (_("Edited"), nodule.edited), (_("Reviewed"), reviewed))
    status = [text for text, applies in marks if applies]
    return [
        nodule.name,
        ", ".join(status) or _("Automatic"),
        {"left": _("Left"), "right": _("Right"), None: _("Unknown")}[nodule.entry.side],
        *(f"{mm:.1f}" for mm in (found.long_axis_mm, found.short_axis_mm, found.mean_diameter_mm)),
        str(round(found.volume_mm3)),
        str(round(found.mean_hu)),
    ]
