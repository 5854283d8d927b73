"""From findings to a category, and what the page, the text, the table and the DICOM objects say of them."""

import re
from dataclasses import replace

import highdicom
import pydicom
import pytest

from ctassist import InputError, read_scan
from ctassist.io.dicom.report_header import ReportHeader
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.export.dicom import write_dicom
from ctassist.nodule.export.html_report import write_report
from ctassist.nodule.export.style import segment_of
from ctassist.nodule.export.table import nodule_rows, write_table
from ctassist.nodule.export.text import findings_text
from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.nodule.follow_up.matches import FollowUp, Match
from ctassist.nodule.guidelines import Change, ExamInputs, NoduleInputs, Round, Size
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.editing import adopt
from ctassist.nodule.review.finding import Annotations, Finding
from ctassist.nodule.review.handing_on import handed_on
from ctassist.nodule.review.rounds import round_of
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.scan import Mask
from ctassist.scan.phantom import Phantom, ball
from support.dicom import write_series
from support.scans import CENTRE, lung, solid
from support.tables import read_csv

AXES = ("long", "short", "solid-long", "solid-short")


@pytest.fixture(scope="module")
def nodule(tmp_path_factory):
    phantom = lung(20, (1, 0.7, 0.7))
    scan = read_scan(write_series(tmp_path_factory.mktemp("ct"), phantom.scan(solid(8)), PatientID="P-17"))
    worksheet = ScanWorksheet(scan)
    return worksheet.finding(adopt(worksheet, Mask.of(Phantom(scan.grid).mask(ball(CENTRE, 8))))).nodule


def sized(nodule, number, mm, kind="solid", solid_mm=None, benign=(), lobe=None, **inputs):
    lengths = zip(AXES, (mm, mm, solid_mm, solid_mm), strict=True)
    axes = {name: Axis.between((0, 0, 0), (length, 0, 0)) for name, length in lengths if length}
    annotations = Annotations(kind, lobe, benign, inputs=NoduleInputs(**inputs))
    return Finding.of(f"n{number}", f"Nodule {number}", nodule, annotations, "7", axes, number)


def exam(*findings, setting="screening", matches=(), **inputs):
    follow_up = FollowUp("", "2026-01-01", 200, tuple(matches)) if matches else None
    return Assessment(StudyInfo("P-17"), findings, setting, follow_up, None, ExamInputs(**inputs))


def matched(finding, mm, volume_share=1.0, **others):
    then = round_of(finding, StudyInfo())
    then = replace(then, sizes=(Size(mm, mm),), volume_mm3=then.volume_mm3 * volume_share, **others)
    before = EarlierNodule(finding.name, finding.number, f"1.2.{finding.number}", (0, 0, 0), (then,))
    return Match("matched", finding.key, f"old{finding.number}", None, before, confirmed=True)


def row_of(assessment):
    return nodule_rows(assessment)[0]


def test_a_growing_nodule_gets_the_growing_bands(nodule):
    finding = sized(nodule, 1, 7.4)
    row = row_of(exam(finding, matches=[matched(finding, 4.3, 0.25)]))
    assert (row["category"], row["exam_category"], row["doubling_days"]) == ("4A", "4A", 100)
    assert "under 8 mm (mean diameter 7.4 mm). These are the bands for a growing nodule." in row["size_band"]
    assert row["guideline"] == (
        "Lung-RADS v2022, solid, under 8 mm (mean diameter 7.4 mm), growing (+3.1 mm in 200 days): 4A. "
        "Within measurement error of a step: 4B."
    )
    assert "error" not in row_of(exam(sized(nodule, 1, 11)))["guideline"]


def test_ground_glass_that_gets_a_solid_part(nodule):
    finding = sized(nodule, 1, 12, "part-solid", 3)
    match = matched(finding, 12, type="ground-glass", solid=None)
    assert row_of(exam(finding, matches=[match]))["category"] == "4A"
    assert row_of(exam(finding, matches=[matched(finding, 12)]))["category"] == "2"


@pytest.mark.parametrize(
    ("before", "after", "days"), [(100, 140, 185), (200, 255, 257), (300, 380, 264), (100, 124, 0)]
)
def test_a_doubling_time_is_given_from_a_quarter_more_volume(before, after, days):
    figures = Round(0, "solid", (Size(6, 6),), before)
    change = Change(figures, replace(figures, day=90, volume_mm3=after))
    assert round(change.doubling_days or 0) == days
    assert change.cautions == (("under_a_pixel",) if days else ())


def test_ground_glass_that_has_turned_solid_at_the_same_size_is_not_called_stable(nodule):
    finding = sized(nodule, 1, 8)
    match = matched(finding, 8, type="ground-glass", solid=None)
    row = row_of(exam(finding, setting="bts", matches=[match]))
    assert (row["recommendation"], row["change"]) == ("Favour resection", "discordant")
    assert row["solid_part_change_mm"] > 6


