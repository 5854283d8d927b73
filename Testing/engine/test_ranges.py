"""The ranges of volume and diameter, and the reader's check of an outline."""

import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import ctassist
from ctassist import nodule as job
from ctassist.cli import main
from ctassist.datasets.crops import load_crops
from ctassist.errors import InputError
from ctassist.evaluation.finder.cases import MarkedScan, thickened
from ctassist.evaluation.nodule.trials import click_at
from ctassist.nodule.export.read_folder import results_state
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.guidelines import Category
from ctassist.nodule.measurement.measure import measure
from ctassist.nodule.review.editing import place_axis
from ctassist.nodule.segmentation import ranges
from ctassist.nodule.segmentation.correction import Loosening, adding
from ctassist.nodule.segmentation.model import load_model
from ctassist.nodule.segmentation.outliner import click_on
from ctassist.scan import Mask, Scan
from ctassist.worker.job import run_job
from support.scans import CENTRE, lung, offset, remeasured, solid, write_crops
from support.stored import unpack
from support.tables import read_csv
from support.timelines import advised, seen, timeline

RANGE_COLUMNS = ("volume_low_mm3", "volume_high_mm3", "diameter_low_mm", "diameter_high_mm")


@pytest.fixture(scope="module")
def scan():
    return lung(40).scan(solid(10))


@pytest.fixture
def worksheet(scan):
    return job.segment_all(scan, [job.Request(CENTRE)])[0]


def first(worksheet):
    return worksheet.finding("Nodule_1").nodule


def width(found):
    low, high = found.volume_range_mm3
    assert low <= found.volume_mm3 <= high
    assert found.diameter_range_mm[0] <= found.mean_diameter_mm <= found.diameter_range_mm[1]
    return high / low


def test_the_shipped_ranges_are_those_of_the_shipped_weights():
    """If not, run `ctassist train nodule-ranges -o ctassist/weights`."""
    assert ranges.calibration_of(None, load_model().name)


def test_the_ranges_hold_a_balls_true_size(worksheet):
    (low_mm3, high_mm3), (low_mm, high_mm) = first(worksheet).volume_range_mm3, first(worksheet).diameter_range_mm
    assert 350 < low_mm3 < 524 < high_mm3 < 750 and 8.5 < low_mm < 10 < high_mm < 12


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.1, 1e6))
def test_a_less_sure_outline_never_gets_a_narrower_range(one, other, volume_mm3):
    calibration = ranges.shipped_calibration()
    unsure, sure = (calibration.margins(dice, volume_mm3).volume for dice in sorted((one, other)))
    (wide_low, wide_high), (low, high) = (ranges.range_of(volume_mm3, each, 0) for each in (unsure, sure))
    assert 0 <= wide_low <= low <= volume_mm3 + 0.001 and volume_mm3 - 0.001 <= high <= wide_high


def test_a_click_keeps_the_margins_and_an_edge_that_the_reader_sets_widens_them(worksheet):
    outliner, automatic = job.Outliner(), first(worksheet)
    run_job(job.correct(worksheet, outliner, "Nodule_1", adding(click_on(worksheet.ct, offset(4, 0, 0), False))))
    assert first(worksheet).edited and width(first(worksheet)) == pytest.approx(width(automatic), rel=0.01)
    run_job(job.correct(worksheet, outliner, "Nodule_1", adding(Loosening(0.2))))
    assert width(first(worksheet)) > 2 > width(automatic)
    for _ in range(2):
        run_job(job.undo(worksheet, outliner, "Nodule_1"))
    assert first(worksheet).volume_range_mm3 == automatic.volume_range_mm3
    assert width(remeasured(automatic, Mask.at(automatic.mask.indices[1:]))) > 2
    place_axis(worksheet, "Nodule_1", "long", (offset(-5, 0, 0), offset(5, 0, 0)))
    assert np.ptp(first(worksheet).diameter_range_mm) > np.ptp(automatic.diameter_range_mm)


def test_a_mask_drawn_by_hand_gets_a_radiologists_range(scan):
    worksheet = job.ScanWorksheet(scan)
    job.adopt(worksheet, Mask.of(scan.hu > -400))
    assert 2 < width(first(worksheet)) < 4


