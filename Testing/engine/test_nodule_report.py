"""The report as a referrer reads it: the page, the text for dictation and the pictures."""

import re
from dataclasses import replace
from html import unescape

import highdicom
import numpy as np
import pytest

from ctassist import nodule, read_scan
from ctassist.io.dicom.report_header import ReportHeader
from ctassist.nodule.export.growth_plot import growth_plot
from ctassist.nodule.export.html_report import write_report
from ctassist.nodule.export.picture import key_images, summary, write_overlay
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.guidelines import ExamInputs
from ctassist.nodule.review.key_image import OUTLINE, SOLID_OUTLINE, finding_tiles
from ctassist.nodule.segmentation.doubts import NODULE_DOUBTS
from ctassist.scan import Mask
from ctassist.scan.phantom import ball, ellipsoid
from support.dicom import ct_images, write_images, write_series
from support.rounds import PHANTOM, PLACES, chest, exam, scan_with, skip_networks, study_date
from support.timelines import PATIENT, seen, timeline


@pytest.fixture(autouse=True)
def no_networks(monkeypatch):
    skip_networks(monkeypatch)


def on_day(day, scan, folder):
    return read_scan(write_series(folder / f"day-{day}", scan, StudyDate=study_date(day), PatientID="P-17"))


def page_of(assessment, folder, header=None):
    """Gives the page's markup, and its words."""
    path = folder / f"{len(list(folder.iterdir()))}.html"
    write_report(path, assessment, header)
    page = path.read_text(encoding="utf-8")
    return page, " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S)).split())


def outlined(scan, shape, **annotations):
    worksheet = nodule.ScanWorksheet(scan)
    nodule.describe(worksheet, nodule.adopt(worksheet, Mask.of(PHANTOM.mask(shape))), **annotations)
    nodule.set_setting(worksheet, "screening")
    return worksheet


def test_the_impression_follows_the_nodule_that_set_the_category_through_every_round(tmp_path):
    worksheet = None
    for day, mm in ((0, 5), (366, 5), (731, 7.2)):
        worksheet = exam(on_day(day, scan_with(day, A=7.4, B=mm), tmp_path), "AB", worksheet)
    assessment = worksheet.assessment()
    sizes = [each.mean_diameter_mm for each in assessment.timeline(assessment.entries[1]).rounds]
    page, words = page_of(assessment, tmp_path)
    for text in (words, nodule.findings_text(assessment), next(key_images(assessment))[1]):
        assert "Nodule 2 sets the category: solid" in text and "The next CT is due on 2026-04-01." in text
        assert (
            f"It has grown: mean diameter {sizes[0]} mm on 2024-01-01, {sizes[1]} mm on 2025-01-01 and {sizes[2]} mm "
            f"now (+{sizes[2] - sizes[0]:.1f} mm in 731 days)."
        ) in text
    assert page.index("Nodule 2: solid") < page.index("Nodule 1: solid")
    assert (page.count("<svg"), page.count("<circle")) == (2, 6)


def test_a_tall_nodule_has_one_mean_diameter_everywhere(tmp_path):
    shape = ellipsoid(PLACES["A"], (3.7, 3.2, 6.5))
    worksheet = outlined(on_day(0, chest((shape, 30)), tmp_path), shape, type="solid")
    nodule.sign(worksheet, "Ann")
    nodule.write_results(tmp_path / "results", worksheet)
    assessment = worksheet.assessment()
    found, (row,) = assessment.entries[0].nodule, nodule_rows(assessment)
    mean = found.mean_diameter_mm
    assert mean == pytest.approx(10.2, abs=0.6) and (row["mean_diameter_mm"], row["mean_diameter_plane"]) == (
        mean,
        "coronal",
    )
    text = " ".join([page_of(assessment, tmp_path)[1], nodule.findings_text(assessment), summary(found), str(row)])
    assert set(re.findall(r"mean (?:diameter )?([\d.]+)", text)) == {str(mean)}
    (group,) = highdicom.sr.srread(tmp_path / "results/sr.dcm").content.get_volumetric_roi_measurement_groups()
    assert group.get_measurements()[3].value == mean


def test_signed_text_has_findings_and_limitations_but_no_hints(tmp_path):
    draft = exam(scan_with(A=7.8), sign=False, spiculated=True).assessment()
    finding = draft.entries[0]
    doubtful = replace(finding, nodule=replace(finding.nodule, doubts=("unsure_outline", "thick_slices")))
    draft = replace(draft, entries=(doubtful,))
    hints = ["consider 4X", "measurement error", "Doubtful", "Marked doubtful", NODULE_DOUBTS["unsure_outline"]]
    for assessment, expected in ((draft, hints), (draft.signed_by("Ann"), [])):
        for text in (page_of(assessment, tmp_path)[1], nodule.findings_text(assessment)):
            assert [hint for hint in hints if hint in text] == expected
            assert NODULE_DOUBTS["thick_slices"] in text and "Spiculated" in text


