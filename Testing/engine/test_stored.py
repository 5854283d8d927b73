"""Folders and weights that earlier releases wrote open with their stored values."""

import json

import numpy as np
import pytest

import ctassist
from ctassist.cli import main
from support.scans import CENTRE, lung, solid
from support.stored import unpack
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
    review = json.loads((results / "nodules.json").read_text(encoding="utf-8"))["review"]
    assert_holds(review, {"organisation": "General Hospital", "time": "2027-01-01T06:40:14+00:00"})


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


@pytest.mark.parametrize("name", ["upscaled.nrrd", "upscaled.nii.gz", "dicom"])
def test_an_upscaled_scan_keeps_its_mark(tmp_path, name):
    scan = ctassist.read_scan(unpack("upscaled-0.2.0.zip", tmp_path) / name)
    assert scan.upscaling.acquired_spacing_mm == (2.5, 0.7, 0.7)


def test_nodule_weights_with_14_inputs_segment(tmp_path):
    weights = unpack("weights-0.2.0.zip", tmp_path) / "nodule-14-inputs.safetensors"
    nodule = ctassist.segment_nodule(lung().scan(solid(10)), CENTRE, weights=weights)
    assert nodule.weights == "nodule-14-inputs.safetensors c95e726c8c5e"
    assert nodule.volume_mm3 == pytest.approx(550, rel=0.15)


@pytest.mark.parametrize(("name", "through_plane"), [("upscale-x2", False), ("upscale-z2", True)])
def test_upscaling_weights_give_their_stored_result(tmp_path, name, through_plane):
    unpack("weights-0.2.0.zip", tmp_path)
    scan = lung(12, (2.5, 0.7, 0.7)).scan(solid(6), noise_hu=0)
    result = ctassist.upscale(scan, 2, through_plane=through_plane, weights=tmp_path / f"{name}.safetensors")
    assert np.abs(result.hu - np.load(tmp_path / f"{name}-result.npy")).max() <= 1


def test_optic_weights_give_their_stored_result(tmp_path):
    """They are untrained and find no orbits, so the networks are asked directly."""
    from ctassist.optic.model import load_model

    model = load_model(unpack("weights-0.2.0.zip", tmp_path))
    channels = np.sin(np.arange(7 * 64 * 64, dtype=np.float32)).reshape(1, 7, 64, 64)
    assert model.name == "optic-orbits.safetensors 17629665ce33; optic-contours.safetensors 0d15ee5691df"
    assert model.orbits(channels[:, :3]).mean() == pytest.approx(0.49496, abs=1e-4)
    assert model.contours(channels).mean((0, 2, 3)) == pytest.approx([0.45337, 0.44519, 0.51540], abs=1e-4)
