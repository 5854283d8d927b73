"""Lung-RADS v2022, Fleischner 2017 and BTS 2015, as pure functions of plain data.

Each guideline has a file of its own, takes a nodule's `Timeline`, and returns a `Proposal`. `advise` applies the chosen
one to an `Exam`, and `conclude` words the result as a signature stores it. The tables rest on secondary copies.
"""

from ctassist.nodule.guidelines.advice import Advice, NoduleAdvice, advise, nodule_count
from ctassist.nodule.guidelines.change import Change, ChangeCaution, Verdict
from ctassist.nodule.guidelines.conclusions import Conclusions, NoduleConclusions, conclude
from ctassist.nodule.guidelines.course_text import course
from ctassist.nodule.guidelines.exam_text import exam_category, impression, recommendation
from ctassist.nodule.guidelines.inputs import Category, ExamInputs, Form, NoduleInputs, Risk, Setting, Sex
from ctassist.nodule.guidelines.labels import FORMS, RISKS, SETTINGS, SEXES
from ctassist.nodule.guidelines.nodule_text import category_of, hints, nodule_line, size_band
from ctassist.nodule.guidelines.rounds import Round
from ctassist.nodule.guidelines.timeline import Comparison, Exam, Timeline
from ctassist.nodule.measurement.size import Size
