"""Rounds, signatures and amendments in the panel."""

from pathlib import Path

import numpy as np
import pytest
import slicer
from PySide6.QtWidgets import QFileDialog

import ctassist
from ctassist.cli import main
from ctassist.nodule.export.read_folder import results_state
from ctassist.scan.phantom import ball
from ctassist.worker.job import run_job
from host import application
from host.application import wait_until
from support import rounds
from support.four_rounds import CLICKED, assert_whole_course, place_in
from support.nodule_panel import cells, choose, click
from support.rounds import PLACES, scan_with
from support.scene import lines, load_dicom, load_volume, mask_of
from support.tables import read_csv


def select(panel, name):
    panel.table.select(next(each for each in panel.table.nodules if each.name == name))


def sign(panel):
    panel.sign_off.name.text = "Ann"
    panel.sign_off.sign_button.click()


def choose_folder(monkeypatch, folder):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))


def test_four_rounds(panel, logic, view, four_rounds, tmp_path, monkeypatch):
    """Each round starts from an empty scene, and has only the last round's results."""
    results = []
    for index, ct in enumerate(four_rounds):
        slicer.mrmlScene.Clear(False)
        volume = load_dicom(ct)
        panel.ct_selector.setCurrentNode(volume)
        for name in CLICKED[index]:
            click(panel, view, place_in(index, name))
            if index == 0 or name in ("new", "missed"):
                choose(panel.describe.type, "solid")
            if index == 0 and name == "growing":
                choose(panel.describe.lobe, "RLL")
        choose(panel.advice.setting, "screening")
        if index:
            choose_folder(monkeypatch, results[-1])
            panel.follow_up.results_button.click()
            panel.follow_up.compare_button.click()
            wait_until(lambda: not logic.pendingJobs, 300)
            assert panel.ct_selector.currentNode() is volume
            for row in range(len(panel.table.rows)):
                panel.table.view.selectRow(row)
                panel.follow_up.confirm_button.click()
        if index == 1:
            select(panel, "Nodule 1")
            sign(panel)
            assert "own category for: Nodule 1" in panel.status.text and not panel.describe.widget.collapsed
            choose(panel.describe.category, "3")
        sign(panel)
        (tmp_path / str(index)).mkdir()
        choose_folder(monkeypatch, tmp_path / str(index))
        panel.sign_off.save_button.click()
        results += (tmp_path / str(index)).iterdir()

    page = (results[-1] / "report.html").read_text(encoding="utf-8")
    assert_whole_course([read_csv(folder / "nodules.csv") for folder in results], page)
    select(panel, "Nodule 1")
    panel.follow_up.widget.collapsed = False
    assert panel.follow_up.plot.visible and panel.follow_up.course.text.count(" mm on 202") == 3
    assert not [*tmp_path.rglob("signed-*.zip"), *tmp_path.rglob("prior")]


@pytest.fixture
def pair(panel, logic, tmp_path, monkeypatch):
    """A stable nodule that is compared and confirmed. The prior has no folder."""
    rounds.skip_networks(monkeypatch)
    monkeypatch.setattr(logic, "_wait_for", lambda job, _volume: run_job(job))
    prior, volume = (load_volume(scan_with(seed, A=7), tmp_path / f"ct{seed}.nrrd") for seed in (0, 1))
    logic.describe(logic.segmentNodule(prior, PLACES["A"]), type="solid", comment="Then")
    logic.setSetting(volume, "screening")
    logic.confirm(volume, logic.compare(volume, prior, 182).follow_up.links[0])
    panel.ct_selector.setCurrentNode(volume)
    return volume, prior


