"""What one confirmation settles, what it leaves to the reader, and the words of the report that follows."""

import re
from dataclasses import replace

import pytest

from ctassist import nodule as job
from ctassist.io.dicom.report_header import ReportHeader
from ctassist.nodule.export.html_report import preview_page, write_report
from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.review.comparing import confirm_all
from ctassist.nodule.review.confirming import Question, confirm_suggestion, suggestion_for
from ctassist.nodule.review.finding import Lobe
from ctassist.nodule.segmentation.doubts import Doubt
from ctassist.scan.phantom import ball
from ctassist.worker.job import run_job
from support import rounds
from support.rounds import PLACES, scan_with


@pytest.fixture(autouse=True)
def no_networks(monkeypatch):
    rounds.skip_networks(monkeypatch)


def draft(scan, places="A", lobes=(Lobe.LLL,)):
    sheet = job.ScanWorksheet(scan)
    for place in places:
        key = rounds.click(sheet, place, side="left")
        location = Location(lobes, False, sheet.mask(key).shape_key)
        sheet.store_record(key, replace(sheet.record(key), location=location))
    return sheet


def suggested(sheet, key="Nodule_1"):
    study = sheet.assessment()
    return suggestion_for(study, study.entry(key), study.link(study.entry(key)))


def confirmed(sheet, key="Nodule_1"):
    confirm_suggestion(sheet, key, suggested(sheet, key))
    return sheet.record(key).notes


def change_places(sheet, **changes):
    comparison = sheet.exam().comparison
    in_prior = {key: replace(place, **changes) for key, place in comparison.in_prior.items()}
    sheet.change_exam(comparison=replace(comparison, in_prior=in_prior))


def test_the_type_the_lobe_and_the_match_are_settled_as_they_were_worded():
    sheet = draft(scan_with(1, A=11))
    rounds.compare(sheet, rounds.exam(scan_with(A=9), spiculated=True), 365)
    assert suggested(sheet).in_words() == "solid; left lower lobe; spiculated; matches prior Nodule 1"
    notes = confirmed(sheet)
    assert (notes.type, notes.lobe, notes.inputs.spiculated) == ("solid", "LLL", True)
    assert rounds.category(sheet) == "4B" and not suggested(sheet).is_pending


def test_of_two_lobes_neither_is_taken_unless_the_prior_has_named_it():
    sheet = draft(scan_with(1, A=9), lobes=(Lobe.LLL, Lobe.LUL))
    assert (confirmed(sheet).type, confirmed(sheet).lobe, suggested(sheet).question) == ("solid", None, Question.LOBE)
    rounds.compare(sheet, rounds.exam(scan_with(A=9), side="left", lobe="LUL"), 365)
    assert confirmed(sheet).lobe == "LUL"


def test_what_the_reader_has_chosen_stays():
    sheet = draft(scan_with(A=9))
    job.describe(sheet, "Nodule_1", type="ground-glass", lobe="LUL")
    assert not suggested(sheet).is_pending


@pytest.mark.parametrize("doubt", [Doubt.FORCED, Doubt.MAY_BE_NORMAL, Doubt.UNSURE_OUTLINE])
def test_nothing_is_settled_until_a_doubtful_outline_is_checked(doubt):
    sheet = draft(scan_with(A=9))
    record = sheet.record("Nodule_1")
    sheet.store_record("Nodule_1", replace(record, history=replace(record.history, doubts=(doubt,))))
    assert (confirmed(sheet).type, suggested(sheet).question) == (None, Question.OUTLINE)
    job.check_outline(sheet, "Nodule_1")
    assert confirmed(sheet).type == "solid"


def test_a_change_of_type_is_left_to_the_reader():
    sheet = draft(scan_with(1, A=9))
    hazy = rounds.chest((ball(PLACES["A"], 9), -390))
    rounds.compare(sheet, rounds.exam(hazy, type="ground-glass"), 365)
    assert (confirmed(sheet).type, suggested(sheet).question) == (None, Question.TYPE)


@pytest.mark.parametrize("case", ["unsure", "retrospect", "other lobe", "added later", "misregistered", "neighbour"])
def test_an_open_match_is_never_settled(case):
    sheet, prior = draft(scan_with(1, A=9, B=7)), rounds.exam(scan_with(A=9))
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
    rounds.compare(sheet, prior, 365)
    if case == "unsure":
        change_places(sheet, unsure=True)
    elif case == "misregistered":
        change_places(sheet, point_mm=(5.0, 0.0, 0.0))
        question = Question.RIVALS
    elif case == "added later":
        key, question = rounds.click(sheet, "B"), Question.NOT_COMPARED
    before = sheet.exam(), sheet.records()
    assert suggested(sheet, key).question == question
    confirmed(sheet, key)
    assert (sheet.exam(), sheet.records()) == before


def test_a_resolved_nodule_is_confirmed_and_a_signed_exam_gets_no_suggestion():
    sheet = draft(scan_with(1), places="")
    study = rounds.compare(sheet, rounds.exam(scan_with(A=9)), 365)
    confirm_suggestion(sheet, None, suggestion_for(study, None, study.gone[0]))
    assert sheet.assessment().gone[0].confirmed
    assert not suggested(rounds.exam(scan_with(A=9), setting=None, type=None)).is_pending


HINTS = r"(?i)suggest|propos|confirm|check|consider 4X|doubtful|the reader|range|compare again|registration|draft"


@pytest.mark.parametrize("setting", ["screening", "incidental", "bts", None])
def test_signed_text_holds_none_of_the_hints(setting):
    sheet = draft(scan_with(1, A=11, B=7), "AB", (Lobe.LLL, Lobe.LUL))
    rounds.compare(sheet, rounds.exam(scan_with(A=9), setting=setting, type=setting and "solid"), 365)
    change_places(sheet, unsure=True)
    confirm_all(sheet)
    job.describe(sheet, "Nodule_1", spiculated=True)
    job.describe(sheet, "Nodule_2", category="4A")
    job.describe_exam(sheet, category="4X", recommendation="Biopsy")
    assert re.search(HINTS, job.findings_text(sheet.assessment()).removeprefix("DRAFT"))
    job.sign(sheet, "Ann")
    words = job.findings_text(sheet.assessment())
    assert not re.search(HINTS, words), words
    assert "Nodule 2: left lung, " in words and "limits the comparison" in words and "Recommendation: Biopsy" in words


def test_the_preview_says_what_the_report_says(tmp_path):
    sheet = rounds.exam(scan_with(1, A=11), prior=rounds.exam(scan_with(A=9)), days=365, comment="<svg> & </svg>")
    write_report(tmp_path / "report.html", sheet.assessment())
    report = re.sub(r"<(svg|title|h1).*?</\1>", "", (tmp_path / "report.html").read_text(encoding="utf-8"))
    pages = report, preview_page(sheet.assessment(), ReportHeader())
    written, shown = (re.sub("<[^>]*>", " ", page.partition("</style>")[2]).split() for page in pages)
    assert written == shown and "&lt;svg&gt;" in shown
