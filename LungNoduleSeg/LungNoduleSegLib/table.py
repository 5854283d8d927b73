"""The panel's table of nodules. Its selection drives the details, the tools and the views."""

from dataclasses import dataclass

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment, Finding, Match
from ctassist.nodule.export.text import doubts, ranges
from ctassist.nodule.follow_up.matches import STATUSES
from ctassist.nodule.guidelines import Setting
from ctassist.nodule.lungs import Side
from ctassist.nodule.measurement.appearance import NoduleType
from CTAssistLib.messages import translated
from CTAssistLib.signals import Signal
from CTAssistLib.widgets import column, emphasise, highlight, hint, read_only_table, set_rows, set_text, swatch, warning
from LungNoduleSegLib.scene_nodule import SceneNodule

NAME, PLACE, TYPE, SIZE, VOLUME, PRIOR, CATEGORY, STATUS = range(8)
ROWS_SHOWN = 8


@dataclass(frozen=True)
class Row:
    """A nodule of this CT, or one that only the prior has."""

    nodule: SceneNodule | None = None
    match: Match | None = None

    @property
    def key(self) -> tuple[str | None, str | None]:
        if self.nodule:
            return self.nodule.segmentId, None
        return None, self.match.prior if self.match else None


class NoduleTable:
    def __init__(self) -> None:
        self.selected_anew = Signal()
        """Emitted when the selection changes, for whatever reason."""
        self.chosen = Signal()
        """Emitted when the user picks a row, by mouse or by key."""
        self.rows: list[Row] = []
        self._assessment: Assessment | None = None
        self._is_filling = False
        self._rows_shown = ROWS_SHOWN
        self.view = read_only_table(
            [_("Nodule"), _("Place"), _("Type"), _("mm"), _("mm³"), _("Prior"), _("Cat."), _("Status")]
        )
        self.view.horizontalHeaderItem(SIZE).setToolTip(_("Mean diameter"))
        self.view.horizontalHeaderItem(PRIOR).setToolTip(_("The change in mean diameter since the last scan"))
        self.view.horizontalHeader().stretchLastSection = True
        self.doubts, self.details = warning(), hint()
        self.widget = column(self.view, self.doubts, self.details)
        self.view.connect("itemSelectionChanged()", self._selection_changed)
        self.view.connect("cellClicked(int,int)", lambda: self.chosen.emit())

    @property
    def nodules(self) -> list[SceneNodule]:
        return [row.nodule for row in self.rows if row.nodule]

    @property
    def row(self) -> Row:
        """The selected row; an empty one if there is none."""
        index = self.view.currentRow()
        return self.rows[index] if 0 <= index < len(self.rows) and self.view.selectedItems() else Row()

    @property
    def selected(self) -> SceneNodule | None:
        return self.row.nodule

    def show(self, nodules: list[SceneNodule], assessment: Assessment) -> None:
        before, self._assessment = self.row, assessment
        self.rows = [Row(nodule, assessment.match(nodule.entry) if nodule.entry else None) for nodule in nodules]
        self.rows += [Row(match=match) for match in assessment.gone]
        self._is_filling = True
        set_rows(self.view, len(self.rows), limit=self._rows_shown)
        self.view.setColumnHidden(PRIOR, assessment.follow_up is None)
        self.view.setColumnHidden(CATEGORY, assessment.setting != Setting.SCREENING)
        for index, row in enumerate(self.rows):
            self._fill(index, row, assessment)
        self._is_filling = False
        self.widget.visible = bool(self.rows)
        self._select(before)

    def limit_rows(self, count: int) -> None:
        """Makes the table no taller than this. Further rows scroll."""
        self._rows_shown = count
        set_rows(self.view, len(self.rows), limit=self._rows_shown)

    def select(self, nodule: SceneNodule | None) -> None:
        self._select(Row(nodule))

    def choose(self, wanted: Row) -> None:
        """Selects a row as a click on it does, so that the views follow."""
        self._select(wanted)
        self.chosen.emit()

    def _select(self, wanted: Row) -> None:
        """Selects the row of the same nodule, or else the first."""
        keys = [row.key for row in self.rows]
        self._is_filling = True
        if keys:
            self.view.setCurrentCell(keys.index(wanted.key) if wanted.key in keys else 0, NAME)
        self._is_filling = False
        self._show_details()

    def _selection_changed(self) -> None:
        if not self._is_filling:
            self._show_details()
            self.chosen.emit()

    def _show_details(self) -> None:
        finding = self.selected.entry if self.selected else None
        set_text(
            self.doubts,
            "\n".join(map(translated, doubts(self._assessment, finding))) if finding and self._assessment else "",
        )
        set_text(self.details, _details(finding, self._assessment) if finding and self._assessment else "")
        self.selected_anew.emit()

    def _fill(self, index: int, row: Row, assessment: Assessment) -> None:
        cells = _cells(row, assessment)
        items = {place: qt.QTableWidgetItem(cells.get(place, "")) for place in range(self.view.columnCount)}
        if row.nodule:
            swatch(
                items[NAME], row.nodule.segmentationNode.GetSegmentation().GetSegment(row.nodule.segmentId).GetColor()
            )
        if row.nodule and row.nodule.entry and doubts(assessment, row.nodule.entry):
            highlight(items[STATUS])
        change = assessment.change(row.nodule.entry) if row.nodule and row.nodule.entry else None
        if not (row.match and row.match.confirmed):
            highlight(items[PRIOR])
        elif row.nodule and row.nodule.entry and assessment.timeline(row.nodule.entry).suggests_growth:
            emphasise(items[PRIOR])
        if change:
            items[PRIOR].setToolTip(change.text(translated))
        for place, item in items.items():
            self.view.setItem(index, place, item)


