"""The panel's controls for comparing with a prior CT. They show the match of the selected row."""

from dataclasses import replace

import qt
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.io.html import picture_at
from ctassist.nodule import Assessment, Match
from ctassist.nodule.follow_up.interval import MAX_INTERVAL_DAYS
from ctassist.nodule.follow_up.matches import ONLY_CURRENT, ONLY_PRIOR, STATUSES, MatchStatus
from ctassist.nodule.guidelines import course
from ctassist.nodule.review.comparing import counterparts
from CTAssistLib.dialogs import choose_folder, confirm, open_path
from CTAssistLib.messages import describe_error, translated
from CTAssistLib.signals import Signal
from CTAssistLib.widgets import (
    Choice,
    column,
    hint,
    pixmap,
    revealer,
    row,
    section,
    set_text,
    tool_button,
)
from LungNoduleSegLib import side_by_side
from LungNoduleSegLib.comparer import Comparer
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.growth_plot import HEIGHT, WIDTH, plot_growth
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.prior_choice import PriorChoice, results_text
from LungNoduleSegLib.prior_search import OfferedPrior
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.table import Row
from LungNoduleSegLib.worksheet import Volume, worksheet_of

PICTURE_SIZE = 128
OUTLINE_IN_PRIOR = "outline in the prior"