def test_the_ranges_hold_on_thick_slices(data):
    held = []
    for crop in load_crops(data, "test")[::4]:
        truth = measure(crop.scan, Mask.of(crop.mask))
        thick = thickened(MarkedScan(crop.id, crop.scan, [], [])).scan
        found = click_at(thick, thick.grid.to_index(np.array(truth.centre_mm)), None)
        if found:
            (low_mm3, high_mm3), (low_mm, high_mm) = found.volume_range_mm3, found.diameter_range_mm
            held.append((low_mm3 <= truth.volume_mm3 <= high_mm3, low_mm <= truth.mean_diameter_mm <= high_mm))
    assert len(held) > 35 and np.mean(held, 0).min() >= 0.8


def test_a_lesion_that_is_cut_off_has_no_upper_end(scan, tmp_path):
    box = (slice(15, 32), slice(0, 57), slice(0, 57))
    cut = Scan(scan.hu[box], scan.grid.crop(box))
    worksheet = job.segment_all(cut, [job.Request(CENTRE)])[0]
    job.check_outline(worksheet, "Nodule_1")
    assert (first(worksheet).doubts, first(worksheet).volume_range_mm3[1]) == (("cut_off",), math.inf)
    assert "90% range: at least" in job.findings_text(worksheet.assessment())
    job.sign(worksheet, "Ann")
    job.write_results(tmp_path, worksheet)
    assert "Infinity" not in (tmp_path / "nodules.json").read_text()
    signed = job.read_results(tmp_path, cut).assessment()
    assert signed.signature and signed.round_of(signed.entries[0]).volume_range_mm3[1] == math.inf
    assert "may be larger" in job.findings_text(signed)
    assert [bool(read_csv(tmp_path / "nodules.csv")[0][name]) for name in RANGE_COLUMNS] == [True, False] * 2


@pytest.mark.parametrize("fill_hu", [-3024, -1024, -1000])
@pytest.mark.parametrize("axis", range(3))
def test_a_lesion_that_a_blank_part_cuts_is_cut_off(scan, axis, fill_hu):
    """As by the round field of view of a cardiac CT, or after resampling onto a larger grid."""
    for from_centre_mm, is_cut in ((2, True), (11, False)):
        hu = scan.hu.copy()
        hu.swapaxes(0, axis)[scan.grid.shape[axis] // 2 + round(from_centre_mm / scan.grid.spacing_mm[axis]) :] = (
            fill_hu
        )
        found = ctassist.segment_nodule(Scan(hu, scan.grid), CENTRE)
        assert ("cut_off" in found.doubts) == (found.volume_range_mm3[1] == math.inf) == is_cut


def test_own_weights_have_no_range_until_they_are_calibrated(scan, tmp_path, monkeypatch, capsys):
    weights = unpack("weights-0.2.0.zip", tmp_path) / "nodule-14-inputs.safetensors"
    assert ctassist.segment_nodule(scan, CENTRE, weights=weights).volume_range_mm3 is None
    command = ["train", "nodule-ranges", f"--data={write_crops(tmp_path / 'data')}", f"--weights={weights}"]
    assert main(command) != 0 and "need 40 held-out nodules" in capsys.readouterr().err
    monkeypatch.setattr("ctassist.evaluation.nodule.calibration.MIN_NODULES", 2)
    assert main(command) == 0
    assert width(ctassist.segment_nodule(scan, CENTRE, weights=weights)) > 1

    assert main(["evaluate", *command[1:], "--split=val"]) == 0
    assert "| A click | 100.0% (2 of 2) |" in capsys.readouterr().out

    path = tmp_path / "nodule-14-inputs-ranges.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weights_hash": "of earlier weights"}))
    assert ctassist.segment_nodule(scan, CENTRE, weights=weights).volume_range_mm3 is None
    path.write_text("{")
    with pytest.raises(InputError, match="nodule-ranges"):
        ctassist.segment_nodule(scan, CENTRE, weights=weights)
    copy = shutil.copy(ranges.SHIPPED_WEIGHTS, tmp_path / "renamed.safetensors")
    assert ctassist.segment_nodule(scan, CENTRE, weights=copy).volume_range_mm3