def _cells(row: Row, assessment: Assessment) -> dict[int, str]:
    cells = {PRIOR: _("Not compared")}
    if row.match:
        cells[PRIOR] = translated(STATUSES[row.match.status]) + ("" if row.match.confirmed else "?")
    if row.nodule is None:
        before = row.match.before if row.match else None
        return cells | {NAME: _("Prior {name}").format(name=before.name) if before else ""}
    finding = row.nodule.entry
    if finding is None:
        return {NAME: row.nodule.name, STATUS: _("Empty")}
    sides = {Side.LEFT: _("Left"), Side.RIGHT: _("Right"), None: "?"}
    suggested, change = "/".join(assessment.suggested_lobes(finding)), assessment.change(finding)
    if change:
        cells[PRIOR] = _("{mm:+z.1f} mm").format(mm=change.diameter_mm)
    types = {NoduleType.SOLID: _("Solid"), NoduleType.PART_SOLID: _("Part-solid"), NoduleType.GROUND_GLASS: _("GGN")}
    return cells | {
        NAME: finding.name,
        PLACE: str(finding.annotations.lobe or (f"{suggested}?" if suggested else sides[finding.side])),
        TYPE: types[finding.type] + ("" if finding.annotations.type else "?"),
        SIZE: str(assessment.round_of(finding).mean_diameter_mm),
        VOLUME: str(round(finding.nodule.volume_mm3)),
        CATEGORY: assessment.conclusions.nodules[finding.key].category,
        STATUS: _status(row.nodule, assessment),
    }


def _status(nodule: SceneNodule, assessment: Assessment) -> str:
    """Names the one thing that the reader most needs to know."""
    if nodule.entry and doubts(assessment, nodule.entry):
        return str(_("Limitation") if assessment.signature else _("Doubtful"))
    if assessment.signature:
        return str(_("Reviewed"))
    if nodule.entry and nodule.entry.nodule.checked:
        return str(_("Checked"))
    if nodule.record.history.by_hand:
        return str(_("By hand"))
    return str(_("Edited") if nodule.edited else _("Automatic"))


def _details(finding: Finding, assessment: Assessment) -> str:
    found = finding.nodule
    size = assessment.round_of(finding).size
    axes = {
        "axial": _("{long} x {short} mm."),
        "coronal": _("{long} x {short} mm, coronal."),
        "sagittal": _("{long} x {short} mm, sagittal."),
    }
    parts = [axes[size.plane].format(long=size.long_mm, short=size.short_mm)]
    if ranges(assessment, finding):
        parts.append(_("90% range: {ranges}.").format(ranges=ranges(assessment, finding, translated)))
    elif not (assessment.signature or found.scan.upscaling):
        parts.append(_("No range: these weights are not calibrated."))
    if found.off_axial_long_axis:
        texts = {"coronal": _("Coronal long axis {mm} mm."), "sagittal": _("Sagittal long axis {mm} mm.")}
        parts.append(texts[found.off_axial_long_axis.plane].format(mm=f"{found.off_axial_long_axis.length_mm:.1f}"))
    if finding.solid_axes:
        long_mm, short_mm = (f"{axis.length_mm:.1f}" for axis in finding.solid_axes)
        parts.append(_("Solid part {long} x {short} mm.").format(long=long_mm, short=short_mm))
    attenuation = _("{mean} HU ({low} to {high}).")
    parts.append(attenuation.format(mean=round(found.mean_hu), low=round(found.min_hu), high=round(found.max_hu)))
    if finding.image_number:
        place = _("Series {series}, image {image}.")
        parts.append(place.format(series=assessment.identity.series_number, image=finding.image_number))
    return " ".join(parts)
