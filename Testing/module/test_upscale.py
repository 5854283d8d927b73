# ruff: noqa: RUF001
import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PySide6.QtWidgets import QFileDialog, QLineEdit

import ctassist
from ctassist.cli import main
from ctassist.datasets import samples
from ctassist.io.read import open_dicom
from host import application
from host.application import wait_until
from support.desktop import crushed_widgets, fits_small_screen, press_key, screenshot, visit_another_module
from support.dicom import write_series
from support.docs import run_python
from support.scans import CENTRE, lung, solid
from support.scene import (
    grid_transform,
    load_dicom,
    load_volume,
    rigid_transform,
    save_and_reopen,
    to_world,
)
from support.stored import unpack

MODULE = "CTSuperRes"


@pytest.fixture(scope="module")
def scan():
    return lung(32, (4, 0.8, 0.8)).scan(solid(14))


@pytest.fixture
def volume(scan, tmp_path):
    return load_volume(scan, tmp_path / "CT.nrrd")


@pytest.fixture(autouse=True)
def default_settings(panel):
    panel.choice.selector.currentIndex = panel.output_selector.currentIndex = 0
    panel.choice.slice_box.value, panel.choice.pixel_box.value = 1, 0.4


def add_roi(centre_mm, size_mm):
    roi = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    roi.SetCenter(*centre_mm)
    roi.SetSize(*size_mm)
    return roi


def bounds(node):
    found = [0.0] * 6
    node.GetRASBounds(found)
    return found


def press(panel, button):
    button.click()
    wait_until(lambda: not panel.logic.pendingJobs)


def test_the_real_chest_through_the_panel(widget, panel, view, chest_series, tmp_path, monkeypatch, validator):
    volume = load_dicom(chest_series)
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevel(1500, -600)
    panel.show_ct(volume)
    view.look_at(samples.CHEST_CLICK_MM, 120)
    press_key(widget, "N")
    panel.roi_selector.currentNode().SetSize(60, 60, 12)
    panel.choice.selector.currentText = "Thinner slices and finer pixels"
    panel.choice.pixel_box.value = 0.25
    wait_until(lambda: "About" in panel.estimate.text)
    assert "From 0.70 × 0.70 × 2.50 mm to 0.25 × 0.25 × 1.00 mm" in panel.estimate.text
    assert "unproven on patients' native" in panel.caveat.text
    press(panel, panel.preview_button)
    assert panel.preview.visible and fits_small_screen(widget)
    screenshot(widget, view, "upscale-preview")
    press(panel, panel.start_button)
    result = slicer.util.getNode("CT CTAssist AI-upscaled z1x0.25")
    assert (result.GetAttribute("DICOM.instanceUIDs"), result.GetDisplayNode().GetLevel()) == (None, -600)
    assert view.node.GetFieldOfView()[0] == pytest.approx(60, abs=1)
    press(panel, panel.preview_button)
    # A spin box's text field is always lower than one that stands alone.
    assert fits_small_screen(widget) and all(isinstance(part, QLineEdit) for part in crushed_widgets(widget))
    screenshot(widget, view, "upscale")

    panel.output_selector.currentIndex = 2
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    press(panel, panel.start_button)
    files = open_dicom(tmp_path / "AI-upscaled-z1x0.25").files
    assert validator(files[0]) == set()
    assert set(map(str, files)) <= set(application.indexed_files.values())
    loaded = load_dicom(files[0])
    assert np.array_equal(slicer.util.arrayFromVolume(loaded), slicer.util.arrayFromVolume(result))
    assert bounds(loaded) == pytest.approx(bounds(result), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "arguments"), [([], {}), (["--slice-mm=1.5", "--pixel-mm=0.5"], {"sliceMm": 1.5, "pixelMm": 0.5})]
)
@pytest.mark.parametrize("name", [None, "out.nrrd", "out"], ids=["volume", "file", "DICOM"])
def test_slicer_and_the_command_line_give_equal_results(logic, tmp_path, name, options, arguments):
    series = write_series(tmp_path / "ct", lung(20, (4, 0.8, 0.8), (10, 0, 25)).scan(solid(9)), SliceThickness=6)
    assert main(["upscale", str(series), "-o", str(tmp_path / "cli" / (name or "out.nrrd")), *options]) == 0
    expected = ctassist.read_scan(tmp_path / "cli" / (name or "out.nrrd"))

    result = logic.upscale(load_dicom(series), path=name and tmp_path / name, **arguments)
    if name:
        found = ctassist.read_scan(result)
    else:
        from CTAssistLib.volumes import scan_near

        found = scan_near(result, expected.grid.box)
    assert np.abs(found.hu - expected.hu).max() <= 1
    assert found.upscaling == expected.upscaling
    assert found.grid.origin_mm == pytest.approx(expected.grid.origin_mm, abs=1e-3)
    assert found.grid.steps_mm == pytest.approx(expected.grid.steps_mm, abs=1e-4)


