"""What becomes of a search's candidates. The search itself is replaced by given places."""

import json

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError, nodule
from ctassist.batch import Worklist, run
from ctassist.cli import main
from ctassist.io.label_maps import read_segments
from ctassist.nodule.detection import SearchCaution
from ctassist.nodule.export.read_folder import results_state
from ctassist.scan import Mask
from ctassist.worker.job import run_job
from support.batches import CLICK, InProcess
from support.candidates import MODEL, NOTHING, PLACES, SECOND, propose, states, two_nodules
from support.dicom import write_series
from support.docs import run_commands, run_python
from support.scans import CENTRE, lung, offset, solid
from support.tables import read_csv

OUTLINER = nodule.Outliner()
NO_NODULES = ("no lung nodules", "No nodules", "category 1", "Lung-RADS 1")


@pytest.fixture(autouse=True)
def searches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "Caller", InProcess)
    return propose(monkeypatch)


@pytest.fixture(scope="module")
def scan():
    return two_nodules()


@pytest.fixture
def worksheet(scan):
    worksheet = nodule.ScanWorksheet(scan)
    run_job(nodule.find(worksheet))
    return worksheet


def accept(worksheet, number):
    return run_job(nodule.accept(worksheet, OUTLINER, number))


def refusal(action, *arguments):
    with pytest.raises(InputError) as raised:
        action(*arguments)
    return raised.value.kind


def test_find_nodules_gives_a_plain_list(scan, searches):
    found = ctassist.find_nodules(scan.to_sitk(), weights="mine.safetensors")
    assert type(found) is list and [each.score for each in found] == [0.97, 0.8, 0.6]
    assert found[1].centre_mm == pytest.approx(SECOND) and searches[0].name == "mine.safetensors"


def test_accepting_outlines_as_a_click_does_and_also_where_that_is_refused(worksheet, scan):
    assert not worksheet.findings() and len(worksheet.assessment().unreviewed) == 3
    key = accept(worksheet, 2)
    assert np.array_equal(worksheet.mask(key).indices, ctassist.segment_nodule(scan, SECOND).mask.indices)
    assert (worksheet.finding(key).nodule.doubts, accept(worksheet, 2)) == ((), key)

    assert refusal(ctassist.segment_nodule, scan, NOTHING) == "no_nodule"
    assert "forced" in worksheet.finding(accept(worksheet, 3)).nodule.doubts
    assert states(worksheet.assessment()) == {1: "unreviewed", 2: "accepted", 3: "accepted"}


def test_a_listed_nodule_is_not_offered_until_it_is_deleted(worksheet):
    clicked = run_job(nodule.add_nodule(worksheet, OUTLINER, nodule.Request(offset(2, 1, 0))))
    accepted = accept(worksheet, 2)
    assert states(worksheet.assessment()) == {1: "listed", 2: "accepted", 3: "unreviewed"}
    assert refusal(nodule.reject, worksheet, 1) == refusal(nodule.reopen, worksheet, 1) == "candidate_is_listed"
    assert refusal(nodule.reject, worksheet, 2) == "candidate_is_listed"
    assert refusal(nodule.reject, worksheet, 4) == "no_such_candidate"
    worksheet.remove(clicked)
    worksheet.store_mask(accepted, Mask.empty())
    assert len(worksheet.assessment().unreviewed) == 3


def test_a_cavity_is_part_of_its_nodule_and_a_close_neighbour_is_not(scan, monkeypatch):
    propose(monkeypatch, [(CENTRE, 0.9, 16), (offset(11, 0, 0), 0.8, 4)])
    away_mm = np.linalg.norm(scan.grid.to_ras(np.moveaxis(np.indices(scan.grid.shape), 0, -1)) - CENTRE, axis=-1)
    worksheet = nodule.ScanWorksheet(scan)
    nodule.adopt(worksheet, Mask.of((away_mm > 5) & (away_mm < 8)))
    run_job(nodule.find(worksheet))
    assert states(worksheet.assessment()) == {1: "listed", 2: "unreviewed"}


def test_reopening_deletes_only_a_nodule_that_accepting_added(scan, monkeypatch):
    propose(monkeypatch, [(CENTRE, 0.9, 10), (offset(3, 0, 0), 0.8, 4)])
    worksheet = nodule.ScanWorksheet(scan)
    run_job(nodule.find(worksheet))
    key = accept(worksheet, 1)
    assert accept(worksheet, 2) == key and refusal(nodule.reopen, worksheet, 2) == "candidate_is_listed"
    assert list(worksheet.records()) == [key]
    nodule.reopen(worksheet, 1)
    assert not worksheet.records() and len(worksheet.assessment().unreviewed) == 2


def test_searching_again_keeps_numbers_and_decisions(worksheet, monkeypatch):
    accept(worksheet, 1)
    nodule.reject(worksheet, 3)
    propose(monkeypatch, [(np.add(NOTHING, (1, 1, 1)), 0.99, 5), (np.add(NOTHING, (6, 0, 0)), 0.7, 5)])
    run_job(nodule.find(worksheet))
    assert list(states(worksheet.assessment()).items()) == [(3, "rejected"), (1, "accepted"), (4, "unreviewed")]


