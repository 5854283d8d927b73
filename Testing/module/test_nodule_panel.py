import numpy as np
import pytest
import slicer
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QHeaderView

from ctassist.errors import InputError
from ctassist.scan.phantom import ball
from ctassist.scan.upscaling_mark import Upscaling
from host import application
from host.application import wait_until
from support.desktop import crushed_widgets, fits_small_screen, press_key, type_into, visit_another_module
from support.nodule_panel import cells, choose, click, wait_for_tool
from support.scans import CENTRE, lung, offset, solid
from support.scene import lines, load_volume, mask_of, save_and_reopen, set_mask

SECOND = offset(18, 0, 0)


def view_centre(view):
    return slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3]


def test_a_small_nodules_axes_share_one_label(logic, volume):
    found = logic.segmentNodule(volume, offset(18, 0, 0)).measurements
    logic.update()
    labels = [
        line.GetNthControlPointLabel(end) for name, line in lines().items() if "off" not in name for end in (0, 1)
    ]
    assert list(filter(None, labels)) == [f"{found.long_axis_mm:.1f} x {found.short_axis_mm:.1f}"]


def test_a_click_shows_the_nodule_centred_in_outline_and_in_3d(widget, panel, view, volume):
    click(panel, view, CENTRE, width_mm=300)
    (nodule,) = panel.table.nodules
    assert (cells(panel)["Nodule"], cells(panel)["Status"]) == ("Nodule 1", "Automatic")
    assert view_centre(view) == pytest.approx(CENTRE, abs=1.3)
    assert view.node.GetFieldOfView()[0] == pytest.approx(80)
    wait_until(lambda: nodule.segmentationNode.GetSegmentation().ContainsRepresentation("Closed surface"), 10)
    wait_until(lines, 10)
    line = lines()["Nodule 1 long axis"]
    assert {line.GetNthControlPointLabel(end) for end in (0, 1)} == {"", f"{nodule.measurements.long_axis_mm:.1f}"}

    def coloured_pixels():
        red, _, blue = np.moveaxis(view.render().astype(int), 2, 0)
        return (red - blue > 100).sum(), (blue - red > 100).sum()

    outline, axes = coloured_pixels()
    assert 200 < outline < 1500 and axes > 100
    press_key(widget, "H")
    assert coloured_pixels() == (0, 0)
    press_key(widget, "H")


def test_a_drag_asks_for_the_nodule_by_its_diameter(panel, view, volume, two_nodules):
    ends = offset(-5, 0, 0), offset(5, 0, 0)
    panel.add_button.click()
    view.look_at(CENTRE, 60)
    view.drag(*ends)
    wait_for_tool(panel, panel.add_button)
    (nodule,) = panel.table.nodules
    drawn = np.array(nodule.record.history.diameter)
    assert two_nodules.grid.to_ras(drawn) == pytest.approx(np.array(ends), abs=0.15)
    panel.correct.slider.value = -20
    assert mask_of(nodule)[tuple(np.rint(drawn).astype(int).T)].all()
    assert all(name.startswith("Nodule 1") for name in lines())


def test_a_click_counts_without_moving_the_mouse_after_the_key(widget, panel, view, volume):
    view.look_at(offset(5, 5, 0), 100)
    view.hover(CENTRE)
    press_key(widget, "N")
    view.click_in_place()
    wait_for_tool(panel, panel.add_button)
    assert panel.table.selected.click_mm == pytest.approx(CENTRE, abs=0.2)


def test_a_tool_can_be_left_and_then_takes_no_click(widget, panel, view, volume):
    ways = (
        panel.add_button.click,
        lambda: press_key(widget, "Esc"),
        lambda: view.drag(CENTRE, CENTRE, "Right"),
        panel.exit,
    )
    view.look_at(CENTRE, 100)
    red = slicer.app.layoutManager().sliceWidget("Red")
    for leave in ways:
        panel.add_button.click()
        view.hover(CENTRE)
        slicer.app.processEvents()
        assert panel.add_button.checked and red.cursor.shape() == Qt.CrossCursor
        leave()
        wait_until(lambda: not panel.add_button.checked, 10)
        view.click(CENTRE)
        assert red.cursor.shape() == Qt.ArrowCursor
        slicer.app.processEvents()
        assert not panel.logic.pendingJobs and not panel.table.nodules


