"""Every cell of the guidelines' tables, both sides of every step, and the riders."""

import math

import pytest

from ctassist import InputError
from ctassist.nodule.guidelines import (
    ExamInputs,
    NoduleInputs,
    impression,
    nodule_line,
    recommendation,
)
from ctassist.nodule.guidelines.brock import brock
from ctassist.nodule.guidelines.fleischner import fleischner
from ctassist.nodule.guidelines.lung_rads import lung_rads
from ctassist.nodule.guidelines.proposal import ReaderNote, Rule
from support.timelines import LOW_RISK, NEW, PATIENT, advised, after, lesion, seen, timeline


def categories(*arguments, **options):
    return " ".join(lung_rads(lesion(*arguments, **options)).outcomes)


def screened(*rounds, **options):
    return " ".join(lung_rads(timeline(*rounds, **options)).outcomes)


def steps(setting, *nodules, **inputs):
    return " ".join(advised(setting, *nodules, **inputs).proposed)


@pytest.mark.parametrize(
    ("kind", "course", "expected"),
    [
        ("solid", {}, {5.9: "2", 6: "3", 7.9: "3", 8: "4A", 14.9: "4A", 15: "4B"}),
        ("solid", NEW, {3.9: "2", 4: "3", 5.9: "3", 6: "4A", 7.9: "4A", 8: "4B"}),
        ("solid", after(200, 1.6), {4: "4A", 7.9: "4A", 8: "4B"}),
        ("ground-glass", {}, {29.9: "2", 30: "3"}),
        ("ground-glass", NEW, {29.9: "2", 30: "3"}),
        ("ground-glass", after(200, 3), {29.9: "2", 30: "2 3"}),
        ("ground-glass", after(200, 1), {10: "2", 29.9: "2", 30: "2 3", 35: "2"}),
        ("solid", {"juxtapleural": True}, {9.9: "2", 10: "4A", 20: "4B"}),
        ("solid", {"juxtapleural": True, **NEW}, {9.9: "2", 10: "4B"}),
        ("solid", {"juxtapleural": True, **after(365)}, {9.9: "2"}),
        ("solid", {"juxtapleural": True, **after(365, 2)}, {7: "4A", 9: "4B"}),
        ("solid", {"juxtapleural": True, "spiculated": True}, {9: "4A"}),
        ("ground-glass", {"juxtapleural": True}, {30: "3"}),
        ("solid", {"calcified_or_fat": True}, {20: "1"}),
    ],
)
def test_lung_rads_by_size(kind, course, expected):
    assert {mm: categories(kind, mm, **course) for mm in expected} == expected


@pytest.mark.parametrize(
    ("course", "expected"),
    [
        ({}, {(5.9, 3): "2", (6, 3): "3", (12, 5.9): "3", (12, 6): "4A", (12, 7.9): "4A", (12, 8): "4B"}),
        ({"juxtapleural": True}, {(9, 6): "4A"}),
        (NEW, {(5.9, 3.9): "3", (5.9, 4): "3 4B", (6, 3.9): "3 4A", (9, 4): "3 4B", (9, 6): "4A 4B", (12, 8): "4B"}),
        (after(200, 0, 1.6), {(12, 3.9): "4A", (12, 4): "4B"}),
        (after(200, 0, 1), {(12, 1): "4A"}),
        (after(200, 0, 1.5), {(12, 4): "2", (12, 6.5): "4A"}),
        (after(200, 3), {(12, 4): "3", (12, 7): "4A"}),
    ],
)
def test_lung_rads_part_solid(course, expected):
    assert {sizes: categories("part-solid", *sizes, **course) for sizes in expected} == expected