def test_signing_needs_every_decision_and_ends_with_one(worksheet, monkeypatch, whole_lungs):
    key = accept(worksheet, 1)
    nodule.describe(worksheet, key, type="solid")
    nodule.set_setting(worksheet, "screening")
    nodule.reject(worksheet, 3)
    assessment = worksheet.assessment()
    assert (assessment.conclusions.nodules[key].category, assessment.conclusions.category) == ("4A", "")
    assert "while a candidate is unreviewed. It is at least 4A." in nodule.findings_text(assessment)
    assert refusal(nodule.sign, worksheet, "Ann") == "unreviewed_candidates"

    nodule.reject(worksheet, 2)
    nodule.sign(worksheet, "Ann")
    run_job(nodule.find(worksheet))
    assessment = worksheet.assessment()
    assert assessment.signature and assessment.conclusions.category == "4A"
    assert "andidate" not in nodule.findings_text(assessment)
    nodule.reopen(worksheet, 2)
    assert not worksheet.assessment().signature
    nodule.reject(worksheet, 2)
    nodule.sign(worksheet, "Ann")
    propose(monkeypatch, [*PLACES, (offset(0, -20, 0), 0.55, 4)])
    run_job(nodule.find(worksheet))
    assert not worksheet.assessment().signature


@pytest.mark.parametrize("places", [PLACES, ()], ids=["candidates", "none"])
def test_no_export_takes_a_candidate_for_a_nodule_or_says_that_there_is_none(
    scan, tmp_path, monkeypatch, capsys, validator, places
):
    propose(monkeypatch, places, [SearchCaution.PARTIAL_CHEST])
    write_series(tmp_path / "ct", scan)
    assert main(["nodule", "ct", "--find", "-o", "out"]) == 0
    assert main(["report", "ct", "out", "--setting=screening"]) == 0
    out = tmp_path / "out"
    assert not (out / "seg.dcm").exists() and not read_segments(out / "nodules.seg.nrrd", scan.grid)
    report, images = pydicom.dcmread(out / "sr.dcm"), sorted(out.glob("key-image-*.dcm"))
    assert len(images) == 1 + bool(places) and not validator(out / "sr.dcm") and not validator(images[-1])
    assert [e.value for e in report.iterall() if e.keyword == "TextValue"][1:2] == ["Lungs"]
    assert str(report).count("Measurement Group") == 1
    texts = {
        "terminal": capsys.readouterr().out,
        "page": (out / "report.html").read_text(encoding="utf-8"),
        "dictation": nodule.findings_text(nodule.read_results(out, ctassist.read_scan("ct")).assessment()),
        "SR": " ".join(str(element.value) for element in report.iterall() if element.VR != "SQ"),
        "key images": pydicom.dcmread(images[0]).ImageComments,
    }
    for name, text in texts.items():
        assert "NOT READ YET" in text and SearchCaution.PARTIAL_CHEST.text in text, name
        assert not [words for words in NO_NODULES if words in text], name
        assert all(f"Candidate {number + 1}, unreviewed" in text for number in range(len(places))), name

    rows = read_csv(out / "nodules.csv")
    assert [row["status"] for row in rows] == (["unreviewed candidate"] * len(places) or ["draft"])
    assert not any(row.get(name) for row in rows for name in ("volume_mm3", "category", "exam_category"))
    assert all("can miss a nodule" in row["search"] for row in rows)
    saved = json.loads((out / "nodules.json").read_text())
    assert (saved["format_version"], saved["nodules"], saved["search"]["weights"]) == (6, {}, MODEL)
    assert [each["state"] for each in saved["search"]["candidates"]] == ["unreviewed"] * len(places)


def test_deciding_from_the_command_line(scan, tmp_path, capsys, searches):
    sitk.WriteImage(scan.to_sitk(), "ct.nrrd")

    def report(*options):
        code = main(["report", "ct.nrrd", "out", *options])
        return code, list(states(nodule.read_results(tmp_path / "out", scan).assessment()).values())

    assert main(["nodule", "ct.nrrd", "--click", CLICK, "-o", "out"]) == 0
    assert "search" not in json.loads((tmp_path / "out/nodules.json").read_text())
    assert main(["report", "ct.nrrd", "out", "--accept=1"]) == 1 and "not searched" in capsys.readouterr().err
    assert main(["nodule", "ct.nrrd", "--find", "--finder-weights=mine", "--add", "-o", "out"]) == 0
    assert searches[-1].name == "mine" and results_state(tmp_path / "out") == "draft"
    undecided = ["listed", "unreviewed", "unreviewed"]
    assert report("--accept", "2", "--reject", "2", "3") == (1, undecided)
    assert report("--accept=2", "--reviewed-by=Ann") == (1, undecided)
    assert report("--reject=3") == (0, ["listed", "unreviewed", "rejected"])
    assert results_state(tmp_path / "out") == "edited"
    assert report("--accept=2", "--reviewed-by=Ann") == (0, ["listed", "accepted", "rejected"])
    assert [(row["name"], row["status"]) for row in read_csv(tmp_path / "out/nodules.csv")] == [
        ("Nodule 1", "reviewed"),
        ("Nodule 2", "reviewed"),
    ]
    assert report("--reopen", "2", "3") == (0, undecided)
    assert any((tmp_path / "out").glob("signed-*.zip"))


