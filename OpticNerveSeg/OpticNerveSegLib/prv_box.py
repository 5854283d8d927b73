"""PRV margins, and the site's own names, colours and margins."""

from collections.abc import Callable
from pathlib import Path

import qt
from slicer.i18n import tr as _

from ctassist import optic
from ctassist.optic import OpticContours
from CTAssistLib import dialogs
from CTAssistLib.messages import translated
from CTAssistLib.widgets import button, check_box, hint, row, section, set_text, tool_button
from OpticNerveSegLib.context import Context

PREFERENCES_SETTING = "CTAssist/OpticPreferences"
DEFAULT_MARGIN_MM = 3.0


def site_preferences() -> Path | None:
    """Returns the file that the panel applies to new contours."""
    text = qt.QSettings().value(PREFERENCES_SETTING)
    return Path(text) if text else None


class MarginRow:
    """The PRVs of one group of organs."""

    def __init__(self, title: str, organs: str, on_changed: Callable[["MarginRow"], None]) -> None:
        self.organs = organs
        self.names = [structure.name for structure in optic.chosen_structures(organs)]
        self.box = check_box(title, lambda: on_changed(self))
        self.margin = qt.QDoubleSpinBox()
        self.margin.setRange(0.5, optic.MAX_MARGIN_MM)
        self.margin.decimals, self.margin.singleStep = 1, 0.5
        self.margin.value, self.margin.suffix = DEFAULT_MARGIN_MM, _(" mm")
        # Otherwise the 2 of 2.5 would be applied, and the field rewritten, before the rest is typed.
        self.margin.keyboardTracking = False
        self.margin.connect("valueChanged(double)", lambda _value: on_changed(self) if self.box.checked else None)
        self.layout = row(self.box, self.margin)
        self._shown_mm: float | None = None

    def show(self, contours: OpticContours | None, force: bool = False) -> None:
        """Leaves the field alone unless the margin has changed, as the user may be typing in it."""
        margins_mm = contours.margins_mm if contours else {}
        margin_mm = next((margins_mm[name] for name in self.names if name in margins_mm), None)
        self.box.checked = margin_mm is not None
        self.box.enabled = self.margin.enabled = bool(contours and contours.record.structures.keys() & self.names)
        if margin_mm is not None and (force or margin_mm != self._shown_mm):
            self.margin.blockSignals(True)
            self.margin.value = margin_mm
            self.margin.blockSignals(False)
        self._shown_mm = margin_mm


class PrvBox:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._is_asking = False
        self.rows = {
            "pathway": MarginRow(_("PRVs of the nerves and chiasm"), "pathway", self._set_margin),
            "eyes": MarginRow(_("PRVs of the eyes"), "eyes", self._set_margin),
            "lenses": MarginRow(_("PRVs of the lenses"), "lenses", self._set_margin),
        }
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
            *(margin_row.layout for margin_row in self.rows.values()),
            self.achieved,
            row(self.save_button, self.load_button, self.defaults_button),
            self.site,
        )

    def show(self, contours: OpticContours | None) -> None:
        for margin_row in self.rows.values():
            if not self._is_asking:
                margin_row.show(contours)
        prvs = contours.prvs.values() if contours else []
        set_text(self.achieved, "\n".join(f"{prv.name}: {optic.prv_text(prv, translated)}" for prv in prvs))
        self.save_button.enabled = contours is not None
        self._show_site()

    def _show_site(self) -> None:
        path = site_preferences()
        self.defaults_button.enabled = path is not None
        if path:
            self.site.text = _("New contours get the names, colours and margins in {name}.").format(name=path.name)
        else:
            self.site.text = _("Rename and recolour segments in Segment Editor, set the margins, and save them once.")

    def _set_margin(self, margin_row: MarginRow) -> None:
        run, logic = self._context.run(), self._context.logic
        if run is None or self._is_asking:
            return
        margin_mm = margin_row.margin.value if margin_row.box.checked else None
        prvs = logic.structureSet(run).prvs
        painted = [prv.name for name, prv in prvs.items() if name in margin_row.names and prv.kept_as_drawn]
        question = _("{names}: kept as drawn so far. Discard that?").format(names=", ".join(painted))
        self._is_asking = True
        agreed = not painted or dialogs.confirm(question)
        self._is_asking = False
        if agreed:
            self._context.attempt(lambda: logic.setPrvMargin(run, margin_mm, margin_row.organs, site_preferences()))
        margin_row.show(logic.structureSet(run), force=True)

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