class FollowUpBox:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback) -> None:
        self.left_side_by_side = Signal()
        """Emitted when the views should show this CT alone again."""
        self._logic, self._feedback = logic, feedback
        self._volume: Volume | None = None
        self._assessment, self._row = logic.study(None), Row()
        self.prior_selector = PriorChoice()
        self._comparer = Comparer(logic, feedback, self.prior_selector)
        self.compare_if_due = self._comparer.compare_if_due
        self.compare_button = tool_button(_("Compare"), "search", self._compare)
        tip = _("Open the last exam's results as the prior. They bring all earlier rounds.")
        self.results_button = tool_button(_("Results"), "open", lambda: feedback.attempt(self._open_results), tip=tip)
        self.remove_button = tool_button(_("Remove"), "delete", self._remove, tip=_("Remove the comparison"))
        self.interval = qt.QSpinBox()
        self.interval.setRange(0, MAX_INTERVAL_DAYS)
        self.interval.suffix, self.interval.specialValueText = _(" days earlier"), _("Interval in days")
        self.interval.visible = False
        self.counterpart = Choice(self._set_counterpart)
        self.show_button = tool_button(_("Side by side"), "compare", self._toggle_side_by_side, checkable=True)
        self.confirm_button = tool_button(_("Confirm"), "check", self._confirm)
        self.text, self.course, self.plot, self.picture = hint(), hint(), qt.QLabel(), qt.QLabel()
        self.plot.scaledContents = self.picture.scaledContents = True
        self.plot.setFixedSize(WIDTH, HEIGHT)
        self.picture.setFixedSize(PICTURE_SIZE, PICTURE_SIZE)
        self.picture.toolTip = _("The prior scan at this place")
        result, choice = row(self.plot, self.picture), row()
        result.addWidget(self.text, 1)
        choice.addWidget(self.prior_selector.widget, 4)
        choice.addWidget(self.results_button, 1)
        choice.addWidget(self.compare_button, 1)
        choice.addWidget(self.remove_button, 1)
        self._results = column(row(self.show_button, self.counterpart.widget, self.confirm_button), result, self.course)
        self.widget = section("", choice, self.prior_selector.note, self.interval, self._results)
        self._reveal = revealer(self.widget)
        self.prior_selector.changed.connect(self._prior_changed)

    @property
    def is_prior_waiting(self) -> bool:
        """Whether a prior is chosen and not compared, although it has results or this CT has nodules."""
        self.prior_selector.finish()
        chosen, assessment = self.prior_selector.chosen, self._assessment
        if chosen is None or assessment.follow_up:
            return False
        if assessment.entries:
            return True
        then = self._logic.study(chosen.volume)
        return bool(then.entries or (chosen.series.results and not then.signature))

    def close(self) -> None:
        self.prior_selector.close()

    def show(self, volume: Volume | None, assessment: Assessment, selected: Row, can_run: bool) -> None:
        prior = self._logic.priorNode(volume)
        self._volume, self._assessment, self._row = volume, assessment, selected
        self._comparer.turn_to(volume, assessment, can_run)
        self.prior_selector.show(volume, prior, assessment.follow_up.prior_date if assessment.follow_up else None)
        self._show_title()
        self._logic.linkViews()
        self.widget.visible = volume is not None
        self.compare_button.enabled = can_run and not self._logic.pendingJobs
        # A prior that was compared by itself may have its signed results in a folder.
        self.results_button.visible = prior is None or self._logic.study(prior).signature is None
        self.remove_button.visible = self._results.visible = assessment.follow_up is not None
        if assessment.follow_up is None:
            return
        match = selected.match
        self.confirm_button.enabled = bool(match and not match.confirmed)
        self.show_button.enabled = bool(prior or self._stored_prior())
        self.show_button.checked = side_by_side.is_shown()
        self.text.text = assessment.comparison(match, translated)
        self._show_choices()
        finding = selected.nodule.entry if selected.nodule else None
        timeline = assessment.timeline(finding) if finding else None
        self.plot.visible = bool(timeline and timeline.changes)
        if timeline and timeline.changes:
            self.plot.setPixmap(plot_growth(timeline.rounds, self.text.palette.color(qt.QPalette.WindowText)))
        set_text(self.course, course(timeline, translated) if timeline and len(timeline.changes) > 1 else "")
        # The views have no outline of a counterpart that the prior's results do not list, nor of a prior not loaded.
        has_picture = bool(match and match.picture and not match.confirmed and (match.in_retrospect or not prior))
        self.picture.visible = has_picture
        if match and has_picture:
            self.picture.setPixmap(pixmap(picture_at(match.picture)))

    def show_side_by_side(self) -> bool:
        """Shows the selected row's match in the views, if it has one."""
        match = self._row.match
        if match is None or self._logic.priorNode(self._volume) is None:
            return False
        self._feedback.attempt(lambda: self._logic.showSideBySide(self._volume, match))
        return True

    def _show_choices(self) -> None:
        match = self._row.match
        choices: dict[str | None, str] = {}
        if match is None:
            choices[None] = _("Choose")
        if self._row.nodule:
            offered = counterparts(worksheet_of(self._volume), self._row.nodule.segmentId)
            # A signed match may name a nodule that the prior has lost since.
            if match and match.prior and match.before:
                offered[match.prior] = match.before
            for key, nodule in offered.items():
                text = _("Seen in retrospect") if nodule.now.in_retrospect else _("Prior {name}")
                choices[key] = text.format(name=nodule.name)
        for status in ONLY_CURRENT if self._row.nodule else ONLY_PRIOR:
            choices[status] = translated(STATUSES[status])
        if match and match.status == MatchStatus.NEW and self._logic.priorNode(self._volume):
            choices[OUTLINE_IN_PRIOR] = _("It was there: outline it")
        current = None
        if match:
            current = match.prior if match.status == MatchStatus.MATCHED else match.status
        self.counterpart.show(choices, current)

    def _prior_changed(self) -> None:
        """An interval that was typed for one pair of scans must not serve another."""
        self.interval.value, self.interval.visible = 0, False
        self._show_title()

    def _show_title(self) -> None:
        """The section is mostly closed, so its heading tells of the prior."""
        chosen, follow_up = self.prior_selector.chosen, self._assessment.follow_up
        if follow_up:
            date = follow_up.prior_date
            title = _("Compared with the CT of {date}").format(date=date) if date else _("Compared with a prior CT")
        elif chosen and self.prior_selector.is_found:
            title = _("Compare with the CT of {date} ({results})").format(
                date=chosen.date, results=results_text(chosen)
            )
        else:
            title = _("Compare with a prior CT")
        self.widget.text = title

    def _stored_prior(self) -> OfferedPrior | None:
        """Gives the prior that a stored comparison names by its date, if it is not at hand yet."""
        chosen, follow_up = self.prior_selector.chosen, self._assessment.follow_up
        is_named = chosen and follow_up and self.prior_selector.is_found and chosen.date == follow_up.prior_date
        return chosen if is_named else None

    def _open_results(self) -> None:
        folder = choose_folder(self.widget, _("Open the results of the last exam"))
        if folder is None:
            return
        try:
            prior = self._logic.openPriorResults(folder)
        except InputError as error:
            title = _("Choose the CT of these results, or one of its DICOM files")
            path = open_path(self.widget, title) if error.kind == "which_ct" else None
            if path is None:
                raise
            prior = self._logic.openPriorResults(folder, path)
        self.prior_selector.setCurrentNode(prior)

    def _compare(self) -> None:
        self.prior_selector.finish()
        chosen = self.prior_selector.chosen
        if chosen is None:
            self._feedback.say(_("Choose a prior CT first."))
            return
        question = _("These results are signed. If the comparison comes out otherwise, an amendment starts. Compare?")
        if self._assessment.signature and not confirm(question):
            return

        def failed(error: Exception, loaded: Volume | None) -> None:
            self._feedback.report(error)
            if loaded and confirm(_("{problem} Compare without them?").format(problem=describe_error(error))):
                self._compare_with(loaded, [])

        self._comparer.open_prior(chosen, self._compare_with, failed)

    def _compare_with(self, prior: Volume, remarks: list[str], same_patient: bool = False) -> None:
        def ended(error: Exception | None) -> None:
            if error is None:
                self._prior_changed()
                self._feedback.attempt(lambda: self._logic.showSideBySide(self._volume, self._row.match))
                self._feedback.say(" ".join([*self._comparer.outcome(), *remarks]))
                self._reveal()
                return
            self._feedback.report(error)
            kind = error.kind if isinstance(error, InputError) else ""
            if kind == "needs_interval":
                self.interval.visible = True
            elif kind in ("other_patient", "other_anatomy") and confirm(describe_error(error)):
                self._compare_with(prior, remarks, same_patient=True)

        self._comparer.start(prior, self.interval.value or None, same_patient, ended)

    def _toggle_side_by_side(self) -> None:
        stored = self._stored_prior()
        if not self.show_button.checked:
            self.left_side_by_side.emit()
        elif self._logic.priorNode(self._volume):
            self._feedback.attempt(lambda: self._logic.showSideBySide(self._volume, self._row.match))
        elif stored:
            self._comparer.open_prior(stored, self._attach, lambda error, _loaded: self._feedback.report(error))

    def _attach(self, prior: Volume, remarks: list[str]) -> None:
        def show() -> None:
            self._logic.attachPrior(self._volume, prior)
            self._logic.showSideBySide(self._volume, self._row.match)
            self._feedback.say(" ".join(remarks))

        self._feedback.attempt(show)

    def _confirm(self) -> None:
        match = self._row.match
        if match:
            self._confirm_as(match)

    def _confirm_as(self, match: Match) -> None:
        self._feedback.edit(lambda: self._logic.confirm(self._volume, match))
        # The growth plot has made the section longer.
        self._reveal()

    def _remove(self) -> None:
        assessment = self._logic.study(self._volume)
        has_answers = assessment.follow_up and any(match.confirmed for match in assessment.follow_up.links)
        if (
            has_answers
            and not assessment.signature
            and not confirm(_("Remove the comparison, with all that you confirmed?"))
        ):
            return
        if self._feedback.may_amend():
            self._comparer.declined = self._volume
            self._logic.removeComparison(self._volume)
            self.left_side_by_side.emit()

    def _set_counterpart(self, choice: str | None) -> None:
        nodule, match = self._row.nodule, self._row.match
        if choice is None:
            return
        if nodule and choice == OUTLINE_IN_PRIOR:
            self._feedback.edit(lambda: self._logic.startMeasuringInRetrospect(nodule, self._outlined))
        elif nodule and choice in ONLY_CURRENT:
            self._confirm_as(Match(choice, nodule.segmentId, None))
        elif nodule:
            self._confirm_as(Match(MatchStatus.MATCHED, nodule.segmentId, choice))
        elif match:
            self._confirm_as(replace(match, status=choice))

    def _outlined(self, _nodule: SceneNodule | None, error: Exception | None) -> None:
        if error:
            self._feedback.report(error)
        else:
            self._feedback.say(_("Check the outline in the picture, then confirm or change the match."))
            self._reveal()
