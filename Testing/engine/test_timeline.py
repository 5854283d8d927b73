"""A nodule over several rounds: what it carries along, and what the reader's answers rest on."""

from dataclasses import replace

import pytest

from ctassist import InputError, nodule
from ctassist.nodule.review.comparing import confirm_all, prior_key_of, set_counterpart, set_unmatched
from ctassist.nodule.review.copying import copy_worksheet
from ctassist.nodule.review.editing import key_of
from ctassist.nodule.review.records import NoduleRecord
from ctassist.scan import Mask
from ctassist.scan.phantom import ball, ellipsoid
from ctassist.scan.upscaling_mark import Upscaling
from ctassist.worker.job import run_job
from support import rounds
from support.candidates import propose
from support.rounds import PLACES, category, chest, click, compare, exam, mask_at, scan_with

KEY = "Nodule_1"


@pytest.fixture(autouse=True)
def no_networks(monkeypatch):
    rounds.skip_networks(monkeypatch)


def stable(seed, mm=9):
    return scan_with(seed, A=mm)


def matches(worksheet):
    return [(match.status, match.confirmed) for match in worksheet.assessment().follow_up.links]


def names(worksheet):
    return {finding.key: finding.name for finding in worksheet.assessment().entries}


def alone(worksheet):
    """A copy without its prior, as a results folder holds it."""
    copy = nodule.ScanWorksheet(worksheet.scan)
    copy_worksheet(worksheet, copy)
    return copy


def test_attending_every_scan_does_not_hide_growth():
    first = exam(stable(0))
    second = exam(stable(1, 10.2), prior=alone(first), days=91, sign=False)
    assert (category(first), category(second)) in [("4A", ""), ("4A", "4A")]
    nodule.describe(second, KEY, category="3")
    nodule.sign(second, "Ann")
    third = exam(stable(2, 11.4), prior=alone(second), days=182)
    assessment = third.assessment()
    assert category(third) == "4B" and assessment.change(assessment.entries[0]).diameter_mm < 1.5
    timeline = assessment.timeline(assessment.entries[0])
    assert [(each.day, each.category) for each in timeline.rounds] == [(-273, "4A"), (-182, "3"), (0, None)]
    assert assessment.tracking_uid(assessment.entries[0]) == first.record(KEY).annotations.tracking_uid


def test_slow_growth_is_judged_against_the_first_round():
    worksheet = exam(stable(0, 6.3))
    for seed, mm in enumerate((6.7, 7.2, 7.6, 8.4), start=1):
        worksheet = exam(stable(seed, mm), prior=alone(worksheet), days=365, sign=False)
        assessment = worksheet.assessment()
        nodule.describe(worksheet, KEY, category="2")
        nodule.sign(worksheet, "Ann")
    assert "4B" in assessment.advice.proposed and "2" not in assessment.advice.proposed


def test_growth_from_head_to_foot_is_growth():
    tall = chest((ellipsoid(PLACES["A"], (3.7, 3.7, 6.5)), 30), seed=1)
    assert category(exam(tall, prior=exam(stable(0, 7)), days=182)) == "4B"


def test_an_exam_signed_4x_stays_4x():
    first = exam(scan_with(0, A=12, B=5), "AB", sign=False)
    nodule.describe_exam(first, category="4X")
    nodule.sign(first, "Ann")
    conclusions = exam(scan_with(1, A=12, B=5), "AB", first, 91).assessment().conclusions
    assert (conclusions.category, [each.category for each in conclusions.nodules.values()]) == ("4X", ["4X", "2"])


@pytest.mark.parametrize("edit", [{"comment": "Seen"}, {"lobe": "LUL"}, {"spiculated": True}])
def test_describing_the_prior_anew_changes_nothing_later(edit):
    second = exam(stable(1, 10), prior=exam(stable(0, 6.5)), days=182)
    third = exam(stable(2, 10), prior=second, days=91, sign=False)
    nodule.describe(second, KEY, **edit)
    assert second.assessment().signature is None and matches(third) == [("matched", True)]
    nodule.sign(third, "Ann")
    assert category(third) == "4B"