def test_the_signed_picture_has_no_doubts_about_the_outline(tmp_path):
    clear = exam(scan_with(A=7.8), sign=False).assessment()
    finding = clear.entries[0]
    doubtful = replace(clear, entries=(replace(finding, nodule=replace(finding.nodule, doubts=("unsure_outline",))),))
    pictures = []
    for assessment in (clear, doubtful, doubtful.signed_by("Ann")):
        write_overlay(tmp_path / "nodules.png", assessment)
        pictures.append((tmp_path / "nodules.png").read_bytes())
    assert pictures[0] == pictures[2] != pictures[1]


def test_a_signed_report_prints_what_was_signed(tmp_path, monkeypatch):
    worksheet = exam(scan_with(A=9))
    signed = page_of(worksheet.assessment(), tmp_path)[1], nodule.findings_text(worksheet.assessment())
    monkeypatch.setattr("ctassist.nodule.guidelines.lung_rads.SOLID_BASELINE", ((30,), ("2", "3")))
    assessment = replace(worksheet.assessment())
    assert assessment.advice.category == "2" and "category 4A" in signed[0]
    assert (page_of(assessment, tmp_path)[1], nodule.findings_text(assessment)) == signed


def test_a_report_says_that_it_is_amended_or_that_its_grounds_changed(tmp_path):
    prior = exam(scan_with(A=9))
    later = exam(scan_with(1, A=9), prior=prior, days=91)
    nodule.describe(prior, prior.assessment().entries[0].key, category="4X")
    nodule.sign(prior, "Bo")
    for assessment, notice in (
        (prior.assessment(), "amends the report that Ann"),
        (later.assessment(), "have changed since"),
    ):
        texts = page_of(assessment, tmp_path)[1], nodule.findings_text(assessment), next(key_images(assessment))[1]
        assert all(notice in text for text in texts)
    assert "AMENDED. Reviewed by Bo" in page_of(prior.assessment(), tmp_path)[1]


def test_the_page_gives_the_birth_date_technique_dose_and_brock_inputs(tmp_path):
    header = {"PatientBirthDate": "19580304", "PatientSex": "F", "KVP": 120, "ConvolutionKernel": ["Br40", "3"]}
    images = ct_images(scan_with(A=9), **header)
    for index, image in enumerate(images):
        image.CTDIvol, image.XRayTubeCurrent = (2.0, 40) if index else (2.9, 60)
    scan = read_scan(write_images(tmp_path / "ct", images))
    assessment = exam(scan, sign=False, lobe="LUL").assessment()
    assessment = replace(assessment, inputs=ExamInputs(**PATIENT))
    words = page_of(assessment, tmp_path, ReportHeader.of(scan))[1]
    assert "born 1958-03-04, female" in words and "1 mm slices, kernel Br40 3, 120 kV, 40 to 60 mA" in words
    assert "CTDIvol 2.1 mGy (mean of 9 slices)" in words
    assert "age 65, female, no family history of lung cancer, emphysema, 1 nodule;" in words
    assert "1958" not in nodule.findings_text(assessment) + str(nodule_rows(assessment)[0] | {"tracking_uid": ""})
    assert "Technique 1 mm slices Dose Not available" in page_of(assessment, tmp_path)[1]


def test_values_that_are_no_dates_or_numbers_are_left_out():
    values = {"PatientBirthDate": "00000000", "KVP": "n/a", "CTDIvol": "nan", "XRayTubeCurrent": "0", "PatientSex": "O"}
    assert ReportHeader.read(lambda keyword, index: values.get(keyword, ""), 0) == ReportHeader()


def pixels_of(picture, colour):
    return np.argwhere((picture == colour).all(-1))


def test_pictures_draw_the_solid_part_and_locate_the_nodule():
    whole = ball(PLACES["B"], 16)
    scan = chest((whole, -550), (ball(PLACES["B"], 6), 30))
    tiles = finding_tiles(outlined(scan, whole, type="part-solid").assessment().entries[0])
    assert list(tiles) == ["Locator", "Axial", "Coronal", "Sagittal", "Solid part"]
    widths = [np.ptp(pixels_of(tiles["Solid part"], colour)[:, 1]) for colour in (SOLID_OUTLINE, OUTLINE)]
    assert widths[0] / widths[1] == pytest.approx(6 / 16, abs=0.07)
    # The patient's right and front are the picture's left and top.
    rows_up, columns_left = len(tiles["Locator"]) / 2 - pixels_of(tiles["Locator"], OUTLINE).mean(0)
    assert min(rows_up, columns_left) > 20 and rows_up / columns_left == pytest.approx(9.2 / 13.1, abs=0.1)
    assert "Solid part" not in finding_tiles(outlined(scan, whole, type="solid").assessment().entries[0])


def test_the_plot_has_every_round_and_no_labels_on_top_of_each_other():
    rounds = [seen(day, 14, "part-solid", core) for day, core in ((0, 3), (10, 3.1), (700, 5), (1400, 7))]
    plot = growth_plot(replace(timeline(*rounds), name='"><script>'))
    assert plot.count("<circle") == 8 and "<script>" not in plot
    assert re.findall(r">(-\d+ days|This scan)<", plot) == ["-1400 days", "-700 days", "This scan"]
    assert growth_plot(timeline(rounds[0])) == ""
