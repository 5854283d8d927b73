"""The panel's table: a row for each structure, and for each segment that the user added."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from ctassist.optic import OpticContours
from ctassist.optic.review.checked import SIZE_DOUBTS, CheckedContour, State
from ctassist.optic.review.drawing import Drawn
from CTAssistLib.widgets import highlight, read_only_table, set_rows, swatch

NAME, VOLUME, GAP, MODEL, STATUS = range(5)
ROWS_SHOWN, SMALL_SCREEN_PIXELS = 7, 768


class StructureTable:
    """`on_selected()` and `on_ticked(key, is_ticked)` are called only for what the user does."""

    def __init__(self, on_selected: Callable[[], None], on_ticked: Callable[[str, bool], None]) -> None:
        self.keys: list[str] = []
        self._on_selected, self._on_ticked, self._is_filling = on_selected, on_ticked, False
        self.widget = read_only_table([_("Export"), _("cm³"), _("Gap, mm"), _("Model, mm"), _("Status")])
        self.widget.horizontalHeader().setSectionResizeMode(NAME, qt.QHeaderView.Stretch)
        self.widget.wordWrap = False
        tips = {
            NAME: _("Exports hold the ticked structures, with their PRVs."),
            GAP: _("The widest open gap, within the structure or to one that it must touch."),
            MODEL: _("How much of its length rests on the shape model. The views fill that part."),
        }
        for column, tip in tips.items():
            self.widget.horizontalHeaderItem(column).setToolTip(tip)
        self.widget.connect("itemSelectionChanged()", self._selection_changed)
        self.widget.connect("cellChanged(int,int)", self._cell_changed)

    @property
    def selected(self) -> str | None:
        """The key of the selected row."""
        return self.keys[self.widget.currentRow()] if self.widget.selectedItems() else None

    def select(self, key: str | None) -> None:
        self._is_filling = True
        if key in self.keys:
            self.widget.selectRow(self.keys.index(key))
        else:
            self.widget.clearSelection()
        self._is_filling = False

    def show(self, contours: OpticContours | None) -> None:
        selected = self.selected
        rows: dict[str, CheckedContour | Drawn] = {}
        if contours:
            rows = {**{contour.structure.name: contour for contour in contours.with_union}, **contours.added}
        self._is_filling, self.keys = True, list(rows)
        set_rows(self.widget, len(rows), self._rows_that_fit())
        for row, (key, entry) in enumerate(rows.items()):
            assert contours
            if isinstance(entry, CheckedContour):
                self._fill(row, *_cells(entry))
            else:
                volume = f"{entry.mask.count * contours.scan.grid.voxel_mm3 / 1000:.2f}"
                self._fill(row, [entry.name, volume, "", "", _("Your own")], [])
            item = self.widget.item(row, NAME)
            swatch(item, entry.colour)
            item.setCheckState(qt.Qt.Unchecked if key in contours.record.left_out else qt.Qt.Checked)
        self.select(selected if selected in rows else next(iter(rows), None))

    def _rows_that_fit(self) -> int:
        spare_pixels = max(self.widget.window().height - SMALL_SCREEN_PIXELS, 0)
        return int(ROWS_SHOWN + spare_pixels // self.widget.verticalHeader().defaultSectionSize)

    def _fill(self, row: int, texts: list[str], marked: list[int]) -> None:
        for column, text in enumerate(texts):
            # An item is changed and not replaced: this may be running inside one of its own signals.
            if self.widget.item(row, column) is None:
                self.widget.setItem(row, column, qt.QTableWidgetItem())
            item = self.widget.item(row, column)
            item.setText(text)
            if column in marked:
                highlight(item)
            else:
                item.setData(qt.Qt.BackgroundRole, None)
                item.setData(qt.Qt.ForegroundRole, None)

    def _selection_changed(self) -> None:
        if not self._is_filling:
            self._on_selected()

    def _cell_changed(self, row: int, column: int) -> None:
        if not self._is_filling and column == NAME:
            self._on_ticked(self.keys[row], self.widget.item(row, NAME).checkState() == qt.Qt.Checked)


def _cells(contour: CheckedContour) -> tuple[list[str], list[int]]:
    """Returns a row's texts, and the columns to mark. A review leaves marked only what leaves tissue unprotected."""
    status = {State.AUTOMATIC: _("To review"), State.EDITED: _("Edited"), State.REVIEWED: _("Reviewed")}[contour.state]
    if not contour.mask.count:
        status = _("Missing") if contour.missing else _("Empty")
    texts = [
        contour.name,
        f"{contour.volume_mm3 / 1000:.2f}",
        f"{max(contour.open_gaps_mm):.1f}" if contour.open_gaps_mm else "",
        f"{max(contour.modelled_mm, 1):.0f}" if contour.modelled.count else "",
        status,
    ]
    marked = [GAP] if contour.open_gaps_mm else []
    if not contour.review:
        if set(contour.doubts).intersection(SIZE_DOUBTS):
            marked.append(VOLUME)
        if contour.modelled.count:
            marked.append(MODEL)
        if contour.doubts:
            marked.append(STATUS)
    if contour.missing or "no_chiasm" in contour.doubts:
        marked.append(STATUS)
    return texts, marked
