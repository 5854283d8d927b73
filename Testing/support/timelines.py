"""Nodules over time, as plain figures, for the guidelines."""

import math
from dataclasses import replace

from ctassist.nodule.guidelines import Exam, ExamInputs, NoduleInputs, Round, Setting, Size, Timeline, advise

PATIENT = {"age_years": 65, "sex": "female", "family_history": False, "emphysema": True}
LOW_RISK = {"age_years": 40, "sex": "male", "family_history": False, "emphysema": False}
NEW = {"is_new": True}


def seen(day, mm, kind="solid", core=0, *, mm3=None, coronal=None, **others):
    """One round of a ball."""
    sizes = (Size(mm, mm), *([Size(coronal, coronal, "coronal")] if coronal else []))
    solid_mm = mm if kind == "solid" else core
    solid = Size(solid_mm, solid_mm) if solid_mm else None
    return Round(day, kind, sizes, mm3 or math.pi / 6 * mm**3, solid, **others)


def timeline(*rounds, number=1, form=None, prior=None, spiculated=False, category=None, **others):
    return Timeline(f"n{number}", f"Nodule {number}", rounds, NoduleInputs(spiculated, form, prior, category), **others)


def lesion(kind, mm, core=0, *, after=None, is_new=False, mm3=None, slice_mm=1.0, **others):
    """`after` is (days, change in diameter, change in the solid part, ratio of the volumes) since one prior."""
    now = seen(0, mm, kind, core, is_new=is_new, mm3=mm3, slice_mm=slice_mm)
    if after is None:
        return timeline(now, **others)
    days, grown_mm, core_mm, ratio = (*after, *(0, 0, 1)[len(after) - 1 :])
    then = seen(-days, mm - grown_mm, kind, core - core_mm, mm3=now.volume_mm3 / ratio, slice_mm=slice_mm)
    return timeline(then, now, **others)


def after(*change):
    return {"after": change}


def advised(setting, *nodules, date="", lacks_lung=False, **inputs):
    numbered = [replace(each, key=f"n{n}", name=f"Nodule {n}") for n, each in enumerate(nodules, 1)]
    return advise(Exam(Setting(setting), tuple(numbered), ExamInputs(**inputs), date, lacks_lung))
