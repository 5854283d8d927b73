"""The panel's controls for signing off and exporting."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from ctassist.nodule.assessment.assessment import Assessment
from CTAssistLib.messages import translated
from CTAssistLib.widgets import Fold, button, label, row
from LungNoduleSegLib.logic import Volume

if TYPE_CHECKING:
    from LungNoduleSegLib.panel import Panel


class SignOffBox:
    def __init__(self, panel: "Panel") -> None:
        self._panel, logic = panel, panel.logic
        self.state = label()
        self.name, self.organisation = qt.QLineEdit(), qt.QLineEdit()
        self.name.placeholderText, self.organisation.placeholderText = _("Your name"), _("Organisation")
        self.review_button = button(_("Mark reviewed"), self._review)
        self.csv_button = button(_("Export CSV"), lambda: self._export_file(logic.exportCsv, "nodules.csv"))
        self.report_button = button(_("Export report"), lambda: self._export_file(logic.exportReport, "report.html"))
        self.dicom_button = button(_("Export DICOM"), self._export_dicom)
        self.fold = Fold(
            _("Sign off and export"),
            self.state,
            row(self.name, self.organisation, self.review_button),
            row(self.report_button, self.dicom_button, self.csv_button),
        )

    def show(self, study: Assessment) -> None:
        self.state.text = study.status(translated)
        self.review_button.enabled = study.review is None

    def _review(self) -> None:
        panel = self._panel
        panel.attempt(
            lambda: panel.logic.markReviewed(panel.ct_selector.currentNode(), self.name.text, self.organisation.text)
        )

    def _export_file(self, export: Callable[[Volume, str], None], name: str) -> None:
        if path := qt.QFileDialog.getSaveFileName(self.fold.widget, _("Export"), name, f"*{Path(name).suffix}"):
            self._export(export, path)

    def _export_dicom(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(
            self.fold.widget, _("Where to make the folder of DICOM files")
        ):
            self._export(self._panel.logic.exportDicom, str(Path(folder, f"nodules-{datetime.now():%Y%m%d-%H%M%S}")))

    def _export(self, export: Callable[[Volume, str], None], path: str) -> None:
        with self._panel.reporting():
            export(self._panel.ct_selector.currentNode(), path)
            self._panel.say(_("Wrote {path}.").format(path=path))