def test_the_largest_plane_counts_on_thin_slices(nodule):
    def line(mm, plane):
        return replace(Axis.between((0, 0, 0), (mm, 0, 0)), plane=plane)

    tall = replace(nodule, long_axis=line(5.5, "axial"), short_axis=line(5, "axial"))
    tall = replace(tall, other_planes=((line(9, "coronal"), line(5, "coronal")),))
    row = row_of(exam(Finding.of("a", "A", tall, Annotations("solid"), "", {})))
    assert row["category"] == "3" and "(mean diameter 7.0 mm, coronal)" in row["guideline"]


def test_nothing_is_proposed_from_what_is_not_confirmed(nodule):
    finding, large = sized(nodule, 1, 7), sized(nodule, 2, 20)
    outside_prior = Match("outside-prior", "n2", None, None, confirmed=True)
    unconfirmed = [
        exam(sized(nodule, 1, 7, None), large),
        exam(finding, large, matches=[replace(matched(finding, 7), confirmed=False), outside_prior]),
        exam(finding, large, matches=[outside_prior]),
        *(exam(sized(replace(nodule, doubts=(doubt,)), 1, 7), large) for doubt in ("upscaled", "cut_off")),
    ]
    for assessment in unconfirmed:
        row = row_of(assessment)
        assert (row["category"], row["exam_category"], row["recommendation"]) == ("", "", "")
        assert row["size_band"].startswith("No size band")
        assert "there is none for Nodule 1. It is at least 4B." in findings_text(assessment)
    unseen = replace(matched(finding, 7), status="outside-current", current=None)
    assert exam(matches=[unseen]).advice.category is None
    assert exam(matches=[replace(unseen, status="resolved")]).advice.category == "1"
    cyst = sized(nodule, 1, 7, None, form="multilocular-cyst")
    assert (row_of(exam(cyst))["category"], row_of(exam(cyst, setting="bts"))["recommendation"]) == ("4A", "")
    assert row_of(exam(finding, setting=None))["size_band"] == ""


@pytest.mark.parametrize(("kind", "then_mm"), [("solid", 5), ("solid", 3), ("ground-glass", 5), ("ground-glass", 3)])
def test_a_priors_own_4x_stays_until_the_reader_lowers_it(nodule, kind, then_mm):
    finding = sized(nodule, 1, 5, kind)
    prior = exam(sized(nodule, 1, then_mm, kind, category="4X"))
    category = handed_on(prior, prior.entries[0]).now.category
    assert row_of(exam(finding, matches=[matched(finding, then_mm, category=category)]))["category"] == "4X"
    lowered = sized(nodule, 1, 5, kind, prior_category="2")
    assert row_of(exam(lowered, matches=[matched(finding, 5, category=category)]))["category"] == "2"


def test_a_prior_category_without_a_comparison_gives_no_baseline_category(nodule):
    row = row_of(exam(sized(nodule, 1, 5, prior_category="4B")))
    assert row["category"] == "" and "has a prior category" in row["guideline"]


def test_a_draft_never_replaces_a_signed_export(nodule, tmp_path):
    draft = exam(sized(nodule, 1, 7))
    segments = {"n1": segment_of(draft, draft.entries[0])}
    for export in (
        lambda assessment: write_report(tmp_path / "report.html", assessment),
        lambda assessment: write_table(tmp_path / "nodules.csv", assessment),
        lambda assessment: write_dicom(tmp_path / "dicom", assessment, nodule.scan, segments, {}),
    ):
        for assessment in (draft, draft, draft.signed_by("Ann"), draft.signed_by("Bo")):
            export(assessment)
        with pytest.raises(InputError, match="holds reviewed results"):
            export(draft)
    assert "Reviewed by Bo" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert pydicom.dcmread(tmp_path / "dicom/sr.dcm").VerificationFlag == "VERIFIED"
    for name in ("replaced/report-1.html", "replaced/nodules-1.csv", "dicom/replaced/sr-1.dcm"):
        assert b"Ann" in (tmp_path / name).read_bytes()
    assert not list(tmp_path.rglob("replaced/*-2.*"))


def test_the_reader_decides_where_sources_differ_and_both_are_shown(nodule):
    new = [Match("new", "n1", None, None, confirmed=True)]
    asked = row_of(exam(sized(nodule, 1, 9, "part-solid", 3), matches=new))
    assert asked["category"] == "" and "3 or 4A, for the reader to decide" in asked["guideline"]
    both = [*new, Match("outside-prior", "n2", None, None, confirmed=True)]
    assert (
        row_of(exam(sized(nodule, 1, 9, "part-solid", 3), sized(nodule, 2, 9), matches=both))["exam_category"] == "4A"
    )
    assessment = exam(sized(nodule, 1, 11, category="4B"), category="4X", significant_finding="Aortic aneurysm")
    assert (row_of(assessment)["category"], row_of(assessment)["exam_category"]) == ("4B", "4XS")
    words = findings_text(assessment)
    assert re.search(r"Category 4B, set by the reader\. Proposed: .*: 4A\.", words)
    assert "category 4XS, set by the reader (proposed: 4B): Refer" in words and "Aortic aneurysm" in words


