"""The planner's work in the panel, on drawn contours."""

import numpy as np
import pydicom
import pytest
import slicer
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QLabel
from scipy.spatial.transform import Rotation

from ctassist import read_scan, run_batch
from ctassist.optic import Source, folder_state, load_preferences, read_contours, write_contours
from ctassist.scan import Mask, Scan
from host import application
from host.application import answers, wait_until
from host.pythonqt import unwrap
from support.batches import InProcess
from support.desktop import crushed_widgets, fits_small_screen, press_key, screenshot, type_into, visit_another_module
from support.dicom import sheared, write_series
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
from support.scene import load_dicom, load_volume, rigid_transform, save_and_reopen, segment_array, to_world
from support.stored import STORED, assert_optic_0_4_0, assert_optic_0_5_0, unpack
from support.tables import read_csv

MODULE = "OpticNerveSeg"
SHAPE = small_head().grid.shape


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("ct"), small_head(), PatientID="A17")


@pytest.fixture
def volume(series):
    return load_dicom(series)


@pytest.fixture
def run(panel, volume, series):
    from OpticNerveSegLib import store

    panel.review.reviewer.text, panel.prvs.rows["pathway"].margin.value = "", 3.0
    node = store.add_run(volume, drawn_contours(read_scan(series)))
    panel.present(node)
    return node


def choose(monkeypatch, dialog, path):
    monkeypatch.setattr(QFileDialog, dialog, lambda *_: str(path) if "Directory" in dialog else (str(path), ""))


def paint(node, segment_id, volume, mask):
    node.GetSegmentation().SeparateSegmentLabelmap(segment_id)
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), node, segment_id, volume)


def cells(panel, row):
    return [panel.review.table.widget.item(row, column).text() for column in range(5)]


def scene_state():
    nodes = [node for node in slicer.mrmlScene.GetNodes() if node.IsA("vtkMRMLDisplayableNode")]
    segmentations = [node.GetSegmentation() for node in nodes if node.IsA("vtkMRMLSegmentationNode")]
    return [(node.GetID(), node.GetMTime()) for node in nodes], [each.GetMTime() for each in segmentations]


def roi_names(path):
    return [roi.ROIName for roi in pydicom.dcmread(path).StructureSetROISequence]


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


def test_segments_are_coded_in_a_terminology_that_slicer_knows(logic, run):
    logic.setPrvMargin(run, 3)
    terminologies, found = slicer.modules.terminologies.logic(), []
    for node, name in [*((run, name) for name in NAMES), (logic.prvNode(run), "OpticNrv_PRV03_L")]:
        entry = slicer.vtkSlicerTerminologyEntry()
        assert terminologies.DeserializeTerminologyEntry(
            node.GetSegmentation().GetSegment(name).GetTerminology(), entry
        )
        assert terminologies.UpdateEntryFromLoadedTerminologies(entry, [], [])
        found.append((entry.GetTypeObject().GetCodeValue(), entry.GetTypeModifierObject().GetCodeMeaning()))
    assert found == [
        *(("18234004", "Left"), ("18234004", "Right"), ("244453006", None), ("79652003", "Left")),
        *(("79652003", "Right"), ("78076003", "Left"), ("78076003", "Right"), ("130057", None)),
    ]


@pytest.mark.parametrize("typed", ["2.5", "1.5", "12.5"])
def test_a_typed_margin_keeps_its_decimals(panel, logic, run, typed):
    panel.prvs.widget.collapsed = False
    panel.prvs.rows["pathway"].box.click()
    type_into(panel.prvs.rows["pathway"].margin, typed)
    panel.prvs.widget.collapsed = True
    assert logic.prvMargin(run) == panel.prvs.rows["pathway"].margin.value == float(typed)


