"""The panel's controls for describing the selected nodule."""

from itertools import zip_longest
from typing import Any

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment, Finding
from ctassist.nodule.export.text import open_hints
from ctassist.nodule.guidelines import FORMS, Category, Setting
from ctassist.nodule.lungs import Side
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.review.finding import BENIGN, LOBES, MAX_COMMENT, BenignFeature, Lobe
from CTAssistLib.messages import translated
from CTAssistLib.widgets import Choice, button, check_box, column, hint, row, section, set_text
from LungNoduleSegLib.choices import category_texts, choices_row, texts_of
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.scene_nodule import SceneNodule


class DescribeBox:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback) -> None:
        self._logic, self._feedback = logic, feedback
        self._nodule: SceneNodule | None = None
        self.type = Choice(lambda value: self._describe(type=value))
        self.lobe = Choice(lambda value: self._describe(lobe=value))
        self.side = Choice(lambda value: self._describe(side=value, lobe=None))
        self.side.widget.toolTip = _("Overrule the measured side only if it is wrong")
        self.confirm_buttons = [button("", lambda: self._confirm_lobe(0)), button("", lambda: self._confirm_lobe(1))]
        self._suggested: tuple[Lobe, ...] = ()
        self._confirming = column(row(*self.confirm_buttons))
        self._confirming.toolTip = _(
            "Suggested from the lungs' shape and fissures. Check it: after a resection or collapse it can be wrong."
        )
        self.hints = hint()
        short_names = {
            BenignFeature.CALCIFICATION: _("Calcified"),
            BenignFeature.FAT: _("Fat"),
            BenignFeature.JUXTAPLEURAL: _("Juxtapleural"),
        }
        self.benign = {feature: check_box(text, self._set_benign) for feature, text in short_names.items()}
        for feature, box in self.benign.items():
            box.toolTip = translated(BENIGN[feature])
        self.spiculated = check_box(_("Spiculated"), lambda: self._describe(spiculated=self.spiculated.checked))
        self.form = Choice(lambda value: self._describe(form=value))
        self.prior_category = Choice(lambda value: self._describe(prior_category=value))
        self.category = Choice(lambda value: self._describe(category=value))
        self._lung_rads = column(choices_row(self.form, self.prior_category, self.category))
        self.comment = qt.QLineEdit()
        self.comment.maxLength = MAX_COMMENT
        # Each keystroke is stored, so that none is lost to a change of nodule, a save or an export.
        self.comment.connect("textEdited(QString)", lambda text: self._describe(comment=text))
        self.comment.placeholderText = _("Comment")
        self.proposal = hint()
        self.reset_button = button(_("Reset the dragged axes"), self._reset_axes)
        self.widget = section(
            _("Describe the nodule"),
            choices_row(self.type, self.side, self.lobe),
            self._confirming,
            row(self.spiculated, *self.benign.values()),
            self.hints,
            self._lung_rads,
            self.comment,
            self.proposal,
            self.reset_button,
        )

    def show(self, nodule: SceneNodule | None, assessment: Assessment) -> None:
        finding = nodule.entry if nodule else None
        self._nodule, self.widget.visible = nodule, finding is not None
        if finding is None:
            return
        suggested = translated(TYPES[finding.appearance.suggested_type])
        self.type.show(texts_of(TYPES, _("{type}? Confirm").format(type=suggested)), finding.annotations.type)
        self._show_guideline(finding, assessment)
        self._suggested = () if finding.annotations.lobe else assessment.suggested_lobes(finding)
        self._show_place(finding)
        set_text(self.hints, open_hints(assessment, finding, translated))
        for feature, box in self.benign.items():
            box.checked = feature in finding.annotations.benign
        # Setting the same text would move the cursor.
        if self.comment.text != finding.annotations.comment:
            self.comment.text = finding.annotations.comment
        self.reset_button.visible = bool(finding.dragged)

    def _show_guideline(self, finding: Finding, assessment: Assessment) -> None:
        inputs, is_screening = finding.annotations.inputs, assessment.setting == Setting.SCREENING
        self.spiculated.checked = inputs.spiculated
        self._lung_rads.visible = is_screening
        self.form.show(texts_of(FORMS, _("In the lung tissue")), inputs.form)
        earlier = {category: _("Was {category}").format(category=category) for category in sorted(Category)}
        self.prior_category.show(texts_of(earlier, _prior_category_text(finding, assessment)), inputs.prior_category)
        self.prior_category.widget.visible = assessment.follow_up is not None or inputs.prior_category is not None
        self.category.show(category_texts(_("Category as proposed")), inputs.category)
        set_text(self.proposal, assessment.rule(finding, translated))

    def _show_place(self, finding: Finding) -> None:
        """Offers only the lobes of the nodule's side."""
        measured = {Side.LEFT: _("Left, as measured"), Side.RIGHT: _("Right, as measured"), None: _("Side unknown")}
        sides: dict[str | None, str] = {None: measured[finding.nodule.side]}
        for side, text in ((Side.RIGHT, _("Right")), (Side.LEFT, _("Left"))):
            if side != finding.nodule.side or side == finding.annotations.side:
                sides[side] = text
        self.side.show(sides, finding.annotations.side)
        known_side = finding.annotations.side or finding.nodule.side
        lobes: dict[str | None, str] = {None: _unconfirmed_text(self._suggested)}
        for lobe in Lobe:
            if known_side in (None, lobe.side) or lobe == finding.annotations.lobe:
                lobes[lobe] = translated(LOBES[lobe])
        self.lobe.show(lobes, finding.annotations.lobe)
        self._confirming.visible = bool(self._suggested)
        for confirm, lobe in zip_longest(self.confirm_buttons, self._suggested):
            confirm.visible = lobe is not None
            confirm.text = _("Confirm {lobe}").format(lobe=translated(LOBES[lobe]).lower()) if lobe else ""

    def _confirm_lobe(self, index: int) -> None:
        self._describe(lobe=self._suggested[index])

    def _describe(self, **annotations: Any) -> None:
        nodule = self._nodule
        if nodule:
            self._feedback.edit(lambda: self._logic.describe(nodule, **annotations))

    def _set_benign(self) -> None:
        self._describe(benign=tuple(feature for feature, box in self.benign.items() if box.checked))

    def _reset_axes(self) -> None:
        nodule = self._nodule
        if nodule and nodule.entry and self._feedback.may_amend():
            for kind in nodule.entry.dragged:
                self._logic.setAxis(nodule, kind, None)


def _unconfirmed_text(suggested: tuple[Lobe, ...]) -> str:
    if len(suggested) > 1:
        return str(_("{one} or {other}? Confirm").format(one=suggested[0], other=suggested[1]))
    return str(_("{lobe}? Confirm").format(lobe=suggested[0]) if suggested else _("Lobe not chosen"))


def _prior_category_text(finding: Finding, assessment: Assessment) -> str:
    """Names the category that the nodule brings from its last round, which counts unless the reader gives another."""
    change = assessment.change(finding)
    category = (change.before.exam_category or change.before.category) if change else None
    return str(_("Was {category}, by its results").format(category=category) if category else _("Prior category"))
