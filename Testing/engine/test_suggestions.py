"""What one confirmation settles, what it leaves to the reader, and the words of the report that follows."""

import re
from dataclasses import replace

import pytest

from ctassist import nodule as job
from ctassist.io.dicom.report_header import ReportHeader
from ctassist.nodule.export.html_report import preview_page, write_report
from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.review.comparing import confirm_all
from ctassist.nodule.review.finding import Lobe
from ctassist.nodule.review.suggestions import Question, confirm_suggestion, suggestion_for
from ctassist.nodule.segmentation.doubts import Doubt
from ctassist.scan.phantom import ball
from ctassist.worker.job import run_job
from support import rounds
from support.rounds import PLACES, scan_with


@pytest.fixture(autouse=True)
def no_networks(monkeypatch):
    rounds.skip_networks(monkeypatch)


def draft(scan, places="A", lobes=(Lobe.LLL,)):
    worksheet = job.ScanWorksheet(scan)
    for place in places:
        key = rounds.click(worksheet, place, side="left")
        location = Location(lobes, False, worksheet.mask(key).shape_key)
        worksheet.store_record(key, replace(worksheet.record(key), location=location))
    return worksheet


def suggested(worksheet, key="Nodule_1"):
    assessment = worksheet.assessment()
    return suggestion_for(assessment, assessment.finding(key), assessment.match(assessment.finding(key)))


def confirmed(worksheet, key="Nodule_1"):
    confirm_suggestion(worksheet, key, suggested(worksheet, key))
    return worksheet.record(key).annotations


def change_places(worksheet, **changes):
    comparison = worksheet.exam().comparison
    in_prior = {key: replace(place, **changes) for key, place in comparison.in_prior.items()}
    worksheet.change_exam(comparison=replace(comparison, in_prior=in_prior))


def test_the_type_the_lobe_and_the_match_are_settled_as_they_were_worded():
    worksheet = draft(scan_with(1, A=11))
    rounds.compare(worksheet, rounds.exam(scan_with(A=9), spiculated=True), 365)
    assert suggested(worksheet).in_words() == "solid; left lower lobe; spiculated; matches prior Nodule 1"
    annotations = confirmed(worksheet)
    assert (annotations.type, annotations.lobe, annotations.inputs.spiculated) == ("solid", "LLL", True)
    assert rounds.category(worksheet) == "4B" and not suggested(worksheet).is_pending


def test_of_two_lobes_neither_is_taken_unless_the_prior_has_named_it():
    worksheet = draft(scan_with(1, A=9), lobes=(Lobe.LLL, Lobe.LUL))
    assert (confirmed(worksheet).type, confirmed(worksheet).lobe, suggested(worksheet).question) == (
        "solid",
        None,
        Question.LOBE,
    )
    rounds.compare(worksheet, rounds.exam(scan_with(A=9), side="left", lobe="LUL"), 365)
    assert confirmed(worksheet).lobe == "LUL"


def test_what_the_reader_has_chosen_stays():
    worksheet = draft(scan_with(A=9))
    job.describe(worksheet, "Nodule_1", type="ground-glass", lobe="LUL")
    assert not suggested(worksheet).is_pending


@pytest.mark.parametrize("doubt", [Doubt.FORCED, Doubt.MAY_BE_NORMAL, Doubt.UNSURE_OUTLINE])
def test_nothing_is_settled_until_a_doubtful_outline_is_checked(doubt):
    worksheet = draft(scan_with(A=9))
    record = worksheet.record("Nodule_1")
    worksheet.store_record("Nodule_1", replace(record, history=replace(record.history, doubts=(doubt,))))
    assert (confirmed(worksheet).type, suggested(worksheet).question) == (None, Question.OUTLINE)
    job.check_outline(worksheet, "Nodule_1")
    assert confirmed(worksheet).type == "solid"


def test_a_change_of_type_is_left_to_the_reader():
    worksheet = draft(scan_with(1, A=9))
    hazy = rounds.chest((ball(PLACES["A"], 9), -390))
    rounds.compare(worksheet, rounds.exam(hazy, type="ground-glass"), 365)
    assert (confirmed(worksheet).type, suggested(worksheet).question) == (None, Question.TYPE)


