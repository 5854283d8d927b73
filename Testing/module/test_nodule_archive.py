"""Results go into Slicer's DICOM database, and come back from it."""

import sys
import types

import pytest
import slicer

from ctassist import nodule
from ctassist.errors import InputError
from ctassist.nodule.export.read_folder import results_state
from ctassist.scan import Mask, Scan
from host import application
from support.archives import archive, as_dicom, edit, item_of, other_programs_seg, skip_pictures
from support.dicom import sheared
from support.docs import ROOT
from support.optic import drawn_contours, small_head
from support.priors import index
from support.scans import lung, solid
from support.scene import load_dicom

pytestmark = pytest.mark.usefixtures("whole_lungs")


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    skip_pictures(monkeypatch)


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return as_dicom(tmp_path_factory.mktemp("ct"), lung(24, (2, 1, 1)).scan(solid(9)))


@pytest.fixture
def volume(ct, panel):
    return load_dicom(ct.dicom.files[0].parent)


@pytest.fixture
def load(monkeypatch):
    """Has the plugin load the database's series, or those with these numbers. Gives what it warns of."""
    from LungNoduleSegLib.dicom_plugin import NodulePlugin

    def run(*numbers):
        warnings, database, series = [], slicer.dicomDatabase, {}
        monkeypatch.setattr(slicer.util, "warningDisplay", lambda text, **_options: warnings.append(text))
        for file in application.indexed_files.values():
            if not numbers or int(database.fileValue(file, "0020,0011")) in numbers:
                series.setdefault(database.fileValue(file, "0020,000E"), []).append(file)
        plugin = NodulePlugin()
        loadables = plugin.examineForImport(list(series.values()))
        assert len(loadables) == len([files for files in series.values() if len(files) == 1])
        assert all(each.confidence > 1 for each in loadables)
        assert set(map(plugin.load, loadables)) == {not warnings}
        return warnings

    return run


def signed(scan, name="Ann"):
    worksheet = nodule.ScanWorksheet(scan)
    nodule.describe(worksheet, nodule.adopt(worksheet, Mask.of(scan.hu > -400)), type="solid", lobe="LLL", side="left")
    nodule.set_setting(worksheet, "screening")
    nodule.sign(worksheet, name)
    return worksheet


def test_an_amendment_goes_into_the_database_and_comes_back_with_the_study(ct, volume, logic, load, tmp_path):
    logic.restoreResults(volume, archive(signed(ct), tmp_path / "pacs"))
    logic.exportToDatabase(volume)
    logic.describe(logic.nodules(volume)[0], category="4X")
    text = nodule.findings_text(logic.markReviewed(volume, "Bo"))
    for _twice in range(2):
        logic.exportToDatabase(volume)
    assert len(application.indexed_files) == len(ct.hu) + 6
    slicer.mrmlScene.Clear(False)
    volume = load_dicom(ct.dicom.files[0].parent)
    assert load() == load(300) == []
    assessment = logic.study(volume)
    assert (assessment.signature.name, nodule.findings_text(assessment)) == ("Bo", text)
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1


def test_the_panel_offers_a_report_and_says_if_it_was_changed(ct, volume, panel, logic, tmp_path):
    _, report = archive(signed(ct), tmp_path / "pacs")
    edit(report, lambda data: setattr(item_of(data, "121073"), "TextValue", "Normal."))
    index(tmp_path / "pacs")
    logic.update()
    assert "signed report" in panel.adopt.archived.text and not panel.adopt.segments.visible
    panel.adopt.restore_button.click()
    assert logic.study(volume).signature is None and len(logic.nodules(volume)) == 1
    assert "changed in another program" in panel.adopt.remarks.text and not panel.adopt.archived.visible


def test_of_rival_reports_the_reader_chooses_one(ct, volume, panel, logic, load, tmp_path):
    rival = signed(ct, "Bo")
    nodule.sign(rival, "Cy")
    for name, worksheet in (("one", signed(ct)), ("other", rival)):
        archive(worksheet, tmp_path / name)
        index(tmp_path / name)
    (warning,) = load()
    assert "none amends the other" in warning and not logic.nodules(volume)
    assert load(301) == [] and logic.study(volume).signature.name == "Ann"
    assert "has results already" in load(311)[0]
    logic.update()
    assert "another signed report" in panel.adopt.archived.text and not panel.adopt.restore_button.visible


