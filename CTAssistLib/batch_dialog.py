"""The dialog that starts a batch: which scans, and where their results go."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.batch.output.record import is_batch_folder
from ctassist.batch.patients import ShownPatient
from ctassist.batch.settings import absolute
from CTAssistLib import dialogs, widgets
from CTAssistLib.case_table import matches, patient_text
from CTAssistLib.database import has_database, instance_value
from CTAssistLib.new_folder import new_folder_in

DATABASE, FOLDER = range(2)
MIN_IMAGES = 4
"""A CT series with fewer files is a scout or a dose page, unless it is one multi-frame file."""
SIZE_IN_LINES = (46, 30)


class BatchDialog:
    """Calls `on_start` with a folder or a list of Series Instance UIDs, and with the output folder."""

    def __init__(
        self, parent: qt.QWidget, job: str, options: str, on_start: Callable[[str | list[str], Path], object]
    ) -> None:
        self._job, self._on_start = job, on_start
        self._series = _ct_series()
        self.tabs = qt.QTabWidget()
        self.tabs.addTab(self._database_tab(), _("From the DICOM database"))
        self.tabs.addTab(self._folder_tab(), _("From a folder"))
        self.tabs.currentIndex = DATABASE if self._series else FOLDER
        self.output, output_row = self._path_row(_("Results go to:"), _("Where the batch's results go"))
        self.start_button = widgets.button(_("Start"), self._start)
        self.start_button.default = True
        self.widget = qt.QDialog(parent)
        self.widget.windowTitle, self.widget.modal = _("New batch"), True
        buttons = widgets.row(self.start_button, widgets.button(_("Cancel"), lambda: self.widget.reject()))
        buttons.insertStretch(0, 1)
        widgets.add_parts(qt.QVBoxLayout(self.widget), self.tabs, output_row, widgets.label(options), buttons)
        self.widget.resize(*(lines * self.widget.fontMetrics().height() for lines in SIZE_IN_LINES))
        self.tabs.connect("currentChanged(int)", self._show)
        self.table.connect("itemChanged(QTableWidgetItem*)", self._show)
        self._show()

    @property
    def cases(self) -> str | list[str]:
        if self.tabs.currentIndex == FOLDER:
            return _typed_path(self.folder)
        return [uid for row, uid in enumerate(self._series) if self._is_ticked(row)]

    def _database_tab(self) -> qt.QWidget:
        self.filter = qt.QLineEdit()
        self.filter.placeholderText = _("Find a patient, date or description")
        self.filter.connect("textChanged(QString)", lambda _text: self._apply_filter())
        self.table = widgets.read_only_table([_("Patient"), _("Date"), _("Files"), _("Series")])
        self.table.setSelectionMode(qt.QAbstractItemView.NoSelection)
        self.table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Interactive)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setRowCount(len(self._series))
        for row, cells in enumerate(self._series.values()):
            for column, text in enumerate(cells):
                item = qt.QTableWidgetItem(text)
                item.setFlags(qt.Qt.ItemIsEnabled)  # A click anywhere in the row ticks it.
                self.table.setItem(row, column, item)
            self._tick(row, False)
        self.table.resizeColumnsToContents()
        self.table.connect("cellPressed(int,int)", lambda row, _column: self._tick(row, not self._is_ticked(row)))
        self.all_button = widgets.button(_("Tick all that are listed"), self._tick_listed)
        self.none_button = widgets.button(_("Untick all"), self._untick)
        return widgets.column(widgets.row(self.filter, self.all_button, self.none_button), self.table)

    def _folder_tab(self) -> qt.QWidget:
        self.folder, folder_row = self._path_row(_("Scans are in:"), _("The folder of scans"))
        text = _("Each CT in it is a case, also in subfolders and zip archives. A table of cases can be typed in too.")
        tab = widgets.column(folder_row, widgets.hint(text))
        tab.layout().setContentsMargins(6, 6, 6, 6)
        tab.layout().addStretch(1)
        return tab

    def _path_row(self, caption: str, title: str) -> tuple[qt.QLineEdit, qt.QHBoxLayout]:
        field = qt.QLineEdit()
        field.placeholderText = title
        field.connect("textChanged(QString)", lambda _text: self._show())

        def browse() -> None:
            field.text = str(dialogs.choose_folder(self.widget, title) or field.text)

        return field, widgets.row(qt.QLabel(caption), field, widgets.button(_("Browse"), browse))

    def _is_ticked(self, row: int) -> bool:
        return bool(self.table.item(row, 0).checkState() == qt.Qt.Checked)

    def _tick(self, row: int, is_ticked: bool) -> None:
        self.table.item(row, 0).setCheckState(qt.Qt.Checked if is_ticked else qt.Qt.Unchecked)

    def _tick_listed(self) -> None:
        self._tick_rows([row for row in range(len(self._series)) if not self.table.isRowHidden(row)], True)

    def _untick(self) -> None:
        self._tick_rows(list(range(len(self._series))), False)

    def _tick_rows(self, rows: list[int], is_ticked: bool) -> None:
        self.table.blockSignals(True)
        for row in rows:
            self._tick(row, is_ticked)
        self.table.blockSignals(False)
        self._show()

    def _apply_filter(self) -> None:
        for row, cells in enumerate(self._series.values()):
            self.table.setRowHidden(row, not matches(self.filter.text, cells))

    def _show(self) -> None:
        cases = self.cases
        self.start_button.enabled = bool(cases and _typed_path(self.output))
        is_counted = cases and isinstance(cases, list)
        self.start_button.text = _("Start on {count} series").format(count=len(cases)) if is_counted else _("Start")

    def _start(self) -> None:
        output = Path(_typed_path(self.output))
        question = _(
            "That folder holds a batch. Run it again on these scans? What was reviewed or edited is kept, "
            "but its worklist will show only these."
        )
        if not is_batch_folder(output):
            output = new_folder_in(output, f"{self._job}-batch")
        elif not dialogs.confirm(question):
            return
        self.widget.accept()
        self._on_start(self.cases, output)


def _typed_path(field: qt.QLineEdit) -> str:
    """Windows copies a path in quotation marks."""
    text = field.text.strip().strip('"')
    return str(absolute(text)) if text else ""


def _ct_series() -> dict[str, tuple[str, str, str, str]]:
    """Returns the row of each CT series in the DICOM database by its UID, the latest study first."""
    database, rows = slicer.dicomDatabase, {}
    for key in database.patients() if has_database() else ():
        name, patient_id = (database.fieldForPatient(field, key) for field in ("PatientsName", "PatientID"))
        for study in database.studiesForPatient(key):
            patient = ShownPatient.of(name, patient_id, database.fieldForStudy("StudyDate", study))
            for uid in database.seriesForStudy(study):
                if database.fieldForSeries("Modality", uid) == "CT" and (files := _files_of_scan(uid)):
                    title = " ".join(database.fieldForSeries(key, uid) for key in ("SeriesNumber", "SeriesDescription"))
                    rows[uid] = (patient_text(patient), patient.study_date, str(files), title)
    return dict(sorted(rows.items(), key=lambda entry: entry[1][1], reverse=True))


def _files_of_scan(uid: str) -> int:
    """Counts a series' files, or gives 0 if it is no scan."""
    instances = slicer.dicomDatabase.instancesForSeries(uid)
    is_scan = len(instances) >= MIN_IMAGES or any(
        instance_value(instance, "NumberOfFrames") not in ("", "1") for instance in instances
    )
    return len(instances) if is_scan else 0
