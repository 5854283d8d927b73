"""A results folder: what can be added to it, and that nothing signed or edited in it is lost."""

import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError, nodule
from ctassist.cli import main
from ctassist.io import read_segments
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.nodule import Loosening, Outliner, Request, ScanWorksheet, adding, phantom
from ctassist.nodule.export import folder as writing
from ctassist.scan import Mask
from ctassist.worker.job import run_job
from support.dicom import write_series
from support.scans import CENTRE, lung, offset, solid
from support.stored import unpack
from support.tables import read_csv

SECOND = offset(14, 0, 0)


def text(point):
    return ",".join(map(str, point))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def scan():
    return lung(44, (2, 0.8, 0.8)).scan(solid(9), solid(6, 14, 0, 0))


@pytest.fixture(scope="module")
def first_results(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    write_series(folder / "ct", scan, PatientID="P1")
    assert main(["nodule", str(folder / "ct"), "--click", text(CENTRE), "-o", str(folder / "out")]) == 0
    return folder


@pytest.fixture
def out(first_results, tmp_path, monkeypatch):
    shutil.copytree(first_results, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def report(*options):
    return main(["report", "ct", "out", *options])


def test_a_nodule_is_added_by_its_diameter_and_a_deleted_number_is_not_reused(out):
    assert report("--type=solid") == 0
    diameter = ["--diameter", text(offset(11, 0, 0)), text(offset(17, 0, 0))]
    assert main(["nodule", "ct", *diameter, "--click", text(CENTRE), "-o", "out", "--add"]) == 0
    assert [(row["name"], row["type"]) for row in read_csv(out / "nodules.csv")] == [
        ("Nodule 1", "solid"),
        ("Nodule 2", ""),
    ]
    assert report("--nodule=2", "--delete") == 0
    assert main(["nodule", "ct", "--click", text(SECOND), "-o", "out", "--add"]) == 0
    assert [row["name"] for row in read_csv(out / "nodules.csv")] == ["Nodule 1", "Nodule 3"]


def test_a_diameter_does_not_split_a_listed_lesion_in_two(scan):
    ends = offset(-4.4, 0, 0), offset(4.4, 0, 0)
    sheet = ScanWorksheet(scan)
    nodule.adopt(sheet, Mask.of(lung(44, (2, 0.8, 0.8)).mask(solid(4)[0])))
    refusals = run_job(nodule.add_nodules(sheet, Outliner(), [Request(diameter_mm=ends)]))
    assert (refusals[1].kind, len(sheet.records())) == ("crosses_nodule", 1)


def test_corrections_go_on_where_the_folder_left_off(scan, tmp_path):
    ends, point = (offset(-4.4, 0, 0), offset(4.4, 0, 0)), offset(0, 3, 0)
    sheet, _ = nodule.segment_all(scan, [Request(diameter_mm=ends, exclude=[point])])
    nodule.write_results(tmp_path, sheet)
    sheet = nodule.read_results(tmp_path, scan)
    run_job(nodule.correct(sheet, Outliner(), "Nodule_1", adding(Loosening(-0.6))))
    at_once = ctassist.segment_nodule(scan, diameter=ends, exclude=[point], looseness=-0.6)
    assert np.array_equal(sheet.mask("Nodule_1").indices, at_once.mask.indices)


def test_signed_results_are_not_overwritten_and_an_edit_keeps_a_copy(out, capsys):
    assert nodule.results_state(out) == "draft"
    assert report("--reviewed-by=Ann") == 0
    signed = files(out)
    assert nodule.results_state(out) == "reviewed"
    assert main(["nodule", "ct", "--click", text(SECOND), "-o", "out", "--overwrite"]) == 1
    assert "holds signed results" in capsys.readouterr().err
    assert files(out) == signed

    assert report("--comment=Changed my mind") == 0
    assert "sign-off no longer holds" in capsys.readouterr().out
    assert nodule.results_state(out) == "edited"
    (copy,) = out.glob("signed-*.zip")
    with zipfile.ZipFile(copy) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            name: content for name, content in signed.items() if "confidential" not in name
        }


def test_the_same_ct_without_its_dicom_does_not_strip_the_results(out, capsys):
    sitk.WriteImage(ctassist.read_scan("ct").to_sitk(), "ct.nrrd")
    before = files(out)
    assert main(["report", "ct.nrrd", "out", "--type=solid"]) == 1
    assert "was made from DICOM files" in capsys.readouterr().err
    assert files(out) == before


def test_a_write_that_fails_halfway_changes_nothing(out, monkeypatch, capsys):
    def fill_the_disk(*_arguments, **_named):
        raise OSError(28, "No space left on device")

    before = files(out)
    monkeypatch.setattr(writing, "write_report", fill_the_disk)
    assert report("--type=solid") == 1
    assert "is full" in capsys.readouterr().err
    assert files(out) == before


def test_a_ct_without_nodules_is_signed_only_on_purpose(out):
    assert main(["report", "ct", "typo", "--reviewed-by=Ann"]) == 1
    assert report("--no-nodules", "--reviewed-by=Ann") == 1
    assert main(["report", "ct", "normal", "--no-nodules", "--reviewed-by=Ann"]) == 0
    study = nodule.read_results(out.with_name("normal"), ctassist.read_scan("ct")).assessment()
    assert (study.entries, study.review.name) == ((), "Ann")


def test_a_segment_drawn_into_the_mask_file_is_adopted_on_request(out, capsys):
    scan = ctassist.read_scan("ct")
    (listed,) = read_segments(out / "nodules.seg.nrrd", scan.grid)
    drawn = Mask.of(lung(44, (2, 0.8, 0.8)).mask(solid(6, 14, 0, 0)[0]))
    segments = [
        nodule.nodule_segment(name, 1, mask, None) for name, mask in (("Nodule 1", listed.mask), ("Mine", drawn))
    ]
    write_seg_nrrd(out / "nodules.seg.nrrd", scan.grid, dict(enumerate(segments, 1)))
    assert nodule.results_state(out) == "edited"
    assert report() == 1
    assert "'Mine' was drawn by hand" in capsys.readouterr().err
    assert report("--adopt=Mine") == 0
    row = read_csv(out / "nodules.csv")[1]
    assert (row["name"], row["weights"], row["edited"]) == ("Nodule 2", "", "yes")
    assert float(row["volume_mm3"]) == round(drawn.count * scan.grid.voxel_mm3)


def test_a_lobe_of_the_other_lung_is_refused_unless_the_side_is_overruled():
    sheet, _ = nodule.segment_all(phantom.chest(), [Request(phantom.NODULE_CENTRE_MM)])
    with pytest.raises(InputError, match="other side"):
        nodule.describe(sheet, "Nodule_1", lobe="RUL")
    assert sheet.finding("Nodule_1").side == "left"

    # As an earlier release could store it.
    record = sheet.record("Nodule_1")
    sheet.store_record("Nodule_1", replace(record, notes=replace(record.notes, lobe="RUL")))
    assert sheet.finding("Nodule_1").side == "left"
    with pytest.raises(InputError, match="other side"):
        nodule.sign(sheet, "Ann")
    nodule.describe(sheet, "Nodule_1", side="right")
    nodule.sign(sheet, "Ann")
    assert sheet.finding("Nodule_1").side == "right"


def test_bytes_that_are_no_text_are_refused_and_stored_ones_do_no_harm(out, scan):
    with pytest.raises(InputError, match="not characters"):
        nodule.Annotations(comment="gr\udcf6sser")
    with pytest.raises(InputError, match="not characters"):
        nodule.sign(ScanWorksheet(scan), "M\udcfcller")
    saved = json.loads((out / "nodules.json").read_text())
    saved["nodules"]["Nodule_1"]["notes"]["comment"] = "gr\udcf6sser"
    (out / "nodules.json").write_text(json.dumps(saved))
    assert report() == 0
    assert read_csv(out / "nodules.csv")[0]["comment"] == "gr?sser"


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "is damaged"), ("[]", "is damaged"), ('{"format_version": 99}', "newer CTAssist"), (None, "nodules.json")],
)
def test_a_damaged_newer_or_missing_record_is_refused(out, capsys, content, message):
    (out / "nodules.json").unlink()
    if content:
        (out / "nodules.json").write_text(content)
    before = files(out)
    assert report() == 1
    assert message in capsys.readouterr().err
    assert files(out) == before


def test_a_folder_of_the_first_release_opens_on_its_own_ct(tmp_path, capsys):
    unpack("results-0.1.0.zip", tmp_path)
    ct, results = ctassist.read_scan(tmp_path / "ct.nrrd"), tmp_path / "results"
    with pytest.raises(InputError, match="another CT"):
        nodule.read_results(results, replace(ct, hu=ct.hu[:, :, ::-1]))
    before = read_csv(results / "nodules.csv")
    assert main(["report", str(tmp_path / "ct.nrrd"), str(results), "--reviewed-by=Ann"]) == 0
    for row, old in zip(read_csv(results / "nodules.csv"), before, strict=True):
        assert row == row | old
    assert [row["volume_mm3"] for row in before] == ["763", "972"]


def test_results_of_another_ct_do_not_keep_the_earlier_cts_path(out):
    assert report("--type=solid") == 0
    assert nodule.read_source(out).path.name == "ct"
    nodule.write_results(out, ScanWorksheet(lung(24).scan(solid(6))))
    assert nodule.read_source(out) is None