def test_a_folder_with_the_two_files_opens_on_the_loaded_ct_and_can_be_saved(ct, volume, logic, tmp_path):
    archive(signed(ct), tmp_path / "pacs")
    assert logic.openResults(tmp_path / "pacs") is volume
    logic.saveResults(volume)
    assert results_state(tmp_path / "pacs") == "reviewed"


def test_a_tilted_series_gets_the_volume_that_its_results_were_made_on(ct, logic, tmp_path):
    tilted = as_dicom(tmp_path / "ct", Scan(ct.hu, sheared(ct.grid, ct.grid.origin_mm)))
    from CTAssistLib.volumes import add_scan

    volume = add_scan(tilted.read_own_slices(), "CT")
    other = logic.restoreResults(volume, archive(signed(tilted), tmp_path / "resampled"))
    assert other is not volume and logic.study(other).signature.name == "Ann"
    assert logic.restoreResults(volume, archive(signed(tilted.read_own_slices()), tmp_path / "own")) is volume
    assert logic.study(volume).signature.name == "Ann"


def test_another_programs_seg_is_adopted_from_the_database(ct, volume, panel, logic, tmp_path):
    labels = (ct.hu > -400).astype("uint8")
    other_programs_seg(tmp_path / "pacs/ours", ct, labels, "FRACTIONAL")
    elsewhere = other_programs_seg(tmp_path / "pacs/other", as_dicom(tmp_path / "other", ct), labels)
    index(tmp_path / "pacs")
    logic.update()
    assert len(panel.adopt.choice.values) == 1
    panel.adopt.adopt_button.click()
    assert logic.study(volume).entries[0].nodule.mask.count == labels.sum() and not panel.adopt.widget.visible
    with pytest.raises(InputError, match=r"file other.*another series"):
        logic.adoptDicomSegment(volume, elsewhere, 1)


def test_the_optic_modules_organs_are_not_offered_as_nodules(panel, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "OpticNerveSeg")
    from OpticNerveSegLib import store

    head = as_dicom(tmp_path / "head", small_head())
    contours, volume = drawn_contours(head).with_prvs(2), load_dicom(head.dicom.files[0].parent)
    store.add_run(volume, contours)
    (tmp_path / "pacs").mkdir()
    contours.write_seg(tmp_path / "pacs/optic.dcm")
    index(tmp_path / "pacs")
    panel.adopt.show(volume)
    assert not panel.adopt.segments.visible

    other_programs_seg(tmp_path / "more/theirs", head, (head.hu > 90).astype("uint8"))
    index(tmp_path / "more")
    panel.adopt.show(volume)
    assert len(panel.adopt.choice.values) == 1


@pytest.mark.parametrize("change", ["edit", "sign", "other CT"])
def test_exported_files_can_be_sent_until_they_fall_behind(ct, volume, panel, logic, tmp_path, monkeypatch, change):
    sent, send = [], panel.sign_off.send.widget
    monkeypatch.setitem(sys.modules, "DICOMLib", types.SimpleNamespace(DICOMSendDialog=sent.append))
    monkeypatch.setattr("CTAssistLib.dialogs.choose_folder", lambda *arguments: tmp_path)
    logic.adoptDicomSegment(volume, other_programs_seg(tmp_path / "theirs", ct, (ct.hu > -400).astype("uint8")), 1)
    assert send.isHidden()
    panel.sign_off.dicom_button.click()
    logic.update()
    assert not send.isHidden()
    send.click()
    assert [sorted(files) for files in sent] == [sorted(map(str, tmp_path.glob("*/*.dcm")))] and len(sent[0]) == 3

    if change == "edit":
        logic.describe(logic.nodules(volume)[0], comment="New")
    elif change == "sign":
        logic.markReviewed(volume, "Ann")
    else:
        panel.sign_off.show(None, logic.study(None))
    assert send.isHidden()


def test_an_export_that_the_database_does_not_take_is_refused(volume, logic, monkeypatch):
    logic.markReviewed(volume, "Ann")
    monkeypatch.setattr("host.dicom_database.Indexer.addListOfFiles", lambda *arguments: None)
    with pytest.raises(InputError, match="did not take"):
        logic.exportToDatabase(volume)


def test_a_volume_that_is_still_being_loaded_gets_no_offer_and_no_complaint(panel):
    panel.adopt.show(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"))
    assert not panel.adopt.widget.visible
