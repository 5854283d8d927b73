"""The files in Testing/stored, which earlier releases wrote."""

import math
import shutil
from pathlib import Path

from support.candidates import states

STORED = Path(__file__).parents[1] / "stored"
NODULES_0_3_0 = {
    "category": ["4X", "2"],
    "exam_category": ["4X"] * 2,
    "brock_percent": ["15.7", ""],
    "lobe": ["LLL", ""],
    "comment": ["Spiculated, größer", ""],
    "edited": ["no"] * 2,
    "weights": ["nodule.safetensors ff3563c41398"] * 2,
    "status": ["reviewed"] * 2,
    "reviewer": ["Ann Müller"] * 2,
}
"""Columns that the folder and the scene share."""


def unpack(name, folder):
    shutil.unpack_archive(STORED / name, folder)
    return folder


def assert_optic_0_3_0(contours):
    """The folder and the scene hold the same contours."""
    assert {each.name: (each.mask.count, each.modelled.count, each.doubts) for each in contours.structures} == {
        "OpticNrv_L": (192, 64, ("modelled",)),
        "OpticNrv_R": (168, 0, ("edited_gap",)),
        "OpticChiasm": (336, 0, ("chiasm",)),
        "Eye_L": (2048, 0, ()),
        "Eye_R": (2048, 0, ()),
        "Lens_L": (64, 0, ()),
        "Lens_R": (64, 0, ()),
    }
    assert {each.review.reviewer for each in contours.structures} == {"Ann Müller"}
    assert {name: (prv.mask.count, prv.margin_mm, prv.kept_as_drawn) for name, prv in contours.prvs.items()} == {
        "OpticNrv_L": (1360, 3, False),
        "OpticNrv_R": (1332, 3, False),
        "OpticChiasm": (1960, 3, True),
        "Lens_L": (368, 2, False),
        "Lens_R": (368, 2, False),
    }


def assert_optic_0_4_0(contours):
    """The user's own brainstem and cochlea, under the labels 9 and 10, are no contoured organs."""
    assert [(each.name, each.drawn_from, each.state) for each in contours.structures] == [
        (name, "ct", "reviewed") for name in ("Optic Nerve L", "OpticNrv_R", "OpticChiasm")
    ]
    assert [(own.name, own.mask.count) for own in contours.added.values()] == [("Brainstem", 672), ("Cochlea_L", 32)]
    assert (contours.margins_mm, contours.record.rounding) == ({"OpticChiasm": 2.5}, "outward")
    assert {each.weights for each in contours.structures} == {"optic-contours.safetensors 0123456789ab"}
    assert contours.with_prvs(2.5).prvs["OpticChiasm"].mask.shape_key == contours.prvs["OpticChiasm"].mask.shape_key


def assert_optic_0_5_0(contours):
    """The folder and the scene hold the same contours."""
    assert {each.name: (each.mask.count, each.drawn_from, each.doubts, each.state) for each in contours.with_union} == {
        "OpticNrv_L": (192, "ct", ("modelled",), "reviewed"),
        "OpticNrv_R": (192, "ct", (), "reviewed"),
        "OpticChiasm": (336, "click", ("mr_mass", "clicked"), "reviewed"),
        "Brainstem": (672, "mr", ("from_mr",), "automatic"),
        "Cochlea_R": (0, "ct", ("no_labyrinth",), "automatic"),
        "Hippocampus_L": (72, "mr", ("from_mr",), "automatic"),
        "OpticPathway": (720, "click", ("modelled", "mr_mass", "clicked"), "reviewed"),
    }
    assert {name: (prv.mask.count, prv.margin_mm, prv.rounding) for name, prv in contours.prvs.items()} == {
        "Brainstem": (2172, 3, "nearest"),
        "OpticPathway": (2560, (2, 1, 2.5), "nearest"),
    }
    assert ([each.name for each in contours.withheld], contours.record.not_shown) == (["Cochlea_R"], ("Cochlea_L",))


def assert_amended_0_4_0(assessment):
    """The folder and the scene hold the same third round, without its priors."""
    signed = [
        (signature.name, signature.conclusions.category) for signature in (*assessment.superseded, assessment.signature)
    ]
    assert (signed, assessment.grounds_changed) == ([("Ann Müller", "4B"), ("Bo", "4X")], False)
    assert "Resolved: Nodule 2." in assessment.conclusions.impression
    for version in (assessment, assessment.amendment):
        growing, missed = map(version.timeline, version.entries)
        assert [(each.day, each.mean_diameter_mm, each.category) for each in growing.rounds[:-1]] == [
            (-273, 9.1, "4A"),
            (-182, 10.6, "4A"),
        ]
        assert (missed.name, [each.in_retrospect for each in missed.rounds]) == ("Nodule 3", [True, False, False])


def assert_checked_0_5_0(assessment):
    """The folder and the scene hold the same nodules. The amendment has its ranges from the stored margins."""
    assert assessment.signature.name == "Ann Müller"
    assert [(finding.nodule.doubts, finding.nodule.checked) for finding in assessment.entries] == [
        ((), False),
        (("tiny",), True),
        (("cut_off",), False),
    ]
    assert [assessment.round_of(finding).volume_range_mm3 for finding in assessment.entries] == [
        (313, 492),
        (6, 59),
        (364, math.inf),
    ]
    draft, located = assessment.amendment, assessment.amendment.entries[0]
    assert (draft.round_of(located).diameter_range_mm, draft.suggested_lobes(located)) == ((8, 10.1), ("LLL", "LUL"))
    assert (draft.hints(located), assessment.hints(located)) == (("pleura",), ())


def assert_nodules_0_6_0(assessment):
    """The folder and the scene hold the same second round."""
    signed = [(each.name, each.conclusions.category) for each in (*assessment.superseded, assessment.signature)]
    assert (signed, assessment.grounds_changed) == ([("Bo", "4BS"), ("Ann Müller", "4XS")], False)
    assert states(assessment) == {1: "accepted", 2: "listed", 3: "rejected"}
    assert [(round(assessment.round_of(each).volume_mm3), each.nodule.checked) for each in assessment.entries] == [
        (636, False),
        (191, True),
    ]
    assert sorted(match.status for match in assessment.follow_up.links) == ["matched", "new", "resolved"]
    assert round(assessment.change(assessment.entries[0]).doubling_days) == 107


def assert_optic_0_6_0(contours):
    """The folder and the scene hold the same contours."""
    assert {each.name: (each.mask.count, each.doubts, each.review.reviewer) for each in contours.structures} == {
        "Sehnerv links": (192, ("modelled",), "Ann Müller"),
        "OpticNrv_R": (168, ("edited_gap",), "Ann Müller"),
        "OpticChiasm": (336, ("chiasm",), "Ann Müller"),
        "Eye_L": (2048, (), "Ann Müller"),
        "Lens_L": (64, (), "Ann Müller"),
        "Brainstem": (672, ("from_mr",), "Bo"),
        "Cochlea_R": (0, ("no_labyrinth",), "Ann Müller"),
    }
    assert {name: (prv.mask.count, prv.margin_mm, prv.kept_as_drawn) for name, prv in contours.prvs.items()} == {
        "OpticChiasm": (1442, 2.5, True),
        "Brainstem": (2172, 3, False),
        "OpticPathway": (2528, (2, 1, 2.5), False),
    }
    assert [(own.name, own.mask.count) for own in contours.added.values()] == [("GTV", 108)]