@pytest.mark.parametrize(
    ("mm", "course", "prior", "expected", "rule"),
    [
        (7.6, after(365, 1.5), None, "2", Rule.STEPPED_DOWN),
        (7.6, after(365, 1.5, 0, 1.9), None, "2 3", Rule.VOLUME_GROWN),
        (5, after(365, 1, 0, 1.9), None, "2", Rule.VOLUME_GROWN),
        (7.6, after(365, 1.6), None, "4A", Rule.GROWING),
        (9, after(200, 2), None, "4B", Rule.GROWING),
        (7.6, after(4 * 365, 1.6), None, "2 3 4A", Rule.MAY_HAVE_GROWN),
        (7.6, after(90, 2), "4B", "4B", Rule.GROWING),
        (7.6, after(90, 2), "0", "4A", Rule.GROWING),
        (12, after(2 * 365, 4), None, "4B", Rule.GROWING),
        (6.0, after(365, 0.3, 0, 1.2), None, "3", Rule.CROSSED_STEP),
        (6.0, after(365, 0.3, 0, 1.17), None, "2 3", Rule.CROSSED_STEP),
        (8.0, after(182, 0.2, 0, 1.14), "3", "2 4A", Rule.CROSSED_STEP),
        (8.0, after(182, 0.2, 0, 1.15), "3", "4A", Rule.CROSSED_STEP),
        (8.2, after(365, 0.5, 0, 1.2), "2", "4A", Rule.CROSSED_STEP),
        (6.0, after(90, 0.3, 0, 1.2), "4A", "4A", Rule.CROSSED_STEP),
        (6.0, after(365, 0.5), None, "2 3", Rule.CROSSED_STEP),
        (8.0, after(182, 0.1, 0, 1.04), "3", "2 4A", Rule.CROSSED_STEP),
        (5, after(365), None, "2", Rule.STABLE),
        (7, after(149), None, "3", Rule.TOO_EARLY_TO_STEP),
        (7, after(150), None, "2", Rule.STEPPED_DOWN),
        (9, after(74), None, "4A", Rule.TOO_EARLY_TO_STEP),
        (9, after(75), None, "3", Rule.STEPPED_DOWN),
        (9, after(90), "0", "3", Rule.STEPPED_DOWN),
        (7, after(90, -2), None, "3", Rule.STEPPED_DOWN),
        (9, after(180), "3", "2", Rule.STEPPED_DOWN),
        (9, after(365), "2", "2", Rule.STABLE),
        (9, after(90), "4B", "4B", Rule.PRIOR_CATEGORY_STAYS),
        (16, after(365), None, "4B", Rule.PRIOR_CATEGORY_STAYS),
    ],
)
def test_lung_rads_follow_up(mm, course, prior, expected, rule):
    proposal = lung_rads(lesion("solid", mm, prior=prior, **course))
    assert (" ".join(proposal.outcomes), proposal.rule) == (expected, rule)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("subsegmental-airway", ["2", "2", "2", "2", "2 4A 4B"]),
        ("airway-secretions", ["2", "2", "2", "2", "2"]),
        ("central-airway", ["4A", "4A 4B", "4A", "4B", "4B"]),
        ("thick-walled-cyst", ["4A", "4A", "4A", "3", "4A 4B"]),
        ("multilocular-cyst", ["4A", "4A", "4A", "3", "4B"]),
    ],
)
def test_lung_rads_airways_and_cysts(form, expected):
    courses = [{}, NEW, after(74), after(75), after(90, 2)]
    assert [categories("solid", 20, form=form, **course) for course in courses] == expected


def test_attending_the_recommended_scans_does_not_hide_growth():
    rounds = [seen(0, 9, category="4A"), seen(91, 10.5, category="3"), seen(273, 11.8, category="2"), seen(638, 12.8)]
    assert [screened(*rounds[:count]) for count in (1, 2, 3, 4)] == ["4A", "3 4A", "4B", "4B"]
    assert "stable or" not in nodule_line(advised("screening", timeline(*rounds[:2])), "n1")


