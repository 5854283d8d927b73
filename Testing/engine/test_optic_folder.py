"""Results folders: written whole, opened again, and never replaced once corrected."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from ctassist import InputError, contour_optic, read_scan
from ctassist.cli import main
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.io.label_maps import segment_names
from ctassist.io.source_file import Source
from ctassist.optic import Preferences, load_preferences, read_contours, write_contours
from ctassist.optic.export import folder
from ctassist.optic.export.read_folder import folder_key, read_source, results_folder
from ctassist.optic.review.drawing import Drawing, Drawn
from ctassist.scan.codes import Terminology
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import write_series
from support.optic import BOXES, NAMES, WEIGHTS, box_mask, cut, drawn_contours, small_head, with_mask, without_chiasm
from support.stored import assert_optic_0_4_0, assert_optic_0_5_0, unpack
from support.tables import read_csv


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    scan = read_scan(write_series(tmp_path_factory.mktemp("ct"), small_head()))
    return drawn_contours(scan, site=Preferences({"OpticNrv_R": "Sehnerv rechts"}, {"Eye_L": (1, 0, 0)})).with_prvs(2)


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def erase_a_voxel(path):
    image = sitk.ReadImage(path)
    image[np.argwhere(sitk.GetArrayViewFromImage(image) == 1)[0][::-1].tolist()] = 0
    sitk.WriteImage(image, path)


def test_a_folder_opens_as_it_was_written(found, tmp_path):
    painted = found.prvs["OpticChiasm"].mask | box_mask(np.s_[7:9, 54:58, 20:24])
    written = with_mask(with_mask(found, "OpticNrv_L", cut()), "OpticChiasm", painted, "prvs").reviewed_by(
        "Ann", "eyes"
    )
    write_contours(tmp_path, written)
    opened = read_contours(tmp_path, found.scan)
    assert (opened.structures, opened.prvs) == (written.structures, written.prvs)
    assert opened.prvs["OpticChiasm"].kept_as_drawn and opened["Eye_L"].review and opened["OpticNrv_L"].modelled_mm > 7

    labels = sitk.ReadImage(tmp_path / "optic.seg.nrrd")
    assert np.array_equal(sitk.GetArrayFromImage(labels), sitk.GetArrayFromImage(written.to_sitk()))
    assert WEIGHTS in labels.GetMetaData("Segment0_Tags")
    rows = read_csv(tmp_path / "optic.csv")
    assert [row["name"] for row in rows] == NAMES
    assert [row["status"] for row in rows] == ["draft"] * 3 + ["reviewed"] * 2 + ["draft"] * 2
    with pytest.raises(InputError) as refusal:
        read_contours(tmp_path, small_head(seed=1))
    assert refusal.value.kind == "other_ct"


@pytest.mark.parametrize("change", ["reviewed", "optic.seg.nrrd", "OpticChiasm-prv.seg.nrrd"])
def test_corrected_results_are_replaced_only_by_whoever_opened_them(found, tmp_path, capsys, change):
    write_contours(tmp_path, found)
    stale_key = folder_key(tmp_path)
    assert results_folder(tmp_path).state() == "draft"
    if change == "reviewed":
        write_contours(tmp_path, found.reviewed_by("Ann"))
    else:
        erase_a_voxel(tmp_path / change)
    assert results_folder(tmp_path).state() == ("reviewed" if change == "reviewed" else "edited")

    before = contents(tmp_path)
    assert main(["optic", "CT", "-o", str(tmp_path), "--overwrite"]) == 1
    assert "edited or reviewed contours" in capsys.readouterr().err
    with pytest.raises(InputError, match="edited or reviewed"):
        write_contours(tmp_path, found, opened_key=stale_key)
    assert contents(tmp_path) == before
    write_contours(tmp_path, read_contours(tmp_path, found.scan).reviewed_by("Bo"), opened_key=folder_key(tmp_path))
    assert read_csv(tmp_path / "optic.csv")[0]["reviewer"] == "Bo"


def test_a_folder_changes_as_a_whole_or_not_at_all(found, tmp_path, monkeypatch):
    write_contours(tmp_path, found)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="did not come from DICOM"):
        write_contours(tmp_path, drawn_contours(small_head()), opened_key=folder_key(tmp_path))
    with pytest.raises(InputError) as refusal:
        write_contours(tmp_path, drawn_contours(small_head(seed=1)), opened_key=folder_key(tmp_path))
    assert refusal.value.kind == "other_ct"
    with monkeypatch.context() as patch, pytest.raises(InputError, match="full"):
        patch.setattr(folder, "write_picture", lambda *_: (_ for _ in ()).throw(OSError(28, "No space")))
        write_contours(tmp_path, found.with_prvs(None))
    assert contents(tmp_path) == before
    write_contours(tmp_path, found.with_prvs(None))
    assert contents(tmp_path).keys() == {name for name in before if "-prv" not in name}


@pytest.mark.parametrize(
    ("change", "kind"), [({"format_version": 4}, "newer_format"), ({"holes": 1}, "damaged_record")]
)
def test_a_record_that_cannot_be_read_is_refused(found, tmp_path, change, kind):
    write_contours(tmp_path, found)
    (tmp_path / "optic.json").write_text(json.dumps(json.loads((tmp_path / "optic.json").read_text()) | change))
    with pytest.raises(InputError) as refusal:
        read_contours(tmp_path, found.scan)
    assert refusal.value.kind == kind


def write_clinics_set(path, scan):
    eye = Segment("Eye_L", (1, 0, 0), Terminology(), cut(), Algorithm.MANUAL)
    write_structure_set(path, scan, [eye], "Plan")


def test_saving_back_keeps_an_extended_structure_set_that_it_cannot_make_again(found, tmp_path):
    write_clinics_set(tmp_path / "clinic.dcm", found.scan)
    results = tmp_path / "results"
    assert "already has Eye_L" in " ".join(write_contours(results, found, add_to=tmp_path / "clinic.dcm"))
    extended = (results / "rtstruct.dcm").read_bytes()
    write_contours(results, found.reviewed_by("Ann"), opened_key=folder_key(results))
    assert (results / "rtstruct-before-review.dcm").read_bytes() == extended


def test_only_one_file_holds_the_path_and_another_scan_does_not_inherit_it(found, tmp_path):
    source = Source(tmp_path / "Jones_Mary", "3")
    write_contours(tmp_path, found, source=source)
    assert [name for name, data in contents(tmp_path).items() if b"Jones" in data] == ["confidential-optic-source.json"]
    write_contours(tmp_path, found, opened_key=folder_key(tmp_path))
    assert read_source(tmp_path) == source
    write_contours(tmp_path, drawn_contours(small_head(seed=1)))
    assert read_source(tmp_path) is None


def test_a_folder_of_release_0_2_0_opens_and_shows_an_edit(tmp_path):
    stored = unpack("optic-results-0.2.0.zip", tmp_path)
    scan, results = read_scan(stored / "ct.nrrd"), stored / "results"
    opened, rows = read_contours(results, scan), read_csv(results / "optic.csv")
    assert [(c.name, str(round(c.volume_mm3)), " ".join(c.doubts), c.edited) for c in opened.structures] == [
        (row["name"], row["volume_mm3"], row["doubts"], False) for row in rows
    ]
    prv = sitk.GetArrayFromImage(sitk.ReadImage(results / "OpticChiasm-prv.seg.nrrd"))
    assert (set(opened.margins_mm.values()), opened.prvs["OpticChiasm"].mask.count) == ({3}, prv.sum())
    assert results_folder(results).state() == "draft"
    erase_a_voxel(results / "optic.seg.nrrd")
    assert results_folder(results).state() == "edited"

    write_contours(results, read_contours(results, scan), opened_key=folder_key(results))
    assert [contour.edited for contour in read_contours(results, scan).structures] == [True, False, False]
    with pytest.raises(InputError):
        read_contours(results, small_head())


@pytest.mark.parametrize("export", ["write_rtstruct", "write_seg"])
def test_an_automatic_export_never_replaces_a_reviewed_one(found, tmp_path, export):
    path = tmp_path / "export.dcm"
    for contours in (found, found, found.reviewed_by("Ann"), found.reviewed_by("Bo")):
        getattr(contours, export)(path)
    reviewed = path.read_bytes()
    with pytest.raises(InputError, match="holds reviewed results"):
        getattr(found, export)(path)
    assert path.read_bytes() == reviewed and sorted(tmp_path.iterdir()) == [path, tmp_path / "replaced"]
    assert [kept.name for kept in (tmp_path / "replaced").iterdir()] == ["export-1.dcm"]


def test_what_is_erased_of_a_lens_is_still_eye(found, tmp_path):
    write_contours(tmp_path, found)
    image = sitk.ReadImage(tmp_path / "optic.seg.nrrd")
    image[40:44, 8:10, 7] = 0
    sitk.WriteImage(image, tmp_path / "optic.seg.nrrd")
    opened = read_contours(tmp_path, found.scan)
    assert opened["Lens_L"].mask.count == found["Lens_L"].mask.count - 8
    assert opened["Eye_L"].mask.count == found["Eye_L"].mask.count


def test_a_folders_own_structure_set_is_not_extended_in_place(found, tmp_path):
    write_contours(tmp_path, found)
    with pytest.raises(InputError) as refusal:
        write_contours(tmp_path, found, add_to=tmp_path / "rtstruct.dcm")
    assert refusal.value.kind == "overwrites_input"


def test_a_margin_that_would_give_no_prv_is_refused(found):
    with pytest.raises(InputError, match="for the nerves and the chiasm"):
        contour_optic(found.scan, organs="eyes,lenses", prv_mm=3)


def test_reviewed_contours_stay_as_they_are_or_are_kept_in_an_archive(found, tmp_path):
    def save(**options):
        write_contours(results, read_contours(results, found.scan), opened_key=folder_key(results), **options)
        return contents(results)

    results = tmp_path / "results"
    write_contours(results, drawn_contours(found.scan).with_prvs(2).reviewed_by("Ann"))
    reviewed = contents(results)
    assert save() == reviewed
    write_clinics_set(tmp_path / "clinic.dcm", found.scan)
    assert save(add_to=tmp_path / "clinic.dcm")["rtstruct.dcm"] != reviewed["rtstruct.dcm"]
    with zipfile.ZipFile(next(results.glob("signed-optic-*.zip"))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == reviewed


@pytest.mark.parametrize("content", [b"", b'{"format_version": 1, "sc', b'{"format_version": 1, "scan": "a"}', None])
def test_contours_whose_record_cannot_be_read_are_kept(found, tmp_path, content):
    write_contours(tmp_path, drawn_contours(found.scan, NAMES[:3]).reviewed_by("Ann"))
    (tmp_path / "optic.json").unlink()
    if content is not None:
        (tmp_path / "optic.json").write_bytes(content)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="They may be signed"):
        write_contours(tmp_path, found)
    assert contents(tmp_path) == before


def test_exports_follow_a_prv_whose_file_was_deleted(found, tmp_path):
    write_contours(tmp_path, found)
    (tmp_path / "OpticChiasm-prv.seg.nrrd").unlink()
    folder.refresh_contours(tmp_path, found.scan)
    names = ContourFile.open(tmp_path / "rtstruct.dcm").names.values()
    assert list(names) == read_contours(tmp_path, found.scan).export_names()


@pytest.mark.parametrize("key", ["Brainstem", "9"])
def test_a_users_segment_stays_theirs_under_the_name_or_label_of_an_organ_that_was_not_contoured(found, tmp_path, key):
    own = Drawn("Brainstem", (1, 0, 0), box_mask(np.s_[0:4, 54:60, 24:34]))
    drawing = replace(found.drawing, segments={**found.drawing.segments, key: own})
    write_contours(tmp_path / "results", replace(found, drawing=drawing))
    opened = read_contours(tmp_path / "results", found.scan)
    assert {key: (drawn.name, drawn.mask.count) for key, drawn in opened.added.items()} == {key: ("Brainstem", 240)}
    assert main(["share", str(tmp_path / "results"), "-o", str(tmp_path / "copy")]) == 0
    assert segment_names(next((tmp_path / "copy").rglob("optic.seg.nrrd"))) == NAMES


@pytest.mark.parametrize(("release", "check"), [("0.4.0", assert_optic_0_4_0), ("0.5.0", assert_optic_0_5_0)])
def test_stored_results_and_preferences_open_whole_and_can_be_saved_back(tmp_path, release, check):
    results = unpack(f"optic-results-{release}.zip", tmp_path) / "results"
    scan = read_scan(tmp_path / "ct.nrrd")
    opened, site = read_contours(results, scan), load_preferences(tmp_path / "site.json")
    check(opened)
    assert (site.margins_mm, site.rounding) == (opened.margins_mm, opened.record.rounding)
    write_contours(results, opened, opened_key=folder_key(results))
    check(read_contours(results, scan))


def test_a_stored_plain_label_map_keeps_the_users_segments_apart_from_the_cochleae(tmp_path):
    results = unpack("optic-results-0.4.0.zip", tmp_path) / "results"
    scan = read_scan(tmp_path / "ct.nrrd")
    labels = sitk.GetArrayFromImage(sitk.ReadImage(results / "optic.seg.nrrd"))
    sitk.WriteImage(scan.grid.to_sitk(labels), results / "optic.seg.nrrd")
    assert {key: own.mask.count for key, own in read_contours(results, scan).added.items()} == {"9": 672, "10": 32}


def test_a_withheld_chiasm_that_another_program_draws_under_its_name_is_the_chiasm(found, tmp_path):
    withheld = without_chiasm(found.scan).with_prvs(2)
    write_contours(tmp_path, withheld)
    own = {**withheld.drawing.segments, "Segment_3": Drawn("Chiasm", (1, 1, 0), box_mask(BOXES["OpticChiasm"]))}
    replace(withheld.with_prvs(None), drawing=Drawing(own)).write_seg_nrrd(tmp_path / "optic.seg.nrrd")
    opened = read_contours(tmp_path, found.scan)
    assert (opened["OpticChiasm"].drawn_from, opened.shortfalls(), len(opened.prvs)) == ("hand", [], 3)
