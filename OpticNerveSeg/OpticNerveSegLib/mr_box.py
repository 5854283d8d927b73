"""The patient's MR: choosing it, seeing it over the CT, and contouring from it."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from ctassist import optic
from ctassist.optic.redraw import taken_from_mr
from ctassist.optic.review.record import Origin
from CTAssistLib import dialogs, roles, views
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.widgets import button, node_selector, row
from OpticNerveSegLib import display, mr, store
from OpticNerveSegLib.chiasm_tool import replaces_edits
from OpticNerveSegLib.context import Context
from OpticNerveSegLib.organ_box import OrganBox
from OpticNerveSegLib.prv_box import site_preferences


class MrBox:
    """Before there are contours, an MR is only chosen. After that, choosing one registers it."""

    def __init__(self, context: Context, organs: OrganBox, on_redrawn: Callable[[str], None]) -> None:
        self._context, self._organs, self._on_redrawn = context, organs, on_redrawn
        self._is_showing = False
        self._ct: Volume | None = None
        self.selector = node_selector("vtkMRMLScalarVolumeNode", _("None (a T1 shows the chiasm best)"))
        self.selector.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.selector.connect("nodeActivated(vtkMRMLNode*)", self._chosen)
        self.blend = qt.QSlider(qt.Qt.Horizontal)
        self.blend.setRange(0, 100)
        self.blend.value = 100
        self.blend.toolTip = _("Slide between the CT and the MR, and check the globes and the brainstem.")
        self.blend.connect("valueChanged(int)", lambda _value: self.show_mr())
        self.use_button = button(_("Use MR"), lambda: context.attempt(self._use))
        self.use_button.toolTip = _("Take the chiasm, the brainstem and the hippocampi from the MR, and keep the rest")
        self.layout = row(qt.QLabel(_("MR:")))
        self.layout.addWidget(self.selector, 2)
        self.layout.addWidget(self.blend, 1)
        self.layout.addWidget(self.use_button)

    @property
    def chosen(self) -> Volume | None:
        """If its patient ID differs from the CT's, the user has confirmed it."""
        return self.selector.currentNode()

    def show(self, ct: Volume | None, can_run: bool) -> None:
        run = self._context.run()
        fused = run.GetNodeReference(roles.MR) if run else None
        self._is_showing = True
        # One patient's MR must not stay chosen for the next.
        if ct is not self._ct or (run and not self._context.logic.pendingJobs):
            self.selector.setCurrentNode(fused)
        hidden = [*views.overlay_ids(), *([ct.GetID()] if ct else [])]
        if list(self.selector.sortFilterProxyModel().hiddenNodeIDs) != hidden:
            self.selector.sortFilterProxyModel().hiddenNodeIDs = hidden
        self._is_showing, self._ct = False, ct
        self.selector.enabled = self.use_button.enabled = can_run
        self.blend.visible = self.use_button.visible = fused is not None

    def close(self) -> None:
        self.selector.disconnect("nodeActivated(vtkMRMLNode*)", self._chosen)
        self.selector.setMRMLScene(None)

    def show_mr(self) -> None:
        run = self._context.run()
        display.show_over_ct(run.GetNodeReference(roles.MR) if run else None, self.blend.value / 100)

    def _chosen(self, node: Volume | None) -> None:
        run = self._context.run()
        if self._is_showing or self._ct is None:
            return
        if run and node and node is run.GetNodeReference(roles.MR):
            self._show_chiasm(run)
        elif (
            node
            and mr.has_other_id(node, self._ct)
            and not dialogs.confirm(_("The MR has another patient ID. Use it?"))
        ):
            self._is_showing = True
            self.selector.setCurrentNode(None)
            self._is_showing = False
        elif run and node:
            self._context.attempt(lambda: self._register(run, node))
        elif run:
            run.SetNodeReferenceID(roles.MR, None)
            self.show_mr()
        self._context.logic.changed.emit()

    def _register(self, run: Segmentation, node: Volume) -> None:
        def done(_transform: slicer.vtkMRMLLinearTransformNode | None, error: Exception | None) -> None:
            if error:
                self._context.report(error)
            elif run is self._context.run():
                self._context.say(_("The MR is registered. Check the alignment, then press Use MR to contour from it."))
                self._show_chiasm(run)

        self._context.logic.startRegisteringMr(run, node, done)
        self._context.say(_("Registering the MR..."))

    def _use(self) -> None:
        run, node = self._context.run(), self.chosen
        if run is None or node is None:
            return
        contours = store.read_run(run)

        def done(_result: None, error: Exception | None) -> None:
            if error:
                self._context.report(error)
            elif run is self._context.run():
                self._on_redrawn(_what_was_taken(store.read_run(run)))

        self._context.logic.startTakingFromMr(
            run,
            node,
            done,
            hippocampi=self._organs.boxes["hippocampi"].checked,
            replaceEdited=replaces_edits(contours, taken_from_mr(contours)),
            preferences=site_preferences(),
            samePatient=True,
            dsrfOnly=self._organs.dsrf_only,
        )

    def _show_chiasm(self, run: Segmentation) -> None:
        self._context.show_run()
        self.show_mr()
        views.centre_on(display.chiasm_mm(store.read_run(run)), display.MIN_WIDTH_MM)


def _what_was_taken(contours: optic.OpticContours) -> str:
    names = [each.name for each in contours.structures if each.drawn_from is Origin.MR and each.mask.count]
    texts = [_("From the MR: {names}.").format(names=", ".join(names)) if names else _("Nothing is from the MR.")]
    if any(each.drawn_from is Origin.CLICK for each in contours.structures):
        texts.append(_("The chiasm stays where you clicked."))
    return " ".join(texts)
