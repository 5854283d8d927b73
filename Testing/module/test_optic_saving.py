"""The optic panel's Share button, and opening a folder whose masks were edited elsewhere."""

from ctassist import read_scan
from ctassist.io.label_maps import read_segments
from ctassist.io.source_file import Source
from ctassist.optic import write_contours
from support.batches import erase_a_slice
from support.dicom import write_series
from support.optic import NAMES, drawn_contours, small_head
from support.scene import load_dicom
from support.tables import read_csv

MODULE = "OpticNerveSeg"


def test_unsaved_contours_are_shared_as_they_are_shown(panel, tmp_path, monkeypatch):
    from OpticNerveSegLib import folders, store

    monkeypatch.setattr("CTAssistLib.dialogs.choose_folder", lambda *_: tmp_path)
    series = write_series(tmp_path / "ct", small_head(), PatientName="Zwolinski^Quentin")
    panel.present(store.add_run(load_dicom(series), drawn_contours(read_scan(series)).reviewed_by("Zwolinski")))
    panel.exports.share_button.click()
    copy = tmp_path / "shared-results-1"
    assert copy.name in panel.status.text
    assert not any(b"Zwolinski" in path.read_bytes() for path in copy.iterdir())
    assert [segment.name for segment in read_segments(copy / "optic.seg.nrrd")] == NAMES
    assert {row["status"] for row in read_csv(copy / "optic.csv")} == {"reviewed"}
    assert folders.folder_of(panel.run) is None


def test_opening_a_folder_brings_its_exports_up_to_date_and_keeps_the_reviewed_ones(logic, tmp_path):
    series, folder = write_series(tmp_path / "ct", small_head()), tmp_path / "results"
    write_contours(folder, drawn_contours(read_scan(series)).reviewed_by("Ann"), source=Source(series))
    before = read_csv(folder / "optic.csv"), (folder / "rtstruct.dcm").read_bytes()
    erase_a_slice(folder / "optic.seg.nrrd")
    run = logic.openResults(folder)
    volumes = [str(round(contour.volume_mm3)) for contour in logic.structureSet(run).structures]
    assert volumes == [row["volume_mm3"] for row in read_csv(folder / "optic.csv")]
    assert read_csv(folder / "optic.csv") != before[0] and (folder / "rtstruct.dcm").read_bytes() != before[1]
    assert len(list(folder.glob("signed-optic-*.zip"))) == 1
    logic.saveResults(run)
