import numpy as np
import SimpleITK as sitk
import slicer
from PySide6.QtWidgets import QFileDialog

import ctassist
from ctassist.datasets import samples
from ctassist.metrics import dice
from ctassist.scan.phantom import ball
from host import application
from host.application import wait_until
from host.scripted_module import ModuleDescription
from support.scans import CENTRE, array_on, lung, offset, solid
from support.scene import load_volume, mask_of, save_and_reopen, screenshot, set_mask


def click(panel, view, point, width_mm=100):
    panel.add_button.click()
    view.look_at(np.add(point, (9, -6, 0)), width_mm)
    view.click(point)
    wait_until(lambda: not panel.add_button.checked and not panel.logic.pendingJobs)


def cells(panel, row=0):
    table = panel.table.widget
    return [table.item(row, column).text() for column in range(table.columnCount)]


def test_module_describes_itself(module):
    assert module.LungNoduleSeg(ModuleDescription()).parent.categories == ["Segmentation"]


def test_a_mouse_click_on_the_real_chest(widget, panel, view, chest_series, data, tmp_path):
    scan = ctassist.read_scan(chest_series)
    load_volume(scan, tmp_path / "LIDC-IDRI-0001.nrrd")
    click(panel, view, samples.CHEST_CLICK_MM, 130)
    (nodule,) = panel.table.nodules
    assert dice(mask_of(nodule), array_on(sitk.ReadImage(data / samples.CHEST_MASK), scan.to_sitk())) >= 0.85
    assert cells(panel)[:3] == ["Nodule 1", "Automatic", "Left"]

    panel.jump_button.click()
    picture = view.render().astype(int)
    red, _, blue = np.moveaxis(picture, 2, 0)
    assert (red - blue > 30).sum() > 5000, "the segment is drawn"
    assert (blue - red > 100).sum() > 100, "the axes are drawn"
    screenshot(widget, view, "nodule")


def test_moving_the_mouse_segments_nothing_and_place_mode_can_be_left(panel, view, volume):
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    for leave in (panel.add_button.click, interaction.SwitchToViewTransformMode, panel.exit):
        panel.add_button.click()
        view.look_at(CENTRE, 100)
        view.hover(CENTRE)
        slicer.app.processEvents()
        assert panel.add_button.checked
        leave()
        wait_until(lambda: not panel.add_button.checked, 10)
        assert interaction.GetCurrentInteractionMode() == interaction.ViewTransform
        assert not slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")
        assert not panel.logic.pendingJobs and not panel.table.nodules


def test_several_nodules_jump_and_delete(panel, view, volume):
    for point in (CENTRE, offset(18, 0, 0), CENTRE):
        click(panel, view, point)
    assert panel.status.text == "That is Nodule 1, already listed."
    assert panel.table.widget.rowCount == 2

    view.look_at(offset(0, 0, 25), 100)
    panel.table.widget.selectRow(1)
    panel.jump_button.click()
    assert np.allclose(slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3], offset(18, 0, 0), atol=1.3)
    panel.delete_button.click()
    assert [nodule.name for nodule in panel.table.nodules] == ["Nodule 1"]
    assert not panel.delete_button.enabled


def test_no_nodule_here_offers_to_segment_anyway(panel, view, tmp_path):
    load_volume(lung().scan((ball(CENTRE, 8), -810)), tmp_path / "CT.nrrd")
    assert not panel.force_button.visible
    click(panel, view, CENTRE)
    assert (panel.status.text, panel.table.nodules) == ("No nodule here.", [])
    assert panel.force_button.visible
    panel.force_button.click()
    wait_until(lambda: not panel.logic.pendingJobs)
    assert cells(panel)[1] == "Doubtful"
    assert "saw no nodule" in panel.details.text
    assert not panel.force_button.visible


def test_an_edit_updates_the_row(panel, view, volume, two_nodules, monkeypatch):
    click(panel, view, CENTRE)
    (nodule,) = panel.table.nodules
    panel.edit_button.click()
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert application.selected_modules[-1] == "SegmentEditor"
    assert (editor.GetSourceVolumeNode(), editor.GetSelectedSegmentID()) == (volume, nodule.segmentId)

    mask = mask_of(nodule) | np.roll(mask_of(nodule), 4, axis=2)
    set_mask(nodule, mask)
    wait_until(lambda: cells(panel)[1] == "Edited", 10)
    assert cells(panel)[6] == str(round(mask.sum() * two_nodules.grid.voxel_mm3))
    assert float(cells(panel)[3]) > nodule.measurements.long_axis_mm + 2

    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: False)
    panel.delete_button.click()
    assert len(panel.table.nodules) == 1


def test_a_reopened_scene_shows_the_chosen_ct_and_its_rows(panel, view, volume, tmp_path):
    panel.ct_selector.setCurrentNode(load_volume(lung().scan(solid(8)), tmp_path / "second.nrrd"))
    click(panel, view, CENTRE)
    before = cells(panel)
    slicer.util.setSliceViewerLayers(background=volume)
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: panel.table.nodules and panel.table.nodules[0].volumeNode.GetScene(), 10)
    assert (panel.ct_selector.currentNode().GetName(), cells(panel)) == ("second", before)
    assert view.logic.GetSliceCompositeNode().GetBackgroundVolumeID() == slicer.util.getNode("CT").GetID()


def test_label_maps_are_not_offered(panel):
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    assert panel.ct_selector.currentNode() is None
    assert not panel.add_button.enabled


def test_export(panel, logic, volume, tmp_path, monkeypatch):
    logic.segmentNodule(volume, CENTRE)
    for path, message in ((tmp_path / "out.csv", "Wrote"), (tmp_path / "absent" / "out.csv", "No such file")):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, path=path: (str(path), ""))
        panel.sign_off.csv_button.click()
        assert message in panel.status.text
    assert "Nodule 1" in (tmp_path / "out.csv").read_text(encoding="utf-8-sig")


def test_a_nodule_added_from_the_console_appears(module, panel, volume):
    logic = module.LungNoduleSegLogic()
    logic.segmentNodule(volume, CENTRE)
    logic.close()
    wait_until(lambda: panel.table.nodules, 10)
    assert cells(panel)[0] == "Nodule 1"
