"""Folders and weights that earlier releases wrote open with their stored values."""

import json
from pathlib import Path

import numpy as np
import pytest

import ctassist
from ctassist import nodule, optic
from ctassist.batch import Worklist
from ctassist.batch.output.case_folder import digests, read_outcome
from ctassist.cli import main
from ctassist.nodule.review.records import ExamRecord, exam_from_json, nodule_from_json
from ctassist.optic.export.read_folder import folder_state
from support import rounds
from support.candidates import states
from support.scans import CENTRE, lung, offset, solid
from support.stored import NODULES_0_3_0, assert_amended_0_4_0, assert_checked_0_5_0, assert_optic_0_3_0, unpack
from support.tables import read_csv

SIGNED = {"status": "reviewed", "reviewer": "Ann Müller"}


def report_again(ct, results):
    """The table's rows, as this release makes them from the stored masks and record."""
    assert main(["report", str(ct), str(results)]) == 0
    return read_csv(results / "nodules.csv")


def assert_holds(row, expected):
    assert {column: row[column] for column in expected} == expected


def test_a_signed_results_folder_keeps_its_figures_comparison_and_sign_off(tmp_path):
    results = unpack("signed-results-0.2.0.zip", tmp_path) / "results"
    stored = read_csv(results / "nodules.csv")
    (results / "nodules.csv").unlink()
    rows = report_again(tmp_path / "ct", results)

    columns = (
        *("name", "side", "volume_mm3", "long_axis_mm", "short_axis_mm", "mean_hu", "edited", "weights"),
        *("click_r_mm", "click_a_mm", "click_s_mm", "lobe", "type", "marked_as", "comment", "tracking_uid"),
        *("comparison", "prior_mean_diameter_mm", "prior_volume_mm3", "interval_days", "doubling_days"),
    )
    for row, before in zip(rows, stored, strict=True):
        assert_holds(row, {column: before[column] for column in columns} | SIGNED)
    assert_holds(rows[0], {"long_axis_mm": "12.0", "comment": "Spiculated, größer", "doubling_days": "138"})
    signature = json.loads((results / "nodules.json").read_text(encoding="utf-8"))["review"]
    assert_holds(signature, {"organisation": "General Hospital", "time": "2027-01-01T06:40:14+00:00"})


def test_results_of_0_3_0_keep_their_categories_drawn_diameter_and_sign_off(tmp_path, capsys):
    results = unpack("signed-results-0.3.0.zip", tmp_path) / "results"
    worksheet = nodule.read_results(results, ctassist.read_scan(tmp_path / "ct"))
    ends_mm = worksheet.scan.grid.to_ras(np.array(worksheet.record("Nodule_2").history.diameter))
    assert ends_mm == pytest.approx(np.array([offset(11, 0, 0), offset(17, 0, 0)]), abs=0.01)
    assert worksheet.assessment().signature.time == "2027-01-01T08:17:44+00:00"

    (results / "nodules.csv").unlink()
    rows = report_again(tmp_path / "ct", results)
    assert "Nodule 1: left, 10.3 x 10.1 mm" in capsys.readouterr().out  # The side is that of the reader's lobe.
    expected = NODULES_0_3_0 | {"volume_mm3": ["568", "123"]}
    assert {column: [row[column] for row in rows] for column in expected} == expected


def test_optic_results_of_0_3_0_keep_their_edits_prvs_and_reviews(tmp_path):
    results = unpack("optic-results-0.3.0.zip", tmp_path) / "results"
    assert_optic_0_3_0(optic.read_contours(results, ctassist.read_scan(tmp_path / "ct")))
    assert folder_state(results) == "reviewed"