@pytest.mark.parametrize("case", ["unsure", "retrospect", "other lobe", "added later", "misregistered", "neighbour"])
def test_an_open_match_is_never_settled(case):
    worksheet, prior = draft(scan_with(1, A=9, B=7)), rounds.exam(scan_with(A=9))
    question, key = Question.MATCH, "Nodule_1"
    if case == "retrospect":
        prior = rounds.exam(scan_with(A=9), places="")
    elif case == "other lobe":
        prior, question = rounds.exam(scan_with(A=9), side="left", lobe="LUL"), Question.OTHER_LOBE
    elif case == "neighbour":
        beside = (-13.2, 9.1, 0.2)
        prior, question = (
            rounds.exam(rounds.chest((ball(PLACES["A"], 7), 30), (ball(beside, 7), 30)), sign=False),
            Question.RIVALS,
        )
        run_job(job.add_nodule(prior, rounds.Threshold(), job.Request(beside)))
    rounds.compare(worksheet, prior, 365)
    if case == "unsure":
        change_places(worksheet, unsure=True)
    elif case == "misregistered":
        change_places(worksheet, point_mm=(5.0, 0.0, 0.0))
        question = Question.RIVALS
    elif case == "added later":
        key, question = rounds.click(worksheet, "B"), Question.NOT_COMPARED
    before = worksheet.exam(), worksheet.records()
    assert suggested(worksheet, key).question == question
    confirmed(worksheet, key)
    assert (worksheet.exam(), worksheet.records()) == before


def test_a_resolved_nodule_is_confirmed_and_a_signed_exam_gets_no_suggestion():
    worksheet = draft(scan_with(1), places="")
    assessment = rounds.compare(worksheet, rounds.exam(scan_with(A=9)), 365)
    confirm_suggestion(worksheet, None, suggestion_for(assessment, None, assessment.gone[0]))
    assert worksheet.assessment().gone[0].confirmed
    assert not suggested(rounds.exam(scan_with(A=9), setting=None, type=None)).is_pending


HINTS = r"(?i)suggest|propos|confirm|check|consider 4X|doubtful|the reader|range|compare again|registration|draft"


@pytest.mark.parametrize("setting", ["screening", "incidental", "bts", None])
def test_signed_text_holds_none_of_the_hints(setting):
    worksheet = draft(scan_with(1, A=11, B=7), "AB", (Lobe.LLL, Lobe.LUL))
    rounds.compare(worksheet, rounds.exam(scan_with(A=9), setting=setting, type=setting and "solid"), 365)
    change_places(worksheet, unsure=True)
    confirm_all(worksheet)
    job.describe(worksheet, "Nodule_1", spiculated=True)
    job.describe(worksheet, "Nodule_2", category="4A")
    job.describe_exam(worksheet, category="4X", recommendation="Biopsy")
    assert re.search(HINTS, job.findings_text(worksheet.assessment()).removeprefix("DRAFT"))
    job.sign(worksheet, "Ann")
    words = job.findings_text(worksheet.assessment())
    assert not re.search(HINTS, words), words
    assert "Nodule 2: left lung, " in words and "limits the comparison" in words and "Recommendation: Biopsy" in words


def test_the_preview_says_what_the_report_says(tmp_path):
    worksheet = rounds.exam(scan_with(1, A=11), prior=rounds.exam(scan_with(A=9)), days=365, comment="<svg> & </svg>")
    write_report(tmp_path / "report.html", worksheet.assessment())
    report = re.sub(r"<(svg|title|h1).*?</\1>", "", (tmp_path / "report.html").read_text(encoding="utf-8"))
    pages = report, preview_page(worksheet.assessment(), ReportHeader())
    written, shown = (re.sub("<[^>]*>", " ", page.partition("</style>")[2]).split() for page in pages)
    assert written == shown and "&lt;svg&gt;" in shown
