import numpy as np
import pytest
import slicer
import vtk

import ctassist
from ctassist.metrics import dice
from ctassist.scan.grid import Grid
from ctassist.scan.phantom import Phantom
from ctassist.scan.scan import Scan
from host.application import wait_until
from support.scans import CENTRE, array_of, lung, offset, solid
from support.scene import grid_transform, lines, load_volume, mask_of, rigid_transform, save_and_reopen, to_world, warp

TRANSFORMS = pytest.mark.parametrize("transform", [rigid_transform, lambda: warp(CENTRE)], ids=["linear", "grid"])


def assert_on(logic, nodule, point):
    logic.update()
    assert nodule.measurements.centre_mm == pytest.approx(point, abs=0.5)
    assert nodule.measurements.mean_hu > -200
    ends = slicer.util.arrayFromMarkupsControlPoints(lines()[f"{nodule.name} long axis"], world=True)
    assert ends.mean(0) == pytest.approx(point, abs=1.6)


@TRANSFORMS
def test_a_click_under_a_parent_transform(logic, volume, two_nodules, transform, tmp_path):
    volume.SetAndObserveTransformNodeID(transform().GetID())
    click, expected = to_world(volume, CENTRE), ctassist.segment_nodule(two_nodules, CENTRE)
    nodule = logic.segmentNodule(volume, click)
    assert dice(mask_of(nodule), array_of(expected)) > 0.98
    assert nodule.measurements.mean_diameter_mm == pytest.approx(expected.mean_diameter_mm, abs=0.5)
    assert_on(logic, nodule, click)
    save_and_reopen(tmp_path / "scene.mrb")
    (reopened,) = logic.nodules(slicer.util.getNode("CT"))
    assert not reopened.edited
    for name in ("volume_mm3", "long_axis_mm", "centre_mm"):
        assert getattr(reopened.measurements, name) == pytest.approx(getattr(nodule.measurements, name), abs=0.02)


@TRANSFORMS
@pytest.mark.parametrize("ending", ["removed", "hardened"])
def test_nodules_stay_on_a_ct_that_is_moved_later(logic, volume, transform, ending):
    logic.segmentNodule(volume, CENTRE)
    volume.SetAndObserveTransformNodeID(transform().GetID())
    moved = to_world(volume, CENTRE)
    assert_on(logic, logic.nodules(volume)[0], moved)
    assert not logic.nodules(volume)[0].edited
    if ending == "hardened":
        volume.HardenTransform()
    else:
        volume.SetAndObserveTransformNodeID(None)
    assert_on(logic, logic.nodules(volume)[0], moved if ending == "hardened" else CENTRE)


def test_a_segmentation_hardened_on_its_own_still_takes_nodules(logic, volume):
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    logic.segmentNodule(volume, to_world(volume, CENTRE)).segmentationNode.HardenTransform()
    logic.segmentNodule(volume, to_world(volume, offset(18, 0, 0)))
    for nodule, point in zip(logic.nodules(volume), (CENTRE, offset(18, 0, 0)), strict=True):
        assert_on(logic, nodule, to_world(volume, point))


def test_a_series_loaded_under_an_acquisition_transform_is_measured_in_the_patient(logic, tmp_path):
    """The node's own grid is wrong, as for a tilted or unevenly spaced series; the transform corrects it."""
    nominal = lung().grid
    distortion = np.array([[1, 0, 0], [0, 1, 0], [0, 0.4, 1.5]])
    true = Grid(nominal.shape, CENTRE + (nominal.origin_mm - CENTRE) @ distortion, nominal.steps_mm @ distortion)
    volume = load_volume(Scan(Phantom(true).scan(solid(14)).hu, nominal), tmp_path / "CT.nrrd")
    volume.SetAndObserveTransformNodeID(grid_transform(CENTRE, lambda p: p @ distortion - p).GetID())
    found = logic.segmentNodule(volume, CENTRE).measurements
    assert found.volume_mm3 == pytest.approx(np.pi / 6 * 14**3, rel=0.2)
    assert found.mean_diameter_mm == pytest.approx(14, abs=0.7)


def test_a_missing_slice_that_slicer_bridges_is_refused(logic, tmp_path):
    volume = load_volume(lung(96, (8, 1, 1)).scan(solid(24)), tmp_path / "CT.nrrd")
    centre = offset(0, 0, 4.3)
    volume.SetAndObserveTransformNodeID(grid_transform(centre, lambda p: (p[..., 2:] >= 0) * [0, 0, 8.0]).GetID())
    with pytest.raises(ctassist.InputError, match="gap of 16"):
        logic.segmentNodule(volume, offset(0, 0, 2))


def test_moving_the_transform_updates_the_panel(panel, logic, volume):
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    volume.SetAndObserveTransformNodeID(transform.GetID())
    before = logic.segmentNodule(volume, CENTRE).measurements.volume_mm3
    slicer.util.updateTransformMatrixFromArray(transform, np.diag([2.0, 1, 1, 1]))
    wait_until(lambda: panel.table.nodules[0].measurements.volume_mm3 == pytest.approx(2 * before), 10)


def test_the_brush_lands_where_it_is_drawn_on_a_tilted_series(panel, logic, volume):
    """Segment Editor maps a stroke with this matrix, which is the identity for a non-linear transform."""
    tilt = grid_transform(offset(0, 0, -30), lambda p: p[..., 2:] * [0, 0.3, 0])
    volume.SetAndObserveTransformNodeID(tilt.GetID())
    nodule = logic.segmentNodule(volume, to_world(volume, CENTRE))
    panel.table.select(nodule)
    panel.correct.edit_button.click()
    matrix = vtk.vtkMatrix4x4()
    parent = nodule.segmentationNode.GetParentTransformNode()
    assert slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(None, parent, matrix)
    assert matrix.MultiplyPoint([*to_world(volume, CENTRE), 1])[:3] == pytest.approx(CENTRE, abs=0.01)
    assert logic.nodules(volume) == [nodule]
    panel.enter()
    assert nodule.segmentationNode.GetParentTransformNode() is tilt
    wait_until(lambda: parent.GetScene() is None, 10)


@pytest.mark.parametrize("ending", ["removed", "deleted", "hardened"])
def test_a_transform_can_end_during_an_edit(panel, logic, volume, ending):
    transform = warp(CENTRE)
    volume.SetAndObserveTransformNodeID(transform.GetID())
    moved = to_world(volume, CENTRE)
    panel.table.select(logic.segmentNodule(volume, moved))
    panel.correct.edit_button.click()
    if ending == "hardened":
        volume.HardenTransform()
    elif ending == "deleted":
        slicer.mrmlScene.RemoveNode(transform)
    else:
        volume.SetAndObserveTransformNodeID(None)
    assert_on(logic, logic.nodules(volume)[0], moved if ending == "hardened" else CENTRE)
