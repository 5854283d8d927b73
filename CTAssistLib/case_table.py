"""A batch's cases as a table, with each patient's name. The names are read from the scans, and stay on the screen."""

import html
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import qt
from slicer.i18n import tr as _

from ctassist.batch import WorklistCase
from ctassist.batch.output.case_ids import Link
from ctassist.batch.output.outcome import ReviewState, Status
from ctassist.batch.patients import ShownPatient, read_patients
from ctassist.batch.settings import JobName
from CTAssistLib import widgets

PATIENT, DATE, STATE, CATEGORY, REMARKS = range(5)
READING_SECONDS, PAUSE_MS = 0.02, 10
"""Headers are read for this long at a time, so that a long list or a slow drive does not hold up the panel."""
PATIENT_WIDTH_IN_LINES = 9

Row = tuple[tuple[str, ...], str, frozenset[int]]
"""The cells, the tool tip, and the columns to mark."""


class CaseTable:
    """`on_open` gets the ID of the case that the user double-clicks."""

    def __init__(self, job: str, on_open: Callable[[str], object]) -> None:
        self._job = job
        self._cases: list[WorklistCase] = []
        self._rows: list[Row] = []
        self._patients: dict[tuple[Link, str], ShownPatient | None] = {}
        self._reading: Iterator[dict[str, ShownPatient]] = iter(())
        self._current: tuple[int, Path] | None = None
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._read_on)

        self.filter = qt.QLineEdit()
        self.filter.placeholderText, self.filter.clearButtonEnabled = _("Find a patient, date, state or remark"), True
        self.filter.connect("textChanged(QString)", lambda _text: self._apply_filter())
        self.table = widgets.read_only_table([_("Patient"), _("Date"), _("State"), _("Category"), _("Remarks")])
        # Fitting the columns after every cell would take minutes for thousands of cases.
        self.table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Interactive)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setColumnWidth(REMARKS, 0)  # It stretches, but never below this.
        self.table.wordWrap = False
        self.table.connect("cellDoubleClicked(int,int)", lambda row, _column: on_open(self._cases[row].id))
        self.widget = widgets.column(self.filter, self.table)
        self.show([], None)

    @property
    def is_reading(self) -> bool:
        return bool(self._timer.isActive())

    def show(self, cases: Sequence[WorklistCase], current: str | None) -> None:
        """Lists these cases. The table keeps its place, unless `current` is another case than before."""
        self._cases = list(cases)
        keys = {_key(case) for case in cases}
        self._patients = {key: patient for key, patient in self._patients.items() if key in keys}
        if keys - self._patients.keys():
            self._patients = dict.fromkeys(keys) | self._patients
            # Cases that share a folder are read together, to tell whether they share a series.
            paths = {case.link.path for case in cases if self._patients[_key(case)] is None}
            self._reading = read_patients([case for case in cases if case.link.path in paths])
            self._timer.start(PAUSE_MS)
        self.widget.visible = bool(cases)
        self.filter.visible = len(cases) > widgets.MAX_ROWS_SHOWN or bool(self.filter.text)
        self.table.setColumnHidden(CATEGORY, self._job != JobName.NODULE)
        self._fill()
        # Another batch has the same IDs, and a listener may move a case to another row.
        place = next(((row, case.folder) for row, case in enumerate(cases) if case.id == current), None)
        if place is None and self._current is not None:
            self.table.clearSelection()
        elif place and place != self._current:
            self.table.selectRow(place[0])
        self._current = place

    def name_of(self, case_id: str | None) -> str:
        """Returns what the table calls a case."""
        return next((row[0][PATIENT] for case, row in self._listed() if case.id == case_id), case_id or "")

    def close(self) -> None:
        self._timer.stop()

    def _listed(self) -> Iterator[tuple[WorklistCase, Row]]:
        return zip(self._cases, self._rows, strict=True)

    def _read_on(self) -> None:
        found: dict[str, ShownPatient] = {}
        deadline = time.monotonic() + READING_SECONDS
        for patients in self._reading:
            found |= patients
            if time.monotonic() > deadline:
                break
        else:
            self._timer.stop()
        if found:
            self._patients |= {_key(case): found[case.id] for case in self._cases if case.id in found}
            self._fill(found.keys())

    def _fill(self, changed: Collection[str] | None = None) -> None:
        """Touches only the rows that differ, so that the selection and the scroll bar stay."""
        earlier = self._rows
        self._rows = [
            self._row(case) if changed is None or case.id in changed else earlier[index]
            for index, case in enumerate(self._cases)
        ]
        if self._rows == earlier:
            return
        widgets.set_rows(self.table, len(self._rows))
        for index, row in enumerate(self._rows):
            if index >= len(earlier) or row != earlier[index]:
                self._put(index, row)
        for column in (PATIENT, DATE, STATE, CATEGORY):
            self.table.resizeColumnToContents(column)
        widest = PATIENT_WIDTH_IN_LINES * self.table.fontMetrics().height()
        self.table.setColumnWidth(PATIENT, min(self.table.columnWidth(PATIENT), widest))
        if self.filter.text:
            self._apply_filter()

    def _put(self, index: int, row: Row) -> None:
        cells, tip, marked = row
        for column, text in enumerate(cells):
            item = qt.QTableWidgetItem(text)
            item.setToolTip(tip)
            if column in marked:
                widgets.highlight(item)
            self.table.setItem(index, column, item)

    def _row(self, case: WorklistCase) -> Row:
        patient, remarks = self._patients[_key(case)], self._remarks(case)
        name, day = (patient_text(patient), patient.study_date) if patient else ("", "")
        cells = (name or case.id, day, self._state(case), _category(case), next(iter(remarks), ""))
        lines = [", ".join(filter(None, [name, case.id])), *remarks, _("Double-click to open it.")]
        tip = "".join(f"<div>{html.escape(line)}</div>" for line in lines)
        outcome = case.outcome
        is_doubtful = outcome.doubts or outcome.unreviewed_candidates or outcome.status is not Status.DONE
        return cells, tip, frozenset([STATE] * bool(is_doubtful) + [PATIENT, REMARKS] * bool(case.alerts))

    def _state(self, case: WorklistCase) -> str:
        states = {
            ReviewState.DRAFT: _("Done") if self._job == JobName.UPSCALE else _("To review"),
            ReviewState.EDITED: _("Edited"),
            ReviewState.REVIEWED: _("Signed off"),
            None: _("No result"),
        }
        amended = {ReviewState.EDITED: _("Being amended"), ReviewState.REVIEWED: _("Amended")}
        return str((states | amended if case.outcome.is_amendment else states)[case.state])

    def _remarks(self, case: WorklistCase) -> list[str]:
        """The most urgent first. What holds for every case is left to the panel, which says it once."""
        outcome, count = case.outcome, case.outcome.unreviewed_candidates
        own = [_("Candidates to review: {count}").format(count=count) if count else "", *outcome.doubts]
        if outcome.status is not Status.DONE:
            own.insert(0, case.message)
        elif self._job != JobName.UPSCALE:  # Its message is the caption of the contact sheet.
            own.append(case.message)
        return [*case.alerts, *filter(None, own)]

    def _apply_filter(self) -> None:
        for index, (case, (cells, *_rest)) in enumerate(self._listed()):
            self.table.setRowHidden(index, not matches(self.filter.text, [case.id, *cells]))


def patient_text(patient: ShownPatient) -> str:
    return " \N{MIDDLE DOT} ".join(dict.fromkeys(filter(None, [patient.name, patient.id])))


def matches(typed: str, cells: Sequence[str]) -> bool:
    """Tells whether a row holds each word that the user typed."""
    text = " ".join(cells).casefold()
    return all(word in text for word in typed.replace("^", " ").replace(",", " ").casefold().split())


def _category(case: WorklistCase) -> str:
    if case.category.startswith("0") and case.nodule_category > "1":
        return str(_("{exam}, nodule {nodule}")).format(exam=case.category, nodule=case.nodule_category)
    return case.category


def _key(case: WorklistCase) -> tuple[Link, str]:
    return case.link, case.outcome.series_uid
