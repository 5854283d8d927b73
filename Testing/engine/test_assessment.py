"""An assessment: a nodule's type and solid part, its change since the prior, and what ends a signature."""

from dataclasses import replace

import numpy as np
import pytest

from ctassist import InputError, segment_nodule
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.follow_up.interval import interval_days
from ctassist.nodule.follow_up.matches import FollowUp, Match
from ctassist.nodule.guidelines import Change, ExamInputs, NoduleInputs, Round, Size
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.review.assessing import assess
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.finding import Annotations, Finding
from ctassist.nodule.review.records import ExamRecord
from ctassist.scan.mask import Mask
from ctassist.scan.phantom import ball
from support.scans import CENTRE, lung, remeasured, solid


@pytest.fixture(scope="module")
def nodule():
    return segment_nodule(lung().scan(solid(10)), CENTRE)


def sized(nodule, long_mm, short_mm=None, solid_mm=(), **annotations):
    lengths = zip(
        ("long", "short", "solid-long", "solid-short"), (long_mm, short_mm or long_mm, *solid_mm), strict=False
    )
    return Finding.of(
        "a", "A", nodule, Annotations(**annotations), "", {k: Axis.between((0, 0, 0), (mm, 0, 0)) for k, mm in lengths}
    )


@pytest.mark.parametrize(
    ("layers", "kind", "solid_mm"),
    [
        ([solid(14)], "solid", None),
        ([(ball(CENTRE, 14), -640)], "ground-glass", None),
        ([(ball(CENTRE, 18), -520), solid(7)], "part-solid", 7),
    ],
)
def test_type_and_solid_part(layers, kind, solid_mm):
    phantom = lung()

    found = remeasured(segment_nodule(phantom.scan(*layers), CENTRE, force=True), Mask.of(phantom.mask(layers[0][0])))
    finding = Finding.of("a", "A", found, Annotations(), "", {})
    assert finding.type == kind
    assert finding.solid_part_mm == (solid_mm and pytest.approx(solid_mm, abs=0.7))


def figures(diameter_mm, day=0, solid_mm=0, **changes):
    core = Size(solid_mm, solid_mm) if solid_mm else None
    plain = Round(day, "solid", (Size(diameter_mm, diameter_mm),), np.pi / 6 * diameter_mm**3, core, kernel="B30")
    return replace(plain, **changes)


def stands(signed, identity=None, **changes):
    """Whether a signature holds once these facts are changed."""
    facts = replace(signed, **changes)
    exam = ExamRecord(facts.setting, None, signed.signature, facts.inputs)
    return assess(identity or facts.identity, facts.entries, None, exam).signature is not None


@pytest.mark.parametrize(
    ("before_mm", "after_mm", "verdict", "days"),
    [
        (10, 10 * 2 ** (1 / 3), "grown", 300),
        (10, 20, "grown", 100),
        (20, 21.4, "within_error", None),
        (8, 8.4, "within_error", None),
        (10, 10, "within_error", None),
        (10, 7, "shrunk", None),
    ],
)
def test_doubling_time(before_mm, after_mm, verdict, days):
    change = Change(figures(before_mm), figures(after_mm, 300))
    assert (change.verdict, change.doubling_days) == (verdict, days and pytest.approx(days))
    assert change.cautions == ()


def test_cautions_and_the_solid_part():
    change = Change(
        figures(10, slice_mm=5, kernel="B70", solid_mm=3, type="part-solid"), figures(14, 300, solid_mm=5.5)
    )
    assert change.cautions == ("thick", "unlike_slices", "unlike_kernels")
    assert "Solid part 3.0 to 5.5 mm (+2.5)" in change.text()


def test_the_interval():
    now = StudyInfo("p", study_date="2026-03-01")
    assert interval_days(now, StudyInfo("p", study_date="2025-03-01"), None, False) == 365
    assert interval_days(now, StudyInfo("q"), 90, same_patient=True) == 90
    for prior, kind in (
        (StudyInfo("q", study_date="2025-03-01"), "other_patient"),
        (now, "needs_interval"),
        (StudyInfo("p"), "needs_interval"),
        (StudyInfo("p", study_date="2027-03-01"), "prior_is_later"),
    ):
        with pytest.raises(InputError) as refusal:
            interval_days(now, prior, None, False)
        assert refusal.value.kind == kind


def test_any_edit_makes_a_draft_again(nodule):
    finding = Finding.of("a", "A", nodule, Annotations(), "", {})
    assessment = Assessment(StudyInfo(), (finding,)).signed_by("Dr Ü")
    assert stands(assessment, StudyInfo("known only to one computer"))
    edits = [
        replace(finding, name="B"),
        replace(finding, nodule=segment_nodule(nodule.scan, CENTRE, looseness=0.1)),
        sized(nodule, 9),
        *(
            replace(finding, annotations=replace(finding.annotations, **n))
            for n in (
                {"type": "solid"},
                {"lobe": "LUL"},
                {"comment": "x"},
                {"benign": "fat"},
                {"side": "left"},
                {"inputs": NoduleInputs(category="4X")},
            )
        ),
    ]
    changes = [{"entries": (edit,)} for edit in edits] + [
        {"entries": ()},
        {"setting": "screening"},
        {"inputs": ExamInputs(emphysema=False)},
    ]
    assert not any(stands(assessment, **change) for change in changes)


def test_sign_off_needs_a_name_and_confirmed_counterparts(nodule):
    assessment = Assessment(StudyInfo(), (Finding.of("a", "A", nodule, Annotations(), "", {}),))
    for name in ("", " . ", "a\\b", "x" * 65):
        with pytest.raises(InputError, match="reader's name"):
            assessment.signed_by(name)
    with pytest.raises(InputError, match="every proposed"):
        replace(assessment, follow_up=FollowUp("", "", 90, (Match("new", "a", None, None),))).signed_by("Ann")


def test_a_growing_diameter_or_core_is_never_called_stable_or_shrinking():
    core = Change(figures(20, type="part-solid", solid_mm=4), figures(17, 90, type="part-solid", solid_mm=10))
    assert core.verdict == Change(figures(26), figures(27.9, 90)).verdict == "discordant"


def test_an_interval_does_not_turn_time_round():
    with pytest.raises(InputError, match="is later"):
        interval_days(StudyInfo(study_date="2025-01-01"), StudyInfo(study_date="2026-01-01"), 200, False)


def test_a_faint_solid_part_is_placed_by_hand_and_axes_are_named_by_length():
    faint = segment_nodule(lung().scan((ball(CENTRE, 14), -600)), CENTRE, force=True)
    assert sized(faint, 14, type="part-solid").solid_part_mm is None
    assert "solid-long" in sized(faint, 14, type="part-solid").axes
    finding = sized(faint, 6, 14, (7,), type="part-solid")
    assert (finding.solid_part_mm, finding.nodule.long_axis_mm, finding.axes["long"].length_mm) == (7, 14, 6)


@pytest.mark.parametrize("noise", [-1e-9, 1e-9])
def test_float_noise_in_a_volume_keeps_the_sign_off_and_a_real_change_ends_it(nodule, noise):
    def entries(volume_mm3):
        return (Finding.of("a", "A", replace(nodule, volume_mm3=volume_mm3), Annotations(), "", {}),)

    signed = Assessment(StudyInfo(), entries(612.5 + noise)).signed_by("Ann")
    assert stands(signed, entries=entries(612.5 - noise))
    assert not stands(signed, entries=entries(614))
