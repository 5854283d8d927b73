import json
from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk

import ctassist
from ctassist.inference.weights import SHIPPED, load_weights, save_weights
from host.application import wait_until
from support.desktop import press_key
from support.scans import CENTRE, array_of, lung, offset, solid
from support.scene import lines, load_volume, mask_of, rigid_transform, save_and_reopen, set_mask, to_world

EDGE = offset(4, 0.1, 0.1)


def test_console_and_engine_agree_and_each_step_is_undone(logic, volume, two_nodules):
    nodule = logic.segmentNodule(volume, CENTRE)
    masks = [mask_of(nodule)]
    for step, value in ((logic.exclude, EDGE), (logic.include, offset(0.1, 6, 0.1)), (logic.setLooseness, 0.4)):
        masks.append(mask_of(step(nodule, value)))
    expected = ctassist.segment_nodule(
        two_nodules, CENTRE, exclude=[EDGE], include=[offset(0.1, 6, 0.1)], looseness=0.4
    )
    assert np.array_equal(masks.pop(), array_of(expected))
    while masks:
        nodule = logic.undo(nodule)
        assert np.array_equal(mask_of(nodule), masks.pop())
    assert not nodule.edited


def test_the_slider_does_not_wait_for_the_network(panel, logic, volume, monkeypatch):
    panel.table.select(nodule := logic.segmentNodule(volume, CENTRE))
    monkeypatch.setattr(logic.worker, "submit", None)
    for value in (-5, -10, -20):
        panel.correct.slider.value = value
    assert panel.table.selected.mask.count / nodule.mask.count == pytest.approx(0.5, abs=0.02)
    panel.correct.undo_button.click()
    assert (panel.table.selected.mask.count, panel.correct.slider.value) == (nodule.mask.count, 0)


def test_the_slider_follows_replaced_weights_and_a_stretched_ct(logic, volume, tmp_path, monkeypatch):
    monkeypatch.setattr(logic, "weights", None)
    shipped = load_weights(SHIPPED / "nodule.safetensors", "nodule")
    save_weights(path := tmp_path / "own.safetensors", "nodule", shipped.tensors, shipped.settings)
    first = logic.setWeights(path)
    nodule = logic.segmentNodule(volume, CENTRE)
    save_weights(path, "nodule", shipped.tensors, shipped.settings | {"note": "trained again"})
    assert first != logic.setWeights(path) == logic.setLooseness(nodule, 0.0).weights

    stretch = vtk.vtkTransform()
    stretch.Scale(1, 1, 3)
    (node := rigid_transform()).SetMatrixTransformToParent(stretch.GetMatrix())
    volume.SetAndObserveTransformNodeID(node.GetID())
    assert "thick_slices" in logic.setLooseness(nodule, 0.0).doubts


@pytest.mark.parametrize("handed", [1, -1], ids=["right-handed", "left-handed"])
def test_painting_and_clicks_outlast_other_corrections_and_reopening(module, logic, two_nodules, tmp_path, handed):
    from ctassist.scan.grid import Reorientation
    from CTAssistLib.volumes import add_volume

    turn = Reorientation((0, 1, 2), (0,) * (handed < 0))
    volume = add_volume(turn.array(two_nodules.hu).copy(), turn.grid(two_nodules.grid), "CT")
    nodule = logic.exclude(logic.segmentNodule(volume, CENTRE), offset(0.1, 0.1, 3))
    painted = mask_of(nodule)
    centre = np.argwhere(painted).mean(0).astype(int)
    painted[tuple(centre)], painted[centre[0] + 1, centre[1], centre[2] + 12] = False, True
    set_mask(nodule, painted)
    places = [nodule.entry.nodule.scan.grid.to_ras(centre + step) for step in ((0, 0, 0), (1, 0, 12))]
    logic.setLooseness(nodule, 0.5)
    save_and_reopen(tmp_path / "scene.mrb")

    fresh = module.LungNoduleSegLogic()
    (nodule,) = fresh.nodules(slicer.util.getNode("CT"))
    nodule = fresh.setLooseness(nodule, -0.5)
    fresh.close()
    voxels = np.rint(nodule.entry.nodule.scan.grid.to_index(np.array([*places, offset(0.1, 0.1, 3)]))).astype(int)
    assert mask_of(nodule)[tuple(voxels.T)].tolist() == [False, True, False]


def test_two_quick_clicks_both_count(logic, volume):
    nodule = logic.segmentNodule(volume, CENTRE)
    for point in (EDGE, offset(-4, 0, 0)):
        logic.startClick(nodule, point, False, lambda *_: None)
    wait_until(lambda: not logic.pendingJobs)
    assert len(logic.nodules(volume)[0].record.history.steps) == 2


def test_a_correction_leaves_its_neighbour_alone(logic, volume):
    first, second = logic.segmentNodule(volume, CENTRE), logic.segmentNodule(volume, offset(18, 0, 0))
    first.segmentationNode.GetSegmentation().CollapseBinaryLabelmaps()
    logic.setLooseness(logic.include(first, offset(11, 0, 0)), 1)
    assert logic.nodules(volume)[1] == second