def test_the_selection_steers_the_views_and_a_deletion_is_undone(widget, panel, logic, view, volume):
    for point in (CENTRE, SECOND, CENTRE):
        click(panel, view, point)
    assert (panel.status.text, panel.table.view.rowCount) == ("That is Nodule 1, already listed.", 2)
    panel.table.view.selectRow(1)
    assert view_centre(view) == pytest.approx(SECOND, abs=1.3)

    second = logic.describe(logic.setLooseness(panel.table.selected, 0.3), comment="Keep me")
    for _each in range(2):
        panel.correct.delete_button.click()
    assert not panel.table.nodules and not lines()
    for _each in range(2):
        press_key(widget, "Ctrl+Z")
    assert panel.table.selected == second
    assert (panel.table.selected.record, len(panel.table.nodules)) == (second.record, 2)


def test_no_nodule_here_offers_to_segment_anyway(panel, view, tmp_path):
    load_volume(lung().scan((ball(CENTRE, 8), -810)), tmp_path / "CT.nrrd")
    assert not panel.force_button.visible
    click(panel, view, CENTRE)
    assert (panel.status.text, panel.table.nodules) == ("No nodule here.", [])
    assert panel.force_button.visible
    panel.force_button.click()
    wait_until(lambda: not panel.logic.pendingJobs)
    assert cells(panel)["Status"] == "Doubtful"
    assert "saw no nodule" in panel.table.doubts.text
    assert not panel.force_button.visible
    panel.logic.markReviewed(panel.ct_selector.currentNode(), "Ann")
    assert (cells(panel)["Status"], panel.table.doubts.text) == ("Reviewed", "")


def test_an_edit_updates_the_row(panel, logic, volume, two_nodules):
    nodule = logic.segmentNodule(volume, CENTRE)
    panel.correct.edit_button.click()
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert application.selected_modules[-1] == "SegmentEditor"
    assert (editor.GetSourceVolumeNode(), editor.GetSelectedSegmentID()) == (volume, nodule.segmentId)

    mask = mask_of(nodule) | np.roll(mask_of(nodule), 4, axis=2)
    set_mask(nodule, mask)
    wait_until(lambda: cells(panel)["Status"] == "Edited", 10)
    assert cells(panel)["mm³"] == str(round(mask.sum() * two_nodules.grid.voxel_mm3))


def test_panning_on_an_axis_or_deleting_its_end_changes_nothing(panel, logic, view, volume):
    axis = logic.segmentNodule(volume, CENTRE).measurements.long_axis
    logic.markReviewed(volume, "Ann")
    panel.show_ct(volume)
    line, ends = lines()["Nodule 1 long axis"], np.array([axis.start_mm, axis.end_mm])
    moved = []
    line.AddObserver(line.PointModifiedEvent, lambda *_: moved.append(True))
    view.look_at(axis.middle_mm, 40)
    on_line = (3 * ends[0] + ends[1]) / 4
    view.pan(on_line, on_line + np.array([2, 2, 0]))
    assert moved and slicer.util.arrayFromMarkupsControlPoints(line, world=True) == pytest.approx(ends, abs=0.01)

    line.RemoveNthControlPoint(0)
    wait_until(lambda: line.GetNumberOfControlPoints() == 2, 10)
    assert slicer.util.arrayFromMarkupsControlPoints(line, world=True) == pytest.approx(ends, abs=0.01)
    assert logic.study(volume).signature


def test_a_key_over_a_view_does_not_go_into_the_comment(widget, panel, logic, view, volume):
    logic.segmentNodule(volume, CENTRE)
    panel.describe.widget.collapsed = False
    visit_another_module(widget)
    type_into(panel.describe.comment, "Next", enter=False)
    view.enter()
    press_key(widget, "X")
    assert panel.correct.exclude_button.checked
    assert logic.nodules(volume)[0].entry.annotations.comment == "Next"


def test_each_step_fits_a_small_screen(widget, panel, logic, volume):
    for point in (CENTRE, SECOND):
        logic.segmentNodule(volume, point)
    visit_another_module(widget)
    for step in (panel.describe, panel.follow_up, panel.advice, panel.sign_off):
        step.widget.collapsed = False
        assert fits_small_screen(widget), step
        assert not [part for part in crushed_widgets(widget) if not isinstance(part, QHeaderView)]