@pytest.mark.parametrize("is_compared_again", [False, True])
def test_other_figures_of_the_prior_need_confirming_anew(is_compared_again):
    prior = exam(stable(0, 10), sign=False)
    worksheet = exam(stable(1, 10), prior=prior, days=91, sign=False)
    outline = prior.mask(KEY)
    if is_compared_again:
        worksheet = alone(worksheet)
    prior.store_mask(KEY, mask_at("A", 6))
    if is_compared_again:
        compare(worksheet, prior, 91)
    assessment = worksheet.assessment()
    assert (matches(worksheet), category(worksheet)) == ([("matched", False)], "")
    assert "It was confirmed, but" in assessment.comparison(assessment.follow_up.links[0])
    prior.store_mask(KEY, outline)
    assert (matches(worksheet), category(worksheet)) == ([("matched", True)], "3")


def test_an_erased_prior_nodule_does_not_stay_confirmed():
    prior = exam(stable(0), sign=False)
    worksheet = exam(stable(1), prior=prior, days=91, sign=False)
    prior.store_mask(KEY, Mask.empty())
    assert matches(worksheet) == [("new", False)]
    with pytest.raises(InputError, match="Confirm or change"):
        nodule.sign(worksheet, "Ann")


@pytest.mark.parametrize("which", [0, 1], ids=["this scan", "the prior"])
def test_an_upscaled_scan_is_not_compared(which):
    scans = [stable(0), stable(1)]
    scans[which] = replace(scans[which], upscaling=Upscaling((2, 0.8, 0.8)))
    with pytest.raises(InputError, match="AI-upscaled"):
        compare(*map(nodule.ScanWorksheet, scans), 91)


@pytest.mark.parametrize("state", ["signed", "amended", "draft"])
def test_a_nodule_seen_in_retrospect_is_not_new(state):
    prior = exam(scan_with(0, A=5, B=9), sign=state != "draft")
    if state == "amended":
        nodule.amend(prior)
    before = prior.exam(), prior.records()
    worksheet = exam(scan_with(1, A=5, B=9), "AB", prior, 182)
    assessment = worksheet.assessment()
    assert (matches(worksheet), category(worksheet)) == ([("matched", True)] * 2, "3")
    assert (
        ((prior.exam(), prior.records()) == before) == (state != "draft") == assessment.follow_up.links[1].in_retrospect
    )
    later = exam(scan_with(2, A=5, B=9), "AB", alone(worksheet), 182).assessment()
    assert (len(later.timeline(later.entries[1]).rounds), later.entries[1].name) == (3, "Nodule 2")


def test_the_reader_can_call_a_nodule_new_in_spite_of_what_was_seen_in_retrospect():
    prior = exam(scan_with(0, B=9), "")
    worksheet = exam(scan_with(1, B=9), "B", prior, 182, sign=False)
    set_unmatched(worksheet, KEY, "new")
    compare(worksheet, prior, 182)
    assert (matches(worksheet), category(worksheet)) == ([("new", True)], "4B")
    set_counterpart(worksheet, KEY, prior_key_of(worksheet, KEY, 1))
    assert category(worksheet) == "3"


def test_a_nodule_keeps_its_number_and_a_resolved_ones_is_never_given_again():
    first = exam(scan_with(0, A=5, B=5), "AB")
    second = exam(scan_with(1, A=5), "A", alone(first), 365)
    third = exam(scan_with(2, A=5, C=5), "CA", alone(second), 365)
    assert "Resolved: Nodule 2." in second.assessment().conclusions.impression
    assert names(third) == {KEY: "Nodule 3", "Nodule_2": "Nodule 1"}
    assert key_of(third, 1) == "Nodule_2"


def test_numbers_outlast_rounds_without_nodules():
    worksheet = exam(stable(0, 5))
    for seed in (1, 2):
        worksheet = exam(scan_with(seed), "", alone(worksheet), 365)
    assert names(exam(scan_with(3, B=5), "B", alone(worksheet), 365)) == {KEY: "Nodule 2"}


def test_a_name_that_the_reader_gave_stays():
    worksheet = nodule.ScanWorksheet(scan_with(1, A=5, B=5))
    worksheet.add("own", "The mass", mask_at("B", 5), NoduleRecord(1, rounds.History(PLACES["B"])))
    assessment = compare(worksheet, exam(scan_with(0, A=5, B=5), "AB"), 365)
    assert [(finding.name, finding.number) for finding in assessment.entries] == [("Nodule 1", 1), ("The mass", 2)]


def followed(prior, scan):
    worksheet = nodule.ScanWorksheet(scan)
    click(worksheet, "A")
    return worksheet, compare(worksheet, prior, 182)


