import csv
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

import ctassist
from ctassist.cli import main
from ctassist.nodule import phantom
from ctassist.scan.upscaling_mark import Upscaling
from host.application import wait_until
from support.dicom import write_series
from support.scans import CENTRE, array_of, offset, stored_as
from support.scene import lines, load_dicom, load_volume, mask_of, save_and_reopen, segment_array, set_mask

SECOND = offset(18, 0, 0)


def tag(segment, name):
    value = vtk.reference("")
    assert segment.GetTag(name, value)
    return str(value)


def test_console_gives_what_the_engine_gives(logic, volume, two_nodules):
    nodule, expected = logic.segmentNodule(volume, CENTRE), ctassist.segment_nodule(two_nodules, CENTRE)
    assert np.array_equal(mask_of(nodule), array_of(expected))
    for name in ("volume_mm3", "long_axis_mm", "short_axis_mm", "mean_hu", "centre_mm"):
        assert getattr(nodule.measurements, name) == pytest.approx(getattr(expected, name), abs=1e-3)
    assert (nodule.edited, nodule.weights) == (False, expected.weights)


def test_segment_is_named_and_coded(logic, tmp_path):
    nodule = logic.segmentNodule(load_volume(phantom.chest(), tmp_path / "chest.nrrd"), phantom.NODULE_CENTRE_MM)
    segment = nodule.segmentationNode.GetSegmentation().GetSegment(nodule.segmentId)
    fields = segment.GetTerminology().split("~")
    assert segment.GetName() == "Nodule 1"
    assert (fields[2], fields[5], fields[6]) == ("SCT^27925004^Nodule", "SCT^39607008^Lung", "SCT^7771000^Left")
    assert tag(segment, "DICOM.SegmentAlgorithmType") == "SEMIAUTOMATIC"


def test_axes_are_drawn_and_follow_the_name(logic, volume):
    nodule = logic.segmentNodule(volume, CENTRE)
    wait_until(lines, 10)
    assert lines()["Nodule 1 long axis"].GetLineLengthWorld() == pytest.approx(nodule.measurements.long_axis_mm)
    assert lines()["Nodule 1 short axis"].GetLineLengthWorld() == pytest.approx(nodule.measurements.short_axis_mm)
    nodule.segmentationNode.GetSegmentation().GetSegment(nodule.segmentId).SetName("RUL")
    wait_until(lambda: "RUL long axis" in lines())


def test_a_second_click_on_a_nodule_adds_nothing(logic, volume):
    first = logic.segmentNodule(volume, CENTRE)
    assert logic.segmentNodule(volume, offset(2, 1, 0)) == first
    assert logic.nodules(volume) == [first]


def test_deleting_keeps_the_others_and_frees_no_number(logic, volume):
    first, second = logic.segmentNodule(volume, CENTRE), logic.segmentNodule(volume, SECOND)
    logic.removeNodule(second)
    assert logic.nodules(volume) == [first]
    assert all(name.startswith("Nodule 1") for name in lines())
    assert logic.segmentNodule(volume, SECOND).name == "Nodule 3"


def test_deleting_the_segmentation_removes_its_axes(logic, volume):
    node = logic.segmentNodule(volume, CENTRE).segmentationNode
    wait_until(lines, 10)
    slicer.mrmlScene.RemoveNode(node)
    wait_until(lambda: not lines())
    assert logic.nodules(volume) == []


def test_an_edit_in_a_shared_labelmap_changes_only_its_nodule(logic, volume, two_nodules):
    first, second = logic.segmentNodule(volume, CENTRE), logic.segmentNodule(volume, SECOND)
    first.segmentationNode.GetSegmentation().CollapseBinaryLabelmaps()
    mask = mask_of(first)
    mask[:, : round(np.argwhere(mask)[:, 1].mean())] = False
    set_mask(first, mask)
    edited, untouched = logic.nodules(volume)
    assert edited.edited
    assert edited.measurements.volume_mm3 == pytest.approx(mask.sum() * two_nodules.grid.voxel_mm3)
    assert untouched == second


def test_an_erased_nodule_has_no_figures(logic, volume):
    nodule = logic.segmentNodule(volume, CENTRE)
    wait_until(lines, 10)
    nodule.segmentationNode.GetSegmentation().ClearSegment(nodule.segmentId)
    assert logic.nodules(volume)[0].measurements is None
    wait_until(lambda: not lines(), 10)


def test_a_segment_on_a_finer_grid_measures_the_same(logic, volume):
    nodule = logic.segmentNodule(volume, CENTRE)
    labelmap = nodule.segmentationNode.GetBinaryLabelmapInternalRepresentation(nodule.segmentId)
    finer = slicer.vtkOrientedImageData()
    finer.DeepCopy(labelmap)
    slicer.vtkCalculateOversamplingFactor.ApplyOversamplingOnImageGeometry(finer, 3)
    slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(labelmap, finer, labelmap)
    assert labelmap.GetSpacing()[0] == pytest.approx(0.7 / 3)
    assert logic.nodules(volume) == [nodule]