def test_signed_ranges_outlast_another_calibration(scan, tmp_path, monkeypatch):
    worksheet = job.ScanWorksheet(scan)
    job.adopt(worksheet, Mask.of(scan.hu > -400))
    job.sign(worksheet, "Ann")
    job.write_results(tmp_path, worksheet)
    monkeypatch.setattr(
        "ctassist.nodule.segmentation.segment.reader_margins", lambda _: ranges.ErrorMargins((0, 0), (0, 0))
    )
    assert job.findings_text(job.read_results(tmp_path, scan).assessment()) == job.findings_text(worksheet.assessment())


@pytest.mark.parametrize(("name", "ct"), [("signed-results-0.2.0.zip", "ct"), ("amended-results-0.4.0.zip", "ct.nrrd")])
def test_a_report_that_was_signed_without_ranges_gets_none(tmp_path, name, ct):
    assessment = job.read_results(unpack(name, tmp_path) / "results", ctassist.read_scan(tmp_path / ct)).assessment()
    assert assessment.signature and "range" not in job.findings_text(assessment)
    assert {row.get(column) for row in nodule_rows(assessment) for column in RANGE_COLUMNS} == {None}


def test_a_check_settles_the_doubts_until_the_outline_changes(tmp_path):
    scan, folder = lung(40).scan((solid(8)[0], -810)), tmp_path / "results"
    sitk.WriteImage(scan.to_sitk(), tmp_path / "ct.nrrd")
    job.write_results(folder, job.segment_all(scan, [job.Request(CENTRE)], force=True)[0])

    def report(*options):
        assert main(["report", str(tmp_path / "ct.nrrd"), str(folder), *options]) == 0
        (row,) = read_csv(folder / "nodules.csv")
        return "forced" in row["doubts"], row["outline_checked"], results_state(folder)

    assert report() == (True, "no", "draft")
    assert report("--checked") == report() == (False, "yes", "edited")
    worksheet = job.read_results(folder, scan)
    assert "forced" in remeasured(first(worksheet), Mask.at(first(worksheet).mask.indices[1:])).doubts
    run_job(job.correct(worksheet, job.Outliner(), "Nodule_1", adding(Loosening(0.5))))
    run_job(job.undo(worksheet, job.Outliner(), "Nodule_1"))
    assert "forced" in first(worksheet).doubts
    assert report("--reviewed-by=Ann") == (False, "yes", "reviewed")
    assert report("--checked", "no") == (True, "no", "edited")


def ranged(day, mm, low_mm, high_mm, **others):
    volumes_mm3 = tuple(math.pi / 6 * each**3 for each in (low_mm, high_mm))
    return seen(day, mm, diameter_range_mm=(low_mm, high_mm), volume_range_mm3=volumes_mm3, **others)


def advice_for(*rounds, setting="screening"):
    advice = advised(setting, timeline(*rounds)).nodules["n1"]
    return " ".join(advice.outcomes), " ".join(advice.within_error)


def test_a_range_that_crosses_a_step_gives_a_hint_and_leaves_the_category():
    assert advice_for(ranged(0, 7.5, 7.1, 7.9)) == ("3", "")
    assert advice_for(ranged(0, 7.0, 6.2, 8.1)) == ("3", "4A")
    assert advice_for(ranged(0, 5.8, 5, 8.6)) == ("2", "3 4A")
    assert advice_for(ranged(0, 5.0, 4.8, 5.4), setting="bts") == ("discharge", "ct_3_months_and_1_year")


def test_a_wide_range_is_no_sign_of_growth():
    assert advice_for(ranged(0, 11, 9, 14, category=Category.C2), ranged(365, 11, 9, 14)) == ("2", "")
    assert advice_for(ranged(0, 10, 9.9, 10.1, category=Category.C2), ranged(365, 11.2, 11.1, 11.3, mm3=560))[1] == "4B"


def test_noise_between_two_scans_seldom_raises_a_nodule_on_a_step():
    """The deviations are those of a simulated second scan: 0.25 mm, and 7% of the volume."""
    then, results = seen(0, 7.8, category=Category.C3), []
    for mm, share in np.random.default_rng(0).normal(0, (0.25, 0.07), (200, 2)):
        now = replace(seen(182, 7.8 + mm), volume_mm3=then.volume_mm3 * math.exp(share))
        results.append(advised("screening", timeline(then, now)).proposed)
        assert ("4A" in results[-1]) == (now.mean_diameter_mm >= 8)
    assert results.count(("4A",)) <= 3 and results.count(("2",)) >= 140
