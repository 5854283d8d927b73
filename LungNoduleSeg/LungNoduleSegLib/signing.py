"""Signing from the panel. What the reader may have overlooked is asked first."""

from collections.abc import Callable
from enum import Enum, auto

from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule import Assessment
from ctassist.nodule.export.text import doubts
from ctassist.nodule.guidelines import Setting
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.review.signature import checked_signer
from ctassist.nodule.review.suggestions import has_doubtful_outline
from CTAssistLib import dialogs
from CTAssistLib.messages import translated
from CTAssistLib.signals import Signal
from CTAssistLib.sources import dicom_value
from LungNoduleSegLib import archive, usual
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.worksheet import Volume


class PanelStep(Enum):
    """Where in the panel the reader has to go on."""

    CORRECT = auto()
    DESCRIBE = auto()
    COMPARE = auto()
    RECOMMEND = auto()
    SIGN = auto()


def is_signed_in_database(volume: Volume) -> bool:
    return archive.results_state(dicom_value(volume, "SeriesInstanceUID")) == "reviewed"


class Signing:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback, prior_waits: Callable[[], bool]) -> None:
        """`prior_waits` tells whether there is a prior that ought to be compared, and has not been."""
        self.sent_back = Signal()
        """Emits the `PanelStep` that has to come before signing, and the key of its nodule or None."""
        self._logic, self._feedback, self._prior_waits = logic, feedback, prior_waits

    def sign(self, volume: Volume, name: str, organisation: str) -> bool:
        """Returns whether the exam is signed now."""
        had_guideline = self._logic.study(volume).setting is not None
        self._feedback.begin()
        assessment = self._logic.study(volume)
        if assessment.lacks_lung and not had_guideline:
            return self._show_guideline()
        try:
            assessment.require_decided()
            signer = checked_signer(name, organisation)
            if not (
                self._may_replace(volume, assessment) and self._outlines_stand(assessment) and self._comparison_stands()
            ):
                return False
            if not self._advice_stands(volume, assessment):
                return False
            self._logic.markReviewed(volume, *signer)
        except InputError as error:
            self._send_back(error, assessment)
            raise
        usual.remember_signer(*signer)
        # A reader whose cases took their guideline from a prior has never had to choose one.
        usual.remember_guideline(usual.guideline() or assessment.setting)
        return True

    def _send_back(self, error: InputError, assessment: Assessment) -> None:
        if error.kind in ("unconfirmed_links", "not_compared"):
            self.sent_back.emit(PanelStep.COMPARE, None)
        elif error.kind == "bad_reviewer":
            self.sent_back.emit(PanelStep.SIGN, None)
        elif error.kind in ("needs_category", "needs_exam_category"):
            key = next(iter(assessment.without_category), None)
            self.sent_back.emit(PanelStep.DESCRIBE if key else PanelStep.RECOMMEND, key)

    def _may_replace(self, volume: Volume, assessment: Assessment) -> bool:
        question = _("The DICOM database has a signed report on this CT, which you have not opened. Sign another?")
        return bool(assessment.superseded) or not is_signed_in_database(volume) or dialogs.confirm(question)

    def _outlines_stand(self, assessment: Assessment) -> bool:
        """A signed report shows no doubt about an outline, so none may vanish unseen."""
        doubtful = [finding for finding in assessment.entries if has_doubtful_outline(finding)]
        if not doubtful:
            return True
        lines = [f"{finding.name}: {' '.join(map(translated, doubts(assessment, finding)))}" for finding in doubtful]
        question = _("Signing states that these are nodules, and that their outlines are right. Sign?")
        return self._agrees("\n\n".join([question, *lines]), PanelStep.CORRECT, doubtful[0].key)

    def _comparison_stands(self) -> bool:
        question = _("This patient has a prior CT, which you have not compared. Sign without it?")
        return not self._prior_waits() or self._agrees(question, PanelStep.COMPARE)

    def _advice_stands(self, volume: Volume, assessment: Assessment) -> bool:
        if assessment.setting is None and usual.guideline():
            return self._agrees(_("No guideline is chosen for this exam. Sign without one?"), PanelStep.RECOMMEND)
        if not (assessment.entries and assessment.advice.needs_reader):
            return True
        if self._offer_types(volume, assessment):
            return False
        question = _("The guideline gives no single recommendation, and you have typed none. Sign without one?")
        return assessment.setting == Setting.SCREENING or self._agrees(question, PanelStep.RECOMMEND)

    def _offer_types(self, volume: Volume, assessment: Assessment) -> bool:
        """Asks about the types that keep the guideline from answering. The reader sees its answer before signing."""
        unconfirmed = [
            finding
            for finding in assessment.entries
            if finding.key in assessment.without_category and not finding.annotations.type
        ]
        if not unconfirmed:
            return False
        types = "\n".join(f"{finding.name}: {translated(TYPES[finding.type])}" for finding in unconfirmed)
        question = _("The guideline cannot be applied until each type is confirmed. Are these right?")
        if self._agrees(f"{question}\n\n{types}", PanelStep.DESCRIBE, unconfirmed[0].key):
            for nodule in self._logic.nodules(volume):
                if nodule.entry and nodule.segmentId in [finding.key for finding in unconfirmed]:
                    self._logic.describe(nodule, type=nodule.entry.type)
            self._show_guideline()
        return True

    def _show_guideline(self) -> bool:
        self.sent_back.emit(PanelStep.RECOMMEND, None)
        self._feedback.say(_("Not signed yet. Check what the guideline gives, then sign."))
        return False

    def _agrees(self, question: str, step: PanelStep, key: str | None = None) -> bool:
        if dialogs.confirm(question):
            return True
        self.sent_back.emit(step, key)
        return False
