"""The panel's controls for comparing with a prior CT."""

from dataclasses import replace
from typing import TYPE_CHECKING

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.follow_up import MAX_INTERVAL_DAYS, STATUSES, Match
from ctassist.nodule.export.style import LUNG_WINDOW_HU
from CTAssistLib.messages import translated
from CTAssistLib.views import set_default_window
from CTAssistLib.widgets import Choice, Fold, button, highlight, label, node_selector, read_only_table, row, set_rows
from LungNoduleSegLib.logic import Volume

if TYPE_CHECKING:
    from LungNoduleSegLib.panel import Panel


class FollowUpBox:
    def __init__(self, panel: "Panel") -> None:
        self._panel, self._logic = panel, panel.logic
        self._volume: Volume | None = None
        self._study: Assessment | None = None
        self._links: list[Match] = []
        self.prior_selector = node_selector("vtkMRMLScalarVolumeNode", _("Choose a prior CT"))
        self.compare_button = button(_("Compare"), self._compare)
        self.interval = qt.QSpinBox()
        self.interval.setRange(0, MAX_INTERVAL_DAYS)
        self.interval.suffix, self.interval.specialValueText = _(" days earlier"), _("Interval in days")
        self.interval.visible = False
        self.table = read_only_table([_("This CT"), _("Prior CT"), _("Result"), _("Status")])
        self.counterpart = Choice(self._set_counterpart)
        self.show_button = button(_("Side by side"), self._side_by_side)
        self.confirm_button = button(_("Confirm"), self._confirm)
        self.remove_button = button(_("Remove comparison"), self._remove)
        self.text = label()
        actions = row(self.show_button, self.counterpart.widget, self.confirm_button)
        self._results = (
            self.table,
            self.show_button,
            self.counterpart.widget,
            self.confirm_button,
            self.text,
            self.remove_button,
        )
        self.fold = Fold(
            _("Follow up"),
            row(self.prior_selector, self.interval, self.compare_button),
            self.table,
            actions,
            self.text,
            self.remove_button,
        )
        self.prior_selector.connect("currentNodeChanged(vtkMRMLNode*)", self._prior_changed)
        self.table.connect("itemSelectionChanged()", self._show_link)
        self.table.connect("cellClicked(int,int)", self._side_by_side)

    @property
    def link(self) -> Match | None:
        index = self.table.currentRow()
        return self._links[index] if 0 <= index < len(self._links) else None

    def close(self) -> None:
        self.prior_selector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._prior_changed)
        self.prior_selector.setMRMLScene(None)

    def show(self, volume: Volume | None, study: Assessment, can_run: bool) -> None:
        if volume is not self._volume:
            self.prior_selector.setCurrentNode(self._logic.priorNode(volume))
            self._prior_changed()
        self._volume, self._study, self._links = volume, study, []
        if follow_up := study.follow_up:
            self._links = [
                study.link(entry) or Match("", entry.key, None, None) for entry in study.entries
            ] + study.gone
        self.compare_button.enabled = can_run and not self._logic.pendingJobs
        for control in self._results:
            control.visible = follow_up is not None
        set_rows(self.table, len(self._links))
        for index, link in enumerate(self._links):
            cells = [
                study.entry(link.current).name if link.current else "",
                link.before.name if link.before else "",
                translated(STATUSES.get(link.status, "")),
                _("Confirmed") if link.confirmed else _("Proposed") if link.status else _("Not compared"),
            ]
            for column, text in enumerate(cells):
                self.table.setItem(index, column, qt.QTableWidgetItem(text))
            if not link.confirmed:
                highlight(self.table.item(index, 3))
        if self._links and self.link is None:
            self.table.setCurrentCell(0, 0)
        self._show_link()

    def _show_link(self) -> None:
        link, study, prior = self.link, self._study, self._logic.priorNode(self._volume)
        self.confirm_button.enabled = bool(link and link.status and not link.confirmed)
        self.show_button.enabled = bool(link and prior)
        if link is None or study is None:
            self.text.text = ""
            self.counterpart.show({}, None)
            return
        self.text.text = study.comparison(link if link.status else None, translated)
        statuses = ("new", "outside-prior") if link.current else ("resolved", "outside-current")
        choices: dict[str | None, str] = {} if link.status else {None: _("Choose")}
        if link.current:
            names = {link.prior: link.before.name} if link.before else {}
            names |= {nodule.segmentId: nodule.name for nodule in self._logic.nodules(prior) if nodule.entry}
            choices |= {key: _("Prior {name}").format(name=name) for key, name in names.items()}
        choices |= {status: translated(STATUSES[status]) for status in statuses}
        self.counterpart.show(choices, link.prior if link.status == "matched" else link.status or None)

    def _prior_changed(self) -> None:
        """An interval that was typed for one pair of scans must not serve another."""
        self.interval.value, self.interval.visible = 0, False

    def _compare(self, same_patient: bool = False) -> None:
        panel, volume, prior = self._panel, self._volume, self.prior_selector.currentNode()

        def done(study: Assessment | None, error: Exception | None) -> None:
            if error:
                panel.report(error)
            elif volume is self._volume:
                panel.say(_("Look at each proposal side by side, then confirm or change it."))
                self._side_by_side()

        if prior is None:
            panel.say(_("Choose a prior CT first."))
            return
        with panel.reporting():
            try:
                self._logic.startComparing(volume, prior, self.interval.value or None, same_patient, done)
                panel.say(_("Registering the two scans..."))
            except InputError as error:
                if error.kind == "other_patient" and slicer.util.confirmOkCancelDisplay(
                    _("The two scans have different patient IDs. Are they of the same patient?")
                ):
                    self._compare(same_patient=True)
                    return
                if error.kind == "needs_interval":
                    self.interval.visible = True
                raise

    def _side_by_side(self) -> None:
        if (link := self.link) and (prior := self._logic.priorNode(self._volume)):
            for volume in (self._volume, prior):
                set_default_window(volume, LUNG_WINDOW_HU)
            self._panel.attempt(lambda: self._logic.showSideBySide(self._volume, link))

    def _confirm(self) -> None:
        if link := self.link:
            self._panel.attempt(lambda: self._logic.confirm(self._volume, link))

    def _remove(self) -> None:
        self._logic.removeComparison(self._volume)
        self._panel.show_ct(self._volume)

    def _set_counterpart(self, choice: str | None) -> None:
        link, logic = self.link, self._logic
        if link is None or choice is None:
            return
        if link.current is None or choice == link.prior:
            self._panel.attempt(
                lambda: logic.confirm(self._volume, replace(link, status=choice if choice in STATUSES else link.status))
            )
            return
        nodule = next(nodule for nodule in logic.nodules(self._volume) if nodule.segmentId == link.current)
        priors = {nodule.segmentId: nodule for nodule in logic.nodules(logic.priorNode(self._volume))}
        self._panel.attempt(lambda: logic.setCounterpart(nodule, priors.get(choice, choice)))