def test_margins_by_axis_their_rounding_and_the_combined_pathway(panel, logic, run, volume, tmp_path):
    prvs, pathway = panel.prvs, panel.prvs.rows["pathway"]
    prvs.widget.collapsed = False
    for box in (pathway.box, prvs.combined_box, prvs.by_axis_box):
        box.click()
    type_into(pathway.fields[2], "2.5")
    assert logic.prvMargin(run, "combined") == (3, 3, 2.5) and "2.9 x 2.9 x 4.0 mm" in prvs.achieved.text
    unwrap(prvs.rounding.widget).activated.emit(1)
    assert "4.0" not in prvs.achieved.text and not prvs.rows["cochleae"].widget.visible

    paint(run, "OpticNrv_R", volume, cut("OpticNrv_R", slice(26, 36)).to_array(SHAPE))
    wait_until(lambda: cells(panel, 7)[2], 10)
    assert not segment_array(logic.prvNode(run), "OpticPathway_PRV", volume)[7, 31, 17]
    assert cells(panel, 7) == ["OpticPathway", "1.22", "9.8", "8", "Edited"]
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: panel.run is not None)
    opened = logic.structureSet(panel.run)
    assert (opened.record.rounding, opened.prvs["OpticPathway"].kept_as_drawn) == ("nearest", False)

    for box in (prvs.by_axis_box, prvs.combined_box):
        box.click()
    assert logic.prvMargin(panel.run) == 3 and not pathway.fields[2].visible
    assert len(logic.prvNode(panel.run).GetSegmentation().GetSegmentIDs()) == 3
    prvs.widget.collapsed = True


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


def test_reading_and_exporting_change_nothing_and_keep_the_users_work(panel, logic, run, volume, tmp_path):
    logic.setPrvMargin(run, 3)
    prvs = logic.prvNode(run)
    painted = segment_array(prvs, "OpticNrv_PRV03_L", volume)
    painted[7, 30:34, 44:52] = True
    paint(prvs, "OpticNrv_PRV03_L", volume, painted)
    paint(run, "OpticNrv_R", volume, cut("OpticNrv_R").to_array(SHAPE))
    paint(run, run.GetSegmentation().AddEmptySegment("", "GTV"), volume, painted)
    before = scene_state()

    panel.refresh()
    logic.exportSeg(run, tmp_path / "seg.dcm")
    logic.saveSegmentation(run, tmp_path / "all.seg.nrrd")
    assert logic.exportRtstruct(run, tmp_path / "rt.dcm")[7:9] == ["GTV", "OpticNrv_PRV03_L"]
    assert scene_state() == before
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "all.seg.nrrd"))
    assert np.array_equal(segment_array(loaded, "OpticNrv_PRV03_L", volume), painted)
    assert np.array_equal(segment_array(loaded, "Eye_L", volume), segment_array(run, "Eye_L", volume))

    unwrap(panel.review.table.widget).item(7, 0).setCheckState(Qt.Unchecked)
    assert "GTV" not in logic.exportRtstruct(run, tmp_path / "rt.dcm")
    answers.append(False)
    panel.prvs.rows["pathway"].margin.value = 5
    assert logic.prvMargin(run) == panel.prvs.rows["pathway"].margin.value == 3
    assert np.array_equal(segment_array(prvs, "OpticNrv_PRV03_L", volume), painted)


def test_an_edit_is_checked_its_prv_follows_and_a_saved_scene_keeps_all(panel, logic, run, volume, tmp_path):
    logic.markReviewed(run, "Ann")
    logic.setPrvMargin(run, 1)
    prvs = logic.prvNode(run)
    other, before = (segment_array(prvs, name, volume) for name in ("OpticNrv_PRV01_R", "OpticNrv_PRV01_L"))
    paint(run, "OpticNrv_L", volume, cut(rows=slice(28, 34)).to_array(SHAPE))
    wait_until(lambda: logic.structureSet(run).drawing.prvs["OpticNrv_L"].mask.count < before.sum(), 10)
    assert logic.prvNode(run) is prvs and cells(panel, 0)[2:] == ["5.9", "8", "Edited"]
    assert np.array_equal(segment_array(prvs, "OpticNrv_PRV01_R", volume), other)

    def state():
        contours = logic.structureSet(logic.segmentationNodes(slicer.util.getNode("CT"))[0])
        rows = [(c.name, round(c.volume_mm3), c.doubts, c.state, c.modelled.count) for c in contours.structures]
        return rows, contours.margins_mm, [prv.kept_as_drawn for prv in contours.prvs.values()]

    saved = state()
    assert [row[3] for row in saved[0]] == ["edited", *["reviewed"] * 6] and not any(saved[2])
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    volume.HardenTransform()
    save_and_reopen(tmp_path / "scene.mrb")
    assert state() == saved


