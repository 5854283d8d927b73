"""The panel's controls for describing the selected nodule."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import AXES, BENIGN, LOBES, MAX_COMMENT
from ctassist.nodule.measurement.appearance import TYPES
from CTAssistLib.messages import translated
from CTAssistLib.widgets import Choice, Fold, button, check_box, label, row
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.store import SceneNodule


class DescribeBox:
    def __init__(self, logic: LungNoduleSegLogic, attempt: Callable[[Callable[[], object]], None]) -> None:
        self._logic, self._attempt = logic, attempt
        self._nodule: SceneNodule | None = None
        self.type = Choice(lambda value: self._describe(type=value))
        self.lobe = Choice(lambda value: self._describe(lobe=value))
        self.setting = Choice(self._set_setting)
        self.benign = {mark: check_box(translated(text), self._set_benign) for mark, text in BENIGN.items()}
        self.comment = qt.QLineEdit()
        self.comment.maxLength = MAX_COMMENT
        # Each keystroke is stored, so that none is lost to a change of nodule, a save or an export.
        self.comment.connect("textEdited(QString)", lambda text: self._describe(comment=text))
        self.band = label()
        self.reset_button = button(_("Reset the dragged axes"), self._reset_axes)
        form = qt.QFormLayout()
        for text, control in (
            (_("Type:"), self.type.widget),
            (_("Lobe:"), self.lobe.widget),
            (_("Comment:"), self.comment),
            (_("Setting:"), self.setting.widget),
        ):
            form.addRow(text, control)
        self.fold = Fold(_("Describe"), form, row(*self.benign.values()), self.band, self.reset_button)

    def show(self, nodule: SceneNodule | None, study: Assessment) -> None:
        entry = nodule.entry if nodule else None
        self._nodule, self.fold.body.enabled = nodule, entry is not None
        settings = {
            None: _("Neither"),
            "incidental": _("Incidental (Fleischner 2017)"),
            "screening": _("Screening (Lung-RADS v2022)"),
        }
        self.setting.show(settings, study.setting)
        suggested = translated(TYPES[entry.appearance.suggested_type]) if entry else ""
        unconfirmed = _("Not confirmed (suggested: {type})").format(type=suggested) if entry else ""
        self.type.show({None: unconfirmed, **{k: translated(v) for k, v in TYPES.items()}}, entry and entry.notes.type)
        self.lobe.show(
            {None: _("Not chosen"), **{k: translated(v) for k, v in LOBES.items()}}, entry and entry.notes.lobe
        )
        for mark, box in self.benign.items():
            box.checked = bool(entry and mark in entry.notes.benign)
        # Setting the same text would move the cursor.
        if self.comment.text != (comment := entry.notes.comment if entry else ""):
            self.comment.text = comment
        self.band.text = study.size_band(entry, translated) if entry else ""
        self.reset_button.visible = bool(entry and entry.dragged)

    def _describe(self, **notes: Any) -> None:
        if nodule := self._nodule:
            self._attempt(lambda: self._logic.describe(nodule, **notes))

    def _set_benign(self) -> None:
        self._describe(benign=tuple(mark for mark, box in self.benign.items() if box.checked))

    def _set_setting(self, setting: str | None) -> None:
        if nodule := self._nodule:
            self._attempt(lambda: self._logic.setSetting(nodule.volumeNode, setting))

    def _reset_axes(self) -> None:
        if nodule := self._nodule:
            self._attempt(lambda: [self._logic.setAxis(nodule, kind, None) for kind in AXES])
