"""A results folder: what can be added to it, and that nothing signed or edited in it is lost."""

import errno
import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError, nodule
from ctassist.cli import main
from ctassist.io.label_maps import read_segments
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.nodule import Outliner, Request, ScanWorksheet, phantom
from ctassist.nodule.export import folder as writing
from ctassist.nodule.export.read_folder import read_source, results_state
from ctassist.nodule.export.style import nodule_segment
from ctassist.nodule.review.editing import add_nodules
from ctassist.nodule.review.finding import Annotations
from ctassist.nodule.segmentation.correction import Loosening, adding
from ctassist.scan import Mask
from ctassist.worker.job import run_job
from support.batches import erase_a_slice
from support.nodule_folder import click_first_nodule, files, report, text, two_nodules
from support.scans import CENTRE, lung, offset, solid
from support.stored import unpack
from support.tables import read_csv

SECOND = offset(14, 0, 0)


@pytest.fixture(scope="module")
def scan():
    return two_nodules()


@pytest.fixture(scope="module")
def first_results(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    click_first_nodule(scan, folder / "ct", folder / "out")
    return folder


@pytest.fixture
def out(first_results, tmp_path, monkeypatch):
    shutil.copytree(first_results, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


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
    worksheet = ScanWorksheet(scan)
    nodule.adopt(worksheet, Mask.of(lung(44, (2, 0.8, 0.8)).mask(solid(4)[0])))
    refusals = run_job(add_nodules(worksheet, Outliner(), [Request(diameter_mm=ends)]))
    assert (refusals[1].kind, len(worksheet.records())) == ("crosses_nodule", 1)


def test_corrections_go_on_where_the_folder_left_off(scan, tmp_path):
    ends, point = (offset(-4.4, 0, 0), offset(4.4, 0, 0)), offset(0, 3, 0)
    worksheet, _ = nodule.segment_all(scan, [Request(diameter_mm=ends, exclude=[point])])
    nodule.write_results(tmp_path, worksheet)
    worksheet = nodule.read_results(tmp_path, scan)
    run_job(nodule.correct(worksheet, Outliner(), "Nodule_1", adding(Loosening(-0.6))))
    at_once = ctassist.segment_nodule(scan, diameter=ends, exclude=[point], looseness=-0.6)
    assert np.array_equal(worksheet.mask("Nodule_1").indices, at_once.mask.indices)


def test_signed_results_are_not_overwritten_and_an_edit_keeps_a_copy(out, capsys):
    assert results_state(out) == "draft"
    assert report("--reviewed-by=Ann") == 0
    signed = files(out)
    assert results_state(out) == "reviewed"
    assert main(["nodule", "ct", "--click", text(SECOND), "-o", "out", "--overwrite"]) == 1
    assert "holds signed results" in capsys.readouterr().err
    assert files(out) == signed

    assert report("--comment=Changed my mind") == 0
    assert "sign-off no longer holds" in capsys.readouterr().out
    assert results_state(out) == "edited"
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
    assessment = nodule.read_results(out.with_name("normal"), ctassist.read_scan("ct")).assessment()
    assert (assessment.entries, assessment.signature.name) == ((), "Ann")


def test_a_segment_drawn_into_the_mask_file_is_adopted_on_request(out, capsys):
    scan = ctassist.read_scan("ct")
    (listed,) = read_segments(out / "nodules.seg.nrrd", scan.grid)
    drawn = Mask.of(lung(44, (2, 0.8, 0.8)).mask(solid(6, 14, 0, 0)[0]))
    segments = [nodule_segment(name, 1, mask, None) for name, mask in (("Nodule 1", listed.mask), ("Mine", drawn))]
    write_seg_nrrd(out / "nodules.seg.nrrd", scan.grid, dict(enumerate(segments, 1)))
    assert results_state(out) == "edited"
    assert report() == 1
    assert "'Mine' was drawn by hand" in capsys.readouterr().err
    assert report("--adopt=Mine") == 0
    row = read_csv(out / "nodules.csv")[1]
    assert (row["name"], row["weights"], row["edited"]) == ("Nodule 2", "", "yes")
    assert float(row["volume_mm3"]) == round(drawn.count * scan.grid.voxel_mm3)


def test_a_lobe_of_the_other_lung_is_refused_unless_the_side_is_overruled():
    worksheet, _ = nodule.segment_all(phantom.chest(), [Request(phantom.NODULE_CENTRE_MM)])
    with pytest.raises(InputError, match="other side"):
        nodule.describe(worksheet, "Nodule_1", lobe="RUL")
    assert worksheet.finding("Nodule_1").side == "left"

    # As an earlier release could store it.
    record = worksheet.record("Nodule_1")
    worksheet.store_record("Nodule_1", replace(record, annotations=replace(record.annotations, lobe="RUL")))
    assert worksheet.finding("Nodule_1").side == "left"
    with pytest.raises(InputError, match="other side"):
        nodule.sign(worksheet, "Ann")
    nodule.describe(worksheet, "Nodule_1", side="right")
    nodule.sign(worksheet, "Ann")
    assert worksheet.finding("Nodule_1").side == "right"


def test_bytes_that_are_no_text_are_refused_and_stored_ones_do_no_harm(out, scan):
    with pytest.raises(InputError, match="not characters"):
        Annotations(comment="gr\udcf6sser")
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
    assert report() == 0
    assert read_source(out).path.name == "ct"
    nodule.write_results(out, ScanWorksheet(lung(24).scan(solid(6))))
    assert read_source(out) is None


@pytest.mark.parametrize("work", ["comment", "mask", "table"])
def test_edited_results_are_replaced_by_no_command_and_no_other_worksheet(out, scan, capsys, work):
    if work == "comment":
        assert report("--comment=Mine") == 0
    elif work == "mask":
        erase_a_slice(out / "nodules.seg.nrrd")
    else:
        (out / "nodules.csv").write_text("name;histology\nNodule 1;granuloma\n")
    before = files(out)
    for command in (["nodule", "ct", "--click", text(SECOND), "--overwrite"], ["demo"], ["demo", "--overwrite"]):
        assert main([*command, "-o", "out"]) == 1
        assert "someone has edited" in capsys.readouterr().err
    with pytest.raises(InputError, match="someone has edited"):
        nodule.write_results(out, ScanWorksheet(scan))
    assert files(out) == before


def test_the_demo_replaces_only_its_own_results(out, monkeypatch):
    monkeypatch.delenv("CTASSIST_DATA", raising=False)
    before = files(out)
    assert main(["demo", "-o", "out"]) == 1 and files(out) == before
    assert main(["demo", "-o", "demo"]) == 0 and main(["demo", "-o", "demo"]) == 0


def test_a_command_with_other_corrections_replaces_its_draft(out):
    for looseness in ("-0.6", "0.6"):
        assert (
            main(["nodule", "ct", "--click", text(CENTRE), f"--looseness={looseness}", "--overwrite", "-o", "out"]) == 0
        )


@pytest.mark.parametrize(
    "content", [b"", b'{"format_version": 2, "sc', b"[]", b"\xff\xfe", b'{"format_version": 2}', None]
)
def test_results_whose_record_cannot_be_read_are_kept(out, scan, capsys, content):
    assert report("--reviewed-by=Ann") == 0
    (out / "nodules.json").unlink()
    if content is not None:
        (out / "nodules.json").write_bytes(content)
    before = files(out)
    for flags in ([], ["--overwrite"]):
        assert main(["nodule", "ct", "--click", text(SECOND), "-o", "out", *flags]) == 1
        message = capsys.readouterr().err
        assert "They may be signed" in message and "--overwrite" not in message
    with pytest.raises(InputError, match="They may be signed"):
        nodule.write_results(out, ScanWorksheet(scan))
    assert files(out) == before


def test_a_worksheet_does_not_replace_what_changed_since_it_was_read(out):
    worksheet = nodule.read_results(out, ctassist.read_scan("ct"))
    nodule.write_results(out, worksheet)
    assert report("--comment=Meanwhile") == 0
    with pytest.raises(InputError, match="changed since"):
        nodule.write_results(out, worksheet)


def test_a_table_that_someone_changed_is_kept_when_it_is_made_anew(out, capsys):
    (out / "nodules.csv").write_text("name;histology\nNodule 1;granuloma\n")
    assert report("--type=solid") == 0
    assert "replaced/nodules-1.csv" in capsys.readouterr().out
    assert "granuloma" in (out / "replaced/nodules-1.csv").read_text()


def test_signed_files_stay_byte_for_byte_while_nothing_changes(out):
    assert report("--reviewed-by=Ann") == 0
    signed = files(out)
    assert report() == 0 and files(out) == signed


def test_a_sign_off_of_an_earlier_release_is_kept_and_not_said_to_have_ended(tmp_path, capsys):
    results = unpack("signed-results-0.2.0.zip", tmp_path) / "results"
    signed = files(results)
    assert main(["report", str(tmp_path / "ct"), str(results)]) == 0
    assert "no longer holds" not in capsys.readouterr().out
    with zipfile.ZipFile(next(results.glob("signed-*.zip"))) as archive:
        assert archive.read("report.html") == signed["report.html"]


def test_exports_follow_a_mask_that_was_edited_in_another_program(out):
    before = read_csv(out / "nodules.csv")[0]["volume_mm3"]
    erase_a_slice(out / "nodules.seg.nrrd")
    writing.refresh_results(out, ctassist.read_scan("ct"))
    worksheet = nodule.read_results(out, ctassist.read_scan("ct"))
    assert (
        read_csv(out / "nodules.csv")[0]["volume_mm3"] == f"{worksheet.findings()[0].nodule.volume_mm3:.0f}" != before
    )


def test_masks_that_are_edited_elsewhere_after_signing_are_kept_as_signed(out):
    assert report("--type", "solid", "--reviewed-by", "Ann") == 0
    signed = files(out)
    erase_a_slice(out / "nodules.seg.nrrd")
    (out / "nodules.csv").write_bytes(signed["nodules.csv"] + b"my note")
    assert report() == 0
    shutil.unpack_archive(next(out.glob("signed-*.zip")), "signed")
    assert Path("signed/nodules.seg.nrrd").read_bytes() == signed["nodules.seg.nrrd"]
    assert nodule.read_results(Path("signed"), ctassist.read_scan("ct")).assessment().signature
    assert not Path("signed/nodules.csv").exists()
    assert Path("signed/changed-after-signing/nodules.csv").read_bytes().endswith(b"my note")


def test_exports_that_cannot_follow_are_withdrawn_and_come_back(out, scan):
    assert report("--reviewed-by=Ann") == 0
    names = files(out).keys()
    erase_a_slice(out / "nodules.seg.nrrd")
    writing.refresh_results(out, replace(ctassist.read_scan("ct"), dicom=None))
    (archive,) = out.glob("signed-*.zip")
    assert files(out).keys() == {archive.name, "nodules.json", "nodules.seg.nrrd", "confidential-nodule-source.json"}
    assert report() == 0 and files(out).keys() == {archive.name, *names}


def test_a_read_only_folder_is_named_as_such(out, monkeypatch, capsys):
    def read_only(path, *arguments, opening=os.open, **named):
        if ".partial-" in str(path):
            raise OSError(errno.EROFS, "Read-only file system", path)
        return opening(path, *arguments, **named)

    monkeypatch.setattr(os, "open", read_only)
    assert report("--type=solid") == 1
    assert "out could not be written. Its folder may be read-only" in capsys.readouterr().err
    assert nodule.read_results(out, ctassist.read_scan("ct")).records()


def test_staging_adds_little_to_the_length_of_a_path(out, monkeypatch):
    written = []
    monkeypatch.setattr("ctassist.files._flush", lambda path: written.extend([path, *path.rglob("*")]))
    assert report("--type=solid") == 0
    assert max(len(str(path)) - len(f"out/{path.name}") for path in written) <= 26
    assert {path.name for path in written} <= {"new", *files(out)}