def test_slow_growth_over_several_screens():
    def yearly(*sizes_mm):
        return screened(*(seen(365 * year, mm, category="2") for year, mm in enumerate(sizes_mm)))

    assert (yearly(8, 9, 10), yearly(4, 4.8, 5.6), yearly(5, 5, 7), yearly(9, 9.1, 9)) == ("4B", "4A 4B", "4A", "2")
    cores = [seen(365 * year, 14, "part-solid", mm, category="2") for year, mm in enumerate((3, 4, 5))]
    assert screened(*cores) == "4B"
    assert screened(*(seen(365 * year, mm, "ground-glass") for year, mm in enumerate((8, 9, 10)))) == "2"


def test_growth_counts_in_the_plane_that_gives_the_size():
    assert screened(seen(0, 7.2, coronal=7), seen(182, 7.4, coronal=10)) == "4B"
    assert screened(seen(0, 10, coronal=7), seen(182, 10, coronal=9.9)) == "3 4A 4B"
    only_axial_then = timeline(seen(0, 8, category="4A"), seen(182, 8, coronal=11))
    assert " ".join(lung_rads(only_axial_then).outcomes) == "3 4A 4B"


@pytest.mark.parametrize("signed", [{"category": "4X"}, {"category": "4A", "exam_category": "4X"}])
@pytest.mark.parametrize("kind", ["solid", "ground-glass"])
def test_a_4x_stays_until_the_reader_lowers_it(kind, signed):
    first, draft, now = seen(0, 12, kind, **signed), seen(91, 12, kind), seen(400, 12, kind)
    assert screened(first, draft) == screened(first, draft, now) == "4X"
    assert screened(first, seen(91, 12, kind, category="2"), now) == screened(first, now, prior="2") == "2"
    assert screened(first, now, calcified_or_fat=True) == "1 4X"


def test_a_round_without_a_category_is_judged_by_the_rounds_before_it():
    assert screened(seen(0, 6.5), seen(180, 10), seen(900, 6.5)) == "4B"
    assert screened(seen(0, 9, in_retrospect=True), seen(365, 9)) == "3"
    assert screened(seen(0, 7, is_new=True), seen(90, 7)) == "3"


def test_growing_ground_glass_keeps_its_prior_category_on_both_sides_of_30_mm():
    assert [categories("ground-glass", mm, prior="3", **after(365, 2)) for mm in (29, 31)] == ["3", "3"]


def test_an_early_scan_does_not_restart_the_clock():
    assert screened(seen(0, 7, category="3"), seen(90, 7, category="3"), seen(180, 7)) == "2"


def test_a_stable_nodule_that_sits_on_a_step_can_still_step_down():
    first, second = seen(0, 8.1, category="4A"), seen(91, 7.7, category="3")
    assert screened(first, second, seen(273, 8.1)) == "2 4A"
    assert screened(first, second, seen(273, 8.5)) == "4A"
    # Thinner slices bring a plane that the prior did not have.
    assert screened(seen(0, 7.7, slice_mm=2), seen(182, 7.7, coronal=8.2)) == "2 4A"
    # A solid part has no volume of its own.
    assert screened(seen(0, 20, "part-solid", 5.9), seen(182, 20, "part-solid", 6.0)) == "2 4A"
    assert screened(seen(0, 20, "part-solid", 5.4), seen(182, 20, "part-solid", 6.2)) == "4A"


def test_a_scan_that_lacks_lung_is_category_0_and_still_manages_its_nodules():
    advice = advised("screening", timeline(seen(0, 20)), lacks_lung=True, date="2026-01-31")
    assert (advice.category, advice.due, advice.leading) == ("0", None, ("n1",))
    assert recommendation(advice).startswith("Complete the scan of the lungs. Nodule 1 is category 4B: Refer")
    assert advised("screening", lacks_lung=True).category == "0"
    assert "Part of the lungs lies outside the scan." in impression(advised("bts", lacks_lung=True))


