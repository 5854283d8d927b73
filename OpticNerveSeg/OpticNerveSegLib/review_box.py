"""Going through the structures: look at one, correct it, mark it reviewed."""

import itertools
from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.optic import OpticContours
from ctassist.optic.review.checked import CheckedContour
from ctassist.optic.review.descriptions import cautions, origin_text, state_text
from ctassist.optic.review.record import Origin
from ctassist.optic.structures import CHIASM, COMBINED, EYE
from CTAssistLib import roles, views
from CTAssistLib.editor import open_segment_editor
from CTAssistLib.messages import translated
from CTAssistLib.nodes import Segmentation
from CTAssistLib.widgets import column, hint, row, tool_button
from OpticNerveSegLib import display, store
from OpticNerveSegLib.context import Context
from OpticNerveSegLib.table import StructureTable


class ReviewBox:
    def __init__(self, context: Context, outlines_button: qt.QToolButton) -> None:
        self._context = context
        self._contours: OpticContours | None = None
        self._jumps = itertools.count()
        self.table, self.details = StructureTable(self._selected, self._ticked), hint()
        self.jump_button = tool_button(
            _("Next"), "target", self._jump, "N", tip=_("Go to its next modelled stretch or uncertain slice")
        )
        self.edit_button = tool_button(_("Edit"), "edit", self._edit, "E", tip=_("Correct it in Segment Editor"))
        self.uncertainty_button = tool_button(
            _("Uncertain"),
            "search",
            context.show_run,
            "U",
            checkable=True,
            tip=_("Colour where the network is uncertain"),
        )
        # Slicer's own R resets a view.
        self.reviewed_button = tool_button(_("Mark reviewed"), "check", self._toggle_review, "M", checkable=True)
        self.reviewer = qt.QLineEdit()
        self.reviewer.placeholderText, self.reviewer.maxLength = _("Reviewer's name"), 64
        self.widget = column(
            self.table.widget,
            self.details,
            row(self.jump_button, self.edit_button, outlines_button, self.uncertainty_button),
            row(self.reviewer, self.reviewed_button),
        )

    @property
    def selected(self) -> CheckedContour | None:
        """None if the selected row is one of the user's own segments."""
        contours = self._contours.with_union if self._contours else ()
        return next((contour for contour in contours if contour.structure.name == self.table.selected), None)

    def show(self, contours: OpticContours | None) -> None:
        self._contours = contours
        self.table.show(contours)
        run = self._context.run()
        self.uncertainty_button.enabled = bool(run and run.GetNodeReference(roles.UNCERTAINTY))
        self._show_details()

    def start(self, key: str | None = None) -> None:
        """Selects this structure, or else the first that is missing or still to be reviewed."""
        missing = [contour.structure.name for contour in self._contours.withheld] if self._contours else []
        candidates = (key, *missing, self._next_to_review(), *self.table.keys)
        self.table.select(next((each for each in candidates if each in self.table.keys), None))
        self._show_window()
        self._show_details()

    def _show_details(self) -> None:
        contour = self.selected
        self.jump_button.enabled = contour is not None
        self.reviewed_button.enabled = bool(contour and contour.mask.count)
        self.reviewed_button.checked = bool(contour and contour.review)
        self.edit_button.enabled = self.table.selected is not None and not self._is_combined()
        if contour is None:
            self.details.text = _("You added this segment. Exports hold it while it is ticked.")
            return
        texts, is_clicked = cautions(contour, translated), contour.drawn_from is Origin.CLICK
        if self._is_combined():
            texts = [_("Both nerves and the chiasm as one. It follows their edits, and exports state their doubts.")]
        elif self._contours and contour in self._contours.missing:  # The panel says the rest above the table.
            texts = [_("It is not contoured. Press Edit to draw it by hand.")]
        if contour.drawn_from is not Origin.CT:
            texts.insert(0, origin_text(contour, translated))
        if contour.review:
            texts.insert(0, state_text(contour, translated))
        elif contour.mask.count and not contour.edited and not self._is_combined() and not is_clicked:
            if contour.confidence is not None:
                texts.append(_("Confidence {value}.").format(value=f"{contour.confidence:.2f}"))
            if contour.agreement is not None:
                texts.append(_("The networks agree at Dice {value}.").format(value=f"{contour.agreement:.2f}"))
        self.details.text = f"{contour.name}: {' '.join(texts).strip() or state_text(contour, translated)}"

    def _selected(self) -> None:
        self._jumps = itertools.count()
        self._show_details()
        if self._contours is None:
            return
        self._show_window()
        shown = self.selected or self._contours.added.get(self.table.selected or "")
        if shown and shown.mask.count:
            self._context.show_run()
            views.jump_to(display.middle_mm(shown.mask, self._contours.scan.grid))
        elif self.table.selected == CHIASM.name:
            self._context.show_run()
            views.jump_to(display.chiasm_mm(self._contours))

    def _show_window(self) -> None:
        run = self._context.run()
        if run and self.selected:
            display.show_in_window(store.ct_of(run), self.selected.structure)

    def _is_combined(self) -> bool:
        return bool(self.selected and self.selected.structure is COMBINED)

    def _ticked(self, key: str, is_ticked: bool) -> None:
        self._attempt(lambda run: self._context.logic.setExported(run, key, is_ticked))

    def _jump(self) -> None:
        if self._contours and self.selected:
            places_mm = display.places_to_check_mm(self.selected, self._contours.scan.grid)
            if places_mm:
                self._context.show_run()
                views.jump_to(places_mm[next(self._jumps) % len(places_mm)])

    def _edit(self) -> None:
        self._attempt(self._open_editor)

    def _open_editor(self, run: Segmentation) -> None:
        key, contours, volume = self.table.selected, store.read_run(run), store.ct_of(run)
        if key is None:
            return
        node, segment_id = store.segment_places(run, contours.record).get(key, (run, key))
        if node.GetSegmentation().GetSegment(segment_id) is None:  # It was deleted.
            store.add_organ(run, contours[key], segment_id)
        self._context.show_run()
        open_segment_editor(volume, node, segment_id)
        # A lens lies inside its eye, and by default painting either would erase the other.
        if any(contour.structure.organ is EYE for contour in contours.structures):
            editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
            editor.SetOverwriteMode(editor.OverwriteNone)

    def _toggle_review(self) -> None:
        contour, logic = self.selected, self._context.logic
        if contour is None:
            return
        name = contour.structure.name
        self._attempt(lambda run: logic.markReviewed(run, None if contour.review else self.reviewer.text, name))
        if self.selected and self.selected.review:
            self.reviewer.clearFocus()
            if self._next_to_review():
                self.table.select(self._next_to_review())
                self._selected()
        elif not contour.review:
            self.reviewer.setFocus()
        self._show_details()

    def _next_to_review(self) -> str | None:
        exported = self._contours.to_export if self._contours else []
        return next((contour.structure.name for contour in exported if not contour.review), None)

    def _attempt(self, action: Callable[[Segmentation], object]) -> None:
        run = self._context.run()
        if run:
            self._context.attempt(lambda: action(run))