def test_the_panel_asks_before_it_changes_a_signed_report(panel, logic, view, pair):
    volume, _ = pair
    signed = logic.markReviewed(volume, "Ann").signature
    (listed,) = logic.nodules(volume)
    mask, axis = mask_of(listed), listed.measurements.long_axis

    def drag():
        panel.show_ct(volume)
        view.look_at(axis.middle_mm, 40)
        view.drag(axis.end_mm, np.add(axis.end_mm, np.subtract(axis.end_mm, axis.start_mm) / 3))
        wait_until(lambda: not application.answers, 10)

    edits = [
        lambda: choose(panel.describe.type, "part-solid"),
        lambda: choose(panel.advice.setting, "bts"),
        lambda: choose(panel.follow_up.counterpart, "new"),
        lambda: panel.correct.slider.setValue(3),
        *(button.click for button in (panel.describe.spiculated, panel.add_button, panel.sign_off.amend_button)),
        *(button.click for button in (panel.correct.delete_button, panel.correct.edit_button)),
        *(button.click for button in (panel.follow_up.remove_button, panel.follow_up.compare_button)),
        drag,
    ]
    panel.follow_up.prior_selector.setCurrentNode(pair[1])
    panel.correct.slider.enabled = True
    for edit in edits:
        application.answers.append(False)
        edit()
        assert not application.answers and logic.study(volume).signature == signed
    assert (panel.describe.type.widget.currentText, panel.describe.spiculated.checked) == ("Solid", False)
    assert np.array_equal(mask_of(listed), mask) and not panel.add_button.checked
    assert lines()["Nodule 1 long axis"].GetLineLengthWorld() == pytest.approx(axis.length_mm, abs=0.01)

    application.answers.append(True)
    drag()
    wait_until(lambda: logic.study(volume).entries[0].dragged, 10)
    choose(panel.describe.category, "4X")
    sign(panel)
    assessment = logic.study(volume)
    assert [signature.conclusions.category for signature in (*assessment.superseded, assessment.signature)] == [
        "2",
        "4X",
    ]
    assert "amends the report that Ann signed" in panel.sign_off.notices.text


def test_signing_asks_for_the_types_that_a_category_needs(panel, logic, pair):
    volume, _ = pair
    logic.describe(logic.nodules(volume)[0], type=None)
    for answer, category in ((False, ""), (True, "2")):
        application.answers.append(answer)
        sign(panel)
        assert (logic.study(volume).signature, cells(panel)["Cat."]) == (None, category)
    sign(panel)
    assert logic.study(volume).signature.conclusions.category == "2"


def test_signing_asks_if_there_is_no_recommendation(panel, logic, pair):
    volume, _ = pair
    logic.setSetting(volume, "bts")
    logic.removeComparison(volume)
    logic.setAxis(logic.nodules(volume)[0], "long", [np.add(PLACES["A"], (mm, 0, 0)) for mm in (-5, 5)])
    for answer in (False, True):
        application.answers.append(answer)
        sign(panel)
        assert bool(logic.study(volume).signature) == answer


def test_save_keeps_the_prior(panel, logic, pair, tmp_path):
    folder = tmp_path / "results"
    signed = logic.markReviewed(pair[0], "Ann").signature
    assert logic.saveResults(pair[0], folder) == []
    slicer.mrmlScene.Clear(False)

    volume = logic.openResults(folder)
    prior = logic.priorNode(volume)
    panel.ct_selector.setCurrentNode(volume)
    assert logic.nodules(prior)[0].entry.annotations.comment == "Then" and panel.follow_up.show_button.enabled
    assert panel.follow_up.prior_selector.currentNode() is prior
    assert logic.compare(volume, prior, 182).signature == signed

    logic.setSetting(prior, "screening")
    logic.describe(logic.nodules(prior)[0], category="4X")
    logic.saveResults(prior)
    logic.saveResults(volume)
    (row,) = read_csv(folder / "nodules.csv")
    assert (row["status"], row["exam_category"], row["grounds_changed"]) == ("reviewed", "2", "yes")
    assert main(["report", str(tmp_path / "ct1.nrrd"), str(folder), "--amend", "--confirm"]) == 0
    assert read_csv(folder / "nodules.csv")[0]["exam_category"] == "4X"


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_prior_with_a_folder_of_its_own_is_copied_only_if_it_differs(logic, pair, tmp_path, is_edited):
    volume, prior = pair
    logic.saveResults(prior, tmp_path / "then")
    if is_edited:
        logic.describe(logic.nodules(prior)[0], comment="Edited")
    for _time in range(2):
        assert logic.saveResults(volume, tmp_path / "now") == []
    assert (tmp_path / "now/prior").exists() == is_edited
    slicer.mrmlScene.Clear(False)
    prior = logic.priorNode(logic.openResults(tmp_path / "now"))
    assert logic.nodules(prior)[0].entry.annotations.comment == ("Edited" if is_edited else "Then")


