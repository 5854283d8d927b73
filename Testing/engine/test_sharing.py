"""A copy for passing on holds the results, and in none of its bytes a patient's details."""

import csv
import gzip
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError, nodule, optic
from ctassist.batch import run
from ctassist.batch.jobs.provenance import unreviewed_in_segmentation
from ctassist.cli import main
from ctassist.inference.weights import SHIPPED
from ctassist.io.label_maps import read_segments
from ctassist.io.source_file import Source
from ctassist.optic.review.drawing import Drawn
from support.batches import CLICK, InProcess, erase_a_slice
from support.dicom import write_series
from support.docs import run_commands
from support.optic import NAMES, box_mask, drawn_contours, small_head
from support.scans import lung, solid
from support.stored import unpack
from support.tables import read_csv

PATIENT = {
    "PatientName": "Zwolinski^Quentin",
    "PatientID": "MRN7734912",
    "PatientBirthDate": "19480317",
    "AccessionNumber": "ACC5519",
    "InstitutionName": "St Xavier",
    "SeriesNumber": 7734912,
}
DATE, UID = rb"\b(19|20)\d\d[-.]?[01]\d[-.]?[0-3]\d\b", rb"\d+\.\d+\.\d+\.\d|2\.25\.\d"
DETAILS = rb"(?i)zwolinski|quentin|7734912|ACC5519|xavier|" + DATE + b"|" + UID


def assert_anonymous(copy, *more):
    """Searches every name and every byte, also of what is compressed."""
    paths = list(copy.rglob("*"))
    assert {path.suffix for path in paths if path.is_file()} == {".txt", ".csv", ".nrrd"}
    for path in paths:
        data = path.read_bytes() if path.is_file() else b""
        if path.suffix == ".nrrd":
            header, _, packed = data.partition(b"\n\n")
            data = header + gzip.decompress(packed)
        data += path.relative_to(copy).as_posix().encode()
        assert not re.search(DETAILS, data), path
        assert not [text for text in (copy.parent.name, *more) if text.encode() in data], path


def same_masks(one, other):
    return all(
        np.array_equal(ours.mask.indices, theirs.mask.indices)
        for ours, theirs in zip(read_segments(one), read_segments(other), strict=True)
    )


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "Caller", InProcess)


def test_a_signed_and_amended_follow_up(tmp_path, whole_lungs):
    write_series(tmp_path / "Zwolinski now", lung(56).scan(solid(11)), StudyDate="20260720", **PATIENT)
    write_series(tmp_path / "Zwolinski then", lung(56).scan(solid(9), seed=1), StudyDate="20260101", **PATIENT)
    weights = shutil.copy(SHIPPED / "nodule.safetensors", "for Quentin.safetensors")
    for ct, folder in (("Zwolinski now", "out"), ("Zwolinski then", "out/prior")):
        assert main(["nodule", ct, "--click", CLICK, "-o", folder, "--weights", weights]) == 0
    report = ["report", "Zwolinski now", "out"]
    assert main([*report, "--type=solid", "--setting=screening", "--prior=Zwolinski then"]) == 0
    sign = ["--reviewed-by=Dr Xavier", "--organisation=St Xavier"]
    assert main([*report, "--confirm", "--category=4B", *sign]) == 0
    typed = ["--comment=Quentin, born 1948-03-17", "--significant=MRN7734912", "--recommendation=Call Zwolinski"]
    assert main([*report, *typed, *sign]) == 0
    (tmp_path / "out/letter about Zwolinski.txt").write_text("Quentin")
    assert list((tmp_path / "out").glob("signed-*.zip"))

    assert main(["share", "out", "-o", "copy"]) == 0
    assert_anonymous(tmp_path / "copy")
    for folder in ("", "prior"):
        (own,), (shared,) = (read_csv(tmp_path / top / folder / "nodules.csv") for top in ("out", "copy"))
        assert {column: own[column] for column in shared if column != "weights"}.items() <= shared.items()
        assert own["weights"].endswith(shared["weights"]) and len(shared["weights"]) == 12
        assert same_masks(*(tmp_path / top / folder / "nodules.seg.nrrd" for top in ("out", "copy")))
    (shared,) = read_csv(tmp_path / "copy/nodules.csv")
    assert [shared[column] for column in ("status", "category", "exam_category", "interval_days")] == [
        "reviewed",
        "4B",
        "4BS",
        "200",
    ]
    assert unreviewed_in_segmentation(tmp_path / "copy/prior/nodules.seg.nrrd") == {"Nodule 1"}
    assert not unreviewed_in_segmentation(tmp_path / "copy/nodules.seg.nrrd")
    assert main(["share", "out", "-o", "copy"]) == 1

    erase_a_slice(tmp_path / "out/prior/nodules.seg.nrrd")
    assert main(["share", "out", "-o", "later"]) == 0
    assert (shared["grounds_changed"], read_csv(tmp_path / "later/nodules.csv")[0]["grounds_changed"]) == ("", "yes")


