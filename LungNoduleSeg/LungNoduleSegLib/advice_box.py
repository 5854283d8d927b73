"""The panel's controls for the guideline, what it needs to know, and the reader's own conclusions."""

from typing import Any

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment
from ctassist.nodule.guidelines import RISKS, SETTINGS, SEXES, ExamInputs, Setting
from ctassist.nodule.guidelines.inputs import MAX_AGE, MAX_TEXT, MIN_AGE
from CTAssistLib.messages import translated
from CTAssistLib.widgets import Choice, button, column, hint, label, row, section, set_text
from LungNoduleSegLib import usual
from LungNoduleSegLib.choices import category_texts, choices_row, texts_of
from LungNoduleSegLib.feedback import Feedback
from LungNoduleSegLib.logic import LungNoduleSegLogic
from LungNoduleSegLib.scene_nodule import SceneNodule
from LungNoduleSegLib.worksheet import Volume

ANSWERS = {"yes": True, "no": False, None: None}
NO_AGE = MIN_AGE - 1


class AdviceBox:
    def __init__(self, logic: LungNoduleSegLogic, feedback: Feedback) -> None:
        self._logic, self._feedback = logic, feedback
        self._volume: Volume | None = None
        self.setting = Choice(self._choose_guideline)
        self.usual_button = button("", lambda: self._choose_guideline(usual.guideline()))
        self.risk = Choice(lambda value: self._describe(risk=value))
        self.category = Choice(lambda value: self._describe(category=value))
        self.age = qt.QSpinBox()
        self.age.setRange(NO_AGE, MAX_AGE)
        self.age.specialValueText, self.age.suffix, self.age.keyboardTracking = _("Age"), _(" years"), False
        self.age.connect(
            "valueChanged(int)", lambda years: self._describe(age_years=None if years == NO_AGE else years)
        )
        self.sex = Choice(lambda value: self._describe(sex=value))
        self.family_history = Choice(lambda value: self._describe(family_history=ANSWERS[value]))
        self.emphysema = Choice(lambda value: self._describe(emphysema=ANSWERS[value]))
        self.significant = self._text_field("significant_finding", _("Other significant finding (S)"))
        self.recommendation = self._text_field("recommendation", _("Your own recommendation"))
        self.rule, self.impression = hint(), label()

        brock = choices_row(self.sex, self.family_history, self.emphysema)
        brock.insertWidget(0, self.age)
        self._brock = column(brock)
        self._brock.toolTip = _("With all four, and each nodule's lobe, the report gives the Brock risk")
        first = choices_row(self.setting, self.risk, self.category)
        self.widget = section(
            "",
            first,
            self.usual_button,
            self._brock,
            row(self.recommendation, self.significant),
            self.rule,
            self.impression,
        )

    def show(self, volume: Volume | None, assessment: Assessment) -> None:
        self._volume, self.widget.visible = volume, volume is not None
        # A CT without results gets the usual guideline with its first edit. Stored results are only offered it.
        last = usual.guideline()
        setting = assessment.setting if self._logic.segmentationNode(volume) else last
        self.usual_button.visible = bool(last and not setting and not assessment.signature)
        self.usual_button.text = _("Use {guideline}, as last time").format(guideline=SETTINGS.get(last or ""))
        self.widget.text = _heading(assessment, setting)
        settings = {
            Setting.INCIDENTAL: _("Incidental: {guideline}").format(guideline=SETTINGS[Setting.INCIDENTAL]),
            Setting.SCREENING: _("Screening: {guideline}").format(guideline=SETTINGS[Setting.SCREENING]),
            Setting.BTS: SETTINGS[Setting.BTS],
        }
        self.setting.show(texts_of(settings, _("Choose a guideline")), setting)
        self.risk.widget.visible = setting == Setting.INCIDENTAL
        self.category.widget.visible = setting == Setting.SCREENING
        # A text that is in the report stays in view, whatever the guideline.
        self.significant.visible = setting == Setting.SCREENING or bool(assessment.inputs.significant_finding)
        self._brock.visible = setting in (Setting.SCREENING, Setting.BTS)
        self._show_inputs(assessment.inputs)
        self.impression.text = "\n".join(assessment.impression(translated))

    def show_rule(self, nodule: SceneNodule | None, assessment: Assessment) -> None:
        """Shows what the guideline says of the selected nodule."""
        line = assessment.rule(nodule.entry, translated) if nodule and nodule.entry else ""
        set_text(self.rule, f"{nodule.name}: {line}" if nodule and line else "")

    def _show_inputs(self, inputs: ExamInputs) -> None:
        self.risk.show(texts_of(RISKS, _("Risk not given")), inputs.risk)
        self.category.show(category_texts(_("Exam category as proposed")), inputs.category)
        self.age.blockSignals(True)
        self.age.value = inputs.age_years or NO_AGE
        self.age.blockSignals(False)
        self.sex.show(texts_of(SEXES, _("Sex?")), inputs.sex)
        names = {answer: name for name, answer in ANSWERS.items()}
        family = {None: _("Family?"), "yes": _("Lung cancer in family"), "no": _("None in family")}
        self.family_history.show(family, names[inputs.family_history])
        emphysema = {None: _("Emphysema?"), "yes": _("Emphysema"), "no": _("No emphysema")}
        self.emphysema.show(emphysema, names[inputs.emphysema])
        for field, text in (
            (self.significant, inputs.significant_finding),
            (self.recommendation, inputs.recommendation),
        ):
            # The stored text has no space at its end, which the user may just have typed.
            if field.text.split() != text.split():
                field.text = text

    def _text_field(self, name: str, placeholder: str) -> qt.QLineEdit:
        field = qt.QLineEdit()
        field.placeholderText, field.maxLength = placeholder, MAX_TEXT
        field.connect("textEdited(QString)", lambda text: self._describe(**{name: text}))
        return field

    def _describe(self, **inputs: Any) -> None:
        self._feedback.edit(lambda: self._logic.describeExam(self._volume, **inputs))

    def _choose_guideline(self, setting: str | None) -> None:
        def choose() -> None:
            usual.remember_guideline(setting)
            self._logic.setSetting(self._volume, setting)

        self._feedback.edit(choose)


def _heading(assessment: Assessment, setting: str | None) -> str:
    if assessment.conclusions.category:
        return str(_("Recommend: Lung-RADS {category}").format(category=assessment.conclusions.category))
    return str(_("Recommend, by {guideline}").format(guideline=SETTINGS[setting]) if setting else _("Recommend"))