def test_opened_results_notice_a_change_two_rounds_back(logic, pair, tmp_path):
    volume, prior = pair
    third = load_volume(scan_with(2, A=7), tmp_path / "ct2.nrrd")
    logic.segmentNodule(third, PLACES["A"])
    logic.markReviewed(volume, "Ann")
    logic.confirm(third, logic.compare(third, volume, 365).follow_up.links[0])
    logic.markReviewed(third, "Ann")
    for index, each in enumerate((prior, volume, third)):
        logic.saveResults(each, tmp_path / f"round{index}")
    first = [str(tmp_path / "ct0.nrrd"), str(tmp_path / "round0")]
    for is_changed in (False, True):
        if is_changed:
            assert main(["report", *first, "--setting=screening", "--category=4X"]) == 0
        slicer.mrmlScene.Clear(False)
        third = logic.openResults(tmp_path / "round2")
        assert logic.study(third).grounds_changed == is_changed
        assert bool(logic.priorNode(logic.priorNode(third))) == is_changed


def test_comparing_with_the_bare_prior_does_not_lose_a_signed_comparison(logic, pair, tmp_path):
    logic.markReviewed(pair[0], "Ann")
    logic.saveResults(pair[0], tmp_path / "results")
    slicer.mrmlScene.Clear(False)
    Path(tmp_path, "results/prior").rename(tmp_path / "elsewhere")
    volume, prior = logic.openResults(tmp_path / "results"), load_volume(scan_with(0, A=7), tmp_path / "ct0.nrrd")
    with pytest.raises(ctassist.InputError, match="Open those results"):
        logic.compare(volume, prior, 182)
    assert logic.compare(volume, logic.openPriorResults(tmp_path / "elsewhere"), 182).signature
    assert results_state(tmp_path / "results") == "reviewed"


def test_a_nodule_that_is_proposed_as_new_can_be_outlined_in_the_prior(panel, logic, tmp_path):
    """It is too faint there for the network."""
    faint = rounds.chest((ball(PLACES["A"], 7), -815))
    prior, volume = load_volume(faint, tmp_path / "then.nrrd"), load_volume(scan_with(1, A=7), tmp_path / "now.nrrd")
    logic.markReviewed(prior, "Ann")
    logic.segmentNodule(volume, PLACES["A"])
    logic.compare(volume, prior, 182)
    panel.ct_selector.setCurrentNode(volume)
    sign(panel)
    assert cells(panel)["Prior"] == "New?" and not panel.follow_up.widget.collapsed
    choose(panel.follow_up.counterpart, "outline in the prior")
    wait_until(lambda: not logic.pendingJobs)
    assert (cells(panel)["Prior"], panel.follow_up.counterpart.widget.currentText) == ("Matched?", "Seen in retrospect")
    assert panel.follow_up.picture.visible and logic.study(prior).signature


def test_saving_renumbered_nodules_has_nothing_to_remark(logic, pair, tmp_path):
    volume = load_volume(scan_with(2, A=7, B=10), tmp_path / "ct2.nrrd")
    logic.segmentNodule(volume, PLACES["B"])
    logic.compare(volume, pair[0], 182)
    assert [(each.name, each.segmentId) for each in logic.nodules(volume)] == [
        ("Nodule 1", "Nodule_2"),
        ("Nodule 2", "Nodule_1"),
    ]
    assert logic.saveResults(volume, tmp_path / "results") == []


def test_removing_a_confirmed_comparison_asks_first(panel, logic, pair):
    for answer in (False, True):
        application.answers.append(answer)
        panel.follow_up.remove_button.click()
        assert (logic.study(pair[0]).follow_up is None) == answer