@pytest.mark.parametrize("change", ["name", "mask", "table"])
def test_what_was_changed_in_another_program_is_measured_and_not_copied(tmp_path, change):
    sitk.WriteImage(lung(30).scan(solid(9)).to_sitk(), "Zwolinski.nrrd")
    assert main(["nodule", "Zwolinski.nrrd", "--click", CLICK, "-o", "out"]) == 0
    masks, table = tmp_path / "out/nodules.seg.nrrd", tmp_path / "out/nodules.csv"
    if change == "name":
        masks.write_bytes(masks.read_bytes().replace(b"Name:=Nodule 1", b"Name:=Quentin\nPatient:=Zwolinski"))
    elif change == "mask":
        erase_a_slice(masks)
    else:
        (row,) = read_csv(table)
        with table.open("w", newline="") as file:
            csv.writer(file).writerows(zip(*(row | {"volume_mm3": 7734912, "Quentin": "x"}).items(), strict=True))
    before = {path: path.read_bytes() for path in masks.parent.iterdir()}
    ctassist.share_results("out", "copy")
    assert_anonymous(tmp_path / "copy")
    (row,) = read_csv(tmp_path / "copy/nodules.csv")
    (finding,) = nodule.read_results(masks.parent, ctassist.read_scan("Zwolinski.nrrd")).findings()
    assert (row["name"], int(row["volume_mm3"])) == ("Nodule 1", round(finding.nodule.volume_mm3))
    assert before == {path: path.read_bytes() for path in masks.parent.iterdir()}

    (tmp_path / "Zwolinski.nrrd").unlink()
    with pytest.raises(InputError, match="the CT was not found"):
        ctassist.share_results("out", "second")
    assert not (tmp_path / "second").exists()


def test_optic_contours_lose_their_site_names_reviewer_and_added_segments(tmp_path):
    scan = ctassist.read_scan(write_series(tmp_path / "Zwolinski", small_head(), **PATIENT))
    found = drawn_contours(scan, site=optic.Preferences({"OpticNrv_R": "Quentin R"}, {})).with_prvs(2)
    added = {"Zwolinski": Drawn("Face of Quentin", (1, 0, 0), box_mask(np.s_[0:2, 0:4, 0:4]))}
    found = replace(found, drawing=replace(found.drawing, segments={**found.drawing.segments, **added}))
    optic.write_contours(tmp_path / "out", found.reviewed_by("Xavier"), source=Source(tmp_path / "Zwolinski"))
    ctassist.share_results("out", "copy")
    assert_anonymous(tmp_path / "copy")
    shared = {segment.name: segment.mask.count for segment in read_segments(tmp_path / "copy/optic.seg.nrrd")}
    assert list(shared) == NAMES and shared["OpticNrv_R"] == found["OpticNrv_R"].mask.count
    assert same_masks(tmp_path / "out/OpticChiasm-prv.seg.nrrd", tmp_path / "copy/OpticChiasm-prv.seg.nrrd")
    own = [
        {key: cell for key, cell in row.items() if key not in ("reviewer", "weights")}
        for row in read_csv(tmp_path / "out/optic.csv")
    ]
    assert [{key: row[key] for key in own[0]} for row in read_csv(tmp_path / "copy/optic.csv")] == own


