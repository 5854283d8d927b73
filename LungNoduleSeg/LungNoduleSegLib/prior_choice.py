"""The list of a CT's priors, with the latest chosen."""

import time
from collections.abc import Generator

import qt
from slicer.i18n import tr as _

from ctassist.nodule.follow_up.priors import Results
from CTAssistLib.signals import Signal
from CTAssistLib.widgets import Choice, hint, set_text
from LungNoduleSegLib.prior_search import OfferedPrior, Priors, search, search_state
from LungNoduleSegLib.worksheet import Volume

STEP_S = 0.03
"""How long the search may run before the application has its turn."""
NO_PRIOR, SHOW_OTHERS = "none", "others"


class PriorChoice:
    def __init__(self) -> None:
        self.changed = Signal()
        """Emitted when another prior is chosen, for whatever reason."""
        self._choice = Choice(self._activated)
        self.widget, self.note = self._choice.widget, hint()
        self.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self._volume: Volume | None = None
        self._compared: Volume | None = None
        self._compared_date: str | None = None
        self._picked: Volume | str | None = None
        """The reader's own choice: a volume, a series' key, or NO_PRIOR."""
        self._priors, self._shows_others = Priors(), False
        self._state: object = None
        self._shown: object = None
        self._steps: Generator[None, None, Priors] | None = None
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._search_on)

    @property
    def chosen(self) -> OfferedPrior | None:
        """The reader's own choice, or else the prior that was compared with, or else the latest."""
        wanted = self._picked or self._compared
        if wanted:
            return next((each for each in self._all() if wanted in (each.volume, each.series.key)), None)
        return next((each for each in self._priors.found if self._compared_date in (None, each.date)), None)

    @property
    def is_found(self) -> bool:
        """Whether the headers vouch for the chosen one."""
        return self.chosen in self._priors.found

    def currentNode(self) -> Volume | None:
        """Gives the chosen prior if it is loaded, unless it was only found and nobody has asked for it yet."""
        chosen = self.chosen
        return chosen.volume if chosen and (self._picked or self._compared) else None

    def setCurrentNode(self, prior: Volume | None) -> None:
        self._picked = prior or NO_PRIOR
        self.finish()

    def show(self, volume: Volume | None, compared: Volume | None, compared_date: str | None) -> None:
        """Takes the CT, with its comparison's prior if that is loaded, and the date of that if it has a comparison."""
        if volume is not self._volume:
            self._priors, self._shows_others = Priors(), False
        if volume is not self._volume or (compared and compared is not self._compared):
            self._picked = None
        self._volume, self._compared, self._compared_date = volume, compared, compared_date
        self._restart_if_stale()
        self._search_on()

    def finish(self) -> None:
        """Waits for the search."""
        self._restart_if_stale()
        self._search_on(seconds=float("inf"))

    def close(self) -> None:
        self._timer.stop()
        self._steps = self._volume = None

    def _all(self) -> tuple[OfferedPrior, ...]:
        return self._priors.found + self._priors.unidentified + self._priors.others

    def _restart_if_stale(self) -> None:
        state = search_state(self._volume) if self._volume else None
        if state != self._state:
            self._state, self._steps = state, search(self._volume) if self._volume else None

    def _search_on(self, seconds: float = STEP_S) -> None:
        self._timer.stop()
        end = time.monotonic() + seconds
        try:
            while self._steps and time.monotonic() < end:
                next(self._steps)
        except StopIteration as result:
            # A search that failed has ended too, without a result.
            self._priors, self._steps = result.value or Priors(), None
        if self._steps:
            self._timer.start(0)
        self._show_list()

    def _activated(self, key: str | None) -> None:
        if key == SHOW_OTHERS:
            self._shows_others = True
        else:
            self._picked = next((each.volume for each in self._all() if each.series.key == key), None) or key
        self._show_list()
        if key == SHOW_OTHERS:
            self.widget.showPopup()

    def _show_list(self) -> None:
        priors, chosen = self._priors, self.chosen
        texts: dict[str | None, str] = {each.series.key: _title(each) for each in priors.found}
        texts |= {each.series.key: _name(each) for each in priors.unidentified}
        is_empty = not texts
        texts |= {each.series.key: _name(each) for each in priors.others if self._shows_others or each is chosen}
        if priors.others and not self._shows_others:
            texts[SHOW_OTHERS] = _("Other loaded volumes...")
        if self._steps and is_empty:
            texts[NO_PRIOR] = _("Looking for priors...")
        elif chosen:
            texts[NO_PRIOR] = _("No prior")
        else:
            texts[NO_PRIOR] = _("No prior was found") if is_empty else _("Choose a prior CT")
        self._choice.show(texts, chosen.series.key if chosen else NO_PRIOR)
        set_text(self.note, " ".join(self._notes(chosen)))
        shown = self._volume, chosen and chosen.series.key, chosen and chosen.series.results
        if shown != self._shown:
            self._shown = shown
            self.changed.emit()

    def _notes(self, chosen: OfferedPrior | None) -> list[str]:
        notes, found = [], self._priors.found
        if chosen and chosen in found and chosen.series.results is not Results.SIGNED:
            if chosen.series.results is Results.DRAFT:
                notes.append(_("The prior's results are only a draft."))
            else:
                notes.append(_("The prior has no results here."))
            signed = [each.date for each in found if each.series.results is Results.SIGNED]
            if signed:
                notes.append(_("The CT of {date} has signed ones.").format(date=signed[0]))
            else:
                notes.append(_("If a folder has signed ones, press Results."))
        if self._priors.has_id_twin:
            notes.append(_("An earlier CT with this ID is left out: its name, birth date, sex or issuer differs."))
        return notes


def results_text(prior: OfferedPrior) -> str:
    texts = {Results.SIGNED: _("signed"), Results.DRAFT: _("draft"), Results.NONE: _("no results")}
    return str(texts[prior.series.results])


def _title(prior: OfferedPrior) -> str:
    series, parts = prior.series, [prior.date, results_text(prior)]
    if series.thickness_mm:
        parts.append(_("{mm} mm").format(mm=f"{series.thickness_mm:.3g}"))
    if series.info.series_number:
        parts.append(_("series {number}").format(number=series.info.series_number))
    return " \N{MIDDLE DOT} ".join(parts)


def _name(prior: OfferedPrior) -> str:
    assert prior.volume
    patient_id = prior.series.info.patient_id
    parts = prior.date, _("ID {id}").format(id=patient_id) if patient_id else "", prior.volume.GetName()
    return " \N{MIDDLE DOT} ".join(filter(None, parts))