def test_lung_rads_leaves_4x_and_infection_to_the_reader():
    assert lung_rads(lesion("solid", 9, spiculated=True)).notes == (ReaderNote.CONSIDER_4X,)
    assert lung_rads(lesion("solid", 5, spiculated=True)).notes == ()
    assert ReaderNote.DOUBLED_CONSIDER_4X in lung_rads(lesion("ground-glass", 32, **after(300, 16))).notes
    lines = [nodule_line(advised("screening", *[lesion("solid", 5, **NEW)] * count), "n1") for count in (6, 7)]
    assert ["infection" in line for line in lines] == [False, True]


@pytest.mark.parametrize(
    ("kind", "multiple", "risk", "small", "middle", "large"),
    [
        ("solid", False, "low", "no_follow_up", "ct_6_12_consider_18_24", "ct_3_months_pet_or_sampling"),
        ("solid", False, "high", "optional_ct_12_months", "ct_6_12_then_18_24", "ct_3_months_pet_or_sampling"),
        ("solid", True, "low", "no_follow_up", "ct_3_6_consider_18_24", "ct_3_months_pet_or_sampling"),
        ("solid", True, "high", "optional_ct_12_months", "ct_3_6_then_18_24", "ct_3_months_pet_or_sampling"),
        ("ground-glass", False, "low", "no_follow_up", *["ct_6_12_then_to_5_years"] * 2),
        ("part-solid", False, "low", "no_follow_up", *["ct_3_6_then_by_solid_part"] * 2),
        ("ground-glass", True, "low", "ct_3_6_consider_2_and_4_years", *["ct_3_6_then_most_suspicious"] * 2),
        ("part-solid", True, "low", "ct_3_6_consider_2_and_4_years", *["ct_3_6_then_by_solid_part"] * 2),
    ],
)
def test_fleischner(kind, multiple, risk, small, middle, large):
    found = [fleischner(lesion(kind, mm, 3), multiple, risk).outcome for mm in (5.4, 5.5, 8.4, 8.5)]
    assert found == [small, middle, middle, large]


@pytest.mark.parametrize(
    ("nodule", "expected"),
    [
        (lesion("solid", 9.9, juxtapleural=True), "no_follow_up"),
        (lesion("solid", 20, calcified_or_fat=True), "no_follow_up"),
        (lesion("solid", 10, juxtapleural=True), "ct_3_months_pet_or_sampling"),
        (lesion("solid", 7, juxtapleural=True, **after(200, 2)), "work_up"),
        (lesion("solid", 5, **after(365)), "follow_up_complete"),
        (lesion("solid", 7, **after(149)), "ct_6_12_then_18_24"),
        (lesion("solid", 7, **after(270)), "ct_18_24"),
        (lesion("solid", 7, **after(5 * 365)), "follow_up_complete"),
        (lesion("solid", 7, **after(5 * 365, 1, 0, 1.6)), "follow_up_complete ct_6_12_then_18_24"),
        (lesion("solid", 12, **after(200)), "ct_18_24 ct_3_months_pet_or_sampling"),
        (lesion("solid", 12, **after(730)), "follow_up_complete"),
        (lesion("ground-glass", 5, spiculated=True), "consider_ct_2_and_4_years"),
        (lesion("ground-glass", 12, **after(270)), "ct_every_2_years"),
        (lesion("ground-glass", 12, **after(1825)), "follow_up_complete"),
        (lesion("ground-glass", 12, **after(1825, 2)), "consider_resection"),
        (lesion("part-solid", 24, 14), "pet_biopsy_or_excision"),
        (lesion("part-solid", 24, 8.4), "ct_3_6_then_work_up"),
        (lesion("part-solid", 24, 6, spiculated=True), "pet_biopsy_or_excision"),
        (lesion("part-solid", 12, 5.4, **after(90)), "yearly_ct_5_years"),
        (lesion("part-solid", 12, 5.4, **after(1825)), "follow_up_complete"),
        (lesion("part-solid", 12, 5.5, **after(90)), "pet_biopsy_or_excision"),
        (lesion("part-solid", 12, 4, **after(90, 0, 2)), "pet_biopsy_or_excision"),
        (timeline(seen(0, 6), seen(270, 7), seen(640, 8)), "work_up"),
    ],
)
def test_fleischner_beyond_its_table(nodule, expected):
    assert steps("incidental", nodule, risk="high") == expected


