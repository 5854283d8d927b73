"""The SEGs and reports that earlier releases exported open with all that they hold."""

import csv
import shutil

import pydicom
import pytest

from ctassist import nodule, read_scan
from ctassist.cli import main
from support import rounds
from support.archives import as_dicom, edit, item_of, skip_pictures, stored
from support.dicom import predecessors, uids_of
from support.stored import unpack

COLUMNS = ("name", "volume_mm3", "long_axis_mm", "short_axis_mm", "mean_diameter_mm", "type", "lobe", "comment")
COLUMNS += ("tracking_uid", "category", "exam_category", "recommendation", "brock_percent", "status", "reviewer")


def rows_in(path, columns):
    with path.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if not row["name"].startswith("Prior")]
    return [[row.get(name) for name in columns] for row in rows]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = unpack("dicom-0.5.0.zip", tmp_path_factory.mktemp("exported"))
    return folder, read_scan(folder / "ct")


@pytest.mark.parametrize("release", ["0.4.0", "0.5.0"])
def test_an_amended_fourth_round_comes_back_signed(tmp_path, release, capsys, monkeypatch):
    if release == "0.4.0":
        skip_pictures(monkeypatch)
    case = unpack(f"dicom-{release}.zip", tmp_path)
    (case / "pacs").mkdir()
    old = [uids_of(pydicom.dcmread(case / name / "sr.dcm")) for name in ("amended", "first")]
    for path in [*case.glob("first/*"), *case.glob("amended/*")]:
        stored(path, case / "pacs")
    command = ["report", str(case / "ct"), str(case / "pacs")]
    assert main(command) == 0 and f"CTAssist {release} exported this report. It lacks" in capsys.readouterr().out
    columns = (*COLUMNS, "comparison", "prior_mean_diameter_mm", "interval_days", "growth", "amendment")
    columns += ("volume_low_mm3", "diameter_high_mm") * (release == "0.5.0")
    assert rows_in(case / "pacs/nodules.csv", columns) == rows_in(case / "nodules.csv", columns)
    assert not (case / "pacs/sr.dcm").exists()
    assessment = nodule.read_results(case / "pacs", read_scan(case / "ct")).assessment()
    assert [(each.signer, each.conclusions.category) for each in assessment.superseded] == [
        ("Dr Ann Müller, General", "4B")
    ]
    assert main([*command, "--exam-category", "4X", "--reviewed-by", "Cy"]) == 0
    assert predecessors(pydicom.dcmread(case / "pacs/sr.dcm")) == old


def test_the_next_exam_gets_its_rounds_numbers_and_categories(exported, tmp_path, monkeypatch):
    rounds.skip_networks(monkeypatch)
    prior = nodule.read_results(exported[0] / "amended", exported[1])
    assessment = rounds.exam(
        as_dicom(tmp_path, rounds.scan_with(A=11, B=5, C=7), 1200), "BCA", prior, sign=False
    ).assessment()
    earlier = [
        (each.day, each.mean_diameter_mm, each.category)
        for each in assessment.timeline(assessment.entries[0]).rounds[:-1]
    ]
    assert earlier == [(-1200, 8.1, None), (-470, 8.4, None), (-105, 11.4, "4X")]
    assert [finding.number for finding in assessment.entries] == [1, 3, 4] and assessment.timeline(
        assessment.entries[1]
    ).rounds[0].is_new


@pytest.mark.parametrize(("release", "count"), [("0.2.0", 8), ("0.3.0", len(COLUMNS))])
def test_the_first_reports_come_back_signed(tmp_path, release, count):
    case = unpack(f"signed-results-{release}.zip", tmp_path)
    worksheet = nodule.restore_results(read_scan(case / "ct"), (case / "results").iterdir())
    nodule.write_results(case / "new", worksheet)
    assert rows_in(case / "new/nodules.csv", COLUMNS[:count]) == rows_in(case / "results/nodules.csv", COLUMNS[:count])
    assert (
        worksheet.assessment().signature.signer == "Ann Müller, General Hospital"
        and "all figures" in worksheet.remarks[0]
    )


def test_of_two_reports_of_0_3_0_the_later_holds(tmp_path):
    def sign_again(data):
        data.SOPInstanceUID, data.VerifyingObserverSequence[0].VerificationDateTime = "1.2.3", "20300101120000+0000"

    case = unpack("signed-results-0.3.0.zip", tmp_path)
    edit(shutil.copy(case / "results/sr.dcm", case / "results/again"), sign_again)
    worksheet = nodule.restore_results(read_scan(case / "ct"), (case / "results").iterdir())
    assert worksheet.assessment().signature.minute == "2030-01-01 12:00"


def erase_a_frame(data):
    pixels = data.pixel_array
    pixels[3] = 0
    data.PixelData = pydicom.pixels.pack_bits(pixels)


CHANGES = [
    ("seg.dcm", erase_a_frame),
    ("sr.dcm", lambda data: setattr(item_of(data, "category").ConceptCodeSequence[0], "CodeValue", "2")),
    ("sr.dcm", lambda data: setattr(item_of(data, "121073"), "TextValue", "Normal.")),
    ("sr.dcm", lambda data: setattr(item_of(data, "103339001").MeasuredValueSequence[0], "NumericValue", 15)),
    ("sr.dcm", lambda data: setattr(data.VerifyingObserverSequence[0], "VerifyingObserverName", "Other^Bo")),
]


@pytest.mark.parametrize(("name", "change"), CHANGES)
def test_one_that_was_changed_elsewhere_is_a_draft(exported, tmp_path, name, change):
    folder = shutil.copytree(exported[0] / "first", tmp_path / "pacs")
    edit(folder / name, change)
    worksheet = nodule.read_results(folder, exported[1])
    assert worksheet.assessment().signature is None and "changed" in worksheet.remarks[0]


def test_what_0_6_0_made_of_a_report_of_0_5_0_opens(exported, tmp_path):
    case = unpack("dicom-0.6.0.zip", tmp_path)
    old = uids_of(pydicom.dcmread(exported[0] / "amended/sr.dcm"))
    assert nodule.read_results(case / "results", exported[1]).assessment().signature.restored_from == old
    worksheet = nodule.restore_results(exported[1], [*exported[0].glob("*/s*.dcm"), *case.glob("third/*")])
    assessment = worksheet.assessment()
    assert [signature.conclusions.category for signature in (*assessment.superseded, assessment.signature)] == [
        "4B",
        "4XS",
        "4BS",
    ]
    assert (assessment.signature.name, worksheet.remarks, len(assessment.timeline(assessment.entries[0]).rounds)) == (
        "Cy",
        [],
        3,
    )
