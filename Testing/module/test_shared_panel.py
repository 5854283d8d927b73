"""What all panels share, shown on the nodule panel. Each of these went wrong in Slicer's desktop application."""

import numpy as np
import pytest
import slicer
from PySide6.QtWidgets import QFileDialog

import ctassist
from host import application
from support.desktop import (
    click_and_type,
    crushed_widgets,
    is_in_view,
    main_window,
    press_key,
    settle,
    visit_another_module,
)
from support.dicom import write_series
from support.scans import CENTRE, lung, offset, solid
from support.scene import load_dicom, mask_of, segment_array, set_mask


@pytest.fixture
def load_patient(tmp_path):
    def load(patient_id, **attributes):
        """As the DICOM module does, which also shows the series."""
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        volume = load_dicom(write_series(folder, lung(8).scan(solid(4)), PatientID=patient_id, **attributes))
        slicer.util.setSliceViewerLayers(background=volume)
        return volume

    return load


def add_ball(volume, name="Ball"):
    from ctassist.scan.mask import Mask
    from CTAssistLib.segments import labelmap_of, new_segmentation

    node = new_segmentation(volume, name, "Test.Of")
    voxels = slicer.util.arrayFromVolume(volume) > -400
    node.AddSegmentFromBinaryLabelmapRepresentation(labelmap_of(Mask.of(voxels), volume, node), name, (1, 0, 0), name)
    return node


def test_the_panel_names_the_patient_whom_the_views_show(widget, panel, view, load_patient):
    first = load_patient("A", StudyDate="20260720")
    slicer.app.processEvents()
    assert panel.ct_box.patient.text == "Müller Zoë · ID A · 2026-07-20 · series 1"

    widget.exit()
    second = load_patient("B")
    slicer.app.processEvents()
    assert panel.ct_selector.currentNode() is first
    widget.enter()
    assert (panel.ct_selector.currentNode(), panel.ct_box.patient.text) == (second, "Müller Zoë · ID B · series 1")

    slicer.util.setSliceViewerLayers(background=first)
    slicer.app.processEvents()
    assert (panel.ct_selector.currentNode(), panel.ct_box.other_volume.visible) == (first, False)


def test_a_panel_takes_the_acquired_ct_when_the_views_show_its_upscaling(widget, panel, view, load_patient):
    from CTAssistLib.widgets import ct_selector

    panel.ct_selector.setCurrentNode(load_patient("A"))
    widget.exit()
    source, upscaled = load_patient("B"), load_patient("B")
    upscaled.SetNodeReferenceID("CTAssist.UpscaledFrom", source.GetID())
    widget.enter()
    new_selector = ct_selector()
    assert panel.ct_selector.currentNode() is new_selector.currentNode() is source
    new_selector.setMRMLScene(None)


def test_the_patients_own_mr_does_not_replace_the_ct(panel, view, load_patient):
    ct, mr = load_patient("A"), load_patient("A")
    panel.ct_selector.setCurrentNode(ct)
    mr.RemoveAttribute("DICOM.instanceUIDs")
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    for keyword, value in {"Modality": "MR", "PatientID": "A"}.items():
        hierarchy.SetItemAttribute(hierarchy.GetItemByDataNode(mr), f"DICOM.{keyword}", value)
    slicer.util.setSliceViewerLayers(background=mr)
    slicer.app.processEvents()
    assert panel.ct_selector.currentNode() is ct
    assert panel.ct_box.other_volume.visible


@pytest.mark.parametrize("through_edit_mask", [True, False])
def test_segment_editors_undo_spares_a_later_nodule(logic, volume, through_edit_mask):
    from CTAssistLib.editor import open_segment_editor

    first = logic.segmentNodule(volume, CENTRE)
    open_segment_editor(volume, first.segmentationNode, first.segmentId)
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.saveStateForUndo()
    erased = mask_of(first) & np.roll(mask_of(first), 2, 2)
    set_mask(first, erased)
    logic.segmentNodule(volume, offset(18, 0, 0))
    if through_edit_mask:
        open_segment_editor(volume, first.segmentationNode, first.segmentId)
    editor.undo()
    assert len(logic.nodules(volume)) == 2
    assert np.array_equal(mask_of(first), erased)


def test_a_panel_that_grows_after_a_visit_elsewhere_is_not_crushed(widget, panel):
    visit_another_module(widget)
    assert not crushed_widgets(widget)
    panel.more.collapsed = False
    panel.say("Many words make many lines. " * 80)
    assert not crushed_widgets(widget)
    panel.say("")
    panel.more.collapsed = True


def test_neither_a_result_nor_a_long_text_widens_the_panel(widget, panel, logic, volume):
    def width():
        settle()
        return widget.parent.sizeHint.width()

    before = width()
    logic.segmentNodule(volume, CENTRE)
    panel.say("Many words make many lines. " * 5)
    assert width() == before
    panel.say("")


def test_an_opened_section_and_a_message_are_scrolled_to(panel, logic, volume):
    logic.segmentNodule(volume, CENTRE)
    size = main_window().size()
    main_window().resize(size.width(), 200)
    try:
        panel.sign_off.widget.collapsed = True
        panel.sign_off.widget.collapsed = False
        assert is_in_view(panel.sign_off.sign_button)
        panel.sign_off.name.text = ""
        panel.sign_off.sign_button.click()
        assert is_in_view(panel.status)
    finally:
        panel.sign_off.widget.collapsed = True
        main_window().resize(size)


def test_a_number_is_typed_over_the_word_that_asks_for_it(panel, logic, volume):
    logic.segmentNodule(volume, CENTRE)
    logic.setSetting(volume, "screening")
    panel.advice.widget.collapsed = False
    assert panel.advice.age.text == "Age"
    click_and_type(panel.advice.age, "63")
    assert logic.study(volume).inputs.age_years == 63


