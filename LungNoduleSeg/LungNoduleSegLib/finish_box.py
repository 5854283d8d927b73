"""The panel's one button that signs a case, exports it and opens the next."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule import Assessment
from ctassist.worker.child import WorkerError
from CTAssistLib import dialogs
from CTAssistLib.database import has_database
from CTAssistLib.messages import describe_error
from CTAssistLib.signals import Signal
from CTAssistLib.sources import UIDS_ATTRIBUTE, acquired, describe_patient, dicom_files, dicom_value, identity_of
from CTAssistLib.widgets import column, label, main_button, row, shortcut, tool_button
from CTAssistLib.worklist import WorklistBox
from LungNoduleSegLib.export_names import new_folder_in
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.folders import folder_of
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.preview import ReportPreview
from LungNoduleSegLib.sign_off_box import SignOffBox
from LungNoduleSegLib.signing import is_signed_in_database
from LungNoduleSegLib.worksheet import LOADED_AS_PRIOR, Volume, worksheet_of

REST_MS = 1000
"""The button rests this long on the next case, which a double click would otherwise sign unread."""


class FinishBox:
    """Each step runs only if the one before it has worked, and pressing again takes up where it stopped."""

    def __init__(
        self, logic: LungNoduleSegLogic, feedback: Feedback, sign_off: SignOffBox, worklist: WorklistBox
    ) -> None:
        self.turning = Signal()
        """Emits the next CT to read, where there is no worklist."""
        self.finished = Signal()
        """Emitted when a case is signed, and about to be exported."""
        self._logic, self._feedback, self._sign_off, self._worklist = logic, feedback, sign_off, worklist
        self._volume: Volume | None = None
        self._assessment = logic.study(None)
        self._is_busy = False
        # Not kept in the settings: a folder's name may be a patient's.
        self._results_parent: Path | None = None
        self._resting = qt.QTimer()
        self._resting.setSingleShot(True)
        self._resting.connect("timeout()", self._show_button)

        self.preview_button = tool_button(_("Preview"), "report", lambda: feedback.attempt(self._preview), "P")
        self.button = main_button("", lambda: feedback.attempt(self._finish))
        self.button.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.button.toolTip = _("Ctrl+Enter. A CT from DICOM is exported into the DICOM database.")
        shortcut(self.button, "Ctrl+Return", lambda: self.button.click()).autoRepeat = False
        parts = row()
        parts.addWidget(self.preview_button, 1)
        parts.addWidget(self.button, 3)
        self.patient = label()
        self.widget = column(self.patient, parts)
        self.preview = ReportPreview(self.widget)
        sign_off.name.connect("textChanged(QString)", lambda: self._show_button())

    def show(self, volume: Volume | None, assessment: Assessment) -> None:
        self._volume, self._assessment = volume, assessment
        self.patient.text = describe_patient(volume) if volume else ""
        self._show_button()

    def _show_button(self) -> None:
        """Says in whose name it signs: the last reader at this computer may have been another."""
        assessment, name = self._assessment, " ".join(self._sign_off.name.text.split()).replace("&", "&&")
        if assessment.signature:
            text = _("Export, next")
        elif assessment.entries or assessment.unreviewed:
            text = _("Sign as {name}, export, next") if name else _("Sign, export, next")
        else:
            text = _("No nodules: sign as {name}, export, next") if name else _("No nodules: sign, export, next")
        self.button.text = text.format(name=name)
        self.button.enabled = not (
            self._logic.pendingJobs or assessment.unreviewed or self._is_busy or self._resting.active
        )

    def _preview(self) -> None:
        self.preview.show(self._volume, self._logic.study(self._volume))

    def _finish(self) -> None:
        volume = self._volume
        self._worklist.require_current(volume)
        self._is_busy = True
        self._show_button()
        try:
            if self._assessment.signature or self._sign_off.sign():
                self.finished.emit()
                self._hand_in(volume)
        finally:
            self._is_busy = False
            if self._volume is not volume:
                self._resting.start(REST_MS)
            self._show_button()

    def _hand_in(self, volume: Volume) -> None:
        category = self._logic.study(volume).conclusions.category
        signed = _("{patient}: signed as Lung-RADS {category}.") if category else _("{patient}: signed.")
        signed = signed.format(patient=describe_patient(volume), category=category)
        try:
            places = self._export(volume)
        except (InputError, WorkerError, OSError, MemoryError) as error:
            self._feedback.warn(" ".join([signed, _("It is NOT exported."), describe_error(error)]))
            return
        if self._worklist.holds(volume):
            # The worklist reports what fails: saving this case, or opening the next.
            if self._worklist.save_and_next() and self._worklist.volume is not None:
                ending = _("Saved. No other case waits.") if self._worklist.holds(volume) else _("Saved.")
                self._feedback.say(" ".join([signed, *places, ending]))
        elif not places:
            self._feedback.warn(" ".join([signed, _("It is NOT exported."), _("No folder was chosen.")]))
        elif following := next_unread(self._logic, volume):
            self.turning.emit(following)
            self._feedback.say(" ".join([signed, *places]))
        else:
            self._feedback.say(" ".join([signed, *places, _("Load the next CT.")]))

    def _export(self, volume: Volume) -> list[str]:
        """Returns what to say of each place that took the results. A worklist saves its own case."""
        places = []
        if has_database() and dicom_files(volume) and volume.GetAttribute(UIDS_ATTRIBUTE):
            self._logic.exportToDatabase(volume)
            places.append(_("Exported to the DICOM database."))
        if not self._worklist.holds(volume):
            folder = folder_of(worksheet_of(volume)) or (None if places else self._new_folder(volume))
            if folder:
                places += [_("Saved {path}.").format(path=folder), *self._logic.saveResults(volume, folder)]
        return places

    def _new_folder(self, volume: Volume) -> Path | None:
        """A CT that is in no database needs a place for its results. That is asked once."""
        if not (self._results_parent and self._results_parent.is_dir()):
            title = _("Where to make a results folder for each CT that is not from the DICOM database")
            self._results_parent = dialogs.choose_folder(self.widget, title)
        return new_folder_in(self._results_parent, volume) if self._results_parent else None


def next_unread(logic: LungNoduleSegLogic, done: Volume) -> Volume | None:
    """Finds a patient's latest CT among those that the reader has loaded, unless that day's exam is signed.

    The patient of `done` comes first, since that may have been the prior. Of a day's series, it has the most slices.
    """
    by_patient: dict[str, list[Volume]] = {identity_of(done).patient_id: []}
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        is_ct = dicom_value(volume, "Modality") == "CT" and acquired(volume) is volume and volume.GetImageData()
        if is_ct and not volume.GetAttribute(LOADED_AS_PRIOR):
            by_patient.setdefault(identity_of(volume).patient_id, []).append(volume)
    by_patient.pop("", None)
    for volumes in filter(None, by_patient.values()):
        last_day = max(identity_of(volume).study_date for volume in volumes)
        latest = [volume for volume in volumes if identity_of(volume).study_date == last_day]
        if not any(logic.study(volume).signature or is_signed_in_database(volume) for volume in latest):
            return max(latest, key=lambda volume: volume.GetImageData().GetDimensions()[2])
    return None
