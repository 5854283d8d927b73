"""The words for the guidelines' choices and results."""

from ctassist.nodule.guidelines.advice import Withheld
from ctassist.nodule.guidelines.inputs import Category, Form, Risk, Setting, Sex
from ctassist.nodule.guidelines.proposal import Management, Outcome, ReaderNote, Rule
from ctassist.wording import mark as _

SETTINGS: dict[str, str] = {
    Setting.INCIDENTAL: "Fleischner 2017",
    Setting.SCREENING: "Lung-RADS v2022",
    Setting.BTS: "BTS 2015",
}
TYPES = {"solid": _("solid"), "part-solid": _("part-solid"), "ground-glass": _("ground glass")}
PLANES = {"axial": _("axial"), "coronal": _("coronal"), "sagittal": _("sagittal")}
RISKS = {Risk.LOW: _("Low risk"), Risk.HIGH: _("High risk")}
SEXES = {Sex.FEMALE: _("Female"), Sex.MALE: _("Male")}
FORMS = {
    Form.SUBSEGMENTAL_AIRWAY: _("Airway nodule, subsegmental"),
    Form.CENTRAL_AIRWAY: _("Airway nodule, segmental or more central"),
    Form.AIRWAY_SECRETIONS: _("Airway secretions, with air and no soft tissue"),
    Form.THICK_WALLED_CYST: _("Thick-walled cyst"),
    Form.MULTILOCULAR_CYST: _("Multilocular cyst"),
}

