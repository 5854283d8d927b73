"""The panel's controls for signing off, exporting and saving."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment, findings_text
from CTAssistLib import dialogs
from CTAssistLib.messages import translated
from CTAssistLib.widgets import label, row, section, tool_button
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.folders import folder_of
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.worksheet import Volume, worksheet_of


class SignOffBox:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback) -> None:
        self._logic, self._feedback = logic, feedback
        self._volume: Volume | None = None
        self.state = label()
        self.name, self.organisation = qt.QLineEdit(), qt.QLineEdit()
        self.name.placeholderText, self.organisation.placeholderText = _("Your name"), _("Organisation")
        self.review_button = tool_button(_("Sign"), "check", self._review)
        self.report_button = tool_button(_("Report"), "report", lambda: self._export(logic.exportReport, "report.html"))
        self.csv_button = tool_button(_("CSV"), "table", lambda: self._export(logic.exportCsv, "nodules.csv"))
        self.dicom_button = tool_button(_("DICOM"), "send", self._export_dicom, tip=_("Also into the DICOM database"))
        self.copy_button = tool_button(_("Copy"), "copy", self._copy, tip=_("The findings as text, for dictation"))
        self.save_button = tool_button(_("Save"), "save", self._save, tip=_("A results folder, with masks and exports"))
        self.widget = section(
            _("Sign and export"),
            self.state,
            row(self.name, self.organisation, self.review_button),
            row(self.report_button, self.dicom_button, self.csv_button, self.copy_button, self.save_button),
        )

    def show(self, volume: Volume | None, study: Assessment) -> None:
        self._volume = volume
        self.widget.visible = volume is not None
        self.widget.text = _("Sign and export: signed") if study.review else _("Sign and export")
        self.state.text = study.status(translated)
        if study.unreviewed:
            self.state.text += " " + _("Accept or reject each candidate before you sign.")
        self.review_button.text = _("Sign") if study.entries or study.unreviewed else _("Sign: no nodules")
        # A sign-off from before reports gave categories can be renewed, to cover those too.
        is_signed = study.review is not None and study.review.covers_advice
        self.review_button.enabled = not is_signed and not study.unreviewed and not self._logic.pendingJobs

    def _review(self) -> None:
        self._feedback.attempt(lambda: self._logic.markReviewed(self._volume, self.name.text, self.organisation.text))

    def _export(self, export: Callable[[Volume, Path], None], name: str) -> None:
        def run() -> None:
            path = dialogs.save_path(self.widget, _("Export"), name)
            if path:
                export(self._volume, path)
                self._feedback.say(_("Wrote {path}.").format(path=path))

        self._feedback.attempt(run)

    def _export_dicom(self) -> None:
        def run() -> None:
            folder = self._new_folder(_("Where to make the folder of DICOM files"))
            if folder is None:
                return
            text = _("Wrote {path}.")
            if self._logic.exportDicom(self._volume, folder):
                text = _("Wrote {path}. The files are also in the DICOM module, which can send them.")
            self._feedback.say(text.format(path=folder))

        self._feedback.attempt(run)

    def _copy(self) -> None:
        qt.QApplication.clipboard().setText(findings_text(self._logic.study(self._volume)))
        self._feedback.say(_("The findings are on the clipboard."))

    def _save(self) -> None:
        def run() -> None:
            folder = folder_of(worksheet_of(self._volume)) or self._new_folder(_("Where to make the results folder"))
            if folder:
                remarks = self._logic.saveResults(self._volume, folder)
                self._feedback.say(" ".join([_("Saved {path}.").format(path=folder), *remarks]))

        self._feedback.attempt(run)

    def _new_folder(self, title: str) -> Path | None:
        parent = dialogs.choose_folder(self.widget, title)
        return parent / f"nodules-{datetime.now():%Y%m%d-%H%M%S}" if parent else None