def test_the_wipe_shows_the_original_left_of_its_line_and_goes_with_the_module(widget, panel, view, volume):
    panel.show_ct(volume)
    press(panel, panel.start_button)
    (result,) = panel.logic.results(volume)
    slicer.app.processEvents()
    assert panel.ct_selector.currentNode() is volume and not panel.ct_box.other_volume.visible
    # So that the picture tells which of the two is drawn.
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevelMinMax(-3000, -2000)

    def original_columns():
        return np.flatnonzero(view.render()[100].min(1) == 255)

    assert original_columns().max() == pytest.approx(view.size / 2, abs=3)
    panel.wipe_slider.value = 50
    assert original_columns().max() == pytest.approx(view.size / 4, abs=3)
    panel.wipe_slider.value = 100
    visit_another_module(widget)
    assert not len(original_columns())
    assert view.logic.GetSliceCompositeNode().GetBackgroundVolumeID() == result.GetID()

    press_key(widget, "W")
    assert len(original_columns())
    panel.show_ct(volume)
    assert not panel.wipe_button.checked and len(original_columns()) >= view.size - 1


def test_the_time_is_measured_again_on_each_visit_and_taken_from_a_run(widget, panel, logic, volume, monkeypatch):
    wait_until(lambda: logic.deviceName and "About" in panel.estimate.text)
    monkeypatch.setattr(logic, "measureSpeed", lambda _mode, on_measured: on_measured(98 * 60 / (8 * 40 * 40)))
    visit_another_module(widget)
    assert "About 98 min" in panel.estimate.text
    press(panel, panel.start_button)
    assert panel.estimate.text.endswith(" s.")


@pytest.mark.parametrize(("scale", "through_plane"), [(4, False), (2, True)])
def test_a_new_volume_lies_on_its_source_in_the_same_study(logic, volume, scan, tmp_path, scale, through_plane):
    from CTAssistLib.sources import upscaling_of

    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.GetSceneItemID(), "Study")
    hierarchy.SetItemParent(hierarchy.GetItemByDataNode(volume), study)
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    result = logic.upscale(volume, scale, through_plane)
    expected = ctassist.upscale(scan, scale, through_plane=through_plane)
    assert np.abs(slicer.util.arrayFromVolume(result) - expected.hu).max() <= 1
    assert bounds(result) == pytest.approx(bounds(volume))
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(result)) == study
    save_and_reopen(tmp_path / "scene.mrb")
    assert upscaling_of(slicer.util.getNode("*upscaled*")).acquired_spacing_mm == (4, 0.8, 0.8)
    assert upscaling_of(slicer.util.getNode("CT")) is None


def test_a_file_is_written_in_world_coordinates(logic, volume, tmp_path):
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    image = sitk.ReadImage(logic.upscale(volume, path=tmp_path / "out.nrrd"))
    assert image[image.TransformPhysicalPointToIndex(np.multiply(to_world(volume, CENTRE), (-1, -1, 1)))] > -100
    volume.SetAndObserveTransformNodeID(grid_transform(CENTRE, lambda p: p**2 / 200).GetID())
    with pytest.raises(ctassist.InputError, match="bends"):
        logic.upscale(volume, path=tmp_path / "bent.nrrd")


def test_slices_that_a_transform_spaces_unevenly_are_not_divided(logic, volume):
    volume.SetAndObserveTransformNodeID(grid_transform(CENTRE, lambda p: p.clip(0) * [0, 0, 1]).GetID())
    with pytest.raises(ctassist.InputError, match="unevenly spaced"):
        logic.upscale(volume, throughPlane=True)


def test_the_estimate_follows_the_roi_and_the_memory(panel, logic, volume, monkeypatch):
    assert "40 × 40 × 32 voxels" in panel.estimate.text
    roi = add_roi(CENTRE, (8, 16, 100))
    panel.roi_selector.setCurrentNode(roi)
    assert "10 × 20 × 32 voxels" in panel.estimate.text
    roi.SetCenter(0, 0, 0)
    assert (panel.estimate.text, panel.start_button.enabled) == ("The region holds none of the CT.", False)

    monkeypatch.setattr(logic, "availableMemory", lambda: 1e5)
    panel.roi_selector.setCurrentNode(None)
    assert "straight to disk" in panel.estimate.text and not panel.start_button.enabled
    panel.output_selector.currentIndex = 1
    assert panel.start_button.enabled
    with pytest.raises(ctassist.InputError, match="straight to disk"):
        logic.upscale(volume)


def test_a_preview_goes_when_its_settings_change(panel, volume):
    panel.choice.selector.currentText = "Thinner slices"
    press(panel, panel.preview_button)
    assert panel.preview.visible
    panel.choice.slice_box.value = 2
    assert not panel.preview.visible


