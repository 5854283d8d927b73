"""Scenes that earlier releases saved open with their stored values."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import slicer

from support.candidates import states
from support.desktop import settle
from support.scans import offset
from support.scene import mask_of, save_and_reopen, segment_array
from support.stored import (
    NODULES_0_3_0,
    STORED,
    assert_amended_0_4_0,
    assert_checked_0_5_0,
    assert_nodules_0_6_0,
    assert_optic_0_3_0,
    assert_optic_0_6_0,
    unpack,
)
from support.tables import read_csv


def open_scene(name):
    assert slicer.mrmlScene.ReadFromMRB(str(STORED / name), False)
    return slicer.util.getNode("CT")


@pytest.fixture
def optic_logic(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "OpticNerveSeg")
    logic = importlib.import_module("OpticNerveSeg").OpticNerveSegLogic()
    yield logic
    logic.close()


@pytest.mark.parametrize("saved_again", [False, True], ids=["as stored", "saved again"])
def test_a_nodule_scene_keeps_its_figures_comparison_and_sign_off(logic, tmp_path, saved_again):
    logic.nodules(open_scene("nodule-scene-0.2.0.mrb"))
    if saved_again:
        save_and_reopen(tmp_path / "scene.mrb")
    volume = slicer.util.getNode("CT")
    assert [mask_of(nodule).sum() for nodule in logic.nodules(volume)] == [683, 892]
    assert len(logic.nodules(slicer.util.getNode("Prior"))) == 2

    assessment = logic.study(volume)
    signature = assessment.signature
    assert (signature.name, signature.organisation) == ("Ann Müller", "General Hospital")
    assert signature.time == "2027-01-01T06:39:39+00:00"
    assert [(match.status, match.confirmed) for match in assessment.follow_up.links] == [("matched", True)] * 2
    assert round(assessment.change(assessment.entries[0]).doubling_days) == 128
    assert "Lung-RADS" in assessment.size_band(assessment.entries[0])

    logic.exportCsv(volume, tmp_path / "nodules.csv")
    rows = read_csv(tmp_path / "nodules.csv")
    expected = {
        "name": ["Nodule 1", "Nodule 2"],
        "volume_mm3": ["874", "1142"],
        "long_axis_mm": ["13.0", "13.0"],
        "click_r_mm": ["-78.3", "-58.3"],
        "edited": ["yes", "no"],
        "weights": ["nodule.safetensors ff3563c41398"] * 2,
        "lobe": ["LLL", "LUL"],
        "type": ["solid", "part-solid"],
        "marked_as": ["", "juxtapleural"],
        "comment": ["Spiculated, größer", ""],
        "tracking_uid": [
            "2.25.203630357464167785493528933347220315641",
            "2.25.232834895766460679998959730302650949307",
        ],
        "prior_volume_mm3": ["296", "892"],
        "interval_days": ["200", "200"],
        "status": ["reviewed"] * 2,
    }
    assert {column: [row[column] for row in rows] for column in expected} == expected


def test_a_nodule_scene_keeps_its_corrections(logic):
    nodule = logic.nodules(open_scene("nodule-scene-0.2.0.mrb"))[0]
    assert nodule.looseness == 0.25
    assert nodule.measurements.long_axis.end_mm == pytest.approx(offset(-8, 7, 0), abs=0.01)

    mask = mask_of(logic.setLooseness(nodule, -0.5))
    included, painted, excluded, erased = (12, 24, 42), (12, 31, 52), (12, 32, 37), (12, 31, 42)
    assert [mask[voxel] for voxel in (included, painted, excluded, erased)] == [True, True, False, False]


def test_an_optic_scene_keeps_its_edits_checks_and_prvs(optic_logic):
    volume = open_scene("optic-scene-0.2.0.mrb")
    (node,) = optic_logic.segmentationNodes(volume)
    left, right, chiasm = contours = optic_logic.contours(node)
    assert [(contour.name, contour.edited) for contour in contours] == [
        ("OpticNrv_L", True),
        ("ON_R", False),
        ("OpticChiasm", False),
    ]
    assert [contour.volume_mm3 for contour in contours] == pytest.approx(np.array([140, 157, 31]) * 3.6)
    assert "edited_gap" in left.doubts
    assert (right.doubts, chiasm.doubts) == (("gap", "unsure"), ("unusual_volume", "unsure", "chiasm"))
    assert right.confidence == pytest.approx(0.686, abs=0.001)

    assert optic_logic.prvMargin(node) == 2.5
    prvs = node.GetNodeReference("CTAssist.Prvs")
    counts = [segment_array(prvs, key, volume).sum() for key in prvs.GetSegmentation().GetSegmentIDs()]
    assert counts == [702, 726, 177]


def test_a_nodule_scene_of_0_3_0_keeps_its_categories_drawn_diameter_and_sign_off(logic, tmp_path):
    from LungNoduleSegLib.worksheet import worksheet_of

    volume = open_scene("nodule-scene-0.3.0.mrb")
    assert [mask_of(nodule).sum() for nodule in logic.nodules(volume)] == [444, 97]
    assert logic.study(volume).signature.time == "2027-01-01T08:17:52+00:00"
    worksheet = worksheet_of(volume)
    ends_mm = worksheet.ct.grid.to_ras(np.array(worksheet.record("Nodule_2").history.diameter))
    assert ends_mm == pytest.approx(np.array([offset(11, 0, 0), offset(17, 0, 0)]), abs=0.01)

    logic.exportCsv(volume, tmp_path / "nodules.csv")
    rows = read_csv(tmp_path / "nodules.csv")
    expected = NODULES_0_3_0 | {"volume_mm3": ["568", "124"]}
    assert {column: [row[column] for row in rows] for column in expected} == expected


def test_a_searched_scene_keeps_its_decisions_and_sign_off(logic):
    assessment = logic.study(open_scene("searched-scene-0.3.0.mrb"))
    assert (states(assessment), assessment.signature.name) == (
        {1: "accepted", 2: "listed", 3: "rejected"},
        "Ann Müller",
    )
    assert assessment.candidates.candidate(3).centre_mm == pytest.approx(offset(-10, 10, 5), abs=0.01)


def test_an_optic_scene_of_0_3_0_keeps_its_edits_prvs_and_reviews(optic_logic):
    (node,) = optic_logic.segmentationNodes(open_scene("optic-scene-0.3.0.mrb"))
    assert_optic_0_3_0(optic_logic.structureSet(node))


def test_a_scene_in_which_0_3_0_stepped_a_growing_nodule_down_shows_as_signed(panel, logic, tmp_path, whole_lungs):
    def categories():
        assessments = [logic.study(slicer.util.getNode(name)) for name in ("First", "Second", "CT")]
        return [(assessment.signature.conclusions.category, assessment.grounds_changed) for assessment in assessments]

    volume = open_scene("stepped-down-scene-0.3.0.mrb")
    assert categories() == [("4A", False), ("3", False), ("2", False)]
    settle()
    panel.ct_selector.setCurrentNode(volume)
    assert "signed by earlier rules" in panel.sign_off.widget.text and "Lung-RADS 4B" in panel.sign_off.notices.text
    save_and_reopen(tmp_path / "scene.mrb")
    assert categories() == [("4A", False), ("3", False), ("2", False)]
    assessment = logic.amend(slicer.util.getNode("CT"))
    assert (assessment.superseded[0].conclusions.category, assessment.conclusions.category) == ("2", "4B")


def test_an_amended_scene_keeps_its_rounds_and_both_signatures(logic):
    assert_amended_0_4_0(logic.study(open_scene("amended-scene-0.4.0.mrb")))


def test_a_checked_scene_keeps_its_ranges_and_suggestions(logic):
    assert_checked_0_5_0(logic.study(open_scene("checked-scene-0.5.0.mrb")))


def test_a_nodule_scene_of_0_6_0_keeps_its_search_comparison_and_signatures(logic):
    assert_nodules_0_6_0(logic.study(open_scene("nodule-scene-0.6.0.mrb")))


def test_an_optic_scene_of_0_6_0_keeps_its_edits_prvs_and_reviews(optic_logic):
    (node,) = optic_logic.segmentationNodes(open_scene("optic-scene-0.6.0.mrb"))
    assert_optic_0_6_0(optic_logic.structureSet(node))


def test_a_scenes_volumes_keep_their_gaps_and_their_mark_of_upscaling():
    from CTAssistLib.volumes import scan_near

    assert slicer.mrmlScene.ReadFromMRB(str(STORED / "volumes-scene-0.6.0.mrb"), False)
    uneven, upscaled = (scan_near(slicer.util.getNode(name), np.s_[0:4, 0:4, 0:4]) for name in ("Uneven", "Upscaled"))
    assert [(gap.first, gap.last, gap.width_mm) for gap in uneven.gaps] == [(6, 10, 8)]
    assert upscaled.upscaling.acquired_spacing_mm == (2.5, 0.7, 0.7)


def test_a_stopped_batch_can_be_resumed_with_its_options(tmp_path):
    from CTAssistLib.batch_request import BatchRequest

    request = BatchRequest.unfinished_in(unpack("batch-0.6.0.zip", tmp_path) / "stopped")
    assert (Path(request.cases).name, request.options["find"]) == ("scans", True)
    assert Path(request.options["weights"]).name == "nodule-14-inputs.safetensors"
