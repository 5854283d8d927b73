"""What a report says of the advice: dates, the impression and a nodule's course."""

import json
import re

import pytest

from ctassist.nodule.guidelines import (
    Change,
    Conclusions,
    Round,
    Size,
    conclude,
    impression,
    nodule_line,
    recommendation,
)
from ctassist.nodule.guidelines.labels import MANAGEMENT, NOTES, RULES
from ctassist.nodule.guidelines.proposal import RANKS, ReaderNote, Rule
from ctassist.nodule.review.records import FORMAT
from support.timelines import LOW_RISK, NEW, advised, after, lesion, seen, timeline


@pytest.mark.parametrize(
    ("setting", "nodules", "expected"),
    [
        ("screening", [], "due on 2027-08-31"),
        ("screening", [lesion("solid", 7)], "due on 2027-02-28"),
        ("screening", [lesion("solid", 9)], "due on 2026-11-30"),
        ("screening", [lesion("solid", 16)], None),
        ("incidental", [lesion("solid", 7)], "due between 2027-02-28 and 2027-08-31"),
        ("incidental", [lesion("solid", 7, **after(365))], "due between 2027-02-28 and 2027-08-31"),
        ("incidental", [lesion("ground-glass", 9, **after(1461))], "due on 2027-08-31"),
        ("incidental", [lesion("part-solid", 9, 3, **after(90)), lesion("solid", 7, **after(500))], "and 2027-04-18"),
        ("incidental", [lesion("solid", 7, **after(730))], None),
        ("bts", [lesion("solid", 7, **after(92))], "due on 2027-05-31"),
        ("bts", [lesion("ground-glass", 6, upper_lobe=False, **after(730))], "due on 2028-08-31"),
    ],
)
def test_the_next_scan_is_dated(setting, nodules, expected):
    lines = impression(advised(setting, *nodules, date="2026-08-31", risk="high", **LOW_RISK))
    assert lines[-1].endswith(f"{expected}.") if expected else "due" not in str(lines)


def test_a_date_does_not_tell_the_referrer_to_wait_where_a_work_up_is_offered():
    advice = advised("incidental", lesion("solid", 25), date="2026-08-31", risk="high")
    assert recommendation(advice) == "Consider CT at 3 months, PET/CT or tissue sampling"
    assert impression(advice)[-1] == "If CT is chosen, it is due on 2026-11-30."


def test_a_date_says_which_scan_and_which_nodule_it_goes_by():
    nodules = lesion("part-solid", 9, 3, **after(90)), lesion("solid", 7, **after(500))
    assert impression(advised("incidental", *nodules, date="2026-08-31"))[-1].startswith("For Nodule 2, the next CT")
    early = advised("incidental", lesion("solid", 7, **after(90)), risk="high")
    assert recommendation(early) == "CT at 6 to 12 months, then at 18 to 24 months, counted from the first scan"


def test_the_impression_names_the_nodule_that_set_the_category_and_its_course():
    dated = [seen(0, 14, "part-solid", 3.9, date="2025-01-10"), seen(182, 14, "part-solid", 6.7)]
    advice = advised("screening", lesion("ground-glass", 20, **NEW), timeline(*dated, site="left upper lobe"))
    assert conclude(advice).impression == (
        "2 lung nodules. Nodule 2 sets the category: part-solid, left upper lobe, mean diameter 14.0 mm, solid part "
        "6.7 x 6.7 mm. Its solid part has grown: mean diameter 3.9 mm on 2025-01-10 and 6.7 mm now (+2.8 mm in 182 "
        "days). Whole nodule 14.0 mm and now 14.0 mm (+0.0 mm). Volume 1437 to 1437 mm³ (+0%).",
        "New: Nodule 1 (ground glass, mean diameter 20.0 mm).",
        "Lung-RADS v2022 category 4B: Refer for work-up with diagnostic CT or tissue sampling.",
    )


def test_an_open_choice_is_put_to_the_reader_and_never_signed_as_silence():
    advice = advised("bts", lesion("solid", 9))
    options = "BTS 2015: “CT at 3 months and 1 year” or “PET/CT, then the Herder model”."
    assert impression(advice)[-1] == f"{options} The reader has to decide for Nodule 1."
    assert advice.needs_reader and conclude(advice).impression[-1] == options


@pytest.mark.parametrize(
    ("rounds", "words"),
    [
        ([seen(0, 8), seen(182, 8, coronal=11)], "It may have grown"),
        ([seen(0, 10, coronal=7), seen(182, 10, coronal=9)], "In the coronal plane, 7.0 to 9.0 mm"),
        ([seen(0, 12, "ground-glass"), seen(365, 12, "part-solid", 3)], "It has a new solid part: none 365 days"),
        ([seen(0, 4), seen(91, 4.4)], "may be measurement error"),
        ([seen(0, 7, whole=False), seen(91, 9)], "Growth cannot be judged"),
    ],
)
def test_the_course_says_no_more_than_was_measured(rounds, words):
    assert words in impression(advised("bts", timeline(*rounds)))[0]


def test_conclusions_hold_no_hints_and_survive_json():
    spiculated, open_choice = lesion("solid", 7.9, spiculated=True), lesion("part-solid", 9, 3, **NEW)
    advice = advised("screening", spiculated, open_choice, lesion("solid", 5, type_confirmed=False), category="4X")
    live = " ".join(nodule_line(advice, key) for key in advice.nodules) + str(impression(advice))
    hints = ["consider 4X", "measurement error", "for the reader to decide", "No proposal", "proposed: none"]
    conclusions = conclude(advice)
    assert [hint for hint in hints if hint in live] == hints
    assert not re.search("|".join(hints), str([conclusions.impression, [n.rule for n in conclusions.nodules.values()]]))
    assert FORMAT.from_json(Conclusions, json.loads(json.dumps(FORMAT.to_json(conclusions)))) == conclusions
    then = seen(3, 9, "part-solid", 4, coronal=10, category="4A", date="2026-01-01")
    assert FORMAT.from_json(Round, json.loads(json.dumps(FORMAT.to_json(then)))) == then


def test_a_printed_difference_is_the_difference_of_the_printed_sizes():
    assert (Size(5.95, 5.85).mean_mm, Size(5.94, 5.94).mean_mm, Size(12.44, 12.26).mean_mm) == (6.0, 5.9, 12.4)
    assert "6.5 to 8.2 mm (+1.7)" in Change(seen(0, 6.54), seen(90, 8.16)).text()


@pytest.mark.parametrize(
    ("before", "after", "days"), [(100, 140, 185), (200, 255, 257), (300, 380, 264), (100, 124, 0)]
)
def test_a_doubling_time_is_given_from_a_quarter_more_volume(before, after, days):
    change = Change(seen(0, 6, mm3=before), seen(90, 6, mm3=after))
    assert round(change.doubling_days or 0) == days
    assert change.cautions == (("under_a_pixel",) if days else ())


def test_every_result_has_words():
    assert (MANAGEMENT.keys(), RULES.keys(), NOTES.keys()) == (RANKS.keys(), set(Rule), set(ReaderNote))