def test_keys(widget, panel, logic, volume):
    panel.table.select(logic.segmentNodule(volume, CENTRE))
    tools = {"I": panel.correct.include_button, "X": panel.correct.exclude_button, "N": panel.add_button, "Esc": None}
    for key, pressed in tools.items():
        press_key(widget, key)
        assert [tool for tool in tools.values() if tool and tool.checked] == ([pressed] if pressed else [])
    press_key(widget, "-")
    assert panel.table.selected.looseness == -0.05
    press_key(widget, "Ctrl+Z")
    assert panel.table.selected.looseness == 0


def test_a_dragged_axis_follows_the_ct_until_the_mask_changes(logic, volume):
    nodule = logic.setAxis(logic.segmentNodule(volume, CENTRE), "long", [offset(-6, 0, 0), offset(6, 0, 0)])
    assert (nodule.measurements.long_axis_mm, nodule.edited) == (pytest.approx(12), True)
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    assert logic.nodules(volume)[0].measurements.long_axis.end_mm == pytest.approx(to_world(volume, offset(6, 0, 0)))
    with pytest.raises(ctassist.InputError, match="at its nodule"):
        logic.setAxis(nodule, "long", [(0, 0, 0), (10, 0, 0)])
    assert logic.setLooseness(nodule, -0.1).measurements.long_axis_mm < 11
    assert lines()["Nodule 1 long axis"].GetLineLengthWorld() < 11


def test_undoing_an_edit_does_not_bring_the_review_back(logic, volume):
    nodule = logic.segmentNodule(volume, CENTRE)
    assert logic.markReviewed(volume, "Ann").signature
    logic.undo(logic.setLooseness(nodule, 0.3))
    assert logic.study(volume).signature is None

    logic.markReviewed(volume, "Ann")
    mask = mask_of(nodule)
    set_mask(nodule, mask | np.roll(mask, 1, 2))
    wait_until(lambda: not json.loads(nodule.segmentationNode.GetAttribute("CTAssist.Study"))["review"], 10)


def test_a_scene_from_before_corrections_opens_whole(logic):
    assert slicer.mrmlScene.ReadFromMRB(str(Path(__file__).parents[1] / "stored" / "nodule-records-1.mrb"), False)
    (nodule,) = logic.nodules(slicer.util.getNode("CT"))
    assert (nodule.name, nodule.edited, nodule.weights) == ("Nodule 1", True, "nodule.safetensors 82c1c4079f36")
    assert nodule.measurements.volume_mm3 == pytest.approx(678.65)
    before = mask_of(nodule)
    assert np.array_equal(mask_of(logic.undo(logic.exclude(nodule, EDGE))), before)


def test_undo_takes_axes_and_masks_back_in_order(logic, volume):
    nodule = logic.setAxis(logic.segmentNodule(volume, CENTRE), "long", [offset(-6, 0, 0), offset(6, 0, 0)])
    assert logic.undo(logic.setLooseness(nodule, 0.3)).measurements.long_axis_mm == pytest.approx(12)
    assert not logic.undo(nodule).edited


def test_a_neighbours_voxel_cannot_be_included(logic, volume):
    first, _ = logic.segmentNodule(volume, CENTRE), logic.segmentNodule(volume, offset(18, 0, 0))
    with pytest.raises(ctassist.InputError, match="another nodule"):
        logic.include(first, offset(17, 0, 0))


def test_comparing_spares_a_signed_prior_and_outlasts_erasing(logic, volume, tmp_path):
    prior = load_volume(lung(64).scan(solid(8), solid(7, 18, 0, 0), seed=1), tmp_path / "prior.nrrd")
    logic.segmentNodule(prior, CENTRE)
    logic.markReviewed(prior, "Ann")
    first, second = logic.segmentNodule(volume, CENTRE), logic.segmentNodule(volume, offset(18, 0, 0))
    matched, seen = logic.compare(volume, prior, 100).follow_up.links
    assert (matched.in_retrospect, seen.status, seen.in_retrospect) == (False, "matched", True)
    assert logic.study(prior).signature

    logic.confirm(volume, matched)
    mask = mask_of(first)
    set_mask(first, mask & False)
    assert len(logic.study(volume).entries) == 1
    set_mask(first, mask)
    assert logic.study(volume).follow_up.links[0].confirmed

    added = logic.segmentNodule(prior, offset(18, 0, 0))
    match = logic.study(volume).follow_up.links[1]
    assert (match.status, match.prior, match.confirmed) == ("matched", added.segmentId, False)
    assert logic.setCounterpart(second, added).gone == []
    logic.markReviewed(volume, "Ann")
    logic.describe(added, type="part-solid")
    assert logic.study(volume).signature and logic.study(volume).grounds_changed
