"""Looking at and correcting drawn contours in the panel."""

import numpy as np
import pytest
import slicer
from PySide6.QtWidgets import QAbstractButton, QLabel
from scipy.spatial.transform import Rotation

from ctassist import read_scan
from ctassist.optic import write_contours
from ctassist.scan import Mask
from host.application import wait_until
from support import optic_panel
from support.desktop import crushed_widgets, fits_small_screen, press_key, screenshot, visit_another_module
from support.optic import (
    BOXES,
    MODELLED,
    NAMES,
    box_mask,
    cut,
    drawn_contours,
    second_contrast,
    small_head,
    with_mask,
    without_chiasm,
)
from support.optic_panel import SHAPE, cells, paint, roi_names
from support.scene import load_volume, to_world

MODULE = "OpticNerveSeg"
series, volume, run = optic_panel.series, optic_panel.volume, optic_panel.run


def test_the_whole_table_fits_a_small_screen(widget, panel, run):
    visit_another_module(widget)
    assert "A17" in panel.ct_box.patient.text and cells(panel, 0) == ["OpticNrv_L", "0.37", "", "8", "To review"]
    assert "8 mm of it (33% of its volume) rests on the shape model" in panel.review.details.text
    assert fits_small_screen(widget)
    table = panel.review.table.widget
    assert not table.horizontalScrollBar().maximum and not table.verticalScrollBar().maximum


def test_the_open_sections_are_not_crushed(widget, panel, logic, view, run, volume):
    paint(run, "OpticNrv_R", volume, cut("OpticNrv_R").to_array(SHAPE))
    logic.markReviewed(run, "Ann", "eyes")
    logic.setPrvMargin(run, 3)
    sections = (panel.prvs.widget, panel.worklist.widget)
    for section in sections:
        section.collapsed = False
    visit_another_module(widget)
    crushed = [each for each in crushed_widgets(widget) if isinstance(each, QLabel | QAbstractButton)]
    screenshot(widget, view, "optic-sections")
    for section in sections:
        section.collapsed = True
    assert not crushed


@pytest.mark.parametrize("is_new_segment", [False, True])
def test_a_withheld_chiasm_is_said_first_and_can_be_painted(
    widget, panel, logic, volume, series, tmp_path, is_new_segment
):
    from OpticNerveSegLib import store

    write_contours(tmp_path, without_chiasm(read_scan(series)).with_prvs(2))
    panel.open_results(tmp_path)
    assert panel.alerts.text == logic.exportConcerns(panel.run)[0] and "NOT CONTOURED" in panel.alerts.text
    assert cells(panel, 2) == ["OpticChiasm", "0.00", "", "", "Missing"]
    press_key(widget, "E")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetSelectedSegmentID() == "OpticChiasm"
    segment_id = panel.run.GetSegmentation().AddEmptySegment("", "chiasm") if is_new_segment else "OpticChiasm"
    paint(panel.run, segment_id, volume, box_mask(BOXES["OpticChiasm"]).to_array(SHAPE))
    wait_until(lambda: store.read_run(panel.run).drawing.prvs["OpticChiasm"].mask.count, 10)
    assert "NOT CONTOURED" not in panel.alerts.text and "mass" in panel.alerts.text
    assert logic.exportRtstruct(panel.run, tmp_path / "rt.dcm") == roi_names(tmp_path / "rt.dcm")


def test_only_what_is_left_of_a_modelled_stretch_is_filled(logic, run, volume):
    from CTAssistLib.segments import read_mask

    node = run.GetNodeReference("CTAssist.Modelled")

    def filled():
        shown = filter(node.GetDisplayNode().GetSegmentVisibility, node.GetSegmentation().GetSegmentIDs())
        return sum(read_mask(volume, node, key).count for key in shown)

    # Each of its 8 rows has 8 voxels. The last edit brings it all back, as Undo does.
    for erased, left in ((slice(38, 40), 48), (slice(38, 43), 24), (slice(36, 46), 0), (slice(0, 1), 64)):
        paint(run, "OpticNrv_L", volume, cut(rows=erased).to_array(SHAPE))
        wait_until(lambda left=left: filled() == left, 10)
        assert logic.contours(run)[0].modelled.count == left


