"""The click as a Segment Editor effect."""

import numpy as np
import pytest
import slicer

import ctassist
from host import editor_effects, layout_manager
from host.application import wait_until
from support.scans import CENTRE, array_of, offset
from support.scene import segment_array


@pytest.fixture
def effect(module, view, volume, monkeypatch):
    from LungNoduleSegLib.LungNoduleEffect import register_effect

    editor_effects.install(monkeypatch)
    register_effect()
    effect = editor_effects.registered.pop().self().clone()
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    node.GetSegmentation().AddEmptySegment("GTV")
    tag = editor_effects.activate(effect, volume, node, "GTV", layout_manager.widgets["Red"])
    yield effect
    view.interactor().RemoveObserver(tag)
    effect.self().cleanup()


def test_a_click_adds_the_nodule_to_the_users_segment_and_undo_takes_it_back(effect, view, volume, two_nodules):
    node, status = effect.parameterSetNode().GetSegmentationNode(), effect.self().status

    def click(point):
        view.look_at(point, 100)
        view.click(point)
        wait_until(lambda: status.text != "Segmenting...")
        return segment_array(node, "GTV", volume)

    first = click(CENTRE)
    assert np.array_equal(first, array_of(ctassist.segment_nodule(two_nodules, CENTRE)))
    assert np.array_equal(click(offset(-18, 15, 0)), first) and status.text == "No nodule here."

    # The editor's masking applies.
    effect.parameterSetNode().SetSourceVolumeIntensityMaskRange(-100, 3000)
    effect.parameterSetNode().SetSourceVolumeIntensityMask(True)
    added = click(offset(18, 0, 0)) & ~first
    assert added.any() and two_nodules.hu[added].min() >= -100
    effect.editor_logic.Undo()
    assert np.array_equal(segment_array(node, "GTV", volume), first)
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == [node]