def test_export_asks_first_until_everything_is_reviewed(widget, panel, run, volume, tmp_path, monkeypatch):
    choose(monkeypatch, "getSaveFileName", tmp_path / "plan")
    answers.append(False)
    panel.exports.export_button.click()
    assert not answers and not list(tmp_path.iterdir())

    press_key(widget, "M")
    assert "reviewer's name" in panel.status.text and not panel.review.reviewed_button.checked
    type_into(panel.review.reviewer, "Mia")
    for _structure in NAMES:
        press_key(widget, "M")
    assert [cells(panel, row)[4] for row in range(7)] == ["Reviewed"] * 7
    panel.exports.export_button.click()
    assert roi_names(tmp_path / "plan.dcm") == NAMES
    assert pydicom.dcmread(tmp_path / "plan.dcm").SOPInstanceUID in application.indexed_files

    hu = slicer.util.arrayFromVolume(volume)
    hu[:] = np.roll(hu, 3, axis=2)
    choose(monkeypatch, "getSaveFileName", tmp_path / "seg.dcm")
    answers.append(True)
    panel.exports.seg_button.click()
    assert "no longer matches" in panel.status.text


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


def test_without_dicom_the_export_is_a_segmentation_file(panel, run, volume, tmp_path, monkeypatch):
    volume.RemoveAttribute("DICOM.instanceUIDs")
    (tmp_path / "theirs.seg.nrrd").write_text("NRRD0004")
    for name, message in (("theirs.seg.nrrd", "not written by CTAssist"), ("optic", "not loaded through the DICOM")):
        choose(monkeypatch, "getSaveFileName", tmp_path / name)
        answers.append(True)
        panel.exports.export_button.click()
        assert message in panel.status.text
    assert (tmp_path / "theirs.seg.nrrd").read_text() == "NRRD0004" and (tmp_path / "optic.seg.nrrd").exists()


def test_the_site_saves_its_preferences_once(panel, logic, run, volume, tmp_path, monkeypatch):
    run.GetSegmentation().GetSegment("OpticNrv_L").SetName("Optic Nerve L")
    logic.setPrvMargin(run, 2, "lenses")
    choose(monkeypatch, "getSaveFileName", tmp_path / "site.json")
    panel.prvs.save_button.click()
    site = load_preferences(tmp_path / "site.json")
    assert (site.names["OpticNrv_L"], site.margins_mm) == ("Optic Nerve L", {"Lens_L": 2, "Lens_R": 2})

    asked = []
    monkeypatch.setattr(logic, "startContouring", lambda _volume, _done, *options, **_: asked.append(options))
    panel.contour_button.click()
    panel.prvs.defaults_button.click()
    panel.contour_button.click()
    organs = ["pathway", "eyes", "lenses", "brainstem", "cochleae"]
    assert asked == [(organs, path, False) for path in (tmp_path / "site.json", None)]