def test_fleischner_and_bts_for_the_exam(nodule):
    one, other = sized(nodule, 1, 7, lobe="LUL"), sized(nodule, 2, 4)
    calcified = sized(nodule, 2, 9, None, benign="calcification")
    assert row_of(exam(one, calcified, setting="incidental", risk="high"))["recommendation"].startswith("CT at 6 to 12")
    assert row_of(exam(one, other, setting="incidental"))["recommendation"] == (
        "Low risk: CT at 3 to 6 months, then consider CT at 18 to 24 months. "
        "High risk: CT at 3 to 6 months, then at 18 to 24 months"
    )
    words = findings_text(exam(other, setting="incidental", risk="low", age_years=30, recommendation="CT in a year"))
    assert "by the reader: CT in a year\nProposed: No routine follow-up." in words and "35" in words
    patient = {"age_years": 65, "sex": "female", "family_history": False, "emphysema": True}
    row = row_of(exam(sized(nodule, 1, 10, lobe="LUL", spiculated=True), setting="bts", **patient))
    assert (row["brock_percent"], row["recommendation"], row["category"]) == (26.9, "PET/CT, then the Herder model", "")


def test_only_the_page_names_the_patient_and_it_opens_with_the_impression(nodule, tmp_path):
    assessment = exam(sized(nodule, 1, 11), replace(sized(nodule, 2, 4), name="<b>")).signed_by("Ann")
    write_report(tmp_path / "report.html", assessment, ReportHeader.of(nodule.scan))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"<thead>[^\n]*Müller, Zoë · Patient ID P-17[^\n]*Reviewed by Ann[^\n]*</thead>", page)
    assert page.index("Impression") < page.index("category 4A") < page.index('class="grid"') < page.index("<img")
    assert "<b>" not in page
    assert not re.search("Müller|P-17", findings_text(assessment) + str(nodule_rows(assessment)))


def test_slicers_table_gets_every_figure_under_its_own_heading(nodule, tmp_path, validator, dcmqi):
    findings = sized(nodule, 1, 9), sized(nodule, 2, 12, "part-solid", 5)
    assessment = exam(*findings, matches=[matched(findings[0], 7, 0.5), matched(findings[1], 12)]).signed_by("Jane Doe")
    write_dicom(
        tmp_path, assessment, nodule.scan, {finding.key: segment_of(assessment, finding) for finding in findings}, {}
    )
    first, second = ([item["quantity"] for item in g["measurementItems"]] for g in dcmqi.groups(tmp_path / "sr.dcm"))
    assert (len(first), second) == (8, first[:7])
    report = pydicom.dcmread(tmp_path / "sr.dcm")
    groups = highdicom.sr.srread(tmp_path / "sr.dcm").content.get_volumetric_roi_measurement_groups()
    assert [(g.referenced_segment.referenced_segment_numbers, g.get_measurements()[1].value) for g in groups] == [
        ([1], 9),
        ([2], 12),
    ]
    meanings = [element.value for element in report.iterall() if element.keyword == "CodeMeaning"]
    assert [text for text in meanings if re.fullmatch(r"Lung-RADS \w\w?", text)] == [
        f"Lung-RADS {category}" for category in ("4B", "4B", "2", "2", "4B", "4B")
    ]
    assert "Long axis of the solid part" in meanings
    assert report.VerifyingObserverSequence[0].VerifyingObserverName.family_name == "Doe"
    images = [pydicom.dcmread(path) for path in sorted(tmp_path.glob("key-image-*.dcm"))]
    assert len({(image.SeriesInstanceUID, image.StudyInstanceUID) for image in images}) == 1
    assert [image.InstanceNumber for image in images] == [1, 2, 3]
    assert len({image.SOPInstanceUID for image in images}) == 3
    assert "category 4B" in images[0].ImageComments and images[1].pixel_array.std() > 20
    assert [validator(tmp_path / name) for name in ("sr.dcm", "key-image-002.dcm")] == [set()] * 2


def test_a_study_without_nodules_is_the_readers_statement(nodule, tmp_path, validator):
    assert "Signing states that the reader found none" in findings_text(exam())
    assessment = exam().signed_by("Ann")
    assert findings_text(assessment).splitlines() == [
        "IMPRESSION",
        "No lung nodules.",
        "Lung-RADS v2022 category 1: Screening CT in 12 months.",
    ]
    write_dicom(tmp_path, assessment, nodule.scan, {}, {})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["key-image-001.dcm", "sr.dcm"]
    assert validator(tmp_path / "sr.dcm") == set()
    write_table(tmp_path / "nodules.csv", assessment)
    assert read_csv(tmp_path / "nodules.csv") == []
    write_table(tmp_path / "nodules.csv", exam(sized(nodule, 1, 5)))
    assert read_csv(tmp_path / "nodules.csv")[0]["category"] == "2"
