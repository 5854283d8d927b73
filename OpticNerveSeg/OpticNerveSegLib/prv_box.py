"""PRV margins, and the site's own names, colours and margins."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import qt
from slicer.i18n import tr as _

from ctassist import optic
from ctassist.optic import OpticContours
from ctassist.optic.review.descriptions import prv_text
from ctassist.optic.review.margin import MAX_MARGIN_MM, Margin, MarginLike, Rounding, checked_margin
from ctassist.optic.structures import COMBINED, GROUPS
from CTAssistLib import dialogs
from CTAssistLib.messages import translated
from CTAssistLib.widgets import Choice, button, check_box, column, hint, row, section, set_text, tool_button
from OpticNerveSegLib.context import Context

PREFERENCES_SETTING = "CTAssist/OpticPreferences"
DEFAULT_MARGIN_MM, MIN_MARGIN_MM = 3.0, 0.5


def site_preferences() -> Path | None:
    """Returns the file that the panel applies to new contours."""
    text = qt.QSettings().value(PREFERENCES_SETTING)
    return Path(text) if text else None


def title_of(group: str) -> str:
    return translated(GROUPS[group].title)


class MarginRow:
    """The PRVs of one group of organs. Unless margins are by axis, only `margin` is shown, the first of `fields`."""

    def __init__(self, organs: str, on_changed: Callable[["MarginRow"], None]) -> None:
        self.organs = organs
        self.names = [structure.name for structure in GROUPS[organs].structures]
        if organs == "pathway":
            self.names.append(COMBINED.name)
        self.box = check_box(title_of(organs), lambda: on_changed(self))
        self.fields = [_margin_field(lambda: on_changed(self) if self.box.checked else None) for _axis in range(3)]
        self.margin = self.fields[0]
        self.widget = column(row(self.box, *self.fields))
        self._by_axis = False
        self._shown_mm: Margin | None = None

    @property
    def margin_mm(self) -> list[float] | None:
        if not self.box.checked:
            return None
        return [field.value if self._by_axis else self.margin.value for field in self.fields]

    def show(self, contours: OpticContours | None, by_axis: bool, force: bool = False) -> None:
        """Leaves the fields alone unless the margin has changed, as the user may be typing in one."""
        margins_mm = contours.margins_mm if contours else {}
        margin_mm = next((margins_mm[name] for name in self.names if name in margins_mm), None)
        is_present = bool(contours and contours.record.structures.keys() & self.names)
        self.box.checked = margin_mm is not None
        self.widget.enabled, self.widget.visible = is_present, is_present or self.organs == "pathway"
        is_new = margin_mm is not None and (force or margin_mm != self._shown_mm)
        values = np.broadcast_to(self.margin.value if margin_mm is None else margin_mm, 3).tolist()
        for field, value, prefix in zip(self.fields, values, (_("LR "), _("AP "), _("SI ")), strict=True):
            field.blockSignals(True)
            if by_axis != self._by_axis:
                field.prefix, field.minimum = (prefix, 0.0) if by_axis else ("", MIN_MARGIN_MM)
            if is_new or by_axis != self._by_axis:
                field.value = value
            field.blockSignals(False)
            field.visible = by_axis or field is self.margin
        self._shown_mm, self._by_axis = margin_mm, by_axis


def _margin_field(on_changed: Callable[[], None]) -> qt.QDoubleSpinBox:
    field = qt.QDoubleSpinBox()
    field.setRange(MIN_MARGIN_MM, MAX_MARGIN_MM)
    field.decimals, field.singleStep = 1, 0.5
    field.value, field.suffix = DEFAULT_MARGIN_MM, _(" mm")
    # Otherwise the 2 of 2.5 would be applied, and the field rewritten, before the rest is typed.
    field.keyboardTracking = False
    field.connect("valueChanged(double)", lambda _value: on_changed())
    return field


class PrvBox:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._is_asking = False
        self.rows = {word: MarginRow(word, self._set_margin) for word in GROUPS}
        self.by_axis_box = check_box(_("Margins by axis"), self._toggle_axes)
        self.by_axis_box.toolTip = _("Left-right (LR), front-back (AP) and up-down (SI)")
        self.rounding = Choice(self._set_rounding)
        self.combined_box = check_box(_("Also export the nerves and chiasm as one structure"), self._set_combined)
        self.achieved, self.site = hint(), hint()
        self.save_button = tool_button(
            _("Save as site's"),
            "save",
            lambda: context.attempt(self._save_preferences),
            tip=_("New contours will get these names, colours and margins"),
        )
        self.load_button = tool_button(_("Use a file"), "open", lambda: context.attempt(self._load_preferences))
        self.defaults_button = button(_("Use TG-263"), lambda: self._use(None))
        self.widget = section(
            _("PRVs and site preferences"),
            *(margin_row.widget for margin_row in self.rows.values()),
            row(self.by_axis_box, self.rounding.widget),
            self.combined_box,
            self.achieved,
            row(self.save_button, self.load_button, self.defaults_button),
            self.site,
        )

    def show(self, contours: OpticContours | None) -> None:
        if not self._is_asking:
            if contours and any(isinstance(margin_mm, tuple) for margin_mm in contours.margins_mm.values()):
                self.by_axis_box.checked = True
            for margin_row in self.rows.values():
                margin_row.show(contours, self.by_axis_box.checked)
        roundings: dict[str | None, str] = {
            Rounding.OUTWARD: _("Round outward to whole slices"),
            Rounding.NEAREST: _("Round to the nearest slice"),
        }
        self.rounding.show(roundings, contours.record.rounding if contours else Rounding.OUTWARD)
        self.rounding.widget.enabled = self.by_axis_box.enabled = contours is not None
        self.combined_box.checked = bool(contours and contours.record.combined)
        self.combined_box.enabled = bool(contours and contours.has_pathway)
        prvs = contours.prvs.values() if contours else []
        set_text(self.achieved, "\n".join(f"{prv.name}: {prv_text(prv, translated)}" for prv in prvs))
        self.save_button.enabled = contours is not None
        self._show_site()

    def margins_mm(self, groups: list[str]) -> dict[str, Margin]:
        """Returns the margins that are ticked, of these groups."""
        ticked = {group: self.rows[group].margin_mm for group in groups}
        return {group: checked_margin(margin_mm) for group, margin_mm in ticked.items() if margin_mm}

    def _show_site(self) -> None:
        path = site_preferences()
        self.defaults_button.enabled = path is not None
        if path:
            self.site.text = _("New contours get the names, colours and margins in {name}.").format(name=path.name)
        else:
            self.site.text = _("Rename and recolour segments in Segment Editor, set the margins, and save them once.")

    def _toggle_axes(self) -> None:
        """Going back to one number takes the widest of the three."""
        by_axis = self.by_axis_box.checked
        for margin_row in self.rows.values():
            by_axis_mm = margin_row.margin_mm
            if not by_axis and by_axis_mm and min(by_axis_mm) < max(by_axis_mm):
                self._apply(margin_row, max(by_axis_mm))
        self.by_axis_box.checked = by_axis  # While another row still had three, it was ticked again.
        self._context.logic.changed.emit()

    def _set_rounding(self, rounding: str | None) -> None:
        run = self._context.run()
        if run and rounding:
            self._context.attempt(lambda: self._context.logic.setPrvRounding(run, rounding))

    def _set_combined(self) -> None:
        run, logic, is_wanted = self._context.run(), self._context.logic, self.combined_box.checked
        if run and (is_wanted or self._may_discard([COMBINED.name])):
            self._context.attempt(lambda: logic.setCombined(run, is_wanted, site_preferences()))
        logic.changed.emit()

    def _set_margin(self, margin_row: MarginRow) -> None:
        self._apply(margin_row, margin_row.margin_mm)

    def _apply(self, margin_row: MarginRow, margin_mm: MarginLike | None) -> None:
        run, logic = self._context.run(), self._context.logic
        if run is None or self._is_asking:
            return
        if self._may_discard(margin_row.names):
            self._context.attempt(lambda: logic.setPrvMargin(run, margin_mm, margin_row.organs, site_preferences()))
        margin_row.show(logic.structureSet(run), self.by_axis_box.checked, force=True)

    def _may_discard(self, names: list[str]) -> bool:
        """Asks if any of these organs' PRVs was painted."""
        run = self._context.run()
        prvs = self._context.logic.structureSet(run).prvs if run else {}
        painted = [prv.name for name, prv in prvs.items() if name in names and prv.kept_as_drawn]
        question = _("{names}: kept as drawn so far. Discard that?").format(names=", ".join(painted))
        self._is_asking = True
        agreed = not painted or dialogs.confirm(question)
        self._is_asking = False
        return agreed

    def _save_preferences(self) -> None:
        run = self._context.run()
        path = dialogs.save_path(self.widget, _("Save the site's preferences"), "optic-preferences.json")
        if run and path:
            self._context.logic.savePreferences(run, path)
            self._use(path)

    def _load_preferences(self) -> None:
        path = dialogs.open_path(self.widget, _("The site's preferences"), "*.json")
        if path:
            optic.load_preferences(path)
            self._use(path)

    def _use(self, path: Path | None) -> None:
        qt.QSettings().setValue(PREFERENCES_SETTING, str(path.resolve()) if path else "")
        self._show_site()
