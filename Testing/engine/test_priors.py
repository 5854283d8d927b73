"""Which series are offered as priors, how two scans are aligned, and which candidates were rejected before."""

import random
from dataclasses import replace

import numpy as np
import pytest

from ctassist import nodule
from ctassist.errors import InputError
from ctassist.nodule.export.text import candidate_line
from ctassist.nodule.follow_up.alignment import Alignment
from ctassist.nodule.follow_up.prior_files import describe_series, read_prior, shows_chest
from ctassist.nodule.follow_up.priors import ListedSeries, Results, by_study, is_unidentified, shares_only_id
from ctassist.nodule.review.records import exam_from_json, exam_to_json
from ctassist.scan.phantom import Phantom, ball, centred_grid
from ctassist.worker.job import run_job
from support.candidates import PLACES, SECOND, propose, states
from support.dicom import write_enhanced, write_series
from support.priors import NOW, PATIENT, SHIFT_MM, THEN, current_scan, prior_scan
from support.scans import CENTRE, lung

TECHNIQUE = {"Modality": "CT", "SliceThickness": "1.25", "ConvolutionKernel": "B50"}


def series(key="", images=300, **header):
    return ListedSeries.read(key, lambda keyword: (PATIENT | THEN | TECHNIQUE | header).get(keyword, ""), images)


TODAY = series("today", **NOW)


@pytest.mark.parametrize(
    "header",
    [
        NOW,
        {"StudyDate": NOW["StudyDate"]},
        {"StudyDate": "20270101"},
        {"StudyDate": ""},
        {"ImageType": "ORIGINAL\\PRIMARY\\LOCALIZER"},
        {"ImageType": "DERIVED\\SECONDARY\\SCREEN SAVE"},
        {"images": 2},
        {"SeriesDescription": "Lung_MIP 10/5"},
        {"Modality": "PT"},
        {"BodyPartExamined": "HEAD"},
        {"BodyPartExamined": "", "StudyDescription": "CT Abdomen/Pelvis"},
        {"BodyPartExamined": "", "ProtocolName": "Schädel nativ"},
        {"DerivationDescription": "CTAssist AI-upscaled; acquired at 5 x 0.7 x 0.7 mm"},
        {"PatientID": "P-29"},
        {"PatientName": "Roe^Richard"},
        {"PatientBirthDate": "19710101"},
    ],
    ids=str,
)
def test_what_is_never_a_prior(header):
    assert by_study([series()], TODAY) and not by_study([series(**header)], TODAY)
    assert shares_only_id(series(**header), TODAY) == bool({"PatientName", "PatientBirthDate"} & set(header))


@pytest.mark.parametrize(
    "header",
    [
        {"SeriesDescription": "LUNG SCREENING 1.0 B50"},
        {"SeriesDescription": "Low dose lung screen"},
        {"SeriesDescription": "Lungenscreening"},
        {"BodyPartExamined": "ABDOMEN", "StudyDescription": "CT C/A/P"},
        {"BodyPartExamined": "", "StudyDescription": "CT CH/ABD/PEL"},
        {"BodyPartExamined": "", "StudyDescription": "PET/CT skull base to mid-thigh"},
    ],
    ids=str,
)
def test_what_sites_call_a_scan_of_the_chest_is_a_prior(header):
    assert by_study([series(**header)], TODAY)


def test_words_that_disagree_or_say_nothing_leave_it_to_the_images():
    assert series(BodyPartExamined="ABDOMEN", StudyDescription="CT Thorax").is_chest is None
    assert series(BodyPartExamined="", SeriesDescription="1.0 B50").is_chest is None


def test_a_scan_without_an_id_or_a_date_is_left_to_the_reader():
    assert is_unidentified(ListedSeries("file"), TODAY) and is_unidentified(series(), ListedSeries("file"))
    assert is_unidentified(series(PatientID=""), TODAY)
    assert not is_unidentified(series(PatientID="", StudyDate="20270101"), TODAY)
    assert not is_unidentified(series(PatientID="P-29", StudyDate=""), TODAY)