def test_a_prior_is_searched_too_unless_it_is_signed(tmp_path, searches):
    for name, size_mm, date in (("CT", 10, "20260720"), ("PRIOR", 9, "20260101")):
        write_series(tmp_path / name, lung(56).scan(solid(size_mm), solid(7, 18, 0, 0), seed=size_mm), StudyDate=date)
    assert set(run_commands("docs/researcher/nodules.md", "Searching the prior too")) == {0}
    then = nodule.read_results(tmp_path / "pair/prior", ctassist.read_scan("PRIOR"))
    now = nodule.read_results(tmp_path / "pair", ctassist.read_scan("CT")).assessment()
    assert len(searches) == 2 and states(then.assessment())[1] == "accepted"
    assert now.follow_up.links[0].before.tracking_uid == then.findings()[0].annotations.tracking_uid

    assert main(["report", "PRIOR", "pair/prior", "--reject", "2", "3", "--reviewed-by=Ann"]) == 0
    assert main(["nodule", "CT", "--find", "--prior=PRIOR", "--add", "-o", "pair"]) == 0
    assert len(searches) == 3 and results_state(tmp_path / "pair/prior") == "reviewed"


def test_the_manual(scan, tmp_path):
    write_series(tmp_path / "CT", scan)
    assert set(run_commands("docs/researcher/nodules.md", "Searching a chest")) == {0}
    assert results_state(tmp_path / "results") == "reviewed"
    worksheet = run_python("docs/researcher/nodules.md", "Searching a chest")["sheet"]
    assert states(worksheet.assessment()) == {1: "accepted", 2: "rejected", 3: "unreviewed"}


def test_a_batch_needs_no_clicks_resumes_and_follows_decisions(whole_lungs, scan, tmp_path, searches):
    for name in "abc":
        sitk.WriteImage(scan.to_sitk(), f"{name}.nrrd")
    (tmp_path / "cases.csv").write_text(f"id,path,R,A,S\na,a.nrrd,{CLICK}\nb,b.nrrd,,,\nc,c.nrrd,,,\n")

    def summary():
        rows = read_csv(tmp_path / "out/results.csv")
        return [(row["case"], row["name"], row["status"], row["unreviewed_candidates"]) for row in rows]

    assert main(["batch", "nodule", "cases.csv", "--find", "-o", "out"]) == 0
    waiting = "unreviewed candidate"
    first = [("a", "Nodule 1", "draft", "2"), ("a", "Candidate 2", waiting, "2"), ("a", "Candidate 3", waiting, "2")]
    assert summary()[:4] == [*first, ("b", "Candidate 1", waiting, "3")]
    assert "3 unreviewed" in (tmp_path / "out/contact-sheet.html").read_text(encoding="utf-8")

    assert main(["report", "b.nrrd", "out/cases/b", "--reject", "1", "2", "3", "--setting=screening"]) == 0
    signing = ["--reject", "1", "2", "3", "--setting=screening", "--reviewed-by=Ann"]
    assert main(["report", "c.nrrd", "out/cases/c", *signing]) == 0
    worklist = Worklist("out")
    worklist.write_back()
    assert [(case.state, case.outcome.unreviewed_candidates) for case in worklist.cases] == [
        ("draft", 2),
        ("edited", 0),
        ("reviewed", 0),
    ]
    decided = [*first, ("b", "", "draft", "0"), ("c", "", "reviewed", "0")]
    assert summary() == decided
    assert [row["exam_category"] for row in read_csv(tmp_path / "out/results.csv")][-2:] == ["", "1"]

    result = ctassist.run_batch("nodule", "cases.csv", "out", find=True)
    assert len(searches) == 3 and summary() == decided and "Unreviewed candidates: 2." in str(result)
    ctassist.run_batch("nodule", "cases.csv", "out", find=True, finder_weights="mine")
    assert len(searches) == 4 and summary() == decided
    assert json.loads((tmp_path / "out/batch.json").read_text())["settings"]["finder_weights"] == "mine"


def test_a_batch_case_without_candidates_still_needs_a_reader(scan, tmp_path, monkeypatch):
    propose(monkeypatch, ())
    (tmp_path / "cohort").mkdir()
    sitk.WriteImage(scan.to_sitk(), "cohort/a.nrrd")
    (row,) = ctassist.run_batch("nodule", "cohort", "out", find=True).rows
    assert (row["outcome"], row["status"], row["exam_category"]) == ("done", "draft", "")
    assert row["search"] == "The search proposed no candidates. The search can miss a nodule, so read the whole scan."
    assert Worklist("out").next_case().id == "case-0001"