def test_a_batch_of_0_3_0_opens_as_a_worklist(tmp_path):
    results = unpack("batch-0.3.0.zip", tmp_path) / "results"
    signed, draft, refused = Worklist(results).cases
    assert (signed.state, draft.state, refused.outcome.status) == ("reviewed", "draft", "refused")
    assert_holds(signed.outcome.rows[0], {"volume_mm3": 197, "category": "3"} | SIGNED)
    stored = read_outcome(draft.folder)
    assert (stored.rows[0]["volume_mm3"], stored.clicks, stored.files) == (287, (CENTRE,), digests(draft.folder))
    (row,) = report_again(tmp_path / "cohort/0.nrrd", signed.folder)
    assert_holds(row, {"volume_mm3": "197", "category": "3"} | SIGNED)


def test_a_case_of_a_batch_opens_with_its_sign_off(tmp_path):
    unpack("batch-0.2.0.zip", tmp_path)
    (row,) = report_again(tmp_path / "cohort/a.nrrd", tmp_path / "results/cases/A")
    assert_holds(row, {"volume_mm3": "756", "type": "solid"} | SIGNED)


def test_a_batch_runs_again_in_its_stored_folder(tmp_path):
    unpack("batch-0.2.0.zip", tmp_path)
    batch = ctassist.run_batch("nodule", tmp_path / "cohort/clicks.csv", tmp_path / "results")
    assert {outcome.id: outcome.status for outcome in batch.outcomes} == {"A": "done", "B": "done", "C": "refused"}
    rows = [row for table in (tmp_path / "results").rglob("nodules.csv") for row in read_csv(table)]
    assert [row["volume_mm3"] for row in rows if row["reviewer"] == "Ann Müller"] == ["756"]


def test_searched_results_keep_their_decisions_and_sign_off(tmp_path):
    unpack("searched-results-0.3.0.zip", tmp_path)
    assessment = nodule.read_results(tmp_path / "results", ctassist.read_scan(tmp_path / "ct.nrrd")).assessment()
    assert (states(assessment), assessment.signature.name) == (
        {1: "accepted", 2: "listed", 3: "rejected"},
        "Ann Müller",
    )
    assert assessment.candidates.candidate(3).centre_mm == pytest.approx(offset(-10, 10, 5), abs=0.01)


@pytest.mark.parametrize("name", ["upscaled.nrrd", "upscaled.nii.gz", "dicom"])
def test_an_upscaled_scan_keeps_its_mark(tmp_path, name):
    scan = ctassist.read_scan(unpack("upscaled-0.2.0.zip", tmp_path) / name)
    assert scan.upscaling.acquired_spacing_mm == (2.5, 0.7, 0.7)


def test_nodule_weights_with_14_inputs_segment(tmp_path):
    weights = unpack("weights-0.2.0.zip", tmp_path) / "nodule-14-inputs.safetensors"
    found = ctassist.segment_nodule(lung().scan(solid(10)), CENTRE, weights=weights)
    assert found.weights == "nodule-14-inputs.safetensors c95e726c8c5e"
    assert found.volume_mm3 == pytest.approx(550, rel=0.15)


@pytest.mark.parametrize(("name", "through_plane"), [("upscale-x2", False), ("upscale-z2", True)])
def test_upscaling_weights_give_their_stored_result(tmp_path, name, through_plane):
    unpack("weights-0.2.0.zip", tmp_path)
    scan = lung(12, (2.5, 0.7, 0.7)).scan(solid(6), noise_hu=0)
    result = ctassist.upscale(scan, 2, through_plane=through_plane, weights=tmp_path / f"{name}.safetensors")
    assert np.abs(result.hu - np.load(tmp_path / f"{name}-result.npy")).max() <= 1


def test_optic_weights_give_their_stored_result(tmp_path):
    """They are untrained and find no orbits, so the networks are asked directly."""
    from ctassist.optic.contouring.model import load_model

    model = load_model(unpack("weights-0.2.0.zip", tmp_path))
    channels = np.sin(np.arange(7 * 64 * 64, dtype=np.float32)).reshape(1, 7, 64, 64)
    names = model.name.split("; ")
    assert names[:2] == ["optic-orbits.safetensors 17629665ce33", "optic-contours.safetensors 0d15ee5691df"]
    assert [name.partition(".")[0] for name in names[2:]] == ["optic-sella", "optic-orbit-diseases"]
    assert model.orbits(channels[:, :3]).mean() == pytest.approx(0.49496, abs=1e-4)
    assert model.contourers[0].probabilities(channels).mean((0, 2, 3)) == pytest.approx(
        [0.45337, 0.44519, 0.51540], abs=1e-4
    )


