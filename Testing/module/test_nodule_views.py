"""What the nodule panel does to the views, and its first moments in a fresh Slicer."""

import pytest
import slicer

from host.application import wait_until
from support.candidates import PLACES, propose
from support.desktop import press_key, settle, visit_another_module
from support.nodule_panel import wait_for_tool
from support.scans import CENTRE, lung, offset, solid
from support.scene import load_volume

LUNG_WINDOW, MEDIASTINAL_WINDOW = (1500, -600), (350, 40)


def window_of(volume):
    return volume.GetDisplayNode().GetWindow(), volume.GetDisplayNode().GetLevel()


def set_window(volume, window):
    """As the DICOM module does with the header's, and the reader with the mouse."""
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevel(*window)


def test_the_lung_window_replaces_the_header_s_but_not_the_reader_s(panel, view, volume):
    set_window(volume, MEDIASTINAL_WINDOW)
    panel.add_button.click()
    assert window_of(volume) == LUNG_WINDOW
    set_window(volume, MEDIASTINAL_WINDOW)
    for _press in range(3):
        panel.add_button.click()
    assert window_of(volume) == MEDIASTINAL_WINDOW


def test_the_steps_open_with_contents_after_a_first_search(fresh_widget, view, two_nodules, tmp_path, monkeypatch):
    panel, logic = fresh_widget.panel, fresh_widget.logic
    volume = load_volume(two_nodules, tmp_path / "CT.nrrd")
    propose(monkeypatch, PLACES[:2])
    panel.candidates.find_button.click()
    for count in (1, 2):
        wait_until(lambda: panel.candidates.accept_button.enabled, 20)
        panel.candidates.accept_button.click()
        wait_until(lambda count=count: len(logic.nodules(volume)) == count and not logic.pendingJobs)
        settle()
        panel.candidates.next_button.click()
    for step in (panel.describe, panel.follow_up, panel.advice, panel.sign_off):
        step.widget.collapsed = False
        settle()
        assert step.widget.layout().itemAt(0).widget().visible, step


@pytest.fixture
def layout(panel, logic, view, yellow_view, volume, tmp_path):
    """The layout node, while a nodule is shown beside a prior. The user had the red view alone."""
    from LungNoduleSegLib import side_by_side

    node = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    node = node or slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    node.SetViewArrangement(node.SlicerLayoutOneUpRedSliceView)
    prior = load_volume(lung(64).scan(solid(8)), tmp_path / "prior.nrrd")
    logic.segmentNodule(volume, CENTRE)
    side_by_side.show((volume, CENTRE), (prior, CENTRE), 80)
    settle()
    assert node.GetViewArrangement() == node.SlicerLayoutSideBySideView
    return node


@pytest.mark.parametrize("key", ["N", "I", "X"])
def test_a_tool_leaves_side_by_side_under_the_pointer(widget, layout, view, yellow_view, key):
    before = view.pixel_of(offset(5, 0, 0)), yellow_view.logic.GetBackgroundLayer().GetVolumeNode()
    press_key(widget, key)
    assert layout.GetViewArrangement() == layout.SlicerLayoutSideBySideView
    assert (view.pixel_of(offset(5, 0, 0)), yellow_view.logic.GetBackgroundLayer().GetVolumeNode()) == before


def test_a_click_on_the_prior_outlines_nothing_in_the_current_ct(panel, logic, volume, layout, view, yellow_view):
    panel.add_button.click()
    yellow_view.click(offset(18, 0, 0))
    settle()
    assert (len(logic.nodules(volume)), logic.pendingJobs, panel.add_button.checked) == (1, 0, True)
    assert "prior" in panel.status.text
    view.click(offset(18, 0, 0))
    wait_for_tool(panel, panel.add_button)
    assert len(logic.nodules(volume)) == 2


def test_leaving_the_module_or_quitting_puts_the_layout_back(widget, layout, yellow_view, volume):
    yellow_view.look_at(offset(0, 0, 200), 80)
    widget.exit()
    assert yellow_view.node.GetSliceOffset() == pytest.approx(CENTRE[2], abs=1)
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUpRedSliceView
    assert yellow_view.logic.GetBackgroundLayer().GetVolumeNode() is volume
    widget.enter()


def test_loading_another_patient_puts_the_layout_back(panel, logic, layout, volume, tmp_path):
    other = load_volume(lung().scan(solid(6)), tmp_path / "other.nrrd")
    slicer.util.setSliceViewerLayers(background=other)
    wait_until(lambda: panel.ct_selector.currentNode() is other, 10)
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUpRedSliceView
    assert not logic.segmentationNode(volume).GetDisplayVisibility()


def test_side_by_side_names_its_views_until_it_ends(widget, layout, view, yellow_view):
    assert (view.node.GetLayoutLabel(), yellow_view.node.GetLayoutLabel()) == ("Now", "Prior")
    visit_another_module(widget)
    assert (view.node.GetLayoutLabel(), yellow_view.node.GetLayoutLabel()) == ("R", "Y")