@pytest.mark.parametrize("role", ["CTAssist.OpticPathwayOf", "CTAssist.PrvsOn", "CTAssist.ModelledOn"])
def test_another_modules_results_stay_off_another_patient(widget, panel, view, load_patient, role):
    first, overlay = load_patient("A"), load_patient("A")
    shown, hidden, users = add_ball(first), add_ball(first), add_ball(first)
    for node in (shown, hidden):
        node.SetNodeReferenceID(role, first.GetID())
    shown.SetNodeReferenceID("CTAssist.Uncertainty", overlay.GetID())
    hidden.SetDisplayVisibility(False)
    slicer.util.setSliceViewerLayers(background=first, foreground=overlay)
    slicer.app.processEvents()

    widget.exit()
    panel.ct_selector.setCurrentNode(load_patient("B"))
    widget.enter()
    assert [node.GetDisplayVisibility() for node in (shown, hidden, users)] == [0, 0, 1]
    assert not slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode").GetForegroundVolumeID()
    panel.ct_selector.setCurrentNode(first)
    assert [node.GetDisplayVisibility() for node in (shown, hidden, users)] == [1, 0, 1]


def test_the_views_go_to_a_chosen_ct_that_lies_elsewhere(panel, view, load_patient):
    from CTAssistLib.views import holds, jump_to, viewed_point

    near, far = load_patient("A"), load_patient("B")
    far.SetOrigin(0, 0, 900)
    panel.show_ct(near)
    jump_to(CENTRE)
    panel.ct_selector.setCurrentNode(far)
    assert holds(far, viewed_point())


def test_without_a_database_nothing_asks_it(panel, load_patient, monkeypatch):
    from CTAssistLib.database import add_to_database
    from CTAssistLib.sources import dicom_files

    volume = load_patient("A")
    files = dicom_files(volume)
    monkeypatch.setattr(slicer.dicomDatabase, "isOpen", False)
    panel.refresh()
    assert (panel.ct_box.patient.text, dicom_files(volume), add_to_database(files)) == ("No patient details", [], False)


@pytest.mark.parametrize(
    ("offered", "typed", "expected"),
    [
        ("report.html", "Smith 2026.07.20", "Smith 2026.07.20.html"),
        ("report.html", "a.HTML", "a.HTML"),
        ("optic.seg.nrrd", "a.nrrd", "a.seg.nrrd"),
        ("report.html", "taken", None),
    ],
)
def test_a_saved_file_gets_its_suffix(panel, tmp_path, monkeypatch, offered, typed, expected):
    from CTAssistLib.dialogs import save_path

    (tmp_path / "taken.html").touch()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / typed), ""))
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda _question: False)
    assert save_path(panel.widget, "Save", offered) == (expected and tmp_path / expected)


def test_an_uncertainty_map_is_not_offered_as_a_ct(panel, load_patient):
    ct, overlay = load_patient("A"), load_patient("A")
    panel.ct_selector.setCurrentNode(ct)
    add_ball(ct).SetNodeReferenceID("CTAssist.Uncertainty", overlay.GetID())
    panel.refresh()
    settle()
    panel.ct_selector.setCurrentNode(overlay)
    assert panel.ct_selector.currentNode() is not overlay


def test_a_key_hides_the_outlines_until_the_module_is_left(widget, panel, view, volume, monkeypatch):
    from CTAssistLib.views import centre_on
    from CTAssistLib.widgets import tool_button

    def red_pixels():
        picture = view.render().astype(int)
        return (picture[..., 0] - picture[..., 1] > 50).sum()

    node = add_ball(volume)
    monkeypatch.setattr(panel, "result_nodes", lambda: [node])
    key = tool_button("Hide", "eye", panel.outlines_button.click, key="F9")
    panel.layout.addWidget(key)
    key.show()
    panel.show_ct(volume)
    centre_on(CENTRE, 20)
    assert view.node.GetFieldOfView()[:2] == pytest.approx((20, 20))
    assert 1000 < red_pixels() < 10000  # Filled, it would be 70,000.
    press_key(widget, "F9")
    assert red_pixels() == 0
    visit_another_module(widget)
    assert red_pixels() > 1000
    key.hide()


def test_a_result_is_shown_in_3d(volume):
    from CTAssistLib.views import show_in_3d

    node, camera = add_ball(volume), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode")
    direction = camera.GetCamera().GetDirectionOfProjection()
    show_in_3d(node, CENTRE, 40)
    assert node.GetClosedSurfaceInternalRepresentation("Ball").GetNumberOfPoints()
    assert camera.GetFocalPoint() == pytest.approx(CENTRE)
    assert camera.GetCamera().GetDirectionOfProjection() == pytest.approx(direction)
    assert segment_array(node, "Ball", volume).any()


@pytest.mark.parametrize("slices", [range(12), [0, 1, 2, 3, 7, 8, 9, 10, 11]], ids=["whole", "with a gap"])
def test_a_scan_that_the_engine_read_keeps_its_patient_files_and_gaps(tmp_path, slices):
    from CTAssistLib.sources import dicom_files, identity_of
    from CTAssistLib.volumes import add_scan, scan_near

    scan = ctassist.read_scan(write_series(tmp_path / "ct", lung(15).scan(solid(6)), slices, PatientID="A"))
    volume = add_scan(scan, "CT")
    again = scan_near(volume, scan.grid.box)
    assert (again.content_key, again.gaps) == (scan.content_key, scan.gaps)
    assert dicom_files(volume) == list(scan.dicom.files)
    application.indexed_files.clear()
    assert identity_of(volume).patient_id == "A"