def test_confirming_a_match_takes_over_its_description_once():
    prior = exam(stable(0), lobe="LUL", spiculated=True, comment="Of that day")
    worksheet, assessment = followed(prior, stable(1))
    assert assessment.entries[0].annotations.type is None
    assert "description: solid; left upper lobe; spiculated." in assessment.comparison(assessment.follow_up.links[0])
    confirm_all(worksheet)
    annotations = worksheet.record(KEY).annotations
    assert (annotations.type, annotations.lobe, annotations.inputs.spiculated, annotations.comment) == (
        "solid",
        "LUL",
        True,
        "",
    )
    nodule.describe(worksheet, KEY, spiculated=False)
    prior.store_mask(KEY, mask_at("A", 8))
    confirm_all(worksheet)
    assert not worksheet.record(KEY).annotations.inputs.spiculated


@pytest.mark.parametrize(("mm", "marks"), [(7, ("calcification",)), (10, ())])
def test_a_benign_mark_is_not_carried_to_a_nodule_that_has_grown(mm, marks):
    worksheet, _ = followed(exam(stable(0, 7), benign="calcification"), stable(1, mm))
    confirm_all(worksheet)
    assert worksheet.record(KEY).annotations.benign == marks


def test_a_type_is_not_carried_to_a_nodule_that_looks_otherwise():
    prior = nodule.ScanWorksheet(chest((ball(PLACES["A"], 12), -640)))
    nodule.describe(prior, nodule.adopt(prior, mask_at("A", 12)), type="ground-glass")
    worksheet, _ = followed(prior, stable(1, 12))
    confirm_all(worksheet)
    assert worksheet.record(KEY).annotations.type is None


def test_a_prior_whose_own_match_is_open_gives_no_category():
    second = exam(stable(1, 10.2), sign=False)
    compare(second, exam(stable(0)), 91)
    third = exam(stable(2, 11.4), prior=second, days=182, sign=False)
    assert category(third) == "" and "earlier rounds are unknown" in nodule.findings_text(third.assessment())
    confirm_all(second)
    confirm_all(third)
    assert category(third) == "4B"


def test_a_prior_nodule_has_one_counterpart_at_most():
    worksheet = exam(scan_with(1, A=8, B=8), "AB", exam(scan_with(0, A=8)), 91, sign=False)
    set_counterpart(worksheet, "Nodule_2", KEY)
    assert matches(worksheet) == [("matched", True), ("new", False)]
    worksheet.remove("Nodule_2")
    assert matches(worksheet) == [("matched", False)]
    for refused, message in (
        (lambda: set_unmatched(worksheet, KEY, "resolved"), "does not fit"),
        (lambda: set_counterpart(worksheet, KEY, "Nodule_7"), "no nodule Nodule_7"),
    ):
        with pytest.raises(InputError, match=message):
            refused()


def test_a_nodule_outside_one_scan_keeps_its_rounds_and_its_number():
    first = exam(scan_with(0, A=5, B=7), "AB")
    second = exam(scan_with(1, A=5), "A", first, 182, sign=False)
    nodule.describe_exam(second, category="0")
    nodule.confirm(second, replace(second.assessment().gone[0], status="outside-current"))
    nodule.sign(second, "Ann")
    assessment = exam(scan_with(2, A=5, B=9), "", alone(second), 91).assessment()
    timeline = assessment.timeline(assessment.entries[1])
    assert (timeline.name, [each.day for each in timeline.rounds]) == ("Nodule 2", [-273, 0])
    assert assessment.conclusions.category == "4B"


def test_two_scans_are_not_each_others_prior():
    first = exam(stable(0), sign=False)
    with pytest.raises(InputError, match="has this one as its prior"):
        compare(first, alone(exam(stable(1), prior=first, days=91)), 91)


@pytest.mark.parametrize("is_signed", [True, False])
def test_a_candidate_that_the_priors_reader_rejected_is_seen_in_retrospect(monkeypatch, is_signed):
    propose(monkeypatch, [(PLACES["A"], 0.9, 7)])
    prior = exam(stable(0, 7), "", sign=False)
    run_job(nodule.find(prior))
    nodule.reject(prior, 1)
    if is_signed:
        nodule.sign(prior, "Ann")
    worksheet = exam(stable(1, 7), prior=prior, days=182)
    assert (category(worksheet), worksheet.assessment().follow_up.links[0].in_retrospect, prior.records()) == (
        "2",
        True,
        {},
    )


def test_an_exam_without_a_guideline_takes_its_priors_once():
    prior = exam(stable(0))
    worksheet = exam(stable(1), prior=prior, days=91, setting=None, sign=False)
    assert category(worksheet) == "3"
    nodule.set_setting(worksheet, None)
    assert compare(worksheet, prior, 91).setting is None