def test_keys_step_hide_and_edit(widget, panel, view, run, volume, series):
    grid = read_scan(series).grid
    press_key(widget, "N")
    index = grid.to_index(slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3]).round()
    assert all(part.start <= at < part.stop for part, at in zip(MODELLED, index, strict=True))
    plain = view.render()
    for key in "UH":
        press_key(widget, key)
        assert (view.render() != plain).any(2).mean() > 0.002
        press_key(widget, key)
        assert np.array_equal(view.render(), plain)
    listed = panel.ct_selector.sortFilterProxyModel()
    wait_until(lambda: run.GetNodeReferenceID("CTAssist.Uncertainty") in listed.hiddenNodeIDs, 10)

    run.GetSegmentation().RemoveSegment("Lens_L")
    wait_until(lambda: cells(panel, 5)[4] == "Empty", 10)
    panel.review.table.widget.selectRow(5)
    press_key(widget, "E")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert (editor.GetSegmentationNode(), editor.GetSelectedSegmentID()) == (run, "Lens_L")
    assert editor.GetOverwriteMode() == editor.OverwriteNone


def test_a_cochlea_is_shown_in_a_bone_window_unless_the_user_has_set_one(panel, volume, series):
    from OpticNerveSegLib import store

    panel.present(store.add_run(volume, drawn_contours(read_scan(series), ["Brainstem", "Cochlea_L"])))
    display, widths = volume.GetDisplayNode(), []
    for row in (1, 0, 1):
        panel.review.table.widget.selectRow(row)
        widths.append(display.GetWindow())
        if len(widths) == 2:
            display.SetWindow(80)
    assert widths == [3000, 400, 80] and not panel.chiasm.button.visible


def test_an_organ_drawn_anew_under_its_name_is_that_organ(logic, run, volume):
    run.GetSegmentation().RemoveSegment("Lens_L")
    mask = np.zeros(SHAPE, bool)
    mask[BOXES["Lens_L"]] = True
    paint(run, run.GetSegmentation().AddEmptySegment("Segment_1", "left lens"), volume, mask)
    contours = logic.structureSet(run)
    assert (contours["Lens_L"].name, contours["Lens_L"].mask.count, contours.added) == ("left lens", 64, {})


def test_choosing_an_mr_registers_it_and_shows_it_over_the_chiasm(panel, logic, view, data, tmp_path):
    from OpticNerveSegLib import store

    scan = read_scan(data / "optic" / "0522c0001_ct.nrrd")
    volume, centre_mm = load_volume(scan, tmp_path / "CT.nrrd"), scan.grid.to_ras(np.divide(scan.grid.shape, 2))
    contours = drawn_contours(scan, NAMES[:3])
    chiasm = contours["OpticChiasm"].mask
    moved = Mask(chiasm.voxels, tuple(n // 2 for n in scan.grid.shape))
    panel.present(store.add_run(volume, with_mask(contours, "OpticChiasm", moved)))
    rotation, shift_mm = Rotation.from_euler("x", 12, degrees=True).as_matrix(), np.array([40, 0, 200])
    mr = load_volume(second_contrast(scan, centre_mm, rotation, shift_mm), tmp_path / "MR.nrrd")
    mr.SetAndObserveTransformNodeID(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode").GetID())
    panel.ct_selector.setCurrentNode(mr)  # As when it has just been loaded.
    panel.ct_selector.setCurrentNode(volume)
    panel.mr.selector.setCurrentNode(mr)
    wait_until(lambda: not logic.pendingJobs)
    assert to_world(mr, centre_mm @ rotation + shift_mm) == pytest.approx(centre_mm, abs=1)
    layers = view.logic.GetSliceCompositeNode()
    assert (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()) == (volume.GetID(), mr.GetID())
    assert volume.GetTransformNodeID() is None and mr.GetDisplayNode().GetAutoWindowLevel()
    assert panel.mr.use_button.visible and panel.organs.boxes["hippocampi"].checked

    panel.ct_selector.setCurrentNode(load_volume(small_head(), tmp_path / "other.nrrd"))
    assert layers.GetForegroundVolumeID() is None and panel.mr.selector.currentNode() is None
    assert "hippocampi" not in panel.organs.chosen
