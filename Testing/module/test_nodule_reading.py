"""The reading tools, the key that confirms, and what the panel remembers."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
from PySide6.QtWidgets import QPushButton

from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.review.finding import Lobe
from ctassist.scan.phantom import ball
from host import application
from host.application import wait_until
from support import rounds
from support.candidates import propose
from support.desktop import press_key, settle
from support.nodule_panel import cells, choose, click
from support.scans import CENTRE, lung, offset
from support.scene import load_volume, mask_of, set_mask

SECOND = offset(18, 0, 0)


@pytest.fixture
def quick(monkeypatch):
    """Outlines by a threshold, so that no test waits for the network."""
    rounds.skip_networks(monkeypatch)


def listed(logic, volume, point, *lobes):
    from LungNoduleSegLib.worksheet import worksheet_of

    nodule = logic.segmentNodule(volume, point)
    location = Location(lobes, False, nodule.mask.shape_key)
    worksheet_of(volume).store_record(nodule.segmentId, replace(nodule.record, location=location))
    logic.update()
    return nodule


def test_the_keys_set_the_windows_and_a_choice_stays(widget, panel, volume):
    display = volume.GetDisplayNode()
    press_key(widget, "2")
    panel.show_ct(volume)
    assert (display.GetWindow(), display.GetLevel()) == (400, 40)
    press_key(widget, "1")
    assert (display.GetWindow(), display.GetLevel()) == (1500, -600)


@pytest.mark.parametrize("slice_mm", [0.625, 1.0, 2.5])
@pytest.mark.parametrize("view_depth_mm", [1.0, 2.5])
def test_the_slab_reaches_5_mm_either_way(panel, view, slice_mm, view_depth_mm):
    hu = np.full((41, 20, 20), -900, np.int16)
    last = 20 + int(5 / slice_mm)
    hu[last, :, :10] = hu[last + 1, :, 10:] = 0
    volume = slicer.util.addVolumeFromArray(hu, np.diag([1, 1, slice_mm, 1]))
    panel.show_ct(volume)
    view.look_at((9.5, 9.5, 20 * slice_mm), 20)
    view.node.SetFieldOfView(20, 20, view_depth_mm)
    panel.view_tools.slab_button.click()
    assert sorted(view.render()[300, [100, 500], 0]) == pytest.approx([76, 229], abs=2)


def test_a_click_in_the_slab_finds_the_nodule_on_another_slice(widget, panel, view, tmp_path, quick):
    centre = offset(0, 0, 4)
    panel.show_ct(load_volume(lung().scan((ball(centre, 5), 30)), tmp_path / "CT.nrrd"))
    view.look_at(offset(0, 0, -0.5), 60)
    press_key(widget, "M")
    click(panel, view, offset(0, 0, -0.5))
    assert panel.table.selected.measurements.centre_mm == pytest.approx(centre, abs=0.7)
    assert not view.node.GetSlabReconstructionEnabled() and not panel.view_tools.slab_button.checked


def test_one_key_confirms_and_goes_on_but_stays_between_two_lobes(widget, panel, logic, view, volume, quick):
    listed(logic, volume, CENTRE, Lobe.LLL)
    listed(logic, volume, SECOND, Lobe.LLL, Lobe.LUL)
    assert panel.confirm.text.text == "Solid; left lower lobe?" and not panel.finishing.widget.visible
    view.look_at(offset(0, 0, 25), 80)
    press_key(widget, "Space")
    assert cells(panel)["Type"] == "Solid?" and view.node.GetSliceOffset() == pytest.approx(CENTRE[2], abs=3)
    press_key(widget, "Space")
    assert (cells(panel)["Type"], cells(panel)["Place"], panel.table.selected.name) == ("Solid", "LLL", "Nodule 2")
    for _press in range(2):
        press_key(widget, "Space")
        assert (cells(panel, 1)["Type"], cells(panel, 1)["Place"]) == ("Solid", "LLL/LUL?")
        assert "fissure" in panel.confirm.text.text and not panel.describe.widget.collapsed
    panel.describe.confirm_buttons[1].click()
    assert panel.finishing.widget.visible and not panel.confirm.widget.visible


def test_the_key_confirms_no_type_in_a_slab_and_presses_nothing_else(widget, panel, logic, view, volume, quick):
    listed(logic, volume, CENTRE, Lobe.LLL)
    view.look_at(CENTRE, 80)
    press_key(widget, "M")
    press_key(widget, "Space")
    assert cells(panel)["Type"] == "Solid?" and not view.node.GetSlabReconstructionEnabled()
    press_key(widget, "Space")
    assert cells(panel)["Type"] == "Solid"
    assert panel.finishing.patient.visible and panel.finishing.patient.text == panel.ct_box.patient.text
    panel.sign_off.name.text = "Ann"
    for control in (panel.add_button, panel.finishing.button):
        control.setFocus()
        press_key(widget, "Space")
    assert not (panel.add_button.checked or logic.study(volume).signature)


def test_the_key_goes_on_to_the_next_candidate(widget, panel, logic, view, volume, quick, monkeypatch):
    propose(monkeypatch)
    panel.candidates.find_button.click()
    for key in ("A", "Space", "Space"):
        wait_until(lambda: not logic.pendingJobs and not logic.isLocating(volume))
        press_key(widget, key)
    assert (cells(panel)["Type"], panel.candidates.selected.number) == ("Solid", 2)


def test_neither_the_key_nor_signing_passes_a_doubt_in_silence(widget, panel, logic, tmp_path):
    volume = load_volume(lung().scan((ball(CENTRE, 8), -810)), tmp_path / "CT.nrrd")
    logic.segmentNodule(volume, CENTRE, force=True)
    logic.locateNodules(volume)
    press_key(widget, "Space")
    panel.sign_off.name.text = "Ann"
    application.answers.append(False)
    panel.sign_off.sign_button.click()
    assert not application.answers and not logic.study(volume).signature
    assert cells(panel)["Status"] == "Doubtful" and cells(panel)["Type"].endswith("?")
    assert panel.correct.checked_box.text.startswith("It is a nodule")


def test_the_guideline_and_the_name_outlast_a_restart_and_reach_only_new_exams(
    request, panel, logic, view, volume, two_nodules, tmp_path, quick
):
    stored, signed, new = (load_volume(two_nodules, tmp_path / f"{name}.nrrd") for name in ("a", "b", "c"))
    logic.segmentNodule(stored, CENTRE)
    logic.markReviewed(signed, "Bo")
    panel.ct_selector.setCurrentNode(volume)
    choose(panel.advice.setting, "incidental")
    panel.sign_off.name.text, panel.sign_off.organisation.text = "Müller, Ann", "St Mary & All Saints"
    panel.sign_off.sign_button.click()

    restarted = request.getfixturevalue("fresh_widget").panel
    assert (restarted.sign_off.name.text, restarted.sign_off.organisation.text) == (
        "Müller, Ann",
        "St Mary & All Saints",
    )
    restarted.ct_selector.setCurrentNode(new)
    assert "Fleischner" in restarted.advice.widget.text and logic.segmentationNode(new) is None
    assert "sign as Müller, Ann" in restarted.finishing.button.text
    click(restarted, view, CENTRE)
    restarted.ct_selector.setCurrentNode(signed)
    restarted.ct_selector.setCurrentNode(stored)
    click(restarted, view, SECOND)
    assert [logic.study(each).setting for each in (new, stored, signed)] == ["incidental", None, None]
    assert logic.study(signed).signature.name == "Bo"
    application.answers.append(False)
    restarted.sign_off.sign_button.click()
    assert not logic.study(stored).signature and restarted.advice.usual_button.visible
    restarted.advice.usual_button.click()
    assert logic.study(stored).setting == "incidental"


def test_paint_opens_with_the_brush_and_leads_back(panel, logic, volume, quick):
    logic.segmentNodule(volume, CENTRE)
    application.selected_modules.append("LungNoduleSeg")
    panel.correct.edit_button.click()
    editor = slicer.util.getModuleWidget("SegmentEditor")
    assert (application.selected_modules[-1], editor.parameterSetNode.GetActiveEffectName()) == (
        "SegmentEditor",
        "Paint",
    )
    editor.parent.findChild(QPushButton).click()
    assert application.selected_modules[-1] == "LungNoduleSeg"


@pytest.mark.parametrize("edit", ["paint", "remove", "rename"])
def test_segment_editor_asks_before_it_amends(panel, logic, volume, quick, monkeypatch, edit):
    nodule = logic.segmentNodule(volume, CENTRE)
    signature, mask = logic.markReviewed(volume, "Ann").signature, mask_of(nodule)
    editor, segments = slicer.util.getModuleWidget("SegmentEditor"), nodule.segmentationNode.GetSegmentation()
    editor.selectParameterNode()
    editor.editor.setSegmentationNode(nodule.segmentationNode)
    edits = {
        "paint": lambda: set_mask(nodule, mask | np.roll(mask, 3, 2)),
        "remove": lambda: segments.RemoveSegment(nodule.segmentId),
        "rename": lambda: segments.GetSegment(nodule.segmentId).SetName("Mine"),
    }

    def answer(_question):
        """The panel goes on working behind the question."""
        logic.update()
        return application.answers.pop()

    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", answer)
    for amends in (False, False, True):
        settle()
        application.answers.append(amends)
        edits[edit]()
        wait_until(lambda: not application.answers, 10)
        logic.update()
        assessment = logic.study(volume)
        assert (assessment.signature, len(assessment.superseded)) == ((None, 1) if amends else (signature, 0))
        assert amends or np.array_equal(mask_of(nodule), mask)


def test_the_preview_shows_the_report_as_it_is_and_keeps_none_of_it(widget, panel, logic, volume, quick):
    logic.describe(listed(logic, volume, CENTRE), type="solid", comment="<b>Mine</b>")
    press_key(widget, "P")
    preview = panel.finishing.preview
    assert preview.dialog.visible and all(each in preview.page.plainText for each in ("DRAFT", "<b>Mine</b>"))
    preview.dialog.accept()
    assert not preview.page.plainText