def test_each_choice_shows_its_own_boxes_and_says_what_it_gives(panel, volume):
    choice, found = panel.choice, []
    choice.slice_box.value = 2
    for index in range(choice.selector.count):
        choice.selector.currentIndex = index
        spacing = panel.estimate.text.partition(" to ")[2].partition(" mm")[0]
        found.append((spacing, choice.slice_box.visible, choice.pixel_box.visible))
    assert found == [
        ("0.80 × 0.80 × 1.00", False, False),
        ("0.80 × 0.80 × 0.80", False, False),
        ("0.80 × 0.80 × 2.00", True, False),
        ("0.40 × 0.40 × 4.00", False, True),
        ("0.40 × 0.40 × 2.00", True, True),
        ("0.40 × 0.40 × 4.00", False, False),
        ("0.20 × 0.20 × 4.00", False, False),
        ("0.10 × 0.10 × 4.00", False, False),
        ("0.80 × 0.80 × 2.00", False, False),
        ("0.80 × 0.80 × 1.00", False, False),
    ]
    choice.selector.currentText, choice.slice_box.value = "Thinner slices", 0.2
    assert "The finest is 0.5 mm" in panel.estimate.text
    assert not panel.start_button.enabled and not panel.preview_button.enabled


def networks_shown(panel, choice):
    panel.choice.selector.currentText = choice
    wait_until(lambda: panel.networks.label.text)
    return panel.networks.label.text


def test_the_panel_says_which_networks_run(panel, volume):
    first, second = networks_shown(panel, "Thinner slices and finer pixels").splitlines()
    assert "thinner slices: upscale-slices" in first and "finer pixels: upscale-pixels" in second
    assert "sharpens noise): upscale-x4" in networks_shown(panel, "Pixels of a shrunk image, x4")


def test_a_users_own_weights_run_only_for_their_scale(panel, logic, volume, tmp_path):
    logic.setWeights(unpack("weights-0.2.0.zip", tmp_path) / "upscale-z2.safetensors")
    try:
        assert "it is for 'upscale-z2'" in networks_shown(panel, "Isotropic voxels")
        assert "between slices: upscale-z2" in networks_shown(panel, "Thinner slices, x2")
        press(panel, panel.start_button)
        assert logic.results(volume)[0].GetAttribute("CTAssist.Weights").startswith("upscale-z2")
    finally:
        logic.setWeights(None)


def test_cancelling_leaves_nothing(panel, volume, tmp_path, monkeypatch):
    panel.output_selector.currentIndex = 1
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out"), ""))
    seen = []

    def cancel_soon(done, total):
        import qt

        seen.append({path.name for path in tmp_path.iterdir()})
        if done == 1:
            qt.QTimer.singleShot(0, panel.cancel_button.click)

    monkeypatch.setattr(panel.logic.progressed, "emit", cancel_soon)
    press(panel, panel.start_button)
    assert any(name.startswith(".partial-out.nrrd") for name in seen[-1])
    assert (panel.status.text, [path.name for path in tmp_path.iterdir()]) == ("Cancelled.", ["CT.nrrd"])


def test_self_test_passes_and_cleans_up(module):
    before = slicer.util.getNodesByClass("vtkMRMLDisplayableNode")
    module.CTSuperResTest().runTest()
    assert slicer.util.getNodesByClass("vtkMRMLDisplayableNode") == before


def test_the_mark_survives_slicers_own_saving(panel, logic, volume, scan, tmp_path):
    from CTAssistLib.sources import upscaling_of

    result, storage = logic.upscale(volume), slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(saved := tmp_path / f"{result.GetName()}.nrrd"))
    assert storage.WriteData(result)
    assert ctassist.read_scan(saved).upscaling

    slicer.mrmlScene.Clear(False)
    load_volume(scan, tmp_path / "first.nrrd")
    load_volume(ctassist.upscale(scan), tmp_path / "second.nrrd")
    slicer.app.processEvents()
    save_and_reopen(tmp_path / "scene.mrb")
    assert upscaling_of(slicer.util.getNode("second")).acquired_spacing_mm == (4, 0.8, 0.8)
    wait_until(lambda: panel.start_button.enabled, 10)


@pytest.mark.parametrize("name", ["plain.nrrd", "plain.nii.gz"])
def test_the_mark_survives_saving_a_loaded_file_under_a_plain_name(scan, tmp_path, name):
    from CTAssistLib.sources import upscaling_of

    ctassist.upscale_to_disk(scan, tmp_path / name)
    volumes = slicer.modules.volumes.logic()
    loaded = volumes.AddArchetypeVolume(str(tmp_path / name), "Loaded", 0)
    assert loaded.GetStorageNode().WriteData(loaded)
    image = sitk.ReadImage(tmp_path / name)
    assert not any("CTAssist" in image.GetMetaData(key) for key in image.GetMetaDataKeys())
    again = volumes.AddArchetypeVolume(str(tmp_path / name), "Again", 0)
    assert upscaling_of(again).acquired_spacing_mm == (4, 0.8, 0.8)


def test_the_manuals_example(volume):
    thin = run_python("docs/researcher/upscaling.md", "In Slicer", volumeNode=volume)["thin"]
    assert thin.GetSpacing()[2] == pytest.approx(1)
