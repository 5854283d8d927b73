"""The module's panel, in the planner's order: contour, review, export."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.batch.worklist import batch_of
from ctassist.errors import InputError
from ctassist.optic import phantom
from ctassist.optic.export.read_folder import holds_contours, stored_scan_key
from ctassist.optic.review.concerns import alerts
from ctassist.optic.review.margin import margin_text
from ctassist.optic.structures import CHIASM, GROUPS, SOFT_WINDOW_HU
from ctassist.scan import Point, Scan
from CTAssistLib import dialogs
from CTAssistLib.batch_box import BatchOptions
from CTAssistLib.messages import translated
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.panel import ModulePanel
from CTAssistLib.views import set_default_window
from CTAssistLib.widgets import (
    MAIN_BUTTON_STYLE,
    add_parts,
    column,
    main_button,
    row,
    set_text,
    tool_button,
    warning,
)
from CTAssistLib.worklist import WorklistBox
from OpticNerveSegLib import display, store
from OpticNerveSegLib.chiasm_tool import ChiasmTool
from OpticNerveSegLib.context import Context
from OpticNerveSegLib.export_box import ExportBox, finish_typing
from OpticNerveSegLib.logic import OpticNerveSegLogic
from OpticNerveSegLib.mr_box import MrBox
from OpticNerveSegLib.organ_box import OrganBox
from OpticNerveSegLib.prv_box import PrvBox, site_preferences, title_of
from OpticNerveSegLib.review_box import ReviewBox

SHOWN_RUN_ROLE = "Contours"


class OpticPanel(ModulePanel[OpticNerveSegLogic]):
    def __init__(self, logic: OpticNerveSegLogic) -> None:
        super().__init__(logic)
        self._runs: list[Segmentation] = []
        context = Context(logic, lambda: self.run, self._show_run, self.attempt, self.say, self.report)
        self.contour_button = main_button(_("Contour"), lambda: self.attempt(self._contour))
        self.organs, self.alerts = OrganBox(), warning()
        self.chiasm = ChiasmTool(context, self.organs, self.widget, self._redrawn)
        self.open_button = tool_button(
            _("Open"),
            "open",
            lambda: self.attempt(self._open),
            tip=_("Open results, an RTSTRUCT or a batch, with its CT"),
        )
        self.run_selector = qt.QComboBox()
        self.run_selector.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.run_selector.connect("activated(int)", lambda index: self._choose(self._runs[index]))
        self.review, self.exports = ReviewBox(context, self.outlines_button), ExportBox(context)
        self.mr, self.prvs = MrBox(context, self.organs, self._redrawn), PrvBox(context)
        self.worklist = WorklistBox(
            "optic", self._open_case, self._save_case, self.report, self._nodes_of, self._batch_options
        )

        first_row = row()
        first_row.addWidget(self.contour_button, 1)
        add_parts(first_row, self.cancel_button, self.chiasm.button, self.open_button, self.exports.save_button)
        self.results = column(self.alerts, self.run_selector, self.review.widget, self.exports.widget)
        add_parts(self.layout, self.mr.layout, self.organs.layout, first_row, self.progress, self.status, self.results)
        add_parts(self.layout, self.prvs.widget, self.worklist.widget)
        self.sample_button.parentWidget().layout().addWidget(self.organs.second_opinion_box)
        self.finish()

    @property
    def run(self) -> Segmentation | None:
        """The run that the panel shows."""
        return self._run_on(self.ct_selector.currentNode())

    def sample(self) -> tuple[Scan, Point]:
        return phantom.head(), phantom.ORBITS_MM

    def result_nodes(self) -> list[slicer.vtkMRMLDisplayableNode]:
        run = self.run
        return store.segmentations_of(run) if run else []

    def show(self, volume: Volume | None, can_run: bool) -> None:
        self._runs, run = self.logic.segmentationNodes(volume), self.run
        is_idle = not self.logic.pendingJobs
        self.contour_button.enabled = can_run and is_idle
        # Once there are contours, the export is what stands out.
        self.contour_button.text = _("Contour again") if run else _("Contour the optic pathway and these organs")
        self.contour_button.styleSheet = "" if run else MAIN_BUTTON_STYLE
        self.open_button.visible = is_idle
        self.run_selector.visible = len(self._runs) > 1
        self.run_selector.clear()
        self.run_selector.addItems([node.GetName() for node in self._runs])
        self.run_selector.currentIndex = self._runs.index(run) if run else -1

        contours = None
        try:
            contours = self.logic.structureSet(run) if run else None
        finally:  # If the run cannot be read, another's table must not stay.
            self.results.visible = contours is not None
            set_text(self.alerts, "\n".join(alerts(contours, translated)) if contours else "")
            self.review.show(contours)
            self.chiasm.show(contours, can_run and is_idle)
            # The worklist's own Save also brings the batch's table up to date.
            self.exports.show(contours, can_save=is_idle and not self.worklist.holds(volume))
            self.worklist.refresh()
            self.mr.show(volume, can_run and is_idle)
            self.organs.show(has_mr=self.mr.chosen is not None)
            self.prvs.show(contours)

    def show_ct(self, volume: Volume | None) -> None:
        super().show_ct(volume)
        set_default_window(volume, SOFT_WINDOW_HU)
        self.logic.showOnly(self.run, self.review.uncertainty_button.checked)

    def exit(self) -> None:
        self.chiasm.stop()

    def close(self) -> None:
        self.mr.close()
        self.worklist.close()
        super().close()

    def open_results(self, folder: Path, volume: Volume | None = None) -> None:
        """Opens a results folder or an RTSTRUCT with its CT, and shows it."""
        self.present(self.logic.openResults(folder, volume))
        if self.logic.remarks:
            self.warn(" ".join(self.logic.remarks))

    def _run_on(self, volume: Volume | None) -> Segmentation | None:
        """The run that the user chose, else the CT's newest."""
        runs = self.logic.segmentationNodes(volume)
        chosen = self.logic.getParameterNode().GetNodeReference(SHOWN_RUN_ROLE)
        return chosen if chosen in runs else next(reversed(runs), None)

    def _show_run(self) -> None:
        self.show_ct(self.ct_selector.currentNode())

    def _choose(self, run: Segmentation) -> None:
        self.chiasm.stop()
        self.logic.getParameterNode().SetNodeReferenceID(SHOWN_RUN_ROLE, run.GetID())
        self.refresh()
        self._show_run()

    def present(self, run: Segmentation) -> None:
        """Selects a run and its CT, and centres the views on it."""
        self.ct_selector.setCurrentNode(store.ct_of(run))
        self._choose(run)
        self.review.start()
        display.show_whole(run, self.logic.structureSet(run))

    def _contour(self) -> None:
        def done(run: Segmentation | None, error: Exception | None) -> None:
            if error:
                self.report(error)
            elif run and store.ct_of(run) is self.ct_selector.currentNode():
                self.say("")
                self.present(run)
                if self.mr.chosen:
                    self.mr.show_mr()
            else:  # The user has turned to another patient meanwhile.
                self.logic.showOnly(self.run, self.review.uncertainty_button.checked)

        self.logic.startContouring(
            self.ct_selector.currentNode(),
            done,
            self.organs.chosen,
            site_preferences(),
            self.organs.dsrf_only,
            mrNode=self.mr.chosen,
            samePatient=True,
            ifShown=True,
        )

    def _redrawn(self, text: str) -> None:
        self.say(text)
        self._show_run()
        self.review.start(CHIASM.name)

    def _open(self) -> None:
        folder = dialogs.choose_folder(self.widget, _("A results folder, a folder with an RTSTRUCT, or a batch"))
        if folder is None:
            return
        if batch_of(folder):
            self.worklist.open_batch(folder)
        else:
            self._open_folder(folder)

    def _batch_options(self) -> BatchOptions:
        """The ticked organs, and the PRVs and site preferences as the panel shows them. A batch from here has no MR."""
        on_ct = [word for word, group in GROUPS.items() if not group.needs_mr]
        groups, preferences_file = [word for word in on_ct if word in self.organs.chosen], site_preferences()
        values: dict[str, object] = {
            "weights": self.logic.weights,
            "dsrf_only": self.organs.dsrf_only,
            "preferences": preferences_file,
        }
        # Like the Contour button, "all" leaves out what a scan does not reach.
        organs = ["all"] if groups == on_ct else list(groups)
        words = [_("Organs: {names}.").format(names=", ".join(map(title_of, groups)))]
        if preferences_file:
            words.append(_("Names, colours and margins: {file}.").format(file=preferences_file.name))
        if self.run:
            record, margins_mm = store.read_record(self.run), self.prvs.margins_mm(groups)
            values |= {"prv_mm": margins_mm or None, "prv_rounding": record.rounding}
            if record.combined:
                organs.append("combined")
            for group, margin_mm in margins_mm.items():
                text = _("PRVs of {organs}: {margin} mm.")
                words.append(text.format(organs=title_of(group), margin=margin_text(margin_mm)))
        return BatchOptions(values | {"organs": ",".join(organs)}, " ".join(words))

    def _open_case(self, folder: Path, volume: Volume) -> None:
        self.ct_selector.setCurrentNode(volume)
        self.show_ct(volume)
        if holds_contours(folder):
            self.open_results(folder, volume)

    def _save_case(self, folder: Path, volume: Volume) -> None:
        finish_typing()
        run = self._run_on(volume)
        if run:
            self.say(" ".join(self.logic.saveResults(run, folder)))

    def _nodes_of(self, volume: Volume) -> list[slicer.vtkMRMLDisplayableNode]:
        return [node for run in self.logic.segmentationNodes(volume) for node in store.nodes_of(run)]

    def _open_folder(self, folder: Path) -> None:
        try:
            self.open_results(folder)
        except InputError as error:
            volume = self.ct_selector.currentNode()
            # A folder that knows its CT by content would have found it. Those of release 0.2.0 do not.
            if error.kind != "optic_ct_not_found" or volume is None or not _is_of_unknown_ct(folder):
                raise
            question = _("These results do not say which CT they belong to. Are they of {name}?")
            if dialogs.confirm(question.format(name=volume.GetName())):
                self.open_results(folder, volume)


def _is_of_unknown_ct(folder: Path) -> bool:
    return holds_contours(folder) and not stored_scan_key(folder)