def test_the_most_suspicious_nodule_guides():
    advice = advised("incidental", lesion("solid", 3), lesion("solid", 25, spiculated=True))
    assert (recommendation(advice), advice.leading) == ("Consider CT at 3 months, PET/CT or tissue sampling", ("n2",))


def doubling_in(doubling_days, days):
    return after(days, 1, 0, 2 ** (days / doubling_days))


THICK = {"slice_mm": 5}


@pytest.mark.parametrize(
    ("kind", "mm", "mm3", "options", "patient", "expected"),
    [
        ("solid", 4.9, None, THICK, {}, "discharge"),
        ("solid", 5, None, THICK, {}, "ct_1_year"),
        ("solid", 5.9, None, THICK, {}, "ct_1_year"),
        ("solid", 6, None, THICK, {}, "ct_3_months_and_1_year"),
        ("solid", 6, 79, {}, {}, "discharge"),
        ("solid", 4, 40, NEW, {}, "ct_1_year"),
        ("solid", 6, 80, {}, {}, "ct_3_months_and_1_year"),
        ("solid", 7.9, 299, {"spiculated": True}, PATIENT, "ct_3_months_and_1_year"),
        ("solid", 7.9, 300, {"spiculated": True}, PATIENT, "pet_then_herder"),
        ("solid", 8, 200, {"spiculated": True}, PATIENT, "pet_then_herder"),
        ("solid", 8, 300, {}, LOW_RISK, "ct_3_months_and_1_year"),
        ("solid", 8, 300, {}, {}, "ct_3_months_and_1_year pet_then_herder"),
        ("solid", 31, None, {}, {}, "work_up"),
        ("solid", 20, 4000, {"calcified_or_fat": True}, {}, "discharge"),
        ("solid", 9, 300, {"juxtapleural": True}, {}, "discharge"),
        ("solid", 6, 125, after(90, 0.4, 0, 1.25), {}, "work_up"),
        ("solid", 6, 124, after(90, 0.4, 0, 1.24), {}, "ct_1_year"),
        ("solid", 7, 20000, doubling_in(401, 180), {}, "ct_1_year"),
        ("solid", 7, 20000, doubling_in(400, 365), {}, "work_up"),
        ("solid", 7, 20000, doubling_in(401, 365), {}, "yearly_ct_or_biopsy"),
        ("solid", 7, 20000, doubling_in(600, 365), {}, "yearly_ct_or_biopsy"),
        ("solid", 7, 20000, doubling_in(601, 365), {}, "consider_discharge"),
        ("solid", 7, 20000, THICK | doubling_in(601, 365), {}, "ct_2_years yearly_ct_or_biopsy"),
        ("solid", 9, None, THICK | after(180, 2), {}, "work_up"),
        ("solid", 7, 200, after(329), {}, "ct_1_year"),
        ("solid", 7, 200, after(330), {}, "discharge"),
        ("solid", 7, None, THICK | after(365), {}, "ct_2_years"),
        ("solid", 7, None, THICK | after(730), {}, "discharge"),
        ("solid", 9, 200, after(365, 2), {}, "discharge work_up"),
        ("ground-glass", 4.9, 60, {}, {}, "discharge"),
        ("ground-glass", 5, 60, {}, {}, "ct_3_months"),
        ("ground-glass", 12, 900, after(90), LOW_RISK, "ct_1_2_and_4_years"),
        ("ground-glass", 12, 900, after(90), PATIENT, "surveillance_biopsy_or_resection"),
        ("ground-glass", 12, 900, after(1461), PATIENT, "discharge"),
        ("ground-glass", 12, 900, after(90, 2, 0, 1.6), {}, "favour_resection"),
        (
            "ground-glass",
            12,
            900,
            after(90, 1, 0, 1.3),
            LOW_RISK,
            "ct_1_2_and_4_years surveillance_biopsy_or_resection",
        ),
    ],
)
def test_bts(kind, mm, mm3, options, patient, expected):
    assert steps("bts", lesion(kind, mm, mm3=mm3, upper_lobe=True, **options), **patient) == expected