@pytest.mark.parametrize("is_tilted", [False, True])
def test_one_action_opens_a_folder_with_its_ct_to_correct_and_save_back(panel, logic, tmp_path, monkeypatch, is_tilted):
    head = small_head()
    if is_tilted:
        head = Scan(head.hu, sheared(head.grid, np.zeros(3)))
    scan, folder = read_scan(write_series(tmp_path / "ct", head, PatientID="B4")), tmp_path / "results"
    write_contours(folder, drawn_contours(scan).with_prvs(2), source=Source(tmp_path / "ct"))
    choose(monkeypatch, "getExistingDirectory", folder)
    panel.open_button.click()
    run, volume = panel.run, panel.ct_selector.currentNode()
    assert "B4" in panel.ct_box.patient.text and logic.structureSet(run).state == "automatic"

    paint(run, "OpticNrv_R", volume, cut("OpticNrv_R").to_array(scan.grid.shape))
    logic.markReviewed(run, "Ann")
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    panel.prvs.widget.collapsed = False
    type_into(panel.prvs.rows["pathway"].margin, "3.5", enter=False)
    panel.exports.save_button.click()
    panel.prvs.widget.collapsed = True
    saved = read_contours(folder, scan)
    assert set(saved.margins_mm.values()) == {3.5}
    assert folder_state(folder) == saved.state == "reviewed" and saved["OpticNrv_R"].open_gaps_mm
    assert len(roi_names(folder / "rtstruct.dcm")) == 10

    panel.open_button.click()
    assert panel.ct_selector.currentNode() is volume and panel.run is not run
    logic.markReviewed(panel.run, "Bo")
    panel.exports.save_button.click()
    with pytest.raises(ValueError, match="edited or reviewed"):
        logic.saveResults(run)


def test_a_batch_is_reviewed_case_by_case(panel, logic, tmp_path, monkeypatch):
    for seed in (0, 1):
        write_series(tmp_path / "cohort" / str(seed), small_head(seed), PatientID=f"P{seed}")
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    monkeypatch.setattr("ctassist.batch.optic_case.contour_optic", lambda scan, **_: drawn_contours(scan, NAMES[:3]))
    run_batch("optic", tmp_path / "cohort", tmp_path / "batch")
    choose(monkeypatch, "getExistingDirectory", tmp_path / "batch" / "cases" / "case-0002")
    panel.open_button.click()
    assert "P1" in panel.ct_box.patient.text and not panel.exports.save_button.visible

    logic.markReviewed(panel.run, "Ann")
    panel.worklist.next_button.click()
    assert "P0" in panel.ct_box.patient.text and logic.structureSet(panel.run).state == "automatic"
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2
    assert [row["status"] for row in read_csv(tmp_path / "batch" / "results.csv")] == ["draft"] * 3 + ["reviewed"] * 3
    assert [case.state for case in panel.worklist.worklist.cases] == ["draft", "reviewed"]
    panel.worklist.widget.collapsed = True


def test_a_folder_of_release_0_2_0_opens_on_the_ct_that_the_user_confirms(panel, tmp_path, monkeypatch):
    stored = unpack("optic-results-0.2.0.zip", tmp_path)
    choose(monkeypatch, "getExistingDirectory", stored / "results")
    panel.open_button.click()
    assert "Load it" in panel.status.text
    load_volume(read_scan(stored / "ct.nrrd"), tmp_path / "CT.nrrd")
    answers.append(True)
    panel.open_button.click()
    assert panel.review.table.keys == NAMES[:3] and panel.logic.prvMargin(panel.run) == 3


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


def test_a_folder_that_slicer_saved_opens_with_its_ct(logic, run, tmp_path):
    logic.markReviewed(run, "Ann")
    logic.saveResults(run, tmp_path / "results")
    slicer.mrmlScene.Clear(False)
    assert logic.structureSet(logic.openResults(tmp_path / "results")).state == "reviewed"


@pytest.mark.parametrize(("release", "check"), [("0.4.0", assert_optic_0_4_0), ("0.5.0", assert_optic_0_5_0)])
def test_a_stored_scene_opens_whole(logic, release, check):
    assert slicer.mrmlScene.ReadFromMRB(str(STORED / f"optic-scene-{release}.mrb"), False)
    check(logic.structureSet(logic.segmentationNodes(slicer.util.getNode("CT"))[0]))