def test_a_segment_drawn_by_hand_is_adopted(panel, logic, volume, two_nodules):
    assert not panel.adopt.widget.visible
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    drawn = lung(64).mask(ball(SECOND, 7))
    key = node.GetSegmentation().AddEmptySegment("", "Mine")
    slicer.util.updateSegmentBinaryLabelmapFromArray(drawn.astype(np.uint8), node, key, volume)
    wait_until(lambda: panel.adopt.widget.visible, 10)
    panel.adopt.adopt_button.click()
    nodule = panel.table.selected
    assert np.array_equal(mask_of(nodule), drawn)
    assert (cells(panel)["Status"], panel.correct.slider.enabled, panel.correct.undo_button.enabled) == (
        "By hand",
        False,
        False,
    )
    assert not panel.adopt.widget.visible


def test_a_ct_without_nodules_is_signed_until_one_is_added(panel, logic, volume):
    assert panel.sign_off.sign_button.text == "Sign: no nodules"
    panel.sign_off.name.text = "Ann"
    panel.sign_off.sign_button.click()
    assert panel.sign_off.state.text.startswith("Reviewed by Ann")
    logic.removeNodule(logic.segmentNodule(volume, CENTRE))
    assert panel.sign_off.state.text.startswith("DRAFT")


def test_closing_the_scene_ends_side_by_side(panel, logic, volume, view, yellow_view):
    from LungNoduleSegLib import side_by_side

    layout = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutOneUpRedSliceView)
    side_by_side.show((volume, None), (volume, None), 80)
    assert layout.GetViewArrangement() == layout.SlicerLayoutSideBySideView
    slicer.mrmlScene.Clear(False)
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUpRedSliceView


def test_a_reopened_scene_shows_the_chosen_ct_and_its_rows(panel, view, volume, tmp_path):
    panel.ct_selector.setCurrentNode(load_volume(lung().scan(solid(8)), tmp_path / "second.nrrd"))
    click(panel, view, CENTRE)
    choose(panel.describe.lobe, "LUL")
    before = cells(panel)
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: panel.table.nodules and panel.table.nodules[0].volumeNode.GetScene(), 10)
    assert (panel.ct_selector.currentNode().GetName(), cells(panel)) == ("second", before)
    assert before["Place"] == "LUL"


def test_label_maps_are_not_offered(panel):
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    assert panel.ct_selector.currentNode() is None
    assert not panel.add_button.enabled


def test_an_export_gets_its_suffix_and_a_failure_is_shown(panel, logic, volume, tmp_path, monkeypatch):
    logic.segmentNodule(volume, CENTRE)
    for path, message in ((tmp_path / "out", "Wrote"), (tmp_path / "absent" / "out.html", "could not be written")):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, path=path: (str(path), ""))
        panel.sign_off.report_button.click()
        assert message in panel.status.text
    assert "Nodule 1" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_a_nodule_added_from_the_console_appears(module, panel, volume):
    logic = module.LungNoduleSegLogic()
    logic.segmentNodule(volume, CENTRE)
    logic.close()
    wait_until(lambda: panel.table.nodules, 10)
    assert cells(panel)["Nodule"] == "Nodule 1"


def test_a_held_key_presses_its_button_once(widget, panel, logic, volume):
    logic.segmentNodule(volume, CENTRE)
    press_key(widget, "H")
    repeat = QKeyEvent(QEvent.KeyPress, Qt.Key_H, Qt.NoModifier, "h", True)
    QApplication.sendEvent(QApplication.focusWidget() or QApplication.activeWindow(), repeat)
    assert panel.outlines_button.checked


def test_a_nodule_that_arrives_after_a_change_of_ct_is_not_drawn_over_the_other(
    panel, logic, volume, two_nodules, tmp_path
):
    other = load_volume(two_nodules, tmp_path / "other.nrrd")
    panel.pointer.picker.dragged.emit(offset(-5, 0, 0), offset(5, 0, 0))
    panel.ct_selector.setCurrentNode(other)
    wait_until(lambda: not logic.pendingJobs)
    assert not logic.segmentationNode(volume).GetDisplayVisibility()
    panel.ct_selector.setCurrentNode(volume)
    assert logic.segmentationNode(volume).GetDisplayVisibility()


def test_no_nodules_is_signed_only_on_an_acquired_ct(logic, volume):
    volume.SetAttribute("CTAssist.Upscaling", str(Upscaling((0.8, 0.8, 2.0))))
    with pytest.raises(InputError, match="AI-upscaled"):
        logic.markReviewed(volume, "Ann")
    mr = slicer.util.addVolumeFromArray(np.random.default_rng(0).integers(0, 900, (20, 30, 30), np.int16))
    with pytest.raises(InputError, match="Hounsfield"):
        logic.markReviewed(mr, "Ann")
