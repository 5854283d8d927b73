"""The panel's controls for searching the chest, and for going through the candidates."""

from collections.abc import Callable
from functools import partial

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment
from ctassist.nodule.lungs import Side
from ctassist.nodule.review.candidates import CANDIDATE_STATES, CandidateList, CandidateState, ListedCandidate
from CTAssistLib.dialogs import confirm
from CTAssistLib.messages import translated
from CTAssistLib.signals import Signal
from CTAssistLib.widgets import highlight, hint, read_only_table, row, section, set_rows, set_text, tool_button, warning
from LungNoduleSegLib.candidate_ring import show_ring
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import Volume, worksheet_of

NAME, SIDE, SIZE, SCORE, STATE = range(5)
ROWS_SHOWN = 8


class CandidateBox:
    """Accept and Reject act on the selected candidate, and one is selected only while the views were sent to it."""

    def __init__(
        self,
        logic: LungNoduleSegLogic,
        feedback: Feedback,
        chosen_prior: Callable[[], Volume | None],
        compare: Callable[[Callable[[], None]], bool],
    ) -> None:
        """`compare` tells whether it has begun a comparison, after which it calls what it is given."""
        self.reviewed = Signal()
        """Emitted when no candidate is left, after a search or a decision."""
        self.looking = Signal()
        """Emitted before the views go to a candidate."""
        self.accepted = Signal()
        """Emits the new nodule."""
        self.decided = Signal()
        """Emits a function that takes the decision back."""
        self.selected_anew = Signal()
        """Emitted when the views have gone to a candidate, or away from it."""
        self.turning = Signal()
        """Emits the CT to work on, and its prior or None."""
        self._logic, self._feedback, self._chosen_prior = logic, feedback, chosen_prior
        self._compare = compare
        self._volume: Volume | None = None
        self._candidates: CandidateList | None = None
        self._pair: tuple[Volume, Volume] | None = None
        """A CT and its prior, whose candidates are gone through together."""
        self._number: int | None = None
        self._last_number: int | None = None
        self._is_signed = self._is_filling = self._can_run = self.has_next = False

        tip = _("Search the chest, and a chosen prior, for candidates")
        self.find_button = tool_button(_("Find nodules"), "search", self._find, tip=tip)
        self.next_button = tool_button(_("Next"), "next", self.go_to_next, "C", tip=_("The next unreviewed candidate"))
        self.accept_button = tool_button(_("Accept"), "check", self._accept, "A", tip=_("Outline it as a nodule"))
        self.reject_button = tool_button(_("Reject"), "reject", self._reject, "D", tip=_("It is not a nodule"))
        self.reopen_button = tool_button(_("Reopen"), "undo", self._reopen, tip=_("Make it unreviewed again"))
        self.other_button = tool_button("", "compare", self._turn_to_other)
        self.table = read_only_table([_("Candidate"), _("Side"), _("Rough size"), _("Score"), _("Decision")])
        self.table.horizontalHeader().stretchLastSection = True
        self.table.connect("itemSelectionChanged()", self._row_chosen)
        self.table.connect("cellClicked(int,int)", lambda: self._row_chosen())
        self.cautions, self.limits = warning(), hint()
        buttons = row(self.next_button, self.accept_button, self.reject_button, self.reopen_button)
        self.widget = section("", buttons, self.table, self.cautions, self.limits, self.other_button)
        self.widget.connect("contentsCollapsed(bool)", lambda _collapsed: self.deselect())

    @property
    def selected(self) -> ListedCandidate | None:
        return next((candidate for candidate in self._listed() if candidate.number == self._number), None)

    @property
    def is_reviewing(self) -> bool:
        """Whether the list is open, and Next has somewhere to go."""
        return not self.widget.collapsed and self.has_next

    def show(self, volume: Volume | None, assessment: Assessment, can_run: bool) -> None:
        if volume is not self._volume:
            self._number = self._last_number = None
        self._volume, self._candidates, self._can_run = volume, assessment.candidates, can_run
        self._is_signed = assessment.signature is not None
        if self._pair and (volume not in self._pair or not all(node.GetScene() for node in self._pair)):
            self._pair = None
        prior = self._logic.priorNode(volume)
        if self._pair is None and prior:
            self._pair = volume, prior
        self.find_button.enabled = can_run and not self._logic.pendingJobs
        self.widget.visible = assessment.candidates is not None
        had_next, self.has_next = self.has_next, False
        if assessment.candidates:
            self._show_list(assessment, assessment.candidates)
        if had_next:
            self._close_if_done()
        self._show_selection()

    def deselect(self) -> None:
        """Call it when the views go elsewhere."""
        self._number = None
        self._show_selection()

    def _listed(self) -> tuple[ListedCandidate, ...]:
        return self._candidates.listed if self._candidates else ()

    def _other(self) -> Volume | None:
        """Gives the other CT of the pair, if that was searched."""
        if self._pair is None:
            return None
        other = self._pair[1] if self._volume is self._pair[0] else self._pair[0]
        return other if self._logic.study(other).candidates else None

    def _show_list(self, assessment: Assessment, candidates: CandidateList) -> None:
        is_prior = self._pair is not None and self._volume is self._pair[1]
        title = _("Prior's candidates: {count} to review") if is_prior else _("Candidates: {count} to review")
        self.widget.text = title.format(count=len(candidates.having(CandidateState.UNREVIEWED)))
        can_miss, *cautions = candidates.limits(translated)
        self.limits.text = can_miss if candidates.listed else f"{candidates.tally(translated)} {can_miss}"
        set_text(self.cautions, " ".join(cautions))
        other = self._other()
        self.other_button.visible = other is not None
        waiting = self._logic.study(other).unreviewed if other else []
        self.has_next = bool(candidates.next_unreviewed() or waiting or (other and is_prior))
        if other:
            text = _("Go to the current CT: {count} to review") if is_prior else _("Go to the prior: {count} to review")
            self.other_button.text = text.format(count=len(waiting))

        self._is_filling = True
        self.table.visible = bool(candidates.listed)
        set_rows(self.table, len(candidates.listed), limit=ROWS_SHOWN)
        for index, candidate in enumerate(candidates.listed):
            for place, text in _cells(candidate, assessment.rejected_before(candidate, translated)).items():
                # Qt measures a whole column for each cell that is set, which takes seconds in a long list.
                shown = self.table.item(index, place)
                if shown is not None and shown.text() == text:
                    continue
                item = qt.QTableWidgetItem(text)
                if place == STATE and candidate.state is CandidateState.UNREVIEWED:
                    highlight(item)
                self.table.setItem(index, place, item)
        self._is_filling = False

    def _show_selection(self) -> None:
        candidate, is_idle = self.selected, not self._logic.pendingJobs
        self._is_filling = True
        if candidate is None:
            self.table.setCurrentCell(-1, -1)
        else:
            self.table.setCurrentCell(self._listed().index(candidate), NAME)
        self._is_filling = False
        is_open = candidate is not None and candidate.finding is None
        is_rejected = candidate is not None and candidate.state is CandidateState.REJECTED
        self.next_button.enabled = is_idle
        self.accept_button.enabled = is_open and is_idle and self._can_run
        self.reject_button.enabled = is_open and is_idle and not is_rejected
        self.reopen_button.enabled = (
            is_idle and candidate is not None and candidate.state is not CandidateState.UNREVIEWED
        )
        # A nodule has its outline.
        show_ring(candidate if is_open else None)
        self.selected_anew.emit()

    def _find(self) -> None:
        volume, prior = self._volume, self._chosen_prior() or self._logic.priorNode(self._volume)
        if self._is_signed and not confirm(
            _("These results are signed. A search that finds more starts an amendment. Search?")
        ):
            return
        prior = None if prior is volume else prior

        def done(_candidates: list[ListedCandidate] | None, error: Exception | None) -> None:
            if volume is self._volume:
                self._pair = (volume, prior) if prior else self._pair
                self._searched(prior, error)
            elif error:
                self._feedback.report(error)

        def start() -> None:
            self._feedback.begin()
            self._feedback.say(_("Searching both CTs...") if prior else _("Searching the chest..."))
            self._logic.startFinding(volume, done, prior)

        self._feedback.attempt(start)

    def _searched(self, prior: Volume | None, error: Exception | None) -> None:
        self._logic.update()
        if error:
            self._feedback.report(error)
            return

        def begin() -> None:
            self.widget.collapsed, self._last_number = False, None
            self.go_to_next()
            self._tell_if_reviewed()

        # Comparing first lists last year's nodules, and notes which candidates were rejected then.
        if (prior and not self._logic.study(prior).signature) or not self._compare(begin):
            begin()
            if prior and self._logic.study(prior).signature:
                self._feedback.say(_("The prior is signed off, so it was not searched."))

    def _tell_if_reviewed(self) -> None:
        if not self.has_next:
            self.reviewed.emit()

    def go_to_next(self) -> None:
        """Goes to the next unreviewed candidate, of this CT and then of the other. It ends on the current CT."""
        candidate = self._candidates.next_unreviewed(self._last_number) if self._candidates else None
        other = self._other()
        if candidate:
            self._look_at(candidate.number)
        elif other and self._logic.study(other).unreviewed:
            self._turn_to_other()
        else:
            if other and self._pair and other is self._pair[0]:
                self._turn_to_other()
            self.deselect()
            self._feedback.say(_("No candidate is left to review. Read the whole scan, too."))
            self._close_if_done()

    def _close_if_done(self) -> None:
        """Makes room for the next steps. A search without candidates stays open, for its cautions."""
        if self._listed() and not self.has_next:
            self.widget.collapsed = True

    def _turn_to_other(self) -> None:
        pair = self._pair
        if pair is None:
            return
        to_prior = self._volume is pair[0]
        self.turning.emit(*((pair[1], None) if to_prior else pair))
        candidate = self._candidates.next_unreviewed() if self._candidates else None
        if candidate:
            self._look_at(candidate.number)
        self._feedback.say(_("This is the PRIOR CT.") if to_prior else _("This is the current CT again."))

    def _row_chosen(self) -> None:
        index = self.table.currentRow()
        if not self._is_filling and 0 <= index < len(self._listed()):
            self._look_at(self._listed()[index].number)

    def _look_at(self, number: int) -> None:
        self._feedback.say("")
        self.widget.collapsed = False
        self.looking.emit()
        self._number = self._last_number = number
        self._show_selection()
        if self.selected:
            self._logic.jumpToCandidate(self.selected)

    def _accept(self) -> None:
        volume, candidate = self._volume, self.selected
        if candidate is None:
            return

        def done(nodule: SceneNodule | None, error: Exception | None) -> None:
            if error:
                self._feedback.report(error)
            elif nodule and volume is self._volume:
                self.accepted.emit(nodule)
                self.decided.emit(partial(self._take_back, volume, candidate))
                text = _("Candidate {number} is {name}. Check its outline.")
                self._feedback.say(text.format(number=candidate.number, name=nodule.name))
                self._tell_if_reviewed()
            else:
                self._logic.hideNodulesOf(volume)

        self._feedback.edit(lambda: self._logic.startAccepting(volume, candidate.number, done))

    def _reject(self) -> None:
        volume, candidate = self._volume, self.selected
        if candidate is None:
            return

        def reject() -> None:
            self._logic.rejectCandidate(volume, candidate.number)
            self.decided.emit(partial(self._take_back, volume, candidate))
            # The other CT comes only with Next, so that Undo still takes this decision back.
            following = self._candidates.next_unreviewed(candidate.number) if self._candidates else None
            if following:
                self._look_at(following.number)
            text = _("Rejected candidate {number}.") if following else _("Rejected candidate {number}, the last one.")
            self._feedback.say(text.format(number=candidate.number))
            self._tell_if_reviewed()

        self._feedback.edit(reject)

    def _reopen(self) -> None:
        volume, candidate = self._volume, self.selected
        if candidate is None:
            return

        def reopen() -> None:
            self._logic.reopenCandidate(volume, candidate.number)
            if candidate.finding and candidate.state is CandidateState.ACCEPTED:
                self.decided.emit(lambda: self.accepted.emit(self._logic.restoreNodule(volume)))
                self._feedback.say(_("Deleted {name}. Undo brings it back.").format(name=candidate.finding.name))
            elif candidate.state is CandidateState.REJECTED:
                self.decided.emit(lambda: self._logic.rejectCandidate(volume, candidate.number))

        self._feedback.edit(reopen)

    def _take_back(self, volume: Volume, before: ListedCandidate) -> None:
        deleted = worksheet_of(volume).deleted
        count = len(deleted)
        self._logic.reopenCandidate(volume, before.number)
        # Undo goes on to what was done before, which may be another nodule's deletion.
        del deleted[count:]
        if before.state is CandidateState.REJECTED:
            self._logic.rejectCandidate(volume, before.number)
        self._look_at(before.number)


def _cells(candidate: ListedCandidate, rejected_before: str) -> dict[int, str]:
    sides = {Side.LEFT: _("Left"), Side.RIGHT: _("Right"), None: "?"}
    state = translated(CANDIDATE_STATES[candidate.state])
    if rejected_before and candidate.state is CandidateState.UNREVIEWED:
        state = f"{state} ({rejected_before})"
    return {
        NAME: str(candidate.number),
        SIDE: sides[candidate.place.side],
        SIZE: _("{mm} mm").format(mm=round(candidate.diameter_mm)),
        SCORE: f"{candidate.score:.2f}",
        STATE: f"{state}: {candidate.finding.name}" if candidate.finding else state,
    }