_SCREEN_AGAIN = _("Screening CT in 12 months")
_DIAGNOSE = _("Refer for work-up with diagnostic CT or tissue sampling")
MANAGEMENT: dict[Outcome, str] = {
    Category.C0: _("Compare with the prior, complete the scan, or low-dose CT in 1 to 3 months if it looks infectious"),
    Category.C1: _SCREEN_AGAIN,
    Category.C2: _SCREEN_AGAIN,
    Category.C3: _("Low-dose CT in 6 months"),
    Category.C4A: _("Low-dose CT in 3 months"),
    Category.C4B: _DIAGNOSE,
    Category.C4X: _DIAGNOSE,
    Management.NO_FOLLOW_UP: _("No routine follow-up"),
    Management.FOLLOW_UP_COMPLETE: _("Follow-up is complete"),
    Management.DISCHARGE: _("Discharge, unless there is a history of cancer"),
    Management.CONSIDER_DISCHARGE: _("Consider discharge, or yearly CT"),
    Management.CONSIDER_CT_2_AND_4_YEARS: _("Consider CT 2 and 4 years after the first scan"),
    Management.CONSIDER_CT_18_24: _("Consider CT 18 to 24 months after the first scan"),
    Management.CT_EVERY_2_YEARS: _("CT every 2 years, until 5 years after the first scan"),
    Management.CT_18_24: _("CT 18 to 24 months after the first scan"),
    Management.CT_2_YEARS: _("CT 2 years after the baseline"),
    Management.OPTIONAL_CT_12_MONTHS: _("Optional CT at 12 months"),
    Management.CT_1_YEAR: _("CT 1 year after the baseline"),
    Management.CT_1_2_AND_4_YEARS: _("CT 1, 2 and 4 years after the baseline"),
    Management.YEARLY_CT_5_YEARS: _("Yearly CT, until 5 years after the first scan"),
    Management.YEARLY_CT_OR_BIOPSY: _("Yearly CT, or biopsy"),
    Management.CT_6_12_CONSIDER_18_24: _("CT at 6 to 12 months, then consider CT at 18 to 24 months"),
    Management.CT_6_12_THEN_18_24: _("CT at 6 to 12 months, then at 18 to 24 months"),
    Management.CT_6_12_THEN_TO_5_YEARS: _("CT at 6 to 12 months, then every 2 years until 5 years"),
    Management.CT_3_6_CONSIDER_2_AND_4_YEARS: _("CT at 3 to 6 months; if stable, consider CT at 2 and 4 years"),
    Management.CT_3_6_CONSIDER_18_24: _("CT at 3 to 6 months, then consider CT at 18 to 24 months"),
    Management.CT_3_6_THEN_18_24: _("CT at 3 to 6 months, then at 18 to 24 months"),
    Management.CT_3_6_THEN_MOST_SUSPICIOUS: _("CT at 3 to 6 months, then by the most suspicious nodule"),
    Management.CT_3_6_THEN_BY_SOLID_PART: _(
        "CT at 3 to 6 months; if unchanged with a solid part under 6 mm, yearly CT for 5 years"
    ),
    Management.CT_3_6_THEN_WORK_UP: _("CT at 3 to 6 months; if it persists, PET/CT, biopsy or excision"),
    Management.CONSIDER_RESECTION: _("Consider resection"),
    Management.CT_3_MONTHS: _("CT at 3 months"),
    Management.CT_3_MONTHS_AND_1_YEAR: _("CT at 3 months and 1 year"),
    Management.SURVEILLANCE_BIOPSY_OR_RESECTION: _("Surveillance, biopsy or resection"),
    Management.CT_3_MONTHS_PET_OR_SAMPLING: _("Consider CT at 3 months, PET/CT or tissue sampling"),
    Management.PET_THEN_HERDER: _("PET/CT, then the Herder model"),
    Management.PET_BIOPSY_OR_EXCISION: _("PET/CT, biopsy or excision"),
    Management.WORK_UP: _("Further work-up"),
    Management.FAVOUR_RESECTION: _("Favour resection"),
}
_DIAGNOSE_WITH_PET = _("Refer for work-up with diagnostic CT, PET/CT or tissue sampling")
MANAGEMENT_WITH_PET: dict[Outcome, str] = {
    Category.C4A: _("Low-dose CT in 3 months; PET/CT may be considered"),
    Category.C4B: _DIAGNOSE_WITH_PET,
    Category.C4X: _DIAGNOSE_WITH_PET,
}
"""Where 8 mm or more is solid."""
RULES = {
    Rule.BENIGN: _("benign calcification or fat"),
    Rule.JUXTAPLEURAL: _("typical juxtapleural nodule under 10 mm"),
    Rule.BASELINE: _("at baseline"),
    Rule.NEW: _("new"),
    Rule.GROWING: _("growing ({growth} in {days} days)"),
    Rule.SOLID_PART_GROWING: _("solid part new or growing ({solid_growth} in {days} days)"),
    Rule.ONLY_GROUND_GLASS_GROWING: _("growing ({growth} in {days} days), but not in its solid part"),
    Rule.SLOW_GROWTH: _("growing slowly over several scans ({growth} in {days} days)"),
    Rule.SOLID_PART_SLOW_GROWTH: _("solid part growing slowly over several scans ({solid_growth} in {days} days)"),
    Rule.MAY_HAVE_GROWN: _("larger than before ({most_growth} in {days} days)"),
    Rule.SOLID_PART_LONGER: _("solid part longer than before ({solid_long_growth} in {days} days)"),
    Rule.VOLUME_GROWN: _("larger in volume ({percent}% in {days} days)"),
    Rule.CROSSED_STEP: _("has crossed a size step ({change} in {days} days)"),
    Rule.STABLE: _("not growing after {days} days"),
    Rule.STEPPED_DOWN: _("stepped down from {prior}: stable or smaller after {days} days"),
    Rule.TOO_EARLY_TO_STEP: _("stable or smaller, but {days} days is too early to step down"),
    Rule.PRIOR_CATEGORY_STAYS: _("{prior} at the prior exam"),
    Rule.SINGLE: _("single"),
    Rule.MULTIPLE: _("one of several"),
    Rule.MOST_SUSPICIOUS: _("one of several, managed as it would be alone"),
    Rule.LARGE_SOLID_PART: _("with a large solid part"),
    Rule.SUSPICIOUS_SHAPE: _("of suspicious shape"),
    Rule.PERSISTENT: _("persisting after {days} days"),
    Rule.MASS: _("a mass, over 30 mm"),
    Rule.BY_BROCK: _("by whether the Brock risk reaches 10%"),
    Rule.BY_DOUBLING_TIME: _("volume doubling time {doubling} days"),
    Rule.STABLE_BY_VOLUME: _("volume up by less than 25% in {days} days"),
    Rule.STABLE_BY_DIAMETER: _("stable by diameter after {days} days"),
}
NOTES = {
    ReaderNote.SOURCES_DIFFER: _("Readings of the guideline differ here."),
    ReaderNote.NOT_IN_TABLE: _("The guideline's table does not cover this."),
    ReaderNote.NOT_STEPPED_DOWN: _(
        "The guideline does not settle whether that is growth, so it is not taken as stable."
    ),
    ReaderNote.CROSSED_WITHIN_ERROR: _("Its volume is within the error between two scans, so it may be stable."),
    ReaderNote.NEEDS_RISK: _("It depends on the patient's risk, which was not given."),
    ReaderNote.NEEDS_BROCK: _(
        "The Brock risk needs age, sex, family history, emphysema, the lobe, and a size of 3 to 30 mm."
    ),
    ReaderNote.BROCK_LOWERED_BY_COUNT: _("Its Brock risk is under 10% only because there are other nodules."),
    ReaderNote.PRIOR_CATEGORY_INFERRED: _("Its prior category was not given, and is taken to be {prior}."),
    ReaderNote.PRIOR_CATEGORY_KEPT: _("It keeps its prior category until the reader lowers it."),
    ReaderNote.SLOW_GROWTH_MAY_BE_4B: _("Slow growth over several screens may be 4B."),
    ReaderNote.CONSIDER_4X: _("It is spiculated, so consider 4X."),
    ReaderNote.DOUBLED_CONSIDER_4X: _("It has doubled in size within a year, so consider 4X."),
    ReaderNote.MAY_BE_INFECTION: _("More than six new nodules may be an infection, so consider category 0."),
    ReaderNote.JUXTAPLEURAL_DOES_NOT_COUNT: _("Being juxtapleural counts only for a smooth, solid nodule under 10 mm."),
    ReaderNote.THICK_SLICES: _("Slices over 1.5 mm thick make the size and type uncertain."),
    ReaderNote.LARGER_OFF_AXIAL: _("It is longer out of the axial plane, and may lie in a higher band there."),
    ReaderNote.NOT_COMPARED: _("It could not be compared with the prior scan."),
}
WITHHELD = {
    Withheld.CHILD: _("the guideline is for adults"),
    Withheld.UPSCALED: _("the volume is AI-upscaled"),
    Withheld.CUT_OFF: _("the nodule may reach beyond what was outlined"),
    Withheld.TYPE_UNCONFIRMED: _("the nodule's type is not confirmed"),
    Withheld.NOT_COMPARED: _("the nodule was added after the comparison with the prior scan"),
    Withheld.MATCH_UNCONFIRMED: _("the comparison with the prior scan is not confirmed"),
    Withheld.NEEDS_COMPARISON: _("it has a prior category, but its change since that scan was not measured"),
    Withheld.NO_SOLID_PART: _("no solid part could be measured; place its axes by hand"),
}