@pytest.mark.parametrize("flips", [(False, False, False), (False, False, True)], ids=["right-handed", "left-handed"])
def test_everything_survives_reopening(logic, two_nodules, tmp_path, flips):
    volume = load_volume(stored_as(two_nodules.to_sitk(), (0, 1, 2), flips), tmp_path / "CT.nrrd")
    first = logic.segmentNodule(volume, CENTRE)
    logic.segmentNodule(volume, SECOND)
    set_mask(first, mask_of(first) & np.roll(mask_of(first), 2, axis=2))

    def state(volume):
        nodules = logic.nodules(volume)
        figures = [(n.name, n.measurements, n.doubts, n.edited, n.click_mm, n.weights) for n in nodules]
        return figures, [mask_of(n).tobytes() for n in nodules], sorted(lines())

    logic.update()
    before = state(volume)
    save_and_reopen(tmp_path / "scene.mrb")
    assert state(slicer.util.getNode("CT")) == before
    assert [edited for _, _, _, edited, _, _ in before[0]] == [True, False]


def test_each_ct_has_its_own_nodules(logic, volume, two_nodules, tmp_path):
    other = load_volume(two_nodules, tmp_path / "other.nrrd")
    first, second = logic.segmentNodule(volume, CENTRE), logic.segmentNodule(other, CENTRE)
    assert (logic.nodules(volume), logic.nodules(other)) == ([first], [second])
    logic.showOnlyNodulesOf(other)
    assert [n.segmentationNode.GetDisplayVisibility() for n in (first, second)] == [0, 1]


def test_refusals_reach_the_caller_and_leave_the_scene_alone(logic, volume, two_nodules, tmp_path):
    with pytest.raises(ctassist.NoNoduleError):
        logic.segmentNodule(volume, offset(-18, 15, 0))
    windowed = load_volume(sitk.RescaleIntensity(two_nodules.to_sitk(), 0, 255), tmp_path / "windowed.nrrd")
    empty = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    for node, click, kind in [
        (volume, offset(500, 0, 0), "click_outside"),
        (volume, (1, 2), "bad_click"),
        (windowed, CENTRE, "not_hounsfield"),
        (empty, CENTRE, "not_a_volume"),
        (None, CENTRE, "not_a_volume"),
    ]:
        with pytest.raises(ctassist.InputError) as refusal:
            logic.segmentNodule(node, click)
        assert refusal.value.kind == kind
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_csv_keeps_a_name_as_text(logic, volume, tmp_path):
    nodule = logic.segmentNodule(volume, CENTRE)
    nodule.segmentationNode.GetSegmentation().GetSegment(nodule.segmentId).SetName('=1+1, "Rundherd ä"')
    logic.exportCsv(volume, tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert row["name"] == '\'=1+1, "Rundherd ä"'
    assert float(row["long_axis_mm"]) == round(nodule.measurements.long_axis_mm, 1)


def test_self_test_passes_and_cleans_up(module):
    before = slicer.util.getNodesByClass("vtkMRMLDisplayableNode")
    module.LungNoduleSegTest().runTest()
    assert slicer.util.getNodesByClass("vtkMRMLDisplayableNode") == before


def test_the_command_lines_segmentation_file_opens_in_slicer(volume, tmp_path):
    assert (
        main(["nodule", str(tmp_path / "CT.nrrd"), f"--click={','.join(map(str, CENTRE))}", "-o", str(tmp_path)]) == 0
    )
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "nodules.seg.nrrd"))
    segment = node.GetSegmentation().GetSegment("Nodule_1")
    assert (segment.GetName(), segment.GetTerminology().split("~")[2]) == ("Nodule 1", "SCT^27925004^Nodule")
    assert np.array_equal(
        segment_array(node, "Nodule_1", volume), array_of(ctassist.segment_nodule(tmp_path / "CT.nrrd", CENTRE))
    )


def test_a_nodule_on_an_upscaled_file_is_marked(logic, two_nodules, tmp_path):
    volume = load_volume(replace(two_nodules, upscaling=Upscaling((2.5, 0.7, 0.7))), tmp_path / "thin.nii.gz")
    assert "upscaled" in logic.segmentNodule(volume, CENTRE).doubts


def test_doubts_from_the_dicom_header(logic, two_nodules, tmp_path):
    thick = write_series(tmp_path / "thick", two_nodules, SliceThickness=5)
    upscaled = write_series(tmp_path / "upscaled", two_nodules, DerivationDescription=str(Upscaling((2.5, 1, 1))))
    assert [logic.segmentNodule(load_dicom(f), CENTRE).doubts for f in (thick, upscaled)] == [
        ("thick_slices",),
        ("upscaled",),
    ]
