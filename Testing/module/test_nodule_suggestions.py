"""The panel's ranges, its check of an outline, and what it suggests."""

from dataclasses import replace

import pytest
from PySide6.QtWidgets import QHeaderView

from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.review.finding import Lobe
from ctassist.scan.phantom import ball
from host.application import wait_until
from support import rounds
from support.desktop import crushed_widgets, fits_small_screen, settle
from support.nodule_panel import cells
from support.scans import CENTRE, lung
from support.scene import load_volume, save_and_reopen


def test_a_check_settles_the_doubt_and_a_correction_brings_it_back(panel, logic, tmp_path):
    logic.segmentNodule(load_volume(lung().scan((ball(CENTRE, 8), -810)), tmp_path / "CT.nrrd"), CENTRE, force=True)
    assert cells(panel)["Status"] == "Doubtful" and "90% range: " in panel.table.details.text
    panel.correct.checked_box.click()
    assert (cells(panel)["Status"], panel.table.doubts.text) == ("Checked", "")
    save_and_reopen(tmp_path / "scene.mrb")
    settle()
    assert cells(panel)["Status"] == "Checked" and panel.correct.checked_box.checked
    logic.setLooseness(panel.table.selected, 0.5)
    assert cells(panel)["Status"] == "Doubtful" and not panel.correct.checked_box.checked
    logic.markReviewed(panel.ct_selector.currentNode(), "Ann")
    assert not panel.correct.checked_box.visible


def test_the_hints_follow_a_click_by_themselves(panel, logic, tmp_path):
    volume = load_volume(rounds.chest((ball((0, 27, 0), 10), 30)), tmp_path / "CT.nrrd")
    logic.segmentNodule(volume, (0, 26, 0))
    wait_until(lambda: "pleura" in panel.describe.hints.text)
    assert not logic.pendingJobs and not panel.table.selected.record.annotations.benign


@pytest.mark.parametrize(("lobes", "place"), [((Lobe.LLL,), "LLL?"), ((Lobe.LLL, Lobe.LUL), "LLL/LUL?")])
def test_a_suggested_lobe_is_one_click_from_being_confirmed(widget, panel, logic, volume, lobes, place):
    from LungNoduleSegLib.worksheet import worksheet_of

    nodule, worksheet = logic.segmentNodule(volume, CENTRE), worksheet_of(volume)
    location = Location(lobes, True, nodule.mask.shape_key)
    worksheet.store_record(nodule.segmentId, replace(nodule.record, location=location))
    logic.update()
    panel.describe.widget.collapsed = False
    offered = [button for button in panel.describe.confirm_buttons if button.visible]
    assert (cells(panel)["Place"], len(offered), panel.table.selected.entry.annotations.lobe) == (
        place,
        len(lobes),
        None,
    )
    assert fits_small_screen(widget) and all(isinstance(each, QHeaderView) for each in crushed_widgets(widget))
    logic.markReviewed(volume, "Ann")
    assert (cells(panel)["Place"], panel.describe.lobe.widget.currentText) == ("?", "Lobe not chosen")
    logic.amend(volume)
    offered[-1].click()
    assert cells(panel)["Place"] == lobes[-1] and not offered[0].visible
    panel.describe.widget.collapsed = True