def test_a_batch_gets_new_ids_whose_key_stays_behind(tmp_path):
    phantom = lung(30)
    write_series(tmp_path / "Zwolinski", phantom.scan(solid(9)), **PATIENT)
    sitk.WriteImage(phantom.scan(solid(7)).to_sitk(), "Quentin.nrrd")
    sitk.WriteImage(phantom.grid.to_sitk(phantom.mask(solid(8)[0]).astype(np.uint8)), "truth.nrrd")
    lines = [f"MRN7734912,Zwolinski,{CLICK},", f"Quentin,Quentin.nrrd,{CLICK},truth.nrrd", f"Xavier,gone,{CLICK},"]
    (tmp_path / "cases.csv").write_text("\n".join(["id,path,R,A,S,reference", *lines]))
    ctassist.run_batch("nodule", "cases.csv", "out")
    assert main(["report", "Zwolinski", "out/cases/MRN7734912", "--comment=Quentin", "--reviewed-by=Xavier"]) == 0
    own = {row["case"]: row for row in read_csv(tmp_path / "out/results.csv")}

    copy = ctassist.share_results("out", "copy")
    assert_anonymous(copy.folder, *(row["case_key"] for row in own.values()))
    shared = {row["case"]: row for row in read_csv(copy.folder / "results.csv")}
    key = {row["case"]: row["shared_as"] for row in read_csv(tmp_path / "out/confidential-shared-cases.csv")}
    assert key == copy.ids == ctassist.share_results("out", "again").ids and len(shared) == 3
    for column in ("outcome", "volume_mm3", "dice", "status"):
        assert {case: shared[key[case]][column] for case in own} == {case: row[column] for case, row in own.items()}
    assert same_masks(
        tmp_path / "out/cases/Quentin/nodules.seg.nrrd", copy.folder / "cases" / key["Quentin"] / "nodules.seg.nrrd"
    )


@pytest.mark.parametrize(
    "name",
    [
        "results-0.1.0",
        "signed-results-0.2.0",
        "signed-results-0.3.0",
        "searched-results-0.3.0",
        "optic-results-0.2.0",
        "optic-results-0.3.0",
        "batch-0.3.0",
    ],
)
def test_results_of_earlier_releases(tmp_path, name):
    results = unpack(f"{name}.zip", tmp_path / "stored") / "results"
    copy = ctassist.share_results(results, "copy").folder
    assert_anonymous(copy, "Ann", "General Hospital", "Spiculated")
    (table,) = copy.glob("*.csv")
    assert sorted(row["volume_mm3"] for row in read_csv(table)) == sorted(
        row["volume_mm3"] for row in read_csv(results / table.name)
    )


def test_the_manuals_command(tmp_path):
    unpack("signed-results-0.3.0.zip", tmp_path)
    assert run_commands("docs/researcher/batches.md", "Passing results on") == [0]
    assert_anonymous(tmp_path / "to-send")


def test_scans_are_not_copied(tmp_path):
    (tmp_path / "cohort").mkdir()
    sitk.WriteImage(lung(12).scan().to_sitk(), "cohort/ct.nrrd")
    ctassist.run_batch("upscale", "cohort", "out", scale=2)
    for folder in ("cohort", "out"):
        with pytest.raises(InputError, match="holds no nodule or optic results"):
            ctassist.share_results(folder, "copy")
    with pytest.raises(InputError, match="is a file"):
        ctassist.share_results(shutil.make_archive("out", "zip", "out"), "copy")
    assert not (tmp_path / "copy").exists()