def test_the_latest_study_leads_with_its_signed_series_or_else_the_one_most_like_todays():
    in_order = [
        replace(series("signed", SliceThickness="3"), results=Results.SIGNED),
        replace(series("draft"), results=Results.DRAFT),
        series("alike", SliceThickness="1"),
        series("contrast", ContrastBolusAgent="Iodine"),
        series("soft", ConvolutionKernel="B20"),
        series("thick", SliceThickness="5"),
        series("expiration", SeriesDescription="Exp 1.25"),
        series("slab", images=40),
        series("coronal", ImageOrientationPatient="1\\0\\0\\0\\0\\-1"),
    ]
    older = replace(series("older", StudyDate="20240101", StudyInstanceUID="1.2"), results=Results.SIGNED)
    for seed in range(5):
        assert by_study(random.Random(seed).sample([older, *in_order], 10), TODAY) == [in_order, [older]]


def test_the_images_tell_a_chest_whatever_the_header_says(tmp_path):
    scan = lung(40, (2, 1, 1)).scan()
    chest = [write_enhanced(tmp_path / "chest.dcm", scan, range(20), **PATIENT, **THEN)]
    head = Phantom(centred_grid(CENTRE, (200,) * 3, (5, 4, 4))).scan(
        (ball(CENTRE, 900), -1000), (ball(CENTRE, 170), 30)
    )
    other = sorted(write_series(tmp_path / "other", head, **THEN).iterdir())
    assert (describe_series("", chest).images, describe_series("", chest).thickness_mm) == (20, 2)
    assert shows_chest(chest) and not shows_chest(other) and np.array_equal(read_prior(chest).hu, scan.hu)
    with pytest.raises(InputError, match="does not show the chest"):
        read_prior(other)


@pytest.mark.parametrize("seed", range(4))
def test_a_pinned_alignment_meets_at_the_nodule_and_goes_both_ways(seed):
    rng, grid = np.random.default_rng(seed), centred_grid((0, 0, 0), (400,) * 3, (8,) * 3)
    places_mm = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    plain = Alignment(np.moveaxis(rng.uniform(-200, 200, 3) + 6 * np.sin(places_mm / 70), -1, 0), grid)
    nodule_mm, points_mm = rng.uniform(-20, 20, (1, 3)), rng.uniform(-100, 100, (50, 3))
    counterpart_mm = plain.to_prior(nodule_mm) + rng.uniform(-10, 10, 3)
    pinned, far_mm = plain.pinned(nodule_mm[0], counterpart_mm[0]), nodule_mm + 120
    assert np.allclose(pinned.to_prior(nodule_mm), counterpart_mm, atol=0.3)
    assert np.allclose(pinned.to_prior(far_mm), plain.to_prior(far_mm), atol=0.01)
    assert np.allclose(pinned.to_current(pinned.to_prior(points_mm)), points_mm, atol=0.05)


def searched(monkeypatch, scan, shift_mm=0, places=PLACES[:2]):
    propose(monkeypatch, [(np.add(centre, shift_mm), *rest) for centre, *rest in places])
    worksheet = nodule.ScanWorksheet(scan)
    run_job(nodule.find(worksheet))
    return worksheet


def compare(worksheet, prior):
    run_job(nodule.compare(worksheet, prior, nodule.Outliner(), 365))
    assessment = worksheet.assessment()
    assert list(states(assessment).values()) == ["unreviewed", "unreviewed"]
    return ["(rejected in the prior)" in candidate_line(assessment, each) for each in assessment.unreviewed]


def test_a_signed_rejection_is_noted_at_its_place_and_the_reader_still_decides(monkeypatch):
    prior, worksheet = searched(monkeypatch, prior_scan(), SHIFT_MM, PLACES[1:2]), searched(monkeypatch, current_scan())
    nodule.reject(prior, 1)
    assert compare(worksheet, prior) == [False, False]
    nodule.sign(prior, "Ann")
    assert compare(worksheet, prior) == [False, True]
    assert worksheet.candidates().candidate(2).centre_mm == pytest.approx(SECOND)
    assert exam_from_json(exam_to_json(worksheet.exam())).comparison.rejected_before == (2,)
    with pytest.raises(InputError, match="unreviewed: 1, 2"):
        nodule.sign(worksheet, "Ann")