@pytest.mark.parametrize("now", [seen(90, 12, "part-solid", 2), seen(90, 12)])
def test_bts_favours_resection_once_ground_glass_turns_solid(now):
    assert steps("bts", timeline(seen(0, 12, "ground-glass"), now)) == "favour_resection"


def test_bts_counts_from_the_first_scan_and_needs_volumetry_in_both():
    rounds = [seen(day, 7, mm3=200 * 2 ** (day / 489)) for day in (0, 91, 365)]
    assert steps("bts", timeline(*rounds)) == "yearly_ct_or_biopsy"
    assert steps("bts", timeline(seen(0, 7), seen(91, 7), seen(365, 7))) == "discharge"
    assert steps("bts", timeline(seen(0, 7, mm3=240, slice_mm=5), seen(365, 7, mm3=200))) == "ct_2_years"


def test_other_nodules_alone_do_not_spare_a_nodule_its_pet():
    nodule, small = lesion("solid", 9, upper_lobe=True), lesion("solid", 3)
    assert steps("bts", nodule, **PATIENT) == "pet_then_herder"
    assert steps("bts", nodule, small, small, small, **PATIENT) == "ct_3_months_and_1_year pet_then_herder"


@pytest.mark.parametrize(
    ("patient", "nodule", "count", "log_odds"),
    [
        ((70, "female", False, False), lesion("solid", 4, upper_lobe=True), 1, -5.0532),
        ((70, "female", False, False), lesion("solid", 4, upper_lobe=True), 4, -5.3004),
        ((70, "female", False, False), lesion("solid", 4, upper_lobe=True), 10, -5.7948),
        ((65, "female", False, True), lesion("solid", 10, upper_lobe=True, spiculated=True), 1, -0.9988),
        ((60, "male", True, False), lesion("part-solid", 15, upper_lobe=False), 2, -1.8908),
        ((55, "female", False, False), lesion("ground-glass", 8, upper_lobe=True), 3, -3.2821),
    ],
)
def test_brock(patient, nodule, count, log_odds):
    risk = brock(nodule, count, ExamInputs(None, *patient))
    assert math.log(risk / (1 - risk)) == pytest.approx(log_odds, abs=1e-3)


def test_brock_needs_all_its_inputs_and_a_size_in_its_range():
    patient = ExamInputs(None, 60, "male", False, False)
    given = [brock(lesion("solid", mm, upper_lobe=True), 1, patient) is not None for mm in (2.9, 3, 30, 30.1)]
    assert given == [False, True, True, False]
    assert brock(lesion("solid", 9), 1, patient) is None
    assert brock(lesion("solid", 9, upper_lobe=True), 1, ExamInputs(None, 60, "male", False)) is None


def test_inputs_are_checked_and_stored_by_name():
    assert NoduleInputs().stored() == ExamInputs().stored() == {}
    nodule = NoduleInputs(True, "central-airway", "4a", 3)
    assert nodule.stored() == {"spiculated": True, "form": "central-airway", "prior_category": "4A", "category": "3"}
    exam = ExamInputs("high", 61, "female", False, True, "0", "Aneurysm", "Refer")
    assert (NoduleInputs(**nodule.stored()), ExamInputs(**exam.stored())) == (nodule, exam)
    for wrong in ({"category": "5"}, {"age_years": 7}, {"recommendation": "x" * 1001}):
        with pytest.raises(InputError):
            ExamInputs(**wrong)
