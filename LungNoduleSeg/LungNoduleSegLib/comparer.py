"""Runs the panel's comparison: loads the chosen prior, opens its results, and registers the two scans."""

from collections.abc import Callable

from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule import Assessment
from ctassist.nodule.follow_up.priors import Results
from ctassist.worker.child import WorkerError
from CTAssistLib.dependencies import SetUpError
from LungNoduleSegLib import side_by_side
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.prior_choice import PriorChoice
from LungNoduleSegLib.prior_search import OfferedPrior
from LungNoduleSegLib.worksheet import Volume

REFUSALS = (InputError, WorkerError, SetUpError, OSError, MemoryError)


class Comparer:
    """Runs the steps in turn, without a dialog. It stops once the panel has turned to another CT."""

    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback, choice: PriorChoice) -> None:
        self.declined: Volume | None = None
        """The CT whose comparison was refused, cancelled or removed. It does not start again by itself."""
        self._logic, self._feedback, self._choice = logic, feedback, choice
        self._volume: Volume | None = None
        self._assessment, self._can_run = logic.study(None), False
        self._compared_as: object = None
        """The exam as it was when comparing last began or ended by itself."""

    def turn_to(self, volume: Volume | None, assessment: Assessment, can_run: bool) -> None:
        self._volume, self._assessment, self._can_run = volume, assessment, can_run

    def compare_if_due(self, then: Callable[[], None]) -> bool:
        """Compares a draft with the prior that was found, or again once it has more nodules. Tells if that has begun.

        It asks nothing and leaves the views alone. `then` is called when it has ended, however it has.
        """
        self._choice.finish()
        volume, assessment, chosen = self._volume, self._assessment, self._choice.chosen
        if chosen is None or assessment.signature or self._logic.pendingJobs or not self._can_run:
            return False
        if assessment.follow_up is None:
            is_due = self._choice.is_found and volume is not self.declined
        else:
            is_same_prior = chosen.volume is not None and chosen.volume is self._logic.priorNode(volume)
            is_due = is_same_prior and bool(assessment.unreviewed or not all(map(assessment.match, assessment.entries)))
        if not is_due or self._compared_as == self._exam_state():
            return False
        self._compared_as = self._exam_state()

        def ended(error: Exception | None) -> None:
            self._compared_as = self._exam_state()
            then()
            if error:
                self.declined = volume
                self._feedback.report(error)

        def compare(prior: Volume, remarks: list[str]) -> None:
            # The reader has vouched for a comparison that stands, and may have typed its interval.
            days = assessment.follow_up.interval_days if assessment.follow_up else None

            def done(error: Exception | None) -> None:
                ended(error)
                if not error:
                    self._feedback.say(" ".join([*self.outcome(), *remarks]))

            self.start(prior, days, assessment.follow_up is not None, done)

        self.open_prior(chosen, compare, lambda error, _loaded: ended(error))
        return True

    def open_prior(
        self,
        prior: OfferedPrior,
        opened: Callable[[Volume, list[str]], None],
        failed: Callable[[Exception, Volume | None], None],
    ) -> None:
        """Loads a prior with its results. `failed` also gets its volume, if only the results were at fault."""
        volume = self._volume

        def done(loaded: Volume | None, error: Exception | None) -> None:
            if volume is not self._volume:
                return
            try:
                if error:
                    raise error
                restored = self._logic.restorePrior(loaded, prior)
            except REFUSALS as refusal:
                failed(refusal, loaded)
            else:
                opened(*restored)

        self._feedback.say("" if prior.volume else _("Loading the CT of {date}...").format(date=prior.date))
        try:
            self._logic.startLoadingPrior(prior, done)
        except REFUSALS as refusal:
            failed(refusal, None)

    def start(
        self, prior: Volume, days: float | None, same_patient: bool, ended: Callable[[Exception | None], None]
    ) -> None:
        volume = self._volume

        def done(_assessment: Assessment | None, error: Exception | None) -> None:
            # The comparison may have given either CT its first outlines, which would lie over the CT that is shown.
            for other in {volume, prior} - {self._volume}:
                if not side_by_side.is_shown():
                    self._logic.hideNodulesOf(other)
            if volume is self._volume:
                ended(error)
            elif error:
                self._feedback.report(error)

        try:
            self._feedback.begin()
            self._logic.startComparing(volume, prior, days, same_patient, done)
        except REFUSALS as refusal:
            ended(refusal)
        else:
            self._feedback.say(_("Registering the two scans..."))

    def outcome(self) -> list[str]:
        """Words what comparing has done."""
        follow_up, chosen, texts = self._assessment.follow_up, self._choice.chosen, []
        if follow_up is None:
            return []
        if chosen and self._choice.is_found and chosen.series.results is not Results.SIGNED:
            texts.append(_("The CT of {date} has no signed results.").format(date=chosen.date))
        if self._assessment.unreviewed:
            texts.append(_("Accept or reject each candidate."))
        elif follow_up.links:
            texts.append(_("Look at each proposal side by side, then confirm or change it."))
        else:
            texts.append(_("Neither scan lists a nodule."))
        return texts

    def _exam_state(self) -> object:
        assessment = self._logic.study(self._volume)
        numbers = [each.number for each in assessment.candidates.listed] if assessment.candidates else []
        return (
            self._volume,
            assessment.follow_up is None,
            [each.key for each in assessment.entries if not assessment.match(each)],
            numbers,
        )
