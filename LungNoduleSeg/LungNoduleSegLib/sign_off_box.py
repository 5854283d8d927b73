"""The panel's controls for signing off, exporting and saving."""

from collections.abc import Callable
from pathlib import Path

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment, findings_text
from CTAssistLib import dialogs
from CTAssistLib.messages import translated
from CTAssistLib.sending import SendButton
from CTAssistLib.sharing import share_button
from CTAssistLib.widgets import label, row, section, set_text, tool_button, warning
from LungNoduleSegLib import usual
from LungNoduleSegLib.export_names import export_name, new_folder_in
from LungNoduleSegLib.exports import dicom_files_of
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.folders import folder_of
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.sharing import share_nodules
from LungNoduleSegLib.signing import Signing
from LungNoduleSegLib.worksheet import Volume, worksheet_of


class SignOffBox:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback, signing: Signing) -> None:
        self._logic, self._feedback, self._signing = logic, feedback, signing
        self._volume: Volume | None = None
        self.state, self.notices = label(), warning()
        self.name, self.organisation = map(qt.QLineEdit, usual.signer())
        self.name.placeholderText, self.organisation.placeholderText = _("Your name"), _("Organisation")
        self.sign_button = tool_button(_("Sign"), "check", lambda: feedback.attempt(self.sign))
        self.amend_button = tool_button(_("Amend"), "edit", feedback.may_amend, tip=_("The signed version is kept"))
        self.report_button = tool_button(_("Report"), "report", lambda: self._export(logic.exportReport, ".html"))
        self.csv_button = tool_button(_("CSV"), "table", lambda: self._export(logic.exportCsv, ".csv"))
        self.dicom_button = tool_button(_("DICOM"), "send", self._export_dicom, tip=_("Also into the DICOM database"))
        self.copy_button = tool_button(_("Copy"), "copy", self._copy, tip=_("The findings as text, for dictation"))
        self.save_button = tool_button(_("Save"), "save", self._save, tip=_("A results folder, with masks and exports"))
        self.share_button = share_button(self._share)
        self.send = SendButton()
        self._exported: object = None
        self.widget = section(
            _("Sign and export"),
            self.state,
            self.notices,
            row(self.name, self.organisation, self.sign_button, self.amend_button),
            row(self.report_button, self.dicom_button, self.csv_button),
            row(self.copy_button, self.save_button, self.share_button),
            self.send.widget,
        )

    def show(self, volume: Volume | None, assessment: Assessment) -> None:
        self._volume = volume
        self.widget.visible = volume is not None
        self.widget.text = _heading(assessment)
        set_text(
            self.notices, " ".join([*assessment.notices(translated), assessment.second_thoughts(translated)]).strip()
        )
        self.state.text = assessment.status(translated)
        if assessment.unreviewed:
            self.state.text += " " + _("Accept or reject each candidate before you sign.")
        self.sign_button.text = _("Sign") if assessment.entries or assessment.unreviewed else _("Sign: no nodules")
        self.sign_button.enabled = (
            not assessment.signature and not assessment.unreviewed and not self._logic.pendingJobs
        )
        self.sign_button.visible, self.amend_button.visible = not assessment.signature, bool(assessment.signature)
        # Files that have fallen behind the report, or are another patient's, are not offered.
        if self._exported and self._exported != _state_of(volume, assessment):
            self._exported = None
            self.send.offer([])

    def sign(self) -> bool:
        """Signs the chosen CT with the name that is typed. Returns False if the reader has to do something first."""
        return self._signing.sign(self._volume, self.name.text, self.organisation.text)

    def _export(self, export: Callable[[Volume, Path], None], suffix: str) -> None:
        def run() -> None:
            path = dialogs.save_path(self.widget, _("Export"), export_name(self._volume) + suffix)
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
                text = _("Wrote {path}. The DICOM database has the files too.")
            self._exported = _state_of(self._volume, self._logic.study(self._volume))
            self.send.offer(dicom_files_of(folder))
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

    def _share(self) -> None:
        self._feedback.attempt(lambda: self._feedback.say(share_nodules(self.widget, self._volume)))

    def _new_folder(self, title: str) -> Path | None:
        parent = dialogs.choose_folder(self.widget, title)
        return new_folder_in(parent, self._volume) if parent else None


def _state_of(volume: Volume | None, assessment: Assessment) -> object:
    """Changes with the CT, and with whatever its report says."""
    return volume, assessment.content_keys()[0], assessment.signature, findings_text(assessment)


def _heading(assessment: Assessment) -> str:
    if assessment.grounds_changed:
        return str(_("Sign and export: signed, but the prior has changed"))
    if assessment.second_thoughts():
        return str(_("Sign and export: signed by earlier rules"))
    if assessment.signature:
        return str(_("Sign and export: signed"))
    return str(_("Sign and export: amendment") if assessment.superseded else _("Sign and export"))