def test_signatures_of_0_3_0_keep_what_its_rules_gave(tmp_path):
    """Random findings under each guideline, with the results that 0.3.0 reported for them."""
    unpack("signatures-0.3.0.zip", tmp_path)
    scans = {name: ctassist.read_scan(tmp_path / f"{name}.nrrd") for name in ("thin", "thick")}
    worksheets = {name: nodule.read_results(tmp_path / name, scan) for name, scan in scans.items()}
    masks = {name: worksheet.masks() for name, worksheet in worksheets.items()}
    for case in json.loads((tmp_path / "cases.json").read_bytes()):
        worksheet, saved = worksheets[case["scan"]], case["record"]
        worksheet.store_exam(ExamRecord())
        for key in worksheet.records():
            worksheet.remove(key)
        for key, own in saved["nodules"].items():
            worksheet.add(
                key, key.replace("_", " "), masks[case["scan"]][key], nodule_from_json(own, worksheet.scan.grid)
            )
        worksheet.store_exam(exam_from_json(saved))
        assessment = worksheet.assessment()
        signed = assessment.signature.conclusions
        assert [signed.category, signed.recommendation] == case["exam"] and not assessment.grounds_changed
        assert [[signed.nodules[key].category, signed.nodules[key].brock_percent] for key in saved["nodules"]] == case[
            "nodules"
        ]


def test_a_growing_nodule_that_0_3_0_stepped_down_shows_as_signed_and_is_put_right_by_amending(
    tmp_path, capsys, monkeypatch, whole_lungs
):
    unpack("stepped-down-results-0.3.0.zip", tmp_path)
    columns = ("category", "exam_category", "recommendation", "mean_diameter_mm", "doubling_days", "tracking_uid")
    commands = [["report", str(tmp_path / f"ct{n}.nrrd"), str(tmp_path / f"results{n}")] for n in (1, 2, 3)]
    for command, category in zip(commands, ("4A", "3", "2"), strict=True):
        (before,), (row,) = read_csv(Path(command[2], "nodules.csv")), report_again(command[1], Path(command[2]))
        assert_holds(row, {column: before[column] for column in columns if column in before} | SIGNED)
        assert (row["category"], row["grounds_changed"]) == (category, "")
        assert ("Today's rules give another result" in capsys.readouterr().out) == (category != "4A")

    def compare(index):
        prior = [f"--prior={commands[index - 1][1]}", f"--prior-results={commands[index - 1][2]}"]
        assert main([*commands[index], "--amend", *prior, f"--interval={91 * index}"]) == 0

    rounds.skip_networks(monkeypatch)
    compare(1)
    assert main([*commands[1], "--category=4A", "--reviewed-by=Bo"]) == 0
    compare(2)
    assert main([*commands[2], "--confirm", "--reviewed-by=Bo"]) == 0
    assert_holds(read_csv(tmp_path / "results3/nodules.csv")[0], {"category": "4B", "rounds": "3", "amendment": "1"})


def test_amended_results_keep_their_rounds_and_both_signatures(tmp_path):
    results = unpack("amended-results-0.4.0.zip", tmp_path) / "results"
    assert_amended_0_4_0(nodule.read_results(results, ctassist.read_scan(tmp_path / "ct.nrrd")).assessment())


def test_checked_results_keep_their_ranges_and_suggestions(tmp_path):
    results = unpack("checked-results-0.5.0.zip", tmp_path) / "results"
    assert_checked_0_5_0(nodule.read_results(results, ctassist.read_scan(tmp_path / "ct.nrrd")).assessment())
