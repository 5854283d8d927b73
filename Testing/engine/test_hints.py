"""What is only suggested: the lobe, calcium, fat and a place on the pleura."""

import numpy as np
import pytest
from scipy import ndimage

import ctassist
from ctassist import nodule as job
from ctassist.datasets.samples import CHEST_CLICK_MM
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.measurement.contents import Contents, contents
from ctassist.nodule.review.locating import unlocated
from ctassist.scan import Mask, Scan
from ctassist.scan.phantom import ball
from ctassist.worker.job import run_job
from support import rounds
from support.scans import CENTRE, lung, offset, solid
from support.timelines import PATIENT

PHANTOM = lung(32)
NODULE = solid(16)
TECHNIQUES = {"soft": (15, 0), "sharp": (25, 1.5), "low dose": (120, 0)}


def contents_of(technique, *layers, shape=NODULE[0], phantom=PHANTOM):
    noise_hu, sharpening = TECHNIQUES[technique]
    hu = phantom.scan(*layers, noise_hu=noise_hu).hu.astype(float)
    hu += sharpening * (hu - ndimage.gaussian_filter(hu, (0, 1.2, 1.2)))
    return contents(Scan(hu.astype(np.int16), phantom.grid), Mask.of(phantom.mask(shape)))


@pytest.mark.parametrize("technique", TECHNIQUES)
def test_calcium_and_fat_are_told_from_noise_and_from_a_kernels_ringing(technique):
    assert contents_of(technique, NODULE, (ball(CENTRE, 4), 600)) == Contents(calcium=True)
    assert contents_of(technique, NODULE, (ball(CENTRE, 8), -110)) == Contents(fat=technique != "low dose")
    for diameter_mm in (4, 7, 16):
        assert contents_of(technique, solid(diameter_mm), shape=solid(diameter_mm)[0]) == Contents()


@pytest.mark.parametrize(
    "layers",
    [
        [NODULE, (ball(CENTRE, 4), -950)],
        [(NODULE[0], -500), (ball(CENTRE, 9), -90)],
        [NODULE, (ball(offset(13, 0, 0), 12), 700)],
    ],
    ids=["a cavity", "part-solid", "a rib that the outline touches"],
)
@pytest.mark.parametrize("slice_mm", [1.25, 3])
def test_partial_volume_is_neither_fat_nor_calcium(layers, slice_mm):
    assert contents_of("soft", *layers, phantom=lung(36, (slice_mm, 0.7, 0.7))) == Contents()


def test_a_hint_changes_no_category_and_is_not_signed(whole_lungs):
    centre = rounds.PLACES["A"]
    worksheet = job.ScanWorksheet(rounds.chest((ball(centre, 11), 30), (ball(centre, 5), 800)))
    key = rounds.click(worksheet, "A", type="solid")
    job.set_setting(worksheet, "screening")
    (row,) = nodule_rows(worksheet.assessment())
    assert (row["hints"], row["marked_as"], row["category"]) == ("calcium", "", "4A")
    assert "may hold calcium" in job.findings_text(worksheet.assessment())
    job.sign(worksheet, "Ann")
    assert "calci" not in job.findings_text(worksheet.assessment()) + str(nodule_rows(worksheet.assessment()))
    job.describe(worksheet, key, benign="calcification")
    assert "may hold" not in job.findings_text(worksheet.assessment())


def test_the_hint_at_the_pleura_follows_the_mask_and_is_no_work_of_the_readers(tmp_path):
    at_wall, apart = (ball((0, y, 0), 10) for y in (28, 10))
    scan = rounds.chest((at_wall, 30), (apart, 30))
    worksheet = job.ScanWorksheet(scan)
    key = job.adopt(worksheet, Mask.of(rounds.PHANTOM.mask(at_wall)))
    run_job(job.locate(worksheet))
    job.write_results(tmp_path, worksheet)
    worksheet = job.read_results(tmp_path, scan)
    assert worksheet.finding(key).hints == worksheet.finding(key).nodule.hints == ("pleura",) and not unlocated(
        worksheet
    )
    worksheet.store_mask(key, Mask.of(rounds.PHANTOM.mask(ball((0, 10, 0), 9))))
    assert nodule_rows(worksheet.assessment())[0]["hints"] == ""
    run_job(job.locate(worksheet))
    assert (worksheet.finding(key).hints, worksheet.finding(key).nodule.suggested_lobe) == ((), None)


def test_a_suggested_lobe_counts_only_once_it_is_confirmed(chest_series):
    worksheet, _ = job.segment_all(ctassist.read_scan(chest_series), [job.Request(CHEST_CLICK_MM)])
    job.describe(worksheet, "Nodule_1", type="solid")
    job.set_setting(worksheet, "bts")
    job.describe_exam(worksheet, **PATIENT)
    (row,) = nodule_rows(worksheet.assessment())
    assert worksheet.finding("Nodule_1").nodule.suggested_lobe == row["suggested_lobe"] == "LLL"
    assert (row["lobe"], row["brock_percent"], row["hints"]) == (None, None, "pleura")
    assert "Suggested lobe, not confirmed: left lower lobe" in job.findings_text(worksheet.assessment())
    job.sign(worksheet, "Ann")
    assert "lobe" not in job.findings_text(worksheet.assessment())
    assert "LLL" not in str(nodule_rows(worksheet.assessment()))
    job.describe(worksheet, "Nodule_1", side="right")
    assert not worksheet.finding("Nodule_1").suggested_lobes
    job.describe(worksheet, "Nodule_1", side=None, lobe="LLL")
    assert nodule_rows(worksheet.assessment())[0]["brock_percent"] > 10
    assert "Suggested lobe" not in job.findings_text(worksheet.assessment())
