"""What must hold for every nodule, under every guideline."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctassist.nodule.guidelines import Category, Setting, conclude, impression, nodule_line
from ctassist.nodule.guidelines.proposal import RANKS, SAYS_STABLE, ReaderNote, Rule
from support.timelines import PATIENT, advised, seen, timeline

pytestmark = pytest.mark.parametrize("setting", Setting)
seeded = settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
KINDS = st.sampled_from(["solid", "solid", "part-solid", "ground-glass"])
SELDOM = st.sampled_from([False, False, False, True])
PATIENTS = st.sampled_from([{}, {"risk": "low"}, {"risk": "high", **PATIENT}])
SIGNED = st.sampled_from([None, None, *Category])


def tenths(low, high):
    return st.integers(round(10 * low), round(10 * high)).map(lambda count: count / 10)


@st.composite
def nodules(draw, least_rounds=1):
    kind, mm, core, day, rounds = draw(KINDS), draw(tenths(3, 12) | tenths(3, 33)), draw(tenths(1, 9)), 0, []
    for count in range(draw(st.integers(least_rounds, 4))):
        is_thick = draw(SELDOM)
        found = seen(
            day,
            mm,
            kind,
            min(core, mm) if kind == "part-solid" else 0,
            coronal=None if is_thick else mm + draw(tenths(-1, 1)),
            slice_mm=5 if is_thick else 1,
            is_new=count == 0 and draw(SELDOM),
            category=draw(SIGNED),
        )
        rounds.append(replace(found, volume_mm3=found.volume_mm3 * draw(tenths(0.8, 1.2))))
        day += draw(st.sampled_from([30, 91, 182, 365, 400, 730, 1500]))
        mm, core = max(mm + draw(tenths(-1, 2)), 2), max(core + draw(tenths(-1, 2)), 1)
        kind = draw(KINDS) if draw(SELDOM) and draw(SELDOM) else kind
    return timeline(*rounds, spiculated=draw(SELDOM), juxtapleural=draw(SELDOM), upper_lobe=draw(st.booleans()))


def span(advice):
    """The mildest and the most urgent thing that the exam may come to."""
    return RANKS[advice.proposed[0]], RANKS[advice.proposed[-1]]


def is_no_milder(advice, than):
    return all(rank >= other for rank, other in zip(span(advice), span(than), strict=True))


@seeded
@given(nodules(), tenths(0, 3), tenths(0, 3), tenths(0, 3), tenths(1, 2), PATIENTS)
def test_a_larger_nodule_never_gets_milder_advice(setting, nodule, axial_mm, coronal_mm, solid_mm, ratio, patient):
    now = nodule.now
    sizes = tuple(size.longer_by(mm) for size, mm in zip(now.sizes, (axial_mm, coronal_mm), strict=False))
    solid = now.solid and now.solid.longer_by(solid_mm)
    larger = nodule.with_rounds(
        *nodule.rounds[:-1], replace(now, sizes=sizes, solid=solid, volume_mm3=now.volume_mm3 * ratio)
    )
    assert is_no_milder(advised(setting, larger, **patient), advised(setting, nodule, **patient))


@seeded
@given(nodules(least_rounds=2), tenths(0, 3), PATIENTS)
def test_a_nodule_that_grew_faster_to_its_size_never_gets_milder_advice(setting, nodule, mm, patient):
    first, now = replace(nodule.rounds[0], category=nodule.rounds[0].category or Category.C2), nodule.now
    first = replace(first, category=Category.C3) if first.category == Category.C0 else first
    smaller = first.resized(-mm, max(1 - mm / first.mean_diameter_mm, 0.1) ** 3)
    faster, slower = (advised(setting, nodule.with_rounds(then, now), **patient) for then in (smaller, first))
    assert is_no_milder(faster, slower)


@seeded
@given(st.lists(nodules(), max_size=3), nodules(), PATIENTS)
def test_one_more_nodule_never_gives_milder_advice_or_a_later_scan(setting, others, added, patient):
    fewer, more = (advised(setting, *each, date="2026-08-31", **patient) for each in (others, [*others, added]))
    assert span(more)[1] >= span(fewer)[1]
    # The Brock model itself falls with the count. Where that alone would spare a PET, the reader chooses.
    if not any(ReaderNote.BROCK_LOWERED_BY_COUNT in each.proposal.notes for each in more.nodules.values()):
        assert span(more)[0] >= span(fewer)[0]
    if fewer.due and more.due and not fewer.due.is_optional:
        assert more.due.latest <= fewer.due.latest


@seeded
@given(nodules(least_rounds=3), PATIENTS)
def test_an_extra_scan_never_hides_growth(setting, nodule, patient):
    """Whatever the scans in between showed, and whatever they were signed with."""
    skipped = nodule.with_rounds(replace(nodule.rounds[0], category=Category.C2), nodule.now)
    attended = nodule.with_rounds(skipped.rounds[0], *nodule.rounds[1:])
    without, with_it = (advised(setting, each, **patient) for each in (skipped, attended))
    if skipped.suggests_growth:
        assert span(with_it)[1] >= span(without)[1]
        assert "No significant growth" not in str(impression(with_it))
    if without.nodules["n1"].proposal.rule in (Rule.GROWING, Rule.SOLID_PART_GROWING) and without.outcome:
        assert is_no_milder(with_it, without)


@seeded
@given(nodules(least_rounds=2), PATIENTS)
def test_nothing_is_called_stable_or_stepped_down_while_anything_says_that_it_grew(setting, nodule, patient):
    advice = advised(setting, nodule, date="2026-08-31", **patient)
    proposal = advice.nodules["n1"].proposal
    assert nodule_line(advice, "n1") and conclude(advice).impression
    if nodule.suggests_growth:
        assert proposal.rule not in (*SAYS_STABLE, Rule.STEPPED_DOWN)
        prior = nodule.rounds[-2].category
        if setting == Setting.SCREENING and prior not in (None, Category.C0):
            assert RANKS[proposal.outcomes[-1]] >= RANKS[prior]
